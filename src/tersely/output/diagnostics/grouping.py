"""Diagnostics that share a cause, so that what they have in common is said once. Each distinct error stays."""

from __future__ import annotations

from collections.abc import Sequence

from tersely.output.diagnostics.cycles import Cycle, find_cycles
from tersely.output.diagnostics.finding import Diagnostic
from tersely.output.diagnostics.log_lines import split_log_prefix
from tersely.output.diagnostics.same_cause import SameCause, find_same_causes
from tersely.output.diagnostics.same_message import SameMessage, find_same_messages


def group_by_cause(
    raw_lines: Sequence[str], diagnostics: Sequence[Diagnostic]
) -> list[SameMessage | SameCause | Cycle]:
    """Return the groups of repeated diagnostic lines that are worth replacing by a marker.

    There are three kinds: a block that loops, lines that two failures share, and one message at many places. The groups
    never overlap, and none refers to a line that another replaces.
    """
    lines = list(map(split_log_prefix, raw_lines))
    taken: set[int] = set()  # the lines that a group replaces or refers to
    cycles = list(find_cycles(lines, diagnostics))
    for cycle in cycles:
        taken.update(range(cycle.start - cycle.period, cycle.end))
    causes = list(find_same_causes(lines, diagnostics, taken))
    for cause in causes:
        taken.update(range(cause.start, cause.end), cause.source)
    return [*cycles, *causes, *find_same_messages(lines, diagnostics, taken)]
