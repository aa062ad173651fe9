"""Put a patch into a skill, so that each means there what it meant by itself. No line of the skill is reworded."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Item, Kind, scan
from tersely.skills.report import Note
from tersely.skills.update import shapes
from tersely.skills.update.clashes import Clash, clash_notes, first_clash
from tersely.skills.update.insertions import Insertions, Patched
from tersely.skills.update.sections import Outline
from tersely.skills.update.shapes import Shape, children_of, end_of, shape_of, step_number, wording
from tersely.support.errors import SkillError

_CITES_STEP = re.compile(r"(?i)\bsteps? \d|第.{1,3}步")  # "see step 3", which new numbers would make wrong
_CHECKBOX = re.compile(r"\[[ xX]\] ")
_FENCE = re.compile(r"\s*(?P<marks>`{3,}|~{3,})")
_DEEPEST_HEADING = 6


@dataclass(frozen=True)
class Placed:
    document: Document
    added: list[Block]  # of `document`
    kept: dict[Block, Block]  # each block of the skill, and the same one in `document`
    already_there: list[Block]  # blocks of the patch that the skill has
    conflicts: list[Note] = field(default_factory=list)  # lists of steps that could not be made one


@dataclass(frozen=True)
class _Siblings:
    """The skill's blocks that stand directly in one section, or directly under one lead-in in it."""

    blocks: list[Block]
    section: Block | None
    lead_in: Block | None = None


def place(skill: Document, patch: Document) -> Placed:
    """Return the skill with the patch in it.

    Raises SkillError if that would change how any of the skill's blocks reads.
    """
    first = patch.blocks[0]
    if first.kind is Kind.FRONT_MATTER and skill.blocks and plain(skill.blocks[0].text) != plain(first.text):
        raise SkillError("the patch has front matter; edit the skill's own in the file")
    patch = _closed(patch)
    _detach_from_bare_rows(patch)
    placer = _Placer(_closed(skill), patch)
    placer.place_patch()
    patched = placer.insertions.apply()
    document = scan(patched.text)
    kept = _find_again(skill, patched, document)
    old_blocks = set(kept.values())
    added = [block for block in document.blocks if block not in old_blocks]
    return Placed(document, added, kept, placer.already_there, clash_notes(placer.clashes, kept, added))


