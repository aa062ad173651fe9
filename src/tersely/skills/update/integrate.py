"""Keep a skill small as it gains blocks: absorb exact repeats, let a model merge the rest, or repack it all."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain

from tersely.skills.assisted.audit import Panel
from tersely.skills.assisted.merge import Merge, merge_new
from tersely.skills.assisted.parts import rewrite_in_parts
from tersely.skills.operations.share import remove_repeats
from tersely.skills.options import Options
from tersely.skills.parse.blocks import Block, Document
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.edit import edited, rewritten, with_ids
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
    """Remove the blocks of `among` that repeat an earlier block, and report an outcome for each block in `new`."""
    deduplicated = remove_repeats(document, set(among))
    outcomes = []
    for block in new:
        original = deduplicated.repeats.get(block)
        if original:
            outcomes.append(Outcome.of(Action.ABSORB, block, original.text))
        else:
            outcomes.append(Outcome.of(Action.EXTEND, block))
    return Integrated(deduplicated.text, outcomes, deduplicated.review())


def merge_with_neighbours(document: Document, new: list[Block], typed: Collection[str], panel: Panel) -> Integrated:
    """Let a model merge the new blocks with similar rules. `typed` holds texts that must not be reworded."""
    contract = Contract(document.text, typed)
    # The contract scans the text anew, so it has blocks of its own.
    starts = {block.start for block in new}
    new = [block for block in contract.document.blocks if block.start in starts]
    merges = merge_new(contract, new, panel)
    text = _with_merges(contract.document, merges.accepted)
    outcomes = _outcomes(new, merges.accepted, merges.refused)
    return Integrated(text, outcomes, list(map(_review_entry, merges.accepted)), merges.conflicts)


def repack(document: Document, new: list[Block], typed: Collection[str], panel: Panel | None) -> Integrated:
    """Compress the whole skill as `skill zip` does. `typed` holds texts that must not be reworded or removed."""
    removable = [block for block in document.blocks if block.text not in typed]
    offline = absorb_repeats(document, new, removable)
    if panel is None:
        return offline
    rewrite = rewrite_in_parts(document.text, panel, Options(locked=typed))
    if count(rewrite.text) >= count(offline.text):
        return offline
    outcomes = [Outcome.of(Action.REFACTOR, block) for block in new]
    return Integrated(rewrite.text, outcomes, rewrite.review, rewrite.conflicts)


def _with_merges(document: Document, merges: list[Merge]) -> str:
    """Return the document's text with the merges applied.

    A merge's first block gets the merged wording and the entry ids of all its blocks. Its other blocks are removed.
    """
    edits: dict[Block, str | None] = {}
    for merge in merges:
        first, *others = merge.blocks
        ids = list(chain.from_iterable(block.ids for block in merge.blocks))
        for block in others:
            edits[block] = None
        if merge.text == first.text:
            edits[first] = with_ids(document, first, ids)
        else:
            edits[first] = rewritten(first, merge.text, ids)
    return edited(document, edits)


def _outcomes(new: list[Block], accepted: list[Merge], refused: Mapping[Merge, str]) -> list[Outcome]:
    """Return what became of each new block. One that is in no accepted merge was added as written."""
    outcomes = {block: Outcome.of(Action.EXTEND, block) for block in new}
    for merge, why in refused.items():
        for block in merge.blocks:
            outcomes[block] = Outcome.of(Action.EXTEND, block, refused=why)
    for merge in accepted:
        for block in merge.blocks:
            outcomes[block] = Outcome.of(_action_of_merge(merge, new), block, merge.text)
    return [outcomes[block] for block in new]


def _action_of_merge(merge: Merge, new: Collection[Block]) -> Action:
    """Return the action to report for the blocks of `new` that are in this merge."""
    has_older_rule = any(block not in new for block in merge.blocks)
    if has_older_rule:
        is_wording_unchanged = merge.text == merge.blocks[0].text
        return Action.ABSORB if is_wording_unchanged else Action.REFINE
    return Action.REFACTOR if len(merge.blocks) > 1 else Action.EXTEND


def _review_entry(merge: Merge) -> Change:
    status = Status.MERGED if len(merge.blocks) > 1 else Status.REWORDED
    return Change(status, [Quote(block.line, block.text) for block in merge.blocks], merge.text)
