"""The same content in fewer tokens: what every line repeats is said once."""

from __future__ import annotations

import re
from itertools import pairwise

from tersely.output import hits, listings, long_listing
from tersely.output.command import CommandKind
from tersely.output.repeats import is_arrow_numbered, line_numbering
from tersely.output.sheet import Segment, Sheet

_PADDED_NUMBER = re.compile(r" +\d+[\t→ ]")
_MAX_NOTES = 10_000


def regroup(sheet: Sheet, segment: Segment) -> None:
    """Rewrite a segment's listings and search hits so that a folder or path which many lines share is said once."""
    command = segment.command
    movable = _movable_lines(sheet, segment)
    if command.kind == CommandKind.READ and command.numbers_lines and not is_arrow_numbered(sheet, segment):
        _unpad_numbers(sheet, segment)
    if len(movable) < 2:
        return
    if "ls" in command.programs or command.tool.lists_folder:
        long_listing.shorten_rows(sheet, movable)
    if command.lists_names:
        _regroup_names(sheet, segment, movable)
        movable = [i for i in movable if not sheet.removed[i]]
    if command.searches:
        hits.group_hits(sheet, movable, numbered=command.numbers_lines)
    elif command.kind == CommandKind.WORK and len(movable) < _MAX_NOTES:
        hits.group_notes(sheet, movable)


def _movable_lines(sheet: Sheet, segment: Segment) -> list[int]:
    """Return the lines that may be grouped: those that are still as they were, and belong to no failure."""
    unchanged = [i for i in sheet.remaining_lines(segment) if i not in sheet.rewritten]
    is_only_a_search = segment.command.searches and not segment.command.subject  # no build or test ran too
    if is_only_a_search:  # among hits, a line that looks like an error is just a hit
        return unchanged
    return [i for i in unchanged if not sheet.protected[i]]


def _unpad_numbers(sheet: Sheet, segment: Segment) -> None:
    """Strip the spaces before line numbers, as `cat -n` prints them.

    A number that is not in sequence with a neighbour's may be the file's own text, so its line stays as it is.
    """
    lines = sheet.lines
    if not any(_PADDED_NUMBER.match(lines[i]) for i in range(segment.start, segment.end)):
        return
    for run, next_run in pairwise(line_numbering(sheet, segment)):
        indexes = range(run.start, next_run.start)
        if run.number is None or len(indexes) < 2:
            continue
        for i in indexes:
            if _PADDED_NUMBER.match(lines[i]):
                sheet.rewritten[i] = lines[i].lstrip(" ")


def _regroup_names(sheet: Sheet, segment: Segment, movable: list[int]) -> None:
    """Group the file names in a listing by their folder. `movable` has the indexes of the lines that may be grouped."""
    command = segment.command
    if command.shows_files and not command.searches:
        return  # a file's lines may look like paths
    has_other_output = command.shows_files or command.subject
    if has_other_output:  # other lines stand among the names, so only neighbours in one folder are joined
        path_lines = [i for i in movable if "/" in sheet.lines[i]]
        listings.join_paths_as_trees(sheet, path_lines, keeps_order=True, labelled=True)
        return
    if not command.order_matters:
        listings.join_recursive_listing(sheet, movable)
        movable = [i for i in movable if not sheet.removed[i]]
    listings.unpad_columns(sheet, movable)
    listings.join_paths_as_trees(
        sheet, movable, keeps_order=command.order_matters, labelled=command.has_several_pipelines
    )
