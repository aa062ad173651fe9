"""The bill of the sessions in the ledger, and what it would have been without tersely."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from tersely.messages.prices import DATE
from tersely.report.pricing import STAND_IN, cached_share, tariff_for
from tersely.report.timeline import Moment, Timeline, timeline_of
from tersely.store.events import DETAILED_DAYS, MODEL, OUTPUT
from tersely.store.ledger import Ledger, Scope
from tersely.support.secrets import mask

_CUT_SHARE = 0.7  # input that falls below this share of what we expect was compacted, cleared or rewound


@dataclass
class Money:
    """Dollars. `paid` is the bill as it came; the rest says how it differs from the bill without tersely."""

    paid: float = 0.0
    first_sight: float = 0.0
    ageing: float = 0.0
    rebuilds: float = 0.0  # of a warm cache, by ageing
    recalls: float = 0.0  # their extra calls, and their texts from then on
    rule_model: float = 0.0

    @property
    def charged(self) -> float:
        return self.rebuilds + self.recalls + self.rule_model

    @property
    def saved(self) -> float:
        return self.first_sight + self.ageing - self.charged

    @property
    def without(self) -> float:
        return self.paid + self.rule_model + self.saved

    def lines(self) -> dict[str, float]:
        """The terms of `saved`, by the words that reports use for them."""
        return {
            "shorter results at first sight": self.first_sight,
            "ageing": self.ageing,
            "cache rebuilds that ageing caused": -self.rebuilds,
            "recalls, with their extra calls": -self.recalls,
            "the model that writes rules": -self.rule_model,
        }

    def add(self, other: Money) -> None:
        for name, dollars in vars(other).items():
            setattr(self, name, getattr(self, name) + dollars)

    def to_dict(self) -> dict[str, float | None]:
        dollars = {"saved": self.saved, "without": self.without, **vars(self)}
        share = round(100 * self.saved / self.without, 2) if self.without else None
        return {"cost_saved": share, **{name: round(value, 6) for name, value in dollars.items()}}


@dataclass
class ToolCost:
    paid: float = 0.0  # for carrying its results
    saved: float = 0.0  # at first sight


@dataclass
class Bill:
    money: Money = field(default_factory=Money)
    sessions: int = 0
    calls: int = 0
    recorded_calls: int = 0
    recorded_dollars: float = 0.0
    recorded: Counter[str] = field(default_factory=Counter)  # the hosts' own counts of tokens
    tokens_saved: int = 0  # over all calls
    unbilled_outputs: int = 0  # of sessions whose model calls nobody booked
    unpriced: set[str] = field(default_factory=set)
    days: defaultdict[str, Money] = field(default_factory=lambda: defaultdict(Money))
    tools: defaultdict[str, ToolCost] = field(default_factory=lambda: defaultdict(ToolCost))

    def add(self, moment: float, money: Money) -> None:
        self.money.add(money)
        self.days[date.fromtimestamp(moment).isoformat()].add(money)

    def dearest_tools(self) -> dict[str, ToolCost]:
        ranked = sorted(self.tools.items(), key=lambda row: (-row[1].paid, row[0]))
        return {mask(name): cost for name, cost in ranked}

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.money.to_dict(),
            "tokens_saved": self.tokens_saved,
            "sessions": self.sessions,
            "calls": self.calls,
            "recorded": {"calls": self.recorded_calls, "dollars": round(self.recorded_dollars, 6), **self.recorded},
            "unbilled_outputs": self.unbilled_outputs,
            "prices": {"date": str(DATE), "unpriced": sorted(self.unpriced), "stand_in": STAND_IN},
            "days": [{"day": day, **money.to_dict()} for day, money in sorted(self.days.items())],
            "tools": [{"tool": name, **asdict(cost)} for name, cost in self.dearest_tools().items()],
        }


def read_bill(ledger: Ledger, scope: Scope, cache_prices: tuple[float, float] | None) -> Bill:
    """Sessions are followed from their start, since a call in the scope still gains from earlier savings."""
    detailed = time.time() - DETAILED_DAYS * 86400
    calls = ledger.calls(detailed, scope.project)
    events = ledger.events(detailed, scope.project)
    bill = Bill()
    for session, booked in calls.items():
        if booked[-1].time >= scope.since:
            bill.sessions += 1
            _Follower(timeline_of(booked, events.get(session, []), cache_prices), bill, scope.since).follow()
    for session, listed in events.items():
        for event in (event for event in listed if event.time >= scope.since):
            if event.kind == MODEL:
                bill.add(event.time, Money(rule_model=event.after * tariff_for("", None, None).token))
            elif event.kind == OUTPUT and session not in calls:
                bill.unbilled_outputs += 1
    return bill


class _Follower:
    """Walks through one session, and keeps count of how its history differs from an untouched one."""

    def __init__(self, timeline: Timeline, bill: Bill, since: float) -> None:
        self._timeline = timeline
        self._bill = bill
        self._since = since
        self._prefix = timeline.moments[0].usage.input
        self._restart()

    def _restart(self) -> None:
        self._held: dict[str, float] = {}  # results in the history, by program
        self._trimmed: Counter[str] = Counter()
        self._aged = 0
        self._recalled = 0

    def follow(self) -> None:
        last = None
        for moment in self._timeline.moments:
            changes = moment.changes
            expected = last.usage.input - self._timeline.scale * changes.aged if last else 0
            # Dropped thinking shrinks an aged history by more than we book.
            if changes.compacted or (moment.usage.input < _CUT_SHARE * expected and not changes.aged):
                self._restart()
            if changes.recalls and last:  # the request for it stays in the history too
                changes.recalled += round(last.usage.output / self._timeline.scale)
            self._thin(changes.aged)
            self._prefix = min(self._prefix, moment.usage.input)
            if moment.call.time >= self._since:
                self._charge(moment, last)
            for program, tokens in changes.arrived.items():
                self._held[program] = self._held.get(program, 0) + tokens
            self._trimmed.update(changes.trimmed)
            self._aged += changes.aged
            self._recalled += changes.recalled
            last = moment

    def _thin(self, aged: int) -> None:
        """The ledger doesn't say whose results aged, so every program's shrink alike."""
        if aged and (held := sum(self._held.values())):
            self._held = {program: tokens * max(1 - aged / held, 0) for program, tokens in self._held.items()}

    def _charge(self, moment: Moment, last: Moment | None) -> None:
        bill = self._bill
        changes = moment.changes
        usage = moment.usage
        tariff = moment.tariff
        scale = self._timeline.scale
        hit = tariff.cached_token()
        miss = tariff.uncached_token(usage)
        previous = last.usage.input if last else 0
        prefix = self._prefix
        # Without our rewrite, all of the history would have been in the cache.
        share = 1.0 if changes.broke_cache else cached_share(usage, prefix, previous)
        old = scale * (share * hit + (1 - share) * miss)  # the price of one of our tokens that was sent before
        new = scale * miss

        money = Money(
            paid=tariff.cost(usage),
            first_sight=self._trimmed.total() * old + changes.trimmed.total() * new,
            ageing=(self._aged + changes.aged) * old,
            recalls=self._recalled * old + changes.recalled * new,
        )
        removed = self._trimmed.total() + changes.trimmed.total() + self._aged + changes.aged
        bill.tokens_saved += round(scale * (removed - self._recalled - changes.recalled))
        if changes.broke_cache:
            money.rebuilds = max(previous - scale * changes.aged - usage.read, 0) * (miss - hit)
        if changes.recalls and last:  # the call before this one only asked for the original
            # Savings were credited for it too, so it is charged at its untouched size.
            untouched = previous + round(scale * (self._trimmed.total() + self._aged - self._recalled))
            money.recalls += untouched * hit + tariff.output_cost(last.usage.output)
            bill.tokens_saved -= untouched + last.usage.output
        bill.add(moment.call.time, money)

        for program in self._held.keys() | changes.arrived.keys():
            cost = bill.tools[program]
            cost.paid += self._held.get(program, 0) * old + changes.arrived[program] * new
            cost.saved += self._trimmed[program] * old + changes.trimmed[program] * new
        bill.calls += 1
        if moment.call.usage:
            bill.recorded_calls += 1
            bill.recorded_dollars += money.paid
            bill.recorded.update(vars(usage))
        if tariff.assumed:
            bill.unpriced.add(moment.call.model)
