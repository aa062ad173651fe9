"""Bring an original back, whole or in part, and say which rules had removed what was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tersely.output.command import Command
from tersely.output.escapes import without_escapes
from tersely.output.patterns import compiled, utf8
from tersely.output.sheet import split_lines
from tersely.rules.task import Complaint
from tersely.store.originals import Output, Part
from tersely.support.errors import RecallError
from tersely.support.projects import is_within, project_of

_TRACED_LINES = 5000  # of each rule
_NO_LAST_LINE = 10**15
_LINE_NUMBER = re.compile(r"[0-9]{1,14}")


@dataclass(frozen=True)
class _Page:
    """The lines of one part of an output."""

    part: Part
    lines: list[str]
    ends: list[str]
    before: int  # how many lines the earlier parts have

    def number_of(self, i: int) -> int:
        """The number of the page's line `i` in the whole output, counted from 1."""
        return self.before + i + 1

    def removed_by_rules(self) -> Iterator[tuple[int, str]]:
        """The index of each line with text that a rule removed, and the rule's name."""
        for span in self.part.spans:
            if span.rule:
                yield from ((i, span.rule) for i in range(span.start, span.end) if self.lines[i].strip())


class _LinesByRule(dict[str, list[str]]):
    def add(self, rule: str, line: str) -> None:
        """Note a line under a rule's name, without colours, unless the rule has enough of them."""
        lines = self.setdefault(rule, [])
        if len(lines) < _TRACED_LINES:
            lines.append(without_escapes(line))


class Removal(NamedTuple):
    number: int  # counted from 1
    step: str
    reason: str
    rule: str
    text: str


class Request:
    """What `tersely show` is asked for: all of an output, a range of its lines, or those that match a pattern."""

    def __init__(self, id: str, lines: str | None = None, grep: str | None = None, conversation: str = "") -> None:
        """`conversation` is the host's id for the one that asks, whose own outputs it may read from any folder."""
        self.id = id
        self.partial = lines is not None or grep is not None
        self._conversation = conversation
        self._numbers = _line_range(lines or ":")
        try:
            self._pattern = compiled(grep) if grep else None
        except ValueError as error:
            raise RecallError(f"--grep {grep!r} is not a valid pattern: {error}") from None

    def check(self, output: Output, project: str, session: str = "") -> None:
        """Raise unless the output was made in this project, or by the session or conversation that asks."""
        is_of_conversation = bool(self._conversation) and self._conversation in output.session
        if output.session == session or is_of_conversation or is_within(project, output.project):
            return
        if project != project_of(output.project):  # an earlier release took a worktree for a project of its own
            raise RecallError(f"output {self.id} belongs to another project; run this where that output was made")

    def read(self, parts: Iterable[Part]) -> Iterator[str]:
        """The text that was asked for, piece by piece. Search hits come with their line numbers."""
        if not self.partial:
            yield from (part.original for part in parts)
            return
        for page in _pages(parts):
            if self._pattern:
                yield "".join(f"{page.number_of(i)}:{page.lines[i]}\n" for i in self._chosen(page))
            else:
                yield "".join(page.lines[i] + page.ends[i] for i in self._chosen(page))

    def complaints(self, parts: Iterable[Part]) -> list[Complaint]:
        """A complaint against each rule that had removed a line which was asked for."""
        if not self.partial:  # no line's number matters then, so parts that lost nothing needn't be read
            parts = (part for part in parts if part.spans)
        removed = _LinesByRule()
        wanted = _LinesByRule()
        for page in _pages(parts):
            asked = set(self._chosen(page)) if self.partial else set()
            for i, rule in page.removed_by_rules():
                removed.add(rule, page.lines[i])
                if i in asked:
                    wanted.add(rule, page.lines[i])
        blamed = wanted if self.partial else removed
        return [Complaint(rule, removed[rule], wanted.get(rule, [])) for rule in blamed]

    def _chosen(self, page: _Page) -> Iterable[int]:
        """The indexes of the page's lines that were asked for."""
        first_number = page.number_of(0)
        start = max(self._numbers.start - first_number, 0)
        stop = min(self._numbers.stop - first_number, len(page.lines))
        if not self._pattern:
            return range(start, stop)
        return [i for i in range(start, stop) if self._pattern.search(_searchable(page.lines[i]))]


def request_in(command: Command) -> list[str] | None:
    """The arguments of the `tersely show` that the command runs, however it spells the program."""
    for simple in command.simples:
        if simple.program == "tersely" and simple.words[1:2] == ["show"]:
            return list(simple.words[2:])
    return None


def removals(parts: Iterable[Part]) -> Iterator[Removal]:
    """Each line that an output lost, with the reason."""
    for page in _pages(parts):
        for span in page.part.spans:
            for i in range(span.start, span.end):
                yield Removal(page.number_of(i), span.step, span.reason, span.rule, without_escapes(page.lines[i]))


def _pages(parts: Iterable[Part]) -> Iterator[_Page]:
    """Each part of an output as lines, with the count of those before it."""
    before = 0
    for part in parts:
        lines, ends = split_lines(part.original)
        yield _Page(part, lines, ends, before)
        before += len(lines) - ends.count("")  # a last line with no end goes on in the next part


def _searchable(line: str) -> str:
    """A line as a pattern is tried on it: without colours, and as valid Unicode."""
    return utf8(without_escapes(line)).decode()


def _line_range(text: str) -> range:
    """The line numbers that `A:B`, `A-B`, `A:`, `:B` or `A` names."""
    first, separator, last = text.replace("-", ":").partition(":")
    if not separator:
        last = first
    for number in filter(None, (first, last)):
        if not _LINE_NUMBER.fullmatch(number) or int(number) == 0:
            raise RecallError(f"--lines takes A:B, counted from 1, not {text!r}")
    numbers = range(int(first or 1), int(last or _NO_LAST_LINE) + 1)
    if not numbers:
        raise RecallError(f"--lines {text} ends before it starts")
    return numbers
