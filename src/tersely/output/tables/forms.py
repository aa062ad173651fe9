"""The fixed part of some lines of one message, and what varies in each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tersely.output.prefixes import without_prefix
from tersely.output.recurring import MIN_LINES, Family, Fields
from tersely.output.tables import notation, ranges

_PADDING = re.compile(r" {2,}")
# A value is cut only where that leaves its names and numbers whole, so that the agent can search for them.
_HEAD = re.compile(r".*(?:[/\\]|(?<!\d):)")  # a folder or a key
_TAIL = re.compile(r"(?:[/\\]|:(?!\d)).*|[^\w]+$")  # the rest of a path, or closing punctuation
_BAR = re.compile(r"[█▉▊▋▌▍▎▏░▒▓━╸╺#]+")
_HASH = re.compile(r"(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})(?![^\W_])")
_LETTERS = re.compile(r"[A-Za-z_\x80-\U0010ffff]+")  # `\w` would break words at the vowel signs of Indic scripts
_DIGITS = re.compile(r"[0-9]+")
_WITH_UNIT = re.compile(r"[-+]?[\d.]*\d([^\W\d_]{1,3}\W*)")


@dataclass(frozen=True)
class Form:
    template: str
    rows: dict[int, str]  # the values of each line, by its index
    lossy: bool  # a clock or a bar has shrunk

    @property
    def has_values(self) -> bool:
        return any(self.rows.values())


class _SharedEnds(NamedTuple):
    head: str
    tail: str


def evenly_spaced(family: Family) -> list[Family]:
    """Split a family by its spacing, which may be the very thing that a script shows. Only padding may differ."""
    fields = family.fields
    spacings = {fields.gaps[number] for number in family.numbers}
    first_indent = fields.gaps[family.numbers[0]][0]
    if len(spacings) == 1 and not first_indent:  # as in most logs
        return [family]
    parts = []
    for numbers in _by_margins(family):
        model = _first_with_usual_gaps(fields, numbers)
        aligned = [number for number in numbers if _is_aligned(fields, number, model)]
        if len(aligned) >= MIN_LINES:
            parts.append(family.only(aligned))
    return parts


def _first_with_usual_gaps(fields: Fields, numbers: list[int]) -> int:
    """The first of these lines whose gaps are those that most of them have."""
    counts = Counter(fields.gaps[number] for number in numbers)
    usual = max(counts, key=counts.__getitem__)
    return next(number for number in numbers if fields.gaps[number] == usual)


def _by_margins(family: Family) -> list[list[int]]:
    """A family's lines, grouped by their indentation and by whether they end in a space."""
    groups = defaultdict(list)
    for number, first_value in zip(family.numbers, family.columns[0], strict=True):
        gaps = family.fields.gaps[number]
        indent = "" if _is_number(first_value) else gaps[0]  # before a number it is only padding
        groups[indent, gaps[-1].endswith(" ")].append(number)
    return list(groups.values())


def usual_rows(family: Family) -> list[int]:
    """The lines whose values are built like those of several others. The rest read better whole."""
    if not family.varying:
        return family.numbers
    columns = [family.columns[at] for at in family.varying]
    rows = list(map(" ".join, zip(*columns, strict=True)))
    distinct = list(set(rows))
    build_of = dict(zip(distinct, _builds(distinct), strict=True))
    builds = [build_of[row] for row in rows]
    counts = Counter(builds)
    return [number for number, build in zip(family.numbers, builds, strict=True) if counts[build] >= MIN_LINES]


def _builds(rows: list[str]) -> list[str]:
    """How each row is built: `#` for a hash, `a` for letters and `0` for digits, so `lib/x2.py` gives `a/a0.a`."""
    text = _HASH.sub("#", "\n".join(rows))
    text = _LETTERS.sub("a", text)
    return _DIGITS.sub("0", text).split("\n")


def _is_number(value: str) -> bool:
    return value.lstrip("+-")[:1].isdigit()


def _is_aligned(fields: Fields, number: int, model: int) -> bool:
    """Whether each gap of a line is the model line's, or differs only to make up for the values beside it."""
    if fields.gaps[number] == fields.gaps[model]:
        return True
    value_pairs = zip(fields.values[number], fields.values[model], strict=True)
    extra_widths = [len(ours) - len(theirs) for ours, theirs in value_pairs]
    gap_pairs = zip(fields.gaps[number], fields.gaps[model], strict=True)
    beside_each_gap = pairwise([0, *extra_widths, 0])
    for (ours, theirs), (left, right) in zip(gap_pairs, beside_each_gap, strict=True):
        less_padding = len(theirs) - len(ours)
        makes_up = less_padding != 0 and less_padding in (left, right, left + right)
        if ours != theirs and not makes_up:
            return False
    return True


