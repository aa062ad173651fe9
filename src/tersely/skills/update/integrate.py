"""Keep a skill small as it gains blocks: absorb exact repeats, let a model merge the rest, or repack it all."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain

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
    """Remove the exact repeats among the blocks `among`, and say what became of each block in `new`."""
    shared = share_repeats(document, set(among))
    outcomes = []
    for block in new:
        original = shared.repeats.get(block)
        if original:
            outcomes.append(Outcome.of(Action.ABSORB, block, original.text))
        else:
            outcomes.append(Outcome.of(Action.EXTEND, block))
    return Integrated(shared.text, outcomes, shared.review())


def merge_with_neighbours(document: Document, new: list[Block], typed: Collection[str], panel: Panel) -> Integrated:
    """Let a model merge the new blocks with the rules that they are like. Those in `typed` stay as they are."""
    contract = Contract(document.text, typed)
    # The contract scans the text anew, so it has blocks of its own.
    starts = {block.start for block in new}
    new = [block for block in contract.document.blocks if block.start in starts]
    merges = merge_new(contract, new, panel)
    text = _with_merges(contract.document, merges.accepted)
    outcomes = _outcomes(new, merges.accepted, merges.refused)
    return Integrated(text, outcomes, list(map(_for_review, merges.accepted)), merges.conflicts)


def repack(document: Document, new: list[Block], typed: Collection[str], panel: Panel | None) -> Integrated:
    """Do what `skill zip` does to the whole skill, but leave what a person typed."""
    may_go = [block for block in document.blocks if block.text not in typed]
    offline = absorb_repeats(document, new, may_go)
    if panel is None:
        return offline
    rewrite = rewrite_in_parts(document.text, panel, Options(locked=typed))
    if count(rewrite.text) >= count(offline.text):
        return offline
    outcomes = [Outcome.of(Action.REFACTOR, block) for block in new]
    return Integrated(rewrite.text, outcomes, rewrite.review, rewrite.conflicts)


def _with_merges(document: Document, merges: list[Merge]) -> str:
    """Return the text in which each merge's wording, with all its entry ids, replaces its first block.

    Its others go.
    """
    edits: dict[Block, str | None] = {}
    for merge in merges:
        first, *others = merge.blocks
        ids = list(chain.from_iterable(block.ids for block in merge.blocks))
        edits |= dict.fromkeys(others)
        edits[first] = with_ids(document, first, ids) if merge.text == first.text else rewritten(first, merge.text, ids)
    return edited(document, edits)


def _outcomes(new: list[Block], accepted: list[Merge], refused: Mapping[Merge, str]) -> list[Outcome]:
    """Return what became of each new block. One that is in no accepted merge was added as written."""
    outcomes = {block: Outcome.of(Action.EXTEND, block) for block in new}
    for merge, why in refused.items():
        for block in merge.blocks:
            outcomes[block] = Outcome.of(Action.EXTEND, block, refused=why)
    for merge in accepted:
        for block in merge.blocks:
            outcomes[block] = Outcome.of(_action(merge, new), block, merge.text)
    return [outcomes[block] for block in new]


def _action(merge: Merge, new: Collection[Block]) -> Action:
    """Return what a merge did with its new blocks."""
    if all(block in new for block in merge.blocks):
        return Action.REFACTOR if len(merge.blocks) > 1 else Action.EXTEND
    return Action.ABSORB if merge.text == merge.blocks[0].text else Action.REFINE


def _for_review(merge: Merge) -> Change:
    status = Status.MERGED if len(merge.blocks) > 1 else Status.REWORDED
    return Change(status, [Quote(block.line, block.text) for block in merge.blocks], merge.text)
