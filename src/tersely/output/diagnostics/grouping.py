"""Diagnostics that share a cause, so that what they have in common is said once. Each distinct error stays."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from tersely.output.diagnostics.finding import Diagnostic
from tersely.output.patterns import compiled
from tersely.output.prefixes import without_prefix
from tersely.output.recurring import CLOCK
from tersely.support.tokens import estimate

_MARKER_TOKENS = 20  # what a marker costs, with some to spare
_MAX_PERIOD = 60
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
    """The groups that save tokens. They never overlap, and none refers to a line that another replaces."""
    texts = list(map(_without_time, lines))
    cycles = list(_cycles(texts, diagnostics))
    in_cycles = {number for cycle in cycles for number in range(cycle.start - cycle.period, cycle.end)}
    causes = list(_same_causes(texts, diagnostics, in_cycles))
    in_causes = {number for cause in causes for number in (*range(cause.start, cause.end), *cause.source)}
    return [*cycles, *causes, *_same_messages(texts, diagnostics, in_cycles | in_causes)]


@dataclass(frozen=True, slots=True)
class _Text:
    """A line, as far as it decides whether two are the same."""

    origin: str  # its prefix with no time: the job or the service
    own: str


def _without_time(line: str) -> _Text:
    own = without_prefix(line)
    prefix = line[: len(line) - len(own)]
    return _Text(_CLOCK.sub("", prefix) if prefix else "", own)


def _saved(texts: Sequence[_Text], instead: str = "") -> int:
    return estimate("\n".join(text.own for text in texts)) - estimate(instead) - _MARKER_TOKENS


def _cycles(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> Iterator[Cycle]:
    """Lines of diagnostics that come round at least twice more, as the frames of a recursion do."""
    explained = sorted({number for found in diagnostics for number in range(found.start, found.end)})
    seen: dict[_Text, list[int]] = defaultdict(list)
    reached = 0
    for at in explained:
        if at < reached or not texts[at].own:
            continue
        earlier = seen[texts[at]]
        periods = [at - number for number in earlier[: -_PERIODS_TRIED - 1 : -1] if number >= reached]
        earlier.append(at)
        cycles = [_cycle_at(texts, at, period) for period in periods if period <= _MAX_PERIOD]
        best = max((cycle for cycle in cycles if cycle.times >= 2), key=lambda cycle: cycle.end, default=None)
        if best:
            reached = best.end
            if _saved(texts[best.start : best.end]) > 0:
                yield best


def _cycle_at(texts: list[_Text], start: int, period: int) -> Cycle:
    end = start
    while end < len(texts) and texts[end] == texts[end - period]:
        end += 1
    times = (end - start) // period
    return Cycle(start, start + times * period, period, times)


@dataclass(frozen=True)
class _Failure:
    """One test's part of a report, or a traceback that stands alone, below its heading."""

    name: str  # empty if it would not say which failure is meant
    lines: range


