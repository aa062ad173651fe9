"""Numbers that are zero, negative or far from the others in their column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tersely.output.odd.shares import MINORITY, Oddity
from tersely.output.recurring import MIN_LINES, Family

MEASURE = re.compile(
    r"(?:[$€£¥₹]|[^\d:]{1,40}+:)?"  # a currency or a key
    r"(?P<number>[-+]?\d{1,18}(?:\.(?P<decimals>\d{1,18}))?(?:[eE][-+]?\d{1,2})?)"
    r"(?:[^\d.]\D{0,7}|\.)?"  # a unit, or the end of a sentence
)
_BYTES = re.compile(r"(?:[kKMGT]i?)?B(?:/s)?|bytes")
_FAR = 6  # times the spread of the usual numbers
_LEAST_SPREAD = 5  # in units of the last digit


class _Range(NamedTuple):
    low: float
    high: float


def lines_with_odd_numbers(family: Family, column_index: int) -> dict[int, Oddity]:
    """Return the family's lines whose number in this column is odd, each with the kind of oddity."""
    odd = _odd_values(family.columns[column_index], family.counts[column_index])
    if not odd:
        return {}
    rows = zip(family.line_numbers, family.columns[column_index], strict=True)
    return {number: odd[value] for number, value in rows if value in odd}


def holds_units_of_scattered_sizes(family: Family, column_index: int) -> bool:
    """Return whether the column holds units such as `kB`, after sizes so varied that one `MB` is no surprise."""
    if column_index == 0 or not all(map(_BYTES.fullmatch, family.counts[column_index])):
        return False
    measures = filter(None, map(MEASURE.fullmatch, family.columns[column_index - 1]))
    sizes = sorted(float(measure["number"]) for measure in measures)
    if len(sizes) < MIN_LINES:
        return False
    usual = _without_extremes(sizes, len(sizes) // 10 + 1)
    return usual.high > _FAR * usual.low


def _odd_values(column: list[str], counts: Mapping[str, int]) -> dict[str, Oddity]:
    """Return the values of a column of numbers that are zero, negative or far off, while the others are not."""
    measures = _parse_numbers(counts, len(column))
    if not measures:
        return {}
    sizes = {value: float(measure["number"]) for value, measure in measures.items()}
    ordered = sorted([sizes[value] for value in column if value in sizes])
    a_tenth = max(1, len(ordered) // 10)
    usual = _without_extremes(ordered, a_tenth)
    spread = max(usual.high - usual.low, _LEAST_SPREAD * _precision(measures.values()))
    reach = _FAR * spread
    far = [value for value, size in sizes.items() if not usual.low - reach <= size <= usual.high + reach]
    if _counts_up(list(sizes.values())):  # a count has to start somewhere, so its low numbers are not odd
        return dict.fromkeys(far, Oddity.FAR_NUMBER)
    tiny = [value for value, size in sizes.items() if 0 < size * _FAR**2 < usual.low]
    not_positive = _rare_zeros_and_negatives(sizes, counts)
    return dict.fromkeys(far + tiny, Oddity.FAR_NUMBER) | dict.fromkeys(not_positive, Oddity.ZERO_OR_NEGATIVE)


def _parse_numbers(counts: Mapping[str, int], total: int) -> dict[str, re.Match[str]]:
    """Match each distinct value that is a number. Return nothing if too few of the `total` lines hold one."""
    spare_lines = total - max(MIN_LINES, total * (1 - MINORITY))
    measures = {}
    for value, count in counts.items():
        if measure := MEASURE.fullmatch(value):
            measures[value] = measure
        else:
            spare_lines -= count
            if spare_lines < 0:
                return {}
    return measures


def _precision(measures: Iterable[re.Match[str]]) -> float:
    """Return the worth of the last digit in the most exact of these numbers: 0.01 for `1.25`."""
    decimals = max([len(measure["decimals"] or "") for measure in measures])
    return 10.0**-decimals


def _without_extremes(ordered: list[float], skipped: int) -> _Range:
    """Return the lowest and highest of sorted numbers, leaving out `skipped` numbers at each end."""
    return _Range(ordered[skipped], ordered[-1 - skipped])


def _counts_up(sizes: list[float]) -> bool:
    """Return whether several numbers rise from zero or above, in the order in which they first appear."""
    return len(sizes) >= MIN_LINES and sizes[0] >= 0 and sizes == sorted(sizes)


def _rare_zeros_and_negatives(sizes: Mapping[str, float], counts: Mapping[str, int]) -> list[str]:
    """Return the zero and negative values if they are a minority of the column.

    If they are not, return only the negative ones, if those are.
    """
    allowed = sum(counts.values()) * MINORITY
    not_positive = [value for value, size in sizes.items() if size <= 0]
    negative = [value for value in not_positive if sizes[value] < 0]
    for values in (not_positive, negative):
        if sum(counts[value] for value in values) <= allowed:
            return values
    return []
