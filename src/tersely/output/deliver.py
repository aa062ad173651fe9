"""The last decision: whether the result is better than what the agent would have read anyway."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output import markers
from tersely.output.limit import Room, fit
from tersely.output.render import render
from tersely.output.sheet import Sheet
from tersely.support.tokens import estimate

ID = "\0" * 6  # stands for the id until the original is stored; text with a NUL is never compressed

_CUT_SHARE = 0.8  # of the tokens of the host's own cut, which ours may use; both are estimates


@dataclass(frozen=True)
class Delivery:
    """`text` is None where the output should stay as it is. The counts are estimated tokens."""

    text: str | None
    before: int
    after: int


def deliver(sheet: Sheet, program: str, baseline: str | None, limit: int | None, *, teach: bool = False) -> Delivery:
    """Render the sheet, and cut it if the host would.

    `baseline` is what the host shows in place of a long output, and `limit` is the length at which it cuts.
    """
    recall = markers.recall(program, ID)
    usual = sheet.original if baseline is None else baseline
    text = render(sheet, recall, teach=teach)
    # Where no choice hangs on them, the counts only stand in until `stats` has made exact ones.
    is_clear = text == usual or (baseline is None and len(text) < len(usual) // 2)
    before = estimate(usual, roughly=is_clear)
    after = before if text == usual else estimate(text, roughly=is_clear)
    chars = min(len(usual), limit or len(usual))
    shown = before
    if baseline is None and len(usual) > chars:
        shown = before * chars // len(usual)  # the host would not have shown the rest
    is_too_long = len(text) > chars or (baseline is not None and after > before * _CUT_SHARE)
    host_cuts = baseline is not None or len(usual) > chars
    room = Room(int(shown * _CUT_SHARE), chars - len(recall) - len(markers.LESSON))
    if is_too_long and host_cuts and _may_cut(sheet) and fit(sheet, room, baseline or ""):
        text = render(sheet, recall, teach=True)
        after = estimate(text)
    elif baseline is not None and after > before * _CUT_SHARE:
        return Delivery(None, shown, shown)
    longest = len(usual) if baseline is None else chars
    if len(text) > longest or not _is_less(after, before) or (usual.strip() and not text.strip()):
        return Delivery(None, shown, shown)
    if len(text) > chars:  # the host cuts this too, but less of it
        return Delivery(text, shown, shown)
    return Delivery(text, max(shown, after), after)


def _may_cut(sheet: Sheet) -> bool:
    """No line of a file is better than another, and a document has to parse."""
    return not sheet.in_json and not any(segment.command.shows_files for segment in sheet.segments)


def _is_less(after: int, before: int) -> bool:
    """By a margin, as both are estimates."""
    return after + 2 + after // 100 < before
