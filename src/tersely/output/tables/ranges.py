"""The columns that may shrink to their ends: a log's clock, and a counter or meter that moves in even steps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from tersely.output.recurring import CLOCK
from tersely.output.tables import notation

_CLOCK = re.compile(CLOCK)
_DIGIT = re.compile(r"[0-9]")
_TIME_OF_DAY = re.compile(r"(\d\d):(\d\d):(\d\d(?:[.,]\d+)?)")
_COUNT = re.compile(r"([^\w.-]?|[^\d]*[/:])([0-9]{1,15})(/[0-9]+\W?|[^\W\d]{0,3}\W{0,3})")  # 7, #7, jobs/7, 7/90, 7%
_ELAPSED = re.compile(r"(?:([0-9]{1,4})h)?(?:([0-9]{1,4})m)?([0-9]{1,6})s")  # 1m10s
_GLANCE = 8  # values that rule out most columns
_PAUSE_SECONDS = 5
_PAUSE_FACTOR = 20  # times the usual wait


def is_clock(column: Sequence[str]) -> bool:
    return all(map(_CLOCK.fullmatch, column))


def clock_range(column: Sequence[str]) -> str:
    """The earliest and the latest time, after the date if they share it."""
    first = min(column)
    last = max(column)
    date = first[: first.find("T") + 1]
    if not last.startswith(date):
        date = ""
    return date + notation.span(first.removeprefix(date), last.removeprefix(date))


def pauses(column: Sequence[str]) -> set[int]:
    """The places on both sides of an unusually long wait in a column of clocks, which a range would hide."""
    seconds = [_seconds(clock) for clock in column]
    waits = [later - earlier for earlier, later in pairwise(seconds)]
    long_wait = max(_PAUSE_SECONDS, _PAUSE_FACTOR * median(waits))
    return {place for at, wait in enumerate(waits) if wait > long_wait for place in (at, at + 1)}


def _seconds(clock: str) -> float:
    hours, minutes, seconds = _TIME_OF_DAY.findall(clock)[0]
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def counters(columns: Sequence[Sequence[str]]) -> set[int]:
    """The columns whose numbers move evenly from first to last. One that skips or starts again is no counter."""
    return {at for at, column in enumerate(columns) if counter_range(list(filter(_DIGIT.search, column)))}


def counter_range(column: Sequence[str]) -> str | None:
    """A column that moves in even steps as a range, from which every value follows. None for any other column."""
    if len(column) > _GLANCE and not counter_range(column[:_GLANCE]):
        return None
    return _count_range(column) or _elapsed_range(column)


def _count_range(column: Sequence[str]) -> str | None:
    counts = _all_matching(_COUNT, column)
    if not counts or len({(count[1], count[3]) for count in counts}) > 1:
        return None
    step = _even_step([int(count[2]) for count in counts])
    if not step:
        return None
    first = counts[0]
    return first[1] + notation.span(first[2], counts[-1][2], "" if abs(step) == 1 else str(step)) + first[3]


def _elapsed_range(column: Sequence[str]) -> str | None:
    times = [[int(part) for part in time.groups("0")] for time in _all_matching(_ELAPSED, column)]
    step = _even_step([hours * 3600 + minutes * 60 + seconds for hours, minutes, seconds in times])
    return notation.span(column[0], column[-1], f"{step}s") if step else None


def _all_matching(pattern: re.Pattern[str], column: Sequence[str]) -> list[re.Match[str]]:
    """A match for each value, or none at all."""
    matches = []
    for value in column:
        match = pattern.fullmatch(value)
        if not match:
            return []
        matches.append(match)
    return matches


def _even_step(numbers: list[int]) -> int:
    """The step between the numbers, or 0 if it is uneven."""
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return steps.pop() if len(steps) == 1 else 0
