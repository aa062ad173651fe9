"""Words that are rare in their column."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from tersely.output.odd.numbers import MEASUREMENT, is_unit_of_widely_varying_sizes
from tersely.output.odd.shares import END_MARKS, MIN_USUAL_COUNT, max_exceptions, max_weak_exceptions, rare_keys
from tersely.output.recurring import Family

_MAX_STATUSES = 6  # where so few words fill a column, in whatever shares, one that is seldom seen is odd
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)*(?:[eE][-+]\d+)?")  # 7, -1.5, 1.2.3 or 2e-05
_WORD = re.compile(r"[^\W\d_]+")
_ASCII_WORD = re.compile(r"[A-Za-z]+")  # the same in ASCII text, and twice as fast
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def lines_with_rare_words(family: Family) -> Iterator[int]:
    """Yield the indexes of the family's lines that have a rare word where the others agree: `stale` among many `ok`.

    A line that disagrees in all of several such columns is probably an unrelated message with the same punctuation.
    It is yielded only if the lines above and below it belong to the family.
    """
    rare_words_in_line: Counter[int] = Counter()
    # The columns in which all lines, or all but a few, have the same words.
    agreeing_columns = len(family.columns) - len(family.varying_columns)
    for column_index in family.varying_columns:
        if is_unit_of_widely_varying_sizes(family, column_index):
            continue
        column = family.columns[column_index]
        if rare := _rare_values(column, family.value_counts[column_index]):
            agreeing_columns += 1
            rows = zip(family.line_indexes, column, strict=True)
            rare_words_in_line.update(index for index, value in rows if value in rare)
    if not rare_words_in_line:
        return
    family_lines = set(family.line_indexes)
    for index, rare_count in rare_words_in_line.items():
        is_unrelated = agreeing_columns > 1 and rare_count == agreeing_columns
        is_between_members = index - 1 in family_lines and index + 1 in family_lines
        if not is_unrelated or is_between_members:
            yield index


def _rare_values(column: list[str], value_counts: Mapping[str, int]) -> set[str]:
    """Return the rare values of a column: those that are rare as whole words, or else those with a rare part."""
    commonest = max(value_counts, key=value_counts.__getitem__)
    holds_numbers = bool(MEASUREMENT.fullmatch(commonest))
    # A bare integer may be a status. Times and sizes always jitter, and are judged as numbers.
    may_be_status = not holds_numbers or commonest.strip(END_MARKS).isdecimal()
    if may_be_status:
        rare = rare_keys(value_counts) or _seldom_statuses(value_counts, len(column))
        if rare:
            return rare
    return _with_rare_parts(column, holds_numbers=holds_numbers)


def _with_rare_parts(column: list[str], *, holds_numbers: bool) -> set[str]:
    """Return the values that have a rare format, or, in a column of text, lack a word that nearly all others hold."""
    masked_values = _mask_digits(column)
    only_digits_differ = len(set(masked_values)) == 1
    if only_digits_differ:
        return set()
    rare = _with_rare_formats(masked_values)
    if not holds_numbers:
        rare |= _lacking_a_usual_word(masked_values)
    return {value for value, masked in zip(column, masked_values, strict=True) if masked in rare}


def _seldom_statuses(value_counts: Mapping[str, int], total: int) -> set[str]:
    """Return the values that occur only a few times in a column which otherwise holds a handful of statuses.

    `total` is the number of lines. Return an empty set if there are too many statuses or too many such values.
    """
    allowed = max_weak_exceptions(total) // 2
    if len(value_counts) > _MAX_STATUSES + allowed:
        return set()
    seldom = {value for value, count in value_counts.items() if count < MIN_USUAL_COUNT}
    statuses = len(value_counts) - len(seldom)
    return seldom if statuses <= _MAX_STATUSES and len(seldom) <= allowed else set()


def _mask_digits(column: list[str]) -> list[str]:
    """Replace each digit of the values by 0. Many values are then equal, and need be examined only once."""
    text = "\n".join(column).encode(errors="surrogatepass")
    return text.translate(_DIGITS_AS_ZERO).decode(errors="surrogatepass").split("\n")


def _with_rare_formats(values: list[str]) -> set[str]:
    """Return the values that are rare once their numbers are ignored, as `41s` is among `12ms` and `9ms`."""
    format_of: dict[str, str] = {}
    format_counts: dict[str, int] = defaultdict(int)
    max_formats = max_exceptions(len(values)) + 1
    for value in values:
        if value not in format_of:
            format_of[value] = _NUMBER.sub("0", value)
        format_counts[format_of[value]] += 1
        if len(format_counts) > max_formats:  # no one format is usual
            return set()
    rare = rare_keys(format_counts, max_usual=1)
    return {value for value, value_format in format_of.items() if value_format in rare}


def _lacking_a_usual_word(values: list[str]) -> set[str]:
    """Return the values without a word that nearly all others hold, such as their folder or their extension."""
    allowed = max_weak_exceptions(len(values))
    words_of = {value: _words_in(value) for value in set(values)}
    word_counts = Counter(chain.from_iterable([words_of[value] for value in values]))
    usual = {word for word, count in word_counts.items() if count >= len(values) - allowed}
    return {value for value, words in words_of.items() if not usual <= words}


def _words_in(value: str) -> set[str]:
    """Return the words of a value.

    Chinese and Japanese put no space between words, so in non-ASCII text each pair of letters counts as one.
    """
    if value.isascii():
        return set(_ASCII_WORD.findall(value))
    pairs: set[str] = set()
    for word in _WORD.findall(value):
        starts = range(max(1, len(word) - 1))
        pairs.update(word[start : start + 2] for start in starts)
    return pairs
