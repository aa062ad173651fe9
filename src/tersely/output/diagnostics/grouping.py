"""Diagnostics that share a cause, so that what they have in common is said once. Each distinct error stays."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from tersely.output.diagnostics.finding import Diagnostic, explained_lines
from tersely.output.patterns import compiled
from tersely.output.prefixes import without_prefix
from tersely.output.recurring import CLOCK
from tersely.support.tokens import estimate

_MARKER_TOKENS = 20  # what a marker costs, with some to spare
_MAX_PERIOD = 60
_MIN_REPETITIONS = 2
_PERIODS_TRIED = 4
_SOURCES_TRIED = 6
_NAME_CHARS = 60
_CLOCK = re.compile(CLOCK)
_AT_PLACE = re.compile(
    r"(?P<file>[^\s:(]{1,300}\.\w+)"
    r"(?::(?P<line>\d+(?::\d+)?)|(?P<line_in_brackets>\(\d+,\d+\))): "  # a.c:3:7 or a.ts(3,7)
    r"(?P<message>.+)"
)
_FAILED_TEST = re.compile(r"FAILED (?P<file>[^\s:]+)::(?P<test>\S+) - (?P<message>.+)")  # pytest's summary
_WARNING = re.compile(r"(?i)warning\b")


@dataclass(frozen=True)
class SameMessage:
    """Lines with the same message at different places. The first line stays; `places` lists those of the others."""

    lines: list[int]
    places: str


@dataclass(frozen=True)
class SameCause:
    """Lines `start` to `end` of a failure, which equal the lines `source` of the earlier failure called `name`."""

    start: int
    end: int
    name: str
    source: range


@dataclass(frozen=True)
class Cycle:
    """Lines `start` to `end`, which repeat the block of `period` lines above them `times` more times."""

    start: int
    end: int
    period: int
    times: int


def group_by_cause(
    raw_lines: Sequence[str], diagnostics: Sequence[Diagnostic]
) -> list[SameMessage | SameCause | Cycle]:
    """Return the groups of repeated diagnostic lines that are worth replacing by a marker.

    There are three kinds: a block that loops, lines that two failures share, and one message at many places. The groups
    never overlap, and none refers to a line that another replaces.
    """
    lines = list(map(_split_log_prefix, raw_lines))
    taken: set[int] = set()  # the lines that a group replaces or refers to
    cycles = list(_find_cycles(lines, diagnostics))
    for cycle in cycles:
        taken.update(range(cycle.start - cycle.period, cycle.end))
    causes = list(_find_same_causes(lines, diagnostics, taken))
    for cause in causes:
        taken.update(range(cause.start, cause.end), cause.source)
    return [*cycles, *causes, *_find_same_messages(lines, diagnostics, taken)]


class _LogLine(NamedTuple):
    """A line in the form in which lines are compared: without the time in its log prefix."""

    origin: str  # its prefix with no time: the job or the service
    content: str


def _split_log_prefix(line: str) -> _LogLine:
    """Split a line into its log prefix and its content, and remove any time of day from the prefix."""
    content = without_prefix(line)
    prefix = line[: len(line) - len(content)]
    return _LogLine(_CLOCK.sub("", prefix) if prefix else "", content)


def _tokens_saved(lines: Sequence[_LogLine], marker_text: str = "") -> int:
    """Return the tokens saved by replacing these lines with a marker that holds `marker_text`. It may be negative."""
    return estimate("\n".join(line.content for line in lines)) - estimate(marker_text) - _MARKER_TOKENS


def _find_cycles(lines: list[_LogLine], diagnostics: Sequence[Diagnostic]) -> Iterator[Cycle]:
    """Yield each block of diagnostic lines that repeats at least twice more, as the frames of a recursion do."""
    seen_at: dict[_LogLine, list[int]] = defaultdict(list)
    last_cycle_end = 0
    for index in sorted(explained_lines(diagnostics)):
        line = lines[index]
        if index < last_cycle_end or not line.content:
            continue
        # If a cycle starts here, its length is the distance back to an earlier occurrence of this line.
        occurrences = seen_at[line][-_PERIODS_TRIED:]
        periods = [index - earlier for earlier in reversed(occurrences) if earlier >= last_cycle_end]
        seen_at[line].append(index)
        if cycle := _longest_cycle(lines, index, periods):
            last_cycle_end = cycle.end
            if _tokens_saved(lines[cycle.start : cycle.end]) > 0:
                yield cycle


def _longest_cycle(lines: list[_LogLine], start: int, periods: list[int]) -> Cycle | None:
    """Return the cycle from line `start` that reaches furthest, trying each block length in `periods`, or None."""
    cycles = []
    for period in periods:
        times = _count_repetitions(lines, start, period) if period <= _MAX_PERIOD else 0
        if times >= _MIN_REPETITIONS:
            cycles.append(Cycle(start, start + times * period, period, times))
    return max(cycles, key=lambda cycle: cycle.end) if cycles else None


def _count_repetitions(lines: list[_LogLine], start: int, period: int) -> int:
    """Count how many times the `period` lines above `start` are repeated from `start` on."""
    end = start
    while end < len(lines) and lines[end] == lines[end - period]:
        end += 1
    return (end - start) // period


@dataclass(frozen=True)
class _Failure:
    """One test's part of a report, or a traceback that stands alone, below its heading."""

    name: str  # empty if it would not say which failure is meant
    lines: range


