"""What each model call of a session cost, and how it would have differed with an untouched history."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tersely.report.money import Money, ToolCost
from tersely.report.pricing import COMPACTION_RATIO, cached_share
from tersely.report.timeline import Changes, Moment, Timeline


@dataclass(frozen=True)
class Charge:
    """One call's part of the bill."""

    moment: Moment
    money: Money
    tokens_saved: int
    tools: dict[str, ToolCost]


@dataclass
class _History:
    """How the history that has been sent so far differs from an untouched one, in our tokens."""

    results: dict[str, float] = field(default_factory=dict)  # the size of those that it holds, by program
    trimmed: Counter[str] = field(default_factory=Counter)  # what first sight took, by program
    aged: int = 0
    recalled: int = 0

    @property
    def removed(self) -> int:
        return self.trimmed.total() + self.aged - self.recalled

    def shrink_results(self, aged: int) -> None:
        """Take aged tokens off the results. The ledger doesn't say whose they were, so every program's shrink alike."""
        held = sum(self.results.values())
        if aged and held:
            share_left = max(1 - aged / held, 0)
            self.results = {program: tokens * share_left for program, tokens in self.results.items()}

    def add(self, changes: Changes) -> None:
        """Count the changes that a call has just sent."""
        for program, tokens in changes.arrived.items():
            self.results[program] = self.results.get(program, 0) + tokens
        self.trimmed.update(changes.trimmed)
        self.aged += changes.aged
        self.recalled += changes.recalled


@dataclass(frozen=True)
class _TokenPrices:
    """Dollars for one of our tokens in a call."""

    old: float  # it was sent before, so the cache may have it
    new: float


def charges_of(timeline: Timeline) -> Iterator[Charge]:
    """The charge for each call of a session, in order."""
    pricer = _Pricer(timeline.scale, prefix=timeline.moments[0].usage.input)
    return map(pricer.next_charge, timeline.moments)


class _Pricer:
    """Prices a session's calls one after another, and remembers what each left in the history."""

    def __init__(self, scale: float, prefix: int) -> None:
        self._scale = scale  # the provider's tokens for one of ours
        self._prefix = prefix  # the input that every call so far has had
        self._history = _History()
        self._last_input = 0
        self._last_output = 0

    def next_charge(self, moment: Moment) -> Charge:
        """Price the session's next call, and move on past it."""
        changes = moment.changes
        if self._host_dropped_history(moment):
            self._history = _History()
        if changes.recalls:  # the agent's request for the original stays in the history too
            changes.recalled += round(self._last_output / self._scale)
        self._history.shrink_results(changes.aged)
        self._prefix = min(self._prefix, moment.usage.input)

        prices = self._token_prices(moment)
        charge = Charge(moment, self._money(moment, prices), self._tokens_saved(changes), self._tools(changes, prices))

        self._history.add(changes)
        self._last_input = moment.usage.input
        self._last_output = moment.usage.output
        return charge

    def _host_dropped_history(self, moment: Moment) -> bool:
        """Whether the host compacted, by its own word or because the input fell sharply.

        A fall at our own rewrite says nothing, as dropped thinking shrinks the history by more than we book.
        """
        input_fell = moment.usage.input < COMPACTION_RATIO * self._last_input
        return moment.changes.compacted or (input_fell and not moment.changes.aged)

    def _token_prices(self, moment: Moment) -> _TokenPrices:
        """What a token that we removed would have cost in this call."""
        hit = moment.tariff.cached_token_price()
        miss = moment.tariff.uncached_token_price(moment.usage)
        cached = cached_share(moment.usage, self._prefix, self._last_input)
        if moment.changes.broke_cache:  # without our rewrite, all of the history would have been in the cache
            cached = 1.0
        return _TokenPrices(old=self._scale * (cached * hit + (1 - cached) * miss), new=self._scale * miss)

    def _money(self, moment: Moment, prices: _TokenPrices) -> Money:
        """What the call cost, and what each of our doings took off that or added to it."""
        history = self._history
        changes = moment.changes
        money = Money(
            paid=moment.tariff.cost(moment.usage),
            first_sight=history.trimmed.total() * prices.old + changes.trimmed.total() * prices.new,
            ageing=(history.aged + changes.aged) * prices.old,
            recalls=history.recalled * prices.old + changes.recalled * prices.new,
        )
        if changes.broke_cache:
            money.rebuilds = self._rebuild_cost(moment)
        if self._follows_recall(changes):
            tariff = moment.tariff
            money.recalls += self._untouched_input() * tariff.cached_token_price() + tariff.output_cost(
                self._last_output
            )
        return money

    def _rebuild_cost(self, moment: Moment) -> float:
        """The extra price of the tokens that would have been cache hits but for our rewrite."""
        staying = self._last_input - self._scale * moment.changes.aged
        missed = max(staying - moment.usage.read, 0)
        return missed * (moment.tariff.uncached_token_price(moment.usage) - moment.tariff.cached_token_price())

    def _tokens_saved(self, changes: Changes) -> int:
        """How many tokens smaller the call was, less the whole of an extra call for a recall."""
        removed = self._history.removed + changes.trimmed.total() + changes.aged - changes.recalled
        saved = round(self._scale * removed)
        if self._follows_recall(changes):
            saved -= self._untouched_input() + self._last_output
        return saved

    def _follows_recall(self, changes: Changes) -> bool:
        """Whether the call before this one only asked for an original, and so was an extra call."""
        return bool(changes.recalls and self._last_input)

    def _untouched_input(self) -> int:
        """The last call's input with nothing removed. An extra call is charged so, as it was credited with savings."""
        return self._last_input + round(self._scale * self._history.removed)

    def _tools(self, changes: Changes, prices: _TokenPrices) -> dict[str, ToolCost]:
        """What each program's results cost in this call, and what first sight saved on them."""
        history = self._history
        return {
            program: ToolCost(
                paid=history.results.get(program, 0) * prices.old + changes.arrived[program] * prices.new,
                saved=history.trimmed[program] * prices.old + changes.trimmed[program] * prices.new,
            )
            for program in history.results.keys() | changes.arrived.keys()
        }
