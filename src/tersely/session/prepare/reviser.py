"""Changes the text that is sent for a tool result, both in memory and in the store."""

from __future__ import annotations

from dataclasses import replace

from tersely.session.ageing.ageing import Rewrite
from tersely.session.ageing.candidates import Candidate
from tersely.session.ageing.digest import Digest
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import Exchange, Form, HistoryPoint, Revision, block_tokens
from tersely.session.history.transcript import Transcript


class Reviser:
    def __init__(self, transcript: Transcript, archive: Archive, account: Account, program: str) -> None:
        self._transcript = transcript
        self._archive = archive
        self._account = account
        self._program = program  # how the agent's shell calls tersely, for the recall hints in digests
        self._unsaved: list[tuple[Exchange, Revision]] = []

    def add_revision(self, exchange: Exchange, revision: Revision) -> None:
        """Send this revision of a result from now on, and queue it for the next `save`."""
        self._make_current(exchange, revision)
        self._unsaved.append((exchange, revision))

    def restore_original(self, exchange: Exchange) -> None:
        """Send a result's full original text from now on, or until the conversation is rewound past this point."""
        self.add_revision(exchange, self._restored_revision(exchange))

    def restore_for_good(self, exchange: Exchange) -> None:
        """Send a result's full original text for as long as the result is in the conversation."""
        self.add_revision(exchange, replace(self._restored_revision(exchange), since=exchange.point))

    def apply_rewrite(self, rewrite: Rewrite, *, warm_cache: bool) -> list[Exchange]:
        """Age and restore the results that the rewrite lists, and return their exchanges.

        Everything is stored first, so if the store fails, this raises and no result changes.
        """
        self.save()  # queued revisions are older, so they must be stored before these
        with self._archive.store.db.transaction():
            revisions = {exchange: self._restored_revision(exchange) for exchange in rewrite.to_restore}
            for candidate, digest in rewrite.digests.items():
                revisions[candidate.exchange] = self._create_aged_revision(candidate, digest)
            for exchange, revision in revisions.items():
                self._archive.save_revision(exchange, revision)
            tokens_after = sum(block_tokens(revision.text) for revision in revisions.values())
            self._archive.log_rewrite(
                rewrite.replaced_tokens, tokens_after, warm_cache=warm_cache, still_cached=rewrite.tokens_still_cached
            )
        for exchange, revision in revisions.items():
            self._make_current(exchange, revision)
        self._account.saved -= rewrite.cache_rebuild_cost
        return list(revisions)

    def save(self) -> None:
        """Store the queued revisions. If the store fails, they stay queued."""
        if not self._unsaved:
            return
        with self._archive.store.db.transaction():
            for exchange, revision in self._unsaved:
                self._archive.save_revision(exchange, revision)
        self._unsaved = []

    def _make_current(self, exchange: Exchange, revision: Revision) -> None:
        """Switch a result to a new revision in memory, and add the tokens that this removes to the account."""
        tokens_before = exchange.result_tokens
        exchange.revisions.append(revision)
        exchange.set_current(revision)
        self._account.removed += tokens_before - exchange.result_tokens
        if exchange.is_folded:  # its call is no longer sent either
            self._account.removed += exchange.call_tokens

    def _create_aged_revision(self, candidate: Candidate, digest: Digest) -> Revision:
        """Return a revision whose text is the digest, after storing the text that it replaces if necessary."""
        recall_id = candidate.exchange.current.id  # set if the output was stored when it was first shortened
        if not recall_id or candidate.folds_call:  # a folded call's arguments have to be stored with the output
            recall_id = self._archive.save_original(candidate.exchange, candidate.text_to_store())
        form = Form.FOLDED if candidate.folds_call else Form.AGED
        return Revision(form, digest.render(self._program, recall_id), recall_id, since=self._current_point())

    def _restored_revision(self, exchange: Exchange) -> Revision:
        """Return a revision whose text is the result's full original."""
        recall_id = exchange.current.id
        text = exchange.result.text
        caller_passed_shortened_text = text == exchange.current.text
        if caller_passed_shortened_text and recall_id:  # then only the store has the original
            text = exchange.wrapped.wrap(self._archive.load_original(recall_id))
        return Revision(Form.RESTORED, text, recall_id, since=self._current_point())

    def _current_point(self) -> HistoryPoint:
        """Return the point that the conversation has reached, which is identified by its newest exchange."""
        return self._transcript.exchanges[-1].point
