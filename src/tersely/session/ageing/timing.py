"""Whether to rewrite a history now, and from where.

A rewrite makes the provider store again everything after the last cache entry that it can still find, at the write
price in place of the read price. In return each later call reads less. Prices are in plain input tokens.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tersely.messages.prices import Prices
from tersely.session.ageing.choices import Choice, total_gain
from tersely.session.history.account import Account
from tersely.session.history.breakpoints import Entries
from tersely.session.history.transcript import Transcript

_LEAST_GAIN = 1000  # tokens; even a free rewrite costs the model its reasoning
_PATIENCE = 1.2  # how many times a rewrite's fixed cost we let waiting cost first
_ALONE_CALLS = 65  # with no sign of a person, after which a run counts as unattended
_ALONE_CALLS_THINKING = 90  # we wait longer where each rewrite also costs the model its reasoning
_SHORT_LIFE = 600  # seconds


@dataclass(frozen=True)
class Outlook:
    """What we expect of a kind of session."""

    calls: float  # still to come on this cache
    share: float  # or this share of the calls so far, if that is more
    risk: float  # should it end at once, it has cost at most this share more than it would have untouched
    unseen: int  # tokens that its host puts before the messages, and that are rebuilt with them
    least_gain: int  # tokens
    hopeful: bool = False  # whether the profit, though never the risk, may count on our breakpoints


_UNATTENDED = Outlook(calls=22, share=0.75, risk=0.05, unseen=500, least_gain=_LEAST_GAIN, hopeful=True)
_SEEMS_UNATTENDED = Outlook(calls=22, share=0.75, risk=0.05, unseen=2000, least_gain=_LEAST_GAIN, hopeful=True)
_ATTENDED = Outlook(calls=18, share=0, risk=0.02, unseen=15_000, least_gain=3000)
# With a short-lived cache, the person's next pause soon makes the same rewrite free.
_PAUSING = Outlook(calls=5, share=0, risk=0.02, unseen=15_000, least_gain=4000)


def outlook_for(account: Account, prices: Prices, *, unattended: bool) -> Outlook:
    """What to expect of this session. The caller may have said that it is `unattended`."""
    if not account.attended:
        if unattended:
            return _UNATTENDED
        loses_reasoning = account.thinks and prices.binds_thinking
        alone_calls = _ALONE_CALLS_THINKING if loses_reasoning else _ALONE_CALLS
        # Where any prefix is found in the cache, a rewrite is cheap enough to risk before we know who is there.
        if account.calls >= alone_calls or not prices.look_back:
            return _SEEMS_UNATTENDED
    return _PAUSING if prices.ttl <= _SHORT_LIFE else _ATTENDED


@dataclass(frozen=True)
class Terms:
    """All that decides whether a rewrite pays."""

    transcript: Transcript
    prices: Prices
    account: Account
    outlook: Outlook
    cold: bool
    cached: int  # the tokens of this request that the provider holds
    expected: Entries  # where the provider should be able to resume
    certain: Entries  # the same, should a gateway have ignored our breakpoints

    @property
    def premium(self) -> float:
        """What it costs to write a token that could have been read."""
        return 0 if self.cold else max(self.prices.write - self.prices.read, 0)

    @property
    def calls_to_come(self) -> float:
        """How many more calls we expect on this cache. Each recall so far makes us count on fewer."""
        expected = max(self.outlook.calls, self.outlook.share * self.account.calls)
        caution = 1 + len(self.account.recalled) / 2
        return expected / caution

    @property
    def affordable(self) -> float:
        """The most that a rewrite may lose, should the session end at once."""
        return self.account.saved + self.outlook.risk * self.account.bill

    def cost(self, at: int, gain: int, entries: Entries) -> float:
        """What it costs to rebuild the cache after a rewrite that starts at message `at` and saves `gain` tokens."""
        still_cached = entries.tokens_before(at)
        unseen = 0 if still_cached else self.outlook.unseen
        written_again = max(self.cached - still_cached - gain + unseen, 0)
        return self.premium * written_again

    def cost_of_young(self, young: int) -> float:
        """What every rewrite pays to store the young results again. `young` is the number of the first of them."""
        older_tokens = self.transcript.tokens_before(self.transcript.exchanges[young].call_at)
        return self.premium * max(self.cached - older_tokens, 0)


@dataclass(frozen=True)
class _Candidate:
    """A rewrite of all the choices from one message on."""

    at: int
    gain: int  # tokens
    wasted: float  # what it has cost so far to read those tokens since they grew old


def worth_ageing(choices: list[Choice], young: int, terms: Terms) -> list[Choice]:
    """The choices to act on now, which are the last few or none. `young` is the first result that is too young."""
    if not choices:
        return []
    if terms.cold:
        return choices if total_gain(choices) >= _LEAST_GAIN else []
    start = _best_start(choices, young, terms)
    if start is None:
        return []
    return [choice for choice in choices if choice.at >= start]


def _best_start(choices: list[Choice], young: int, terms: Terms) -> int | None:
    """The message from which a rewrite gives the best expected profit, if it is time for one."""
    cost_of_young = terms.cost_of_young(young)
    best = None
    best_profit = 0.0
    for candidate in _candidates(choices, young, terms):
        profit = _profit(candidate, cost_of_young, terms)
        if profit > best_profit:
            best = candidate.at
            best_profit = profit
    return best


def _candidates(choices: list[Choice], young: int, terms: Terms) -> Iterator[_Candidate]:
    """Each rewrite that saves enough tokens, from the one that starts latest to the one that takes all choices."""
    gain = 0
    wasted = 0.0
    for choice in reversed(choices):
        calls_since_old = young - choice.number
        gain += choice.gain
        wasted += terms.prices.read * choice.gain * calls_since_old
        if gain >= terms.outlook.least_gain:
            yield _Candidate(choice.at, gain, wasted)


def _profit(candidate: _Candidate, cost_of_young: float, terms: Terms) -> float:
    """What we expect a rewrite to earn. It is 0 for one that is too risky, or that is better made later."""
    saving_per_call = terms.prices.read * candidate.gain
    worst_cost = terms.cost(candidate.at, candidate.gain, terms.certain)
    if worst_cost - saving_per_call > terms.affordable:
        return 0
    cost = terms.cost(candidate.at, candidate.gain, terms.expected) if terms.outlook.hopeful else worst_cost
    # Each rewrite pays for the young results again, so wait until waiting has cost about as much.
    if candidate.wasted < _PATIENCE * min(cost_of_young, cost):
        return 0
    return saving_per_call * terms.calls_to_come - cost
