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
_PLACED = re.compile(r": (?<=[\d)]: )")  # the end of a place, as in `a.c:3: `; a literal start is found fastest
_LEAST_LINES = 3


def group_diagnostics(sheet: Sheet, segment: Segment) -> None:
    """Say once what several diagnostics have in common."""
    offset = segment.start  # `group_by_cause` counts lines from the start of the segment
    inside = [found for found in sheet.diagnostics if segment.start <= found.start and found.end <= segment.end]
    if not inside and not _PLACED.search(sheet.original):
        return
    diagnostics = [moved(found, -offset) for found in inside]
    for group in group_by_cause(sheet.lines[segment.start : segment.end], diagnostics):
        match group:
            case SameMessage():
                _list_places(sheet, [offset + n for n in group.lines], group.places)
            case SameCause():
                lines = range(offset + group.start, offset + group.end)
                source = range(offset + group.source.start, offset + group.source.stop)
                _replace(sheet, lines, source, markers.same_cause(len(lines), group.name), _SAME_CAUSE)
            case Cycle():
                lines = range(offset + group.start, offset + group.end)
                first_turn = range(lines.start - group.period, lines.start)
                _replace(sheet, lines, first_turn, markers.cycle(group.period, group.times), _CYCLE)


def _are_plain(sheet: Sheet, numbers: list[int]) -> bool:
    """Whether no earlier step has rewritten any of these lines, or removed one that isn't empty."""
    return not any(i in sheet.rewritten or (sheet.gone[i] and sheet.lines[i]) for i in numbers)


def _list_places(sheet: Sheet, numbers: list[int], places: str) -> None:
    """Keep the first of these lines with one message, and list the places of the others below it."""
    any_goes_on_below = any(i + 1 in sheet.wrapped for i in numbers)
    if any_goes_on_below or not sheet.quoted.isdisjoint(numbers) or not _are_plain(sheet, numbers):
        return
    first, *others = numbers
    sheet.join(numbers, f"{sheet.lines[first]}\n{markers.places(len(others), places)}", _SAME_MESSAGE)


def _replace(sheet: Sheet, lines: range, source: range, marker: str, verdict: Verdict) -> None:
    """Put a marker in place of lines that repeat `source`, if both still read as they were printed."""
    if _are_plain(sheet, [*source, *lines]):
        sheet.drop(lines, verdict)
        sheet.markers[lines.start] = marker


def tabulate(sheet: Sheet, segment: Segment) -> None:
    """Write recurring lines as tables."""
    staying_whole = _staying_whole(sheet, segment)
    for stretch in sheet.stretches(segment):
        if len(stretch) < _LEAST_LINES:
            continue
        whole = {place for place, i in enumerate(stretch) if i in staying_whole}
        for table in tables.tabulate([sheet.lines[i] for i in stretch], whole):
            numbers = stretch[table.start : table.end]
            sheet.join(numbers, "\n".join(table.text), _TABLED)
            sheet.shortened |= table.lossy


def _staying_whole(sheet: Sheet, segment: Segment) -> set[int]:
    """The lines that may be no row of a table: protected ones, pieces of a line, and the first lines of pointers."""
    numbers = range(segment.start, segment.end)
    whole = {i for i in numbers if sheet.protected[i] or sheet.ends[i] == "\r"}
    going_on_below = {i - 1 for i in sheet.wrapped}
    return whole | sheet.wrapped | going_on_below | sheet.quoted
