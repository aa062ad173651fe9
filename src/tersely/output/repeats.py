"""Find the lines that the agent can already see, in this output or earlier in its context."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tersely.output import markers
from tersely.output.command import CommandKind
from tersely.output.context import (
    READER_NUMBER,
    UNSEEN,
    Context,
    NumberedRun,
    SourceText,
    numbered_runs,
    without_line_numbers,
)
from tersely.output.sheet import Segment, Sheet

_ARROW = re.compile(r"^ *\d+→", re.MULTILINE)
_MIN_START_CHARS = 6  # shorter lines are too common to start a match from
_MAX_CANDIDATES = 5
_LINES_ABOVE = 3000
_UNMATCHABLE = "\x02"  # replaces a line that has to be shown, so that it matches nothing


@dataclass(frozen=True)
class Repeat:
    """Lines `start` to `end` of an output, which equal the lines of `source` from `source_start` on.

    `source` is an earlier text in the context, or None if the lines occur higher up in this same output.
    """

    start: int
    end: int
    source: SourceText | None
    source_start: int

    @property
    def source_end(self) -> int:
        return self.end + self.shift

    @property
    def shift(self) -> int:
        """What to add to a line's index to get its index in the source."""
        return self.source_start - self.start


def line_numbering(sheet: Sheet, segment: Segment) -> list[NumberedRun]:
    """Return the runs of line numbers that a segment was printed with; none if its command prints no numbers.

    A last, empty run marks the segment's end. The result is cached in the sheet.
    """
    if not segment.command.numbers_lines:
        return []
    if segment.start not in sheet.numbering:
        runs = numbered_runs(sheet.lines[segment.start : segment.end], segment.start)
        sheet.numbering[segment.start] = [*runs, NumberedRun(segment.end, None)]
    return sheet.numbering[segment.start]


def combined_numbering(sheet: Sheet, segments: list[Segment]) -> list[NumberedRun]:
    """Return the runs of printed line numbers of several segments, as one list."""
    runs = []
    for segment in segments:
        runs += line_numbering(sheet, segment)
    return runs


def is_arrow_numbered(sheet: Sheet, segment: Segment) -> bool:
    """Return whether this is a file read in the form ` 12→text`, where the number counts as part of the line."""
    return segment.command.tool.reads_file and "→" in sheet.original and bool(_ARROW.search(sheet.original))


def comparable_lines(sheet: Sheet, segment: Segment) -> list[str]:
    """Return the text by which each line of the segment is compared with earlier ones.

    That is the line without any path or line number before it. In a file, a carriage return at its end counts too.
    """
    lines = sheet.lines[segment.start : segment.end]
    if segment.command.kind == CommandKind.READ and "\r" in sheet.original:
        ends = sheet.ends[segment.start : segment.end]
        lines = [line + end.rstrip("\n") for line, end in zip(lines, ends, strict=True)]
    if not segment.command.numbers_lines or not lines:
        return lines
    if segment.command.tool.reads_file or segment.command.tool.changes_file:
        return READER_NUMBER.sub("", "\n".join(lines)).split("\n")
    return without_line_numbers(lines)


