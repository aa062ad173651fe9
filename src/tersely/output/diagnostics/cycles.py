"""Find a block of diagnostic lines that repeats many times over, as the frames of a recursion do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tersely.output.diagnostics.finding import Diagnostic, explained_lines
from tersely.output.diagnostics.log_lines import LogLine, tokens_saved

_MAX_PERIOD = 60
_MIN_REPETITIONS = 2
_PERIODS_TRIED = 4


@dataclass(frozen=True)
class Cycle:
    """Lines `start` to `end`, which repeat the block of `period` lines above them `times` more times."""

    start: int
    end: int
    period: int
    times: int


def find_cycles(lines: list[LogLine], diagnostics: Sequence[Diagnostic]) -> Iterator[Cycle]:
    """Yield each block of diagnostic lines that repeats at least twice more, as the frames of a recursion do."""
    seen_at: dict[LogLine, list[int]] = defaultdict(list)
    last_cycle_end = 0
    for index in sorted(explained_lines(diagnostics)):
        line = lines[index]
        if index < last_cycle_end or not line.content:
            continue
        # If a cycle starts here, its length is the distance back to an earlier occurrence of this line.
        occurrences = seen_at[line][-_PERIODS_TRIED:]
        periods = [index - earlier for earlier in reversed(occurrences) if earlier >= last_cycle_end]
        seen_at[line].append(index)
        if cycle := _longest_cycle(lines, index, periods):
            last_cycle_end = cycle.end
            if tokens_saved(lines[cycle.start : cycle.end]) > 0:
                yield cycle


def _longest_cycle(lines: list[LogLine], start: int, periods: list[int]) -> Cycle | None:
    """Return the cycle from line `start` that reaches furthest, trying each block length in `periods`, or None."""
    cycles = []
    for period in periods:
        times = _count_repetitions(lines, start, period) if period <= _MAX_PERIOD else 0
        if times >= _MIN_REPETITIONS:
            cycles.append(Cycle(start, start + times * period, period, times))
    return max(cycles, key=lambda cycle: cycle.end) if cycles else None


def _count_repetitions(lines: list[LogLine], start: int, period: int) -> int:
    """Count how many times the `period` lines above `start` are repeated from `start` on."""
    end = start
    while end < len(lines) and lines[end] == lines[end - period]:
        end += 1
    return (end - start) // period
