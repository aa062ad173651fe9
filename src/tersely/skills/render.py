"""Changes as edits to the source: all that no edit names stays byte for byte."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from tersely.skills.scan import Block, Document
from tersely.support.tokens import count

Operation = Literal["share", "lift", "procedure", "exception", "wording"]
OPERATIONS: tuple[Operation, ...] = ("share", "lift", "procedure", "exception", "wording")


@dataclass(eq=False)
class Candidate:
    operation: Operation
    edits: dict[Block, str]  # each block's new source lines; "" removes it
    needs: list[Block] = field(default_factory=list)  # blocks that it relies on, which must stay as they are
    saving: int = 0

    def priced(self, document: Document) -> Candidate:
        """Set `saving`: the tokens of the lines that go, less those of the lines that come."""
        self.saving = sum(
            count(document.source(block) + "\n") - (count(new + "\n") if new else 0)
            for block, new in self.edits.items()
        )
        return self


def merged_ids(blocks: Iterable[Block]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for block in blocks for name in block.ids))


def merge(operation: Operation, blocks: list[Block], text: str) -> Candidate:
    """Put `text` in the place of the first block, with the ids of all, and remove the others."""
    return Candidate(operation, dict.fromkeys(blocks, "") | {blocks[0]: blocks[0].written(text, merged_ids(blocks))})


def render(document: Document, candidates: Iterable[Candidate]) -> str:
    edits = {block: new for candidate in candidates for block, new in candidate.edits.items()}
    lines: list[str] = []
    gap: list[str] = []
    end = 0
    for block in document.blocks:
        gap = gap or document.lines[end : block.start]  # of the gaps around removed blocks, one stays
        end = block.end
        if edits.get(block) != "":
            lines += [*gap, edits.get(block) or document.source(block)]
            gap = []
    return "\n".join(lines + document.lines[end:])
