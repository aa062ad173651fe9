"""Keep a skill small as it gains blocks: absorb exact repeats, let a model merge the rest, or repack it all."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from tersely.skills.assisted.audit import Panel
from tersely.skills.assisted.merge import Merge, merge_new
from tersely.skills.assisted.parts import rewrite_in_parts
from tersely.skills.operations.share import share_repeats
from tersely.skills.options import Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.edit import edited, rewritten, with_ids
from tersely.skills.parse.scan import Block, Document
from tersely.skills.report import Change, Note, Quote, Status
from tersely.skills.update.report import Action, Outcome
from tersely.support.tokens import count


@dataclass(frozen=True)
class Integrated:
    text: str
    outcomes: list[Outcome]
    review: list[Change] = field(default_factory=list)
    conflicts: list[Note] = field(default_factory=list)


def absorb_repeats(document: Document, new: list[Block], among: Collection[Block]) -> Integrated:
    """Remove the exact repeats among these blocks."""
    shared = share_repeats(document, set(among))
    outcomes = [
        Outcome.of(Action.ABSORB, block, shared.repeats[block].text)
        if block in shared.repeats
        else Outcome.of(Action.EXTEND, block)
        for block in new
    ]
    return Integrated(shared.text, outcomes, shared.review())


def merge_with_neighbours(document: Document, new: list[Block], typed: Collection[str], panel: Panel) -> Integrated:
    contract = Contract(document.text, typed)
    starts = {block.start for block in new}
    new = [block for block in contract.document.blocks if block.start in starts]
    merges = merge_new(contract, new, panel)
    edits: dict[Block, str | None] = {}
    outcomes = {block: Outcome.of(Action.EXTEND, block) for block in new}
    for merge, why in merges.refused.items():
        outcomes |= {block: Outcome.of(Action.EXTEND, block, refused=why) for block in merge.blocks if block in new}
    for merge in merges.accepted:
        home = merge.blocks[0]
        ids = [entry for block in merge.blocks for entry in block.ids]
        edits |= dict.fromkeys(merge.blocks)
        edits[home] = (
            with_ids(contract.document, home, ids) if merge.text == home.text else rewritten(home, merge.text, ids)
        )
        action = _action(merge, new)
        outcomes |= {block: Outcome.of(action, block, merge.text) for block in merge.blocks if block in new}
    review = [
        Change(
            Status.MERGED if merge.blocks[1:] else Status.REWORDED,
            [Quote(block.line, block.text) for block in merge.blocks],
            merge.text,
        )
        for merge in merges.accepted
    ]
    return Integrated(edited(contract.document, edits), list(outcomes.values()), review, merges.conflicts)


def repack(document: Document, new: list[Block], typed: Collection[str], panel: Panel | None) -> Integrated:
    """Do what `skill zip` does to the whole skill, but leave what a person typed."""
    offline = absorb_repeats(document, new, [block for block in document.blocks if block.text not in typed])
    if panel is None:
        return offline
    rewrite = rewrite_in_parts(document.text, panel, Options(locked=typed))
    if count(rewrite.text) >= count(offline.text):
        return offline
    outcomes = [Outcome.of(Action.REFACTOR, block) for block in new]
    return Integrated(rewrite.text, outcomes, rewrite.review, rewrite.conflicts)


def _action(merge: Merge, new: Collection[Block]) -> Action:
    if all(block in new for block in merge.blocks):
        return Action.REFACTOR if merge.blocks[1:] else Action.EXTEND
    return Action.ABSORB if merge.text == merge.blocks[0].text else Action.REFINE
