"""Remove the routine lines that rules chose, where that is safe and pays for the marker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import chain, groupby

from tersely.output import markers
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.support.tokens import estimate

Chooser = Callable[[Sheet, Segment], Mapping[int, Verdict]]

# A recall costs as much as thousands of tokens, so a small saving is not worth even a small chance of one.
_LEAST_TOKENS = 50
_GAP_TOKENS = 2
# A gap of no more than so many lines and characters costs as much as they do.
_GAP_LINES = 2
_GAP_CHARS = 16


def no_rules(sheet: Sheet, segment: Segment) -> dict[int, Verdict]:
    """Choose no lines. This is the `Chooser` for a pass without rules."""
    return {}


def remove_routine_lines(sheet: Sheet, segment: Segment, choose: Chooser) -> None:
    """Remove the lines that the rules pick, through `choose`, and put markers in their place.

    Errors and lines that stand out as odd stay, whatever a rule says. Each run of removed lines is a gap. The first
    gap's marker counts the lines of all. Nothing is removed if that would save too few tokens.
    """
    chosen = choose(sheet, segment)
    if not chosen:
        return
    odd = sheet.odd_lines_of(segment)
    removals = {i: verdict for i, verdict in chosen.items() if i not in odd and not sheet.protected[i]}
    gaps = _find_gaps(sheet, segment, removals)
    lines = list(chain.from_iterable(gaps))
    least_saving = _LEAST_TOKENS + _GAP_TOKENS * len(gaps)
    # A line has at least one token, so many lines need no estimate.
    saves_enough = len(lines) >= least_saving or estimate(sheet.text_of(lines)) >= least_saving
    if not saves_enough:
        return
    for gap in gaps:
        _remove_gap(sheet, gap, removals)
    first_line = gaps[0][0]
    sheet.markers[first_line] = markers.omitted(_count_by_verdict(lines, removals), gaps=len(gaps))


def _remove_gap(sheet: Sheet, gap: list[int], removals: Mapping[int, Verdict]) -> None:
    """Remove the run of lines `gap`, and put a marker in its place.

    A blank or wrapped line in the run has no verdict in `removals`, so it takes that of the line before.
    """
    verdict = removals[gap[0]]
    for i in gap:
        verdict = removals.get(i, verdict)
        sheet.removed[i] = verdict
    sheet.markers[gap[0]] = markers.GAP


def _count_by_verdict(lines: list[int], removals: Mapping[int, Verdict]) -> Counter[Verdict]:
    """Count the lines that each verdict removes. Whole runs are added at once, as hashing a verdict is slow."""
    counts: Counter[Verdict] = Counter()
    for verdict, run in groupby([removals[i] for i in lines if i in removals]):
        counts[verdict] += len(list(run))
    return counts


def _find_gaps(sheet: Sheet, segment: Segment, removals: Mapping[int, Verdict]) -> list[list[int]]:
    """Group the lines in `removals` into runs, each with the blank and wrapped lines that follow within it.

    Runs that are too short to pay for their marker are left out.
    """
    gaps = []
    gap: list[int] = []
    for i in sheet.remaining_lines(segment):
        if i in removals or (gap and _belongs_to_previous_line(sheet, i)):
            gap.append(i)
        elif gap:
            gaps.append(gap)
            gap = []
    gaps.append(gap)
    return [gap for gap in gaps if len(gap) > _GAP_LINES or len(sheet.text_of(gap)) > _GAP_CHARS]


def _belongs_to_previous_line(sheet: Sheet, i: int) -> bool:
    """Return whether line `i` is blank or the wrapped end of the line before, and is not protected."""
    is_blank = not sheet.encoded[i]
    return (i in sheet.wrapped or is_blank) and not sheet.protected[i]
