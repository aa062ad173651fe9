"""Where the host would cut an output anyway, choose better lines than it would.

A line's "shape" is its text without numbers and paths. "Odd" lines are those that stand out from their neighbours.
"""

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

_OVER_LIMIT = Verdict(Step.LIMIT, "past the host's limit")
_ALREADY_GONE = (Step.SCREEN, Step.ECHO, Step.RULE)
_MARKER_TOKENS = 10
_MARKER_CHARS = 34
_FIRST_MARKER_TOKENS = 4 * _MARKER_TOKENS  # it also says how to recall the output
_FIRST_MARKER_CHARS = 3 * _MARKER_CHARS
_LINE_END_TOKENS = 1
_LINE_END_CHARS = 2
_LAST_LINES = 5
# The share of the room that is left which each round may take.
_LAST_LINES_SHARE = 0.4
_PRIORITY_SHARE = 0.8
_TOP_SHARE = 0.7
_START_CHARS = 100  # of a line, by which we find it in the host's own cut
_LONG_LINE = 100  # characters; where one so long doesn't fit, the next line still may
_MAX_SKIPS = 20  # after so many long lines, a round gives up all the same
_VALUES = re.compile(r"\S*[\d/]\S*")  # numbers and paths, which differ between lines of one shape
_SHAPE_CHARS = 200
_RARE_ONE_IN = 50  # a shape is rare if no more than one line in so many has it
_MAX_RARE_SHARE = 0.25  # if more of the lines are rare, nothing is routine
_MAX_WHOLE_GROUP = 12  # lines; of more that are alike, none is the odd one out
_SAMPLES = 2
_SURVEYED_LINES = 50_000


@dataclass
class Room:
    """How much text may still be printed."""

    tokens: int
    chars: int


def cut_to_fit(sheet: Sheet, room: Room, baseline: str = "") -> bool:
    """Cut the sheet down to the most useful lines that fit in `room`, with a marker in each gap.

    `baseline` is the host's own cut of the output, if we know it. Return False, and leave the sheet unchanged, if the
    host's cut is better than ours would be.
    """
    # Tables, groups and pointers depend on their neighbours, so choose among the lines as they were printed.
    candidates = [i for i, verdict in enumerate(sheet.removed) if not _is_already_gone(verdict)]
    bottom_up = candidates[::-1]
    all_errors = [i for i in candidates if sheet.protected[i] == Protection.ERROR]
    distinct_errors = _first_of_each(all_errors, sheet.lines)

    selection = _Selection(sheet, room)
    has_all_host_errors = selection.add_lines(_shown_by_host(sheet, distinct_errors, baseline))
    if not has_all_host_errors:
        return False
    selection.add_lines(bottom_up[:_LAST_LINES], share=_LAST_LINES_SHARE)
    for group in _groups_by_priority(sheet, candidates, distinct_errors):
        selection.add_lines(group, share=_PRIORITY_SHARE)
    # Fill the remaining room from the top of the output, and then from the bottom.
    selection.add_lines(candidates, share=_TOP_SHARE)
    selection.add_lines(bottom_up)

    half_is_unused = selection.room.tokens > room.tokens // 2 and selection.room.chars > room.chars // 2
    if selection.has_skipped and half_is_unused:  # the lines are too long to keep whole, and the host shows parts
        return False
    _keep_only(sheet, sorted(selection.kept))
    return True


def _is_already_gone(verdict: Verdict | None) -> bool:
    """Return whether a line with this verdict was removed for good, and not just put in another form."""
    return verdict is not None and verdict.step in _ALREADY_GONE


def _shown_by_host(sheet: Sheet, errors: list[int], baseline: str) -> list[int]:
    """Return those of the `errors` that the host's own cut (`baseline`) shows, with the details that it shows."""
    host_line_starts = {line.strip()[:_START_CHARS] for line in without_escapes(baseline).splitlines()}

    def is_shown(i: int) -> bool:
        """Return whether the host's cut has a line that starts as line `i` does."""
        return sheet.lines[i].strip()[:_START_CHARS] in host_line_starts

    shown_errors = set(filter(is_shown, errors))
    explanations: set[int] = set()
    for diagnostic in sheet.diagnostics:
        if diagnostic.line in shown_errors:
            block = range(max(diagnostic.start, 0), diagnostic.end)  # it may begin in an earlier piece of output
            explanations.update(filter(is_shown, block))
    return sorted(shown_errors | explanations)


class _Selection:
    """The lines kept so far, and the room that is left."""

    def __init__(self, sheet: Sheet, room: Room) -> None:
        self._lines = sheet.lines
        self.room = Room(room.tokens - _FIRST_MARKER_TOKENS, room.chars - _FIRST_MARKER_CHARS)
        self.kept: set[int] = set()
        self.has_skipped = False  # whether any line didn't fit

    def add_lines(self, indexes: list[int], share: float = 1) -> bool:
        """Keep these lines in order, using at most `share` of the room that is left. Return whether all were kept."""
        reserve = Room(int(self.room.tokens * (1 - share)), int(self.room.chars * (1 - share)))
        skips = 0
        for i in indexes:
            if i in self.kept:
                continue
            was_added = self._add_line(i, reserve)
            if was_added:
                continue
            self.has_skipped = True
            skips += 1
            is_full = len(self._lines[i]) < _LONG_LINE  # even a short line doesn't fit
            if is_full or skips > _MAX_SKIPS:
                break
        return skips == 0

    def _add_line(self, i: int, reserve: Room) -> bool:
        """Keep line `i`, unless that would leave less room than `reserve`. Return whether it was kept."""
        line = self._lines[i]
        # Each gap costs a marker. A line with no kept neighbour splits a gap (+1), and one with two closes a gap (-1).
        kept_neighbours = self.kept.intersection((i - 1, i + 1))
        added_markers = 1 - len(kept_neighbours)
        chars = len(line) + _LINE_END_CHARS + added_markers * _MARKER_CHARS
        if chars > self.room.chars - reserve.chars:
            return False
        tokens = estimate(line) + _LINE_END_TOKENS + added_markers * _MARKER_TOKENS
        if tokens > self.room.tokens - reserve.tokens:
            return False
        self.room.chars -= chars
        self.room.tokens -= tokens
        self.kept.add(i)
        return True


