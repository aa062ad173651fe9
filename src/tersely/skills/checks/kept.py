"""Notes on the exact repeats that stay, each with the reason, so that a person can remove one by hand."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

from tersely.skills.checks.repeats import is_removable_alone, is_standing_rule, refers_to_previous
from tersely.skills.parse.blocks import Block, Document, Item, Kind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import ends_in_colon, plain
from tersely.skills.report import Note, NoteKind, Quote


@dataclass(frozen=True)
class _PlacedSentence:
    text: str
    headings: tuple[str, ...]
    lead_in: Block | None


def with_reasons(notes: list[Note], document: Document) -> list[Note]:
    """Return the notes, adding to each note on an exact repeat the reason why both copies were kept."""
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
    """Report each sentence that is repeated under the same headings and lead-in. Steps and lead-ins don't count."""
    first_seen: dict[_PlacedSentence, Quote] = {}
    notes = []
    for unit in contract.units:
        block = unit.block
        is_rule = block.kind is Kind.TEXT and block.item is not Item.STEP and not ends_in_colon(unit.text)
        if not is_rule:
            continue
        sentence = _PlacedSentence(plain(unit.text), headings=block.titles, lead_in=block.parent)
        quote = Quote(unit.line, unit.text)
        if sentence in first_seen:
            notes.append(Note(NoteKind.DUPLICATE, first_seen[sentence], quote))
        else:
            first_seen[sentence] = quote
    return with_reasons(notes, contract.document)


def _why_kept(first: Block, second: Block, following: Block | None) -> str:
    """Return why the second of two blocks with the same sentence was kept. `following` is the block after it."""
    if first.titles != second.titles or first.parent is not second.parent:
        return "under another heading or lead-in"
    if first is second or plain(first.text) != plain(second.text):
        return "among other sentences"
    if Item.STEP in (first.item, second.item):
        return "a step may be meant twice"
    if not is_removable_alone(first) or not is_removable_alone(second):
        return "one is pinned, quoted or tied to other text"
    if not is_standing_rule(second):
        return "an action may be meant twice"
    if refers_to_previous(following):
        return "the next line may refer to it"
    return "the text between them may change the subject"
