"""The tool results that could be aged, what each would save, and how pointers between results limit the choice.

A result's "sources" are the earlier results that it points to instead of repeating their lines. If a source ages, the
result that points to it must get its full text back. To "fold" a call is to replace it and its result by one note.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from tersely.session.ageing.facts import ExchangeFacts
from tersely.session.history.exchange import BLOCK_OVERHEAD_TOKENS, Exchange, block_tokens

_DIGEST_HEADING_TOKENS = 16
_TOKENS_PER_NAME = 4
_MAX_NAMES_SHARE = 0.12  # of a result's tokens; a digest lists only the names that occur nowhere else
_MIN_SAVING_TOKENS = 20  # for one result
_NEVER_FOLDED_CALLS = 2  # the newest calls stay, so that the model always sees examples of its own calls


@dataclass(frozen=True)
class Candidate:
    """A tool result that could be replaced by a digest."""

    facts: ExchangeFacts
    exchange_index: int  # its position among the history's exchanges
    folds_call: bool  # whether the digest would replace the call too

    @property
    def exchange(self) -> Exchange:
        """The tool call and its result."""
        return self.facts.exchange

    @property
    def first_changed_index(self) -> int:
        """The index of the first message that ageing this result would change."""
        return self.exchange.call_index if self.folds_call else self.exchange.result_index

    @property
    def replaced_tokens(self) -> int:
        """The tokens that the digest would replace."""
        if self.folds_call:
            return self.exchange.result_tokens + self.exchange.call_tokens
        return self.exchange.result_tokens

    @property
    def saving(self) -> int:
        """The tokens that ageing would save. It is an estimate until the digest has been written."""
        replaced = self.replaced_tokens
        if self.facts.digest_tokens is not None:
            return replaced - self.facts.digest_tokens
        # A digest is mostly a heading and a list of the identifiers in the result.
        names_tokens = min(_TOKENS_PER_NAME * self.facts.name_count, int(_MAX_NAMES_SHARE * replaced))
        estimated_digest = BLOCK_OVERHEAD_TOKENS + _DIGEST_HEADING_TOKENS + names_tokens
        return replaced - estimated_digest

    def text_to_store(self) -> str:
        """Return what `tersely show` should print later: the output, after the call's arguments if it is folded."""
        output = self.exchange.wrapped.body
        if not self.folds_call:
            return output
        sections = []
        for name, value in self.exchange.call.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            sections.append(f"--- {name}\n{text}\n")
        return "".join(sections) + f"--- result\n{output}"


def foldable_replies(facts: list[ExchangeFacts], may_age: list[int], calls_per_reply: Mapping[int, int]) -> set[int]:
    """Return the numbers of the model's replies in which every tool call can be replaced by a note.

    Providers check a reply's calls as a group, so they fold together or not at all. `may_age` indexes into `facts`.
    """
    first_protected = len(facts) - _NEVER_FOLDED_CALLS
    foldable_per_reply: Counter[int] = Counter()
    for index in may_age:
        if index < first_protected and facts[index].is_foldable:
            foldable_per_reply[facts[index].exchange.reply_number] += 1
    return {reply for reply, count in foldable_per_reply.items() if count == calls_per_reply[reply]}


def find_candidates(facts: list[ExchangeFacts], may_age: list[int], folded_replies: set[int]) -> list[Candidate]:
    """Return the results that are worth a digest, among those whose indexes in `facts` are listed in `may_age`.

    The calls that were made in the replies numbered in `folded_replies` are replaced along with their results.
    """
    candidates = []
    for index in may_age:
        exchange = facts[index].exchange
        candidate = Candidate(facts[index], index, folds_call=exchange.reply_number in folded_replies)
        # A result with pointers ages however small it is. Otherwise it would grow back when its sources age.
        has_pointers = bool(exchange.current.sources)
        if candidate.folds_call or has_pointers or candidate.saving >= _MIN_SAVING_TOKENS:
            candidates.append(candidate)
    return candidates


def without_needed_sources(candidates: list[Candidate], exchanges: list[Exchange]) -> list[Candidate]:
    """Return the candidates without those that should stay because a result that isn't ageing points to them.

    They stay if restoring that result's full text would cost as much as ageing them saves, or if we lack that text.
    """
    to_age = {candidate.exchange.key: candidate for candidate in candidates}
    # Newest first: pointers lead backwards, and a candidate that is kept may have sources of its own.
    for exchange in reversed(exchanges):
        if exchange.key in to_age:
            continue
        ageing_sources = [to_age[key] for key in exchange.current.sources if key in to_age]
        if not ageing_sources:
            continue
        arrived_shortened = exchange.current.text == exchange.result.text  # so its full size is unknown
        if arrived_shortened or total_saving(ageing_sources) <= tokens_to_restore(exchange):
            to_age = _without_candidates(to_age, ageing_sources)
    return list(to_age.values())


def _without_candidates(by_key: dict[str, Candidate], excluded: list[Candidate]) -> dict[str, Candidate]:
    """Return `by_key` without the excluded candidates.

    The calls of one reply fold together or not at all, so excluding one folded call excludes the rest of its reply.
    """
    excluded_replies = {candidate.exchange.reply_number for candidate in excluded if candidate.folds_call}
    remaining = {}
    for key, candidate in by_key.items():
        if candidate not in excluded and candidate.exchange.reply_number not in excluded_replies:
            remaining[key] = candidate
    return remaining


def results_to_restore(candidates: list[Candidate], exchanges: list[Exchange]) -> list[Exchange]:
    """Return the results that aren't ageing but point to a candidate, and so will need their full text back."""
    ageing_keys = {candidate.exchange.key for candidate in candidates}
    staying = [exchange for exchange in exchanges if exchange.key not in ageing_keys]
    return [exchange for exchange in staying if ageing_keys.intersection(exchange.current.sources)]


def total_saving(candidates: list[Candidate]) -> int:
    """Return the tokens that ageing all these candidates would save."""
    return sum(candidate.saving for candidate in candidates)


def tokens_to_restore(exchange: Exchange) -> int:
    """Return how many tokens it would add to send a result's original text instead of its current text."""
    return max(block_tokens(exchange.result.text) - exchange.result_tokens, 0)
