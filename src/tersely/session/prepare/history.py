"""Turns one agent's message list into the request to send, and keeps what it needs from one call to the next.

A shortened result may hold pointers: short markers that refer to identical lines in an earlier text. A pointer is only
valid while the model can still read that text, so much of this module keeps the two in step.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tersely.messages.prices import Prices, prices_for
from tersely.session.ageing.ageing import AgeingPlanner
from tersely.session.ageing.timing import CostModel, forecast_for
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.exchange import Exchange, Revision, block_tokens
from tersely.session.history.thinking import ThinkingBindings, drop_thinking_of_dropped_calls
from tersely.session.history.transcript import Transcript, Update
from tersely.session.prepare.context_index import ContextIndex
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.request import Renderer
from tersely.session.prepare.reviser import Reviser
from tersely.session.task import Task
from tersely.support.errors import TerselyError


@dataclass(frozen=True)
class _CacheState:
    """What we know of the provider's prompt cache at one call."""

    prices: Prices
    breakpoints: Breakpoints
    idle_seconds: float | None  # since the last request; None if unknown

    @property
    def is_expired(self) -> bool:
        """Whether the cache has expired, in which case changing old messages costs nothing extra."""
        return self.idle_seconds is not None and self.idle_seconds > self.prices.ttl


class History:
    def __init__(self, task: Task) -> None:
        self.task = task
        agent = task.agent
        self._archive = Archive(task.store, agent.project, agent.key, private=agent.private)
        self._account = Account(**task.store.histories.load_account(agent.key))
        self._transcript = Transcript()
        self._index = ContextIndex(task)
        self._bindings = ThinkingBindings(self._archive)
        self._planner = AgeingPlanner(self._transcript)
        self._reviser = Reviser(self._transcript, self._archive, self._account, agent.program)
        self._renderer = Renderer(self._transcript)
        self._checks_thinking = False  # True once a model is used that refuses thinking whose prefix has changed
        self._store_error: Exception | None = None  # the last one during the current call

    def prepare(self, messages: list[Any], options: Options) -> Prepared:
        """Return the request to send: the messages with new tool results shortened, and old ones aged if that pays."""
        # The steps below carry on if the store fails, and leave the error here for us to report.
        self._store_error = None

        update = self._transcript.sync(messages)
        self._process_update(update, options)

        cache = self._cache_state(options)
        self._account.expire_cached(cache.idle_seconds or 0)  # first, as the cost of ageing depends on what is cached
        rewrote = False
        if self._is_ageing_allowed(options, cache):
            rewrote = self._age_old_results(options, cache)

        # The request is final now, so it can be recorded and built.
        self._record_call(options, cache)
        prepared = self._renderer.render(messages, cache.breakpoints.edits())
        return replace(prepared, rewrote=rewrote, fault=self._store_error)

    def _cache_state(self, options: Options) -> _CacheState:
        """Work out the cache's prices, breakpoints and idle time. Values given in `options` override our own."""
        breakpoints = Breakpoints(self._transcript, own_prefix_hashes=self._account.marks)
        ttl_given = options.cache_ttl is not None
        ttl = options.cache_ttl if ttl_given else breakpoints.requested_ttl
        prices = prices_for(options.model, ttl, self.task.settings.cache_prices)
        breakpoints.configure(prices, offered=options.breakpoints, ttl_given=ttl_given)
        idle_seconds = options.idle
        if idle_seconds is None and self._account.sent_at is not None:
            idle_seconds = time.time() - self._account.sent_at
        return _CacheState(prices, breakpoints, idle_seconds)

    @contextmanager
    def _catching_store_errors(self) -> Iterator[None]:
        """Record an error from the store instead of raising it, so that earlier changes are still sent as before."""
        try:
            yield
        except TerselyError as error:
            self._store_error = error

    def _process_update(self, update: Update, options: Options) -> None:
        """Choose the text to send for every tool result, now that the caller's list has grown or changed."""
        # Results that were sent before must be sent the same way again.
        self._load_revisions(update.new_exchanges)
        first_changed = self._select_revisions(update)

        # New results may point only to text that is still there. After a restart we can't tell what was removed.
        text_may_be_gone = update.has_removals or update.start == 0
        self._index.match_observed_results(update.new_exchanges)
        if text_may_be_gone:
            self._index.keep_only(self._transcript.readable_keys())

        self._process_new_messages(update, options)
        self._record_recalls(update.new_exchanges)
        self._recompute_with_new_messages(first_changed, options)

        if text_may_be_gone:
            self._restore_broken_pointers()
            self._detect_compaction()

    def _load_revisions(self, exchanges: list[Exchange]) -> None:
        """Load the revisions that an earlier process, or the session that we forked from, stored for these results."""
        first_unread = self._transcript.first_unread_index
        for exchange in exchanges:
            already_sent = exchange.result_index < first_unread
            exchange.revisions = self._archive.load_revisions(exchange, already_sent=already_sent)

    def _select_revisions(self, update: Update) -> int:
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

    def _process_new_messages(self, update: Update, options: Options) -> None:
        """Index the new texts and handle the new tool results, in order, so that each can point to earlier ones."""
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
                    self._add_first_revision(exchange, options, is_unread=index >= first_unread)
                elif not exchange.is_aged:
                    self._index.add_earlier_result(exchange)

    def _add_first_revision(self, exchange: Exchange, options: Options, *, is_unread: bool) -> None:
        """Choose the text to send for a new tool result. It is shortened only if the model hasn't read it yet."""
        may_shorten = is_unread and options.first_sight
        revision = exchange.current  # the unchanged text, in case the store fails
        with self._catching_store_errors():
            revision = self._index.add_new_result(exchange, shorten=may_shorten)
            if may_shorten:
                revision = self._prefer_text_already_sent(exchange, revision)

        tokens_before = exchange.result_tokens
        self._reviser.add_revision(exchange, revision)
        # A revision that was made earlier may point to text that the caller has removed since.
        if is_unread and not self._transcript.are_all_readable(revision.sources):
            self._reviser.restore_original(exchange)
        self._account.saved += tokens_before - exchange.result_tokens  # these are never written to the cache

        if is_unread and options.age:
            self._planner.analyse_early(exchange)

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

    def _recompute_with_new_messages(self, start: int, options: Options) -> None:
        """Recompute the request from index `start` on, and record which request each new thinking block replied to."""
        if not self._checks_thinking and prices_for(options.model).binds_thinking:
            self._checks_thinking = True
            start = 0  # the earlier thinking has never been checked
        self._transcript.recompute_from(start)
        self._bindings.record_new_blocks(self._transcript, start, last_request_hash=self._account.request)
        self._drop_invalid_thinking(start)

    def _recompute_after_change(self, changed_index: int) -> None:
        """Recompute the request after we have changed the message at this index."""
        start = self._transcript.start_of_reply(changed_index)
        self._transcript.recompute_from(start)
        self._drop_invalid_thinking(start)

    def _drop_invalid_thinking(self, start: int) -> None:
        """Drop the thinking blocks that the provider would refuse, in the messages from index `start` on."""
        drop_thinking_of_dropped_calls(self._transcript.messages[start:])
        if self._checks_thinking:
            self._bindings.drop_stale_blocks(self._transcript, start)

    def _restore_broken_pointers(self) -> None:
        """Restore the full text of each result that points to text which the caller has removed."""
        readable = self._transcript.readable_keys()
        exchanges = self._transcript.exchanges
        broken = [exchange for exchange in exchanges if not readable.issuperset(exchange.current.sources)]
        for exchange in broken:
            self._reviser.restore_original(exchange)
        if broken:
            self._recompute_after_change(broken[0].call_index)

    def _record_recalls(self, new_exchanges: list[Exchange]) -> None:
        """Record which aged results the agent has asked to see again. Each one makes ageing more cautious."""
        new_ids = self._index.recalled_ids(new_exchanges) - set(self._account.recalled)
        if new_ids:
            aged_ids = {exchange.current.id for exchange in self._transcript.exchanges if exchange.is_aged}
            self._account.recalled += sorted(id for id in new_ids if id in aged_ids)

    def _detect_compaction(self) -> None:
        """Log a compaction if the caller has cut the history to less than half the size of the last request."""
        was_compacted = self._transcript.total_tokens < self._account.tokens / 2
        if not was_compacted:
            return
        # Count the removed tokens again: only those of the remaining results still save anything.
        self._account.removed = 0
        for exchange in self._transcript.exchanges:
            self._account.removed += block_tokens(exchange.result.text) - exchange.result_tokens
        with self._catching_store_errors():
            self._archive.log_compaction()

    def _is_ageing_allowed(self, options: Options, cache: _CacheState) -> bool:
        """Return whether old results may be aged at this call."""
        if not options.age:
            return False
        if cache.is_expired:
            return True
        is_retry = self._transcript.request_hash == self._account.request  # which should hit the cache unchanged
        return not is_retry and not options.cold_only

    def _age_old_results(self, options: Options, cache: _CacheState) -> bool:
        """Replace old tool results with short digests if that pays. Returns whether any were replaced."""
        # Folding a call can leave two user messages in a row, which an unknown model's chat template may refuse.
        may_fold = options.fold and cache.prices.known
        rewrite = self._planner.plan(self._cost_model(options, cache), may_fold=may_fold)
        if rewrite is None:
            return False

        changed = []  # stays empty if the store fails
        with self._catching_store_errors():
            changed = self._reviser.apply_rewrite(rewrite, warm_cache=not cache.is_expired)
        if not changed:
            return False

        first_changed = min(candidate.first_changed_index for candidate in rewrite.digests)
        last_changed = max(candidate.exchange.result_index for candidate in rewrite.digests)
        self._recompute_after_change(first_changed)
        self._index.remove({exchange.key for exchange in changed})  # new results must not point to their old text
        cache.breakpoints.move_after_rewrite(first_changed, last_changed, cache_expired=cache.is_expired)
        return True

    def _cost_model(self, options: Options, cache: _CacheState) -> CostModel:
        """Collect the figures that decide whether ageing pays at this call."""
        transcript = self._transcript
        cached_hashes = self._account.cached_request_hashes
        expected = cache.breakpoints.cache_entries(cache.prices, cached_hashes, include_own=True)
        if options.breakpoints:  # a caller that offers us breakpoints promises that they reach the provider
            guaranteed = expected
        else:  # a gateway may strip them
            guaranteed = cache.breakpoints.cache_entries(cache.prices, cached_hashes, include_own=False)
        # The provider cached the last request, which is everything before the model's last reply.
        cached_tokens = transcript.tokens_before(transcript.first_unread_index) - transcript.last_reply_tokens
        return CostModel(
            transcript=transcript,
            prices=cache.prices,
            account=self._account,
            forecast=forecast_for(self._account, cache.prices, unattended=options.unattended),
            cache_expired=cache.is_expired,
            cached_tokens=cached_tokens,
            expected_entries=expected,
            guaranteed_entries=guaranteed,
        )

    def _record_call(self, options: Options, cache: _CacheState) -> None:
        """Add this call to the account and the ledger, and store everything that has changed."""
        self._account.marks = cache.breakpoints.own_prefix_hashes  # so that the next call finds our breakpoints
        self._account.record_call(cache.prices, self._transcript, cache_expired=cache.is_expired)
        with self._catching_store_errors():
            self._reviser.save()
            self._bindings.save()
            with self._archive.store.db.transaction():
                self._archive.histories.save_account(self._archive.session, vars(self._account))
                tokens = self._transcript.total_tokens
                self._archive.log_call(options.model or "", tokens, cache.idle_seconds, cache.prices.ttl)
                self.task.save()
