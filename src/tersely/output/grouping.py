"""Write diagnostics that share a cause, and tables of recurring lines, into the sheet."""

from __future__ import annotations

import re

from tersely.output import markers, tables
from tersely.output.diagnostics import Cycle, SameCause, SameMessage, group_by_cause
from tersely.output.protection import shifted
from tersely.output.sheet import Segment, Sheet, Step, Verdict

_SAME_MESSAGE = Verdict(Step.GROUP, "its place is listed with the same message above")
_SAME_CAUSE = Verdict(Step.GROUP, "the same as in another failure above")
_CYCLE = Verdict(Step.GROUP, "one more turn of the cycle above")
_TABLED = Verdict(Step.TABLE, "written as a row of a table")
_LOCATION_END = re.compile(r": (?<=[\d)]: )")  # the end of a place, as in `a.c:3: `; a literal start is found fastest
_MIN_TABLE_LINES = 3


def group_diagnostics(sheet: Sheet, segment: Segment) -> None:
    """Rewrite the segment's errors and warnings so that a repeated message, cause or recursion is printed once."""
    inside = [found for found in sheet.diagnostics if segment.start <= found.start and found.end <= segment.end]
    if not inside and not _LOCATION_END.search(sheet.original):  # there is no error, and no `file:line:` note
        return

    # `group_by_cause` counts lines from the start of the segment, and the sheet from the start of the output.
    offset = segment.start
    diagnostics = [shifted(found, -offset) for found in inside]
    for group in group_by_cause(sheet.lines[segment.start : segment.end], diagnostics):
        match group:
            case SameMessage():
                _list_places(sheet, [offset + i for i in group.lines], group.places)
            case SameCause():
                lines = range(offset + group.start, offset + group.end)
                source = range(offset + group.source.start, offset + group.source.stop)
                _replace_repeat(sheet, lines, source, markers.same_cause(len(lines), group.name), _SAME_CAUSE)
            case Cycle():
                lines = range(offset + group.start, offset + group.end)
                first_turn = range(lines.start - group.period, lines.start)
                _replace_repeat(sheet, lines, first_turn, markers.cycle(group.period, group.times), _CYCLE)


def _are_unchanged(sheet: Sheet, indexes: list[int]) -> bool:
    """Return whether no earlier step has rewritten or removed any of these lines. Empty lines may be gone."""
    for i in indexes:
        has_lost_text = sheet.removed[i] and sheet.lines[i]
        if i in sheet.rewritten or has_lost_text:
            return False
    return True


def _list_places(sheet: Sheet, indexes: list[int], places: str) -> None:
    """Keep the first of several lines that have the same message, and list the others' `places` below it."""
    any_is_wrapped = any(i + 1 in sheet.wrapped for i in indexes)  # its message goes on in the next line
    any_anchors_a_pointer = any(i in sheet.quoted for i in indexes)
    if any_is_wrapped or any_anchors_a_pointer or not _are_unchanged(sheet, indexes):
        return
    first, *others = indexes
    sheet.merge_lines(indexes, f"{sheet.lines[first]}\n{markers.places(len(others), places)}", _SAME_MESSAGE)


def _replace_repeat(sheet: Sheet, lines: range, source: range, marker: str, verdict: Verdict) -> None:
    """Put a marker in place of `lines`, which repeat `source`, unless an earlier step has changed either."""
    if _are_unchanged(sheet, [*source, *lines]):
        sheet.drop(lines, verdict)
        sheet.markers[lines.start] = marker


def tabulate(sheet: Sheet, segment: Segment) -> None:
    """Rewrite the segment's runs of similar lines as tables, which state the common text once."""
    excluded = _lines_excluded_from_tables(sheet, segment)
    for stretch in sheet.stretches(segment):  # each is a list of the indexes of unchanged lines
        if len(stretch) < _MIN_TABLE_LINES:
            continue
        lines = [sheet.lines[i] for i in stretch]
        excluded_positions = {position for position, i in enumerate(stretch) if i in excluded}
        for table in tables.tabulate(lines, excluded_positions):
            if table.lossy and segment.command.queries_database:  # its times are data, however much they look a log's
                continue
            sheet.merge_lines(stretch[table.start : table.end], "\n".join(table.text), _TABLED)
            if table.lossy:  # it gives clocks or meters only as a range
                sheet.shortened = True


def _lines_excluded_from_tables(sheet: Sheet, segment: Segment) -> set[int]:
    """Return the indexes of the lines that must not become rows of a table."""
    indexes = range(segment.start, segment.end)
    errors_and_redrawn_lines = {i for i in indexes if sheet.protected[i] or sheet.ends[i] == "\r"}
    pieces_of_wrapped_lines = sheet.wrapped | {i - 1 for i in sheet.wrapped}
    pointer_anchors = sheet.quoted
    return errors_and_redrawn_lines | pieces_of_wrapped_lines | pointer_anchors
