"""Find lines that recur with other values. It goes by punctuation, and so works in any language.

A line is split into values (words and numbers) and the gaps between them (spaces and punctuation). Lines with the same
punctuation form a family, such as `GET /a (12ms)` and `GET /b (9ms)`. The nth values of its lines are a column.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

MIN_LINES = 5  # fewer lines than this are a coincidence
_FRACTION = r"\.\d+|,(?:\d{3}){1,3}"  # any other number after a comma is the next field of a CSV row
CLOCK = rf"(?:\d{{4}}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:{_FRACTION})?(?:Z|[+-]\d\d:?\d\d)?"

_MAX_CHARS = 2000  # a longer line is in no family
_SEPARATORS = r"\s,;=()\[\]{}<>\"'|，；：（）、。「」【】"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han put no space around a word
# A whole clock, though it may hold a comma, or else all up to the next separator or change of script.
_VALUE = re.compile(rf"((?=\d){CLOCK}(?![^{_SEPARATORS}])|[^{_SEPARATORS}{_UNSPACED}]++|[{_UNSPACED}]++)")
_MAX_MESSAGES = 12  # of message that one run of punctuation may be split into
_SPLIT_COLUMNS = 8
_SPLIT_DEPTH = 2

Row = tuple[str, ...]  # the garbage collector stops visiting a tuple of strings, which counts in a large output


class ParsedLines:
    """Each line of an output, cut into its values. There is a gap before each value, and one at the line's end."""

    def __init__(self, lines: Sequence[str]) -> None:
        """Split each line: `a = f(b)` has the values `a`, `f` and `b`, and the gaps "", " = ", "(" and ")"."""
        self.values: list[Row] = []
        self.gaps: list[Row] = []
        for line in lines:
            gaps_and_values = tuple(_VALUE.split(line)) if len(line) <= _MAX_CHARS else (line,)
            self.gaps.append(gaps_and_values[::2])
            self.values.append(gaps_and_values[1::2])
        # The gaps without their spaces, and an x for each value: `a = f(b)` gives `x=x(x)`.
        self.punctuation = ["x".join(gaps).replace(" ", "") for gaps in self.gaps]


class Family:
    """Lines with the same punctuation, and so with the same number of values."""

    def __init__(self, parsed: ParsedLines, indexes: list[int]) -> None:
        """Arrange the values of the lines at `indexes` in columns, and count the values of each column."""
        self.parsed = parsed
        self.line_indexes = indexes
        self.punctuation = parsed.punctuation[indexes[0]]
        self.columns = _transpose([parsed.values[index] for index in indexes])
        self.value_counts = [_count_values(column) for column in self.columns]
        # The indexes of the columns that hold more than one distinct value.
        self.varying_columns = [n for n, counts in enumerate(self.value_counts) if len(counts) > 1]

    @property
    def gap_columns(self) -> list[list[str]]:
        """The gaps of the family's lines, column by column. There is one more than there are value columns."""
        return _transpose([self.parsed.gaps[index] for index in self.line_indexes])

    def subset(self, indexes: list[int]) -> Family:
        """Return a family with only the lines at `indexes`. If they are all of its lines, return this one."""
        return self if indexes == self.line_indexes else Family(self.parsed, indexes)


class RecurringLines:
    """An output's lines, split into values and grouped into families."""

    def __init__(self, lines: Sequence[str]) -> None:
        """Group the lines by their punctuation, and make a family of each group that is large enough."""
        self.parsed = ParsedLines(lines)
        by_punctuation: dict[str, list[int]] = defaultdict(list)
        for index, punctuation in enumerate(self.parsed.punctuation):
            if self.parsed.values[index]:
                by_punctuation[punctuation].append(index)
        recurring = [indexes for indexes in by_punctuation.values() if len(indexes) >= MIN_LINES]
        self.families = [Family(self.parsed, indexes) for indexes in recurring]

    @cached_property
    def messages(self) -> list[Family]:
        """The families, split further where different log messages happen to have the same punctuation."""
        messages = []
        for family in self.families:
            messages += _split_into_messages(family, _SPLIT_DEPTH)
        return messages


def _transpose(rows: list[Row]) -> list[list[str]]:
    """Turn rows of equal length into columns. `zip(*rows)` would do, but makes an iterator for each row."""
    width = len(rows[0])
    cells = list(chain.from_iterable(rows))
    return [cells[column_index::width] for column_index in range(width)]


def _count_values(column: list[str]) -> dict[str, int]:
    """Count each value of a column.

    Most columns hold a single value, and comparing is faster than counting, so check for that first.
    """
    first = column[0]
    is_constant = first == column[-1] and column.count(first) == len(column)
    return {first: len(column)} if is_constant else Counter(column)


def _split_into_messages(family: Family, depth: int) -> list[Family]:
    """Split a family into one family for each kind of message in it, recursing at most `depth` times.

    "opened file a" and "closed socket b" have the same punctuation, but are different messages. After a split, lines of
    a message that is too rare for a family are left out.
    """
    if depth == 0 or len(family.varying_columns) < 2:
        return [family]
    for column_index in family.varying_columns[:_SPLIT_COLUMNS]:
        parts = _split_by_word(family, column_index)
        if _are_different_messages(parts, family):
            return list(chain.from_iterable(_split_into_messages(part, depth - 1) for part in parts))
    return [family]


def _split_by_word(family: Family, column_index: int) -> list[Family]:
    """Split a family by the word in one column, into a smaller family for each word that recurs there.

    Return an empty list if the column doesn't look like the name of a message: it has too many such words, or they
    cover less than half of the lines.
    """
    value_counts = family.value_counts[column_index]
    words = [word for word, count in value_counts.items() if count >= MIN_LINES and not word[0].isdigit()]
    covered = sum(value_counts[word] for word in words)
    if len(words) > _MAX_MESSAGES or covered < len(family.line_indexes) / 2:
        return []
    lines_by_word = defaultdict(list)
    for index, word in zip(family.line_indexes, family.columns[column_index], strict=True):
        lines_by_word[word].append(index)
    return [family.subset(lines_by_word[word]) for word in words]


def _are_different_messages(parts: list[Family], family: Family) -> bool:
    """Return whether the `parts` into which a family was split by one column are different log messages.

    They are if, for most lines, a second column has become constant too: "opened" always goes with "file", and "closed"
    with "socket". Otherwise they are one message with different values.
    """
    other_columns = len(family.varying_columns) - 1  # without the one that it was split by
    more_constant = [part for part in parts if len(part.varying_columns) < other_columns]
    more_constant_lines = sum(len(part.line_indexes) for part in more_constant)
    all_lines = sum(len(part.line_indexes) for part in parts)
    return more_constant_lines > all_lines / 2
