"""Where the host would cut an output anyway, choose better lines than it would."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from tersely.output import markers
from tersely.output.escapes import without_escapes
from tersely.output.odd import Oddity
from tersely.output.sheet import Protection, Sheet, Step, Verdict
from tersely.support.tokens import estimate

_OVER = Verdict(Step.LIMIT, "past the host's limit")
_MARKER_TOKENS = 10
_MARKER_CHARS = 34
_EDGE_LINES = 5
_START_CHARS = 100  # of a line, by which we find it in the host's own cut
_MISSES = 20
_VALUES = re.compile(r"\S*[\d/]\S*")  # numbers and paths, which differ between lines of one kind
_RARE = 50  # a kind of line is rare if no more than one line in so many is of it
_FEW = 12
_ALREADY_GONE = (Step.SCREEN, Step.ECHO, Step.RULE)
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
    left = [i for i, verdict in enumerate(sheet.gone) if not verdict or verdict.step not in _ALREADY_GONE]
    errors = _first_of_each([i for i in left if sheet.protected[i] == Protection.ERROR], sheet.lines)
    choice = _Choice(sheet, room)
    if not choice.take_all(_shown_by_host(sheet, errors, baseline)):
        return False
    choice.take_all(left[: -_EDGE_LINES - 1 : -1], share=0.4)
    for lines in _by_worth(sheet, left, errors):
        choice.take_all(lines, share=0.8)
    choice.take_all(left, share=0.7)
    choice.take_all(left[::-1])
    if choice.missed and choice.room.tokens > room.tokens // 2 and choice.room.chars > room.chars // 2:
        return False
    _cut(sheet, sorted(choice.chosen))
    return True


def _shown_by_host(sheet: Sheet, errors: list[int], baseline: str) -> list[int]:
    """The errors in the host's own cut, with as much of their explanations as it has."""
    starts = {line.strip()[:_START_CHARS] for line in without_escapes(baseline).splitlines()}

    def is_shown(i: int) -> bool:
        return sheet.lines[i].strip()[:_START_CHARS] in starts

    shown = set(filter(is_shown, errors))
    blocks = [range(max(found.start, 0), found.end) for found in sheet.diagnostics if found.line in shown]
    return sorted(shown.union(*[filter(is_shown, block) for block in blocks]))


class _Choice:
    """The lines kept so far, and the room that is left."""

    def __init__(self, sheet: Sheet, room: Room) -> None:
        self._lines = sheet.lines
        self.room = Room(room.tokens - 4 * _MARKER_TOKENS, room.chars - 3 * _MARKER_CHARS)
        self.chosen: set[int] = set()
        self.missed = False

    def take_all(self, numbers: list[int], share: float = 1) -> bool:
        """Keep lines in this order, within a share of the room that is left. Returns whether all are kept."""
        reserve = Room(int(self.room.tokens * (1 - share)), int(self.room.chars * (1 - share)))
        misses = 0
        for i in numbers:
            if i not in self.chosen and not self._take(i, reserve):
                self.missed = True
                misses += 1
                if misses > _MISSES or len(self._lines[i]) < _START_CHARS:
                    break
        return not misses

    def _take(self, i: int, reserve: Room) -> bool:
        line = self._lines[i]
        neighbours = self.chosen.intersection((i - 1, i + 1))
        new_gaps = 1 - len(neighbours)  # a line alone splits a gap, and one between two others closes it
        chars = len(line) + 2 + new_gaps * _MARKER_CHARS
        if chars > self.room.chars - reserve.chars:
            return False
        tokens = estimate(line) + 1 + new_gaps * _MARKER_TOKENS
        if tokens > self.room.tokens - reserve.tokens:
            return False
        self.room.chars -= chars
        self.room.tokens -= tokens
        self.chosen.add(i)
        return True


def _by_worth(sheet: Sheet, left: list[int], errors: list[int]) -> Iterator[list[int]]:
    """Each kind of error, the odd ones out, what explains the errors, the other errors, then rare kinds of line."""
    shapes = {i: _shape(sheet.lines[i]) for i in chain(errors, _from_both_ends(left)[:_SURVEYED_LINES])}
    counts = Counter(shapes.values())
    yield _from_both_ends(_first_of_each(errors, shapes))
    yield from _odd_ones(sheet)
    yield [i for i in left if sheet.protected[i]]
    yield _from_both_ends(errors)
    rare = [i for i in left if i in shapes and counts[shapes[i]] * _RARE <= len(shapes)]
    if 4 * len(rare) < len(shapes):  # or else nothing is routine here
        yield sorted(_first_of_each(rare, shapes), key=lambda i: counts[shapes[i]])


def _odd_ones(sheet: Sheet) -> Iterator[list[int]]:
    """The odd lines in groups of one shape, the smallest group of each oddity before any oddity's next."""
    groups: dict[Oddity, dict[str, list[int]]] = {}
    for segment in sheet.segments:
        for i, oddity in sorted(sheet.odd(segment).items()):
            groups.setdefault(oddity, {}).setdefault(_shape(sheet.lines[i]), []).append(i)
    ranked = [sorted(alike.values(), key=len) for alike in sorted(groups.values(), key=len)]
    for lines in filter(None, chain.from_iterable(zip_longest(*ranked))):
        yield lines if len(lines) <= _FEW else lines[:2]  # of many alike, none is the odd one out


def _shape(line: str) -> str:
    return _VALUES.sub("", line[:200])


def _first_of_each(numbers: list[int], kind_of: list[str] | dict[int, str]) -> list[int]:
    firsts: dict[str, int] = {}
    for i in numbers:
        firsts.setdefault(kind_of[i], i)
    return list(firsts.values())


def _from_both_ends(items: list[int]) -> list[int]:
    """The first and the last come before those in the middle, which often follow from them."""
    return [item for pair in zip(items, reversed(items), strict=True) for item in pair][: len(items)]


def _cut(sheet: Sheet, kept: list[int]) -> None:
    sheet.markers.clear()
    sheet.notices.clear()
    sheet.rewritten.clear()
    start = 0
    for i in [*kept, len(sheet.lines)]:
        if any(line.strip() for line in sheet.lines[start:i]):
            sheet.markers[start] = markers.cut(start, i)
        sheet.gone[start:i] = [gone if gone and gone.step in _ALREADY_GONE else _OVER for gone in sheet.gone[start:i]]
        start = i + 1
    for i in kept:
        sheet.gone[i] = None
