"""What was edited in a skill since its sidecar was written."""

from __future__ import annotations

from dataclasses import dataclass, field
from difflib import SequenceMatcher

from rapidfuzz import fuzz, process

from tersely.skills.contract import Contract
from tersely.skills.scan import Block
from tersely.skills.update.sidecar import Sidecar, name

_SAME_UNIT = 60  # percent of characters in common, from which a new text counts as a change of the one it replaced


@dataclass
class Edits:
    added: list[Block] = field(default_factory=list)
    changed: list[Block] = field(default_factory=list)
    removed: bool = False  # whether any text that the sidecar knows is gone from its place


def find_edits(sidecar: Sidecar, contract: Contract) -> Edits:
    old, new = sidecar.names(), [name(block) for block in contract.blocks]
    edits = Edits()
    if old == new:
        return edits
    for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        gone = [text for _, text in old[start:end]]
        edits.removed |= bool(gone)
        unchanged = set(gone)  # under a heading that was renamed
        for block in contract.blocks[first:last]:
            if block.text not in unchanged:
                alike = process.extractOne(block.text, gone[:200], scorer=fuzz.ratio, score_cutoff=_SAME_UNIT)
                (edits.changed if alike else edits.added).append(block)
    return edits
