"""Where each mark of a plot goes, in percent of its area, so that the page can have any width."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from tersely.report.savings import Totals

_MOST_DAYS = 92
_FEWEST_BARS = 7
_LABELS = 5


@dataclass(frozen=True)
class Axis:
    """Round numbers that span the values and zero."""

    ticks: list[int]

    @classmethod
    def over(cls, values: list[int]) -> Axis:
        low, high = min(0, *values), max(1, *values)
        unit = 10 ** max(0, math.floor(math.log10((high - low) / 4)))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 4 >= high - low)
        return cls([step * n for n in range(low // step, -(-high // step) + 1)])

    def y(self, value: int) -> float:
        return round(100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Bar:
    start: date
    label: str  # empty where labels would crowd
    net_saved: int
    charged: int


@dataclass(frozen=True)
class Timeline:
    unit: str
    axis: Axis
    bars: list[Bar]


def timeline(days: dict[str, Totals]) -> Timeline:
    """A bar for every day, idle ones too; for every week or month where days would be too thin."""
    first, last = date.fromisoformat(min(days)), date.fromisoformat(max(days))
    span = max((last - first).days + 1, _FEWEST_BARS)
    unit = "day" if span <= _MOST_DAYS else "week" if span <= 7 * _MOST_DAYS else "month"
    groups: dict[date, list[Totals]] = defaultdict(list)
    for day in (last - timedelta(back) for back in reversed(range(span))):
        start = day - timedelta({"day": 0, "week": day.weekday(), "month": day.day - 1}[unit])
        groups[start].append(days.get(day.isoformat(), Totals()))
    every = math.ceil(len(groups) / _LABELS)
    bars = []
    for index, (start, rows) in enumerate(groups.items()):
        label = f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b}"
        labelled = (len(groups) - 1 - index) % every == 0
        bars.append(Bar(start, label * labelled, sum(row.net_saved for row in rows), sum(row.charged for row in rows)))
    heights = [height for bar in bars for height in (bar.net_saved, bar.net_saved + bar.charged)]
    return Timeline(unit, Axis.over(heights), bars)
