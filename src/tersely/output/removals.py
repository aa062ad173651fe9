"""Say what a second read of a file, or a second run of a command, no longer holds."""

from __future__ import annotations

from itertools import pairwise

from tersely.output import markers
from tersely.output.command import Command, Kind
from tersely.output.context import LABEL_CHARS, UNSEEN, Copy, Role
from tersely.output.repeats import Repeat
from tersely.output.sheet import Segment


def removal_notices(segment: Segment, keys: list[str], repeats: list[Repeat]) -> dict[int, str]:
    """Notices of the lines that an earlier copy of the same file or output had and this one lacks, by their place."""
    command = segment.command
    copies = [repeat.copy for repeat in repeats if repeat.copy and _is_same_view(repeat.copy, command)]
    notices = {}
    for copy in dict.fromkeys(copies):
        for above, below in pairwise(_shared_parts(segment, copy, repeats)):
            ours = keys[above.end : below.start]
            theirs = copy.lines[above.source_end : below.source_start]
            if gone := _lines_to_report(ours, theirs, command):
                is_inside = above.end > above.start and below.end > below.start
                first_change = above.end + _same_lines(ours, copy, above.source_end)
                notices[first_change] = markers.removed(gone, from_file=is_inside and bool(command.path))
    return notices


def _is_same_view(copy: Copy, command: Command) -> bool:
    """Whether the copy is an earlier result of this command, or shows the same file."""
    entry = copy.entry
    if entry.role != Role.RESULT or command.tool.changes_file:  # an agent knows what its edit took out
        return False
    same_command = entry.label == command.text[:LABEL_CHARS] and command.kind != Kind.WORK
    return same_command or (bool(command.path) and entry.path == command.path)


def _shared_parts(segment: Segment, copy: Copy, repeats: list[Repeat]) -> list[Repeat]:
    """The repeats from this copy. Where both texts are one command's whole output, an empty one marks each end."""
    shared = [repeat for repeat in repeats if repeat.copy is copy]
    command = segment.command
    both_are_whole = command.span is None and copy.entry.whole and copy.entry.label == command.text[:LABEL_CHARS]
    if not both_are_whole:
        return shared
    start = Repeat(segment.start, segment.start, copy, source_start=0)
    end = Repeat(segment.end, segment.end, copy, source_start=len(copy.lines))
    return [start, *shared, end]


def _lines_to_report(ours: list[str], theirs: list[str], command: Command) -> list[str]:
    """Those of `theirs` that `ours` lacks. None if they are all blank, or if the agent never saw one of them."""
    # Lines that took the place of others show a change, but only a file's reader needs to know from what.
    if not command.shows_files and len(theirs) <= len(ours):
        return []
    still_here = set(ours)
    gone = [line for line in theirs if line not in still_here]
    return gone if any(map(str.strip, gone)) and UNSEEN not in gone else []


def _same_lines(ours: list[str], copy: Copy, source_start: int) -> int:
    """How many of our lines, from the first, are those of the copy from `source_start` on."""
    count = 0
    while count < len(ours) and ours[count] == copy.line(source_start + count):
        count += 1
    return count
