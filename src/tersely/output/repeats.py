"""Find the lines that the agent can already see, in this output or earlier in its context."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from tersely.output import markers
from tersely.output.command import Kind
from tersely.output.context import READER_NUMBER, UNSEEN, Context, Copy, NumberedRun, keys_of, numbered_runs
from tersely.output.sheet import Segment, Sheet

_ARROW = re.compile(r"^ *\d+→", re.MULTILINE)
_SEED_CHARS = 6  # shorter lines are too common to start a match from
_CANDIDATES = 5
_LINES_ABOVE = 3000
_FIXED = "\x02"  # stands for a line that has to be shown, so it matches nothing


@dataclass(frozen=True)
class Repeat:
    """Lines `start` to `end` of a sheet are those of a copy from `source_start`, or with no copy the sheet's own."""

    start: int
    end: int
    copy: Copy | None
    source_start: int

    @property
    def source_end(self) -> int:
        return self.source_start + self.end - self.start


def numbering_in(sheet: Sheet, segment: Segment) -> list[NumberedRun]:
    """How the segment's lines are numbered, if the command numbers them."""
    if not segment.command.numbers:
        return []
    if segment.start not in sheet.numbering:
        runs = numbered_runs(sheet.lines[segment.start : segment.end], segment.start)
        sheet.numbering[segment.start] = [*runs, NumberedRun(segment.end, None)]
    return sheet.numbering[segment.start]


def has_arrows(sheet: Sheet, segment: Segment) -> bool:
    """Whether this is a read of the form `  12→text`. There we take the number for part of the line's bytes."""
    return segment.command.tool.reads_file and "→" in sheet.original and bool(_ARROW.search(sheet.original))


def keys_in(sheet: Sheet, segment: Segment) -> list[str]:
    """What makes two lines the same: their content and spacing, and in a file their ends, wherever they were found."""
    lines = sheet.lines[segment.start : segment.end]
    if segment.command.kind == Kind.READ and "\r" in sheet.original:
        ends = sheet.ends[segment.start : segment.end]
        lines = [line + end.rstrip("\n") for line, end in zip(lines, ends, strict=True)]
    if not segment.command.numbers or not lines:
        return lines
    if segment.command.tool.reads_file or segment.command.tool.changes_file:
        return READER_NUMBER.sub("", "\n".join(lines)).split("\n")
    return keys_of(lines)


class Finder:
    """Looks for repeats in one segment. Its line numbers are the sheet's."""

    def __init__(self, sheet: Sheet, segment: Segment, context: Context) -> None:
        self._sheet = sheet
        self._segment = segment
        self._files = _files_above(sheet, segment)
        self.keys = [_FIXED] * segment.start + keys_in(sheet, segment)
        self._open = self.keys.copy()  # the same, less the lines that no pointer may stand for
        for i in range(segment.start, segment.end):
            is_hidden = sheet.gone[i] and self.keys[i]
            if is_hidden or sheet.protected[i] or i in sheet.rewritten or i in sheet.markers:
                self._open[i] = _FIXED
        self._copies = _copies_of(set(filter(_is_seed, self._open[segment.start :])), context)
        self._above: dict[str, list[int]] = {}
        for file in self._files:
            self._open[file.start : file.end] = keys_in(sheet, file)
            for i in sheet.left(file):
                self.pass_over(i)

    @cached_property
    def numbering(self) -> list[NumberedRun]:
        return [run for segment in (*self._files, self._segment) for run in numbering_in(self._sheet, segment)]

    def may_find(self) -> bool:
        seeds = [key for key in self._open if len(key) >= _SEED_CHARS]
        return bool(self._copies) or len(set(seeds)) < len(seeds)

    def pass_over(self, i: int) -> None:
        """Note that line `i` stays, so that later lines may point to it."""
        if _is_seed(self._open[i]):
            self._above.setdefault(self._open[i], []).append(i)

    def longest(self, i: int, last: Repeat | None) -> Repeat | None:
        """The longest repeat that starts at line `i`; of equals, the one that goes on from the `last`."""
        key = self._open[i]
        found = []
        if last and last.copy and key != _FIXED:
            at = i + last.source_start - last.start
            if last.copy.lines[at : at + 1] == [key]:
                found.append(self._match(i, last.copy, [at]))
        for copy in self._copies.get(key, ()):
            found.append(self._match(i, copy, copy.places[key][-_CANDIDATES:]))
        if key in self._above:
            found.append(self._match(i, None, self._above[key][-_CANDIDATES:]))
        return max(found, key=lambda repeat: repeat.end) if found else None

    def _match(self, start: int, copy: Copy | None, places: list[int]) -> Repeat:
        """The agent will look for the first line, so what follows has to hold at each of its `places`."""
        ours = self._open
        theirs = copy.lines if copy else ours
        most = min(self._room_from(start), (len(theirs) if copy else start) - places[-1])
        for at in places:
            length = 1
            while length < most and _FIXED != ours[start + length] == theirs[at + length]:
                length += 1
            most = length
        while most > 1 and not ours[start + most - 1].strip():
            most -= 1
        return Repeat(start, start + most, copy, places[-1])

    def _room_from(self, start: int) -> int:
        """How many lines are numbered one after the other, or not at all: a marker gives their numbers as a range."""
        if not self._segment.command.numbers:
            return self._segment.end - start
        return self.numbering[bisect_right(self.numbering, start, key=lambda run: run.start)].start - start


def _files_above(sheet: Sheet, segment: Segment) -> list[Segment]:
    """The files that the same call has printed just before. Their lines stand as they are, so they are copies too."""
    above = [other for other in sheet.segments if segment.start - _LINES_ABOVE <= other.start < segment.start]
    return [other for other in above if other.command.shows_files and not other.command.searches]


def _is_seed(key: str) -> bool:
    return len(key.strip()) >= _SEED_CHARS and not key.startswith(UNSEEN)


def _copies_of(wanted: set[str], context: Context) -> dict[str, list[Copy]]:
    """The latest texts that hold each of these lines.

    The agent takes a name to mean the latest text that it fits, so an older text of the same name is left out.
    """
    named: dict[str, dict[str, Copy]] = {}
    for entry in reversed(context.entries):
        if not wanted:
            break
        copy = context.copy_of(entry)
        common = wanted & copy.distinct
        name = markers.name_of(entry) if common else ""
        for key in common:
            copies = named.setdefault(key, {})
            if name != markers.UNNAMED or not copies:
                copies.setdefault(name, copy)
            if len(copies) == _CANDIDATES:
                wanted.remove(key)
    return {key: list(copies.values()) for key, copies in named.items()}
