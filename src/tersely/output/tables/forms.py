"""The fixed part of some lines of one message, and what varies in each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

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


def evenly_spaced(family: Family) -> list[Family]:
    """Split a family by its spacing, which may be the very thing that a script shows. Only padding may differ."""
    by_edges = defaultdict(list)
    for place, row in enumerate(family.rows):
        indent = "" if _is_number(row.values[0]) else row.gaps[0]
        by_edges[indent, row.gaps[-1].endswith(" ")].append(place)
    parts = []
    for places in by_edges.values():
        usual = Counter(tuple(family.rows[place].gaps) for place in places).most_common(1)[0][0]
        model = next(family.rows[place] for place in places if tuple(family.rows[place].gaps) == usual)
        aligned = [place for place in places if _is_aligned(family.rows[place], model)]
        if len(aligned) >= MIN_LINES:
            parts.append(family.only(aligned))
    return parts


def usual_rows(family: Family) -> list[int]:
    """The places of the rows whose values are built like those of several others. The rest read better whole."""
    varying = [column for column, counts in zip(family.columns, family.counts, strict=True) if len(counts) > 1]
    if not varying:
        return list(range(len(family.rows)))
    text = "\n".join(map(" ".join, zip(*varying, strict=True)))
    builds = _DIGITS.sub("0", _LETTERS.sub("a", _HASH.sub("#", text))).split("\n")
    counts = Counter(builds)
    return [place for place, build in enumerate(builds) if counts[build] >= MIN_LINES]


def _is_number(value: str) -> bool:
    return value.lstrip("+-")[:1].isdigit()


def _is_aligned(row: Fields, model: Fields) -> bool:
    """Whether each gap is the model's, or differs only to make up for the width of the values beside it."""
    if row.gaps == model.gaps:
        return True
    wider = [0, *(len(ours) - len(theirs) for ours, theirs in zip(row.values, model.values, strict=True)), 0]
    for at, (ours, theirs) in enumerate(zip(row.gaps, model.gaps, strict=True)):
        less_padding = len(theirs) - len(ours)
        made_up = less_padding != 0 and less_padding in (wider[at], wider[at + 1], wider[at] + wider[at + 1])
        if ours != theirs and not made_up:
            return False
    return True


def log_clock(family: Family, lines: Sequence[str]) -> int | None:
    """The column that says when each line was logged. A time anywhere else is a value like any other."""
    fixed = [len(counts) == 1 for counts in family.counts]
    first_line = lines[family.numbers[0]]
    prefix = first_line.removesuffix(without_prefix(first_line))
    for at, column in enumerate(family.columns):
        if fixed[at]:
            continue
        if ranges.is_clock(column):
            words = [values[0] for values, same in zip(family.columns[at:], fixed[at:], strict=True) if same]
            in_order = list(column) == sorted(column)
            return at if column[0] in prefix or (in_order and any(map(_has_letters, words))) else None
        if column[0] not in prefix:
            return None
    return None


def _has_letters(value: str) -> bool:
    return any(map(str.isalpha, value))


def form_of(family: Family, lines: Sequence[str], counters: set[int] | None = None) -> Form | None:
    """The form of a family's lines, or None if it would be ambiguous.

    Given the columns that are `counters`, each column must be fixed or a range. Otherwise a counter is listed, since
    it names its row.
    """
    clock = log_clock(family, lines)
    gaps = [_gap(variants) for variants in zip(*(row.gaps for row in family.rows), strict=True)]
    fixed_text = " ".join([*gaps, *(_shared_start(column) for column in family.columns)])
    if notation.SLOT in fixed_text or notation.RANGE in fixed_text:
        return None
    bars = _bars(family)
    parts = []
    listed = []
    for at, column in enumerate(family.columns):
        if len(family.counts[at]) == 1:
            parts.append(column[0])
        elif at == clock:
            parts.append(ranges.clock_range(column))
        elif at in bars:
            parts.append(notation.BAR)
        elif counters is not None:
            counter = ranges.counter_range(column) if at in counters else None
            if not counter:
                return None
            parts.append(counter)
        else:
            head, tail = _shared_ends(list(family.counts[at]))
            parts.append(head + notation.SLOT + tail)
            listed.append([value[len(head) : len(value) - len(tail)] for value in column])
    template = "".join(gap + part for gap, part in zip(gaps, [*parts, ""], strict=True))
    if listed and clock is None and not _has_letters(template):
        return None  # a matrix or a drawing, whose layout is its meaning
    rows = [" ".join(values) for values in zip(*listed, strict=True)] or [""] * len(family.numbers)
    return Form(template, dict(zip(family.numbers, rows, strict=True)), lossy=clock is not None or bool(bars))


def _bars(family: Family) -> set[int]:
    """The columns that only draw the percentage before them."""
    return {
        at
        for at, (before, counts) in enumerate(pairwise(family.counts), 1)
        if len(counts) > 1 and all(value.endswith("%") for value in before) and all(map(_BAR.fullmatch, counts))
    }


def _gap(variants: Sequence[str]) -> str:
    """A gap as all rows have it, or without the padding that differs among them."""
    if len(set(variants)) == 1:
        return variants[0]
    return _PADDING.sub(" ", min(variants, key=len))


def _shared_ends(values: list[str]) -> tuple[str, str]:
    """What all values begin and end with. Something of each is always left between."""
    start = _HEAD.match(_shared_start([value[:-1] for value in values]))
    head = start[0] if start else ""
    rests = [value[len(head) :] for value in values]
    ending = _shared_start([rest[:0:-1] for rest in rests])[::-1]
    unit = _WITH_UNIT.fullmatch(rests[0])
    if unit and ending.endswith(unit[1]) and all(map(_WITH_UNIT.fullmatch, rests)):
        return head, unit[1]
    end = _TAIL.search(ending)
    return head, end[0] if end and notation.RANGE not in end[0] else ""


def _shared_start(values: Sequence[str]) -> str:
    pairs = zip(min(values), max(values), strict=False)
    return "".join(ours for ours, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
