"""The results that could age, with what each would save, and the pointers between them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from tersely.session.ageing.facts import Facts
from tersely.session.history.exchange import BLOCK_TOKENS, Exchange, size_of

_HEADER_TOKENS = 16
_NAME_TOKENS = 4
_NAMES_SHARE = 0.12  # of a result's tokens, at most, since many of its names stand elsewhere too
_LEAST_GAIN = 20  # tokens, for one result
_LATEST_CALLS = 2  # never folded, so that the model always sees calls of its own


@dataclass(frozen=True)
class Choice:
    """One result that could age."""

    facts: Facts
    number: int  # of the result
    folds: bool  # its call goes too

    @property
    def exchange(self) -> Exchange:
        """The call and result that it is about."""
        return self.facts.exchange

    @property
    def at(self) -> int:
        """The first message that changes."""
        return self.exchange.call_at if self.folds else self.exchange.result_at

    @property
    def size(self) -> int:
        """The tokens that the digest would replace."""
        return self.exchange.size + (self.exchange.call_size if self.folds else 0)

    @property
    def gain(self) -> int:
        """The tokens that it saves, by a guess until its digest has been drafted."""
        if self.facts.digest_size:
            return self.size - self.facts.digest_size
        tokens_of_names = min(_NAME_TOKENS * self.facts.most_names, int(_NAMES_SHARE * self.size))
        return self.size - BLOCK_TOKENS - _HEADER_TOKENS - tokens_of_names

    @property
    def original(self) -> str:
        """What the digest's id brings back: the tool's output, after the call's arguments if those go too."""
        output = self.exchange.wrapped.body
        if not self.folds:
            return output
        sections = []
        for name, value in self.exchange.call.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            sections.append(f"--- {name}\n{text}\n")
        return "".join(sections) + f"--- result\n{output}"


def folding_replies(facts: list[Facts], old: list[int], calls_in_reply: Mapping[int, int]) -> set[int]:
    """The replies whose calls can all become notes. They fold together or not at all, as providers check them."""
    before_latest = len(facts) - _LATEST_CALLS
    foldable = [facts[number] for number in old if number < before_latest and facts[number].foldable]
    foldable_in_reply = Counter(fact.exchange.reply for fact in foldable)
    return {reply for reply, count in foldable_in_reply.items() if count == calls_in_reply[reply]}


def choices_among(facts: list[Facts], old: list[int], folding: set[int]) -> list[Choice]:
    """The old results that are worth a digest. Those of the `folding` replies take their calls with them."""
    choices = []
    for number in old:
        exchange = facts[number].exchange
        choice = Choice(facts[number], number, folds=exchange.reply in folding)
        # However small, a result with pointers goes with the text that it points to.
        if choice.folds or exchange.current.sources or choice.gain >= _LEAST_GAIN:
            choices.append(choice)
    return choices


def sparing_sources(choices: list[Choice], exchanges: list[Exchange]) -> list[Choice]:
    """The choices, less what a staying result points to where that is cheaper than giving it its lines back."""
    going = {choice.exchange.key: choice for choice in choices}
    for exchange in reversed(exchanges):
        sources = [going[key] for key in exchange.current.sources if key in going]
        if exchange.key in going or not sources:
            continue
        original_unknown = exchange.current.text == exchange.result.text
        if original_unknown or total_gain(sources) <= restoring_cost(exchange):
            going = _without(going, sources)
    return list(going.values())


def _without(going: dict[str, Choice], spared: list[Choice]) -> dict[str, Choice]:
    """The choices that still go if some are spared. A call that is spared keeps all of its reply from folding."""
    unfolded = {choice.exchange.reply for choice in spared if choice.folds}
    rest = {}
    for key, choice in going.items():
        if choice not in spared and choice.exchange.reply not in unfolded:
            rest[key] = choice
    return rest


def left_pointing(choices: list[Choice], exchanges: list[Exchange]) -> list[Exchange]:
    """The results that stay although they point to one that goes."""
    going = {choice.exchange.key for choice in choices}
    staying = [exchange for exchange in exchanges if exchange.key not in going]
    return [exchange for exchange in staying if going.intersection(exchange.current.sources)]


def total_gain(choices: list[Choice]) -> int:
    """The tokens that these choices save together."""
    return sum(choice.gain for choice in choices)


def restoring_cost(exchange: Exchange) -> int:
    """The tokens that it adds to give a result its original text back."""
    return max(size_of(exchange.result.text) - exchange.size, 0)
