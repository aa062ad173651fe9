"""Turns one agent's message list into the request to send, and keeps what it needs from one call to the next."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tersely.messages.prices import prices_for
from tersely.session.ageing.ageing import AgeingPlanner
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import Exchange, block_tokens
from tersely.session.history.thinking import ThinkingBindings, drop_thinking_of_dropped_calls
from tersely.session.history.transcript import Transcript, Update
from tersely.session.prepare.cache import CacheState, cache_state, cost_model
from tersely.session.prepare.context_index import ContextIndex
from tersely.session.prepare.new_results import NewResults
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.request import Renderer
from tersely.session.prepare.reviser import Reviser
from tersely.session.prepare.sent_results import SentResults
from tersely.session.prepare.store_errors import StoreErrors
from tersely.session.task import Task


class History:
    def __init__(self, task: Task) -> None:
        self.task = task
        agent = task.agent
        self._archive = Archive(task.store, agent.project, agent.key, private=agent.private)
        self._account = Account(**task.store.histories.load_account(agent.key))
        self._store_errors = StoreErrors()
        self._transcript = Transcript()
        self._index = ContextIndex(task)
        self._bindings = ThinkingBindings(self._archive)
        self._planner = AgeingPlanner(self._transcript)
        self._reviser = Reviser(self._transcript, self._archive, self._account, agent.program)
        self._sent_results = SentResults(self._transcript, self._archive, self._reviser)
        self._new_results = NewResults(
            self._transcript, self._archive, self._account, self._index, self._reviser, self._store_errors
        )
        self._renderer = Renderer(self._transcript)
        self._checks_thinking = False  # True once a model is used that refuses thinking whose prefix has changed

    def prepare(self, messages: list[Any], options: Options) -> Prepared:
        """Return the request to send: the messages with new tool results shortened, and old ones aged if that pays."""
        self._store_errors.last = None
        update = self._transcript.sync(messages)
        self._choose_texts(update, options)
        self._record_recalls(update.new_exchanges)
        if options.age:
            self._analyse_unread_results()

        cache = cache_state(self._transcript, self._account, options, self.task.settings)
        self._account.expire_cached(cache.idle_seconds or 0)  # first, as the cost of ageing depends on what is cached
        rewrote = False
        if self._is_ageing_allowed(options, cache):
            rewrote = self._age_old_results(options, cache)

        # The request is final now, so it can be recorded and built.
        self._record_call(options, cache)
        prepared = self._renderer.render(messages, cache.breakpoints.edits())
        return replace(prepared, rewrote=rewrote, fault=self._store_errors.last)

    def _choose_texts(self, update: Update, options: Options) -> None:
        """Choose the text to send for every tool result, now that the caller's list has grown or changed."""
        # Results that were sent before must be sent the same way again.
        new_keys = self._sent_results.load_revisions(update)
        first_changed = self._sent_results.select_revisions(update)
        self._sent_results.restore_pointers_to(new_keys, update.start)

        # New results may point only to text that is still there. After a restart we can't tell what was removed.
        text_may_be_gone = update.has_removals or update.start == 0 or first_changed < update.start
        self._index.match_observed_results(update.new_exchanges)
        self._index.remove_outdated(update.new_exchanges, new_keys)
        if text_may_be_gone:
            self._index.keep_only(self._transcript.readable_keys())
        self._new_results.add(update, shorten=options.first_sight)
        self._recompute_with_new_messages(first_changed, options)

        if text_may_be_gone:
            restored = self._sent_results.restore_broken_pointers()
            if restored:
                self._recompute_after_change(restored[0].call_index)
            self._detect_compaction()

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
        with self._store_errors.caught():
            self._archive.log_compaction()

    def _analyse_unread_results(self) -> None:
        """Have the planner read the newest results now, so that no later call has to read the whole history."""
        for exchange in self._transcript.exchanges_from(self._transcript.first_unread_index):
            self._planner.analyse_early(exchange)

    def _is_ageing_allowed(self, options: Options, cache: CacheState) -> bool:
        """Return whether old results may be aged at this call."""
        if not options.age:
            return False
        if cache.is_expired:
            return True
        is_retry = self._transcript.request_hash == self._account.request  # which should hit the cache unchanged
        return not is_retry and not options.cold_only

    def _age_old_results(self, options: Options, cache: CacheState) -> bool:
        """Replace old tool results with short digests if that pays. Returns whether any were replaced."""
        # Folding a call can leave two user messages in a row, which an unknown model's chat template may refuse.
        may_fold = options.fold and cache.prices.known
        costs = cost_model(self._transcript, self._account, options, cache)
        rewrite = self._planner.plan(costs, may_fold=may_fold)
        if rewrite is None:
            return False

        changed = []  # stays empty if the store fails
        with self._store_errors.caught():
            changed = self._reviser.apply_rewrite(rewrite, warm_cache=not cache.is_expired)
        if not changed:
            return False

        first_changed = min(candidate.first_changed_index for candidate in rewrite.digests)
        last_changed = max(candidate.exchange.result_index for candidate in rewrite.digests)
        self._recompute_after_change(first_changed)
        self._index.remove({exchange.key for exchange in changed})  # new results must not point to their old text
        cache.breakpoints.move_after_rewrite(first_changed, last_changed, cache_expired=cache.is_expired)
        return True

    def _record_call(self, options: Options, cache: CacheState) -> None:
        """Add this call to the account and the ledger, and store everything that has changed."""
        self._account.marks = cache.breakpoints.own_prefix_hashes  # so that the next call finds our breakpoints
        self._account.record_call(cache.prices, self._transcript, cache_expired=cache.is_expired)
        with self._store_errors.caught():
            self._reviser.save()
            self._bindings.save()
            with self._archive.store.db.transaction():
                self._archive.histories.save_account(self._archive.session, vars(self._account))
                tokens = self._transcript.total_tokens
                self._archive.log_call(options.model or "", tokens, cache.idle_seconds, cache.prices.ttl)
                self.task.save()
