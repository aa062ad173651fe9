"""One agent's history from request to request."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tersely.messages.prices import Prices, prices_for
from tersely.session.ageing.ageing import Ageing
from tersely.session.ageing.timing import Terms, outlook_for
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.exchange import Exchange, Revision, size_of
from tersely.session.history.thinking import Bindings
from tersely.session.history.transcript import News, Transcript
from tersely.session.prepare.context_index import Sight
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.request import Renderer
from tersely.session.prepare.reviser import Reviser
from tersely.session.task import Task
from tersely.support.errors import TerselyError


@dataclass(frozen=True)
class _Cache:
    """The provider's cache, as one call finds it."""

    prices: Prices
    breakpoints: Breakpoints
    idle: float | None  # seconds since the last request, if we know

    @property
    def cold(self) -> bool:
        """Whether it has expired, so that a rewrite is free."""
        return self.idle is not None and self.idle > self.prices.ttl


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
        self._renderer = Renderer(self._transcript)
        self._bound = False  # whether a model has bound its thinking to the requests
        self._fault: Exception | None = None

    def prepare(self, messages: list[Any], options: Options) -> Prepared:
        """The request to send: take in what is new, age what is worth it, and book the call."""
        self._fault = None
        self._catch_up(self._transcript.follow(messages), options)
        cache = self._cache(options)
        self._account.wait(cache.idle or 0)
        rewrote = self._may_age(options, cache) and self._age(options, cache)
        self._account.marks = cache.breakpoints.prefixes
        self._account.charge(cache.prices, self._transcript, cold=cache.cold)
        self._save(options, cache)
        prepared = self._renderer.render(messages, cache.breakpoints.changes)
        return replace(prepared, rewrote=rewrote, fault=self._fault)

    def _cache(self, options: Options) -> _Cache:
        """What we know of the provider's cache at this call."""
        breakpoints = Breakpoints(self._transcript, self._account.marks)
        ttl = breakpoints.ttl if options.cache_ttl is None else options.cache_ttl
        prices = prices_for(options.model, ttl, self.task.settings.cache_prices)
        breakpoints.allow(prices, options.breakpoints, ttl_given=options.cache_ttl is not None)
        idle = options.idle
        if idle is None and self._account.sent_at is not None:
            idle = time.time() - self._account.sent_at
        return _Cache(prices, breakpoints, idle)

    @contextmanager
    def _despite_the_store(self) -> Iterator[None]:
        """Note a fault of the store and go on, so that it stops a new change but undoes none that was sent."""
        try:
            yield
        except TerselyError as fault:
            self._fault = fault

    def _catch_up(self, news: News, options: Options) -> None:
        """Settle what stands for each result, before anything ages."""
        self._load_revisions(news.exchanges)
        start = self._settle(news)
        may_have_lost_text = news.lost or news.start == 0  # which we may have indexed, or pointed to
        self._sight.claim(news.exchanges)
        if may_have_lost_text:
            self._sight.keep_only(self._transcript.present())
        self._take_in(news, options)
        self._notice_recalls(news)
        self._lay_out_news(start, options)
        if may_have_lost_text:
            self._mend_pointers()
            self._notice_compaction()

    def _load_revisions(self, exchanges: list[Exchange]) -> None:
        """Look up what has stood for these results in an earlier process, or in a session that this forked from."""
        answered = self._transcript.answered
        for exchange in exchanges:
            exchange.revisions = self._archive.revisions(exchange, sent=exchange.result_at < answered)

    def _settle(self, news: News) -> int:
        """Show each result as it was last sent at this point of the history. Returns the first message affected."""
        rewound_or_resumed = news.lost or any(exchange.revisions for exchange in news.exchanges)
        unsettled = self._transcript.exchanges_from(0 if rewound_or_resumed else news.start)
        moments = self._moments() if any(exchange.was_revised for exchange in unsettled) else set()
        first = news.start
        for exchange in unsettled:
            if exchange.settle(moments):
                first = min(first, exchange.call_at)
        return self._transcript.reply_start(first)

    def _moments(self) -> set[object]:
        """The key and the lineage of each result, either of which names a point in the history."""
        exchanges = self._transcript.exchanges
        return {exchange.key for exchange in exchanges} | {exchange.lineage for exchange in exchanges}

    def _take_in(self, news: News, options: Options) -> None:
        """Show the session each new text and result, in order."""
        answered = self._transcript.answered
        fresh_results = defaultdict(list)
        for exchange in news.exchanges:
            fresh_results[exchange.result_at].append(exchange)
        for at, item in enumerate(self._transcript.items[news.start :], news.start):
            for key, text in item.texts.items():
                self._sight.note(key, text)
            for exchange in fresh_results[at]:
                if not exchange.revisions:
                    self._meet(exchange, options, unread=at >= answered)
                elif exchange.whole:
                    self._sight.index(exchange)

    def _meet(self, exchange: Exchange, options: Options, *, unread: bool) -> None:
        """Decide what first stands for a result. Only one that the model has yet to read may be shortened."""
        shorten = unread and options.first_sight
        revision = exchange.current
        with self._despite_the_store():
            revision = self._sight.see(exchange, shorten=shorten)
            if shorten:
                revision = self._as_sent_elsewhere(exchange, revision)
        size_before = exchange.size
        self._reviser.revise(exchange, revision)
        if unread and not self._transcript.holds(revision.sources):
            self._reviser.restore(exchange)  # it was decided for a history that has changed since
        self._account.saved += size_before - exchange.size  # these tokens are never written to the cache
        if unread and options.age:
            self._ageing.study(exchange)

    def _as_sent_elsewhere(self, exchange: Exchange, ours: Revision) -> Revision:
        """The text that another session sent for this same history, so that a fork or a retry has the same bytes.

        Ours stays if there is none, or if a rule that shortened theirs may have given lines back since.
        """
        theirs = self._archive.first_sight_elsewhere(exchange)
        if theirs is None:
            return ours
        if len(ours.text) > len(theirs.text) and self._archive.lost_lines_to_rules(theirs):
            return ours
        if not ours.reads_like(theirs):
            self._sight.index_instead(exchange, theirs)
        return theirs

    def _lay_out_news(self, start: int, options: Options) -> None:
        """Lay out the request from `start` on, noting first what any new thinking is bound to."""
        if not self._bound and prices_for(options.model).binds_thinking:
            self._bound = True
            start = 0  # all earlier thinking has to be checked now
        self._transcript.lay_out(start)
        self._bindings.learn(self._transcript, start, self._account.request)
        self._bindings.drop_stale(self._transcript, start, bound=self._bound)

    def _lay_out_from(self, changed: int) -> None:
        """Lay out the request again, because the message at this place has changed."""
        start = self._transcript.reply_start(changed)
        self._transcript.lay_out(start)
        self._bindings.drop_stale(self._transcript, start, bound=self._bound)

    def _mend_pointers(self) -> None:
        """Restore the results that point to text which the caller has removed."""
        present = self._transcript.present()
        exchanges = self._transcript.exchanges
        broken = [exchange for exchange in exchanges if not present.issuperset(exchange.current.sources)]
        for exchange in broken:
            self._reviser.restore(exchange)
        if broken:
            self._lay_out_from(broken[0].call_at)

    def _notice_recalls(self, news: News) -> None:
        """Count the aged results that the agent has had to ask for."""
        asked = self._sight.recalled(news.exchanges).difference(self._account.recalled)
        if asked:
            aged = {exchange.current.id for exchange in self._transcript.exchanges if not exchange.whole}
            self._account.recalled += sorted(id for id in asked if id in aged)

    def _notice_compaction(self) -> None:
        """Book a compaction if the caller has cut the history to less than half.

        What we had removed from the part that has gone saves nothing more.
        """
        if self._transcript.tokens < self._account.tokens / 2:
            exchanges = self._transcript.exchanges
            self._account.removed = sum(size_of(exchange.result.text) - exchange.size for exchange in exchanges)
            with self._despite_the_store():
                self._archive.book_compaction()

    def _may_age(self, options: Options, cache: _Cache) -> bool:
        """Whether results may age at this call. On a warm cache, a request that is being retried stays as it was."""
        if not options.age:
            return False
        is_retry = self._transcript.request == self._account.request
        return cache.cold or not (is_retry or options.cold_only)

    def _age(self, options: Options, cache: _Cache) -> bool:
        """Age what is worth it. Returns whether anything did."""
        fold = options.fold and cache.prices.known  # some chat templates refuse two messages of one role in a row
        rewrite = self._ageing.plan(self._terms(options, cache), fold=fold)
        if rewrite is None:
            return False
        changed = []
        with self._despite_the_store():
            changed = self._reviser.rewrite(rewrite, warm=not cache.cold)
        if not changed:
            return False
        first = min(choice.at for choice in rewrite.digests)
        last = max(choice.exchange.result_at for choice in rewrite.digests)
        self._lay_out_from(first)
        self._sight.drop({exchange.key for exchange in changed})
        cache.breakpoints.move(first, last, cold=cache.cold)
        return True

    def _terms(self, options: Options, cache: _Cache) -> Terms:
        """Gather all that decides whether a rewrite pays at this call."""
        transcript = self._transcript
        account = self._account
        expected = cache.breakpoints.entries(cache.prices, account.cached_requests, with_ours=True)
        certain = expected
        if not options.breakpoints:  # only a caller who offers us breakpoints vouches that they reach the provider
            certain = cache.breakpoints.entries(cache.prices, account.cached_requests)
        outlook = outlook_for(account, cache.prices, unattended=options.unattended)
        cached = transcript.tokens_before(transcript.answered) - transcript.last_reply_tokens
        return Terms(transcript, cache.prices, account, outlook, cache.cold, cached, expected, certain)

    def _save(self, options: Options, cache: _Cache) -> None:
        """Store the new revisions and bindings, the account and the task, and enter the call in the ledger."""
        with self._despite_the_store():
            self._reviser.save()
            self._bindings.save()
            with self._archive.store.db.transaction():
                self._archive.rows.save_account(self._archive.session, vars(self._account))
                self._archive.book_call(options.model or "", self._transcript.tokens, cache.idle, cache.prices.ttl)
                self.task.save()
