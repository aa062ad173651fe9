"""The last decision: whether the result is better than what the agent would have read anyway."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output import markers
from tersely.output.limit import Room, fit
from tersely.output.render import render
from tersely.output.sheet import Sheet, Step
from tersely.support.tokens import estimate

ID = "\0" * 6  # stands for the id until the original is stored; text with a NUL is never compressed

_BASELINE_SHARE = 0.8  # of the tokens of the host's own cut, which ours may use; both are estimates


@dataclass(frozen=True)
class Delivery:
    """The text to send, or None where the output should stay as it is, and the estimated tokens of both."""

    text: str | None
    before: int
    after: int

    @classmethod
    def unchanged(cls, tokens: int) -> Delivery:
        return cls(None, tokens, tokens)


def deliver(sheet: Sheet, program: str, baseline: str | None, limit: int | None, *, teach: bool = False) -> Delivery:
    """Render the sheet, and cut it if the host would.

    `baseline` is what the host shows in place of a long output, and `limit` is the length at which it cuts.
    """
    recall = markers.recall(program, ID)
    text = render(sheet, recall, teach=teach)
    if baseline is not None:
        chars = min(len(baseline), limit) if limit else len(baseline)
        return _deliver_against_baseline(sheet, text, recall, baseline, chars)
    if limit and len(sheet.original) > limit:
        return _deliver_within_limit(sheet, text, recall, limit)
    return _deliver_if_shorter(text, sheet.original)


def _deliver_if_shorter(text: str, original: str) -> Delivery:
    """Deliver `text` if it has clearly fewer tokens than the original, or else leave the output unchanged."""
    # Where no choice hangs on them, the counts only stand in until `stats` has made exact ones.
    is_clear = text == original or len(text) < len(original) // 2
    before = estimate(original, roughly=is_clear)
    leaves_nothing = original.strip() and not text.strip()
    if text == original or len(text) > len(original) or leaves_nothing:
        return Delivery.unchanged(before)
    after = estimate(text, roughly=is_clear)
    return Delivery(text, before, after) if _is_clearly_less(after, before) else Delivery.unchanged(before)


def _deliver_against_baseline(sheet: Sheet, text: str, recall: str, baseline: str, chars: int) -> Delivery:
    """Deliver `text`, or else a cut of it, if that fits in `chars` and is clearly shorter than `baseline`.

    The baseline is the shortened text that the host would show by itself.
    """
    before = estimate(baseline)
    room = Room(int(before * _BASELINE_SHARE), chars)
    if len(text) <= chars:
        after = estimate(text)
        if after <= room.tokens:
            return Delivery(text, before, after)
    if cut := _cut_to_fit(sheet, recall, room, baseline):
        after = estimate(cut)
        if _is_clearly_less(after, before):
            return Delivery(cut, before, after)
    return Delivery.unchanged(before)


def _deliver_within_limit(sheet: Sheet, text: str, recall: str, limit: int) -> Delivery:
    """Deliver an output that is over the host's limit: `text` if that now fits, or else a cut of it.

    The host would have shown only `limit` characters of the original, so no more than those count as saved.
    """
    whole = _deliver_if_shorter(text, sheet.original)
    shown = whole.before * limit // len(sheet.original)  # the tokens of the host's own cut
    if len(text) <= limit and whole.text:
        return Delivery(text, max(shown, whole.after), whole.after)
    if cut := _cut_to_fit(sheet, recall, Room(shown, limit)):
        after = estimate(cut)
        return Delivery(cut, max(shown, after), after)
    if any(span.step == Step.LIMIT for span in sheet.spans()):  # our cut came out too long, and has changed the sheet
        return Delivery.unchanged(shown)
    return Delivery(whole.text, shown, shown)  # the host cuts this too, but less of it


def _cut_to_fit(sheet: Sheet, recall: str, room: Room, baseline: str = "") -> str | None:
    """Remove the least useful lines from the sheet until it fits the room, and return its text.

    Return None if it may not be cut, or if the host's own cut would be no worse.
    """
    for_lines = Room(room.tokens, room.chars - len(recall) - len(markers.LESSON))
    if not _may_cut(sheet) or not fit(sheet, for_lines, baseline):
        return None
    text = render(sheet, recall, teach=True)
    return text if len(text) <= room.chars else None


def _may_cut(sheet: Sheet) -> bool:
    """Return whether the output may be cut. No line of a file is better than another, and JSON has to parse."""
    return not sheet.in_json and not any(segment.command.shows_files for segment in sheet.segments)


def _is_clearly_less(after: int, before: int) -> bool:
    """Return whether `after` is less than `before` by over two tokens and one percent. Both are only estimates."""
    return after + 2 + after // 100 < before