def _find_failures(lines: list[_LogLine], diagnostics: Sequence[Diagnostic]) -> list[_Failure]:
    """Return each failed test and each traceback outside a test, with a name by which a marker can refer to it.

    The name is empty where it would fit more than one failure.
    """
    failures: list[_Failure] = []
    seen_exceptions = set()
    for report in diagnostics:
        body = range(report.line + 1, report.end)
        if not body:
            continue
        if report.shape.test:  # the report lists failed tests
            failures += _failed_tests_in(lines, report)
        elif report.shape.traceback:
            exception = _exception_name(lines, body)
            can_be_named = exception not in seen_exceptions and 0 < len(exception) <= _NAME_CHARS
            name = f"the first {exception} traceback" if can_be_named else ""
            failures.append(_Failure(name, body))
            seen_exceptions.add(exception)
    name_counts = Counter(failure.name for failure in failures)
    return [failure if name_counts[failure.name] == 1 else _Failure("", failure.lines) for failure in failures]


def _exception_name(lines: list[_LogLine], traceback: range) -> str:
    """Return the name of a traceback's exception, from its first line that starts with a letter."""
    for index in traceback:
        if lines[index].content[:1].isalpha():
            return lines[index].content.partition(":")[0]
    return ""


def _failed_tests_in(lines: list[_LogLine], report: Diagnostic) -> Iterator[_Failure]:
    """Yield the failed tests of a report, each with the lines from its heading to the next test's.

    `report.shape.test` is the pattern of a heading, and captures the test's name.
    """
    heading = compiled(report.shape.test)
    names = {}  # by the line of the heading
    for index in range(report.start, report.end):
        if found := heading.match(_without_surrogates(lines[index].content)):
            names[index] = found[1]
    heading_lines = list(names)
    for index, following in pairwise([*heading_lines, report.end]):
        name = names[index] if len(names[index]) <= _NAME_CHARS else "…" + names[index][-_NAME_CHARS:]
        yield _Failure(name, range(index + 1, following))


def _without_surrogates(line: str) -> str:
    """Replace lone surrogates, which RE2 refuses."""
    return line.encode(errors="replace").decode()


class _SourceLine(NamedTuple):
    """A line that stays in an earlier failure."""

    failure: _Failure
    line: int


def _find_same_causes(lines: list[_LogLine], diagnostics: Sequence[Diagnostic], taken: set[int]) -> Iterator[SameCause]:
    """Yield the runs of lines that each failure shares with an earlier one, such as common stack frames.

    A run never holds an error message, nor a line in `taken`, which belongs to another group.
    """
    error_lines = {diagnostic.line for diagnostic in diagnostics if not diagnostic.shape.frame}
    irreplaceable = taken | error_lines
    sources: dict[_LogLine, list[_SourceLine]] = defaultdict(list)  # where earlier failures show each line
    for failure in _find_failures(lines, diagnostics):
        for cause in _shared_runs(lines, failure, sources, irreplaceable):
            irreplaceable.update(range(cause.start, cause.end))
            yield cause
        if not failure.name:  # a marker could not refer to it
            continue
        # Later failures may refer to the lines of this one that stay.
        for index in failure.lines:
            line = lines[index]
            if index not in irreplaceable and line.content.strip() and len(sources[line]) < _SOURCES_TRIED:
                sources[line].append(_SourceLine(failure, index))


