"""Numbers that are zero, negative or far from the others in their column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tersely.output.odd.shares import MINORITY_SHARE, Oddity
from tersely.output.recurring import MIN_LINES, Family

MEASUREMENT = re.compile(
    r"(?:[$€£¥₹]|[^\d:]{1,40}+:)?"  # a currency or a key
    r"(?P<number>[-+]?\d{1,18}(?:\.(?P<decimals>\d{1,18}))?(?:[eE][-+]?\d{1,2})?)"
    r"(?:[^\d.]\D{0,7}|\.)?"  # a unit, or the end of a sentence
)
_BYTES = re.compile(r"(?:[kKMGT]i?)?B(?:/s)?|bytes")
_FAR_FACTOR = 6  # times the spread of the usual numbers
_TINY_RATIO = _FAR_FACTOR**2
_LEAST_SPREAD = 5  # in units of the last digit


class _Range(NamedTuple):
    low: float
    high: float


def lines_with_odd_numbers(family: Family, column_index: int) -> dict[int, Oddity]:
    """Return the family's lines whose number in this column is odd, each with the kind of oddity."""
    odd = _odd_values(family.columns[column_index], family.value_counts[column_index])
    if not odd:
        return {}
    rows = zip(family.line_indexes, family.columns[column_index], strict=True)
    return {index: odd[value] for index, value in rows if value in odd}


def is_unit_of_widely_varying_sizes(family: Family, column_index: int) -> bool:
    """Return whether the column holds byte units such as `kB`, and the numbers before them vary widely.

    In a list of downloads from `3 kB` to `900 kB`, a single `MB` is then no surprise.
    """
    if column_index == 0 or not all(map(_BYTES.fullmatch, family.value_counts[column_index])):
        return False
    matches = filter(None, map(MEASUREMENT.fullmatch, family.columns[column_index - 1]))
    sizes = sorted(float(match["number"]) for match in matches)
    if len(sizes) < MIN_LINES:
        return False
    usual = _without_extremes(sizes, skipped=len(sizes) // 10 + 1)
    return usual.high > _FAR_FACTOR * usual.low


def _odd_values(column: list[str], value_counts: Mapping[str, int]) -> dict[str, Oddity]:
    """Return the values of a numeric column that are far from the rest, or are a rare zero or negative number.

    Among `12ms`, `9ms` and `14ms`, that would be `4100ms` or `0ms`. A column of other text has no such values.
    """
    matches = _parse_numbers(value_counts, len(column))
    if not matches:
        return {}
    number_of = {value: float(match["number"]) for value, match in matches.items()}
    ordered = sorted([number_of[value] for value in column if value in number_of])

    # The usual range leaves out the lowest and the highest tenth. Far means several times its width beyond it.
    usual = _without_extremes(ordered, skipped=max(1, len(ordered) // 10))
    width = max(usual.high - usual.low, _LEAST_SPREAD * _precision(matches.values()))
    lowest_normal = usual.low - _FAR_FACTOR * width
    highest_normal = usual.high + _FAR_FACTOR * width
    far = [value for value, number in number_of.items() if not lowest_normal <= number <= highest_normal]
    if _is_rising_counter(list(number_of.values())):  # a counter has to start somewhere, so its low numbers are not odd
        return dict.fromkeys(far, Oddity.FAR_NUMBER)

    # A positive number can't be far below a wide range, so it is judged by its ratio instead.
    tiny = [value for value, number in number_of.items() if 0 < number * _TINY_RATIO < usual.low]
    not_positive = _rare_zeros_and_negatives(number_of, value_counts)
    return dict.fromkeys(far + tiny, Oddity.FAR_NUMBER) | dict.fromkeys(not_positive, Oddity.ZERO_OR_NEGATIVE)


def _parse_numbers(value_counts: Mapping[str, int], total: int) -> dict[str, re.Match[str]]:
    """Return the MEASUREMENT match of each distinct value in a column of `total` lines that is a number.

    Return an empty dict as soon as it is clear that too few of the lines hold a number.
    """
    numeric_lines_needed = max(MIN_LINES, total * (1 - MINORITY_SHARE))
    possibly_numeric_lines = total
    matches = {}
    for value, count in value_counts.items():
        if match := MEASUREMENT.fullmatch(value):
            matches[value] = match
        else:
            possibly_numeric_lines -= count
            if possibly_numeric_lines < numeric_lines_needed:
                return {}
    return matches


def _precision(matches: Iterable[re.Match[str]]) -> float:
    """Return the place value of the last digit in the most exact of these numbers: 0.01 for `1.25`."""
    decimals = max([len(match["decimals"] or "") for match in matches])
    return 10.0**-decimals


def _without_extremes(ordered: list[float], skipped: int) -> _Range:
    """Return the lowest and highest of sorted numbers, leaving out `skipped` numbers at each end."""
    return _Range(ordered[skipped], ordered[-1 - skipped])


def _is_rising_counter(numbers: list[float]) -> bool:
    """Return whether there are several numbers, none of them negative, in ascending order."""
    return len(numbers) >= MIN_LINES and numbers[0] >= 0 and numbers == sorted(numbers)


def _rare_zeros_and_negatives(number_of: Mapping[str, float], value_counts: Mapping[str, int]) -> list[str]:
    """Return the column's zero and negative values, if only a minority of its lines have one.

    If zeros are common, return just the negative values, on the same condition. `number_of` maps each value's text to
    its number.
    """
    allowed = sum(value_counts.values()) * MINORITY_SHARE
    not_positive = [value for value, number in number_of.items() if number <= 0]
    negative = [value for value in not_positive if number_of[value] < 0]
    for values in (not_positive, negative):
        if sum(value_counts[value] for value in values) <= allowed:
            return values
    return []
