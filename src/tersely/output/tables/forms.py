"""Turn similar lines into a form: a template of their shared text, and the values that vary in each line."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tersely.output.prefixes import has_ci_stamp, without_prefix
from tersely.output.recurring import MIN_LINES, Family, ParsedLines
from tersely.output.tables import notation, ranges

_PADDING = re.compile(r" {2,}")
# A value is cut only where that leaves its names and numbers whole, so that the agent can search for them.
_SHAREABLE_HEAD = re.compile(r".*(?:[/\\]|(?<!\d):)")  # a folder or a key
_SHAREABLE_TAIL = re.compile(r"(?:[/\\]|:(?!\d)).*|[^\w]+$")  # the rest of a path, or closing punctuation
_BAR = re.compile(r"[█▉▊▋▌▍▎▏░▒▓━╸╺#]+")
_HASH = re.compile(r"(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})(?![^\W_])")
_LETTERS = re.compile(r"[A-Za-z_\x80-\U0010ffff]+")  # `\w` would break words at the vowel signs of Indic scripts
_DIGITS = re.compile(r"[0-9]+")
_FIELD_END = re.compile(r"(?: UTC| GMT| [+-]\d{4})?[\"']?\)?[,;|\t]")  # as in a row of CSV, a tuple or a JSON object
_BOXED_ROW = re.compile(r"\s*[|│┃║].*[|│┃║]")  # as Markdown and database clients draw a table
_WITH_UNIT = re.compile(r"[-+]?[\d.]*\d(?P<unit>[^\W\d_]{1,3}\W*)")


@dataclass(frozen=True)
class Form:
    """Similar lines as one template, such as `GET /{} {}ms`, and the values that fill it for each line."""

    template: str
    rows: dict[int, str]  # the values of each line, by its index
    lossy: bool  # timestamps or progress bars were summarised

    @property
    def has_values(self) -> bool:
        return any(self.rows.values())


class _SharedEnds(NamedTuple):
    head: str
    tail: str


def split_by_spacing(family: Family) -> list[Family]:
    """Split a family into parts whose lines have the same spacing, apart from padding that aligns columns.

    Spacing may be the very thing that a script shows, so a table must not hide differences in it.
    """
    parsed = family.parsed
    spacings = {parsed.gaps[index] for index in family.line_indexes}
    first_indent = parsed.gaps[family.line_indexes[0]][0]
    if len(spacings) == 1 and not first_indent:  # as in most logs
        return [family]
    parts = []
    for indexes in _group_by_margins(family):
        reference = _first_with_usual_gaps(parsed, indexes)
        aligned = [index for index in indexes if _is_aligned(parsed, index, reference)]
        if len(aligned) >= MIN_LINES:
            parts.append(family.subset(aligned))
    return parts


def _first_with_usual_gaps(parsed: ParsedLines, indexes: list[int]) -> int:
    """Return the first of these lines that has the commonest spacing among them."""
    counts = Counter(parsed.gaps[index] for index in indexes)
    usual = max(counts, key=counts.__getitem__)
    return next(index for index in indexes if parsed.gaps[index] == usual)


def _group_by_margins(family: Family) -> list[list[int]]:
    """Group a family's lines by their indentation, and by whether they end in a space."""
    groups = defaultdict(list)
    for index, first_value in zip(family.line_indexes, family.columns[0], strict=True):
        gaps = family.parsed.gaps[index]
        indent = "" if _is_number(first_value) else gaps[0]  # before a number it is only padding
        groups[indent, gaps[-1].endswith(" ")].append(index)
    return list(groups.values())


def lines_of_usual_shape(family: Family) -> list[int]:
    """Return the indexes of the family's lines whose varying values look like those of several other lines.

    The shape of `lib/x2.py` is `a/a0.a`. A line of a rare shape is easier to read whole than as a row of a table.
    """
    if not family.varying_columns:
        return family.line_indexes
    columns = [family.columns[column_index] for column_index in family.varying_columns]
    rows = list(map(" ".join, zip(*columns, strict=True)))
    distinct = list(set(rows))  # so that each shape is worked out only once
    shape_of = dict(zip(distinct, _shapes_of(distinct), strict=True))
    shapes = [shape_of[row] for row in rows]
    counts = Counter(shapes)
    return [index for index, shape in zip(family.line_indexes, shapes, strict=True) if counts[shape] >= MIN_LINES]


