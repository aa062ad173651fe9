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
    """Split a family into parts whose lines have the same spacing, apart from padding that aligns columns.

    Spacing may be the very thing that a script shows, so a table must not hide differences in it.
    """
    fields = family.fields
    spacings = {fields.gaps[number] for number in family.line_numbers}
    first_indent = fields.gaps[family.line_numbers[0]][0]
    if len(spacings) == 1 and not first_indent:  # as in most logs
        return [family]
    parts = []
    for numbers in _group_by_margins(family):
        reference = _first_with_usual_gaps(fields, numbers)
        aligned = [number for number in numbers if _is_aligned(fields, number, reference)]
        if len(aligned) >= MIN_LINES:
            parts.append(family.subset(aligned))
    return parts


def _first_with_usual_gaps(fields: Fields, numbers: list[int]) -> int:
    """Return the first of these lines that has the commonest spacing among them."""
    counts = Counter(fields.gaps[number] for number in numbers)
    usual = max(counts, key=counts.__getitem__)
    return next(number for number in numbers if fields.gaps[number] == usual)


def _group_by_margins(family: Family) -> list[list[int]]:
    """Group a family's lines by their indentation, and by whether they end in a space."""
    groups = defaultdict(list)
    for number, first_value in zip(family.line_numbers, family.columns[0], strict=True):
        gaps = family.fields.gaps[number]
        indent = "" if _is_number(first_value) else gaps[0]  # before a number it is only padding
        groups[indent, gaps[-1].endswith(" ")].append(number)
    return list(groups.values())


def usual_rows(family: Family) -> list[int]:
    """Return the lines whose varying values have the same shape as several others'. The rest read better whole."""
    if not family.varying:
        return family.line_numbers
    columns = [family.columns[column_index] for column_index in family.varying]
    rows = list(map(" ".join, zip(*columns, strict=True)))
    distinct = list(set(rows))
    shape_of = dict(zip(distinct, _shapes_of(distinct), strict=True))
    shapes = [shape_of[row] for row in rows]
    counts = Counter(shapes)
    return [number for number, shape in zip(family.line_numbers, shapes, strict=True) if counts[shape] >= MIN_LINES]


def _shapes_of(rows: list[str]) -> list[str]:
    """Return each row's shape: `#` for a hash, `a` for letters and `0` for digits. `lib/x2.py` gives `a/a0.a`."""
    text = _HASH.sub("#", "\n".join(rows))
    text = _LETTERS.sub("a", text)
    return _DIGITS.sub("0", text).split("\n")


def _is_number(value: str) -> bool:
    return value.lstrip("+-")[:1].isdigit()


def _is_aligned(fields: Fields, number: int, reference: int) -> bool:
    """Return whether line `number` is spaced like the `reference` line.

    A gap may be narrower by as much as the values beside it are wider, or the reverse, as in aligned columns.
    """
    if fields.gaps[number] == fields.gaps[reference]:
        return True
    value_pairs = zip(fields.values[number], fields.values[reference], strict=True)
    extra_widths = [len(value) - len(reference_value) for value, reference_value in value_pairs]
    gap_pairs = zip(fields.gaps[number], fields.gaps[reference], strict=True)
    beside_each_gap = pairwise([0, *extra_widths, 0])
    for (gap, reference_gap), (left, right) in zip(gap_pairs, beside_each_gap, strict=True):
        less_padding = len(reference_gap) - len(gap)
        makes_up = less_padding != 0 and less_padding in (left, right, left + right)
        if gap != reference_gap and not makes_up:
            return False
    return True


def log_clock(family: Family, lines: Sequence[str]) -> int | None:
    """Return the index of the column that says when each line was logged, or None.

    That is the first varying column after any CI prefix. A time anywhere else is a value like any other.
    """
    first_line = lines[family.line_numbers[0]]
    prefix = first_line.removesuffix(without_prefix(first_line))  # what a CI system or the like has added
    for column_index in family.varying:
        column = family.columns[column_index]
        is_in_prefix = column[0] in prefix
        if ranges.is_clock(column):
            is_log = is_in_prefix or (column == sorted(column) and _has_fixed_word_after(family, column_index))
            return column_index if is_log else None
        if not is_in_prefix:
            return None
    return None


def _has_fixed_word_after(family: Family, column_index: int) -> bool:
    """Return whether the lines share a word to the right of the column, as the lines of one message do."""
    later = range(column_index + 1, len(family.columns))
    return any(_has_letters(family.columns[other][0]) for other in later if other not in family.varying)


