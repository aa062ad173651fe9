"""Remove the blocks that exactly repeat another block."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from tersely.skills.checks.repeats import find_repeats
from tersely.skills.parse.blocks import Block, Document
from tersely.skills.parse.edit import edited, lacks_only, with_ids
from tersely.skills.report import Change, Quote, Status


@dataclass(frozen=True)
class Deduplicated:
    """A text after its repeats were removed."""

    text: str
    repeats: dict[Block, Block]  # each removed block, with the block that it repeated

    def review(self) -> list[Change]:
        """Return a review entry for each repeated block, which quotes the block and all its removed copies."""
        copies: dict[Block, list[Block]] = {}
        for repeat, original in self.repeats.items():
            copies.setdefault(original, [original]).append(repeat)
        changes = []
        for original in sorted(copies, key=lambda block: block.line):
            quotes = [Quote(block.line, block.text) for block in copies[original]]
            changes.append(Change(Status.MERGED, sorted(quotes, key=lambda quote: quote.line), original.text))
        return changes


def remove_repeats(document: Document, among: Container[Block] | None = None) -> Deduplicated:
    """Remove repeated blocks, and give their entry ids to the copy that stays.

    If `among` is given, only those blocks may be removed.
    """
    unchanged = Deduplicated(document.text, repeats={})
    repeats = find_repeats(document, among)
    if not repeats:
        return unchanged
    edits: dict[Block, str | None] = dict.fromkeys(repeats, None)  # None removes the block
    for original, ids in _merged_entry_ids(repeats).items():
        edits[original] = with_ids(document, original, ids)
    text = edited(document, edits)
    return Deduplicated(text, repeats) if lacks_only(repeats, document, text) else unchanged


def _merged_entry_ids(repeats: dict[Block, Block]) -> dict[Block, list[str]]:
    """Return the new entry ids of each original block whose repeats have ids: its own, followed by theirs."""
    ids: dict[Block, list[str]] = {}
    for repeat, original in repeats.items():
        if repeat.ids:
            ids.setdefault(original, list(original.ids)).extend(repeat.ids)
    return ids
