"""All that `stats` and `report` show: the bill, and the ledger's sums by day, project and program."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date
from functools import cache
from typing import Any

from tersely.report.bill import Bill, read_bill
from tersely.report.recount import recount
from tersely.rules.pool import BackOff, Pool
from tersely.store import Store
from tersely.store.events import AGED, MODEL, OUTPUT, RECALL
from tersely.store.ledger import DaySum, Ledger, Scope
from tersely.support.secrets import mask

__all__ = ["Savings", "Scope", "Totals", "read_savings"]

_MODEL_ROW = "(model)"  # stands among the programs for the model that writes rules


@dataclass
class Totals:
    """Tokens, each counted once."""

    outputs: int = 0
    before: int = 0  # tokens that the agent would have read
    after: int = 0  # tokens that it read instead, markers included
    recalls: int = 0
    recall_tokens: int = 0
    model_tokens: int = 0

    @property
    def charged(self) -> int:
        return self.recall_tokens + self.model_tokens

    @property
    def net_saved(self) -> int:
        return self.before - self.after - self.charged

    def add(self, row: DaySum) -> None:
        if row.kind == OUTPUT:
            self.outputs += row.count
            self.before += row.before
            self.after += row.after
        elif row.kind == RECALL:
            self.recalls += row.count
            self.recall_tokens += row.after
        elif row.kind == MODEL:
            self.model_tokens += row.after

    def to_dict(self) -> dict[str, int]:
        return {"net_saved": self.net_saved, **asdict(self)}


@dataclass(frozen=True)
class Savings:
    scope: Scope
    bill: Bill
    total: Totals
    estimated: int  # outputs whose texts were gone before they could be counted
    rewrites: int
    aged_tokens: int
    back_offs: list[BackOff]
    days: dict[str, Totals]  # oldest first
    projects: dict[str, Totals]  # these two with the most saved first
    programs: dict[str, Totals]

    def to_dict(self) -> dict[str, Any]:
        groups = {"day": self.days, "project": self.projects, "program": self.programs}
        rows = {f"{key}s": [{key: name, **row.to_dict()} for name, row in by.items()] for key, by in groups.items()}
        return {
            "bill": self.bill.to_dict(),
            **self.total.to_dict(),
            "estimated_outputs": self.estimated,
            "rewrites": self.rewrites,
            "aged_tokens": self.aged_tokens,
            "back_offs": [_back_off(back_off) for back_off in self.back_offs],
            **rows,
        }


def read_savings(store: Store, scope: Scope, cache_prices: tuple[float, float] | None = None) -> Savings:
    ledger = Ledger(store.db)
    recount(store, scope)
    sums = ledger.sums(scope)
    masked = cache(mask)
    total = Totals()
    days = defaultdict[str, Totals](Totals)
    projects = defaultdict[str, Totals](Totals)
    programs = defaultdict[str, Totals](Totals)
    for row in sums:
        if row.kind in (OUTPUT, RECALL, MODEL):
            program = _MODEL_ROW if row.kind == MODEL else row.program
            for totals in (total, days[row.day], projects[masked(row.project)], programs[masked(program)]):
                totals.add(row)
    aged = [row for row in sums if row.kind == AGED]
    return Savings(
        scope=scope,
        bill=read_bill(ledger, scope, cache_prices),
        total=total,
        estimated=sum(row.estimated for row in sums),
        rewrites=sum(row.count for row in aged),
        aged_tokens=sum(row.before - row.after for row in aged),
        back_offs=Pool(store).back_offs(scope.project),
        days=dict(days),
        projects=_ranked(projects),
        programs=_ranked(programs),
    )


def _back_off(back_off: BackOff) -> dict[str, Any]:
    """Without its example, which is a line of the user's output."""
    until = date.fromtimestamp(back_off.until).isoformat()
    return {"rule": mask(back_off.rule), "project": mask(back_off.project), "times": back_off.times, "until": until}


def _ranked(rows: dict[str, Totals]) -> dict[str, Totals]:
    return dict(sorted(rows.items(), key=lambda row: (-row[1].net_saved, row[0])))