def _has_letters(value: str) -> bool:
    return any(map(str.isalpha, value))


def listed_form(family: Family, lines: Sequence[str]) -> Form | None:
    """Return the form of a family: a template with `{}` for each varying value, and each line's values.

    `GET /a 12ms` and `GET /b 9ms` give `GET /{} {}ms`, with `a 12` and `b 9`. Return None if that would be unclear.
    """
    clock = log_clock(family, lines)
    shrunk = _shrunk_columns(family, clock)
    slots = {}
    listed = []
    for column_index in family.varying:
        if column_index not in shrunk:
            shared = _shared_ends(list(family.counts[column_index]))
            slots[column_index] = shared.head + notation.SLOT + shared.tail
            between = slice(len(shared.head), -len(shared.tail) or None)
            listed.append([value[between] for value in family.columns[column_index]])
    template = _template(family, shrunk | slots)
    if template is None:
        return None
    if listed and clock is None and not _has_letters(template):
        return None  # a matrix or a drawing, whose layout is its meaning
    rows = dict.fromkeys(family.line_numbers, "")
    if listed:
        rows = dict(zip(family.line_numbers, map(" ".join, zip(*listed, strict=True)), strict=True))
    return Form(template, rows, lossy=bool(shrunk))


def counted_form(family: Family, lines: Sequence[str], counters: set[int]) -> Form | None:
    """Return the form of a family in which only clocks, bars and the columns `counters` vary, or else None.

    `step 1` to `step 9` give the template `step {1…9}`, with no values to list.
    """
    shrunk = _shrunk_columns(family, log_clock(family, lines))
    counted = {}
    for column_index in family.varying:
        if column_index not in shrunk:
            counter = ranges.counter_range(family.columns[column_index]) if column_index in counters else None
            if not counter:
                return None
            counted[column_index] = counter
    template = _template(family, shrunk | counted)
    return None if template is None else Form(template, dict.fromkeys(family.line_numbers, ""), lossy=bool(shrunk))


def _shrunk_columns(family: Family, clock: int | None) -> dict[int, str]:
    """Return the placeholder of each column whose values are not listed: progress bars, and the log's `clock`."""
    shrunk = {column_index: notation.BAR for column_index in family.varying if _is_bar(family, column_index)}
    if clock is not None:
        shrunk[clock] = ranges.clock_range(family.columns[clock])
    return shrunk


def _template(family: Family, placeholders: dict[int, str]) -> str | None:
    """Return the family's line with a placeholder in each varying column.

    Return None if the line's own text holds `{}` or `…`, which would be mistaken for a placeholder.
    """
    gaps = [_template_gap(variants) for variants in family.gap_columns]
    fixed_values = [column[0] for column_index, column in enumerate(family.columns) if column_index not in placeholders]
    shared_starts = [_common_prefix(list(family.counts[column_index])) for column_index in placeholders]
    fixed_text = " ".join(gaps + fixed_values + shared_starts)
    if notation.SLOT in fixed_text or notation.RANGE in fixed_text:
        return None
    template = gaps[0]
    for column_index, column in enumerate(family.columns):
        template += placeholders.get(column_index, column[0]) + gaps[column_index + 1]
    return template


def _is_bar(family: Family, column_index: int) -> bool:
    """Return whether the column only draws the percentage before it."""
    if column_index == 0 or not all(map(_BAR.fullmatch, family.counts[column_index])):
        return False
    return all(value.endswith("%") for value in family.counts[column_index - 1])


def _template_gap(variants: Sequence[str]) -> str:
    """Return a gap for the template: as all rows have it, or the shortest with its padding reduced to a space."""
    if len(set(variants)) == 1:
        return variants[0]
    return _PADDING.sub(" ", min(variants, key=len))


def _shared_ends(values: list[str]) -> _SharedEnds:
    """Return the head and tail that all values share, which move into the template.

    They are a folder or key, and a unit, closing mark or rest of a path. Something of each value always remains.
    """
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
    """Return the text that all values begin with. It is enough to compare the first and last in sorted order."""
    first = min(values)
    last = max(values)
    length = 0
    while length < len(first) and first[length] == last[length]:
        length += 1
    return first[:length]


def _common_suffix(values: list[str]) -> str:
    backwards = [value[::-1] for value in values]
    return _common_prefix(backwards)[::-1]
