"""One agent's history from request to request."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any

from tersely.messages.prices import Prices, prices_for
from tersely.session.ageing.ageing import Ageing, Rewrite, recalled_text
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.exchange import Exchange, Form, Moment, Revision, size_of
from tersely.session.history.thinking import Bindings
from tersely.session.history.transcript import News, Transcript
from tersely.session.prepare import request
from tersely.session.prepare.records import Options, Prepared
from tersely.session.prepare.sight import Sight
from tersely.session.task import Task
from tersely.support.errors import TerselyError


class History:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._archive = Archive(task.store, task.agent.project, task.agent.key, private=task.agent.private)
        self._account = Account(**self._archive.rows.account(task.agent.key))
        self._sight = Sight(task)
        self._transcript = Transcript()
        self._bindings = Bindings(self._archive)
        self._ageing = Ageing(self._transcript)
        self._unsaved: list[tuple[Exchange, Revision]] = []
        self._bound = False  # whether the model binds its thinking to the request
        self._fault: Exception | None = None

    def prepare(self, messages: list[Any], options: Options) -> Prepared:
        """The request to send. A store that can't be written stops new changes, but undoes none."""
        self._fault = None
        transcript = self._transcript
        account = self._account
        removed = account.removed
        self._catch_up(transcript.follow(messages), options)
        breakpoints = Breakpoints(transcript, account.marks)
        prices = prices_for(
            options.model,
            options.cache_ttl if options.cache_ttl is not None else breakpoints.ttl,
            self.task.settings.cache_prices,
        )
        breakpoints.allow(prices, options.breakpoints, ttl_given=options.cache_ttl is not None)
        idle = options.idle
        if idle is None and account.sent_at is not None:
            idle = time.time() - account.sent_at
        cold = idle is not None and idle > prices.ttl
        repeated = bool(transcript.items) and transcript.items[-1].request == account.request
        rewrote = False
        if options.age and (cold or not (repeated or options.cold_only)):
            fold = options.fold and prices.known  # some chat templates refuse two messages of one role in a row
            rewrite = self._ageing.plan(prices, account, breakpoints, cold=cold, fold=fold)
            rewrote = rewrite is not None and self._apply(rewrite, breakpoints, cold=cold)
        account.marks = breakpoints.prefixes
        account.charge(prices, transcript.tokens, removed, transcript.last_reply_tokens, cold=cold)
        self._save(options, idle, prices)
        prepared = request.render(messages, transcript, breakpoints.changes)
        return replace(prepared, rewrote=rewrote, fault=self._fault)

    def _catch_up(self, news: News, options: Options) -> None:
        """Settle what stands for each result, before anything ages."""
        transcript = self._transcript
        answered = transcript.answered
        for exchange in news.exchanges:
            exchange.revisions = self._archive.revisions(exchange, sent=exchange.result_at < answered)
        start = self._settle(news)
        self._sight.claim(news.exchanges)
        if news.lost or not news.start:
            self._sight.keep_only(self._present())
        self._take_in(news, options)
        self._notice_recalls(news)
        bound = self._bound or prices_for(options.model).binds_thinking
        start = start if bound == self._bound else 0
        self._bound = bound
        for at in range(start, len(transcript.items)):
            transcript.lay_out(at)
        self._bindings.learn(transcript, start, self._account.request)
        self._bindings.drop_stale(transcript, start, bound=bound)
        if news.lost or not news.start:
            self._mend_pointers()
            self._notice_compaction()

    def _settle(self, news: News) -> int:
        """Show each result as it was last sent at this point of the history. Returns the first message affected."""
        exchanges = self._transcript.exchanges
        doubtful = exchanges if news.lost else [exchange for exchange in exchanges if exchange.result_at >= news.start]
        moments: set[object] = {exchange.key for exchange in exchanges} | {exchange.lineage for exchange in exchanges}
        changed = [exchange for exchange in doubtful if exchange.settle(moments)]
        return self._transcript.reply_start(min([news.start, *(exchange.call_at for exchange in changed)]))

    def _present(self) -> set[str]:
        """The keys of all that a pointer may aim at."""
        texts = {key for item in self._transcript.items for key in item.texts}
        return texts | {exchange.key for exchange in self._transcript.exchanges if exchange.whole}

    def _take_in(self, news: News, options: Options) -> None:
        """Show the session what is new, in order. Only a result that the model has yet to read may be shortened."""
        transcript = self._transcript
        answered = transcript.answered
        fresh = set(news.exchanges)
        for at, item in enumerate(transcript.items[news.start :], news.start):
            for key, text in item.texts.items():
                self._sight.note(key, text)
            for exchange in item.exchanges.values():
                if exchange.result_at == at and exchange in fresh:
                    self._meet(exchange, options, unread=at >= answered)

    def _meet(self, exchange: Exchange, options: Options, *, unread: bool) -> None:
        if exchange.revisions:
            if exchange.whole:
                self._sight.index(exchange)
            return
        try:
            revision = self._sight.see(exchange, shorten=unread and options.first_sight)
        except TerselyError as fault:
            self._fault = fault
            revision = exchange.current
        size = exchange.size
        self._revise(exchange, revision)
        if unread and revision.sources and not self._present().issuperset(revision.sources):
            self._revise(exchange, self._restoration(exchange))  # it was decided for a history that has changed since
        self._account.saved += size - exchange.size  # these tokens are never written to the cache
        if options.age and unread:
            self._ageing.study(exchange)

    def _revise(self, exchange: Exchange, revision: Revision) -> None:
        size = exchange.size
        exchange.revisions.append(revision)
        exchange.show(revision)
        self._account.removed += size - exchange.size + (exchange.call_size if exchange.folded else 0)
        self._unsaved.append((exchange, revision))

    def _mend_pointers(self) -> None:
        """The caller may have removed text that a later result points to."""
        present = self._present()
        broken = [
            exchange for exchange in self._transcript.exchanges if not present.issuperset(exchange.current.sources)
        ]
        for exchange in broken:
            self._revise(exchange, self._restoration(exchange))
        if broken:
            self._lay_out_from(broken[0].call_at)

    def _restoration(self, exchange: Exchange) -> Revision:
        """The result with the lines that it pointed to."""
        current = exchange.current
        text = exchange.result.text
        if text == current.text and current.id:  # the caller holds only our version
            text = exchange.wrapped.wrap(self._archive.original(current.id))
        return Revision(Form.RESTORED, text, current.id, since=self._now())

    def _notice_recalls(self, news: News) -> None:
        """Each aged result that the agent has had to ask for makes more stay whole."""
        if asked := self._sight.recalled(news.exchanges).difference(self._account.recalled):
            aged = {exchange.current.id for exchange in self._transcript.exchanges if not exchange.whole}
            self._account.recalled += sorted(id for id in asked if id in aged)

    def _notice_compaction(self) -> None:
        account = self._account
        if self._transcript.tokens < account.tokens / 2:
            account.removed = sum(size_of(e.result.text) - e.size for e in self._transcript.exchanges)
            self._archive.book_compaction()

    def _now(self) -> Moment:
        latest = self._transcript.exchanges[-1]
        return Moment(latest.key, latest.lineage)

    def _apply(self, rewrite: Rewrite, breakpoints: Breakpoints, *, cold: bool) -> bool:
        """Nothing ages unless its original could be stored."""
        try:
            with self._archive.store.db.transaction():
                revisions = self._revisions(rewrite)
                for exchange, revision in [*self._unsaved, *revisions.items()]:
                    self._archive.add(exchange, revision)
                before = sum(choice.size for choice, _ in rewrite.digests) + sum(e.size for e in rewrite.restored)
                after = sum(size_of(revision.text) for revision in revisions.values())
                self._archive.book_rewrite(before, after, warm=not cold)
        except TerselyError as fault:
            self._fault = fault
            return False
        for exchange, revision in revisions.items():
            self._revise(exchange, revision)
        self._unsaved = []
        first = min(choice.at for choice, _ in rewrite.digests)
        self._lay_out_from(first)
        self._sight.drop({exchange.key for exchange in revisions})
        self._account.saved -= rewrite.cost
        breakpoints.move(first, max(choice.exchange.result_at for choice, _ in rewrite.digests), cold=cold)
        return True

    def _revisions(self, rewrite: Rewrite) -> dict[Exchange, Revision]:
        revisions = {exchange: self._restoration(exchange) for exchange in rewrite.restored}
        for choice, digest in rewrite.digests:
            exchange = choice.exchange
            id = exchange.current.id
            if choice.folds or not id:
                id = self._archive.keep(exchange, recalled_text(choice))
            form = Form.FOLDED if choice.folds else Form.AGED
            revisions[exchange] = Revision(form, digest.text(self.task.agent.program, id), id, since=self._now())
        return revisions

    def _lay_out_from(self, changed: int) -> None:
        start = self._transcript.reply_start(changed)
        for at in range(start, len(self._transcript.items)):
            self._transcript.lay_out(at)
        self._bindings.drop_stale(self._transcript, start, bound=self._bound)

    def _save(self, options: Options, idle: float | None, prices: Prices) -> None:
        """What can't be stored now is kept for the next call, since the request has to stay as it is."""
        transcript = self._transcript
        self._account.sent_at = time.time()
        self._account.request = transcript.items[-1].request if transcript.items else None
        try:
            with self._archive.store.db.transaction():
                for exchange, revision in self._unsaved:
                    self._archive.add(exchange, revision)
                self._bindings.save()
                self._archive.rows.save_account(self._archive.session, asdict(self._account))
                self._archive.book_call(options.model or "", transcript.tokens, idle, prices.ttl)
                self.task.save()
        except TerselyError as fault:
            self._fault = fault
        else:
            self._unsaved = []
