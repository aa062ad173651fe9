"""Notes on the exact repeats that stay, each with the reason, so that a person can remove one by hand."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

from tersely.skills.checks.repeats import is_one_rule, is_standing, leans_back
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import ends_in_colon, plain
from tersely.skills.parse.scan import Block, Document, Item, Kind
from tersely.skills.report import Note, NoteKind, Quote


def with_reasons(notes: list[Note], document: Document) -> list[Note]:
    """The notes on one document. Each on two sentences with the same words now says why both stay."""
    block_at = {block.line: block for block in document.blocks}
    block_after = dict(pairwise(document.blocks))
    explained = []
    for note in notes:
        if note.kind is NoteKind.DUPLICATE and plain(note.first.text) == plain(note.second.text):
            second = block_at[note.second.line]
            reason = _why_kept(block_at[note.first.line], second, block_after.get(second))
            note = replace(note, detail=f"the same words, but {reason}")
        explained.append(note)
    return explained


def repeats_within_sections(contract: Contract) -> list[Note]:
    """A note on each rule, however short, that an earlier one with its headings and lead-in says too."""
    first_to_say: dict[Hashable, Unit] = {}
    notes = []
    for unit in contract.units:
        is_rule = unit.block.kind is Kind.TEXT and unit.block.item is not Item.STEP and not ends_in_colon(unit.text)
        if not is_rule:
            continue
        first = first_to_say.setdefault((plain(unit.text), unit.block.titles, unit.block.parent), unit)
        if first is not unit:
            notes.append(Note(NoteKind.DUPLICATE, Quote(first.line, first.text), Quote(unit.line, unit.text)))
    return with_reasons(notes, contract.document)


def _why_kept(first: Block, second: Block, following: Block | None) -> str:
    """Why the second of two blocks that share a sentence can't go. `following` is the block after it."""
    if first.titles != second.titles or first.parent is not second.parent:
        return "under another heading or lead-in"
    if first is second or plain(first.text) != plain(second.text):
        return "among other sentences"
    if Item.STEP in (first.item, second.item):
        return "a step may be meant twice"
    if not is_one_rule(first) or not is_one_rule(second):
        return "one is pinned, quoted or tied to other text"
    if not is_standing(second):
        return "an action may be meant twice"
    if leans_back(following):
        return "the next line may refer to it"
    return "the text between them may change the subject"
