"""Whether to rewrite a history whose cache is warm, and from where.

A rewrite makes the provider store again everything after the last entry that it can still find, at the write price
in place of the read price. In return each later call reads less. Prices are in plain input tokens.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tersely.messages.prices import Prices
from tersely.session.history.account import Account

LEAST_GAIN = 1000  # tokens; even a free rewrite costs the model its reasoning
_HORIZON = 30  # calls still to come, at least
_HORIZON_SHARE = 0.75  # or this share of the calls so far
_PATIENCE = 0.75
_RISK = 0.03  # should the session end at once, it has cost at most this share more than it would have untouched
_UNSEEN = 2000  # tokens of the caller's own that may be rebuilt too, when no entry is found in the messages
_PAUSE_SHARE = 1.0


@dataclass(frozen=True)
class Offer:
    """One result that could age."""

    at: int  # the first message that would change
    gain: int  # tokens
    waited: int  # calls that have read it since it could have aged


@dataclass(frozen=True)
class Terms:
    prices: Prices
    account: Account
    cached: int  # the tokens of this request that the provider holds
    young: int  # those of them that are too young to age
    resumes_at: Callable[[int], int]

    def cost(self, at: int, gain: int) -> float:
        """Of writing again what is left after the entry that the provider would find."""
        found = self.resumes_at(at)
        rebuilt = self.cached - found - gain + (0 if found else _UNSEEN)
        return max(self.prices.write - self.prices.read, 0) * max(rebuilt, 0)


def first_worth_ageing(offers: list[Offer], terms: Terms) -> int | None:
    """The number of the offer from which a rewrite gives the best expected profit, if it is time for one."""
    read = terms.prices.read
    account = terms.account
    horizon = _calls_to_come(account)
    affordable = account.saved + _RISK * account.bill
    overhead = (terms.prices.write - read) * terms.young
    best = None
    best_profit = 0.0
    gain = 0
    wasted = 0.0
    for n in reversed(range(len(offers))):
        gain += offers[n].gain
        wasted += read * offers[n].gain * offers[n].waited
        if gain < LEAST_GAIN:
            continue
        cost = terms.cost(offers[n].at, gain)
        profit = read * gain * horizon - cost
        # Each rewrite pays for the young results again, so wait until waiting has cost about as much.
        due = wasted >= _PATIENCE * min(overhead, cost)
        if profit > best_profit and due and cost - read * gain <= affordable:
            best = n
            best_profit = profit
    return best


def _calls_to_come(account: Account) -> float:
    """Before the session ends, or pauses for so long that the same rewrite is free."""
    calls = max(_HORIZON, _HORIZON_SHARE * account.calls)
    if account.pauses:
        calls = min(calls, _PAUSE_SHARE * account.calls / account.pauses)
    return calls / (1 + len(account.recalled) / 2)
