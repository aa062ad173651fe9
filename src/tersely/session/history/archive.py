"""The stored side of one history: revisions, originals, and what each thinking block is bound to."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tersely.session.history.exchange import Exchange, Form, Moment, Revision, stamp
from tersely.store import Store
from tersely.store.history import Row


class Archive:
    def __init__(self, store: Store, project: str, session: str, *, private: bool) -> None:
        self.store = store
        self.project = project
        self.session = session
        self.rows = store.histories
        self._private = private

    def revisions(self, exchange: Exchange, *, sent: bool) -> list[Revision]:
        """What has stood for a result so far. If it was `sent`, a session that this forked from may know."""
        own = self.rows.of_call(self.session, exchange.key)
        originals = {exchange.original} | {row.original for row in own if row.shown == exchange.stamp}
        rows = [row for row in own if row.original in originals]
        if sent and not self._private and all(row.revision["since"] for row in rows):
            rows = [*self._inherited(exchange), *rows]
        return [self._revision(row, exchange) for row in rows]

    def _inherited(self, exchange: Exchange) -> list[Row]:
        rows = (
            self.rows.of_lineage(self.project, exchange.lineage) or self.rows.showing(self.project, exchange.stamp)[-1:]
        )
        first_sights = [row for row in rows if not row.revision["since"]]
        return first_sights[-1:] + [row for row in rows if row.revision["since"] and row.session != self.session]

    def _revision(self, row: Row, exchange: Exchange) -> Revision:
        fields = row.revision
        since = Moment(**fields["since"]) if fields["since"] else None
        if since and row.session != self.session:
            since = replace(since, call="")  # another session's ids may mean other calls here
        text = exchange.result.text if fields["text"] is None else fields["text"]
        return Revision(Form(fields["form"]), text, fields["id"], tuple(fields["sources"]), since)

    def add(self, exchange: Exchange, revision: Revision) -> None:
        fields: dict[str, Any] = {**vars(revision), "since": revision.since and vars(revision.since)}
        if not revision.since and revision.text == exchange.result.text:
            fields["text"] = None  # the caller has it
        shown = stamp(exchange.call.id, revision.text)
        self.rows.add(self.project, Row(self.session, exchange.key, exchange.original, exchange.lineage, shown, fields))

    def keep(self, exchange: Exchange, text: str) -> str:
        """Store a text, and return the id that recalls it."""
        originals = self.store.originals
        program = exchange.command.name if exchange.command else exchange.call.name
        id = originals.begin(self.project, self.session, program, exchange.tool.label, exchange.wrapped.exit_code)
        originals.append(id, text, "", [])
        return id

    def original(self, id: str) -> str:
        return "".join(part.original for part in self.store.originals.parts(id))

    def book_call(self, model: str, tokens: int, idle: float | None, cache_ttl: float) -> None:
        self.store.events.call(self.project, self.session, model, tokens=tokens, idle=idle, cache_ttl=cache_ttl)

    def book_rewrite(self, before: int, after: int, *, warm: bool, kept: int) -> None:
        self.store.events.aged(self.project, self.session, before, after, warm=warm, kept=kept)

    def book_compaction(self) -> None:
        self.store.events.compacted(self.project, self.session)
