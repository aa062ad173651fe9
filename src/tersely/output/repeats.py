"""Find the lines that the agent can already see, in this output or earlier in its context."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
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
        return self.end + self.shift

    @property
    def shift(self) -> int:
        """What to add to a line's index to get its index in the source."""
        return self.source_start - self.start


def numbering_in(sheet: Sheet, segment: Segment) -> list[NumberedRun]:
    """Return how the segment's lines are numbered, or nothing if the command prints no line numbers.

    A last, empty run marks the segment's end. The result is cached in the sheet.
    """
    if not segment.command.numbers:
        return []
    if segment.start not in sheet.numbering:
        runs = numbered_runs(sheet.lines[segment.start : segment.end], segment.start)
        sheet.numbering[segment.start] = [*runs, NumberedRun(segment.end, None)]
    return sheet.numbering[segment.start]


def numbering_of(sheet: Sheet, segments: list[Segment]) -> list[NumberedRun]:
    """Return how the lines of several segments are numbered."""
    runs = []
    for segment in segments:
        runs += numbering_in(sheet, segment)
    return runs


def has_arrows(sheet: Sheet, segment: Segment) -> bool:
    """Return whether this is a file read in the form ` 12→text`, where the number counts as part of the line."""
    return segment.command.tool.reads_file and "→" in sheet.original and bool(_ARROW.search(sheet.original))


def keys_in(sheet: Sheet, segment: Segment) -> list[str]:
    """Return the text by which each line of the segment is compared with earlier ones.

    That is the line without any path or line number before it. In a file, a carriage return at its end counts too.
    """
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
        self.keys = [_FIXED] * segment.start + keys_in(sheet, segment)  # by line
        self._matchable = self.keys.copy()  # the same, less the lines that no pointer may stand for
        for i in self._fixed_lines():
            self._matchable[i] = _FIXED
        seeds = filter(_is_seed, set(self._matchable[segment.start :]))
        self._copies = _copies_of(set(seeds), context)
        self._above: dict[str, list[int]] = {}  # where each line stands that has been passed over
        for file in self._files:
            self._matchable[file.start : file.end] = keys_in(sheet, file)
            for i in sheet.left(file):
                self.add_source_line(i)

    def _fixed_lines(self) -> Iterator[int]:
        """Yield the lines that no pointer may replace: protected ones, and those that an earlier step changed."""
        sheet = self._sheet
        for i in range(self._segment.start, self._segment.end):
            is_hidden = sheet.gone[i] and self.keys[i]
            if is_hidden or sheet.protected[i] or i in sheet.rewritten or i in sheet.markers:
                yield i

    @cached_property
    def numbering(self) -> list[NumberedRun]:
        """How the segment and the files above it are numbered."""
        return numbering_of(self._sheet, [*self._files, self._segment])

    def may_find(self) -> bool:
        """Return whether any line is also in the context, or occurs twice here. If not, there can be no repeat."""
        seeds = [key for key in self._matchable if len(key) >= _SEED_CHARS]
        return bool(self._copies) or len(set(seeds)) < len(seeds)

    def add_source_line(self, i: int) -> None:
        """Record that line `i` stays visible, so that later lines may point to it."""
        if _is_seed(self._matchable[i]):
            self._above.setdefault(self._matchable[i], []).append(i)

    def longest_repeat(self, i: int, last: Repeat | None) -> Repeat | None:
        """Return the longest repeat that starts at line `i`, or None.

        It may continue in the source of the `last` repeat, which wins a tie, or be in another text, or above in this
        one.
        """
        key = self._matchable[i]
        if key == _FIXED:
            return None
        found = []
        if last and last.copy:
            same_offset = i + last.shift
            if last.copy.line(same_offset) == key:
                found.append(self._extend_match(i, last.copy, [same_offset]))
        for copy in self._copies.get(key, ()):
            found.append(self._extend_match(i, copy, copy.places[key][-_CANDIDATES:]))
        if key in self._above:
            found.append(self._extend_match(i, None, self._above[key][-_CANDIDATES:]))
        return max(found, key=lambda repeat: repeat.end) if found else None

    def _extend_match(self, start: int, copy: Copy | None, places: Sequence[int]) -> Repeat:
        """Return the repeat that starts at line `start`, extended for as long as the lines stay equal.

        Its first line occurs at the indexes `places` of `copy`, or of this output if `copy` is None. The agent will
        search for that line and may find any of them, so the following lines have to be equal at every place.
        """
        source_lines = copy.lines if copy else self._matchable
        source_end = len(source_lines) if copy else start  # within this output, the source has to lie above
        length = min(self._max_length_from(start), source_end - places[-1])
        for place in places:
            length = self._count_equal_lines(start, source_lines, place, most=length)
        last = start + length - 1
        while last > start and not self._matchable[last].strip():  # blank lines at the end stay
            last -= 1
        return Repeat(start, last + 1, copy, places[-1])

    def _count_equal_lines(self, start: int, source_lines: list[str], place: int, most: int) -> int:
        """Count the lines from `start` that equal the source's from `place`, up to `most`. The first is known to."""
        count = 1
        while count < most:
            line = self._matchable[start + count]
            if line == _FIXED or line != source_lines[place + count]:
                break
            count += 1
        return count

    def _max_length_from(self, start: int) -> int:
        """Return the most lines that a repeat from `start` may have.

        A marker gives line numbers as one range, so in numbered output a repeat ends where the numbers jump.
        """
        if not self._segment.command.numbers:
            return self._segment.end - start
        next_run = bisect_right(self.numbering, start, key=lambda run: run.start)
        return self.numbering[next_run].start - start


def _files_above(sheet: Sheet, segment: Segment) -> list[Segment]:
    """Return the segments just above this one that show files. They are unchanged, so pointers may refer to them."""
    above = [other for other in sheet.segments if segment.start - _LINES_ABOVE <= other.start < segment.start]
    return [other for other in above if other.command.shows_files and not other.command.searches]


def _is_seed(key: str) -> bool:
    """Return whether a repeat may start at this line: it is not too short, and the agent has seen it."""
    return len(key.strip()) >= _SEED_CHARS and not key.startswith(UNSEEN)


def _copies_of(seeds: set[str], context: Context) -> dict[str, list[Copy]]:
    """Return, for each of these lines, the latest few texts in the context that hold it.

    A marker names a text by its command or file, and the agent takes that for the latest text of the name. So older
    texts of the same name are left out.
    """
    wanted = set(seeds)
    found: dict[str, dict[str, Copy]] = {}  # by line, and then by the name that a marker would give
    for entry in reversed(context.entries):
        if not wanted:
            break
        copy = context.copy_of(entry)
        if copy.distinct.isdisjoint(wanted):
            continue
        name = markers.name_of(entry)
        for line in wanted & copy.distinct:
            copies = found.setdefault(line, {})
            if name != markers.UNNAMED or not copies:
                copies.setdefault(name, copy)
            if len(copies) == _CANDIDATES:
                wanted.remove(line)
    return {line: list(copies.values()) for line, copies in found.items()}
