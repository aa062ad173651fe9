"""Decide which results of a history age now, and draft what stands for them."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tersely.session.ageing import digest, keep
from tersely.session.ageing.choices import Choice, choices_among, left_pointing, restoring_cost, sparing_sources
from tersely.session.ageing.digest import Digest
from tersely.session.ageing.facts import Facts
from tersely.session.ageing.names import names
from tersely.session.ageing.timing import Terms, worth_ageing
from tersely.session.history.exchange import Exchange, size_of
from tersely.session.history.transcript import Item, Transcript

_WEIGHED_PER_CALL = 80  # results; a longer history is weighed only at every few calls, which loses next to nothing


@dataclass(frozen=True)
class Rewrite:
    digests: dict[Choice, Digest]
    restored: list[Exchange]  # results that stay, and get back the lines that they pointed to
    cost: float  # of rebuilding the cache
    kept: int  # tokens that the provider should still find in it


class Ageing:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._facts: dict[Exchange, Facts] = {}
        self._names: WeakKeyDictionary[Item, set[str]] = WeakKeyDictionary()

    def study(self, exchange: Exchange) -> None:
        """Read a new result's names now, so that no one call has to read those of a whole history."""
        facts = self._facts.setdefault(exchange, Facts(exchange))
        _ = facts.most_names

    def plan(self, terms: Terms, *, fold: bool) -> Rewrite | None:
        """The rewrite to make now, if one is free or pays."""
        exchanges = self._transcript.exchanges
        if not terms.cold and terms.account.calls % (1 + len(exchanges) // _WEIGHED_PER_CALL):
            return None
        self._facts = {exchange: self._facts.get(exchange) or Facts(exchange) for exchange in exchanges}
        facts = list(self._facts.values())
        recalls = len(terms.account.recalled)
        mid_turn = any(item.exchanges for item in self._transcript.items[-1:])
        review = keep.review(facts, self._transcript.replies, recalls, cold=terms.cold, mid_turn=mid_turn)
        choices = worth_ageing(choices_among(facts, review.old, fold=fold), review.young, terms)
        choices = choices and worth_ageing(sparing_sources(choices, exchanges), review.young, terms)
        if not choices:
            return None
        digests = self._draft(choices, review.superseded)
        if worth_ageing(choices, review.young, terms) != choices:
            return None  # the digests are longer than guessed; the next call starts from their true sizes
        restored = left_pointing(choices, exchanges)
        gain = sum(choice.gain for choice in choices) - sum(map(restoring_cost, restored))
        first = choices[0].at
        return Rewrite(digests, restored, terms.cost(first, gain, terms.expected), terms.expected.tokens_before(first))

    def _draft(self, choices: list[Choice], superseded: set[int]) -> dict[Choice, Digest]:
        known = self._staying_names(choices)
        digests = {}
        for choice in choices:
            if choice.folds:
                digests[choice] = digest.of_exchange(choice.facts, known)
            else:
                digests[choice] = digest.of_result(choice.facts, known, superseded=choice.number in superseded)
            choice.facts.digest_size = size_of(digests[choice].text("tersely", "100000"))
        return digests

    def _staying_names(self, choices: list[Choice]) -> set[str]:
        """Every name that will still be in the history when these results have aged."""
        known: set[str] = set()
        for item in self._transcript.items:
            if item not in self._names:
                self._names[item] = names("\n".join(item.texts.values()))
            known.update(self._names[item])
        going = {choice.exchange for choice in choices}
        folding = {choice.exchange for choice in choices if choice.folds}
        for exchange, facts in self._facts.items():
            if not exchange.folded and exchange not in folding:
                known.update(facts.call_names, exchange.tool.paths)
            if exchange not in going:
                known.update(facts.shown_names())
        return known
