"""The ledger's sums by day, project and program."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

from tersely.store import Store
from tersely.store.events import MODEL, OUTPUT, RECALL
from tersely.support import tokens
from tersely.support.errors import StoreError
from tersely.support.secrets import mask

_BATCH = 200  # rows a transaction, so that a hook never waits long for the lock


@dataclass
class Totals:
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

    def add(self, kind: str, count: int, before: int, after: int) -> None:
        if kind == OUTPUT:
            self.outputs += count
            self.before += before
            self.after += after
        elif kind == RECALL:
            self.recalls += count
            self.recall_tokens += after
        elif kind == MODEL:
            self.model_tokens += after

    def to_dict(self) -> dict[str, int]:
        return {"net_saved": self.net_saved, **asdict(self)}


@dataclass(frozen=True)
class Scope:
    """The part of the ledger to report on."""

    days: int | None = None  # counting today
    project: str | None = None

    @property
    def since(self) -> float:
        if self.days is None or self.days > (date.today() - date(1971, 1, 1)).days:
            return 0.0
        return datetime.combine(date.today() - timedelta(self.days - 1), time.min).timestamp()

    def where(self) -> tuple[str, tuple[object, ...]]:
        """A condition on any table that has a time and a project."""
        return "time >= ? AND project = coalesce(?, project)", (self.since, self.project)


@dataclass(frozen=True)
class Savings:
    scope: Scope
    total: Totals
    estimated: int  # outputs whose texts were gone before they could be counted
    days: dict[str, Totals]  # oldest first
    projects: dict[str, Totals]  # these two with the most saved first
    programs: dict[str, Totals]

    def to_dict(self) -> dict[str, Any]:
        groups = {"day": self.days, "project": self.projects, "program": self.programs}
        rows = {f"{key}s": [{key: name, **row.to_dict()} for name, row in by.items()] for key, by in groups.items()}
        return {**self.total.to_dict(), "estimated_outputs": self.estimated, **rows}


def read_savings(store: Store, scope: Scope) -> Savings:
    with contextlib.suppress(StoreError):  # a store that can't be written still has its estimates
        _count_exactly(store, scope)
    where, values = scope.where()
    query = f"""SELECT date(time, 'unixepoch', 'localtime'), project, program, kind, sum(count), sum(before),
        sum(after), sum(count * (part IS NOT NULL)) FROM events WHERE {where} GROUP BY 1, 2, 3, 4 ORDER BY 1"""
    total, estimated, masked = Totals(), 0, cache(mask)
    days, projects, programs = (defaultdict[str, Totals](Totals) for _ in range(3))
    for day, project, program, *sums, uncounted in store.db.execute(query, values):
        estimated += uncounted
        program = "(model)" if sums[0] == MODEL else program
        for totals in total, days[day], projects[masked(project)], programs[masked(program)]:
            totals.add(*sums)
    return Savings(scope, total, estimated, dict(days), _ranked(projects), _ranked(programs))


def _ranked(rows: dict[str, Totals]) -> dict[str, Totals]:
    return dict(sorted(rows.items(), key=lambda row: (-row[1].net_saved, row[0])))


def _count_exactly(store: Store, scope: Scope) -> None:
    """A hook has no time to load the tokenizer, so it books estimates. Replace them, once."""
    where, values = scope.where()
    query = f"SELECT n, part FROM events WHERE n > ? AND part IN (SELECT n FROM parts) AND {where} ORDER BY n LIMIT ?"
    last = 0
    while rows := store.db.execute(query, (last, *values, _BATCH)):
        last, counts = rows[-1][0], []
        for n, number in rows:
            with contextlib.suppress(StoreError):  # a damaged text keeps its estimate
                if part := store.originals.part(number):
                    counts.append((tokens.count(part.baseline), tokens.count(part.shown), n))
        with store.db.transaction():
            for row in counts:
                store.db.execute("UPDATE events SET before = ?, after = ?, part = NULL WHERE n = ?", row)
