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
    return {}


def omit(sheet: Sheet, segment: Segment, choose: Chooser) -> None:
    """Apply the rules' verdicts to one segment. Protected lines and the odd one out stay, whatever a rule says."""
    chosen = choose(sheet, segment)
    if not chosen:
        return
    odd = sheet.odd(segment)
    going = {i: verdict for i, verdict in chosen.items() if i not in odd and not sheet.protected[i]}
    gaps = _gaps(sheet, segment, going)
    lines = list(chain.from_iterable(gaps))
    price = _LEAST_TOKENS + _GAP_TOKENS * len(gaps)
    pays = len(lines) >= price or estimate(sheet.text_of(lines)) >= price  # a line is a token at least
    if not pays:
        return
    for gap in gaps:
        _remove(sheet, gap, going)
    first_line = gaps[0][0]
    sheet.markers[first_line] = markers.omitted(_lines_by_verdict(lines, going), gaps=len(gaps))


def _remove(sheet: Sheet, gap: list[int], going: Mapping[int, Verdict]) -> None:
    """Remove and mark a gap. A line with no verdict of its own takes that of the line before."""
    verdict = going[gap[0]]
    for i in gap:
        verdict = going.get(i, verdict)
        sheet.gone[i] = verdict
    sheet.markers[gap[0]] = markers.GAP


def _lines_by_verdict(lines: list[int], going: Mapping[int, Verdict]) -> Counter[Verdict]:
    """How many of the lines each verdict removes. Counting by the run spares hashing a verdict for each line."""
    counts: Counter[Verdict] = Counter()
    for verdict, run in groupby([going[i] for i in lines if i in going]):
        counts[verdict] += len(list(run))
    return counts


def _gaps(sheet: Sheet, segment: Segment, going: Mapping[int, Verdict]) -> list[list[int]]:
    """Runs of lines that go, with their wrapped ends and the blank lines between them."""
    gaps = []
    gap: list[int] = []
    for i in sheet.left(segment):
        if i in going or (gap and _goes_with_the_line_before(sheet, i)):
            gap.append(i)
        elif gap:
            gaps.append(gap)
            gap = []
    gaps.append(gap)
    return [gap for gap in gaps if len(gap) > _GAP_LINES or len(sheet.text_of(gap)) > _GAP_CHARS]


def _goes_with_the_line_before(sheet: Sheet, i: int) -> bool:
    is_blank = not sheet.encoded[i]
    return (i in sheet.wrapped or is_blank) and not sheet.protected[i]