class RepeatFinder:
    """Finds the runs of lines in one segment that the agent has already seen. Line indexes are those of the sheet."""

    def __init__(self, sheet: Sheet, segment: Segment, context: Context) -> None:
        """Prepare the segment's lines for comparing, and find the earlier texts that hold any of them."""
        self._sheet = sheet
        self._segment = segment
        # The text of each line. It is padded at the front, so that the sheet's indexes apply.
        self.texts = [_UNMATCHABLE] * segment.start + comparable_lines(sheet, segment)
        # The same, but a line that no pointer may replace matches nothing.
        self._matchable = self.texts.copy()
        for i in self._irreplaceable_lines():
            self._matchable[i] = _UNMATCHABLE
        possible_starts = filter(_can_start_repeat, set(self._matchable[segment.start :]))
        self._source_texts = _source_texts_by_line(set(possible_starts), context)
        # Lines higher up in this output can be sources too, beginning with any files that it has shown.
        self._visible_above: dict[str, list[int]] = {}  # the indexes of each such line
        self._file_segments = _files_above(sheet, segment)
        for file in self._file_segments:
            self._matchable[file.start : file.end] = comparable_lines(sheet, file)
            for i in sheet.remaining_lines(file):
                self.add_source_line(i)

    def _irreplaceable_lines(self) -> Iterator[int]:
        """Yield the lines that no pointer may replace: protected ones, and those that an earlier step changed."""
        sheet = self._sheet
        for i in range(self._segment.start, self._segment.end):
            is_removed_text = sheet.removed[i] and self.texts[i]  # a removed blank line may still be in a repeat
            if is_removed_text or sheet.protected[i] or i in sheet.rewritten or i in sheet.markers:
                yield i

    @cached_property
    def numbering(self) -> list[NumberedRun]:
        """How the segment and the files above it are numbered."""
        return combined_numbering(self._sheet, [*self._file_segments, self._segment])

    def may_have_repeats(self) -> bool:
        """Return whether any line is also in the context, or occurs twice here. If not, there can be no repeat."""
        long_lines = [line for line in self._matchable if len(line) >= _MIN_START_CHARS]
        has_duplicates = len(set(long_lines)) < len(long_lines)
        return bool(self._source_texts) or has_duplicates

    def add_source_line(self, i: int) -> None:
        """Record that line `i` stays visible, so that later lines may point to it."""
        if _can_start_repeat(self._matchable[i]):
            self._visible_above.setdefault(self._matchable[i], []).append(i)

    def longest_repeat(self, i: int, previous: Repeat | None) -> Repeat | None:
        """Return the longest run of lines from index `i` that the agent has already seen, or None.

        Three kinds of source are tried, and the first wins a tie: the source of the `previous` repeat at the same
        offset, other texts in the context, and the lines above in this output.
        """
        line = self._matchable[i]
        if line == _UNMATCHABLE:
            return None
        candidates = []
        if previous and previous.source:
            same_offset = i + previous.shift
            if previous.source.line(same_offset) == line:
                candidates.append(self._extend_match(i, previous.source, [same_offset]))
        for source in self._source_texts.get(line, ()):
            candidates.append(self._extend_match(i, source, source.line_indexes[line][-_MAX_CANDIDATES:]))
        if line in self._visible_above:
            candidates.append(self._extend_match(i, None, self._visible_above[line][-_MAX_CANDIDATES:]))
        return max(candidates, key=lambda repeat: repeat.end) if candidates else None

    def _extend_match(self, start: int, source: SourceText | None, source_starts: Sequence[int]) -> Repeat:
        """Return the repeat that starts at line `start`, extended for as long as the lines stay equal.

        Its first line occurs at the indexes `source_starts` of `source`, or of this output if `source` is None. The
        agent will search for that line and may find any occurrence, so the lines after each one have to be equal.
        """
        source_lines = source.lines if source else self._matchable
        source_end = len(source_lines) if source else start  # within this output, the source has to lie above
        latest_start = source_starts[-1]
        length = min(self._max_length_from(start), source_end - latest_start)
        for source_start in source_starts:
            length = self._count_equal_lines(start, source_lines, source_start, limit=length)
        end = start + length
        while end - 1 > start and not self._matchable[end - 1].strip():  # leave out blank lines at the end
            end -= 1
        return Repeat(start, end, source, latest_start)

    def _count_equal_lines(self, start: int, source_lines: list[str], source_start: int, limit: int) -> int:
        """Count how many lines from `start` equal those of `source_lines` from `source_start`, up to `limit`.

        The caller has already compared the first line.
        """
        count = 1
        while count < limit:
            line = self._matchable[start + count]
            if line == _UNMATCHABLE or line != source_lines[source_start + count]:
                break
            count += 1
        return count

    def _max_length_from(self, start: int) -> int:
        """Return the most lines that a repeat from `start` may have.

        A marker gives line numbers as one range, so in numbered output a repeat ends where the numbers jump.
        """
        if not self._segment.command.numbers_lines:
            return self._segment.end - start
        next_run = bisect_right(self.numbering, start, key=lambda run: run.start)
        return self.numbering[next_run].start - start


def _files_above(sheet: Sheet, segment: Segment) -> list[Segment]:
    """Return the earlier segments of this output that show a file and start not far above `segment`.

    A file's lines stay unchanged, so pointers may refer to them.
    """
    above = [other for other in sheet.segments if segment.start - _LINES_ABOVE <= other.start < segment.start]
    return [other for other in above if other.command.shows_files and not other.command.searches]


def _can_start_repeat(line: str) -> bool:
    """Return whether a repeat may start at this line: it is not too short, and the agent has seen it."""
    return len(line.strip()) >= _MIN_START_CHARS and not line.startswith(UNSEEN)


def _source_texts_by_line(lines: set[str], context: Context) -> dict[str, list[SourceText]]:
    """Map each of these lines to the latest few texts in the context that hold it, newest first.

    A marker names its source by a command or a file, and the agent takes that to mean the latest text of that name.
    So older texts of the same name are left out.
    """
    wanted = set(lines)  # those that don't have enough sources yet
    found: dict[str, dict[str, SourceText]] = {}  # by line, and then by the name that a marker would give
    for entry in reversed(context.entries):
        if not wanted:
            break
        source = context.source_text(entry)
        if source.distinct_lines.isdisjoint(wanted):
            continue
        name = markers.name_of(entry)
        for line in wanted & source.distinct_lines:
            sources = found.setdefault(line, {})
            # A text with no name can be meant only if it is the latest that holds the line.
            is_ambiguous = name in sources or (name == markers.UNNAMED and sources)
            if not is_ambiguous:
                sources[name] = source
            if len(sources) == _MAX_CANDIDATES:
                wanted.remove(line)
    return {line: list(sources.values()) for line, sources in found.items()}
