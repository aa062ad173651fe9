"""The one record of a pass: each line of the original, and what became of it."""

from __future__ import annotations

import re
from itertools import groupby

from tersely.output.patterns import utf8

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.output.command import Command

DIAGNOSTIC, EXPLANATION = 2, 1  # the levels of `Sheet.guard`

_HIDDEN_LINES, _HIDDEN_CHARS = 2000, 50_000
_BREAK = re.compile(r"(\r*+\n|\r++)")


def split_lines(text: str) -> tuple[list[str], list[str]]:
    """Lines and what ends each. Stored verdicts count lines this way, so it must not change."""
    if "\r" in text:
        parts = _BREAK.split(text)
        lines, ends = parts[::2], parts[1::2]
    else:
        lines = text.split("\n")
        ends = ["\n"] * (len(lines) - 1)
    if lines[-1]:
        ends.append("")
    else:
        lines.pop()
    return lines, ends


class Verdict:
    """Why lines are gone. Lines that share one Verdict share one marker."""

    __slots__ = ("reason", "rule", "step")

    def __init__(self, step: str, reason: str, rule: str = "") -> None:
        self.step = step  # screen, echo, rule, repeat (of earlier text), fold (of this output's), layout or limit
        self.reason = reason
        self.rule = rule


class Segment:
    """The lines that one command printed. A terminal's screen can hold several."""

    __slots__ = ("command", "end", "start")

    def __init__(self, start: int, end: int, command: Command) -> None:
        self.start, self.end, self.command = start, end, command


class Sheet:
    def __init__(self, original: str) -> None:
        self.original = original
        self.lines, self.ends = split_lines(original)  # `lines` becomes what a screen would show
        self.gone: list[Verdict | None] = [None] * len(self.lines)
        self.guard = bytearray(len(self.lines))  # nonzero for lines that no rule may remove
        self.diagnosed = False  # whether any line is guarded
        self.has_returns = "\r" in original
        self.rewritten: dict[int, str] = {}  # the same content in another form
        self.markers: dict[int, str] = {}  # bracketed notes, each printed before its line
        self.wrapped: set[int] = set()  # lines that a terminal broke off the line before
        self.in_json = False  # a document has begun, perhaps in an earlier piece
        self.succeeded = self.failed = False  # as far as the exit status tells
        self.written: list[str] = []  # the agent's own recent text: commands, edits and reasoning
        self.segments: list[Segment] = []
        self._probes: list[bytes] | None = None
        self._unwrapped: list[bytes] | None = None

    @property
    def probes(self) -> list[bytes]:
        """Each line as patterns see it."""
        if self._probes is None:
            self._probes = list(map(bytes.rstrip, utf8("\n".join(self.lines)).split(b"\n")))[: len(self.lines)]
        return self._probes

    def unwrapped(self) -> list[bytes]:
        """The probes, each with the rest of its line joined on."""
        if not self.wrapped:
            return self.probes
        if self._unwrapped is None:
            self._unwrapped = whole = self.probes.copy()
            for i in sorted(self.wrapped, reverse=True):
                whole[i - 1] += whole[i][:2000]
        return self._unwrapped

    def left(self, segment: Segment) -> list[int]:
        gone = self.gone
        return [i for i in range(segment.start, segment.end) if gone[i] is None]

    def drop(self, start: int, end: int, verdict: Verdict) -> None:
        self.gone[start:end] = [verdict] * (end - start)

    def text_of(self, numbers: list[int]) -> str:
        return "\n".join([self.lines[i] for i in numbers]) + "\n"

    def runs(self, numbers: list[int], group_of: dict[int, str]) -> list[tuple[str, list[int]]]:
        """Neighbouring lines of one group that are still as they were."""
        chosen = [i for i in numbers if i in group_of and i not in self.rewritten and i not in self.wrapped]
        runs = groupby(enumerate(chosen), lambda pair: (pair[1] - pair[0], group_of[pair[1]]))
        return [(group, [i for _, i in run]) for (_, group), run in runs]

    def steps(self) -> set[str]:
        return {verdict.step for verdict in set(self.gone) if verdict}

    def hidden(self) -> str:
        """The last of the lines that rules removed."""
        pairs = zip(self.lines[-_HIDDEN_LINES:], self.gone[-_HIDDEN_LINES:], strict=True)
        return "\n".join([line for line, verdict in pairs if verdict and verdict.rule])[-_HIDDEN_CHARS:]

    def spans(self) -> list[tuple[int, int, str, str, str]]:
        """Each run of lines that one verdict removed: its first line, the one past its last, and the verdict."""
        spans, start = [], 0
        current: Verdict | None = None
        for i, verdict in enumerate([*self.gone, None]):
            if verdict is not current:
                if current:
                    spans.append((start, i, current.step, current.reason, current.rule))
                start, current = i, verdict
        return spans
