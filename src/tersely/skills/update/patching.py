"""Put a patch into a skill, so that both still read as they did."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import scan
from tersely.skills.report import Note
from tersely.skills.update.clashes import clash_notes
from tersely.skills.update.placing import AppendingPlacer, Placer
from tersely.skills.update.reading import keeps_pinned_text, reads_as_before
from tersely.skills.update.sections import Outline, UnpinnedOutline
from tersely.skills.update.shapes import Shape, shape_of
from tersely.support.errors import SkillError

_FENCE = re.compile(r"(?P<indent>\s*)(?P<marks>`{3,}|~{3,})")


@dataclass(frozen=True)
class Placed:
    """A skill with a patch in it, before anything is compressed."""

    document: Document
    added: list[Block]  # of `document`
    kept: dict[Block, Block]  # each block of the skill, and the same one in `document`
    already_there: list[Block]  # blocks of the patch that the skill has
    conflicts: list[Note] = field(default_factory=list)  # lists of steps that could not be made one


def insert_patch(skill: Document, patch: Document) -> Placed:
    """Insert the patch into the skill, each part in the section and list where it belongs.

    If that would change how either reads, each part goes at the end of its section instead, as it is written.
    Raises SkillError if that would too.
    """
    _refuse_new_front_matter(skill, patch)
    _refuse_open_comment(patch)
    _refuse_open_comment(skill)
    patch = _with_fence_closed(patch)
    _detach_from_bare_rows(patch)

    for placer in _placers(_with_fence_closed(skill), patch):
        placed = _place_with(placer, skill)
        if placed:
            return placed
    raise SkillError(
        "the patch would change how the skill reads, or go inside pinned text;"
        " close any open fence or tag, or edit the file"
    )


def _placers(skill: Document, patch: Document) -> Iterator[Placer]:
    """Yield the ways to place the patch, from the one that merges most to the most careful."""
    yield Placer(Outline(skill), patch)
    unpinned = UnpinnedOutline(skill)
    if any(block.pinned for block in skill.blocks):  # or it would only repeat the first try
        yield Placer(unpinned, patch)
    yield AppendingPlacer(unpinned, patch)


def _place_with(placer: Placer, skill: Document) -> Placed | None:
    """Insert the patch where the placer puts it. Return None if the skill or the patch would then read otherwise."""
    placer.place_patch()
    patched = placer.insertions.apply()
    document = scan(patched.text)

    starting_at = {block.start: block for block in document.blocks}
    found = {old: starting_at.get(patched.moved_to[old.start]) for old in skill.blocks}
    if not keeps_pinned_text(skill, document, patched.moved_to) or not reads_as_before(document, found, placer.patch):
        return None
    kept = {old: new for old, new in found.items() if new}
    old_blocks = set(kept.values())
    added = [block for block in document.blocks if block not in old_blocks]
    return Placed(document, added, kept, placer.already_there, clash_notes(placer.clashes, kept, added))


def _refuse_new_front_matter(skill: Document, patch: Document) -> None:
    """Raise SkillError if the patch has front matter that is not the skill's own. A blank skill may get some."""
    first = patch.blocks[0]
    if first.kind is Kind.FRONT_MATTER and skill.blocks and plain(first.text) != plain(skill.blocks[0].text):
        raise SkillError("the patch has front matter; edit the skill's own in the file")


def _refuse_open_comment(document: Document) -> None:
    """Raise SkillError if the document ends inside an HTML comment, which would hide any text put after it."""
    if not document.blocks:
        return
    last = document.blocks[-1]
    is_comment = last.kind is Kind.RAW and last.text.startswith("<!--")
    if is_comment and "-->" not in last.text:
        raise SkillError(f"the comment on line {last.line} is never closed")


def _with_fence_closed(document: Document) -> Document:
    """Return the document, with a closing fence added if it ends inside a fenced code block."""
    if not document.blocks or document.blocks[-1].kind is not Kind.CODE:
        return document
    first_line, *later_lines = document.source(document.blocks[-1]).split("\n")
    opening_fence = _FENCE.match(first_line)
    if not opening_fence:  # the code is marked by indentation alone
        return document
    marks = opening_fence["marks"]  # such as ``` or ~~~~
    is_closed = bool(later_lines) and later_lines[-1].strip().startswith(marks)
    if is_closed:
        return document
    closing_fence = opening_fence["indent"] + marks
    return scan(f"{document.text.rstrip()}\n{closing_fence}\n")


def _detach_from_bare_rows(patch: Document) -> None:
    """Unlink the blocks after table rows that have no header. The parser takes such rows for their lead-in."""
    for block in patch.blocks:
        if block.parent and shape_of(block.parent) is Shape.ROW:
            block.parent.has_children = False
            block.parent = None