def _shapes_of(rows: list[str]) -> list[str]:
    """Return each row's shape: `#` for a hash, `a` for letters and `0` for digits. `lib/x2.py` gives `a/a0.a`."""
    text = _HASH.sub("#", "\n".join(rows))
    text = _LETTERS.sub("a", text)
    return _DIGITS.sub("0", text).split("\n")


def _is_number(value: str) -> bool:
    """Return whether the value starts with a digit, after any sign."""
    return value.lstrip("+-")[:1].isdigit()


def _is_aligned(parsed: ParsedLines, index: int, reference: int) -> bool:
    """Return whether the line at `index` is spaced like the `reference` line, apart from padding that aligns columns.

    `ab  1` is aligned with `a   2`: its gap is narrower by just as much as the value beside it is wider.
    """
    if parsed.gaps[index] == parsed.gaps[reference]:
        return True
    value_pairs = zip(parsed.values[index], parsed.values[reference], strict=True)
    extra_widths = [len(value) - len(reference_value) for value, reference_value in value_pairs]
    extra_widths = [0, *extra_widths, 0]  # there is no value before the first gap or after the last
    for n, (gap, reference_gap) in enumerate(zip(parsed.gaps[index], parsed.gaps[reference], strict=True)):
        if gap == reference_gap:
            continue
        narrower_by = len(reference_gap) - len(gap)
        left = extra_widths[n]
        right = extra_widths[n + 1]
        if narrower_by == 0 or narrower_by not in (left, right, left + right):
            return False
    return True


def timestamp_column(family: Family, lines: Sequence[str]) -> int | None:
    """Return the index of the column that says when each line was logged, or None.

    It is either in a prefix that a CI system or the like has added, or the first varying column after that, with a
    message after it. Any other time is data, and has to stay exact.
    """
    first_line = lines[family.line_indexes[0]]
    prefix = first_line.removesuffix(without_prefix(first_line))
    for column_index in family.varying_columns:
        column = family.columns[column_index]
        is_in_prefix = column[0] in prefix
        if ranges.is_timestamp_column(column):
            starts_message = is_in_prefix or _has_fixed_word_after(family, column_index)
            return column_index if starts_message and not _are_times_data(column, first_line) else None
        if not is_in_prefix:
            return None
    return None


def _are_times_data(times: list[str], first_line: str) -> bool:
    """Return whether a column's times don't ascend as a log's do, or are a field of a record."""
    after_time = first_line.partition(times[0])[2]
    is_field = bool(_FIELD_END.match(after_time) or _BOXED_ROW.match(first_line))
    is_ordered_as_log = times == sorted(times) or has_ci_stamp(first_line)  # CI merges streams, not always in order
    return is_field or not is_ordered_as_log


def _has_fixed_word_after(family: Family, column_index: int) -> bool:
    """Return whether all lines share a word to the right of the column, as the lines of one log message do."""
    later_columns = range(column_index + 1, len(family.columns))
    fixed_values = [family.columns[n][0] for n in later_columns if n not in family.varying_columns]
    return any(map(_has_letters, fixed_values))


def _has_letters(value: str) -> bool:
    return any(map(str.isalpha, value))


def form_with_listed_values(family: Family, lines: Sequence[str]) -> Form | None:
    """Return a family's form: a template with `{}` for each varying value, and each line's values.

    `GET /a 12ms` and `GET /b 9ms` give `GET /{} {}ms`, with `a 12` and `b 9`. Return None if that would be unclear.
    """
    time_column = timestamp_column(family, lines)
    summarised = _summarised_columns(family, time_column)
    slots = {}  # the template's text for each listed column
    listed_columns = []
    for column_index in family.varying_columns:
        if column_index not in summarised:
            shared = _shared_ends(list(family.value_counts[column_index]))
            slots[column_index] = shared.head + notation.SLOT + shared.tail
            without_ends = slice(len(shared.head), -len(shared.tail) if shared.tail else None)
            listed_columns.append([value[without_ends] for value in family.columns[column_index]])
    template = _template(family, summarised | slots)
    if template is None:
        return None
    if listed_columns and time_column is None and not _has_letters(template):
        return None  # a matrix or a drawing, whose layout is its meaning
    rows = dict.fromkeys(family.line_indexes, "")
    if listed_columns:
        row_texts = map(" ".join, zip(*listed_columns, strict=True))
        rows = dict(zip(family.line_indexes, row_texts, strict=True))
    return Form(template, rows, lossy=bool(summarised))