class _Placer:
    """Decides where each block of the patch goes. Throughout, `old` is of the skill and `new` of the patch."""

    def __init__(self, skill: Document, patch: Document) -> None:
        self.skill = skill
        self.patch = patch
        self.skill_outline = Outline(skill)
        self.patch_outline = Outline(patch)
        self.insertions = Insertions(skill, patch)
        self.already_there: list[Block] = []
        self.clashes: list[Clash] = []

    def place_patch(self) -> None:
        """Place the text above the patch's first heading, and then each of its sections."""
        without_heading = self.patch_outline.body[None]
        if without_heading:
            self._merge_body(without_heading, self.skill_outline.default(without_heading))
        self._place_subsections(None, None)

    def _place_subsections(self, new_section: Block | None, old_section: Block | None) -> None:
        """Merge each subsection of the patch's section with its namesake in the skill's, or else add it whole."""
        for new in self.patch_outline.subsections[new_section]:
            old = self.skill_outline.matching(new, old_section)
            if old:
                self._merge_body(self.patch_outline.body[new], old)
                self._place_subsections(new, old)
            else:
                self._add_section(new, old_section)

    def _add_section(self, opener: Block, within: Block | None) -> None:
        """Add a section at the end of `within`, or before its subsections if it would else fall under the last."""
        outline = self.skill_outline
        parent = within
        if parent is None and opener.level != 1:
            parent = outline.title
        demotion = max(0, parent.level + 1 - opener.level) if parent and opener.level else 0
        siblings = outline.subsections[parent]
        falls_under_last = bool(siblings) and _would_fall_under(siblings[-1], opener.level + demotion)
        line = outline.body_end(parent) if falls_under_last else outline.end(parent)
        depth = len(parent.scope) + 1 if parent else 0
        self.insertions.add_section(_demoted(self.patch, opener, demotion), line, depth)

    def _merge_body(self, new: list[Block], section: Block | None) -> None:
        """Merge the blocks `new` with the text of one of the skill's sections."""
        old = self.skill_outline.body[section]
        if shapes.contains(old, new):
            self.already_there += new
        else:
            self._merge(_outermost(new), _Siblings(_outermost(old), section))

    def _merge(self, new: list[Block], old: _Siblings) -> None:
        """Add the blocks `new` to their siblings in the skill. Those that it has already are not added again."""
        twins = self._twins(new, old.blocks)
        repeats_all_in_order = len(old.blocks) > 1 and list(twins.values()) == old.blocks
        if repeats_all_in_order and self._can_renumber(new, old.blocks):
            self._merge_in_patch_order(new, twins, old)
            return
        if len(twins) < len(new) or _has_steps(new):
            # An action among new ones may be meant twice, and steps in another order are other steps.
            twins = {block: twin for block, twin in twins.items() if shapes.can_stand_for(twin, block)}
        for have_twins, blocks in groupby(new, lambda block: block in twins):
            if have_twins:
                for block in blocks:
                    self._reuse_block(twins[block], block, old.section)
            else:
                for run in shapes.runs(blocks):
                    self._append(run, old)

    def _merge_in_patch_order(self, new: list[Block], twins: dict[Block, Block], old: _Siblings) -> None:
        """Merge a patch that repeats all of the old blocks, by adding its others between the same neighbours."""
        neighbour = old.blocks[0]
        line = neighbour.start
        for have_twins, blocks in groupby(new, lambda block: block in twins):
            if have_twins:
                for block in blocks:
                    neighbour = twins[block]
                    self._reuse_block(neighbour, block, old.section)
                line = end_of(self.skill, neighbour)
            else:
                self._insert_next_to(neighbour, list(shapes.runs(blocks)), line)

    def _insert_next_to(self, neighbour: Block, runs: list[list[Block]], line: int) -> None:
        """Add blocks before `line`: to their neighbour's list if all have its shape, or else apart."""
        first_run = runs[0]
        if len(runs) == 1 and shapes.are_peers(neighbour, first_run[0]):
            self.insertions.add_beside(first_run, line, neighbour)
            return
        for run in runs:
            self.insertions.add_apart(run, line)

    def _reuse_block(self, old: Block, new: Block, section: Block | None) -> None:
        """Let the skill's block stand for the patch's, with the patch's step number and all that is new under it."""
        self.already_there.append(new)
        if shape_of(old) is Shape.STEP and shape_of(new) is Shape.STEP:
            self.insertions.renumber(old, step_number(new))
        self._merge(children_of(self.patch, new), _Siblings(children_of(self.skill, old), section, old))

    def _twins(self, new: list[Block], old: list[Block]) -> dict[Block, Block]:
        """Return each new block that an old one says already, ids included, with that one. An old block serves once."""
        unused: dict[str, list[Block]] = defaultdict(list)
        for block in old:
            unused[wording(block)].append(block)
        twins = {}
        for block in new:
            same = unused[wording(block)]
            if same and set(block.ids) <= set(same[0].ids) and self._can_take_children(same[0], block):
                twins[block] = same.pop(0)
        return twins

    def _can_take_children(self, old: Block, new: Block) -> bool:
        """Return whether what stands under `new` can go under `old` too.

        List items and rows can. Another code block under `Run:` is another instruction, and needs its own lead-in.
        """
        unlisted = [child for child in children_of(self.patch, new) if shape_of(child) is Shape.OTHER]
        if not unlisted:
            return True
        known = set(map(wording, self.skill.under(old)))
        return all(wording(child) in known for child in unlisted)

    def _can_renumber(self, new: list[Block], old: list[Block]) -> bool:
        """Return whether the old blocks can take the patch's numbers, without making a mention such
        as "step 3" wrong.
        """
        return not _has_steps(old) or len(new) == len(old) or not _CITES_STEP.search(self.skill.text)

    def _append(self, run: list[Block], old: _Siblings) -> None:
        """Add a run of one shape after the last block that it can continue, or else after all its siblings."""
        peers = self._possible_peers(run[0], old)
        continued = [peer for peer in peers if shapes.continues(peer, run[0])]
        if continued:
            last = max(continued, key=lambda peer: peer.start)
            self.insertions.add_beside(run, end_of(self.skill, last), last)
            return
        clash = first_clash(peers, run)
        if clash:
            self.clashes.append(clash)
        if old.lead_in is None:
            self._append_to_section(run, old, clashes=clash is not None)
        elif clash:  # another list of steps needs the lead-in again
            self.insertions.add_under_copy(run, old.lead_in)
        else:
            self.insertions.add_under(run, old.lead_in)

    def _possible_peers(self, new: Block, old: _Siblings) -> list[Block]:
        """Return the blocks that `new` might continue: its siblings, and lists and tables that put
        no condition on it.
        """
        peers = list(old.blocks)
        if old.lead_in is None:
            for block in old.blocks:
                if shapes.is_neutral(block) or shapes.takes_rows(block, new, old.blocks):
                    peers += children_of(self.skill, block)
        return peers

    def _append_to_section(self, run: list[Block], old: _Siblings, *, clashes: bool) -> None:
        """Add a run that continues nothing, where none of the section's paragraphs can pass for its condition."""
        first = run[0]
        conditions = [block for block in old.blocks if shapes.is_paragraph(block) and not shapes.is_neutral(block)]
        is_rule_list = shape_of(first) in (Shape.BULLET, Shape.ENTRY) and not _CHECKBOX.match(first.text)
        if conditions and is_rule_list:
            self.insertions.add_apart(run, conditions[0].start)
            return
        line = self.skill_outline.body_end(old.section)
        if clashes or (conditions and shapes.would_govern(conditions[-1], first)):
            self.insertions.add_break(line)
        self.insertions.add_apart(run, line)


