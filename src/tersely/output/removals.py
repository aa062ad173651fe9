"""Say what a second read of a file, or a second run of a command, no longer holds."""

from __future__ import annotations

from itertools import pairwise

from tersely.output import markers
from tersely.output.command import Command, Kind
from tersely.output.context import LABEL_CHARS, UNSEEN, Copy, Role
from tersely.output.repeats import Repeat
from tersely.output.sheet import Segment


def removal_notices(segment: Segment, keys: list[str], repeats: list[Repeat]) -> dict[int, str]:
    """Return notices of the lines that an earlier copy of this file or output had, and that are now missing.

    Each is keyed by the line that it precedes. `keys` has this output's lines, without any line numbers.
    """
    command = segment.command
    copies = [repeat.copy for repeat in repeats if repeat.copy and _is_same_view(repeat.copy, command)]
    notices = {}
    for copy in dict.fromkeys(copies):
        for above, below in pairwise(_shared_parts(segment, copy, repeats)):
            new_lines = keys[above.end : below.start]
            old_lines = copy.lines[above.source_end : below.source_start]
            if gone := _lines_to_report(new_lines, old_lines, command):
                is_inside = above.end > above.start and below.end > below.start
                first_change = above.end + _count_equal_lines(new_lines, copy, above.source_end)
                notices[first_change] = markers.removed(gone, from_file=is_inside and bool(command.path))
    return notices


def _is_same_view(copy: Copy, command: Command) -> bool:
    """Return whether the copy is an earlier result of this command, or shows the same file."""
    entry = copy.entry
    if entry.role != Role.RESULT or command.tool.changes_file:  # an agent knows what its edit took out
        return False
    same_command = entry.label == command.text[:LABEL_CHARS] and command.kind != Kind.WORK
    return same_command or (bool(command.path) and entry.path == command.path)


def _shared_parts(segment: Segment, copy: Copy, repeats: list[Repeat]) -> list[Repeat]:
    """Return the repeats that come from this copy, in order.

    If both texts are the whole output of one command, an empty repeat is added at each end, so that lines missing
    before the first repeat or after the last are noticed too.
    """
    shared = [repeat for repeat in repeats if repeat.copy is copy]
    command = segment.command
    both_are_whole = command.span is None and copy.entry.whole and copy.entry.label == command.text[:LABEL_CHARS]
    if not both_are_whole:
        return shared
    start = Repeat(segment.start, segment.start, copy, source_start=0)
    end = Repeat(segment.end, segment.end, copy, source_start=len(copy.lines))
    return [start, *shared, end]


def _lines_to_report(new_lines: list[str], old_lines: list[str], command: Command) -> list[str]:
    """Return the old lines that are missing from the new ones.

    The list is empty if they are all blank, or if the agent was never shown one of them.
    """
    # Lines that took the place of others show a change, but only a file's reader needs to know from what.
    if not command.shows_files and len(old_lines) <= len(new_lines):
        return []
    still_here = set(new_lines)
    gone = [line for line in old_lines if line not in still_here]
    return gone if any(map(str.strip, gone)) and UNSEEN not in gone else []


def _count_equal_lines(new_lines: list[str], copy: Copy, source_start: int) -> int:
    """Count the leading `new_lines` that equal the copy's lines from `source_start` on."""
    count = 0
    while count < len(new_lines) and new_lines[count] == copy.line(source_start + count):
        count += 1
    return count
