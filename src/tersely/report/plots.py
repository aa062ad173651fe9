"""Lays out the report's bar charts. Positions are percentages of the plot area, so the page can have any width."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

_MAX_BARS = 92  # above this many days a bar shows a week, and above this many weeks a month
_MIN_BARS = 7
_MAX_LABELS = 5
_AXIS_STEPS = 4  # the most steps that the range of the values may span


@dataclass(frozen=True)
class Amounts:
    """One day's net saving, and the costs that tersely itself caused, in tokens or in dollars."""

    net_saved: float = 0
    charged: float = 0


@dataclass(frozen=True)
class Axis:
    """A vertical axis. Its ticks are round numbers, in rising order."""

    ticks: list[float]

    @classmethod
    def covering(cls, values: list[float]) -> Axis:
        """Return an axis whose evenly spaced ticks cover all the values and zero."""
        low = min(0, *values)
        high = max(0, *values)
        if low == high:  # every value is zero, but the axis still needs a height
            high = 1
        step = _round_step(high - low)
        lowest_multiple = math.floor(low / step)
        highest_multiple = math.ceil(high / step)
        return cls([step * multiple for multiple in range(lowest_multiple, highest_multiple + 1)])

    def y(self, value: float) -> float:
        """Return how far below the top of the plot a value lies, as a percentage of its height."""
        top = self.ticks[-1]
        bottom = self.ticks[0]
        return round(100 * (top - value) / (top - bottom), 2)


def _round_step(span: float) -> float:
    """Return the smallest round step (1, 2 or 5 times a power of ten) that covers `span` in `_AXIS_STEPS` steps."""
    power_of_ten: float = 10 ** math.floor(math.log10(span / _AXIS_STEPS))
    steps = [power_of_ten * factor for factor in (1, 2, 5, 10, 20)]
    return next(step for step in steps if step * _AXIS_STEPS >= span)


@dataclass(frozen=True)
class Bar:
    start: date
    label: str  # empty where labels would crowd
    net_saved: float
    charged: float


@dataclass(frozen=True)
class Chart:
    unit: str  # what one bar covers: "day", "week" or "month"
    axis: Axis
    bars: list[Bar]


def build_chart(amounts_by_day: dict[str, Amounts]) -> Chart:
    """Build a bar chart from amounts keyed by ISO date. Idle days are included; long ranges use weeks or months."""
    first_day = date.fromisoformat(min(amounts_by_day))
    last_day = date.fromisoformat(max(amounts_by_day))
    day_count = max((last_day - first_day).days + 1, _MIN_BARS)
    unit = _period_unit(day_count)

    amounts_by_period: dict[date, list[Amounts]] = defaultdict(list)
    for days_back in reversed(range(day_count)):
        day = last_day - timedelta(days=days_back)
        amounts = amounts_by_day.get(day.isoformat(), Amounts())
        amounts_by_period[_period_start(unit, day)].append(amounts)
    bars = _bars(amounts_by_period, unit)

    # The costs are stacked on top of the net saving, so the axis must cover both heights.
    net_heights = [bar.net_saved for bar in bars]
    stacked_heights = [bar.net_saved + bar.charged for bar in bars]
    return Chart(unit, Axis.covering(net_heights + stacked_heights), bars)


def _period_unit(day_count: int) -> str:
    """Return the period that one bar covers in a chart of this many days."""
    if day_count <= _MAX_BARS:
        return "day"
    if day_count <= 7 * _MAX_BARS:
        return "week"
    return "month"


def _period_start(unit: str, day: date) -> date:
    """Return the first day of the month, week or day (according to `unit`) that contains `day`."""
    if unit == "month":
        return day.replace(day=1)
    if unit == "week":
        return day - timedelta(day.weekday())
    return day


def _bars(amounts_by_period: dict[date, list[Amounts]], unit: str) -> list[Bar]:
    """Return a bar for each period. Only a few evenly spaced bars get a label, counting back from the last."""
    bars_per_label = math.ceil(len(amounts_by_period) / _MAX_LABELS)
    latest_first = list(reversed(amounts_by_period))
    labelled_periods = latest_first[::bars_per_label]
    bars = []
    for start, daily_amounts in amounts_by_period.items():
        label = _period_label(unit, start) if start in labelled_periods else ""
        net_saved = sum(amounts.net_saved for amounts in daily_amounts)
        charged = sum(amounts.charged for amounts in daily_amounts)
        bars.append(Bar(start, label, net_saved, charged))
    return bars


def _period_label(unit: str, start: date) -> str:
    """Return a label such as "Mar 2026" for a month, or "9 Mar" for a day or a week."""
    return f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b}"
