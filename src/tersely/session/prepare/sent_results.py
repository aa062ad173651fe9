"""Sends each tool result as it was sent before, unless that would leave a pointer without its source.

A pointer is a short marker that stands for identical lines in an earlier text, its source. It names that text by a key,
which for a result is its call's id. So it breaks if the source leaves the history, and also if the key comes to mean
another text: the caller may clear an old result, and some providers use the same ids again and again.
"""

from __future__ import annotations

from tersely.session.history.archive import Archive
from tersely.session.history.exchange import Exchange
from tersely.session.history.transcript import Transcript, Update
from tersely.session.prepare.reviser import Reviser


class SentResults:
    def __init__(self, transcript: Transcript, archive: Archive, reviser: Reviser) -> None:
        self._transcript = transcript
        self._archive = archive
        self._reviser = reviser

    def load_revisions(self, update: Update) -> set[str]:
        """Load what an earlier process, or the session that we forked from, has stored for the new exchanges.

        Returns the new keys: those that have not stood for their present exchange before.
        """
        first_unread = self._transcript.first_unread_index
        new_keys = set(update.replaced_keys)
        for exchange in update.new_exchanges:
            is_unread = exchange.result_index >= first_unread
            stored = self._archive.load_revisions(exchange, already_sent=not is_unread)
            exchange.revisions = stored.revisions
            if not stored.has_same_key:
                new_keys.add(exchange.key)
            if is_unread and stored.is_from_other_history:
                self._discard_revisions_of_twin(exchange)
                new_keys.add(exchange.key)
        return new_keys

    def _discard_revisions_of_twin(self, exchange: Exchange) -> None:
        """Send a new result in full if an earlier one with its id and text was aged or given pointers."""
        if any(revision.sources or revision.since for revision in exchange.revisions):
            exchange.set_current(exchange.revisions[0])  # the id of a later one may recall the twin's call
            self._reviser.restore_for_good(exchange)

    def select_revisions(self, update: Update) -> int:
        """Switch each result to the revision that was last sent at this point of the conversation.

        Returns the index from which the request has to be recomputed.
        """
        was_resumed = any(exchange.revisions for exchange in update.new_exchanges)
        # After a resume or a rewind, even the results in unchanged messages may need another revision.
        check_from = 0 if was_resumed or update.has_removals else update.start
        exchanges = self._transcript.exchanges_from(check_from)
        keys_and_hashes: set[object] = set()
        if any(exchange.has_later_revision for exchange in exchanges):  # otherwise there is nothing to choose between
            keys_and_hashes = self._exchange_keys_and_hashes()

        first_changed = update.start
        for exchange in exchanges:
            has_changed = exchange.select_revision(keys_and_hashes)
            if has_changed:
                first_changed = min(first_changed, exchange.call_index)
        return self._transcript.start_of_reply(first_changed)

    def _exchange_keys_and_hashes(self) -> set[object]:
        """Return the key and the history hash of every exchange. Either one identifies a point in the conversation."""
        exchanges = self._transcript.exchanges
        return {exchange.key for exchange in exchanges} | {exchange.history_hash for exchange in exchanges}

    def restore_pointers_to(self, new_keys: set[str], start: int) -> None:
        """Restore the results from message `start` on that point to what one of these keys used to mean."""
        for exchange in self._transcript.exchanges_from(start):
            if not any(new_keys.intersection(revision.sources) for revision in exchange.revisions):
                continue
            digest = exchange.current if exchange.is_aged else None
            self._reviser.restore_for_good(exchange)
            if digest:  # it stays aged, but a rewind now brings back its full text
                self._reviser.add_revision(exchange, digest)

    def restore_broken_pointers(self) -> list[Exchange]:
        """Restore the full text of each result that points to text which has left the history, and return them."""
        readable = self._transcript.readable_keys()
        exchanges = self._transcript.exchanges
        broken = [exchange for exchange in exchanges if not readable.issuperset(exchange.current.sources)]
        for exchange in broken:
            self._reviser.restore_original(exchange)
        return broken
