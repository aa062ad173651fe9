"""Check that a skill and a patch read as they did, once they are one document.

Markdown joins what is put side by side: an indented line enters the list above it, and a paragraph takes the next line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import COMMENT
from tersely.skills.parse.pins import pinned_runs
from tersely.skills.update.sections import section_name
from tersely.skills.update.shapes import comparable_text, is_bare_row, is_neutral_paragraph


def reads_as_before(result: Document, kept: Mapping[Block, Block | None], patch: Document) -> bool:
    """Return whether every block of the skill and the patch is in `result`, under what it stood under.

    `kept` maps each block of the skill to the block of `result` that starts on its line, if any.
    """
    neutral = {comparable_text(block) for block in kept if is_neutral_paragraph(block)}
    keeps_skill = all(new and _is_unchanged(old, new, neutral) for old, new in kept.items())
    return keeps_skill and _holds_patch(result, patch, neutral)


def keeps_pinned_text(skill: Document, result: Document, moved_to: Mapping[int, int]) -> bool:
    """Return whether nothing was put into the skill's pinned text. `moved_to` says where its lines are in `result`."""
    for run in pinned_runs(skill):
        start = moved_to[run.start]
        if result.lines[start : start + len(run)] != skill.lines[run.start : run.stop]:
            return False
    return True


def _is_unchanged(old: Block, new: Block, neutral: Collection[str]) -> bool:
    """Return whether a block of the skill still has its text, headings, lead-ins and pin."""
    if old.kind is Kind.BREAK:  # it says nothing, so a new section may come above it
        return new.kind is Kind.BREAK
    has_same_text = comparable_text(old) == comparable_text(new)
    if old.pinned and COMMENT.fullmatch(old.text.strip()):  # a pinned comment says nothing either
        return has_same_text and new.pinned
    return has_same_text and old.titles == new.titles and _has_same_terms(old, new, neutral)


def _holds_patch(result: Document, patch: Document, neutral: Collection[str]) -> bool:
    """Return whether each rule, row and code block of the patch is in `result`, with its headings, lead-ins and pin."""
    by_text: dict[str, list[Block]] = defaultdict(list)
    for block in result.blocks:
        by_text[comparable_text(block)].append(block)
    for block in patch.blocks:
        if block.kind not in (Kind.TEXT, Kind.ROW, Kind.CODE) or is_bare_row(block):
            continue
        copies = [copy for copy in by_text[comparable_text(block)] if _sections(block) <= _sections(copy)]
        if not any(_has_same_terms(block, copy, neutral) for copy in copies):
            return False
    return True


def _has_same_terms(block: Block, copy: Block, neutral: Collection[str]) -> bool:
    """Return whether the copy has the block's conditions and no others, and is as safe from change as the block."""
    if block.pinned and not copy.pinned:
        return False
    if copy.managed and not block.managed:  # its program may remove it
        return False
    return _conditions(block, neutral) == _conditions(copy, neutral)


def _conditions(block: Block, neutral: Collection[str]) -> list[str]:
    """Return the texts of the lead-ins and list items above the block, but for the `neutral` ones."""
    above = map(comparable_text, block.ancestors())
    return [text for text in above if text not in neutral]


def _sections(block: Block) -> set[str]:
    return set(map(section_name, block.scope))
