"""Where each part of a patch goes: under the headings and lead-ins that it names, and under no others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, takewhile

from tersely.errors import SkillError
from tersely.skills.candidates import is_pinned
from tersely.skills.contract import Contract, Words, is_instruction, key, row_text
from tersely.skills.local import holds_anywhere, is_condition, is_general, parsed, part_of, reading, subtree
from tersely.skills.prose import DEPENDENT
from tersely.skills.scan import Block, is_label
from tersely.skills.scopes import Sections
from tersely.skills.update.resent import align


@dataclass
class Draft:
    """The skill with the patch in it, before anything is compressed."""

    contract: Contract
    added: list[Block]
    kept: list[Block]  # the skill's own blocks, in their order
    resent: dict[Block, Block] = field(
        default_factory=dict
    )  # blocks of the patch left out, and where the skill has each


def place(skill: Contract, patch: Contract) -> Draft:
    """If a patch would read differently in its place, or change how the skill reads, it is appended as it is."""
    if not patch.blocks:
        return Draft(skill, [], skill.blocks)
    if (front := patch.blocks[0]).kind == "front" and re.search(r"(?m)^[\w-]+ ?[:=]", front.text):
        if not skill.blocks or skill.blocks[0].text != front.text:
            raise SkillError("the patch has front matter; edit that in the skill itself")
        return place(skill, Contract("\n".join(patch.document.lines[front.end :])))
    placer = _Placer(skill, patch)
    placer.run()
    draft = _drafted(skill, placer.inserts)
    same = [reading(block) for block in draft.kept] == [reading(block) for block in skill.blocks]
    if same and sorted(reading(block)[1:] for block in draft.added) == sorted(reading(b)[1:] for b in placer.placed):
        draft.resent = placer.resent
        return draft
    end = skill.blocks[-1].end if skill.blocks else 0
    return _drafted(skill, {end: ["", *patch.document.text.strip("\n").split("\n")]})


def _drafted(skill: Contract, inserts: dict[int, list[str]]) -> Draft:
    lines: list[str] = []
    new: set[int] = set()
    for number, line in enumerate([*skill.document.lines, None]):
        if more := inserts.get(number):
            new.update(range(len(lines), len(lines) + len(more)))
            lines += [*more, *([""] if line is None or (line.strip() and not _continues(more[-1], line)) else [])]
        if line is not None:
            lines.append(line)
    contract = parsed("\n".join(lines))
    added, kept = ([block for block in contract.blocks if (block.start in new) == side] for side in (True, False))
    return Draft(contract, added, kept)


def _continues(before: str, line: str) -> bool:
    """Whether `line` needs no blank line above it."""
    listed = all(re.match(r"\s*(?:[-+*]|\d+[.)]) ", each) for each in (before, line))
    return listed or ("|" in before and "|" in line) or bool(re.match(r"\s*</|#+ ", line))


def _is_in(block: Block, section: Block | None) -> bool:
    return block.section is section or (block.section is not None and _is_in(block.section, section))


def _within(part: tuple[str, ...], whole: tuple[str, ...]) -> bool:
    rest = map(key, whole)
    return all(key(title) in rest for title in part)


class _Placer:
    def __init__(self, skill: Contract, patch: Contract) -> None:
        self.skill, self.patch = skill, patch
        self.sections, self.parts = Sections(skill), Sections(patch)
        self.inserts: dict[int, list[str]] = defaultdict(list)  # by the line that they go before
        self.last: dict[int, Block] = {}  # the block that ends each insert
        self.placed: list[Block] = []
        self.resent: dict[Block, Block] = {}
        self.new_sections: list[tuple[Block | None, list[Block]]] = []
        self.named: dict[object, list[Block]] = defaultdict(list)  # headings, and blocks that lead others
        self.below: dict[Block | None, list[Block]] = defaultdict(list)
        for block in skill.blocks:
            self.below[block.parent].append(block)
            if block.kind == "heading" or block.leads:
                self.named[block.kind == "heading", key(row_text(block))].append(block)

    @cached_property
    def pinned(self) -> Callable[[Block], bool]:
        return is_pinned(self.skill)

    @cached_property
    def families(self) -> dict[str, set[Block | None]]:
        """The sections that hold each kind of id."""
        found = defaultdict(set)
        for block in self.skill.blocks:
            for name in block.ids:
                found[name.rpartition("-")[0]].add(block.section)
        return found

    @cached_property
    def saying(self) -> dict[Words, list[Block]]:
        found = defaultdict(list)
        for claim in self.skill.claims:
            found[claim.key].append(claim.block)
        return found

    def run(self) -> None:
        loose = self.parts.body[None]
        apart = all(_stands_alone(block) for block in loose)
        homes: dict[Block | None, list[Block]] = defaultdict(list)
        for blocks in [[block] for block in loose] if apart else [loose]:
            homes[self.home_of(blocks)] += blocks
        for home, blocks in homes.items():
            self.into(home, blocks, None)
        for heading in self.parts.children[None]:
            self.section(heading, None)
        # Deeper headings first, or they would fall under a shallower one that lands on the same line.
        for parent, blocks in sorted(self.new_sections, key=lambda new: -(new[0].number if new[0] else 0)):
            self.put(self.end_of(parent, blocks[0].number), blocks)

    def end_of(self, parent: Block | None, level: int) -> Block | None:
        """The last place under `parent` where a new heading does not fall under just one of several others."""
        children = self.sections.children[parent]
        if len(children) == 1 and children[0].number < level:
            return self.end_of(children[0], level)
        peers = list(takewhile(lambda child: child.number >= level, children))
        own = [*([parent] if parent else []), *self.sections.body[parent]]
        return self.tail([*own, *(subtree(self.sections, peers[-1]) if peers else [])])

    def section(self, heading: Block, parent: Block | None) -> None:
        titled = self.named[True, key(heading.text)]
        found = [block for block in titled if _is_in(block, parent) and _within(heading.scope, block.scope)]
        found = [block for block in found if block.number == heading.number] or found
        if nearest := [block for block in found if block.section is parent]:
            found = nearest
        children = self.parts.children[heading]
        if len({block.scope for block in found}) != 1 or (children and found[-1].number != heading.number):
            self.new_sections.append((parent, subtree(self.parts, heading)))
            return
        body = self.parts.body[heading]
        # Of several sections of one name, the last, unless an earlier one has most of this already.
        having = [other for other in found[:-1] if body and align(self.sections.body[other], body)]
        self.into([*having, found[-1]][0], body, heading)
        for child in children:
            self.section(child, found[-1])

    def home_of(self, blocks: list[Block]) -> Block | None:
        """The section for text without a heading: one with its kind of id, one that says it, or a general one."""
        first = blocks[0]
        if first.ids and len(kin := self.families[first.ids[0].rpartition("-")[0]]) == 1:
            return next(iter(kin))
        if len(blocks) == 1 and (wanted := [claim.key for claim in part_of(self.patch, blocks).claims]):
            for block in self.saying[wanted[0]]:
                if all(block in self.saying[said] for said in wanted) and holds_anywhere(block):
                    return block.section
        top = None
        while len(below := self.sections.children[top]) == 1 and (not top or not self.sections.body[top]):
            top = below[0]
        return next((heading for heading in below if is_general(heading.text)), top)

    def into(self, section: Block | None, blocks: list[Block], heading: Block | None) -> None:
        """Add a body to a section. A list or table whose lead-in the section has goes under that lead-in."""
        body = self.sections.body[section]
        while blocks and blocks[-1].kind == "break":  # it only closed the section in the patch
            blocks = blocks[:-1]
        if blocks and (aligned := align(body, blocks)):
            self.resent |= aligned.same
            for index, new in aligned.inserts:
                self.put(self.skill.blocks[index - 1] if index else None, new)
            return
        rest: list[Block] = []
        for _, run in groupby(blocks, self.root):
            chunk = list(run)
            if not self.joins(section, chunk):
                rest += chunk
        if not rest:
            return
        first, last = rest[0], self.tail([*([section] if section else []), *body])
        if first.item == "step" and first.number > 1 and all(b.item == "step" or b.parent for b in rest):
            steps = {block.group: block for block in body if block.item == "step" and block.prefix[0].isdigit()}
            if len(ends := [step for step in steps.values() if step.number == first.number - 1]) == 1:
                self.put(self.last_under(ends[0]), rest)
                self.placed[-len(rest) :] = [_beside(block, ends[0]) for block in rest]
                return
        chain = [*last.ancestors(), last] if last else []
        drawn_in = first.prefix[:1].isspace() or (first.item == "step" and any(b.item == "step" for b in chain))
        if drawn_in and heading and section and heading.number == section.number:
            # It would become part of the list that ends the section, so it keeps its own heading.
            self.new_sections.append((section.section, [heading, *rest]))
            return
        if last and not _is_lead(first):
            for block in reversed(body[: body.index(last) + 1] if last in body else []):
                if block.kind == "break":
                    break
                if _is_lead(block) and is_condition(block):
                    last = self.skill.blocks[block.index - 1] if block.index else None
        self.put(last, rest)

    def last_under(self, lead: Block) -> Block:
        return self.last_under(self.below[lead][-1]) if self.below[lead] else lead

    def root(self, block: Block) -> Block:
        block = self.patch.blocks[block.index - 1] if block.kind == "divider" else block
        return [*block.ancestors(), block][0]

    def joins(self, section: Block | None, chunk: list[Block]) -> bool:
        shared = 0
        lead = None
        for block in chunk:
            same = [b for b in self.named[False, key(row_text(block))] if b.section is section and b.parent is lead]
            if not block.leads or block.item == "step" or len(same) != 1:
                break
            lead, shared = same[0], shared + 1
            if block.kind == "row":
                shared += 1  # its divider
                break
        items = chunk[shared:]
        if not lead or not items or not (own := self.below[lead]):
            return False
        fits = all(b.kind == items[0].kind and (b.kind == "row" or b.item == "bullet") for b in [*items, *own])
        if fits := fits and own[0].prefix == items[0].prefix and not self.pinned(own[0]):
            self.put(self.last_under(lead), items)
        return fits

    @staticmethod
    def tail(blocks: list[Block]) -> Block | None:
        """The last of a section's blocks, but for a closing rule, and a tag that was opened above the section."""
        if blocks and blocks[0].kind == "heading":
            opened = {re.split(r"[\s>]", block.text[1:])[0] for block in blocks if block.kind == "verbatim"}
            for number, block in enumerate(blocks):
                if block.kind == "verbatim" and block.text.startswith("</") and block.text[2:-1] not in opened:
                    blocks = blocks[:number]
                    break
        return next((block for block in reversed(blocks) if block.kind != "break"), None)

    def put(self, after: Block | None, blocks: list[Block]) -> None:
        line = after.end if after else 0
        before = self.last.get(line, after)
        for block in blocks:
            follows = before is not None and before.index + 1 == block.index and before in self.placed[-1:]
            if before and (before.end < block.start if follows else not _same_list(before, block)):
                self.inserts[line].append("")
            self.inserts[line] += self.patch.document.lines[block.start : block.end]
            self.placed.append(block)
            before = self.last[line] = block


def _beside(block: Block, step: Block) -> Block:
    """The block as it reads once its list continues that of `step`."""
    parent = _beside(block.parent, step) if block.parent else step.parent
    return Block(block.kind, block.start, block.end, block.text, block.prefix, parent=parent)


def _is_lead(block: Block) -> bool:
    return block.kind == "text" and not block.prefix and not block.ids and is_label(block.text)


def _stands_alone(block: Block) -> bool:
    rule = block.ids or block.item == "bullet" or (not block.item and is_instruction(block.text))
    return bool(rule) and block.kind == "text" and not (block.parent or block.leads or DEPENDENT.match(block.text))


def _same_list(before: Block, block: Block) -> bool:
    if block.kind == "row":
        return before.kind in ("row", "divider") and not block.leads
    items = [above.item for above in [*before.ancestors(), before]]
    return before.kind == block.kind == "text" and bool(block.item in items if block.item else block.ids and before.ids)
