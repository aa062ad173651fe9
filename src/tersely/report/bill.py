"""The bill of the sessions in the ledger, and what it would have been without tersely."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from tersely.messages.prices import DATE
from tersely.report.charges import CallCharge, charges_of_calls
from tersely.report.money import Money, ToolCost
from tersely.report.pricing import FALLBACK_MODEL, tariff_for
from tersely.report.timeline import build_timeline
from tersely.store.events import DAY, DETAILED_DAYS, MODEL, OUTPUT
from tersely.store.ledger import Event, Ledger, Scope
from tersely.support.secrets import mask


@dataclass
class Bill:
    """The cost of many sessions' model calls: in total, by day and by tool."""

    money: Money = field(default_factory=Money)
    sessions: int = 0
    calls: int = 0
    recorded_calls: int = 0  # those whose usage the host recorded; the others' usage is estimated
    recorded_dollars: float = 0.0
    recorded: Counter[str] = field(default_factory=Counter)  # the hosts' own counts of tokens
    tokens_saved: int = 0  # over all calls
    unbilled_outputs: int = 0  # tool results in sessions whose model calls are not in the ledger
    unpriced: set[str] = field(default_factory=set)  # models that were given the fallback prices
    days: defaultdict[str, Money] = field(default_factory=lambda: defaultdict(Money))
    tools: defaultdict[str, ToolCost] = field(default_factory=lambda: defaultdict(ToolCost))

    def add_session(self, charges: Iterable[CallCharge], since: float) -> None:
        """Count one session, and add the charges of its calls that were made at or after `since`."""
        self.sessions += 1
        for charge in charges:
            if charge.priced_call.call.time >= since:
                self._add_call(charge)

    def add_rule_model_costs(self, events: list[Event]) -> None:
        """Add the cost of the tokens that a model spent on writing rules, at the fallback model's input price."""
        token_price = tariff_for(FALLBACK_MODEL, cache_ttl=None, cache_prices=None).input_token_price
        for event in events:
            if event.kind == MODEL:
                self._add_money(event.time, Money(rule_model=event.after * token_price))

    def _add_call(self, charge: CallCharge) -> None:
        """Add one call's charge to the totals, and track whether its usage and its prices were known."""
        call = charge.priced_call.call
        self.calls += 1
        self.tokens_saved += charge.tokens_saved
        self._add_money(call.time, charge.money)
        for program, cost in charge.tools.items():
            self.tools[program].add(cost)
        if call.usage:
            self.recorded_calls += 1
            self.recorded_dollars += charge.money.paid
            self.recorded.update(vars(call.usage))
        if charge.priced_call.tariff.is_fallback:
            self.unpriced.add(call.model)

    def _add_money(self, when: float, money: Money) -> None:
        """Add an amount to the total, and to the total of the local day of the timestamp `when`."""
        self.money.add(money)
        day = date.fromtimestamp(when).isoformat()
        self.days[day].add(money)

    def tools_by_cost(self) -> dict[str, ToolCost]:
        """Return each tool's costs, most expensive first, with any secret in a tool's name masked."""
        names = sorted(self.tools, key=lambda name: (-self.tools[name].paid, name))
        return {mask(name): self.tools[name] for name in names}

    def to_dict(self) -> dict[str, Any]:
        """Return the `bill` object of `stats --json`."""
        return {
            **self.money.to_dict(),
            "tokens_saved": self.tokens_saved,
            "sessions": self.sessions,
            "calls": self.calls,
            "recorded": {"calls": self.recorded_calls, "dollars": round(self.recorded_dollars, 6), **self.recorded},
            "unbilled_outputs": self.unbilled_outputs,
            "prices": {"date": str(DATE), "unpriced": sorted(self.unpriced), "stand_in": FALLBACK_MODEL},
            "days": [{"day": day, **money.to_dict()} for day, money in sorted(self.days.items())],
            "tools": [{"tool": name, **asdict(cost)} for name, cost in self.tools_by_cost().items()],
        }


def read_bill(ledger: Ledger, scope: Scope, cache_prices: tuple[float, float] | None) -> Bill:
    """Price the model calls in the scope, with and without tersely."""
    # Read whole sessions, even from before the scope, because earlier compression also makes later calls cheaper.
    oldest_kept = time.time() - DETAILED_DAYS * DAY
    calls_by_session = ledger.calls_by_session(oldest_kept, scope.project)
    events_by_session = ledger.events_by_session(oldest_kept, scope.project)
    bill = Bill()
    for session, calls in calls_by_session.items():
        has_calls_in_scope = calls[-1].time >= scope.since
        if has_calls_in_scope:
            timeline = build_timeline(calls, events_by_session.get(session, []), cache_prices)
            bill.add_session(charges_of_calls(timeline), scope.since)
    for session, events in events_by_session.items():
        events_in_scope = [event for event in events if event.time >= scope.since]
        bill.add_rule_model_costs(events_in_scope)
        if session not in calls_by_session:  # without its model calls, a session's savings can't be priced
            bill.unbilled_outputs += len([event for event in events_in_scope if event.kind == OUTPUT])
    return bill
