"""The last decision: whether the result is better than what the agent would have read anyway."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.output import markers
from tersely.output.limit import Room, cut_to_fit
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
    """Render the sheet, and return that text if it beats what the host would show. Cut it if it is too long.

    `program` is how markers spell our command. `baseline` is what the host shows in place of a long output, and `limit`
    is the length at which it cuts. With `teach`, the first marker explains how to recall the original.
    """
    recall_command = markers.recall(program, ID)
    text = render(sheet, recall_command, teach=teach)
    if baseline is not None:
        max_chars = min(len(baseline), limit) if limit else len(baseline)
        return _deliver_against_baseline(sheet, text, recall_command, baseline, max_chars)
    if limit and len(sheet.original) > limit:
        return _deliver_within_limit(sheet, text, recall_command, limit)
    return _deliver_if_shorter(text, sheet.original)


def _deliver_if_shorter(text: str, original: str) -> Delivery:
    """Deliver `text` if it has clearly fewer tokens than the original, or else leave the output unchanged."""
    # Where the outcome is obvious, a faster and rougher estimate will do: `stats` makes exact counts later.
    is_obvious = text == original or len(text) < len(original) // 2
    before = estimate(original, roughly=is_obvious)
    leaves_nothing = original.strip() and not text.strip()
    if text == original or len(text) > len(original) or leaves_nothing:
        return Delivery.unchanged(before)
    after = estimate(text, roughly=is_obvious)
    return Delivery(text, before, after) if _is_clearly_less(after, before) else Delivery.unchanged(before)


def _deliver_against_baseline(sheet: Sheet, text: str, recall_command: str, baseline: str, max_chars: int) -> Delivery:
    """Deliver `text`, or else a cut of it, if that fits in `max_chars` and is clearly shorter than `baseline`.

    The baseline is the shortened text that the host would show by itself.
    """
    before = estimate(baseline)
    room = Room(int(before * _BASELINE_SHARE), max_chars)
    if len(text) <= max_chars:
        after = estimate(text)
        if after <= room.tokens:
            return Delivery(text, before, after)
    if cut := _cut_to_fit(sheet, recall_command, room, baseline):
        after = estimate(cut)
        if _is_clearly_less(after, before):
            return Delivery(cut, before, after)
    return Delivery.unchanged(before)


def _deliver_within_limit(sheet: Sheet, text: str, recall_command: str, limit: int) -> Delivery:
    """Deliver an output whose original is over the host's limit: the shortened `text` if it fits, or else a cut.

    The host would have shown only `limit` characters of the original, so the saving is counted from those.
    """
    uncut = _deliver_if_shorter(text, sheet.original)
    host_tokens = uncut.before * limit // len(sheet.original)  # what the host's own cut would cost
    if len(text) <= limit and uncut.text:
        return Delivery(text, before=max(host_tokens, uncut.after), after=uncut.after)
    if cut := _cut_to_fit(sheet, recall_command, Room(host_tokens, limit)):
        after = estimate(cut)
        return Delivery(cut, before=max(host_tokens, after), after=after)
    # A cut that came out too long has still removed lines from the sheet, which then no longer matches `text`.
    if any(span.step == Step.LIMIT for span in sheet.spans()):
        return Delivery.unchanged(host_tokens)
    return Delivery(uncut.text, before=host_tokens, after=host_tokens)  # the host cuts this too, but less of it


def _cut_to_fit(sheet: Sheet, recall_command: str, room: Room, baseline: str = "") -> str | None:
    """Remove the least useful lines from the sheet until it fits the room, and return its text.

    Return None if it may not be cut, or if the host's own cut would be no worse.
    """
    room_for_lines = Room(room.tokens, room.chars - len(recall_command) - len(markers.PARTIAL_RECALL_HINT))
    if not _may_cut(sheet) or not cut_to_fit(sheet, room_for_lines, baseline):
        return None
    text = render(sheet, recall_command, teach=True)
    return text if len(text) <= room.chars else None


def _may_cut(sheet: Sheet) -> bool:
    """Return whether lines may be cut from the output to make it fit.

    Not from a file, where we can't tell which lines matter, nor from JSON, which would no longer parse.
    """
    return not sheet.in_json and not any(segment.command.shows_files for segment in sheet.segments)


def _is_clearly_less(after: int, before: int) -> bool:
    """Return whether `after` is less than `before` by over two tokens and one percent. Both are only estimates."""
    return after + 2 + after // 100 < before
