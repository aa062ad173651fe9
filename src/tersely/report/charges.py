"""What each model call of a session cost, and how that would have differed without tersely.

See report/pricing.py for "local tokens", "provider tokens" and "token scale".
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tersely.report.money import Money, ToolCost
from tersely.report.pricing import COMPACTION_RATIO, Tariff, cached_share
from tersely.report.timeline import HistoryChanges, PricedCall, Timeline


@dataclass(frozen=True)
class CallCharge:
    """One model call's part of the bill."""

    priced_call: PricedCall
    money: Money
    tokens_saved: int
    tools: dict[str, ToolCost]  # by program


@dataclass
class _SentHistory:
    """The history that earlier calls have sent, and how tersely changed it. Sizes are in local tokens."""

    result_tokens: dict[str, float] = field(default_factory=dict)  # the tool results in it, by program
    trimmed_tokens: Counter[str] = field(default_factory=Counter)  # what compression removed from them, by program
    aged_tokens: int = 0  # what ageing removed later
    recalled_tokens: int = 0  # what recalls added back

    @property
    def net_removed_tokens(self) -> int:
        """Return how much smaller the history is than it would be without tersely."""
        return self.trimmed_tokens.total() + self.aged_tokens - self.recalled_tokens

    def shrink_results(self, aged_tokens: int) -> None:
        """Subtract aged tokens from all programs' results in proportion, as the ledger doesn't say whose they were."""
        total_tokens = sum(self.result_tokens.values())
        if aged_tokens and total_tokens:
            share_left = max(1 - aged_tokens / total_tokens, 0)
            self.result_tokens = {program: tokens * share_left for program, tokens in self.result_tokens.items()}

    def add(self, changes: HistoryChanges) -> None:
        """Add the changes that a call has just sent."""
        for program, tokens in changes.result_tokens.items():
            self.result_tokens[program] = self.result_tokens.get(program, 0) + tokens
        self.trimmed_tokens.update(changes.trimmed_tokens)
        self.aged_tokens += changes.aged_tokens
        self.recalled_tokens += changes.recalled_tokens


@dataclass(frozen=True)
class _TokenPrices:
    """The dollars for one local token in a particular call."""

    old: float  # for a token that an earlier call has sent, which may be cached
    new: float  # for a token that is sent for the first time

    def cost(self, old_tokens: float, new_tokens: float = 0) -> float:
        """Return the dollars for sending these tokens in the call."""
        return old_tokens * self.old + new_tokens * self.new


def charges_of_calls(timeline: Timeline) -> Iterator[CallCharge]:
    """Yield the charge for each model call of a session, in order."""
    calculator = _ChargeCalculator(timeline.token_scale, first_input=timeline.calls[0].usage.input)
    for call in timeline.calls:
        yield calculator.charge_next(call)


