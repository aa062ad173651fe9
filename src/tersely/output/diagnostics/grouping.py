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
_MIN_TURNS = 2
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
    """The first of these lines stays. The others have its message at the `places` listed."""

    lines: list[int]
    places: str


@dataclass(frozen=True)
class SameCause:
    """`lines[start:end]` also stand at `source`, in the failure that `name` names. They hold no error line."""

    start: int
    end: int
    name: str
    source: range


@dataclass(frozen=True)
class Cycle:
    """`lines[start:end]` are the `period` lines above them, so many `times` more."""

    start: int
    end: int
    period: int
    times: int


def group_by_cause(lines: Sequence[str], diagnostics: Sequence[Diagnostic]) -> list[SameMessage | SameCause | Cycle]:
    """Return the groups of repeated diagnostic lines that are worth replacing by a marker.

    The groups never overlap, and none refers to a line that another replaces.
    """
    texts = list(map(_without_time, lines))
    cycles = list(_find_cycles(texts, diagnostics))
    taken: set[int] = set()
    for cycle in cycles:
        taken.update(range(cycle.start - cycle.period, cycle.end))
    causes = list(_find_same_causes(texts, diagnostics, taken))
    for cause in causes:
        taken.update(range(cause.start, cause.end), cause.source)
    return [*cycles, *causes, *_find_same_messages(texts, diagnostics, taken)]


class _Text(NamedTuple):
    """A line, as far as it decides whether two are the same."""

    origin: str  # its prefix with no time: the job or the service
    own: str


def _without_time(line: str) -> _Text:
    """Split a line into its own text and its log prefix, and take any clock out of the prefix."""
    own = without_prefix(line)
    prefix = line[: len(line) - len(own)]
    return _Text(_CLOCK.sub("", prefix) if prefix else "", own)


def _tokens_saved(texts: Sequence[_Text], instead: str = "") -> int:
    """Return the tokens saved by replacing these lines with a marker that holds the text `instead`."""
    return estimate("\n".join(text.own for text in texts)) - estimate(instead) - _MARKER_TOKENS


