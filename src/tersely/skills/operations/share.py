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
        copies: dict[Block, list[Block]] = {}
        for repeat, original in self.repeats.items():
            copies.setdefault(original, [original]).append(repeat)
        return [
            Change(Status.MERGED, [Quote(block.line, block.text) for block in blocks], original.text)
            for original, blocks in copies.items()
        ]


def share_repeats(document: Document, among: Container[Block] | None = None) -> Shared:
    """Remove the repeats, and give their entry ids to the copy that stays. `among` limits which may go."""
    repeats = find_repeats(document, among)
    if not repeats:
        return Shared(document.text, {})
    ids: dict[Block, list[str]] = {}
    for repeat, original in repeats.items():
        if repeat.ids:
            ids.setdefault(original, list(original.ids)).extend(repeat.ids)
    edits: dict[Block, str | None] = dict.fromkeys(repeats)
    edits |= {original: with_ids(document, original, merged) for original, merged in ids.items()}
    text = edited(document, edits)
    staying = [block for block in document.blocks if block not in repeats]
    if list(map(_meaning, scan(text).blocks)) != list(map(_meaning, staying)):
        return Shared(document.text, {})
    return Shared(text, repeats)


def _meaning(block: Block) -> tuple[str, ...]:
    return (block.kind.name, block.text, *block.titles, *(above.text for above in block.ancestors()))
