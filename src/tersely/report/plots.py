"""Where each mark of a plot goes, in percent of its area, so that the page can have any width."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

_MOST_DAYS = 92
_FEWEST_BARS = 7
_LABELS = 5
_STEPS = 4  # of an axis, at most


@dataclass(frozen=True)
class Amounts:
    """A day's tokens or dollars."""

    net_saved: float = 0
    charged: float = 0


@dataclass(frozen=True)
class Axis:
    """Round numbers that span the values and zero."""

    ticks: list[float]

    @classmethod
    def over(cls, values: list[float]) -> Axis:
        low = min(0, *values)
        high = max(0, *values) if any(values) else 1
        unit = 10 ** math.floor(math.log10((high - low) / _STEPS))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * _STEPS >= high - low)
        return cls([step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def y(self, value: float) -> float:
        return round(100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Bar:
    start: date
    label: str  # empty where labels would crowd
    net_saved: float
    charged: float


@dataclass(frozen=True)
class Chart:
    unit: str
    axis: Axis
    bars: list[Bar]


def chart(days: dict[str, Amounts]) -> Chart:
    """A bar for every day, idle ones too; for every week or month where days would be too thin."""
    last = date.fromisoformat(max(days))
    span = max((last - date.fromisoformat(min(days))).days + 1, _FEWEST_BARS)
    unit = _unit(span)
    groups: dict[date, list[Amounts]] = defaultdict(list)
    for back in reversed(range(span)):
        day = last - timedelta(back)
        start = day - timedelta({"day": 0, "week": day.weekday(), "month": day.day - 1}[unit])
        groups[start].append(days.get(day.isoformat(), Amounts()))
    labelled = list(reversed(groups))[:: math.ceil(len(groups) / _LABELS)]
    bars = []
    for start, rows in groups.items():
        label = f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b}"
        saved = sum(row.net_saved for row in rows)
        charged = sum(row.charged for row in rows)
        bars.append(Bar(start, label if start in labelled else "", saved, charged))
    heights = [height for bar in bars for height in (bar.net_saved, bar.net_saved + bar.charged)]
    return Chart(unit, Axis.over(heights), bars)


def _unit(days: int) -> str:
    if days <= _MOST_DAYS:
        return "day"
    return "week" if days <= 7 * _MOST_DAYS else "month"
