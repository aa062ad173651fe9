"""Whether to rewrite a history now, and from where.

A rewrite makes the provider store again everything after the last cache entry that it can still find, at the write
price in place of the read price. In return each later call reads less. Prices are in plain input tokens.
"""

from __future__ import annotations

from dataclasses import dataclass

from tersely.messages.prices import Prices
from tersely.session.ageing.choices import Choice
from tersely.session.history.account import Account
from tersely.session.history.breakpoints import Entries
from tersely.session.history.transcript import Transcript

_LEAST_GAIN = 1000  # tokens; even a free rewrite costs the model its reasoning
_PATIENCE = 1.2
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
        alone_calls = _ALONE_CALLS_THINKING if account.thinks and prices.binds_thinking else _ALONE_CALLS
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

    def cost(self, at: int, gain: int, entries: Entries) -> float:
        """Of writing again what is left after the entry that the provider would find."""
        found = entries.tokens_before(at)
        unseen = 0 if found else self.outlook.unseen
        return self.premium * max(self.cached - found - gain + unseen, 0)


def worth_ageing(choices: list[Choice], young: int, terms: Terms) -> list[Choice]:
    """The choices to act on now, which are the last few or none. `young` is the first result that is too young."""
    if terms.cold:
        return choices if sum(choice.gain for choice in choices) >= _LEAST_GAIN else []
    start = _best_start(choices, young, terms) if choices else None
    return [] if start is None else [choice for choice in choices if choice.at >= start]


def _best_start(choices: list[Choice], young: int, terms: Terms) -> int | None:
    """The message from which a rewrite gives the best expected profit, if it is time for one."""
    read = terms.prices.read
    account = terms.account
    outlook = terms.outlook
    calls_to_come = max(outlook.calls, outlook.share * account.calls) / (1 + len(account.recalled) / 2)
    affordable = account.saved + outlook.risk * account.bill
    young_tokens = max(terms.cached - terms.transcript.tokens_before(terms.transcript.exchanges[young].call_at), 0)
    best = None
    best_profit = 0.0
    gain = 0
    wasted = 0.0
    for choice in reversed(choices):
        gain += choice.gain
        wasted += read * choice.gain * (young - choice.number)
        if gain < outlook.least_gain:
            continue
        worst_cost = terms.cost(choice.at, gain, terms.certain)
        cost = terms.cost(choice.at, gain, terms.expected) if outlook.hopeful else worst_cost
        profit = read * gain * calls_to_come - cost
        # Each rewrite pays for the young results again, so wait until waiting has cost about as much.
        due = wasted >= _PATIENCE * min(terms.premium * young_tokens, cost)
        if profit > best_profit and due and worst_cost - read * gain <= affordable:
            best = choice.at
            best_profit = profit
    return best
