"""Decides whether it pays to rewrite a history now, and from which message on.

After a rewrite, the provider has to cache again everything behind the last cache entry that is still intact, at the
write price instead of the read price. In return each later call reads less. The unit of cost is one uncached token.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tersely.messages.prices import Prices
from tersely.session.ageing.candidates import Candidate, total_saving
from tersely.session.history.account import Account
from tersely.session.history.breakpoints import CacheEntries
from tersely.session.history.transcript import Transcript

_MIN_SAVING_TOKENS = 1000  # even a free rewrite costs the model its earlier thinking
_WAIT_FACTOR = 1.2  # we rewrite once waiting has cost this many times a rewrite's fixed cost
_CALLS_UNTIL_UNATTENDED = 65  # after so many calls with no sign of a person, a run counts as unattended
_CALLS_UNTIL_UNATTENDED_IF_THINKING = 90  # we wait longer if each rewrite also discards the model's thinking
_SHORT_TTL_SECONDS = 600


@dataclass(frozen=True)
class Forecast:
    """What we assume about the rest of a session, and how much we are willing to risk on it."""

    min_calls_left: float  # before the cache next expires
    calls_left_ratio: float  # or the calls so far times this, if that is more
    max_loss_share: float  # if the session ends at once, it may cost this share more than without compression
    hidden_prefix_tokens: int  # the system prompt and tool definitions, which we can't see
    min_saving_tokens: int  # for one rewrite
    trusts_breakpoints: bool = False  # whether the expected profit assumes that our cache breakpoints work


_UNATTENDED = Forecast(
    min_calls_left=22,
    calls_left_ratio=0.75,
    max_loss_share=0.05,
    hidden_prefix_tokens=500,
    min_saving_tokens=_MIN_SAVING_TOKENS,
    trusts_breakpoints=True,
)
_PROBABLY_UNATTENDED = replace(_UNATTENDED, hidden_prefix_tokens=2000)
_ATTENDED = Forecast(
    min_calls_left=18, calls_left_ratio=0, max_loss_share=0.02, hidden_prefix_tokens=15_000, min_saving_tokens=3000
)
# With a short-lived cache, the person's next pause soon makes the same rewrite free.
_ATTENDED_SHORT_TTL = replace(_ATTENDED, min_calls_left=5, min_saving_tokens=4000)


def forecast_for(account: Account, prices: Prices, *, unattended: bool) -> Forecast:
    """Choose the forecast by whether a person is taking part. `unattended` is the caller's claim that nobody is."""
    if not account.attended:  # we have seen no sign of a person so far
        if unattended:
            return _UNATTENDED
        loses_thinking = account.thinks and prices.binds_thinking
        calls_needed = _CALLS_UNTIL_UNATTENDED_IF_THINKING if loses_thinking else _CALLS_UNTIL_UNATTENDED
        rewrites_are_cheap = prices.look_back == 0  # the provider finds any cached prefix, so we can risk one early
        if account.calls >= calls_needed or rewrites_are_cheap:
            return _PROBABLY_UNATTENDED
    return _ATTENDED_SHORT_TTL if prices.ttl <= _SHORT_TTL_SECONDS else _ATTENDED


@dataclass(frozen=True)
class CostModel:
    """The figures that decide whether a rewrite pays at one call."""

    transcript: Transcript
    prices: Prices
    account: Account
    forecast: Forecast
    cache_expired: bool
    cached_tokens: int  # how much of this request the provider has in its cache
    expected_entries: CacheEntries  # the cached prefixes that the provider should be able to find
    guaranteed_entries: CacheEntries  # those that it can find even if a gateway strips our breakpoints

    @property
    def write_premium(self) -> float:
        """The extra cost of writing a token to the cache rather than reading it. It is 0 once the cache has expired."""
        return 0 if self.cache_expired else max(self.prices.write - self.prices.read, 0)

    @property
    def expected_calls_left(self) -> float:
        """How many more calls we expect to benefit from a rewrite."""
        expected = max(self.forecast.min_calls_left, self.forecast.calls_left_ratio * self.account.calls)
        # Each aged result that the agent has had to recall makes us more cautious: two of them halve the estimate.
        caution = 1 + len(self.account.recalled) / 2
        return expected / caution

    @property
    def max_affordable_loss(self) -> float:
        """The most that a rewrite may lose if the session ends at once: our savings, plus a small share of the bill."""
        return self.account.saved + self.forecast.max_loss_share * self.account.bill

    def rebuild_cost(self, first_changed: int, tokens_saved: int, entries: CacheEntries) -> float:
        """Return the extra cost of caching the request again after a rewrite from message `first_changed` on."""
        still_cached = entries.tokens_still_cached(first_changed)
        tokens_to_write = self.cached_tokens - still_cached - tokens_saved
        if still_cached == 0:  # with no cache entry left, the system prompt and tools may be written again too
            tokens_to_write += self.forecast.hidden_prefix_tokens
        return self.write_premium * max(tokens_to_write, 0)

    def fixed_cost(self, first_recent: int) -> float:
        """Return the cost that all rewrites share: caching again the exchanges from index `first_recent` on."""
        first_recent_message = self.transcript.exchanges[first_recent].call_index
        recent_tokens = self.cached_tokens - self.transcript.tokens_before(first_recent_message)
        return self.write_premium * max(recent_tokens, 0)


