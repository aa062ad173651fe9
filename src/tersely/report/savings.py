"""All that `stats` and `report` show: the bill, and the ledger's sums by day, project and program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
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
        """Count a sum of results, of recalls, or of the rule model's tokens."""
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
        """The report of `stats --json`."""
        return {
            "bill": self.bill.to_dict(),
            **self.total.to_dict(),
            "estimated_outputs": self.estimated,
            "rewrites": self.rewrites,
            "aged_tokens": self.aged_tokens,
            "back_offs": [_back_off(back_off) for back_off in self.back_offs],
            "days": _rows("day", self.days),
            "projects": _rows("project", self.projects),
            "programs": _rows("program", self.programs),
        }


def read_savings(store: Store, scope: Scope, cache_prices: tuple[float, float] | None = None) -> Savings:
    """Add up the ledger within the scope, after making its estimates exact."""
    recount(store, scope)
    ledger = Ledger(store.db)
    sums = ledger.daily_sums(scope)
    token_sums = [row for row in sums if row.kind in (OUTPUT, RECALL, MODEL)]
    ageing_sums = [row for row in sums if row.kind == AGED]
    total = Totals()
    for row in token_sums:
        total.add(row)
    masked = cache(mask)
    return Savings(
        scope=scope,
        bill=read_bill(ledger, scope, cache_prices),
        total=total,
        estimated=sum(row.estimated for row in sums),
        rewrites=sum(row.count for row in ageing_sums),
        aged_tokens=sum(row.before - row.after for row in ageing_sums),
        back_offs=Pool(store).back_offs(scope.project),
        days=_totals_by(lambda row: row.day, token_sums),
        projects=_most_saved_first(_totals_by(lambda row: masked(row.project), token_sums)),
        programs=_most_saved_first(_totals_by(lambda row: masked(_program_of(row)), token_sums)),
    )


def _totals_by(name_of: Callable[[DaySum], str], rows: list[DaySum]) -> dict[str, Totals]:
    """Add up the rows that have the same name."""
    totals = defaultdict[str, Totals](Totals)
    for row in rows:
        totals[name_of(row)].add(row)
    return dict(totals)


def _program_of(row: DaySum) -> str:
    return _MODEL_ROW if row.kind == MODEL else row.program


def _most_saved_first(totals: dict[str, Totals]) -> dict[str, Totals]:
    names = sorted(totals, key=lambda name: (-totals[name].net_saved, name))
    return {name: totals[name] for name in names}


def _rows(key: str, totals: dict[str, Totals]) -> list[dict[str, Any]]:
    """A JSON object for each of the totals, with its name under `key`."""
    return [{key: name, **each.to_dict()} for name, each in totals.items()]


def _back_off(back_off: BackOff) -> dict[str, Any]:
    """A back-off as JSON. Its example is left out, as that is a line of the user's output."""
    until = date.fromtimestamp(back_off.until).isoformat()
    return {"rule": mask(back_off.rule), "project": mask(back_off.project), "times": back_off.times, "until": until}
