"""The columns that may shrink to their ends: a log's timestamps, and a counter or meter that moves in even steps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from tersely.output.recurring import CLOCK, Family
from tersely.output.tables import notation

_CLOCK = re.compile(CLOCK)
_DIGIT = re.compile(r"[0-9]")
_TIME_OF_DAY = re.compile(r"(\d\d):(\d\d):(\d\d(?:[.,]\d+)?)")
_COUNT = re.compile(  # 7, #7, jobs/7, 7/90, 7%
    r"(?P<before>[^\w.-]?|[^\d]*[/:])(?P<number>[0-9]{1,15})(?P<after>/[0-9]+\W?|[^\W\d]{0,3}\W{0,3})"
)
_ELAPSED = re.compile(r"(?:([0-9]{1,4})h)?(?:([0-9]{1,4})m)?([0-9]{1,6})s")  # 1m10s
_SAMPLE_DIVISOR = 8
_MIN_SAMPLE = 8
_PAUSE_SECONDS = 5
_PAUSE_FACTOR = 20  # times the usual wait


def is_timestamp_column(column: Sequence[str]) -> bool:
    return all(map(_CLOCK.fullmatch, column))


def timestamp_range(column: Sequence[str]) -> str:
    """Write a column of timestamps as a range from the earliest to the latest. A shared date goes before it."""
    first = min(column)
    last = max(column)
    date = first[: first.find("T") + 1]  # `2026-03-01T`, or empty if there is only a time
    if not last.startswith(date):
        date = ""
    return date + notation.format_range(first.removeprefix(date), last.removeprefix(date))


def lines_around_pauses(family: Family, time_column: int) -> set[int]:
    """Return the indexes of the lines on both sides of an unusually long wait between a log's timestamps.

    A range of times would hide such a pause. `time_column` is the index of the column that has the timestamps.
    """
    seconds = [_seconds(time) for time in family.columns[time_column]]
    waits = [later - earlier for earlier, later in pairwise(seconds)]
    long_wait = max(_PAUSE_SECONDS, _PAUSE_FACTOR * median(waits))
    around: set[int] = set()
    for neighbours, wait in zip(pairwise(family.line_indexes), waits, strict=True):
        if wait > long_wait:
            around.update(neighbours)
    return around


def _seconds(timestamp: str) -> float:
    """Return the seconds since midnight that a timestamp shows."""
    hours, minutes, seconds = _TIME_OF_DAY.findall(timestamp)[0]
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def counter_columns(family: Family) -> set[int]:
    """Return the indexes of the columns whose numbers change by an even step from the first line to the last."""
    found = set()
    for column_index in family.varying_columns:
        with_digits = list(filter(_DIGIT.search, family.columns[column_index]))
        if counter_range(with_digits):
            found.add(column_index)
    return found


def counter_range(column: Sequence[str]) -> str | None:
    """Write a column that changes by an even step as a range, such as `{1…9}`. Return None for any other."""
    # Most columns are no counters, and their first values show that. So test a sample before the whole.
    sample = column[: len(column) // _SAMPLE_DIVISOR + _MIN_SAMPLE]
    if len(sample) < len(column) and not counter_range(sample):
        return None
    return _count_range(column) or _elapsed_range(column)


def _count_range(column: Sequence[str]) -> str | None:
    """Write evenly stepped whole numbers as a range: `#1`, `#2` and `#3` give `#{1…3}`. Otherwise return None."""
    first = _COUNT.fullmatch(column[0]) if column else None
    if not first:
        return None
    surrounding_text = first.group("before", "after")
    numbers = []
    for match in map(_COUNT.fullmatch, column):
        if not match or match.group("before", "after") != surrounding_text:
            return None
        numbers.append(match["number"])
    step = _even_step(list(map(int, numbers)))
    if not step:
        return None
    by = "" if abs(step) == 1 else str(step)  # a step of one goes without saying
    return first["before"] + notation.format_range(numbers[0], numbers[-1], by) + first["after"]


def _elapsed_range(column: Sequence[str]) -> str | None:
    """Write evenly stepped times as a range: `50s`, `1m0s` and `1m10s` give `{50s…1m10s by 10s}`. Otherwise None."""
    totals = []
    for time in map(_ELAPSED.fullmatch, column):
        if not time:
            return None
        hours, minutes, seconds = map(int, time.groups(default="0"))
        totals.append(hours * 3600 + minutes * 60 + seconds)
    step = _even_step(totals)
    return notation.format_range(column[0], column[-1], f"{step}s") if step else None


def _even_step(numbers: list[int]) -> int:
    """Return the constant difference between neighbouring numbers, or 0 if it varies."""
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return steps.pop() if len(steps) == 1 else 0
