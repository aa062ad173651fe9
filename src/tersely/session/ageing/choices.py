"""The results that could age, with what each would save, and the pointers between them."""

from __future__ import annotations

import json
from collections import Counter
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
    facts: Facts
    number: int  # of the result
    folds: bool  # its call goes too

    @property
    def exchange(self) -> Exchange:
        return self.facts.exchange

    @property
    def at(self) -> int:
        """The first message that changes."""
        return self.exchange.call_at if self.folds else self.exchange.result_at

    @property
    def size(self) -> int:
        return self.exchange.size + (self.exchange.call_size if self.folds else 0)

    @property
    def gain(self) -> int:
        """The tokens that it saves, by a guess until its digest has been drafted."""
        if self.facts.digest_size:
            return self.size - self.facts.digest_size
        names = min(_NAME_TOKENS * self.facts.most_names, int(_NAMES_SHARE * self.size))
        return self.size - BLOCK_TOKENS - _HEADER_TOKENS - names

    @property
    def original(self) -> str:
        """What the digest's id brings back: the tool's output, after the call's arguments if those go too."""
        output = self.exchange.wrapped.body
        if not self.folds:
            return output
        arguments = self.exchange.call.arguments.items()
        texts = {key: value if isinstance(value, str) else json.dumps(value, default=str) for key, value in arguments}
        return "".join(f"--- {key}\n{text}\n" for key, text in texts.items()) + f"--- result\n{output}"


def choices_among(facts: list[Facts], old: list[int], *, fold: bool) -> list[Choice]:
    """The old results that are worth a digest. A reply's calls fold together or not at all, as providers check them."""
    calls = Counter(fact.exchange.reply for fact in facts)
    foldable = Counter(facts[n].exchange.reply for n in old if n < len(facts) - _LATEST_CALLS and facts[n].foldable)
    folding = {reply for reply, count in foldable.items() if fold and count == calls[reply]}
    choices = (Choice(facts[n], n, facts[n].exchange.reply in folding) for n in old)
    # However small, a result with pointers goes with the text that it points to.
    return [c for c in choices if c.folds or c.exchange.current.sources or c.gain >= _LEAST_GAIN]


def sparing_sources(choices: list[Choice], exchanges: list[Exchange]) -> list[Choice]:
    """Keep what a staying result points to, where that is cheaper than giving the result its lines back."""
    going = {choice.exchange.key: choice for choice in choices}
    for holder in reversed(exchanges):
        needed = [going[key] for key in holder.current.sources if key in going]
        if holder.key in going or not needed:
            continue
        original_unknown = holder.current.text == holder.result.text
        if original_unknown or sum(choice.gain for choice in needed) <= restoring_cost(holder):
            replies = {choice.exchange.reply for choice in needed if choice.folds}
            going = {key: c for key, c in going.items() if c not in needed and c.exchange.reply not in replies}
    return list(going.values())


def left_pointing(choices: list[Choice], exchanges: list[Exchange]) -> list[Exchange]:
    """The results that stay although they point to one that goes."""
    going = {choice.exchange.key for choice in choices}
    return [e for e in exchanges if e.key not in going and not going.isdisjoint(e.current.sources)]


def restoring_cost(exchange: Exchange) -> int:
    return max(size_of(exchange.result.text) - exchange.size, 0)
