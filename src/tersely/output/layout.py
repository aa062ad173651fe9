"""The same content in fewer tokens: what every line repeats is said once."""

from __future__ import annotations

import re
from itertools import pairwise

from tersely.output import hits, listings, long_listing
from tersely.output.command import Kind
from tersely.output.repeats import has_arrows, numbering_in
from tersely.output.sheet import Segment, Sheet

_PADDED_NUMBER = re.compile(r" +\d+[\t→ ]")
_MAX_NOTES = 10_000


def regroup(sheet: Sheet, segment: Segment) -> None:
    """Group the paths, hits and listings of a segment."""
    command = segment.command
    left = _movable_lines(sheet, segment)
    if command.kind == Kind.READ and command.numbers and not has_arrows(sheet, segment):
        _unpad_numbers(sheet, segment)
    if len(left) < 2:
        return
    if "ls" in command.programs or command.tool.lists_folder:
        long_listing.regroup(sheet, left)
    if command.lists:
        _regroup_names(sheet, segment, left)
        left = [i for i in left if not sheet.gone[i]]
    if command.searches:
        hits.group_hits(sheet, left, numbered=command.numbers)
    elif command.kind == Kind.WORK and len(left) < _MAX_NOTES:
        hits.group_notes(sheet, left)


def _movable_lines(sheet: Sheet, segment: Segment) -> list[int]:
    """Return the lines that may be grouped: those that are still as they were, and belong to no failure."""
    unchanged = [i for i in sheet.left(segment) if i not in sheet.rewritten]
    is_only_a_search = segment.command.searches and not segment.command.subject
    if is_only_a_search:  # among hits, a line that looks like an error is just a hit
        return unchanged
    return [i for i in unchanged if not sheet.protected[i]]


def _unpad_numbers(sheet: Sheet, segment: Segment) -> None:
    """Strip the spaces before line numbers. A lone number that continues no count is content, and stays."""
    lines = sheet.lines
    if not any(_PADDED_NUMBER.match(lines[i]) for i in range(segment.start, segment.end)):
        return
    for run, following in pairwise(numbering_in(sheet, segment)):
        if run.number is not None and following.start - run.start > 1:
            padded = [i for i in range(run.start, following.start) if _PADDED_NUMBER.match(lines[i])]
            sheet.rewritten.update({i: lines[i].lstrip(" ") for i in padded})


def _regroup_names(sheet: Sheet, segment: Segment, left: list[int]) -> None:
    """Group the file names among the remaining lines, `left`, by their folder."""
    command = segment.command
    if command.shows_files and not command.searches:
        return  # a file's lines may look like paths
    if command.shows_files or command.subject:
        # Other lines stand among the names, so only neighbours in one folder are joined.
        listings.paths(sheet, [i for i in left if "/" in sheet.lines[i]], keeps_order=True, labelled=True)
        return
    if not command.sorts:
        listings.recursive(sheet, left)
        left = [i for i in left if not sheet.gone[i]]
    listings.columns(sheet, left)
    listings.paths(sheet, left, keeps_order=command.sorts, labelled=command.several)
