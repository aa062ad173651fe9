"""Tell the agent which lines have disappeared since it last read a file or ran a command."""

from __future__ import annotations

from itertools import pairwise

from tersely.output import markers
from tersely.output.command import Command, CommandKind
from tersely.output.context import LABEL_CHARS, UNSEEN, Role, SourceText
from tersely.output.repeats import Repeat
from tersely.output.sheet import Segment


def removal_notices(segment: Segment, lines: list[str], repeats: list[Repeat]) -> dict[int, str]:
    """Return notices of the lines that an earlier version of this file or output had, and that are now missing.

    Each notice is keyed by the index of the line that it precedes. `lines` is the new output without line numbers, and
    `repeats` are its unchanged parts, so any deletion lies between two repeats.
    """
    command = segment.command
    sources = dict.fromkeys(repeat.source for repeat in repeats)  # each once, in order
    notices = {}
    for source in sources:
        if source is None or not _is_earlier_version(source, command):
            continue
        for above, below in pairwise(_repeats_from(segment, source, repeats)):
            new_lines = lines[above.end : below.start]
            old_lines = source.lines[above.source_end : below.source_start]
            if missing := _lines_to_report(new_lines, old_lines, command):
                # At either end of the output, lines may only be out of view. An empty repeat marks such an end.
                is_in_the_middle = above.end > above.start and below.end > below.start
                first_change = above.end + _count_equal_lines(new_lines, source, above.source_end)
                notices[first_change] = markers.removed(missing, from_file=is_in_the_middle and bool(command.path))
    return notices


def _is_earlier_version(source: SourceText, command: Command) -> bool:
    """Return whether `source` is an earlier read of the same file, or an earlier result of the same command.

    Builds and test runs don't count, and neither does the result of an edit.
    """
    entry = source.entry
    if entry.role != Role.RESULT or command.tool.changes_file:  # an agent knows what its edit took out
        return False
    same_command = entry.label == command.text[:LABEL_CHARS] and command.kind != CommandKind.WORK
    return same_command or (bool(command.path) and entry.path == command.path)


def _repeats_from(segment: Segment, source: SourceText, repeats: list[Repeat]) -> list[Repeat]:
    """Return the repeats that come from `source`, in order.

    If both texts are the whole output of one command, an empty repeat is added at each end, so that lines missing
    before the first repeat or after the last are noticed too.
    """
    shared = [repeat for repeat in repeats if repeat.source is source]
    command = segment.command
    both_are_whole = command.span is None and source.entry.whole and source.entry.label == command.text[:LABEL_CHARS]
    if not both_are_whole:
        return shared
    start = Repeat(segment.start, segment.start, source, source_start=0)
    end = Repeat(segment.end, segment.end, source, source_start=len(source.lines))
    return [start, *shared, end]


def _lines_to_report(new_lines: list[str], old_lines: list[str], command: Command) -> list[str]:
    """Return the old lines that are missing from the new ones.

    The list is empty if they are all blank, or if the agent was never shown one of them.
    """
    # If as many new lines stand in their place, the change is visible. Only in a file do the old ones still matter.
    if not command.shows_files and len(old_lines) <= len(new_lines):
        return []
    still_here = set(new_lines)
    missing = [line for line in old_lines if line not in still_here]
    return missing if any(map(str.strip, missing)) and UNSEEN not in missing else []


def _count_equal_lines(new_lines: list[str], source: SourceText, source_start: int) -> int:
    """Count the leading `new_lines` that equal the lines of `source` from `source_start` on."""
    count = 0
    while count < len(new_lines) and new_lines[count] == source.line(source_start + count):
        count += 1
    return count