def log_clock(family: Family, lines: Sequence[str]) -> int | None:
    """The index of the column that says when each line was logged. A time anywhere else is a value like any other."""
    first_line = lines[family.numbers[0]]
    prefix = first_line.removesuffix(without_prefix(first_line))  # what a CI system or the like has added
    for at in family.varying:
        column = family.columns[at]
        is_in_prefix = column[0] in prefix
        if ranges.is_clock(column):
            is_log = is_in_prefix or (column == sorted(column) and _has_fixed_word_after(family, at))
            return at if is_log else None
        if not is_in_prefix:
            return None
    return None


def _has_fixed_word_after(family: Family, at: int) -> bool:
    """Whether the lines share a word to the right of column `at`, as the lines of one message do."""
    later = range(at + 1, len(family.columns))
    return any(_has_letters(family.columns[other][0]) for other in later if other not in family.varying)


def _has_letters(value: str) -> bool:
    return any(map(str.isalpha, value))


def listed_form(family: Family, lines: Sequence[str]) -> Form | None:
    """The form of a family's lines with a slot for each varying value, or None if it would be ambiguous."""
    clock = log_clock(family, lines)
    shrunk = _shrunk_columns(family, clock)
    slots = {}
    listed = []
    for at in family.varying:
        if at not in shrunk:
            shared = _shared_ends(list(family.counts[at]))
            slots[at] = shared.head + notation.SLOT + shared.tail
            between = slice(len(shared.head), -len(shared.tail) or None)
            listed.append([value[between] for value in family.columns[at]])
    template = _template(family, shrunk | slots)
    if template is None:
        return None
    if listed and clock is None and not _has_letters(template):
        return None  # a matrix or a drawing, whose layout is its meaning
    rows = dict.fromkeys(family.numbers, "")
    if listed:
        rows = dict(zip(family.numbers, map(" ".join, zip(*listed, strict=True)), strict=True))
    return Form(template, rows, lossy=bool(shrunk))


def counted_form(family: Family, lines: Sequence[str], counters: set[int]) -> Form | None:
    """The form of a family's lines with a range for each of its `counters`. None if anything else has to be listed."""
    shrunk = _shrunk_columns(family, log_clock(family, lines))
    counted = {}
    for at in family.varying:
        if at not in shrunk:
            counter = ranges.counter_range(family.columns[at]) if at in counters else None
            if not counter:
                return None
            counted[at] = counter
    template = _template(family, shrunk | counted)
    return None if template is None else Form(template, dict.fromkeys(family.numbers, ""), lossy=bool(shrunk))


def _shrunk_columns(family: Family, clock: int | None) -> dict[int, str]:
    """What stands for each column whose values are not listed: a progress bar, and the log's `clock`."""
    shrunk = {at: notation.BAR for at in family.varying if _is_bar(family, at)}
    if clock is not None:
        shrunk[clock] = ranges.clock_range(family.columns[clock])
    return shrunk


def _template(family: Family, stand_ins: dict[int, str]) -> str | None:
    """The family's line with `stand_ins` for its varying columns. None if its own text could be taken for one."""
    gaps = [_gap(variants) for variants in family.gap_columns]
    fixed_values = [column[0] for at, column in enumerate(family.columns) if at not in stand_ins]
    shared_starts = [_common_prefix(list(family.counts[at])) for at in stand_ins]
    fixed_text = " ".join(gaps + fixed_values + shared_starts)
    if notation.SLOT in fixed_text or notation.RANGE in fixed_text:
        return None
    template = gaps[0]
    for at, column in enumerate(family.columns):
        template += stand_ins.get(at, column[0]) + gaps[at + 1]
    return template


def _is_bar(family: Family, at: int) -> bool:
    """Whether column `at` only draws the percentage before it."""
    if at == 0 or not all(map(_BAR.fullmatch, family.counts[at])):
        return False
    return all(value.endswith("%") for value in family.counts[at - 1])


def _gap(variants: Sequence[str]) -> str:
    """A gap as all rows have it, or without the padding that differs among them."""
    if len(set(variants)) == 1:
        return variants[0]
    return _PADDING.sub(" ", min(variants, key=len))


def _shared_ends(values: list[str]) -> _SharedEnds:
    """What all values begin and end with. Something of each is always left between."""
    start = _HEAD.match(_common_prefix([value[:-1] for value in values]))
    head = start[0] if start else ""
    rests = [value[len(head) :] for value in values]
    ending = _common_suffix([rest[1:] for rest in rests])
    with_unit = _WITH_UNIT.fullmatch(rests[0])
    if with_unit and ending.endswith(with_unit[1]) and all(map(_WITH_UNIT.fullmatch, rests)):
        return _SharedEnds(head, with_unit[1])
    end = _TAIL.search(ending)
    tail = end[0] if end else ""
    return _SharedEnds(head, "" if notation.RANGE in tail else tail)


def _common_prefix(values: list[str]) -> str:
    """What all values begin with: the part that the first and the last in sorted order share."""
    first = min(values)
    last = max(values)
    length = 0
    while length < len(first) and first[length] == last[length]:
        length += 1
    return first[:length]


def _common_suffix(values: list[str]) -> str:
    backwards = [value[::-1] for value in values]
    return _common_prefix(backwards)[::-1]
