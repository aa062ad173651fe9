"""Write diagnostics that share a cause, and tables of recurring lines, into the sheet."""

from __future__ import annotations

import re

from tersely.output import markers, tables
from tersely.output.diagnostics import Cycle, SameCause, SameMessage, group_by_cause
from tersely.output.protection import moved
from tersely.output.sheet import Segment, Sheet, Step, Verdict

_SAME_MESSAGE = Verdict(Step.GROUP, "its place is listed with the same message above")
_SAME_CAUSE = Verdict(Step.GROUP, "the same as in another failure above")
_CYCLE = Verdict(Step.GROUP, "one more turn of the cycle above")
_TABLED = Verdict(Step.TABLE, "written as a row of a table")
_PLACED = re.compile(r"[\d)]: ")  # the end of a place, as in `a.c:3: `
_LEAST_LINES = 3


def group_diagnostics(sheet: Sheet, segment: Segment) -> None:
    """Say once what several diagnostics have in common."""
    first = segment.start
    found = [moved(one, -first) for one in sheet.diagnostics if first <= one.start and one.end <= segment.end]
    if not found and not _PLACED.search(sheet.original):
        return
    for group in group_by_cause(sheet.lines[first : segment.end], found):
        match group:
            case SameMessage():
                _list_places(sheet, [first + n for n in group.lines], group.places)
            case SameCause():
                lines = range(first + group.start, first + group.end)
                source = range(first + group.source.start, first + group.source.stop)
                _replace(sheet, lines, source, markers.same_cause(len(lines), group.name), _SAME_CAUSE)
            case Cycle():
                lines = range(first + group.start, first + group.end)
                source = range(lines.start - group.period, lines.start)
                _replace(sheet, lines, source, markers.cycle(group.period, group.times), _CYCLE)


def _are_plain(sheet: Sheet, numbers: list[int]) -> bool:
    """Whether no earlier step has changed these lines."""
    return not any(i in sheet.rewritten or (sheet.gone[i] and sheet.lines[i]) for i in numbers)


def _list_places(sheet: Sheet, numbers: list[int], places: str) -> None:
    if _are_plain(sheet, numbers) and not any(i + 1 in sheet.wrapped or i in sheet.quoted for i in numbers):
        sheet.join(numbers, f"{sheet.lines[numbers[0]]}\n{markers.places(len(numbers) - 1, places)}", _SAME_MESSAGE)


def _replace(sheet: Sheet, lines: range, source: range, marker: str, verdict: Verdict) -> None:
    if _are_plain(sheet, [*source, *lines]):
        sheet.drop(lines, verdict)
        sheet.markers[lines.start] = marker


def tabulate(sheet: Sheet, segment: Segment) -> None:
    """Write recurring lines as tables. Protected lines stay whole, and so does the first line of a pointer."""
    for stretch in sheet.stretches(segment):
        if len(stretch) < _LEAST_LINES:
            continue
        whole = {n for n, i in enumerate(stretch) if _stays_whole(sheet, i)}
        for table in tables.tabulate([sheet.lines[i] for i in stretch], whole):
            numbers = stretch[table.start : table.end]
            sheet.join(numbers, "\n".join(table.text), _TABLED)
            sheet.shortened |= table.lossy


def _stays_whole(sheet: Sheet, i: int) -> bool:
    is_broken = i in sheet.wrapped or i + 1 in sheet.wrapped or sheet.ends[i] == "\r"
    return bool(sheet.protected[i]) or is_broken or i in sheet.quoted