def _closed(document: Document) -> Document:
    """Return the document, with a closing line for a code fence that is open at its end. An open comment is refused."""
    if not document.blocks:
        return document
    last = document.blocks[-1]
    if last.kind is Kind.RAW and last.text.startswith("<!--") and "-->" not in last.text:
        raise SkillError(f"the comment on line {last.line} is never closed")
    first_line, *later_lines = document.source(last).split("\n")
    fence = _FENCE.match(first_line)
    if last.kind is not Kind.CODE or not fence:
        return document
    is_closed = bool(later_lines) and later_lines[-1].strip().startswith(fence["marks"])
    return document if is_closed else scan(f"{document.text.rstrip()}\n{fence[0]}\n")


def _detach_from_bare_rows(patch: Document) -> None:
    """Free the blocks that follow table rows without a header, which the parser takes for a paragraph that leads."""
    for block in patch.blocks:
        if block.parent and shape_of(block.parent) is Shape.ROW:
            block.parent.leads = False
            block.parent = None


def _demoted(patch: Document, opener: Block, levels: int) -> list[str]:
    """Return the lines of a section, with each `#` heading in it so many levels deeper."""
    lines = shapes.source_of(patch, [opener])
    if not levels:
        return lines
    for block in [opener, *patch.under(opener)]:
        offset = block.start - opener.start
        if block.kind is Kind.HEADING and lines[offset].startswith("#"):
            level = min(_DEEPEST_HEADING, block.level + levels)
            lines[offset] = f"{'#' * level} {block.text}"
    return lines


def _would_fall_under(opener: Block, level: int) -> bool:
    """Return whether a section of this level (0 for a tag) becomes part of the opener's, if it is put after it."""
    return opener.kind is Kind.HEADING and (level == 0 or level > opener.level)


def _find_again(skill: Document, patched: Patched, result: Document) -> dict[Block, Block]:
    """Return each block of the skill, with the same one in the result. Raises SkillError if one now reads otherwise."""
    starting_at = {block.start: block for block in result.blocks}
    found = {}
    for old in skill.blocks:
        now = starting_at.get(patched.moved_to[old.start])
        if now is None or not _reads_the_same(old, now):
            raise SkillError("the patch would change how the skill reads; close any open comment, fence or tag")
        found[old] = now
    return found


def _reads_the_same(old: Block, now: Block) -> bool:
    """Return whether a block still has its text, and stands under the same headings."""
    return plain(now.text) == plain(old.text) and (now.titles == old.titles or old.kind is Kind.BREAK)


def _outermost(body: list[Block]) -> list[Block]:
    """Return the blocks of a section that stand under no other, horizontal rules aside."""
    return [block for block in body if block.parent is None and block.kind is not Kind.BREAK]


def _has_steps(blocks: list[Block]) -> bool:
    return any(block.item is Item.STEP for block in blocks)
