"""Decide which results of a history age now, and write what stands for them."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tersely.messages.prices import Prices
from tersely.session.ageing import digest, keep, timing
from tersely.session.ageing.digest import Digest
from tersely.session.ageing.facts import Facts, files_in
from tersely.session.ageing.names import names
from tersely.session.ageing.timing import Offer, Terms
from tersely.session.history.account import Account
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.exchange import BLOCK_TOKENS, Exchange, size_of
from tersely.session.history.transcript import Item, Transcript

_HEADER_TOKENS = 16
_NAMES_SHARE = 0.12  # of a result's tokens, as a guess before its digest is drafted
_LEAST_GAIN = 30  # tokens, for one result
_SPOKEN_CHARS = 4000  # of a message, in which files are looked for


@dataclass(frozen=True)
class Choice:
    """One result that is to age."""

    facts: Facts
    number: int
    folds: bool  # its call goes too

    @property
    def exchange(self) -> Exchange:
        return self.facts.exchange

    @property
    def at(self) -> int:
        return self.exchange.call_at if self.folds else self.exchange.result_at

    @property
    def size(self) -> int:
        return self.exchange.size + (self.exchange.call_size if self.folds else 0)

    @property
    def gain(self) -> int:
        guess = BLOCK_TOKENS + _HEADER_TOKENS + int(_NAMES_SHARE * self.size)
        return self.size - (self.facts.digest_size or guess)


@dataclass(frozen=True)
class Rewrite:
    digests: list[tuple[Choice, Digest]]
    restored: list[Exchange]  # results that stay, and get back the lines that they pointed to
    cost: float  # of rebuilding the cache


class Ageing:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._facts: dict[Exchange, Facts] = {}
        self._names: WeakKeyDictionary[Item, set[str]] = WeakKeyDictionary()

    def study(self, exchange: Exchange) -> None:
        """Read a new result's names now, so that no one call has to read those of a whole history."""
        _ = self._facts_of(exchange).result_names

    def plan(
        self, prices: Prices, account: Account, breakpoints: Breakpoints, *, cold: bool, fold: bool
    ) -> Rewrite | None:
        """The rewrite to make now, if one is free or pays."""
        transcript = self._transcript
        facts = [self._facts_of(exchange) for exchange in transcript.exchanges]
        self._facts = {fact.exchange: fact for fact in facts}
        review = keep.review(facts, transcript.replies, len(account.recalled), self._named_files())
        choices = self._choices(facts, review.old, fold=fold)
        if not choices:
            return None
        cached = transcript.tokens_before(transcript.answered) - transcript.last_reply_tokens
        young = max(cached - transcript.tokens_before(facts[min(review.young, len(facts) - 1)].exchange.call_at), 0)
        terms = Terms(prices, account, cached, young, lambda at: breakpoints.resumes_at(at, prices))

        def worthwhile(choices: list[Choice]) -> list[Choice]:
            if cold:
                return choices if sum(choice.gain for choice in choices) >= timing.LEAST_GAIN else []
            offers = [Offer(choice.at, choice.gain, review.young - choice.number) for choice in choices]
            first = timing.first_worth_ageing(offers, terms)
            return [] if first is None else [choice for choice in choices if choice.at >= choices[first].at]

        choices = worthwhile(choices)
        choices = choices and worthwhile(self._spare_sources(choices))
        if not choices:
            return None
        digests = self._draft(choices, review.superseded)
        if len(worthwhile(choices)) < len(choices):  # by the digests' true sizes; the next call starts from those
            return None
        restored = self._left_pointing(choices)
        gain = sum(choice.gain for choice in choices) - sum(map(_restoring_cost, restored))
        return Rewrite(digests, restored, 0 if cold else terms.cost(choices[0].at, gain))

    def _facts_of(self, exchange: Exchange) -> Facts:
        if exchange not in self._facts:
            self._facts[exchange] = Facts(exchange)
        return self._facts[exchange]

    def _named_files(self) -> set[str]:
        """The files that the model's last reply speaks of, and whatever the user has said since."""
        items = self._transcript.items
        latest = (item for item in items[-8:] if item.reply == self._transcript.replies)
        return set().union(*(files_in(text[:_SPOKEN_CHARS]) for item in latest for text in item.texts.values()))

    def _choices(self, facts: list[Facts], old: list[int], *, fold: bool) -> list[Choice]:
        """A reply's calls are folded all together or not at all, since providers check them as one."""
        calls = Counter(fact.exchange.reply for fact in facts)
        foldable = Counter(facts[n].exchange.reply for n in old if fold and _may_fold(facts[n]))
        choices = [
            Choice(facts[n], n, foldable[facts[n].exchange.reply] == calls[facts[n].exchange.reply]) for n in old
        ]
        # However small, a result with pointers goes with the text that it points to.
        return [c for c in choices if c.folds or c.exchange.current.sources or c.gain >= _LEAST_GAIN]

    def _left_pointing(self, choices: list[Choice]) -> list[Exchange]:
        going = {choice.exchange.key for choice in choices}
        staying = (exchange for exchange in self._transcript.exchanges if exchange.key not in going)
        return [exchange for exchange in staying if not going.isdisjoint(exchange.current.sources)]

    def _spare_sources(self, choices: list[Choice]) -> list[Choice]:
        """Keep what a staying result points to, where that is cheaper than giving the result its lines back."""
        for holder in reversed(self._transcript.exchanges):
            sources = holder.current.sources
            if not sources or any(choice.exchange is holder for choice in choices):
                continue
            needed = [choice for choice in choices if choice.exchange.key in sources]
            unknown = holder.current.text == holder.result.text  # we were never given its original
            if unknown or sum(choice.gain for choice in needed) <= _restoring_cost(holder):
                replies = {choice.exchange.reply for choice in needed if choice.folds}
                choices = [c for c in choices if c.exchange.key not in sources and c.exchange.reply not in replies]
        return choices

    def _draft(self, choices: list[Choice], superseded: set[int]) -> list[tuple[Choice, Digest]]:
        known = self._staying_names(choices)
        digests = []
        for choice in choices:
            if choice.folds:
                made = digest.of_exchange(choice.facts, known)
            else:
                made = digest.of_result(choice.facts, known, superseded=choice.number in superseded)
            choice.facts.digest_size = size_of(made.text("tersely", "1000"))
            digests.append((choice, made))
        return digests

    def _staying_names(self, choices: list[Choice]) -> set[str]:
        """Every name that will still be in the history when these results have aged."""
        known: set[str] = set()
        for item in self._transcript.items:
            if item not in self._names:
                self._names[item] = names("\n".join(item.texts.values()))
            known.update(self._names[item])
        chosen = {choice.exchange: choice for choice in choices}
        for exchange, facts in self._facts.items():
            choice = chosen.get(exchange)
            if not exchange.folded and not (choice and choice.folds):
                known.update(facts.call_names)
            if not choice:
                known.update(facts.shown_names())
        return known


def _may_fold(facts: Facts) -> bool:
    """A failed command keeps its place, since a note can't quote its errors."""
    return facts.foldable and not (facts.runs and facts.failed)


def _restoring_cost(exchange: Exchange) -> int:
    return max(size_of(exchange.result.text) - exchange.size, 0)


def recalled_text(choice: Choice) -> str:
    """What the id of a digest brings back: the tool's output, after the call's arguments if those have gone too."""
    exchange = choice.exchange
    if not choice.folds:
        return exchange.wrapped.body
    arguments = exchange.call.arguments.items()
    texts = {key: value if isinstance(value, str) else json.dumps(value, default=str) for key, value in arguments}
    return "".join(f"--- {key}\n{text}\n" for key, text in texts.items()) + f"--- result\n{exchange.wrapped.body}"
