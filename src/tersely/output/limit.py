"""Where the host would cut an output anyway, choose better lines than it would."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from tersely.output import markers
from tersely.output.escapes import without_escapes
from tersely.output.odd import Oddity
from tersely.output.sheet import Protection, Sheet, Step, Verdict
from tersely.support.tokens import estimate

_OVER = Verdict(Step.LIMIT, "past the host's limit")
_ALREADY_GONE = (Step.SCREEN, Step.ECHO, Step.RULE)
_MARKER_TOKENS = 10
_MARKER_CHARS = 34
_LINE_END_CHARS = 2
_LAST_LINES = 5
# The share of the room that is left which each round may take.
_LAST_LINES_SHARE = 0.4
_WORTHY_SHARE = 0.8
_TOP_SHARE = 0.7
_START_CHARS = 100  # of a line, by which we find it in the host's own cut
_LONG_LINE = 100  # characters; where one so long doesn't fit, the next line still may
_MISSES = 20  # after so many long lines, a round gives up all the same
_VALUES = re.compile(r"\S*[\d/]\S*")  # numbers and paths, which differ between lines of one shape
_SHAPE_CHARS = 200
_RARE = 50  # a shape is rare if no more than one line in so many has it
_MOST_RARE_SHARE = 0.25  # if more of the lines are rare, nothing is routine
_FEW = 12  # lines; of more that are alike, none is the odd one out
_SAMPLES = 2
_SURVEYED_LINES = 50_000


@dataclass
class Room:
    tokens: int
    chars: int


def fit(sheet: Sheet, room: Room, baseline: str = "") -> bool:
    """Keep the most useful lines that fit. Each gap names its lines, for `show --lines`.

    Returns False, with the sheet unchanged, if the host's own cut is better: its `baseline` has an error that we have
    no room for, or the lines are too long for the room.
    """
    # Tables, groups and pointers lean on their neighbours, so what is kept stands in its plain form.
    left = [i for i, verdict in enumerate(sheet.gone) if not _is_already_gone(verdict)]
    all_errors = [i for i in left if sheet.protected[i] == Protection.ERROR]
    errors = _first_of_each(all_errors, sheet.lines)
    bottom_up = left[::-1]
    choice = _Choice(sheet, room)
    if not choice.take_all(_shown_by_host(sheet, errors, baseline)):
        return False
    choice.take_all(bottom_up[:_LAST_LINES], share=_LAST_LINES_SHARE)
    for lines in _by_worth(sheet, left, errors):
        choice.take_all(lines, share=_WORTHY_SHARE)
    choice.take_all(left, share=_TOP_SHARE)
    choice.take_all(bottom_up)
    half_is_unused = choice.room.tokens > room.tokens // 2 and choice.room.chars > room.chars // 2
    if choice.missed and half_is_unused:
        return False
    _cut(sheet, sorted(choice.chosen))
    return True


def _is_already_gone(verdict: Verdict | None) -> bool:
    """Whether a line was removed for good, and not merely written in another form."""
    return verdict is not None and verdict.step in _ALREADY_GONE


def _shown_by_host(sheet: Sheet, errors: list[int], baseline: str) -> list[int]:
    """The errors in the host's own cut, with as much of their explanations as it has."""
    starts = {line.strip()[:_START_CHARS] for line in without_escapes(baseline).splitlines()}

    def is_shown(i: int) -> bool:
        """Whether the host's cut has a line that starts as line `i` does."""
        return sheet.lines[i].strip()[:_START_CHARS] in starts

    shown_errors = set(filter(is_shown, errors))
    explanations: set[int] = set()
    for diagnostic in sheet.diagnostics:
        if diagnostic.line in shown_errors:
            block = range(max(diagnostic.start, 0), diagnostic.end)
            explanations.update(filter(is_shown, block))
    return sorted(shown_errors | explanations)


