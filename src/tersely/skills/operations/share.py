"""State each exactly repeated rule once."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from tersely.skills.checks.repeats import find_repeats
from tersely.skills.parse.edit import edited, with_ids
from tersely.skills.parse.scan import Block, Document, scan
from tersely.skills.report import Change, Quote, Status


@dataclass(frozen=True)
class Shared:
    text: str
    repeats: dict[Block, Block]  # each block that went, with the one that stayed

    def review(self) -> list[Change]:
        """One entry for each block that stayed, with all its copies."""
        copies: dict[Block, list[Block]] = {}
        for repeat, original in self.repeats.items():
            copies.setdefault(original, [original]).append(repeat)
        changes = []
        for original in sorted(copies, key=lambda block: block.line):
            quotes = [Quote(block.line, block.text) for block in copies[original]]
            changes.append(Change(Status.MERGED, sorted(quotes, key=lambda quote: quote.line), original.text))
        return changes


def share_repeats(document: Document, among: Container[Block] | None = None) -> Shared:
    """Remove the repeats, and give their entry ids to the copy that stays. `among` limits which may go."""
    repeats = find_repeats(document, among)
    if not repeats:
        return Shared(document.text, {})
    edits: dict[Block, str | None] = dict.fromkeys(repeats)
    for original, ids in _pooled_ids(repeats).items():
        edits[original] = with_ids(document, original, ids)
    text = edited(document, edits)
    # Taking a block out can change how its neighbours are parsed.
    expected = [_meaning(block) for block in document.blocks if block not in repeats]
    if [_meaning(block) for block in scan(text).blocks] != expected:
        return Shared(document.text, {})
    return Shared(text, repeats)


def _pooled_ids(repeats: dict[Block, Block]) -> dict[Block, list[str]]:
    """For each block that stays and gains entry ids from its repeats, its own ids and theirs."""
    ids: dict[Block, list[str]] = {}
    for repeat, original in repeats.items():
        if repeat.ids:
            ids.setdefault(original, list(original.ids)).extend(repeat.ids)
    return ids


def _meaning(block: Block) -> tuple[str, ...]:
    """All that decides what a block says: its kind, its text, and its headings and lead-ins."""
    return (block.kind.name, block.text, *block.titles, *(above.text for above in block.ancestors()))
