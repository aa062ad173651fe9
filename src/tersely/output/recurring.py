"""Lines that recur with other values, found by their punctuation and so in any language."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

MIN_LINES = 5  # fewer lines than this are a coincidence
CLOCK = r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"

_MAX_CHARS = 2000  # a longer line is in no family
_SEPARATORS = r"\s,;=()\[\]{}<>\"'|，；：（）、。「」【】"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han put no space around a word
# A whole clock, though it may hold a comma, or else all up to the next separator or change of script.
_VALUE = re.compile(rf"((?=\d){CLOCK}(?![^{_SEPARATORS}])|[^{_SEPARATORS}{_UNSPACED}]++|[{_UNSPACED}]++)")
_MAX_KINDS = 12  # of message that one run of punctuation may be split into
_SPLIT_COLUMNS = 8
_SPLIT_DEPTH = 2

Row = tuple[str, ...]  # the garbage collector stops visiting a tuple of strings, which counts in a large output


class Fields:
    """Each line of an output, cut into its values. There is a gap before each value, and one at the line's end."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.values: list[Row] = []
        self.gaps: list[Row] = []
        for line in lines:
            in_turns = tuple(_VALUE.split(line)) if len(line) <= _MAX_CHARS else (line,)
            self.gaps.append(in_turns[::2])
            self.values.append(in_turns[1::2])
        # The gaps without their spaces, and an x for each value: `a = f(b)` gives `x=x(x)`.
        self.punctuation = ["x".join(gaps).replace(" ", "") for gaps in self.gaps]


class Family:
    """Lines with the same punctuation, and so with the same number of values."""

    def __init__(self, fields: Fields, numbers: list[int]) -> None:
        self.fields = fields
        self.line_numbers = numbers
        self.punctuation = fields.punctuation[numbers[0]]
        self.columns = _transpose([fields.values[number] for number in numbers])
        self.counts = [_count_values(column) for column in self.columns]  # of each value, column by column
        self.varying = [
            column_index for column_index, counts in enumerate(self.counts) if len(counts) > 1
        ]  # indexes of columns

    @property
    def gap_columns(self) -> list[list[str]]:
        """The gaps of the family's lines, column by column. There is one more than there are value columns."""
        return _transpose([self.fields.gaps[number] for number in self.line_numbers])

    def subset(self, numbers: list[int]) -> Family:
        """Return a family with only these line numbers. If they are all of its lines, return this one."""
        return self if numbers == self.line_numbers else Family(self.fields, numbers)


class Recurrence:
    """The fields of each line of an output, and the families that they form."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.fields = Fields(lines)
        by_punctuation: dict[str, list[int]] = defaultdict(list)
        for number, punctuation in enumerate(self.fields.punctuation):
            if self.fields.values[number]:
                by_punctuation[punctuation].append(number)
        recurring = [numbers for numbers in by_punctuation.values() if len(numbers) >= MIN_LINES]
        self.families = [Family(self.fields, numbers) for numbers in recurring]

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
    is_fixed = first == column[-1] and column.count(first) == len(column)
    return {first: len(column)} if is_fixed else Counter(column)


def _split_into_messages(family: Family, depth: int) -> list[Family]:
    """Split a family into one family for each kind of message in it, recursing at most `depth` times.

    "opened file a" and "closed socket b" have the same punctuation, but are different messages. After a split, lines of
    a message that is too rare for a family are left out.
    """
    if depth == 0 or len(family.varying) < 2:
        return [family]
    for column_index in family.varying[:_SPLIT_COLUMNS]:
        parts = _split_by_word(family, column_index)
        if _are_different_messages(parts, family):
            return list(chain.from_iterable(_split_into_messages(part, depth - 1) for part in parts))
    return [family]


def _split_by_word(family: Family, column_index: int) -> list[Family]:
    """Return a family for each word that recurs in the column.

    The list is empty unless at most `_MAX_KINDS` such words together fill half of the column.
    """
    counts = family.counts[column_index]
    words = [word for word, count in counts.items() if count >= MIN_LINES and not word[0].isdigit()]
    covered = sum(counts[word] for word in words)
    if len(words) > _MAX_KINDS or covered < len(family.line_numbers) / 2:
        return []
    lines_by_word = defaultdict(list)
    for number, word in zip(family.line_numbers, family.columns[column_index], strict=True):
        lines_by_word[word].append(number)
    return [family.subset(lines_by_word[word]) for word in words]


def _are_different_messages(parts: list[Family], family: Family) -> bool:
    """Return whether the split into `parts` has made a second column constant, for most of their lines.

    That shows that the parts are different messages, and not one message with different values.
    """
    other_columns = len(family.varying) - 1
    settled_lines = sum(len(part.line_numbers) for part in parts if len(part.varying) < other_columns)
    all_lines = sum(len(part.line_numbers) for part in parts)
    return settled_lines > all_lines / 2