class _ChargeCalculator:
    """Works out the charges of a session's calls one after another, keeping track of the history that they send."""

    def __init__(self, token_scale: float, first_input: int) -> None:
        self._token_scale = token_scale
        self._history = _SentHistory()
        # These three are in provider tokens.
        self._prefix_tokens = first_input  # the start of the input that every call so far has shared
        self._previous_input = 0
        self._previous_output = 0

    def charge_next(self, call: PricedCall) -> CallCharge:
        """Return the charge for the session's next call, and add that call to the tracked history."""
        self._update_before_call(call)
        prices = self._token_prices(call)
        charge = CallCharge(
            priced_call=call,
            money=self._money(call, prices),
            tokens_saved=self._tokens_saved(call.changes),
            tools=self._tool_costs(call.changes, prices),
        )
        self._history.add(call.changes)
        self._previous_input = call.usage.input
        self._previous_output = call.usage.output
        return charge

    def _update_before_call(self, call: PricedCall) -> None:
        """Apply what happened just before a call: a compaction by the host, a recall, or ageing."""
        if self._host_dropped_history(call):
            self._history = _SentHistory()
        if call.changes.recall_count:
            # The previous reply asked for the recall. It stays in the history, so it is part of the recall's cost.
            call.changes.recalled_tokens += round(self._previous_output / self._token_scale)
        self._history.shrink_results(call.changes.aged_tokens)
        self._prefix_tokens = min(self._prefix_tokens, call.usage.input)

    def _host_dropped_history(self, call: PricedCall) -> bool:
        """Return whether the host reported a compaction before this call, or the input shrank as if it had one."""
        if call.changes.compacted:
            return True
        if call.changes.aged_tokens:  # ageing can itself shrink the input a lot, since it also drops thinking
            return False
        return call.usage.input < COMPACTION_RATIO * self._previous_input

    def _token_prices(self, call: PricedCall) -> _TokenPrices:
        """Return what a token that tersely removed would have cost in this call."""
        hit_price = call.tariff.cached_token_price()
        miss_price = call.tariff.uncached_token_price(call.usage)
        hit_rate = cached_share(call.usage, self._prefix_tokens, self._previous_input)
        if call.changes.broke_cache:  # without tersely's rewrite, the whole history would have been cached
            hit_rate = 1.0
        average_price = hit_rate * hit_price + (1 - hit_rate) * miss_price
        return _TokenPrices(old=self._token_scale * average_price, new=self._token_scale * miss_price)

    def _money(self, call: PricedCall, prices: _TokenPrices) -> Money:
        """Return what the call cost, what compression and ageing saved, and what recalls and cache rebuilds added."""
        history = self._history
        changes = call.changes
        money = Money(
            paid=call.tariff.cost(call.usage),
            first_sight=prices.cost(history.trimmed_tokens.total(), new_tokens=changes.trimmed_tokens.total()),
            ageing=prices.cost(history.aged_tokens + changes.aged_tokens),
            recalls=prices.cost(history.recalled_tokens, new_tokens=changes.recalled_tokens),
        )
        if changes.broke_cache:
            money.rebuilds = self._rebuild_cost(call)
        if self._previous_call_was_recall(changes):
            money.recalls += self._recall_call_cost(call.tariff)
        return money

    def _rebuild_cost(self, call: PricedCall) -> float:
        """Return the extra dollars for tokens that missed the cache only because ageing rewrote the history."""
        resent_tokens = self._previous_input - self._token_scale * call.changes.aged_tokens
        missed_tokens = max(resent_tokens - call.usage.read, 0)
        extra_price = call.tariff.uncached_token_price(call.usage) - call.tariff.cached_token_price()
        return missed_tokens * extra_price

    def _recall_call_cost(self, tariff: Tariff) -> float:
        """Return the dollars for the previous call, which only asked for a recall. Its input is taken as cached."""
        input_cost = self._recall_call_input() * tariff.cached_token_price()
        return input_cost + tariff.output_cost(self._previous_output)

    def _recall_call_input(self) -> int:
        """Return the input tokens to charge for the previous call, which only asked for a recall.

        Like any call, it was credited with the tokens that tersely had removed. But it would not have been made
        without tersely, so those tokens are added to its input to cancel the credit.
        """
        return self._previous_input + round(self._token_scale * self._history.net_removed_tokens)

    def _tokens_saved(self, changes: HistoryChanges) -> int:
        """Return how many provider tokens tersely saved in this call, minus the whole extra call of any recall."""
        newly_removed = changes.trimmed_tokens.total() + changes.aged_tokens - changes.recalled_tokens
        saved = round(self._token_scale * (self._history.net_removed_tokens + newly_removed))
        if self._previous_call_was_recall(changes):
            saved -= self._recall_call_input() + self._previous_output
        return saved

    def _previous_call_was_recall(self, changes: HistoryChanges) -> bool:
        """Return whether the previous call asked for removed text back, and so was an extra call caused by tersely."""
        has_previous_call = self._previous_input > 0
        return has_previous_call and changes.recall_count > 0

    def _tool_costs(self, changes: HistoryChanges, prices: _TokenPrices) -> dict[str, ToolCost]:
        """Return what each program's results cost in this call, and what compressing them saved."""
        history = self._history
        costs = {}
        for program in history.result_tokens.keys() | changes.result_tokens.keys():
            paid = prices.cost(history.result_tokens.get(program, 0), new_tokens=changes.result_tokens[program])
            saved = prices.cost(history.trimmed_tokens[program], new_tokens=changes.trimmed_tokens[program])
            costs[program] = ToolCost(paid, saved)
        return costs
