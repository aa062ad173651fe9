"""The last decision: whether the result is better than what the agent would have read anyway."""

from __future__ import annotations

from tersely.output.command import READ
from tersely.output.fit import fit
from tersely.output.render import render
from tersely.output.sheet import Sheet
from tersely.support.tokens import estimate

ID = "\0" * 6  # stands for the id until the original is stored; text with a NUL is never compressed


class Delivery:
    """`text` is None where the output should stay as it is. The counts are estimated tokens."""

    def __init__(self, text: str | None, before: int, after: int) -> None:
        self.text, self.before, self.after = text, before, after


def deliver(sheet: Sheet, program: str, baseline: str | None, limit: int | None) -> Delivery:
    """`baseline` is what the host shows in place of a long output, and `limit` is the length at which it cuts."""
    recall, rival = f"{program} show {ID}", sheet.original if baseline is None else baseline
    text = render(sheet, recall)
    # Where no choice hangs on them, the counts only stand in until `stats` has made exact ones.
    clear = text == rival or (baseline is None and len(text) < len(rival) // 2)
    before = estimate(rival, roughly=clear)
    if text == rival:
        return Delivery(None, before, before)
    after, room = estimate(text, roughly=clear), min(len(rival), limit or len(rival))
    if baseline is not None and (len(text) > room or not _is_less(after, before)):
        only_reads = all(s.command.kind == READ and not s.command.subject for s in sheet.segments)
        if only_reads or not fit(sheet, before * 8 // 10, room - len(recall), baseline):  # no line of a file is better
            return Delivery(None, before, before)
        after = estimate(text := render(sheet, recall))
    if len(text) > room or not _is_less(after, before) or (rival.strip() and not text.strip()):
        return Delivery(None, before, before)
    if baseline is None and len(rival) > room:
        before = max(after, before * room // len(rival))  # the host would not have shown the rest
    return Delivery(text, before, after)


def _is_less(after: int, before: int) -> bool:
    """By a margin, as both are estimates."""
    return after + 2 + after // 100 < before
