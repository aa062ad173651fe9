"""Find the lines that a failure shares with an earlier one, such as common stack frames."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tersely.output.diagnostics.finding import Diagnostic
from tersely.output.diagnostics.log_lines import LogLine, tokens_saved
from tersely.output.patterns import compiled

_SOURCES_TRIED = 6
_NAME_CHARS = 60


@dataclass(frozen=True)
class SameCause:
    """Lines `start` to `end` of a failure, which equal the lines `source` of the earlier failure called `name`."""

    start: int
    end: int
    name: str
    source: range


@dataclass(frozen=True)
class _Failure:
    """One test's part of a report, or a traceback that stands alone, below its heading."""

    name: str  # empty if it would not say which failure is meant
    lines: range


def _find_failures(lines: list[LogLine], diagnostics: Sequence[Diagnostic]) -> list[_Failure]:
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


def _exception_name(lines: list[LogLine], traceback: range) -> str:
    """Return the name of a traceback's exception, from its first line that starts with a letter."""
    for index in traceback:
        if lines[index].content[:1].isalpha():
            return lines[index].content.partition(":")[0]
    return ""


def _failed_tests_in(lines: list[LogLine], report: Diagnostic) -> Iterator[_Failure]:
    """Yield the failed tests of a report, each with its name and the lines from its heading to the next test's."""
    heading_pattern = compiled(report.shape.test)  # it captures the test's name
    name_by_heading = {}
    for index in range(report.start, report.end):
        if heading := heading_pattern.match(_without_surrogates(lines[index].content)):
            name_by_heading[index] = heading[1]
    boundaries = [*name_by_heading.keys(), report.end]
    for heading_index, end in pairwise(boundaries):
        name = name_by_heading[heading_index]
        if len(name) > _NAME_CHARS:
            name = "…" + name[-_NAME_CHARS:]
        yield _Failure(name, range(heading_index + 1, end))


def _without_surrogates(line: str) -> str:
    """Replace lone surrogates, which RE2 refuses."""
    return line.encode(errors="replace").decode()


class _SourceLine(NamedTuple):
    """A line that stays in an earlier failure."""

    failure: _Failure
    line: int


def find_same_causes(lines: list[LogLine], diagnostics: Sequence[Diagnostic], taken: set[int]) -> Iterator[SameCause]:
    """Yield the runs of lines that each failure shares with an earlier one, such as common stack frames.

    A run never holds an error message, nor a line in `taken`, which belongs to another group.
    """
    error_lines = {diagnostic.line for diagnostic in diagnostics if not diagnostic.shape.frame}
    irreplaceable = taken | error_lines
    sources: dict[LogLine, list[_SourceLine]] = defaultdict(list)  # where earlier failures show each line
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
    lines: list[LogLine], failure: _Failure, sources: dict[LogLine, list[_SourceLine]], irreplaceable: set[int]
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
        if len(longest.source) > 1 and tokens_saved(lines[start : longest.end], longest.name) > 0:
            yield longest
        start = max(start + 1, longest.end)


def _shared_run(lines: list[LogLine], indexes: range, source: _SourceLine, irreplaceable: set[int]) -> SameCause:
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
