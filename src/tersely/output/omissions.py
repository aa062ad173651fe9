"""Remove the routine lines that rules chose, where that is safe and pays for the marker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from tersely.output import markers
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.support.tokens import estimate

Chooser = Callable[[Sheet, Segment], Mapping[int, Verdict]]

# A recall costs as much as thousands of tokens, so a small saving is not worth even a small chance of one.
_LEAST_TOKENS = 50
_GAP_TOKENS = 2
_GAP_CHARS = 16  # a shorter gap costs as much as its lines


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
    lines = [i for gap in gaps for i in gap]
    price = _LEAST_TOKENS + _GAP_TOKENS * len(gaps)
    if len(lines) < price and estimate(sheet.text_of(lines)) < price:
        return
    for gap in gaps:
        verdict = going[gap[0]]
        for i in gap:
            verdict = going.get(i, verdict)
            sheet.gone[i] = verdict
        sheet.markers[gap[0]] = markers.GAP
    counts = Counter(going[i] for i in lines if i in going)
    sheet.markers[gaps[0][0]] = markers.omitted(counts, gaps=len(gaps))


def _gaps(sheet: Sheet, segment: Segment, going: Mapping[int, Verdict]) -> list[list[int]]:
    """Runs of lines that go, with their wrapped ends and the blank lines between them."""
    gaps: list[list[int]] = [[]]
    for i in sheet.left(segment):
        if i in going:
            gaps[-1].append(i)
        elif gaps[-1]:
            if (i in sheet.wrapped or not sheet.encoded[i]) and not sheet.protected[i]:
                gaps[-1].append(i)
            else:
                gaps.append([])
    return [gap for gap in gaps if len(gap) > 2 or len(sheet.text_of(gap)) > _GAP_CHARS]
