"""Decide where in a skill each block of a patch goes, so that it means there what it meant by itself."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from tersely.skills.parse.blocks import Block, Document, Item, Kind
from tersely.skills.update import shapes
from tersely.skills.update.clashes import Clash, find_step_clash
from tersely.skills.update.insertions import Insertions
from tersely.skills.update.sections import Outline
from tersely.skills.update.shapes import Shape, children_of, comparable_text, end_line, shape_of, step_number

_CITES_STEP = re.compile(r"(?i)\bsteps? \d|第.{1,3}步")  # "see step 3", which new numbers would make wrong
_CHECKBOX = re.compile(r"\[[ xX]\] ")  # [ ] or [x]
_DEEPEST_HEADING = 6


@dataclass(frozen=True)
class _Siblings:
    """The skill's blocks that stand directly in one section, or directly under one lead-in in it."""

    blocks: list[Block]
    section: Block | None
    lead_in: Block | None = None


class Placer:
    """Decides where each block of the patch goes. Throughout, `old` is of the skill and `new` of the patch."""

    def __init__(self, skill_outline: Outline, patch: Document) -> None:
        self.skill = skill_outline.document
        self.patch = patch
        self.skill_outline = skill_outline
        self.patch_outline = Outline(patch)
        self.insertions = Insertions(self.skill, patch)
        self.already_there: list[Block] = []
        self.clashes: list[Clash] = []

    def place_patch(self) -> None:
        """Place the text above the patch's first heading, and then each of its sections."""
        without_heading = self.patch_outline.body[None]
        if without_heading:
            self._merge_body(without_heading, self.skill_outline.default_section(without_heading))
        self._place_subsections(None, None)

    def _place_subsections(self, new_section: Block | None, old_section: Block | None) -> None:
        """Merge each subsection of the patch with the skill's of the same name, or else add it whole.

        Only subsections of `new_section` and `old_section` are looked at. None is the top level of a document.
        """
        for new in self.patch_outline.subsections[new_section]:
            old = self.skill_outline.find_same_section(new, old_section)
            if old:
                self._merge_body(self.patch_outline.body[new], old)
                self._place_subsections(new, old)
            else:
                self._add_section(new, old_section)

    def _add_section(self, opener: Block, parent: Block | None) -> None:
        """Add the patch's section that the heading or tag `opener` starts, as a subsection of the skill's `parent`.

        With no parent it goes under the skill's title, unless it is a title itself.
        """
        if parent is None and opener.level != 1:
            parent = self.skill_outline.title
        extra_levels = _levels_to_go_under(parent, opener)
        lines = _lines_with_deeper_headings(self.patch, opener, extra_levels)
        line = self._line_for_subsection(parent, opener.level + extra_levels)
        depth = len(parent.scope) + 1 if parent else 0
        self.insertions.add_section(lines, line, depth)

    def _line_for_subsection(self, parent: Block | None, level: int) -> int:
        """Return the line of the skill before which a new subsection with this heading level goes.

        It goes last, unless it would become part of the last subsection there. Then it goes before the first.
        """
        subsections = self.skill_outline.subsections[parent]
        if subsections and _would_fall_under(subsections[-1], level):
            return self.skill_outline.body_end(parent)
        return self.skill_outline.end(parent)

    def _merge_body(self, new: list[Block], section: Block | None) -> None:
        """Merge the blocks `new` with the text of one of the skill's sections."""
        if shapes.contains_sequence(self.skill_outline.body[section], new):
            self.already_there += new
        else:
            self._add_body(new, section)

    def _add_body(self, new: list[Block], section: Block | None) -> None:
        """Add the blocks `new` to a section, each to the list, table or lead-in that it belongs to."""
        old = self.skill_outline.body[section]
        self._merge(_top_level_blocks(new), _Siblings(_top_level_blocks(old), section))

    def _merge(self, new: list[Block], old: _Siblings) -> None:
        """Add the blocks `new` to their siblings in the skill. Those that it has already are not added again."""
        for blocks in (old.blocks, self._list_like(new, old)):
            existing = self._find_existing(new, blocks)
            repeats_all_in_order = len(blocks) > 1 and list(existing.values()) == blocks
            if repeats_all_in_order and self._can_renumber(new, blocks):
                self._merge_in_patch_order(new, existing, old.section)
                return
        self._merge_by_appending(new, old)

    def _list_like(self, new: list[Block], old: _Siblings) -> list[Block]:
        """If `new` is one list, return the items of its kind that it might continue, without the text around them."""
        is_one_list = len(list(shapes.group_by_shape(new))) == 1
        if not is_one_list:
            return []
        items = [block for block in self._possible_predecessors(new[0], old) if shapes.have_same_shape(block, new[0])]
        return sorted(items, key=lambda block: block.start)

    def _merge_by_appending(self, new: list[Block], old: _Siblings) -> None:
        """Add the new blocks after the old ones, leaving out the repeats that can't be meant a second time."""
        existing = self._find_existing(new, old.blocks)
        has_new_blocks = len(existing) < len(new)
        if has_new_blocks or _has_steps(new):
            # An action among new ones may be meant twice, and steps in another order are other steps.
            existing = {block: same for block, same in existing.items() if shapes.makes_redundant(same, block)}
        for are_existing, blocks in groupby(new, lambda block: block in existing):
            if are_existing:
                for block in blocks:
                    self._merge_into_existing(existing[block], block, old.section)
            else:
                for group in shapes.group_by_shape(blocks):
                    self._append_group(group, old)

    def _merge_in_patch_order(self, new: list[Block], existing: dict[Block, Block], section: Block | None) -> None:
        """Merge a patch that repeats a whole run of blocks, by inserting each new block where the patch has it.

        `existing` maps each repeated block of the patch to the skill's copy.
        """
        neighbour = next(iter(existing.values()))  # the first of the skill's blocks
        line = neighbour.start
        for are_existing, blocks in groupby(new, lambda block: block in existing):
            if are_existing:
                for block in blocks:
                    neighbour = existing[block]
                    self._merge_into_existing(neighbour, block, section)
                line = end_line(self.skill, neighbour)
            else:
                self._insert_next_to(neighbour, list(shapes.group_by_shape(blocks)), line)

    def _insert_next_to(self, neighbour: Block, groups: list[list[Block]], line: int) -> None:
        """Insert groups of blocks before `line`: into the neighbour's list if they fit it, or else standalone."""
        first_group = groups[0]
        if len(groups) == 1 and shapes.have_same_shape(neighbour, first_group[0]):
            self.insertions.add_to_list(first_group, line, neighbour)
            return
        for group in groups:
            self.insertions.add_standalone(group, line)

    def _merge_into_existing(self, old: Block, new: Block, section: Block | None) -> None:
        """Keep the skill's block `old` in place of its copy `new`. It takes the copy's step number and children."""
        self.already_there.append(new)
        if shape_of(old) is Shape.STEP and shape_of(new) is Shape.STEP:
            self.insertions.renumber(old, step_number(new))
        old_children = _Siblings(children_of(self.skill, old), section, lead_in=old)
        self._merge(children_of(self.patch, new), old_children)

    def _find_existing(self, new: list[Block], old: list[Block]) -> dict[Block, Block]:
        """Map each new block that the skill already has, entry ids included, to that old block. Each is used once."""
        unused_by_text: dict[str, list[Block]] = defaultdict(list)
        for block in old:
            unused_by_text[comparable_text(block)].append(block)
        existing = {}
        for block in new:
            candidates = unused_by_text[comparable_text(block)]
            if not candidates:
                continue
            candidate = candidates[0]
            if set(block.ids).issubset(candidate.ids) and self._can_take_children(candidate, block):
                existing[block] = candidate
                candidates.remove(candidate)
        return existing

    def _can_take_children(self, old: Block, new: Block) -> bool:
        """Return whether what stands under `new` can go under `old` too.

        List items and rows can. Another code block under `Run:` is another instruction, and needs its own lead-in.
        """
        code_and_paragraphs = [child for child in children_of(self.patch, new) if shape_of(child) is Shape.OTHER]
        if not code_and_paragraphs:
            return True
        old_texts = set(map(comparable_text, self.skill.under(old)))
        return all(comparable_text(child) in old_texts for child in code_and_paragraphs)

    def _can_renumber(self, new: list[Block], old: list[Block]) -> bool:
        """Return whether the old steps can take the patch's numbers.

        They can't if one is pinned, if the skill has a mention such as "step 3", or if a later list continues them.
        """
        steps = [block for block in old if block.item is Item.STEP]
        if not steps or len(new) == len(old):  # no number would shift
            return True
        last = steps[-1]
        end_of_list = end_line(self.skill, last)
        later = [block for block in self.skill.blocks if block.start >= end_of_list and block.scope == last.scope]
        is_continued = any(shapes.can_continue(last, block) for block in later)
        return not (is_continued or any(step.pinned for step in steps) or _CITES_STEP.search(self.skill.text))

    def _append_group(self, group: list[Block], old: _Siblings) -> None:
        """Add a list, table rows or one other block: after the last block that it continues, or else by itself."""
        predecessors = self._possible_predecessors(group[0], old)
        continued = [block for block in predecessors if shapes.can_continue(block, group[0])]
        if continued:
            last = max(continued, key=lambda block: block.start)
            self.insertions.add_to_list(group, end_line(self.skill, last), last)
            return
        clash = find_step_clash(predecessors, group)
        if clash:
            self.clashes.append(clash)
        if old.lead_in is None:
            self._append_to_section(group, old, has_step_clash=clash is not None)
        elif clash:  # another list of steps needs the lead-in again
            self.insertions.add_under_copy(group, old.lead_in)
        else:
            self.insertions.add_under(group, old.lead_in)

    def _possible_predecessors(self, new: Block, old: _Siblings) -> list[Block]:
        """Return the blocks that `new` might continue: its siblings, and lists or tables under a neutral lead-in."""
        predecessors = list(old.blocks)
        if old.lead_in is None:
            for block in old.blocks:
                if shapes.is_neutral_paragraph(block) or shapes.is_only_table_for(block, new, old.blocks):
                    predecessors += children_of(self.skill, block)
        return predecessors

    def _append_to_section(self, group: list[Block], old: _Siblings, *, has_step_clash: bool) -> None:
        """Add blocks that continue no list, so that no paragraph of the section reads as a condition on them.

        `has_step_clash` says that they are steps whose numbers the section already uses.
        """
        first = group[0]
        paragraphs = [block for block in old.blocks if shapes.is_paragraph(block)]
        conditions = [paragraph for paragraph in paragraphs if not shapes.is_neutral_paragraph(paragraph)]
        is_rule_list = shape_of(first) in (Shape.BULLET, Shape.ENTRY) and not _CHECKBOX.match(first.text)
        if conditions and is_rule_list:  # the order of rules doesn't matter, so they can go above the first condition
            self.insertions.add_standalone(group, conditions[0].start)
            return
        line = self.skill_outline.body_end(old.section)
        would_fall_under_condition = bool(conditions) and shapes.would_become_lead_in(conditions[-1], first)
        if has_step_clash or would_fall_under_condition:
            self.insertions.add_break(line)
        self.insertions.add_standalone(group, line)


