"""Decide which results of a history age now, and draft what stands for them."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tersely.session.ageing import keep
from tersely.session.ageing.choices import (
    Choice,
    choices_among,
    folding_replies,
    left_pointing,
    restoring_cost,
    sparing_sources,
    total_gain,
)
from tersely.session.ageing.digest import Digest, DigestWriter
from tersely.session.ageing.facts import Facts
from tersely.session.ageing.names import names
from tersely.session.ageing.timing import Terms, worth_ageing
from tersely.session.history.exchange import Exchange, size_of
from tersely.session.history.tracked import Item
from tersely.session.history.transcript import Transcript

_WEIGHED_PER_CALL = 80  # results; a longer history is weighed only at every few calls, which loses next to nothing
_ANY_ID = "100000"  # stands in for a recall id while a digest is measured


@dataclass(frozen=True)
class Rewrite:
    digests: dict[Choice, Digest]
    restored: list[Exchange]  # results that stay, and get back the lines that they pointed to
    cost: float  # of rebuilding the cache
    kept: int  # tokens that the provider should still find in it

    @property
    def size_before(self) -> int:
        """The tokens of all that it replaces."""
        return sum(choice.size for choice in self.digests) + sum(exchange.size for exchange in self.restored)


class Ageing:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._facts: dict[Exchange, Facts] = {}
        self._names: WeakKeyDictionary[Item, set[str]] = WeakKeyDictionary()

    def study(self, exchange: Exchange) -> None:
        """Read a new result's names now, so that no one call has to read those of a whole history."""
        facts = self._facts.setdefault(exchange, Facts(exchange))
        _ = facts.most_names  # which is cached

    def plan(self, terms: Terms, *, fold: bool) -> Rewrite | None:
        """The rewrite to make now, if one is free or pays. With `fold`, old edits may take their calls with them."""
        if not self._is_time_to_weigh(terms):
            return None
        facts = self._current_facts()
        review = self._review(facts, terms)
        folding = folding_replies(facts, review.old, self._transcript.calls_in_reply) if fold else set()
        choices = self._worthwhile(choices_among(facts, review.old, folding), review, terms)
        if not choices:
            return None
        digests = self._draft(choices, review.superseded)
        if worth_ageing(choices, review.young, terms) != choices:
            return None  # the digests are longer than guessed; the next call starts from their true sizes
        return self._priced(digests, terms)

    def _is_time_to_weigh(self, terms: Terms) -> bool:
        """Whether to look for a rewrite now: always on a cold cache, and else less often as a history grows."""
        interval = 1 + len(self._transcript.exchanges) // _WEIGHED_PER_CALL
        return terms.cold or terms.account.calls % interval == 0

    def _current_facts(self) -> list[Facts]:
        """The facts of each exchange in the history. Those of exchanges that have left it are forgotten."""
        known = self._facts
        self._facts = {exchange: known.get(exchange) or Facts(exchange) for exchange in self._transcript.exchanges}
        return list(self._facts.values())

    def _review(self, facts: list[Facts], terms: Terms) -> keep.Review:
        """Find the results that the agent can do without."""
        recalls = len(terms.account.recalled)
        reach = keep.reach_for(recalls, cold=terms.cold, mid_turn=self._transcript.ends_in_results)
        return keep.review(facts, self._transcript.replies, reach)

    def _worthwhile(self, choices: list[Choice], review: keep.Review, terms: Terms) -> list[Choice]:
        """The choices that pay, even after those are spared that a staying result points to."""
        paying = worth_ageing(choices, review.young, terms)
        if not paying:
            return []
        return worth_ageing(sparing_sources(paying, self._transcript.exchanges), review.young, terms)

    def _draft(self, choices: list[Choice], superseded: set[int]) -> dict[Choice, Digest]:
        """Write a digest for each choice, and note its size in the choice's facts."""
        writer = DigestWriter(self._staying_names(choices))
        digests = {}
        for choice in choices:
            if choice.folds:
                digest = writer.of_exchange(choice.facts)
            else:
                digest = writer.of_result(choice.facts, superseded=choice.number in superseded)
            choice.facts.digest_size = size_of(digest.text("tersely", _ANY_ID))
            digests[choice] = digest
        return digests

    def _priced(self, digests: dict[Choice, Digest], terms: Terms) -> Rewrite:
        """The rewrite that puts these digests in, with what it does to the cache."""
        choices = list(digests)
        restored = left_pointing(choices, self._transcript.exchanges)
        gain = total_gain(choices) - sum(map(restoring_cost, restored))
        first = choices[0].at
        cost = terms.cost(first, gain, terms.expected)
        return Rewrite(digests, restored, cost, kept=terms.expected.tokens_before(first))

    def _staying_names(self, choices: list[Choice]) -> set[str]:
        """Every name that will still be in the history when these results have aged."""
        known: set[str] = set()
        for item in self._transcript.items:
            known.update(self._names_written_in(item))
        going = {choice.exchange for choice in choices}
        folding = {choice.exchange for choice in choices if choice.folds}
        for exchange, facts in self._facts.items():
            if not exchange.folded and exchange not in folding:
                known.update(facts.call_names, exchange.tool.paths)
            if exchange not in going:
                known.update(facts.shown_names())
        return known

    def _names_written_in(self, item: Item) -> set[str]:
        """The names in what a person or the model wrote in a message."""
        if item not in self._names:
            self._names[item] = names("\n".join(item.texts.values()))
        return self._names[item]