def form_with_ranges(family: Family, lines: Sequence[str], counter_columns: set[int]) -> Form | None:
    """Return the form of a family in which only timestamps, progress bars and `counter_columns` vary, or else None.

    `step 1` to `step 9` give the template `step {1…9}`, with no values to list.
    """
    summarised = _summarised_columns(family, timestamp_column(family, lines))
    counter_ranges = {}
    for column_index in family.varying_columns:
        if column_index in summarised:
            continue
        if column_index not in counter_columns:
            return None
        counter_range = ranges.counter_range(family.columns[column_index])
        if not counter_range:
            return None
        counter_ranges[column_index] = counter_range
    template = _template(family, summarised | counter_ranges)
    if template is None:
        return None
    empty_rows = dict.fromkeys(family.line_indexes, "")
    return Form(template, empty_rows, lossy=bool(summarised))


def _summarised_columns(family: Family, time_column: int | None) -> dict[int, str]:
    """Return the template's text for each column whose values are not listed, by the column's index.

    A progress bar becomes `{bar…}`, and `time_column`, if it is not None, a range of times.
    """
    summarised = {
        column_index: notation.BAR for column_index in family.varying_columns if _is_bar(family, column_index)
    }
    if time_column is not None:
        summarised[time_column] = ranges.timestamp_range(family.columns[time_column])
    return summarised


def _template(family: Family, placeholders: dict[int, str]) -> str | None:
    """Build the line that all of a family's lines fit, with the given placeholder in each varying column.

    Return None if the lines' own text holds `{}` or `…`, which would be mistaken for a placeholder.
    """
    gaps = [_template_gap(variants) for variants in family.gap_columns]
    fixed_values = [column[0] for column_index, column in enumerate(family.columns) if column_index not in placeholders]
    shared_starts = [_common_prefix(list(family.value_counts[column_index])) for column_index in placeholders]
    literal_text = " ".join(gaps + fixed_values + shared_starts)
    if notation.SLOT in literal_text or notation.RANGE in literal_text:
        return None
    template = gaps[0]
    for column_index, column in enumerate(family.columns):
        template += placeholders.get(column_index, column[0]) + gaps[column_index + 1]
    return template


def _is_bar(family: Family, column_index: int) -> bool:
    """Return whether the column is a progress bar, and the column before it has the percentage that it draws."""
    if column_index == 0 or not all(map(_BAR.fullmatch, family.value_counts[column_index])):
        return False
    return all(value.endswith("%") for value in family.value_counts[column_index - 1])


def _template_gap(variants: Sequence[str]) -> str:
    """Return the template's text for one gap between values, given that gap in each line.

    If the lines pad it differently, use the shortest, with its padding reduced to one space.
    """
    if len(set(variants)) == 1:
        return variants[0]
    return _PADDING.sub(" ", min(variants, key=len))


def _shared_ends(values: list[str]) -> _SharedEnds:
    """Return the head and tail that all values share and that can move into the template.

    `src/a/main.py` and `src/b/main.py` give `src/` and `/main.py`; `12ms` and `9ms` give the tail `ms`. Names and
    numbers are never cut, and at least one character of each value remains.
    """
    common_start = _common_prefix([value[:-1] for value in values])
    head_match = _SHAREABLE_HEAD.match(common_start)
    head = head_match[0] if head_match else ""

    rests = [value[len(head) :] for value in values]
    common_end = _common_suffix([rest[1:] for rest in rests])
    with_unit = _WITH_UNIT.fullmatch(rests[0])
    if with_unit and common_end.endswith(with_unit["unit"]) and all(map(_WITH_UNIT.fullmatch, rests)):
        return _SharedEnds(head, with_unit["unit"])
    tail_match = _SHAREABLE_TAIL.search(common_end)
    tail = tail_match[0] if tail_match else ""
    return _SharedEnds(head, "" if notation.RANGE in tail else tail)  # in a template, `…` would read as a range


def _common_prefix(values: list[str]) -> str:
    """Return the text that all values begin with. It is enough to compare the first and last in sorted order."""
    first = min(values)
    last = max(values)
    length = 0
    while length < len(first) and first[length] == last[length]:
        length += 1
    return first[:length]


def _common_suffix(values: list[str]) -> str:
    """Return the text that all values end with."""
    backwards = [value[::-1] for value in values]
    return _common_prefix(backwards)[::-1]
