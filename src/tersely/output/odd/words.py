"""Words that are rare in their column."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from tersely.output.odd.numbers import MEASURE, holds_units_of_scattered_sizes
from tersely.output.odd.shares import END_MARKS, USUAL_COUNT, max_exceptions, max_weak_exceptions, rare_keys
from tersely.output.recurring import Family

_MAX_STATUSES = 6  # where so few words fill a column, in whatever shares, one that is seldom seen is odd
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)*(?:[eE][-+]\d+)?")  # 7, -1.5, 1.2.3 or 2e-05
_WORD = re.compile(r"[^\W\d_]+")
_ASCII_WORD = re.compile(r"[A-Za-z]+")  # the same in ASCII text, and twice as fast
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def lines_with_rare_words(family: Family) -> Iterator[int]:
    """Yield the family's lines that have a rare value in a column where the other lines agree.

    A line that is rare in every such column may belong elsewhere, so it counts only if both neighbours are members.
    """
    rare_words: Counter[int] = Counter()  # how many each line has
    agreeing_columns = len(family.columns) - len(family.varying)
    for column_index in family.varying:
        if holds_units_of_scattered_sizes(family, column_index):
            continue
        if rare := _rare_values(family.columns[column_index], family.counts[column_index]):
            agreeing_columns += 1
            rows = zip(family.line_numbers, family.columns[column_index], strict=True)
            rare_words.update(number for number, value in rows if value in rare)
    members = set(family.line_numbers) if rare_words else set()
    for number, count in rare_words.items():
        shares_a_word = count < agreeing_columns  # it has the usual value in at least one of them
        is_in_the_midst = number - 1 in members and number + 1 in members
        if agreeing_columns == 1 or shares_a_word or is_in_the_midst:
            yield number


def _rare_values(column: list[str], counts: Mapping[str, int]) -> set[str]:
    """Return the rare values of a column: those that are rare as whole words, or else those with a rare part."""
    commonest = max(counts, key=counts.__getitem__)
    holds_numbers = bool(MEASURE.fullmatch(commonest))
    # A bare integer may be a status. Times and sizes always jitter, and are judged as numbers.
    may_be_status = not holds_numbers or commonest.strip(END_MARKS).isdecimal()
    if may_be_status:
        rare = rare_keys(counts) or _seldom_statuses(counts, len(column))
        if rare:
            return rare
    return _with_rare_parts(column, holds_numbers=holds_numbers)


def _with_rare_parts(column: list[str], *, holds_numbers: bool) -> set[str]:
    """Return the values that have a rare form, or, in a column of text, lack a word that nearly all others hold."""
    masked_values = _mask_digits(column)
    only_digits_differ = len(set(masked_values)) == 1
    if only_digits_differ:
        return set()
    rare = _with_rare_forms(masked_values)
    if not holds_numbers:
        rare |= _lacking_a_usual_word(masked_values)
    return {value for value, masked in zip(column, masked_values, strict=True) if masked in rare}


def _seldom_statuses(counts: Mapping[str, int], total: int) -> set[str]:
    """Return the seldom-seen values of a column of `total` lines that otherwise holds a few usual statuses."""
    allowed = max_weak_exceptions(total) // 2
    if len(counts) > _MAX_STATUSES + allowed:
        return set()
    seldom = {value for value, count in counts.items() if count < USUAL_COUNT}
    statuses = len(counts) - len(seldom)
    return seldom if statuses <= _MAX_STATUSES and len(seldom) <= allowed else set()


def _mask_digits(column: list[str]) -> list[str]:
    """Replace each digit of the values by 0. Many values are then equal, and need be examined only once."""
    text = "\n".join(column).encode(errors="surrogatepass")
    return text.translate(_DIGITS_AS_ZERO).decode(errors="surrogatepass").split("\n")


def _with_rare_forms(values: list[str]) -> set[str]:
    """Return the values that are rare once their numbers are ignored, as `41s` is among `12ms` and `9ms`."""
    form_of: dict[str, str] = {}
    counts: dict[str, int] = defaultdict(int)
    most_forms = max_exceptions(len(values)) + 1
    for value in values:
        if value not in form_of:
            form_of[value] = _NUMBER.sub("0", value)
        counts[form_of[value]] += 1
        if len(counts) > most_forms:  # no one form is usual
            return set()
    rare = rare_keys(counts, max_usual=1)
    return {value for value, form in form_of.items() if form in rare}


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