@dataclass(frozen=True)
class _PossibleRewrite:
    """The effect of ageing all the candidates from one message on."""

    first_changed: int  # that message's index
    tokens_saved: int
    cost_of_waiting: float  # what reading those tokens has cost since they became old enough to age


def select_profitable(candidates: list[Candidate], first_recent: int, costs: CostModel) -> list[Candidate]:
    """Return the candidates that it pays to age now: all those from some message on, or none.

    `first_recent` is the index of the first exchange that is too recent to age.
    """
    if not candidates:
        return []
    if costs.cache_expired:  # the whole request has to be cached again anyway
        return candidates if total_saving(candidates) >= _MIN_SAVING_TOKENS else []
    start = _most_profitable_start(candidates, first_recent, costs)
    if start is None:
        return []
    return [candidate for candidate in candidates if candidate.first_changed_index >= start]


def _most_profitable_start(candidates: list[Candidate], first_recent: int, costs: CostModel) -> int | None:
    """Return the index of the message at which the most profitable rewrite starts, or None if none makes a profit."""
    fixed_cost = costs.fixed_cost(first_recent)
    best_start = None
    best_profit = 0.0
    for rewrite in _possible_rewrites(candidates, first_recent, costs):
        profit = _expected_profit(rewrite, fixed_cost, costs)
        if profit > best_profit:
            best_start = rewrite.first_changed
            best_profit = profit
    return best_start


def _possible_rewrites(candidates: list[Candidate], first_recent: int, costs: CostModel) -> Iterator[_PossibleRewrite]:
    """Yield the effect of ageing the last candidate, the last two, and so on, skipping those that save too little."""
    tokens_saved = 0
    cost_of_waiting = 0.0
    for candidate in reversed(candidates):
        calls_since_eligible = first_recent - candidate.exchange_index  # assuming one result per model call
        tokens_saved += candidate.saving
        cost_of_waiting += costs.prices.read * candidate.saving * calls_since_eligible
        if tokens_saved >= costs.forecast.min_saving_tokens:
            yield _PossibleRewrite(candidate.first_changed_index, tokens_saved, cost_of_waiting)


def _expected_profit(rewrite: _PossibleRewrite, fixed_cost: float, costs: CostModel) -> float:
    """Return a rewrite's expected savings minus its cost, or 0 if it is too risky or is better made later."""
    saving_per_call = costs.prices.read * rewrite.tokens_saved
    worst_cost = costs.rebuild_cost(rewrite.first_changed, rewrite.tokens_saved, costs.guaranteed_entries)
    loss_if_session_ends_now = worst_cost - saving_per_call
    if loss_if_session_ends_now > costs.max_affordable_loss:
        return 0

    expected_cost = worst_cost
    if costs.forecast.trusts_breakpoints:
        expected_cost = costs.rebuild_cost(rewrite.first_changed, rewrite.tokens_saved, costs.expected_entries)
    # Every rewrite pays the fixed cost again, so a few large ones beat many small ones. Wait until the delay has cost
    # about as much as rewriting would.
    if rewrite.cost_of_waiting < _WAIT_FACTOR * min(fixed_cost, expected_cost):
        return 0
    return saving_per_call * costs.expected_calls_left - expected_cost
