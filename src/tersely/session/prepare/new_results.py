"""Chooses the text to send for each tool result that has not been sent before, and indexes the new messages."""

from __future__ import annotations

from collections import defaultdict

from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import Exchange, Revision
from tersely.session.history.transcript import Transcript, Update
from tersely.session.prepare.context_index import ContextIndex
from tersely.session.prepare.reviser import Reviser
from tersely.session.prepare.store_errors import StoreErrors


class NewResults:
    def __init__(
        self,
        transcript: Transcript,
        archive: Archive,
        account: Account,
        index: ContextIndex,
        reviser: Reviser,
        store_errors: StoreErrors,
    ) -> None:
        self._transcript = transcript
        self._archive = archive
        self._account = account
        self._index = index
        self._reviser = reviser
        self._store_errors = store_errors

    def add(self, update: Update, *, shorten: bool) -> None:
        """Index the new texts and tool results in order, so that each can point to earlier ones.

        With `shorten`, compress the results that the model has yet to read.
        """
        first_unread = self._transcript.first_unread_index
        results_by_message = defaultdict(list)
        for exchange in update.new_exchanges:
            results_by_message[exchange.result_index].append(exchange)

        for index, message in enumerate(self._transcript.messages[update.start :], update.start):
            for key, text in message.texts_by_key.items():
                self._index.add_text(key, text)
            for exchange in results_by_message[index]:
                was_sent_before = bool(exchange.revisions)
                if not was_sent_before:
                    self._add_first_revision(exchange, shorten=shorten, is_unread=index >= first_unread)
                elif not exchange.is_aged:
                    self._index.add_earlier_result(exchange)

    def _add_first_revision(self, exchange: Exchange, *, shorten: bool, is_unread: bool) -> None:
        """Choose the text to send for a new tool result, and count what that saves."""
        tokens_before = exchange.result_tokens
        revision = self._first_revision(exchange, shorten=shorten and is_unread)
        self._reviser.add_revision(exchange, revision)
        # A revision that was made earlier may point to text that the caller has removed since.
        if is_unread and not self._transcript.are_all_readable(revision.sources):
            self._reviser.restore_original(exchange)
        self._account.saved += tokens_before - exchange.result_tokens  # these are never written to the cache

    def _first_revision(self, exchange: Exchange, *, shorten: bool) -> Revision:
        """Index a new tool result, and return the revision to send for it."""
        revision = exchange.current  # the unchanged text, in case the store fails
        with self._store_errors.caught():
            revision = self._index.add_new_result(exchange, shorten=shorten)
            if shorten:
                revision = self._prefer_text_already_sent(exchange, revision)
        return revision

    def _prefer_text_already_sent(self, exchange: Exchange, new_revision: Revision) -> Revision:
        """Return the revision that another session sent for an identical conversation, or else `new_revision`.

        This gives a fork or a retry the same bytes as the first attempt, so that it hits the provider's cache.
        """
        already_sent = self._archive.first_revision_in_any_session(exchange)
        if already_sent is None:
            return new_revision
        new_is_longer = len(new_revision.text) > len(already_sent.text)
        if new_is_longer and self._archive.was_shortened_by_rule(already_sent):
            return new_revision  # that rule may since have been found to remove lines that the agent needs
        if not new_revision.equals_ignoring_id(already_sent):
            self._index.replace_result(exchange, already_sent)
        return already_sent
