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

_MODEL_ROW = "(model)"  # the name under which the model that writes rules is listed among the programs


@dataclass
class Totals:
    """Token counts for tool results. Each result counts once, however many model calls resend it."""

    outputs: int = 0
    before: int = 0  # tokens that the agent would have read
    after: int = 0  # tokens that it read instead, markers included
    recalls: int = 0
    recall_tokens: int = 0
    model_tokens: int = 0

    @property
    def charged(self) -> int:
        """Return the tokens that tersely itself caused: recalls, and the model that writes rules."""
        return self.recall_tokens + self.model_tokens

    @property
    def net_saved(self) -> int:
        """Return the tokens that compression removed, minus those that tersely caused."""
        return self.before - self.after - self.charged

    def add(self, row: DaySum) -> None:
        """Add one row of the ledger's daily sums, according to its kind."""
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
    """Everything that `stats` and `report` show for one scope."""

    scope: Scope
    bill: Bill
    total: Totals
    estimated: int  # outputs whose texts were gone before they could be counted
    rewrites: int  # times that ageing shortened old results
    aged_tokens: int
    back_offs: list[BackOff]  # one for each rule and project
    days: dict[str, Totals]  # oldest first
    projects: dict[str, Totals]  # most saved first
    programs: dict[str, Totals]  # most saved first

    def to_dict(self) -> dict[str, Any]:
        """Return the report of `stats --json`."""
        return {
            "bill": self.bill.to_dict(),
            **self.total.to_dict(),
            "estimated_outputs": self.estimated,
            "rewrites": self.rewrites,
            "aged_tokens": self.aged_tokens,
            "back_offs": [_back_off_json(back_off) for back_off in self.back_offs],
            "days": _totals_json("day", self.days),
            "projects": _totals_json("project", self.projects),
            "programs": _totals_json("program", self.programs),
        }


def read_savings(store: Store, scope: Scope, cache_prices: tuple[float, float] | None = None) -> Savings:
    """Make the ledger's estimated token counts exact, and then add it up within the scope."""
    recount(store, scope)
    ledger = Ledger(store.db)
    sums = ledger.daily_sums(scope)
    token_sums = [row for row in sums if row.kind in (OUTPUT, RECALL, MODEL)]
    ageing_sums = [row for row in sums if row.kind == AGED]
    total = Totals()
    for row in token_sums:
        total.add(row)
    cached_mask = cache(mask)  # the same few names recur in every day's rows
    by_project = _totals_by(lambda row: cached_mask(row.project), token_sums)
    by_program = _totals_by(lambda row: cached_mask(_program_of(row)), token_sums)
    return Savings(
        scope=scope,
        bill=read_bill(ledger, scope, cache_prices),
        total=total,
        estimated=sum(row.estimated for row in sums),
        rewrites=sum(row.count for row in ageing_sums),
        aged_tokens=sum(row.before - row.after for row in ageing_sums),
        back_offs=_longest_for_each_rule(Pool(store).back_offs(scope.project)),
        days=_totals_by(lambda row: row.day, token_sums),
        projects=_most_saved_first(by_project),
        programs=_most_saved_first(by_program),
    )


def _longest_for_each_rule(back_offs: list[BackOff]) -> list[BackOff]:
    """Keep the back-off that ends last for each rule and project. Others differ only in lines that no report shows."""
    longest: dict[tuple[str, str], BackOff] = {}
    for back_off in back_offs:
        key = (back_off.rule, back_off.project)
        if key not in longest or back_off.until > longest[key].until:
            longest[key] = back_off
    return list(longest.values())


def _totals_by(name_of: Callable[[DaySum], str], rows: list[DaySum]) -> dict[str, Totals]:
    """Group the rows by `name_of(row)`, and return the totals of each group."""
    totals = defaultdict[str, Totals](Totals)
    for row in rows:
        totals[name_of(row)].add(row)
    return dict(totals)


def _program_of(row: DaySum) -> str:
    """Return the name under which a row is listed in the table of programs."""
    return _MODEL_ROW if row.kind == MODEL else row.program


def _most_saved_first(totals: dict[str, Totals]) -> dict[str, Totals]:
    """Return the totals sorted by net saving, largest first, and then by name."""
    names = sorted(totals, key=lambda name: (-totals[name].net_saved, name))
    return {name: totals[name] for name in names}


def _totals_json(key: str, totals: dict[str, Totals]) -> list[dict[str, Any]]:
    """Return a JSON object for each entry, with the entry's name stored under `key`."""
    return [{key: name, **each.to_dict()} for name, each in totals.items()]


def _back_off_json(back_off: BackOff) -> dict[str, Any]:
    """Return as JSON a rule's back-off, during which it keeps lines that an agent asked for.

    The back-off's example line is left out, because it comes from the user's output.
    """
    until = date.fromtimestamp(back_off.until).isoformat()
    return {"rule": mask(back_off.rule), "project": mask(back_off.project), "times": back_off.times, "until": until}
