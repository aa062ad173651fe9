"""The bill of the sessions in the ledger, and what it would have been without tersely."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from tersely.messages.prices import DATE
from tersely.report.charges import Charge, charges_of
from tersely.report.money import Money, ToolCost
from tersely.report.pricing import FALLBACK_MODEL, tariff_for
from tersely.report.timeline import timeline_of
from tersely.store.events import DAY, DETAILED_DAYS, MODEL, OUTPUT
from tersely.store.ledger import Event, Ledger, Scope
from tersely.support.secrets import mask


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

    def add_session(self, charges: Iterable[Charge], since: float) -> None:
        """Count a session, and those of its calls that were made from `since` on."""
        self.sessions += 1
        for charge in charges:
            if charge.moment.call.time >= since:
                self._add_call(charge)

    def add_rule_model(self, events: list[Event]) -> None:
        """Charge the tokens that a model spent on writing rules, at the stand-in's price for input."""
        for event in events:
            if event.kind == MODEL:
                token_price = tariff_for(FALLBACK_MODEL, None, None).input_token_price
                self._add_money(event.time, Money(rule_model=event.after * token_price))

    def _add_call(self, charge: Charge) -> None:
        """Add one call to the sums, and note whether its usage and its prices are known."""
        call = charge.moment.call
        self.calls += 1
        self.tokens_saved += charge.tokens_saved
        self._add_money(call.time, charge.money)
        for program, cost in charge.tools.items():
            self.tools[program].add(cost)
        if call.usage:
            self.recorded_calls += 1
            self.recorded_dollars += charge.money.paid
            self.recorded.update(vars(call.usage))
        if charge.moment.tariff.is_fallback:
            self.unpriced.add(call.model)

    def _add_money(self, when: float, money: Money) -> None:
        """Add to the total, and to that of the day."""
        self.money.add(money)
        self.days[date.fromtimestamp(when).isoformat()].add(money)

    def dearest_tools(self) -> dict[str, ToolCost]:
        """The tools from the dearest down, with any secret in a name masked."""
        names = sorted(self.tools, key=lambda name: (-self.tools[name].paid, name))
        return {mask(name): self.tools[name] for name in names}

    def to_dict(self) -> dict[str, Any]:
        """The `bill` of `stats --json`."""
        return {
            **self.money.to_dict(),
            "tokens_saved": self.tokens_saved,
            "sessions": self.sessions,
            "calls": self.calls,
            "recorded": {"calls": self.recorded_calls, "dollars": round(self.recorded_dollars, 6), **self.recorded},
            "unbilled_outputs": self.unbilled_outputs,
            "prices": {"date": str(DATE), "unpriced": sorted(self.unpriced), "stand_in": FALLBACK_MODEL},
            "days": [{"day": day, **money.to_dict()} for day, money in sorted(self.days.items())],
            "tools": [{"tool": name, **asdict(cost)} for name, cost in self.dearest_tools().items()],
        }


def read_bill(ledger: Ledger, scope: Scope, cache_prices: tuple[float, float] | None) -> Bill:
    """Price the model calls in the scope, with and without tersely.

    Each session is followed from its start, since a call in the scope still gains from earlier savings.
    """
    oldest_detail = time.time() - DETAILED_DAYS * DAY
    calls_by_session = ledger.calls_by_session(oldest_detail, scope.project)
    events_by_session = ledger.events_by_session(oldest_detail, scope.project)
    bill = Bill()
    for session, calls in calls_by_session.items():
        if calls[-1].time >= scope.since:
            timeline = timeline_of(calls, events_by_session.get(session, []), cache_prices)
            bill.add_session(charges_of(timeline), scope.since)
    for session, events in events_by_session.items():
        in_scope = [event for event in events if event.time >= scope.since]
        bill.add_rule_model(in_scope)
        if session not in calls_by_session:
            bill.unbilled_outputs += len([event for event in in_scope if event.kind == OUTPUT])
    return bill
