"""Where the host would cut an output anyway, choose better lines than it would."""

from __future__ import annotations

from tersely.output.screen import without_escapes
from tersely.output.sheet import DIAGNOSTIC, EXPLANATION, Sheet, Verdict
from tersely.support.tokens import estimate

_OVER = Verdict("limit", "past the host's limit")
_MARKER_TOKENS, _MARKER_CHARS = 12, 36
_EDGE_LINES, _START_CHARS = 5, 100


def fit(sheet: Sheet, tokens: int, chars: int, baseline: str) -> bool:
    """Keep the most useful lines that fit in both budgets. Each gap names its lines, for `show --lines`.

    False if the host's `baseline` is better: it has a diagnostic that we lack, or the lines are too long for the room.
    """
    left = [i for i, verdict in enumerate(sheet.gone) if verdict is None]
    chosen: set[int] = set()
    tokens, chars = tokens - 3 * _MARKER_TOKENS, chars - 3 * _MARKER_CHARS
    misses, room = 0, tokens
    errors = {sheet.lines[left[n]]: n for n in range(len(left))[::-1] if sheet.guard[left[n]] == DIAGNOSTIC}
    starts = {line.strip()[:_START_CHARS] for line in without_escapes(baseline).splitlines()}
    owed = sorted(n for line, n in errors.items() if line.strip()[:_START_CHARS] in starts)
    for n in [*owed, *_by_worth(sheet, left, sorted(errors.values()))]:
        if n in chosen:
            continue
        i = left[n]
        line = sheet.lines[i]
        # A line that stands alone opens one more gap, and lines that were removed beside it need a marker too.
        gaps = (n - 1 not in chosen and n + 1 not in chosen) + (i > 0 and sheet.gone[i - 1] is not None)
        if (length := len(line) + 2 + gaps * _MARKER_CHARS) <= chars and (
            price := estimate(line) + 1 + gaps * _MARKER_TOKENS
        ) <= tokens:
            tokens, chars = tokens - price, chars - length
            chosen.add(n)
        elif (misses := misses + 1) > 20:
            break
    if not chosen.issuperset(owed) or (misses and tokens > room // 2):
        return False
    # Groups and pointers lean on their neighbours, so what is left stands in its plain form.
    sheet.markers.clear()
    sheet.rewritten.clear()
    start = 0
    for i in [*sorted(left[n] for n in chosen), len(sheet.lines)]:
        if any(line.strip() for line in sheet.lines[start:i]):
            sheet.markers[start] = f"lines {start + 1}-{i} omitted"
            sheet.gone[start:i] = [verdict or _OVER for verdict in sheet.gone[start:i]]
        elif start < i:
            sheet.drop(start, i, _OVER)
        start = i + 1
    return True


def _by_worth(sheet: Sheet, left: list[int], errors: list[int]) -> list[int]:
    """Positions in `left`. First and last diagnostics come before those in the middle, which often follow from them."""
    everything = list(range(len(left)))
    explanations = [n for n in everything if sheet.guard[left[n]] == EXPLANATION]
    return [
        *everything[::-1][:_EDGE_LINES],
        *_from_both_ends(errors),
        *explanations,
        *_from_both_ends(everything),
    ]


def _from_both_ends(items: list[int]) -> list[int]:
    return [item for pair in zip(items, reversed(items), strict=True) for item in pair][: len(items)]