def _find_cycles(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> Iterator[Cycle]:
    """Yield each block of diagnostic lines that repeats at least twice more, as the frames of a recursion do."""
    places: dict[_Text, list[int]] = defaultdict(list)
    reached = 0  # the end of the last cycle
    for at in sorted(explained_lines(diagnostics)):
        if at < reached or not texts[at].own:
            continue
        latest = places[texts[at]][-_PERIODS_TRIED:]
        places[texts[at]].append(at)
        periods = [at - place for place in reversed(latest) if place >= reached]
        if cycle := _longest_cycle(texts, at, periods):
            reached = cycle.end
            if _tokens_saved(texts[cycle.start : cycle.end]) > 0:
                yield cycle


def _longest_cycle(texts: list[_Text], start: int, periods: list[int]) -> Cycle | None:
    """Return the cycle from line `start` that reaches furthest, trying each block length in `periods`, or None."""
    cycles = []
    for period in periods:
        times = _count_turns(texts, start, period) if period <= _MAX_PERIOD else 0
        if times >= _MIN_TURNS:
            cycles.append(Cycle(start, start + times * period, period, times))
    return max(cycles, key=lambda cycle: cycle.end) if cycles else None


def _count_turns(texts: list[_Text], start: int, period: int) -> int:
    """Count how many times the `period` lines above `start` are repeated from `start` on."""
    end = start
    while end < len(texts) and texts[end] == texts[end - period]:
        end += 1
    return (end - start) // period


@dataclass(frozen=True)
class _Failure:
    """One test's part of a report, or a traceback that stands alone, below its heading."""

    name: str  # empty if it would not say which failure is meant
    lines: range


def _find_failures(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> list[_Failure]:
    """Return each failed test and each traceback outside a test, with a name by which a marker can refer to it.

    The name is empty where it would fit more than one failure.
    """
    failures: list[_Failure] = []
    exceptions = set()
    for report in diagnostics:
        below = range(report.line + 1, report.end)
        if below and report.shape.test:
            failures += _tests_in(texts, report)
        elif below and report.shape.traceback:
            exception = _exception_in(texts, below)
            can_name_it = exception not in exceptions and 0 < len(exception) <= _NAME_CHARS
            failures.append(_Failure(f"the first {exception} traceback" if can_name_it else "", below))
            exceptions.add(exception)
    namesakes = Counter(failure.name for failure in failures)
    return [failure if namesakes[failure.name] == 1 else _Failure("", failure.lines) for failure in failures]


def _exception_in(texts: list[_Text], traceback: range) -> str:
    """Return the name of a traceback's exception, from its first line that starts with a letter."""
    for at in traceback:
        if texts[at].own[:1].isalpha():
            return texts[at].own.partition(":")[0]
    return ""


def _tests_in(texts: list[_Text], report: Diagnostic) -> Iterator[_Failure]:
    """Yield the failed tests of a report, each with the lines from its heading to the next test's.

    `report.shape.test` is the pattern of a heading, and captures the test's name.
    """
    heading = compiled(report.shape.test)
    names = {}  # by the line of the heading
    for at in range(report.start, report.end):
        if found := heading.match(_without_surrogates(texts[at].own)):
            names[at] = found[1]
    heading_lines = list(names)
    for at, following in pairwise([*heading_lines, report.end]):
        name = names[at] if len(names[at]) <= _NAME_CHARS else "…" + names[at][-_NAME_CHARS:]
        yield _Failure(name, range(at + 1, following))


def _without_surrogates(text: str) -> str:
    """Replace lone surrogates, which RE2 refuses."""
    return text.encode(errors="replace").decode()


class _Source(NamedTuple):
    """A line that stays in an earlier failure."""

    failure: _Failure
    line: int


def _find_same_causes(texts: list[_Text], diagnostics: Sequence[Diagnostic], taken: set[int]) -> Iterator[SameCause]:
    """Yield the runs of lines that each failure shares with an earlier one, such as common stack frames.

    Lines in `taken` already belong to another group.
    """
    fixed = taken | {found.line for found in diagnostics if not found.shape.frame}  # no run may hold these
    sources: dict[_Text, list[_Source]] = defaultdict(list)  # the first few for each text
    for failure in _find_failures(texts, diagnostics):
        for cause in _shared_runs(texts, failure, sources, fixed):
            fixed.update(range(cause.start, cause.end))
            yield cause
        if not failure.name:  # a marker could not refer to it
            continue
        for at in failure.lines:
            if at not in fixed and texts[at].own.strip() and len(sources[texts[at]]) < _SOURCES_TRIED:
                sources[texts[at]].append(_Source(failure, at))


def _shared_runs(
    texts: list[_Text], failure: _Failure, sources: dict[_Text, list[_Source]], fixed: set[int]
) -> Iterator[SameCause]:
    """Yield the runs of one failure's lines that also occur at one of the `sources`, if a marker saves tokens."""
    start = failure.lines.start
    while start < failure.lines.stop:
        rest = range(start, failure.lines.stop)
        runs = [_shared_run(texts, rest, source, fixed) for source in sources.get(texts[start], ())]
        if not runs:
            start += 1
            continue
        best = max(runs, key=lambda run: run.end)
        if len(best.source) > 1 and _tokens_saved(texts[start : best.end], best.name) > 0:
            yield best
        start = max(start + 1, best.end)


def _shared_run(texts: list[_Text], lines: range, source: _Source, fixed: set[int]) -> SameCause:
    """Return the run of `lines`, from their start, that equals the lines from `source` on.

    It stops at a `fixed` line.
    """
    source_lines = range(source.line, source.failure.lines.stop)
    length = 0
    for line, source_line in zip(lines, source_lines, strict=False):
        if texts[line] != texts[source_line] or line in fixed or source_line in fixed:
            break
        length += 1
    return SameCause(lines.start, lines.start + length, source.failure.name, range(source.line, source.line + length))


@dataclass(frozen=True)
class _Finding:
    """A diagnostic or warning of one line."""

    line: int
    file: str
    place: str  # with what parts it from the file
    message: _Text


def _parse_finding(at: int, text: _Text) -> _Finding | None:
    """Parse a line such as `a.c:3: message`, or one of pytest's summary. Return None for any other line."""
    if found := _AT_PLACE.fullmatch(text.own):
        place = found["line_in_brackets"] or f":{found['line']}"
    elif found := _FAILED_TEST.fullmatch(text.own):
        place = f"::{found['test']}"
    else:
        return None
    return _Finding(at, found["file"], place, _Text(text.origin, found["message"]))


def _find_same_messages(
    texts: list[_Text], diagnostics: Sequence[Diagnostic], taken: set[int]
) -> Iterator[SameMessage]:
    """Yield each set of one-line findings with the same message, if listing only their places saves tokens."""
    for findings in _lists_of_findings(texts, diagnostics):
        by_message = defaultdict(list)
        for finding in findings:
            if finding.line not in taken:
                by_message[finding.message].append(finding)
        for same in by_message.values():
            repeats = same[1:]
            places = _format_places(repeats)
            if repeats and _tokens_saved([texts[finding.line] for finding in repeats], places) > 0:
                yield SameMessage([finding.line for finding in same], places)


def _lists_of_findings(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> Iterator[list[_Finding]]:
    """Yield the one-line errors and warnings of the output, one list for each unbroken block of them.

    A finding with explaining lines below it is left out. Any other line may be a heading, and so ends a list.
    """
    errors = {found.line for found in diagnostics}
    findings: list[_Finding] = []
    follows_a_finding = False
    for at, text in enumerate(texts):
        finding = _parse_finding(at, text)
        if finding and (at in errors or _WARNING.match(finding.message.own)):
            findings.append(finding)
            follows_a_finding = True
            continue
        explains = finding is not None or text.own[:1].isspace()
        if explains and follows_a_finding:
            findings.pop()  # it has an explanation, so it stays in its place
        elif not explains and text.own and findings:
            yield findings
            findings = []
        follows_a_finding = False
    yield findings


def _format_places(findings: list[_Finding]) -> str:
    """List the findings' places, naming each file once: `a.py:3, 17; b.py:5`."""
    files = []
    for file, run in groupby(findings, lambda finding: finding.file):
        first, *others = [finding.place for finding in run]
        files.append(", ".join([file + first, *(place.lstrip(":") for place in others)]))
    return "; ".join(files)