class _Choice:
    """The lines kept so far, and the room that is left."""

    def __init__(self, sheet: Sheet, room: Room) -> None:
        self._lines = sheet.lines
        # Room is set aside for the first gap's marker, with its recall and its lesson.
        self.room = Room(room.tokens - 4 * _MARKER_TOKENS, room.chars - 3 * _MARKER_CHARS)
        self.chosen: set[int] = set()
        self.missed = False

    def take_all(self, numbers: list[int], share: float = 1) -> bool:
        """Keep lines in this order, within a share of the room that is left. Returns whether all are kept."""
        reserve = Room(int(self.room.tokens * (1 - share)), int(self.room.chars * (1 - share)))
        misses = 0
        for i in numbers:
            if i in self.chosen or self._take(i, reserve):
                continue
            self.missed = True
            misses += 1
            if misses > _MISSES or len(self._lines[i]) < _LONG_LINE:
                break
        return not misses

    def _take(self, i: int, reserve: Room) -> bool:
        """Keep one line, unless that would eat into the reserve. Returns whether it is kept."""
        line = self._lines[i]
        neighbours = self.chosen.intersection((i - 1, i + 1))
        new_gaps = 1 - len(neighbours)  # a line alone splits a gap, and one between two others closes it
        chars = len(line) + _LINE_END_CHARS + new_gaps * _MARKER_CHARS
        if chars > self.room.chars - reserve.chars:
            return False
        tokens = estimate(line) + 1 + new_gaps * _MARKER_TOKENS  # the line's end is one
        if tokens > self.room.tokens - reserve.tokens:
            return False
        self.room.chars -= chars
        self.room.tokens -= tokens
        self.chosen.add(i)
        return True


def _by_worth(sheet: Sheet, left: list[int], errors: list[int]) -> Iterator[list[int]]:
    """Groups of lines, the most useful first.

    They are: one error of each shape, the odd ones out, what explains the errors, the other errors, and rare lines.
    """
    surveyed = _from_both_ends(left)[:_SURVEYED_LINES]
    shapes = {i: _shape(sheet.lines[i]) for i in chain(errors, surveyed)}
    yield _from_both_ends(_first_of_each(errors, shapes))
    yield from _odd_ones(sheet)
    yield [i for i in left if sheet.protected[i]]
    yield _from_both_ends(errors)
    yield _rare_ones(left, shapes)


def _odd_ones(sheet: Sheet) -> Iterator[list[int]]:
    """The odd lines in groups of one shape. The ways of being odd take turns, each with its smallest group first."""
    queues = [sorted(by_shape.values(), key=len) for by_shape in _odd_lines_by_shape(sheet)]
    queues.sort(key=len)
    for turn in zip_longest(*queues):
        for lines in filter(None, turn):
            yield lines if len(lines) <= _FEW else lines[:_SAMPLES]


def _odd_lines_by_shape(sheet: Sheet) -> list[dict[str, list[int]]]:
    """For each way of being odd, its lines by their shape."""
    by_oddity: dict[Oddity, dict[str, list[int]]] = {}
    for segment in sheet.segments:
        for i, oddity in sorted(sheet.odd(segment).items()):
            by_shape = by_oddity.setdefault(oddity, {})
            by_shape.setdefault(_shape(sheet.lines[i]), []).append(i)
    return list(by_oddity.values())


def _rare_ones(left: list[int], shapes: dict[int, str]) -> list[int]:
    """One line of each rare shape, the rarest first. There are none where nothing is routine."""
    counts = Counter(shapes.values())
    rare_shapes = {shape for shape, count in counts.items() if count * _RARE <= len(shapes)}
    rare = [i for i in left if shapes.get(i) in rare_shapes]
    if len(rare) >= _MOST_RARE_SHARE * len(shapes):
        return []
    return sorted(_first_of_each(rare, shapes), key=lambda i: counts[shapes[i]])


def _shape(line: str) -> str:
    """The start of a line without its numbers and paths, which is the same for lines of one kind."""
    return _VALUES.sub("", line[:_SHAPE_CHARS])


def _first_of_each(numbers: list[int], kind_of: list[str] | dict[int, str]) -> list[int]:
    """Of these lines, the first of each kind."""
    firsts: dict[str, int] = {}
    for i in numbers:
        firsts.setdefault(kind_of[i], i)
    return list(firsts.values())


def _from_both_ends(items: list[int]) -> list[int]:
    """The items in the order first, last, second, second last, and so on. The middle often follows from the ends."""
    alternating = chain.from_iterable(zip(items, reversed(items), strict=True))
    return list(islice(alternating, len(items)))


def _cut(sheet: Sheet, kept: list[int]) -> None:
    """Leave only these lines in the sheet, as they were printed, with a marker in each gap that held text."""
    sheet.markers.clear()
    sheet.notices.clear()
    sheet.rewritten.clear()
    gap_start = 0
    for gap_end in [*kept, len(sheet.lines)]:
        gap = slice(gap_start, gap_end)
        if any(line.strip() for line in sheet.lines[gap]):
            sheet.markers[gap_start] = markers.cut(gap_start, gap_end)
        sheet.gone[gap] = [verdict if _is_already_gone(verdict) else _OVER for verdict in sheet.gone[gap]]
        gap_start = gap_end + 1
    for i in kept:
        sheet.gone[i] = None