def _shared_runs(
    lines: list[_LogLine], failure: _Failure, sources: dict[_LogLine, list[_SourceLine]], irreplaceable: set[int]
) -> Iterator[SameCause]:
    """Yield the runs of one failure's lines that an earlier failure also has, where a marker would save tokens.

    `sources` maps a line to its occurrences in earlier failures. A run stops at any index in `irreplaceable`.
    """
    start = failure.lines.start
    while start < failure.lines.stop:
        rest = range(start, failure.lines.stop)
        runs = [_shared_run(lines, rest, source, irreplaceable) for source in sources.get(lines[start], ())]
        if not runs:
            start += 1
            continue
        longest = max(runs, key=lambda run: run.end)
        if len(longest.source) > 1 and _tokens_saved(lines[start : longest.end], longest.name) > 0:
            yield longest
        start = max(start + 1, longest.end)


def _shared_run(lines: list[_LogLine], indexes: range, source: _SourceLine, irreplaceable: set[int]) -> SameCause:
    """Compare the lines at `indexes` with those of an earlier failure from `source` on, and return the equal run.

    The run ends at the first difference or `irreplaceable` line, so it may be empty.
    """
    source_indexes = range(source.line, source.failure.lines.stop)
    length = 0
    for index, source_index in zip(indexes, source_indexes, strict=False):
        if lines[index] != lines[source_index] or index in irreplaceable or source_index in irreplaceable:
            break
        length += 1
    return SameCause(indexes.start, indexes.start + length, source.failure.name, source_indexes[:length])


@dataclass(frozen=True)
class _LocatedMessage:
    """An error or warning of one line that names its place in a file, such as `a.c:3: unused variable`."""

    line: int
    file: str
    place: str  # what follows the file's name: `:3`, `(3,7)` or `::test_total`
    message: _LogLine


def _parse_located_message(index: int, line: _LogLine) -> _LocatedMessage | None:
    """Parse a line such as `a.c:3: message`, or one of pytest's summary. Return None for any other line."""
    if found := _AT_PLACE.fullmatch(line.content):
        place = found["line_in_brackets"] or f":{found['line']}"
    elif found := _FAILED_TEST.fullmatch(line.content):
        place = f"::{found['test']}"
    else:
        return None
    return _LocatedMessage(index, found["file"], place, _LogLine(line.origin, found["message"]))


def _find_same_messages(
    lines: list[_LogLine], diagnostics: Sequence[Diagnostic], taken: set[int]
) -> Iterator[SameMessage]:
    """Yield each group of one-line errors or warnings with the same message, if listing their places is shorter.

    Lines in `taken` already belong to another group.
    """
    for block in _blocks_of_messages(lines, diagnostics):
        by_message = defaultdict(list)
        for located in block:
            if located.line not in taken:
                by_message[located.message].append(located)
        for group in by_message.values():
            repeats = group[1:]
            places = _format_places(repeats)
            if repeats and _tokens_saved([lines[located.line] for located in repeats], places) > 0:
                yield SameMessage([located.line for located in group], places)


def _blocks_of_messages(lines: list[_LogLine], diagnostics: Sequence[Diagnostic]) -> Iterator[list[_LocatedMessage]]:
    """Yield the output's one-line errors and warnings, as one list for each unbroken block of them.

    A message with a note or an indented line below it is left out, since it has to stay with that explanation. Any
    other non-blank line may be a heading, and so ends the block.
    """
    error_lines = {diagnostic.line for diagnostic in diagnostics}
    block: list[_LocatedMessage] = []
    follows_a_message = False
    for index, line in enumerate(lines):
        located = _parse_located_message(index, line)
        if located and (index in error_lines or _WARNING.match(located.message.content)):
            block.append(located)
            follows_a_message = True
            continue
        is_explanation = located is not None or line.content[:1].isspace()  # `a.c:3: note: ...`, or indented
        if is_explanation:
            if follows_a_message:
                block.pop()
        elif line.content and block:
            yield block
            block = []
        follows_a_message = False
    yield block


def _format_places(located_messages: list[_LocatedMessage]) -> str:
    """List the messages' places, naming each file once: `a.py:3, 17; b.py:5`."""
    files = []
    for file, run in groupby(located_messages, lambda located: located.file):
        first, *others = [located.place for located in run]
        files.append(", ".join([file + first, *(place.lstrip(":") for place in others)]))
    return "; ".join(files)
