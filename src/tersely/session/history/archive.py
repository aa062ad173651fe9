"""The stored side of one history: revisions, originals, and what each thinking block is bound to."""

from __future__ import annotations

from dataclasses import asdict, replace

from tersely.session.history.exchange import Exchange, Form, Moment, Revision, stamp
from tersely.session.recall import removals
from tersely.store import Store
from tersely.store.history import Row
from tersely.support.errors import RecallError


class Archive:
    def __init__(self, store: Store, project: str, session: str, *, private: bool) -> None:
        self.store = store
        self.project = project
        self.session = session
        self.rows = store.histories
        self._private = private

    def revisions(self, exchange: Exchange, *, sent: bool) -> list[Revision]:
        """What has stood for a result so far. If it was `sent`, a session that this forked from may know."""
        rows = self._own_rows(exchange)
        saw_it_first = any(map(_is_first_sight, rows))
        if sent and not self._private and not saw_it_first:
            rows = [*self._inherited_rows(exchange), *rows]
        return [self._revision(row, exchange) for row in rows]

    def first_sight_elsewhere(self, exchange: Exchange) -> Revision | None:
        """What another session first sent for this result at the end of this very history, if it can be recalled."""
        if self._private:
            return None
        rows = list(filter(_is_first_sight, self.rows.of_lineage(self.project, exchange.lineage)))
        if not rows:
            return None
        revision = self._revision(rows[-1], exchange)
        return revision if revision.id is None or self._can_recall(revision.id) else None

    def _can_recall(self, id: str) -> bool:
        """Whether the original with this id is still stored."""
        try:
            self.store.originals.get(id)
        except RecallError:
            return False
        return True

    def lost_lines_to_rules(self, revision: Revision) -> bool:
        """Whether a rule removed any line from the text that first sight made."""
        parts = self.store.originals.parts(revision.id) if revision.id else ()
        return any(removal.rule for removal in removals(parts))

    def _own_rows(self, exchange: Exchange) -> list[Row]:
        """This session's rows for a result, whether the caller has passed its original or what we made of that."""
        of_call = self.rows.of_call(self.session, exchange.key)
        originals = {row.original for row in of_call if row.shown == exchange.stamp}
        originals.add(exchange.original)
        return [row for row in of_call if row.original in originals]

    def _inherited_rows(self, exchange: Exchange) -> list[Row]:
        """Other sessions' rows for a result: the last first sight of it, and each later revision."""
        rows = self.rows.of_lineage(self.project, exchange.lineage)
        if not rows:  # the caller may hold what we showed in place of the original
            rows = self.rows.showing(self.project, exchange.stamp)[-1:]
        first_sights = [row for row in rows if _is_first_sight(row)]
        later = [row for row in rows if not _is_first_sight(row) and row.session != self.session]
        return first_sights[-1:] + later

    def _revision(self, row: Row, exchange: Exchange) -> Revision:
        """The revision that a row stores."""
        fields = row.revision
        since = Moment(**fields["since"]) if fields["since"] else None
        if since and row.session != self.session:
            since = replace(since, call="")  # another session's ids may mean other calls here
        text = exchange.result.text if fields["text"] is None else fields["text"]
        return Revision(Form(fields["form"]), text, fields["id"], tuple(fields["sources"]), since)

    def add(self, exchange: Exchange, revision: Revision) -> None:
        """Store a revision of a result."""
        fields = asdict(revision)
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
        """The text that an id recalls."""
        return "".join(part.original for part in self.store.originals.parts(id))

    def book_call(self, model: str, tokens: int, idle: float | None, cache_ttl: float) -> None:
        """Enter a model call in the ledger."""
        self.store.events.call(self.project, self.session, model, tokens=tokens, idle=idle, cache_ttl=cache_ttl)

    def book_rewrite(self, before: int, after: int, *, warm: bool, kept: int) -> None:
        """Enter in the ledger that results of `before` tokens have aged to `after`."""
        self.store.events.aged(self.project, self.session, before, after, warm=warm, kept=kept)

    def book_compaction(self) -> None:
        """Enter in the ledger that the caller has cut its history short."""
        self.store.events.compacted(self.project, self.session)


def _is_first_sight(row: Row) -> bool:
    """Whether a row holds what first stood for its result. Each later revision names the moment when it was made."""
    return not row.revision["since"]