def _groups_by_priority(sheet: Sheet, candidates: list[int], errors: list[int]) -> Iterator[list[int]]:
    """Yield groups of line indexes, the most useful group first."""
    # A line's shape is its text without numbers and paths. Of a huge output, only the two ends are looked at.
    surveyed = _from_both_ends(candidates)[:_SURVEYED_LINES]
    shape_by_line = {i: _shape(sheet.lines[i]) for i in chain(errors, surveyed)}

    yield _from_both_ends(_first_of_each(errors, shape_by_line))  # one error of each shape
    yield from _odd_line_groups(sheet)  # lines that stand out from their neighbours
    yield [i for i in candidates if sheet.protected[i]]  # errors with the lines that explain them
    yield _from_both_ends(errors)  # any errors that didn't fit that way
    yield _rare_lines(candidates, shape_by_line)


def _odd_line_groups(sheet: Sheet) -> Iterator[list[int]]:
    """Yield the lines that stand out from their neighbours, in groups of similar lines, the most unusual first."""
    # There is one queue of groups for each reason to stand out. Small groups and short queues are the most unusual.
    queues = [sorted(lines_by_shape.values(), key=len) for lines_by_shape in _odd_lines_by_shape(sheet)]
    queues.sort(key=len)
    # The queues take turns, so that no single reason fills the room.
    for next_of_each_queue in zip_longest(*queues):
        for group in next_of_each_queue:
            if group is None:  # this queue has run out
                continue
            yield group if len(group) <= _MAX_WHOLE_GROUP else group[:_SAMPLES]


def _odd_lines_by_shape(sheet: Sheet) -> list[dict[str, list[int]]]:
    """Group the lines that stand out by the reason (their `Oddity`), and then by their text without numbers."""
    by_oddity: dict[Oddity, dict[str, list[int]]] = {}
    for segment in sheet.segments:
        for i, oddity in sorted(sheet.odd_lines_of(segment).items()):
            lines_by_shape = by_oddity.setdefault(oddity, {})
            shape = _shape(sheet.lines[i])
            lines_by_shape.setdefault(shape, []).append(i)
    return list(by_oddity.values())


def _rare_lines(candidates: list[int], shape_by_line: dict[int, str]) -> list[int]:
    """Return the first line of each rare shape (a line's text without numbers and paths), the rarest first."""
    total = len(shape_by_line)
    counts = Counter(shape_by_line.values())
    rare_shapes = {shape for shape, count in counts.items() if count * _RARE_ONE_IN <= total}
    rare_lines = [i for i in candidates if shape_by_line.get(i) in rare_shapes]
    if len(rare_lines) >= _MAX_RARE_SHARE * total:  # where so many lines are rare, that tells nothing
        return []
    examples = _first_of_each(rare_lines, shape_by_line)
    return sorted(examples, key=lambda i: counts[shape_by_line[i]])


def _shape(line: str) -> str:
    """Return the start of a line without its numbers and paths, which is the same for lines of one kind."""
    return _VALUES.sub("", line[:_SHAPE_CHARS])


def _first_of_each(indexes: list[int], key_by_line: list[str] | dict[int, str]) -> list[int]:
    """Remove duplicates from `indexes`: of the lines that have the same key, keep only the first."""
    first_by_key: dict[str, int] = {}
    for i in indexes:
        first_by_key.setdefault(key_by_line[i], i)
    return list(first_by_key.values())


def _from_both_ends(items: list[int]) -> list[int]:
    """Reorder the items as first, last, second, second last and so on, as the middle matters least."""
    alternating = chain.from_iterable(zip(items, reversed(items), strict=True))
    return list(islice(alternating, len(items)))


def _keep_only(sheet: Sheet, kept: list[int]) -> None:
    """Remove all lines but those in the sorted list `kept`, and put a marker in each gap that held text."""
    # Undo the earlier steps' tables, groups and pointers, so that each kept line reads as it was printed.
    sheet.markers.clear()
    sheet.notices.clear()
    sheet.rewritten.clear()
    for i in kept:
        sheet.removed[i] = None

    gap_start = 0
    for gap_end in [*kept, len(sheet.lines)]:  # a gap ends at the next kept line, or at the end of the output
        gap = slice(gap_start, gap_end)
        if any(line.strip() for line in sheet.lines[gap]):
            sheet.markers[gap_start] = markers.cut(gap_start, gap_end)
        sheet.removed[gap] = [verdict if _is_already_gone(verdict) else _OVER_LIMIT for verdict in sheet.removed[gap]]
        gap_start = gap_end + 1
