"""Reads a stored original output, whole or in part, and finds the rules that had removed the requested lines."""

from __future__ import annotations

import re
from collections import defaultdict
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

_MAX_LINES_PER_RULE = 5000  # in one complaint
_NO_LAST_LINE = 10**15
_LINE_NUMBER = re.compile(r"[0-9]{1,14}")


@dataclass(frozen=True)
class _SplitPart:
    """One stored part of an output, split into lines. A streamed output has several parts."""

    part: Part
    lines: list[str]
    line_endings: list[str]
    lines_before: int  # how many lines the earlier parts have

    def line_number(self, index: int) -> int:
        """Convert an index into `lines` to a line number in the whole output, counted from 1."""
        return self.lines_before + index + 1

    def removed_by_rules(self) -> Iterator[tuple[int, str]]:
        """Yield the index of each non-blank line that a rule removed, with the rule's name."""
        for span in self.part.spans:
            if not span.rule:  # a built-in step removed these lines
                continue
            for index in range(span.start, span.end):
                if self.lines[index].strip():
                    yield index, span.rule


class Removal(NamedTuple):
    """One line that compression removed. The CLI prints these fields by name as JSON."""

    number: int  # counted from 1
    step: str
    reason: str
    rule: str  # empty unless a rule removed it
    text: str


class RecallRequest:
    """What `tersely show` is asked for: all of an output, a range of its lines, or those that match a pattern."""

    def __init__(self, id: str, lines: str | None = None, grep: str | None = None, conversation: str = "") -> None:
        """Parse the `--lines` and `--grep` options, and raise RecallError if one is invalid.

        `conversation` is the host's id for the conversation that asks. It may read its own outputs from any folder.
        """
        self.id = id
        self.partial = lines is not None or grep is not None
        self._conversation = conversation
        self._line_numbers = _parse_line_range(lines or ":")  # ":" means all lines
        try:
            self._pattern = compiled(grep) if grep else None
        except ValueError as error:
            raise RecallError(f"--grep {grep!r} is not a valid pattern: {error}") from None

    def check_access(self, output: Output, project: str, session: str = "") -> None:
        """Raise RecallError unless the output was made in this project, or by the session or conversation that asks."""
        # The key of a host's session contains the host's id for the conversation.
        is_same_conversation = bool(self._conversation) and self._conversation in output.session
        if output.session == session or is_same_conversation or is_within(project, output.project):
            return
        # Earlier releases stored a git worktree's own folder as the project, so resolve that before giving up.
        if project != project_of(output.project):
            raise RecallError(f"output {self.id} belongs to another project; run this where that output was made")

    def read(self, parts: Iterable[Part]) -> Iterator[str]:
        """Yield the requested text of each part of an output. Lines found by `--grep` start with their numbers."""
        if not self.partial:
            yield from (part.original for part in parts)
            return
        for split in _split_parts(parts):
            indexes = self._requested_indexes(split)
            if self._pattern:
                yield "".join(f"{split.line_number(index)}:{split.lines[index]}\n" for index in indexes)
            else:
                yield "".join(split.lines[index] + split.line_endings[index] for index in indexes)

    def complaints(self, parts: Iterable[Part]) -> list[Complaint]:
        """Return a complaint against each rule that had removed a line which the agent is now asking for."""
        if not self.partial:  # line numbers don't matter then, so skip the parts from which nothing was removed
            parts = (part for part in parts if part.spans)
        removed_by_rule: dict[str, list[str]] = defaultdict(list)
        requested_by_rule: dict[str, list[str]] = defaultdict(list)  # those that `--lines` or `--grep` picked
        for split in _split_parts(parts):
            requested = set(self._requested_indexes(split)) if self.partial else set()
            for index, rule in split.removed_by_rules():
                _append_unless_full(removed_by_rule[rule], split.lines[index])
                if index in requested:
                    _append_unless_full(requested_by_rule[rule], split.lines[index])
        # A request for the whole output blames every rule that removed anything.
        blamed_rules = list(requested_by_rule if self.partial else removed_by_rule)
        return [Complaint(rule, removed_by_rule[rule], requested_by_rule[rule]) for rule in blamed_rules]

    def _requested_indexes(self, split: _SplitPart) -> Iterable[int]:
        """Return the indexes of this part's lines that are within `--lines` and match `--grep`."""
        # Convert the range from line numbers in the whole output to indexes into this part.
        first_line_number = split.line_number(0)
        start = max(self._line_numbers.start - first_line_number, 0)
        stop = min(self._line_numbers.stop - first_line_number, len(split.lines))
        if not self._pattern:
            return range(start, stop)
        return [index for index in range(start, stop) if self._pattern.search(_searchable(split.lines[index]))]


def show_arguments_in(command: Command) -> list[str] | None:
    """Return the arguments that follow `tersely show` in a shell command, or None if it doesn't run that."""
    for invocation in command.stages:
        words = invocation.words
        if invocation.program == "tersely" and len(words) > 1 and words[1] == "show":
            return list(words[2:])
    return None


def removals(parts: Iterable[Part]) -> Iterator[Removal]:
    """Yield each line that compression removed from an output, with the reason."""
    for split in _split_parts(parts):
        for span in split.part.spans:  # each span is a run of removed lines
            for index in range(span.start, span.end):
                text = without_escapes(split.lines[index])
                yield Removal(split.line_number(index), span.step, span.reason, span.rule, text)


def _split_parts(parts: Iterable[Part]) -> Iterator[_SplitPart]:
    """Split each part of an output into lines, and count the lines that come before it."""
    lines_before = 0
    for part in parts:
        lines, line_endings = split_lines(part.original)
        yield _SplitPart(part, lines, line_endings, lines_before)
        unfinished_lines = line_endings.count("")  # a last line without an ending continues in the next part
        lines_before += len(lines) - unfinished_lines


def _append_unless_full(lines: list[str], line: str) -> None:
    """Append a line without its colour codes, unless the list already has as many lines as a complaint may hold."""
    if len(lines) < _MAX_LINES_PER_RULE:
        lines.append(without_escapes(line))


def _searchable(line: str) -> str:
    """Return a line without colour codes and as valid Unicode, ready to be matched against a pattern."""
    return utf8(without_escapes(line)).decode()


def _parse_line_range(text: str) -> range:
    """Parse `A:B`, `A-B`, `A:`, `:B` or `A` into a range of line numbers that includes both ends."""
    first, separator, last = text.replace("-", ":").partition(":")
    if not separator:  # a single line
        last = first
    for bound in (first, last):
        if not bound:  # an open end
            continue
        if not _LINE_NUMBER.fullmatch(bound) or int(bound) == 0:
            raise RecallError(f"--lines takes A:B, counted from 1, not {text!r}")
    first_number = int(first) if first else 1
    last_number = int(last) if last else _NO_LAST_LINE
    if last_number < first_number:
        raise RecallError(f"--lines {text} ends before it starts")
    return range(first_number, last_number + 1)
