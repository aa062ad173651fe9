"""Where each part of a patch goes: under the headings and lead-ins that it names, and under no others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import groupby, takewhile

from tersely.skills.candidates import is_pinned
from tersely.skills.contract import Contract, Words, is_standing, key, row_text
from tersely.skills.library.conditions import (
    holds_anywhere,
    names_a_case,
    sets_scope,
    turns_meaning,
)
from tersely.skills.local import is_general, part_of, subtree
from tersely.skills.prose import hide
from tersely.skills.scan import Block
from tersely.skills.scopes import STEP_NUMBER, Sections
from tersely.skills.update.leads import above, may_precede, open_leads, stands_alone
from tersely.skills.update.resent import Alignment, align
from tersely.skills.wording import cells


def _is_in(block: Block, section: Block | None) -> bool:
    return block.section is section or (block.section is not None and _is_in(block.section, section))


def _within(part: tuple[str, ...], whole: tuple[str, ...]) -> bool:
    rest = map(key, whole)
    return all(key(title) in rest for title in part)


class Placer:
    """With `apart`, text joins no list or table, and stands after a thematic break at the end of its section."""

    def __init__(self, skill: Contract, patch: Contract, *, apart: bool) -> None:
        self.skill, self.patch, self.apart = skill, patch, apart
        self.lines = list(skill.document.lines)  # with the steps renumbered that the patch renumbers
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
        alone = all(stands_alone(block) and is_standing(block) for block in loose)
        homes: dict[Block | None, list[Block]] = defaultdict(list)
        for blocks in [[block] for block in loose] if alone else [loose]:
            homes[self.home_of(blocks)] += blocks
        for home, blocks in homes.items():
            self.into(home, blocks, None)
        for heading in self.parts.children[None]:
            self.section(heading, None)
        # Deeper headings first, or they would fall under a shallower one that lands on the same line.
        for parent, blocks in sorted(self.new_sections, key=lambda new: -(new[0].number if new[0] else 0)):
            self.put(self.end_of(parent, blocks[0].number), blocks)

    def end_of(self, parent: Block | None, level: int) -> Block | None:
        """The last place under `parent` where a new heading falls under no other that would limit it."""
        children = self.sections.children[parent]
        if len(children) == 1 and children[0].number < level and self.limits_nothing(children[0]):
            return self.end_of(children[0], level)
        peers = list(takewhile(lambda child: child.number >= level, children))
        own = [*([parent] if parent else []), *self.sections.body[parent]]
        return self.tail([*own, *(subtree(self.sections, peers[-1]) if peers else [])])

    def limits_nothing(self, heading: Block) -> bool:
        """Whether a rule means under this heading what it means without: the skill's title, or `Rules`."""
        title = heading.number == 1 and self.sections.children[None] == [heading]
        return is_general(heading.text) or (title and not turns_meaning(heading.text))

    def section(self, heading: Block, parent: Block | None) -> None:
        titled = self.named[True, key(heading.text)]
        found = [block for block in titled if _is_in(block, parent) and _within(heading.scope, block.scope)]
        found = [block for block in found if block.number == heading.number] or [
            block for block in found if block.section in (parent, None) or self.limits_nothing(block.section or block)
        ]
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
        while len(below := self.sections.children[top]) == 1 and self.limits_nothing(below[0]):
            if any(map(sets_scope, self.sections.body[top])):
                return top
            top = below[0]
        return next((heading for heading in below if is_general(heading.text)), top)

    def into(self, section: Block | None, blocks: list[Block], heading: Block | None) -> None:
        """Add a body to a section. A list or table whose lead-in the section has goes under that lead-in."""
        body = self.sections.body[section]
        while blocks and blocks[-1].kind == "break":  # it only closed the section in the patch
            blocks = blocks[:-1]
        if blocks and not self.apart and (aligned := align(body, blocks) or self.renumbered(body, blocks)):
            self.resent |= aligned.same
            for index, new in aligned.inserts:
                self.put(self.skill.blocks[index - 1] if index else None, new)
            return
        blocks = blocks if self.apart else self.join_table(body, blocks)
        rest: list[Block] = []
        for _, run in groupby(blocks, self.root):
            chunk = list(run)
            if self.apart or not self.joins(section, chunk):
                rest += chunk
        if not rest:
            return
        first, last = rest[0], self.tail([*([section] if section else []), *body])
        if first.item == "step" and first.number > 1 and all(b.item == "step" or b.parent for b in rest):
            steps = {block.group: block for block in body if block.item == "step" and block.prefix[0].isdigit()}
            if len(ends := [s for s in steps.values() if s.number == first.number - 1]) == 1 and not self.apart:
                self.put(self.last_under(ends[0]), rest)
                self.placed[-len(rest) :] = [_beside(block, ends[0]) for block in rest]
                return
        chain = [*last.ancestors(), last] if last else []
        drawn_in = first.prefix[:1].isspace() or (first.item == "step" and any(b.item == "step" for b in chain))
        if drawn_in and heading and section and heading.number == section.number:
            # It would become part of the list that ends the section, so it keeps its own heading.
            self.new_sections.append((section.section, [heading, *rest]))
            return
        own = body[: body.index(last) + 1] if last in body else []
        leads = open_leads(own, rest)
        if leads and not self.apart and may_precede(self.skill, rest, own):
            self.put(above(self.skill, leads[0], first), rest)
        else:
            self.put(last, rest, after_break=bool(leads or (own and self.apart)))

    def renumbered(self, body: list[Block], blocks: list[Block]) -> Alignment | None:
        """A list sent again with steps inserted takes the patch's numbers, unless the skill cites steps by number."""
        if not any(block.item == "step" for block in blocks) or STEP_NUMBER.search(self.skill.document.text):
            return None
        aligned = align(body, blocks, renumber=True)
        for new, old in aligned.same.items() if aligned else ():
            if old.item == "step":
                self.lines[old.start] = re.sub(r"\d+", str(new.number), self.lines[old.start], count=1)
        return aligned

    def join_table(self, body: list[Block], blocks: list[Block]) -> list[Block]:
        """Rows without a header go to the section's one table of their width. Returns the other blocks."""
        rows = [*takewhile(lambda b: b.kind == "text" and not b.item and "|" in hide(b.text), blocks)]
        lines = [self.patch.document.source(row).strip() for row in rows]
        widths = {len(cells(line)) for line in lines}
        headers = [b for b in body if b.kind == "row" and b.leads and {len(cells(b.text))} == widths]
        if len(headers) != 1 or not _is_open(headers[0]) or any("\n" in line for line in lines):
            return blocks
        self.put_rows(headers[0], [replace(b, kind="row", text=line) for b, line in zip(rows, lines, strict=True)])
        rest = blocks[len(rows) :]
        for block in rest:  # read as text, the last row was their lead-in
            block.parent = None if block.parent in rows else block.parent
        return rest

    def put_rows(self, header: Block, rows: list[Block]) -> None:
        # Markdown takes a sentence just below a table for a row, and a table may have nothing but its divider.
        end = max([header.end + 1, *(row.end for row in self.below[header] if "|" in row.text)])
        self.inserts[end][:0] = [header.prefix + row.text for row in rows]
        self.placed += [replace(row, parent=header) for row in rows]

    def last_under(self, lead: Block) -> Block:
        return self.last_under(self.below[lead][-1]) if self.below[lead] else lead

    def root(self, block: Block) -> Block:
        block = self.patch.blocks[block.index - 1] if block.kind == "divider" else block
        return [*block.ancestors(), block][0]

    def joins(self, section: Block | None, chunk: list[Block]) -> bool:
        shared = 0
        lead = None
        for block in chunk:
            named = [b for b in self.named[False, key(row_text(block))] if b.section is section]
            same = [b for b in named if b.parent is lead or (b.kind == "row" and not lead and _is_open(b))]
            if not block.leads or block.item == "step" or len(same) != 1:
                break
            lead, shared = same[0], shared + 1
            if block.kind == "row":
                shared += 1  # its divider
                break
        items = chunk[shared:]
        if lead and lead.kind == "row" and all(b.kind == "row" and not b.leads for b in items):
            if joined := not self.pinned(self.last_under(lead)):
                self.put_rows(lead, items)
            return joined
        if not lead or not items or not (own := self.below[lead]):
            return False
        fits = all(block.item == "bullet" for block in [*items, *own])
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

    def put(self, after: Block | None, blocks: list[Block], *, after_break: bool = False) -> None:
        line = after.end if after else 0
        before = self.last.get(line, after)
        if after_break:
            self.inserts[line] += ["", "---", ""]
            before = None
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


def _is_open(header: Block) -> bool:
    """Whether a table can take a row that comes without the table's lead-in."""
    return not any(names_a_case(lead.text) for lead in header.ancestors())


def _same_list(before: Block, block: Block) -> bool:
    if block.kind == "row":
        return before.kind in ("row", "divider") and not block.leads
    items = [each.item for each in [*before.ancestors(), before]]
    return before.kind == block.kind == "text" and bool(block.item in items if block.item else block.ids and before.ids)
