"""Decide whether source text keeps its meaning under the headings and lead-ins of a place in the new text."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import Passage
from tersely.skills.parse.blocks import Item, Kind
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import plain

_DEEPEST_LEVEL = 6  # of a Markdown heading


def may_stand_beside(
    draft: Draft, unit_numbers: Collection[int], passage: Passage, approved_units: Mapping[Passage, set[int]]
) -> bool:
    """Return whether these units' source text can go beside the passage without gaining a force or a condition.

    That is so if the audit approved each unit there, or if all that governs the place governed it in the source too.
    `approved_units` holds the units that the auditor found in each passage.
    """
    approved_here = _units_approved_at(draft, passage, approved_units)
    unapproved = [draft.contract[number] for number in unit_numbers if number not in approved_here]
    for unit in unapproved:
        for parent in _governing_passages(draft, passage, unit):
            if not _governed_in_source(draft, parent, unit):
                return False
    return True


def is_title(draft: Draft, passage: Passage) -> bool:
    """Return whether the passage is the first heading of its file, and the only one of the top level."""
    headings = [other for other in draft.passages if other.file == passage.file and _heading_level(other)]
    top_level = [heading for heading in headings if _heading_level(heading) == 1]
    return top_level == [passage] and headings[0] is passage


def with_headings_raised(sections: list[Passage], earlier: list[Passage]) -> list[Passage]:
    """Return the sections with their outermost headings raised, so that none falls under a heading in `earlier`.

    For example, `### Status` becomes `## Status` if it is to follow `## Rules`. It may stay under the file's title.
    """
    earlier_levels = [_heading_level(passage) for passage in earlier if _heading_level(passage)]
    has_title = earlier_levels[:1] == [1] and earlier_levels.count(1) == 1
    if has_title:
        earlier_levels.remove(1)
    target_level = min(earlier_levels, default=_DEEPEST_LEVEL)

    result = []
    outermost_level = _DEEPEST_LEVEL  # among the sections so far
    for passage in sections:
        level = _heading_level(passage)
        is_outermost_heading = 0 < level <= outermost_level
        if is_outermost_heading:
            outermost_level = level
            hashes = "#" * min(level, target_level)
            result.append(replace(passage, text=hashes + passage.text.lstrip("#")))
        else:
            result.append(passage)
    return result


def _heading_level(passage: Passage) -> int:
    """Return the level of the heading that starts the passage, as in 2 for `## Tests`, or 0 if there is none."""
    first_word = passage.text.partition(" ")[0]
    return len(first_word) if set(first_word) == {"#"} else 0


def _units_approved_at(draft: Draft, passage: Passage, approved_units: Mapping[Passage, set[int]]) -> set[int]:
    """Return the units whose place the audit approved in this passage, or in the passages under it.

    If the passage merges several sections of the source, there are none: the audit approved of what those sections
    have in common, and each may say more than that.
    """
    approved: set[int] = set()
    claimed: set[int] = set()
    for member in [passage, *draft.passages_under(passage)]:
        approved |= approved_units.get(member, set())
        claimed |= member.units
    blocks = [draft.contract[number].block for number in approved | claimed]
    sections = {block.scope for block in blocks if block.kind is not Kind.HEADING}
    return approved if len(sections) == 1 else set()


def _governing_passages(draft: Draft, passage: Passage, unit: Unit) -> list[Passage]:
    """Return the headings, lead-ins and list items that the unit would stand under if restored beside the passage."""
    governing = []
    for parent in draft.parsed[passage].parents:
        is_table_header = draft.parsed[parent].kind is Kind.ROW  # restored text goes after the table
        if not is_table_header and not is_title(draft, parent):
            governing.append(parent)
    is_unrelated_step = draft.parsed[passage].item is Item.STEP and unit.number not in passage.units
    if is_unrelated_step:  # restored text is nested under a step
        governing.append(passage)
    return governing


def _governed_in_source(draft: Draft, parent: Passage, unit: Unit) -> bool:
    """Return whether `parent` only repeats or rewords text that the unit stood under, or in, in the source."""
    source_blocks = [*unit.block.context(), unit.block]
    has_same_words = plain(parent.text.lstrip("# ")) in [plain(block.text) for block in source_blocks]
    reworded_blocks = {draft.contract[number].block for number in parent.units}
    is_rewording = bool(reworded_blocks) and reworded_blocks.issubset(source_blocks)
    return has_same_words or is_rewording
