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
        """The axis with the smallest round step that covers the values in a few steps."""
        low = min(0, *values)
        high = max(0, *values) if any(values) else 1
        step = _round_step(high - low)
        first = math.floor(low / step)
        last = math.ceil(high / step)
        return cls([step * n for n in range(first, last + 1)])

    def y(self, value: float) -> float:
        """How far below the plot's top a value lies, in percent."""
        top = self.ticks[-1]
        bottom = self.ticks[0]
        return round(100 * (top - value) / (top - bottom), 2)


def _round_step(span: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that covers the span in `_STEPS` steps."""
    power_of_ten: float = 10 ** math.floor(math.log10(span / _STEPS))
    steps = [power_of_ten * factor for factor in (1, 2, 5, 10, 20)]
    return next(step for step in steps if step * _STEPS >= span)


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
    first = date.fromisoformat(min(days))
    last = date.fromisoformat(max(days))
    span = max((last - first).days + 1, _FEWEST_BARS)
    unit = _unit(span)
    periods: dict[date, list[Amounts]] = defaultdict(list)
    for days_back in reversed(range(span)):
        day = last - timedelta(days_back)
        periods[_start_of(unit, day)].append(days.get(day.isoformat(), Amounts()))
    bars = _bars(periods, unit)
    heights = [bar.net_saved for bar in bars] + [bar.net_saved + bar.charged for bar in bars]
    return Chart(unit, Axis.over(heights), bars)


def _unit(days: int) -> str:
    """The period that one bar stands for, in a chart of so many days."""
    if days <= _MOST_DAYS:
        return "day"
    return "week" if days <= 7 * _MOST_DAYS else "month"


def _start_of(unit: str, day: date) -> date:
    """The first day of the month or week that holds this day, or the day itself."""
    if unit == "month":
        return day.replace(day=1)
    if unit == "week":
        return day - timedelta(day.weekday())
    return day


def _bars(periods: dict[date, list[Amounts]], unit: str) -> list[Bar]:
    """A bar for each period. The last has a label, and so have a few before it at even distances."""
    bars_per_label = math.ceil(len(periods) / _LABELS)
    labelled = list(reversed(periods))[::bars_per_label]
    bars = []
    for start, days in periods.items():
        label = f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b}"
        saved = sum(day.net_saved for day in days)
        charged = sum(day.charged for day in days)
        bars.append(Bar(start, label if start in labelled else "", saved, charged))
    return bars
