"""Reads and writes one session's revisions, original outputs and ledger entries in the store.

A result's first revision is the text that was chosen when it arrived. Later ones come from ageing or restoring it.
A forked session starts with a copy of its parent's messages, so it looks up the parent's revisions by content hash.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from tersely.session.history.exchange import Exchange, Form, HistoryPoint, Revision, stable_hash
from tersely.session.recall import removals
from tersely.store import Store
from tersely.store.history import RevisionRow
from tersely.support.errors import RecallError


@dataclass(frozen=True)
class StoredRevisions:
    """What the store has for one tool result."""

    revisions: list[Revision]  # oldest first
    has_same_key: bool  # there are some, and they were stored under the key that the result has now
    is_from_other_history: bool  # they were made for the same original text, but after other messages


class Archive:
    def __init__(self, store: Store, project: str, session: str, *, private: bool) -> None:
        """Open one session's part of the store. A `private` session never reads other sessions' revisions."""
        self.store = store
        self.project = project
        self.session = session
        self.histories = store.histories
        self._is_private = private

    def load_revisions(self, exchange: Exchange, *, already_sent: bool) -> StoredRevisions:
        """Return the stored revisions of a tool result.

        If this session didn't send the result first, it may be a fork. Then the other sessions' revisions are included.
        """
        rows = self._own_rows(exchange)
        may_be_fork = not any(_is_first_revision(row) for row in rows)
        if may_be_fork and not self._is_private:
            rows = self._inherited_rows(exchange, already_sent=already_sent) + rows
        has_same_key = any(row.call_key == exchange.key for row in rows)
        if may_be_fork and not already_sent:  # an original that the model has yet to read gets today's rules
            rows = [row for row in rows if row.original_hash != exchange.original_hash]
        histories = {row.history_hash for row in rows if row.original_hash == exchange.original_hash}
        return StoredRevisions(
            [self._revision_from_row(row, exchange) for row in rows],
            has_same_key=has_same_key,
            is_from_other_history=bool(histories) and exchange.history_hash not in histories,
        )

    def first_revision_in_any_session(self, exchange: Exchange) -> Revision | None:
        """Return the text that was first sent for this result by the last session with an identical conversation.

        Returns None if there is no such session, or if the original that its text refers to has expired.
        """
        if self._is_private:
            return None
        rows = self.histories.find_by_history_hash(self.project, exchange.history_hash)
        first_revisions = [row for row in rows if _is_first_revision(row)]
        if not first_revisions:
            return None
        revision = self._revision_from_row(first_revisions[-1], exchange)
        if revision.id is not None and not self._has_original(revision.id):
            return None
        return revision

    def _has_original(self, recall_id: str) -> bool:
        """Return whether the original output with this id is still stored."""
        try:
            self.store.originals.get(recall_id)
        except RecallError:
            return False
        return True

    def was_shortened_by_rule(self, revision: Revision) -> bool:
        """Return whether a compression rule removed any line of the original to make this revision."""
        if not revision.id:  # no original was stored, so nothing was removed
            return False
        original = self.store.originals.parts(revision.id)
        return any(removal.rule for removal in removals(original))

    def _own_rows(self, exchange: Exchange) -> list[RevisionRow]:
        """Return this session's stored revisions of a tool result.

        A call's id can be reused after a rewind, so the rows must also come from the same original text.
        """
        rows = self.histories.find_by_call(self.session, exchange.key)
        original_hashes = {exchange.original_hash}
        for row in rows:
            caller_passed_this_revision = row.shown_hash == exchange.shown_hash
            if caller_passed_this_revision:  # instead of the original, whose hash only the row knows
                original_hashes.add(row.original_hash)
        return [row for row in rows if row.original_hash in original_hashes]

    def _inherited_rows(self, exchange: Exchange, *, already_sent: bool) -> list[RevisionRow]:
        """Return other sessions' revisions of a tool result: one first revision, then all the later ones.

        Call it only if this session has no first revision of its own for the result.
        """
        rows = self.histories.find_by_history_hash(self.project, exchange.history_hash) if already_sent else []
        if not rows:  # the caller may have kept the shortened text instead of the original
            rows = self._row_with_same_text(exchange)
        from_others = [row for row in rows if row.session != self.session]
        first_revisions = [row for row in rows if _is_first_revision(row)]
        later_revisions = [row for row in from_others if not _is_first_revision(row)]
        if not first_revisions:
            return later_revisions
        return [first_revisions[-1], *later_revisions]  # several sessions may each have one; the newest counts

    def _row_with_same_text(self, exchange: Exchange) -> list[RevisionRow]:
        """Return a list of at most one revision: the newest with the result's text, if possible under its key."""
        rows = self.histories.find_by_shown_hash(self.project, exchange.shown_hash)
        with_same_key = [row for row in rows if row.call_key == exchange.key]
        return (with_same_key or rows)[-1:]

    def _revision_from_row(self, row: RevisionRow, exchange: Exchange) -> Revision:
        """Convert a stored row to a revision of the exchange's result."""
        fields = row.revision
        since = HistoryPoint(**fields["since"]) if fields["since"] else None
        if since and row.session != self.session:
            since = replace(since, call="")  # another session's call ids may mean other calls here
        text = fields["text"]
        if text is None:  # an unchanged text isn't stored
            text = exchange.result.text
        return Revision(Form(fields["form"]), text, fields["id"], tuple(fields["sources"]), since)

    def save_revision(self, exchange: Exchange, revision: Revision) -> None:
        """Store a revision of a tool result."""
        fields = asdict(revision)
        is_first_revision = revision.since is None
        if is_first_revision and revision.text == exchange.result.text:
            fields["text"] = None  # saves space: the caller passes this text in every time
        row = RevisionRow(
            session=self.session,
            call_key=exchange.key,
            original_hash=exchange.original_hash,
            history_hash=exchange.history_hash,
            shown_hash=stable_hash(exchange.call.id, revision.text),
            revision=fields,
        )
        self.histories.add_revision(self.project, row)

    def save_original(self, exchange: Exchange, text: str) -> str:
        """Store the full text of a tool result, and return the id with which `tersely show` prints it."""
        originals = self.store.originals
        program = exchange.command.name if exchange.command else exchange.call.name
        exit_code = exchange.wrapped.exit_code
        recall_id = originals.begin(self.project, self.session, program, exchange.tool.label, exit_code)
        originals.append(recall_id, text, shown="", spans=[])
        return recall_id

    def load_original(self, recall_id: str) -> str:
        """Return the full text that is stored under this id."""
        return "".join(part.original for part in self.store.originals.parts(recall_id))

    def log_call(self, model: str, tokens: int, idle: float | None, cache_ttl: float) -> None:
        """Record a model call in the ledger."""
        self.store.events.add_call(self.project, self.session, model, tokens=tokens, idle=idle, cache_ttl=cache_ttl)

    def log_rewrite(self, tokens_before: int, tokens_after: int, *, warm_cache: bool, still_cached: int) -> None:
        """Record in the ledger that results have aged. `still_cached` counts the tokens that remain in the cache."""
        events = self.store.events
        events.add_ageing(self.project, self.session, tokens_before, tokens_after, warm=warm_cache, kept=still_cached)

    def log_compaction(self) -> None:
        """Record in the ledger that the caller has compacted its history."""
        self.store.events.add_compaction(self.project, self.session)


def _is_first_revision(row: RevisionRow) -> bool:
    """Return whether a row is a result's first revision. Only later ones record `since` when they apply."""
    return not row.revision["since"]
