"""Lists of steps that can't be made one, because the patch and the skill give a number to different steps."""

from __future__ import annotations

from dataclasses import dataclass

from tersely.skills.parse.blocks import Block, Item
from tersely.skills.report import Note, NoteKind, Quote
from tersely.skills.update.shapes import comparable_text, step_number


@dataclass(frozen=True)
class Clash:
    """Two steps that have one number and say different things."""

    old: Block  # of the skill
    new: Block  # of the patch


def find_step_clash(old: list[Block], new: list[Block]) -> Clash | None:
    """Return the first new step that has the number of an old one and says something else."""
    old_steps = {step_number(block): block for block in old if block.item is Item.STEP}
    for block in new:
        old_step = old_steps.get(step_number(block))
        if block.item is Item.STEP and old_step and comparable_text(old_step) != comparable_text(block):
            return Clash(old_step, block)
    return None


def clash_notes(clashes: list[Clash], kept: dict[Block, Block], added: list[Block]) -> list[Note]:
    """Return a conflict note for each clash, with the line numbers of its two steps in the patched skill.

    `kept` maps each original block to the same block in the patched skill. `added` holds the patch's blocks in it.
    """
    added_steps = [block for block in added if block.item is Item.STEP]
    notes = []
    for clash in clashes:
        old = kept.get(clash.old)
        for new in added_steps:
            if old and new.text == clash.new.text:
                notes.append(Note(NoteKind.CONFLICT, _quote(old), _quote(new), "two steps with one number"))
    return notes


def _quote(step: Block) -> Quote:
    return Quote(step.line, step.text)