def _failures(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> list[_Failure]:
    failures: list[_Failure] = []
    exceptions = set()
    for report in diagnostics:
        below = range(report.line + 1, report.end)
        if below and report.shape.test:
            failures += _tests_in(texts, report)
        elif below and report.shape.traceback:
            exception = next((texts[at].own for at in below if texts[at].own[:1].isalpha()), "").partition(":")[0]
            is_first = exception not in exceptions and 0 < len(exception) <= _NAME_CHARS
            failures.append(_Failure(f"the first {exception} traceback" if is_first else "", below))
            exceptions.add(exception)
    namesakes = Counter(failure.name for failure in failures)
    return [failure if namesakes[failure.name] == 1 else _Failure("", failure.lines) for failure in failures]


def _tests_in(texts: list[_Text], report: Diagnostic) -> Iterator[_Failure]:
    heading = compiled(report.shape.test).match
    names = {at: found[1] for at in range(report.start, report.end) if (found := heading(_valid(texts[at].own)))}
    for at, following in pairwise([*names, report.end]):
        name = names[at] if len(names[at]) <= _NAME_CHARS else "…" + names[at][-_NAME_CHARS:]
        yield _Failure(name, range(at + 1, following))


def _valid(text: str) -> str:
    """The text with no lone surrogate, which RE2 refuses."""
    return text.encode(errors="replace").decode()


def _same_causes(texts: list[_Text], diagnostics: Sequence[Diagnostic], taken: set[int]) -> Iterator[SameCause]:
    """The runs of lines that each failure shares with earlier ones."""
    fixed = taken | {found.line for found in diagnostics if not found.shape.frame}
    shown: dict[_Text, list[tuple[_Failure, int]]] = defaultdict(list)  # the first few places where a line stays
    for failure in _failures(texts, diagnostics):
        start = failure.lines.start
        while start < failure.lines.stop:
            rest = range(start, failure.lines.stop)
            runs = [_shared(texts, rest, source, at, fixed) for source, at in shown.get(texts[start], ())]
            best = max(runs, key=lambda run: run.end, default=None)
            if best and len(best.source) > 1 and _saved(texts[start : best.end], best.name) > 0:
                fixed.update(range(start, best.end))
                yield best
            start = max(start + 1, best.end if best else 0)
        for at in failure.lines if failure.name else ():
            if at not in fixed and texts[at].own.strip() and len(shown[texts[at]]) < _SOURCES_TRIED:
                shown[texts[at]].append((failure, at))


def _shared(texts: list[_Text], lines: range, source: _Failure, there: int, fixed: set[int]) -> SameCause:
    """How far these lines are those from `there` on."""
    length = 0
    for ours, theirs in zip(lines, range(there, source.lines.stop), strict=False):
        if texts[ours] != texts[theirs] or ours in fixed or theirs in fixed:
            break
        length += 1
    return SameCause(lines.start, lines.start + length, source.name, range(there, there + length))


@dataclass(frozen=True)
class _Finding:
    """A diagnostic or warning of one line."""

    line: int
    file: str
    place: str  # with what parts it from the file
    message: _Text


def _finding(at: int, text: _Text) -> _Finding | None:
    if found := _AT_PLACE.fullmatch(text.own):
        place = found["line_in_brackets"] or f":{found['line']}"
    elif found := _FAILED_TEST.fullmatch(text.own):
        place = f"::{found['test']}"
    else:
        return None
    return _Finding(at, found["file"], place, _Text(text.origin, found["message"]))


def _same_messages(texts: list[_Text], diagnostics: Sequence[Diagnostic], taken: set[int]) -> Iterator[SameMessage]:
    for findings in _lists_of_findings(texts, diagnostics):
        by_message = defaultdict(list)
        for finding in findings:
            if finding.line not in taken:
                by_message[finding.message].append(finding)
        for same in by_message.values():
            places = _places(same[1:])
            if len(same) > 1 and _saved([texts[finding.line] for finding in same[1:]], places) > 0:
                yield SameMessage([finding.line for finding in same], places)


def _lists_of_findings(texts: list[_Text], diagnostics: Sequence[Diagnostic]) -> Iterator[list[_Finding]]:
    """The findings that have no explanation, list by list. Any other line may be a heading, and so ends a list."""
    errors = {found.line for found in diagnostics}
    findings: list[_Finding] = []
    previous = None
    for at, text in enumerate(texts):
        finding = _finding(at, text)
        if finding and (at in errors or _WARNING.match(finding.message.own)):
            findings.append(finding)
            previous = finding
            continue
        explains = finding is not None or text.own[:1].isspace()
        if explains and previous:
            findings.pop()
        elif not explains and text.own and findings:
            yield findings
            findings = []
        previous = None
    yield findings


def _places(findings: list[_Finding]) -> str:
    """Each file once with its places, as in `a.py:3, 17; b.py:5`."""
    files = []
    for file, run in groupby(findings, lambda finding: finding.file):
        first, *others = [finding.place for finding in run]
        files.append(", ".join([file + first, *(place.lstrip(":") for place in others)]))
    return "; ".join(files)
