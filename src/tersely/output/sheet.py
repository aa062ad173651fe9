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
    """Why a line is gone."""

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
    """The lines that one command printed. A compound command or a terminal's screen can hold several."""

    start: int
    end: int
    command: Command


def split_lines(text: str) -> tuple[list[str], list[str]]:
    """Split a text into its lines and their line endings.

    Stored verdicts count lines this way, so it must not change.
    """
    if "\r" in text:
        parts = _BREAK.split(text)
        lines = parts[::2]
        ends = parts[1::2]
    else:
        lines = text.split("\n")
        ends = ["\n"] * (len(lines) - 1)
    if lines[-1]:
        ends.append("")
    else:
        lines.pop()
    return lines, ends


class Sheet:
    """An output's lines. Steps write their decisions here, and `render` reads them once."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.lines, self.ends = split_lines(original)  # `lines` becomes what a screen would show
        self.segments: list[Segment] = []
        self.gone: list[Verdict | None] = [None] * len(self.lines)
        self.protected = bytearray(len(self.lines))  # a Protection for each line
        self.rewritten: dict[int, str] = {}  # the same content in another form
        self.markers: dict[int, str] = {}  # what stands for lines that are gone, printed before the first of them
        self.notices: dict[int, str] = {}  # what is no longer in a file, printed before the line that follows
        self.diagnostics: list[Diagnostic] = []
        self.quoted: set[int] = set()  # lines by which the agent finds the place of a pointer
        self.wrapped: set[int] = set()  # lines that a terminal broke off the line before
        self.shortened = False  # a table gives clocks or meters as a range
        self.succeeded = False  # as far as the exit status tells
        self.failed = False
        self.in_json = False  # a document has begun, perhaps in an earlier piece
        self.numbering: dict[int, list[NumberedRun]] = {}  # by the start of a segment, once it has been read
        self._odd: dict[int, dict[int, Oddity]] = {}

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
        """Return the encoded lines, each with the rest that a terminal wrapped onto the next rows joined to it."""
        return self._unwrapped if self.wrapped else self.encoded

    @cached_property
    def _unwrapped(self) -> list[bytes]:
        """The encoded lines with each wrapped one added to the line above, from the bottom up."""
        whole = self.encoded.copy()
        for i in sorted(self.wrapped, reverse=True):
            whole[i - 1] += whole[i][:_UNWRAPPED_BYTES]
        return whole

    def odd(self, segment: Segment) -> Mapping[int, Oddity]:
        """Return the segment's lines that stand out from their neighbours. No rule or limit may remove them."""
        if segment.start not in self._odd:
            printed = self._printed_lines(segment)
            found = odd_lines([self.lines[i] for i in printed])
            self._odd[segment.start] = {printed[n]: oddity for n, oddity in found.items()}
        return self._odd[segment.start]

    def _printed_lines(self, segment: Segment) -> list[int]:
        """Return the lines that the command itself printed, removed or not.

        Echoes, padding, redrawn frames and wrapped ends come from the terminal, and are left out.
        """
        printed = []
        for i in range(segment.start, segment.end):
            verdict = self.gone[i]
            is_of_the_terminal = verdict is not None and verdict.step in (Step.SCREEN, Step.ECHO)
            if not is_of_the_terminal and i not in self.wrapped:
                printed.append(i)
        return printed

    def left(self, segment: Segment) -> list[int]:
        """Return the numbers of the segment's lines that no step has removed."""
        gone = self.gone
        return [i for i in range(segment.start, segment.end) if gone[i] is None]

    def stretches(self, segment: Segment) -> list[list[int]]:
        """Return the lines that no step has changed yet, in runs that no marker or rewritten line interrupts."""
        stretches: list[list[int]] = []
        stretch: list[int] = []
        for i in range(segment.start, segment.end):
            is_rewritten = i in self.rewritten
            if stretch and (is_rewritten or i in self.markers or i in self.notices):
                stretches.append(stretch)
                stretch = []
            if self.gone[i] is None and not is_rewritten:
                stretch.append(i)
        return [*stretches, stretch] if stretch else stretches

    def runs(self, numbers: list[int], group_of: Mapping[int, str]) -> list[Run]:
        """Return each run of consecutive lines that `group_of` puts in one group.

        Only the given line `numbers` count, and of those none that is rewritten or wrapped. A notice ends a run.
        """
        runs: list[Run] = []
        for i in numbers:
            if i not in group_of or i in self.rewritten or i in self.wrapped:
                continue
            follows_its_group = bool(runs) and runs[-1].group == group_of[i] and runs[-1].lines[-1] == i - 1
            if follows_its_group and i not in self.notices:
                runs[-1].lines.append(i)
            else:
                runs.append(Run(group_of[i], [i]))
        return runs

    def drop(self, numbers: Iterable[int], verdict: Verdict) -> None:
        for i in numbers:
            self.gone[i] = verdict

    def join(self, numbers: list[int], text: str, verdict: Verdict) -> None:
        """Replace these lines by `text`: rewrite the first, and remove the others with this verdict."""
        self.rewritten[numbers[0]] = text
        self.drop(numbers[1:], verdict)

    def text_of(self, numbers: Iterable[int]) -> str:
        return "\n".join([self.lines[i] for i in numbers]) + "\n"

    def hidden(self) -> str:
        """Return the text of the lines that rules removed; of a long output, only the last of them."""
        latest = zip(self.lines[-_HIDDEN_LINES:], self.gone[-_HIDDEN_LINES:], strict=True)
        removed = [line for line, verdict in latest if verdict and verdict.rule]
        return "\n".join(removed)[-_HIDDEN_CHARS:]

    def spans(self) -> list[Span]:
        """Return each run of lines that one verdict removed."""
        spans = []
        start = 0
        for verdict, run in groupby(self.gone):
            end = start + len(list(run))
            if verdict:
                spans.append(Span(start, end, str(verdict.step), verdict.reason, verdict.rule))
            start = end
        return spans