class AppendingPlacer(Placer):
    """Joins no list and no lead-in, and so repeats more, but keeps apart what Markdown would run together."""

    def _add_body(self, new: list[Block], section: Block | None) -> None:
        """Add the blocks `new` as they are written, after the section's text and a horizontal rule."""
        line = self.skill_outline.body_end(section)
        if self.skill_outline.body[section]:
            self.insertions.add_break(line)
        self.insertions.add_as_written(new, line)


def _levels_to_go_under(parent: Block | None, opener: Block) -> int:
    """Return how many levels deeper a heading must be to stand under `parent`. A tag needs none."""
    if parent is None or opener.kind is not Kind.HEADING:
        return 0
    return max(0, parent.level + 1 - opener.level)


def _lines_with_deeper_headings(patch: Document, opener: Block, levels: int) -> list[str]:
    """Return the lines of a section, with each `#` heading in it so many levels deeper."""
    lines = shapes.source_lines(patch, [opener])
    if not levels:
        return lines
    for block in [opener, *patch.under(opener)]:
        offset = block.start - opener.start
        if block.kind is Kind.HEADING and lines[offset].startswith("#"):
            level = min(_DEEPEST_HEADING, block.level + levels)
            lines[offset] = f"{'#' * level} {block.text}"
    return lines


def _would_fall_under(opener: Block, level: int) -> bool:
    """Return whether a section of this heading level (0 for a tag), put after `opener`'s, becomes part of it."""
    return opener.kind is Kind.HEADING and (level == 0 or level > opener.level)


def _top_level_blocks(body: list[Block]) -> list[Block]:
    """Return the blocks of a section that stand under no other, horizontal rules aside."""
    return [block for block in body if block.parent is None and block.kind is not Kind.BREAK]


def _has_steps(blocks: list[Block]) -> bool:
    return any(block.item is Item.STEP for block in blocks)
