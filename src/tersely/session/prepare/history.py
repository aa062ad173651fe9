"""One agent's history from request to request."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tersely.messages.prices import Prices, prices_for
from tersely.session.ageing.ageing import Ageing
from tersely.session.ageing.timing import Terms, outlook_for
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.exchange import Exchange, size_of
from tersely.session.history.thinking import Bindings
from tersely.session.history.transcript import News, Transcript
from tersely.session.prepare import request
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.reviser import Reviser
from tersely.session.prepare.sight import Sight
from tersely.session.task import Task
from tersely.support.errors import TerselyError


class History:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._archive = Archive(task.store, task.agent.project, task.agent.key, private=task.agent.private)
        self._account = Account(**self._archive.rows.account(task.agent.key))
        self._transcript = Transcript()
        self._sight = Sight(task)
        self._bindings = Bindings(self._archive)
        self._ageing = Ageing(self._transcript)
        self._reviser = Reviser(self._transcript, self._archive, self._account, task.agent.program)
        self._bound = False  # whether a model has bound its thinking to the requests
        self._fault: Exception | None = None

    def prepare(self, messages: list[Any], options: Options) -> Prepared:
        """The request to send."""
        self._fault = None
        self._catch_up(self._transcript.follow(messages), options)
        breakpoints = Breakpoints(self._transcript, self._account.marks)
        ttl = breakpoints.ttl if options.cache_ttl is None else options.cache_ttl
        prices = prices_for(options.model, ttl, self.task.settings.cache_prices)
        breakpoints.allow(prices, options.breakpoints, ttl_given=options.cache_ttl is not None)
        idle = self._idle(options)
        cold = idle is not None and idle > prices.ttl
        self._account.wait(idle or 0)
        rewrote = self._may_age(options, cold=cold) and self._age(options, prices, breakpoints, cold=cold)
        self._account.marks = breakpoints.prefixes
        self._account.charge(prices, self._transcript, cold=cold)
        self._save(options, prices, idle)
        prepared = request.render(messages, self._transcript, breakpoints.changes)
        return replace(prepared, rewrote=rewrote, fault=self._fault)

    def _idle(self, options: Options) -> float | None:
        if options.idle is None and self._account.sent_at is not None:
            return time.time() - self._account.sent_at
        return options.idle

    @contextmanager
    def _despite_the_store(self) -> Iterator[None]:
        """A store that can't be written stops a new change, but must undo none that was sent before."""
        try:
            yield
        except TerselyError as fault:
            self._fault = fault

    def _catch_up(self, news: News, options: Options) -> None:
        """Settle what stands for each result, before anything ages."""
        transcript = self._transcript
        answered = transcript.answered
        for exchange in news.exchanges:
            exchange.revisions = self._archive.revisions(exchange, sent=exchange.result_at < answered)
        start = self._settle(news)
        doubtful = news.lost or not news.start  # text that we have indexed or pointed to may be gone
        self._sight.claim(news.exchanges)
        if doubtful:
            self._sight.keep_only(transcript.present())
        self._take_in(news, options)
        self._notice_recalls(news)
        if not self._bound and prices_for(options.model).binds_thinking:
            self._bound = True
            start = 0
        transcript.lay_out(start)
        self._bindings.learn(transcript, start, self._account.request)
        self._bindings.drop_stale(transcript, start, bound=self._bound)
        if doubtful:
            self._mend_pointers()
            self._notice_compaction()

    def _settle(self, news: News) -> int:
        """Show each result as it was last sent at this point of the history. Returns the first message affected."""
        exchanges = self._transcript.exchanges
        jumped = news.lost or any(exchange.revisions for exchange in news.exchanges)
        unsettled = [exchange for exchange in exchanges if jumped or exchange.result_at >= news.start]
        moments: set[object] = set()
        if any(revision.since for exchange in unsettled for revision in exchange.revisions):
            moments = {exchange.key for exchange in exchanges} | {exchange.lineage for exchange in exchanges}
        changed = [exchange for exchange in unsettled if exchange.settle(moments)]
        return self._transcript.reply_start(min([news.start, *(exchange.call_at for exchange in changed)]))

    def _take_in(self, news: News, options: Options) -> None:
        """Show the session what is new, in order."""
        answered = self._transcript.answered
        fresh = set(news.exchanges)
        for at, item in enumerate(self._transcript.items[news.start :], news.start):
            for key, text in item.texts.items():
                self._sight.note(key, text)
            for exchange in item.exchanges.values():
                if exchange.result_at != at or exchange not in fresh:
                    continue
                if not exchange.revisions:
                    self._meet(exchange, options, unread=at >= answered)
                elif exchange.whole:
                    self._sight.index(exchange)

    def _meet(self, exchange: Exchange, options: Options, *, unread: bool) -> None:
        """Decide what first stands for a result. Only one that the model has yet to read may be shortened."""
        revision = exchange.current
        with self._despite_the_store():
            revision = self._sight.see(exchange, shorten=unread and options.first_sight)
        size = exchange.size
        self._reviser.revise(exchange, revision)
        if unread and not self._transcript.holds(revision.sources):
            self._reviser.restore(exchange)  # it was decided for a history that has changed since
        self._account.saved += size - exchange.size  # these tokens are never written to the cache
        if unread and options.age:
            self._ageing.study(exchange)

    def _mend_pointers(self) -> None:
        """Restore the results that point to text which the caller has removed."""
        present = self._transcript.present()
        broken = [e for e in self._transcript.exchanges if not present.issuperset(e.current.sources)]
        for exchange in broken:
            self._reviser.restore(exchange)
        if broken:
            self._lay_out_from(broken[0].call_at)

    def _notice_recalls(self, news: News) -> None:
        """Count the aged results that the agent has had to ask for."""
        if asked := self._sight.recalled(news.exchanges).difference(self._account.recalled):
            aged = {exchange.current.id for exchange in self._transcript.exchanges if not exchange.whole}
            self._account.recalled += sorted(id for id in asked if id in aged)

    def _notice_compaction(self) -> None:
        """Once the caller has cut the history to less than half, what we had removed from it saves nothing more."""
        if self._transcript.tokens < self._account.tokens / 2:
            self._account.removed = sum(size_of(e.result.text) - e.size for e in self._transcript.exchanges)
            with self._despite_the_store():
                self._archive.book_compaction()

    def _may_age(self, options: Options, *, cold: bool) -> bool:
        retried = self._transcript.request == self._account.request
        return options.age and (cold or not (retried or options.cold_only))

    def _age(self, options: Options, prices: Prices, breakpoints: Breakpoints, *, cold: bool) -> bool:
        """Age what is worth it. Returns whether anything did."""
        fold = options.fold and prices.known  # some chat templates refuse two messages of one role in a row
        rewrite = self._ageing.plan(self._terms(options, prices, breakpoints, cold=cold), fold=fold)
        if rewrite is None:
            return False
        changed = []
        with self._despite_the_store():
            changed = self._reviser.rewrite(rewrite, warm=not cold)
        if changed:
            first = min(choice.at for choice in rewrite.digests)
            self._lay_out_from(first)
            self._sight.drop({exchange.key for exchange in changed})
            breakpoints.move(first, max(choice.exchange.result_at for choice in rewrite.digests), cold=cold)
        return bool(changed)

    def _terms(self, options: Options, prices: Prices, breakpoints: Breakpoints, *, cold: bool) -> Terms:
        transcript = self._transcript
        account = self._account
        expected = breakpoints.entries(prices, account.cached_requests, with_ours=True)
        # Only a caller who offers us breakpoints vouches that they reach the provider.
        certain = expected if options.breakpoints else breakpoints.entries(prices, account.cached_requests)
        outlook = outlook_for(account, prices, unattended=options.unattended)
        cached = transcript.tokens_before(transcript.answered) - transcript.last_reply_tokens
        return Terms(transcript, prices, account, outlook, cold, cached, expected, certain)

    def _lay_out_from(self, changed: int) -> None:
        start = self._transcript.reply_start(changed)
        self._transcript.lay_out(start)
        self._bindings.drop_stale(self._transcript, start, bound=self._bound)

    def _save(self, options: Options, prices: Prices, idle: float | None) -> None:
        with self._despite_the_store():
            self._reviser.save()
            self._bindings.save()
            with self._archive.store.db.transaction():
                self._archive.rows.save_account(self._archive.session, vars(self._account))
                self._archive.book_call(options.model or "", self._transcript.tokens, idle, prices.ttl)
                self.task.save()
