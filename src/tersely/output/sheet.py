"""The one record of a pass: each line of the original, and what became of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from tersely.output.command import Command
from tersely.output.context import NumberedRun
from tersely.output.diagnostics import Diagnostic
from tersely.output.odd import Oddity, odd_lines
from tersely.output.patterns import utf8

_HIDDEN_LINES = 2000
_HIDDEN_CHARS = 50_000
_UNWRAPPED_BYTES = 2000
_BREAK = re.compile(r"(\r*+\n|\r++)")


class Protection(IntEnum):
    NONE = 0
    EXPLANATION = 1  # a line that belongs to an error
    ERROR = 2


class Step(StrEnum):
    SCREEN = "screen"
    ECHO = "echo"
    RULE = "rule"
    REPEAT = "repeat"  # of earlier text
    FOLD = "fold"  # of this output's own text
    GROUP = "group"  # diagnostics with one cause
    TABLE = "table"
    JSON = "json"
    LAYOUT = "layout"
    LIMIT = "limit"


@dataclass(frozen=True)
class Verdict:
    """Why a line was removed: by which step, in what words for the marker, and by which rule, if any."""

    step: Step
    reason: str
    rule: str = ""
    counted: bool = False  # the reason names what each line is, as "passed tests" does


class Span(NamedTuple):
    """Neighbouring lines that are gone for one reason."""

    start: int
    end: int
    step: str
    reason: str
    rule: str


class Run(NamedTuple):
    """Neighbouring lines of one group, such as the hits in one file."""

    group: str
    lines: list[int]


@dataclass(frozen=True)
class Segment:
    """The lines that one command printed, from index `start` up to `end`.

    The output of a compound command, or a terminal's screen, can hold several segments.
    """

    start: int
    end: int
    command: Command


def split_lines(text: str) -> tuple[list[str], list[str]]:
    """Split a text into a list of its lines and a list of their line endings. A bare carriage return ends a line.

    The store refers to removed lines by these indexes, so the way of splitting must not change.
    """
    if "\r" in text:
        parts = _BREAK.split(text)
        lines = parts[::2]
        ends = parts[1::2]
    else:
        lines = text.split("\n")
        ends = ["\n"] * (len(lines) - 1)
    if lines[-1]:  # the last line has no line ending
        ends.append("")
    else:  # the split left an empty string after the last line ending
        lines.pop()
    return lines, ends


class Sheet:
    """The working state of one output: its lines, and what the compression steps have decided for each.

    Steps refer to a line by its index. They remove it by setting `removed[index]`, or change it by setting
    `rewritten[index]`. `render` then builds the final text.
    """

    def __init__(self, original: str) -> None:
        self.original = original
        self.lines, self.ends = split_lines(original)  # `lines` becomes what a screen would show
        self.segments: list[Segment] = []
        self.removed: list[Verdict | None] = [None] * len(self.lines)  # why each line was removed; None if it stays
        self.protected = bytearray(len(self.lines))  # a Protection for each line
        self.rewritten: dict[int, str] = {}  # the same content in another form
        self.markers: dict[int, str] = {}  # notes that replace removed lines, by the index of the first one
        self.notices: dict[int, str] = {}  # notes of lines deleted since an earlier read, by the line that follows
        self.diagnostics: list[Diagnostic] = []
        self.quoted: set[int] = set()  # lines that must stay whole, as the agent finds a pointer's source by them
        self.wrapped: set[int] = set()  # lines that a terminal broke off the line before
        self.shortened = False  # a table gives clocks or meters as a range
        self.succeeded = False  # as far as the exit status tells
        self.failed = False
        self.in_json = False  # a document has begun, perhaps in an earlier piece
        self.numbering: dict[int, list[NumberedRun]] = {}  # by the start of a segment, once it has been read
        self._odd_by_segment: dict[int, dict[int, Oddity]] = {}

    @property
    def diagnosed(self) -> bool:
        """Whether any line reports or explains a failure."""
        return self.protected.count(Protection.NONE) < len(self.protected)

    @cached_property
    def encoded(self) -> list[bytes]:
        """Each line as patterns see it: UTF-8, with no trailing space."""
        if not self.lines:
            return []
        lines = utf8("\n".join(self.lines)).split(b"\n")
        return list(map(bytes.rstrip, lines))

    def unwrapped(self) -> list[bytes]:
        """Return the encoded lines, with each line that a terminal wrapped put together again at its first index."""
        return self._unwrapped if self.wrapped else self.encoded

    @cached_property
    def _unwrapped(self) -> list[bytes]:
        """The encoded lines, with the text of each wrapped continuation appended to the line above it.

        Working from the bottom up makes this hold for lines that wrap more than once.
        """
        whole = self.encoded.copy()
        for i in sorted(self.wrapped, reverse=True):
            whole[i - 1] += whole[i][:_UNWRAPPED_BYTES]
        return whole

    def odd_lines_of(self, segment: Segment) -> Mapping[int, Oddity]:
        """Return the segment's lines that stand out from their neighbours, by index, each with the reason.

        No rule or limit may remove them. The result is cached.
        """
        if segment.start not in self._odd_by_segment:
            printed = self._printed_lines(segment)
            found = odd_lines([self.lines[i] for i in printed])
            # Turn positions in `printed` back into indexes of the sheet.
            self._odd_by_segment[segment.start] = {printed[position]: oddity for position, oddity in found.items()}
        return self._odd_by_segment[segment.start]

    def _printed_lines(self, segment: Segment) -> list[int]:
        """Return the lines that the command itself printed, removed or not.

        Echoes, padding, redrawn frames and wrapped ends come from the terminal, and are left out.
        """
        printed = []
        for i in range(segment.start, segment.end):
            verdict = self.removed[i]
            is_of_the_terminal = verdict is not None and verdict.step in (Step.SCREEN, Step.ECHO)
            if not is_of_the_terminal and i not in self.wrapped:
                printed.append(i)
        return printed

    def remaining_lines(self, segment: Segment) -> list[int]:
        """Return the indexes of the segment's remaining lines: those that no step has removed."""
        removed = self.removed
        return [i for i in range(segment.start, segment.end) if removed[i] is None]

    def stretches(self, segment: Segment) -> list[list[int]]:
        """Return the indexes of the lines that no step has removed or rewritten, split into groups.

        A new group starts at each marker, notice or rewritten line.
        """
        stretches: list[list[int]] = []
        stretch: list[int] = []
        for i in range(segment.start, segment.end):
            is_rewritten = i in self.rewritten
            if stretch and (is_rewritten or i in self.markers or i in self.notices):
                stretches.append(stretch)
                stretch = []
            if self.removed[i] is None and not is_rewritten:
                stretch.append(i)
        if stretch:
            stretches.append(stretch)
        return stretches

    def runs(self, indexes: list[int], group_of: Mapping[int, str]) -> list[Run]:
        """Split the lines at `indexes` into runs of consecutive lines that have the same group.

        `group_of` maps a line to its group, such as the file of a search hit. Lines that have no group, or are
        rewritten or wrapped, are skipped. A notice starts a new run.
        """
        runs: list[Run] = []
        for i in indexes:
            if i not in group_of or i in self.rewritten or i in self.wrapped:
                continue
            follows_its_group = bool(runs) and runs[-1].group == group_of[i] and runs[-1].lines[-1] == i - 1
            if follows_its_group and i not in self.notices:
                runs[-1].lines.append(i)
            else:
                runs.append(Run(group_of[i], [i]))
        return runs

    def drop(self, indexes: Iterable[int], verdict: Verdict) -> None:
        """Mark these lines as removed, with `verdict` as the reason."""
        for i in indexes:
            self.removed[i] = verdict

    def merge_lines(self, indexes: list[int], text: str, verdict: Verdict) -> None:
        """Replace these lines by `text`: rewrite the first, and remove the others with this verdict."""
        self.rewritten[indexes[0]] = text
        self.drop(indexes[1:], verdict)

    def text_of(self, indexes: Iterable[int]) -> str:
        """Return the lines at these indexes as one text."""
        return "\n".join([self.lines[i] for i in indexes]) + "\n"

    def hidden(self) -> str:
        """Return the text of the lines that rules removed; of a long output, only the last of them."""
        latest = zip(self.lines[-_HIDDEN_LINES:], self.removed[-_HIDDEN_LINES:], strict=True)
        removed = [line for line, verdict in latest if verdict and verdict.rule]
        return "\n".join(removed)[-_HIDDEN_CHARS:]

    def spans(self) -> list[Span]:
        """Return the removed lines as spans: one for each run of consecutive lines with the same verdict."""
        spans = []
        start = 0
        for verdict, run in groupby(self.removed):
            end = start + len(list(run))
            if verdict:
                spans.append(Span(start, end, str(verdict.step), verdict.reason, verdict.rule))
            start = end
        return spans
