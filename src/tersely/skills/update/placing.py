"""Put a patch into a skill, so that each means there what it meant by itself. No line of the skill is reworded."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Item, Kind, scan
from tersely.skills.report import Note, NoteKind, Quote
from tersely.skills.update.sections import Outline
from tersely.skills.update.shapes import (
    Shape,
    announces,
    contains,
    continues,
    is_neutral,
    is_paragraph,
    runs,
    shape_of,
    stands_alone,
    step_number,
    takes_rows,
    wording,
)
from tersely.support.errors import SkillError

_CITES_STEP = re.compile(r"(?i)\bsteps? \d|第.{1,3}步")
_CHECKBOX = re.compile(r"\[[ xX]\] ")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


@dataclass(frozen=True)
class Rivals:
    old: Block  # of the skill
    new: Block  # of the patch


@dataclass(frozen=True)
class Placed:
    document: Document
    added: list[Block]  # of `document`
    kept: dict[Block, Block]  # each block of the skill, and the same one in `document`
    resent: list[Block]  # blocks of the patch that the skill already has
    conflicts: list[Note] = field(default_factory=list)  # lists of steps that could not be made one


def place(skill: Document, patch: Document) -> Placed:
    front = patch.blocks[0]
    if front.kind is Kind.FRONT_MATTER and skill.blocks and plain(skill.blocks[0].text) != plain(front.text):
        raise SkillError("the patch has front matter; edit the skill's own in the file")
    patch = _closed(patch)
    for block in patch.blocks:
        if block.parent and shape_of(block.parent) is Shape.ROW:  # rows without a header read as a paragraph
            block.parent.leads = False
            block.parent = None
    placer = _Placer(_closed(skill), patch)
    placer.section(None, placer.outline.default(placer.patch.body[None]) if placer.patch.body[None] else None)
    return placer.result(skill)


@dataclass
class _Gap:
    """New lines between two of the skill's, in the order in which they must stand."""

    continued: list[str] = field(default_factory=list)  # more of the list or table above
    separate: list[str] = field(default_factory=list)
    sections: dict[int, list[str]] = field(default_factory=dict)  # by depth; the deepest come first
    has_lead_in: bool = False  # the last of `separate` would govern a list after it
    has_break: bool = False

    @property
    def lines(self) -> list[str]:
        sections = [line for depth in sorted(self.sections, reverse=True) for line in self.sections[depth]]
        return [*self.continued, *self.separate, *sections]


class _Placer:
    def __init__(self, skill: Document, patch: Document) -> None:
        self.skill = skill
        self.outline = Outline(skill)
        self.patch = Outline(patch)
        self.lines = list(skill.lines)
        self.before: dict[int, _Gap] = defaultdict(_Gap)  # what goes before each line of the skill
        self.resent: list[Block] = []
        self.rival_steps: list[Rivals] = []

    def section(self, section: Block | None, target: Block | None) -> None:
        """Work a section of the patch into the skill's section `target`."""
        new = self.patch.body[section]
        if contains(self.outline.body[target], new):
            self.resent += new
        else:
            self._merge(_top(new), _top(self.outline.body[target]), target, None)
        within = target if section else None
        for subsection in self.patch.subsections[section]:
            match = self.outline.matching(subsection, within)
            if match:
                self.section(subsection, match)
            else:
                self._add_section(subsection, within)

    def result(self, original: Document) -> Placed:
        lines: list[str] = []
        moved_to: dict[int, int] = {}
        for number, line in enumerate([*self.lines, ""]):
            for text in self.before[number].lines:
                if text or (lines and lines[-1]):
                    lines.append(text)
            if not line and lines and not lines[-1] and self.before[number].lines:
                lines.pop()
            moved_to[number] = len(lines)
            lines.append(line)
        document = scan("\n".join(lines).rstrip("\n") + "\n")
        starting = {block.start: block for block in document.blocks}
        kept = {block: starting.get(moved_to[block.start]) for block in original.blocks}
        found = {old: new for old, new in kept.items() if new and _reads_the_same(old, new)}
        if len(found) < len(kept):
            raise SkillError("the patch would change how the skill reads; close any open comment, fence or tag")
        old = set(found.values())
        added = [block for block in document.blocks if block not in old]
        conflicts = [
            Note(NoteKind.CONFLICT, _quote(found[rivals.old]), _quote(block), "two steps with one number")
            for rivals in self.rival_steps
            for block in added
            if block.item is Item.STEP and block.text == rivals.new.text and rivals.old in found
        ]
        return Placed(document, added, found, self.resent, conflicts)

    def _add_section(self, opener: Block, within: Block | None) -> None:
        """Append it, unless it would then fall under the last subsection there."""
        parent = within or (self.outline.title if opener.level != 1 else None)
        siblings = self.outline.subsections[parent]
        deeper = max(0, parent.level + 1 - opener.level) if parent and opener.level else 0
        lines = self._source([opener])
        for block in [opener, *self.patch.document.under(opener)]:
            if deeper and block.level and lines[block.start - opener.start].startswith("#"):
                lines[block.start - opener.start] = "#" * min(6, block.level + deeper) + " " + block.text
        last_level = siblings[-1].level if siblings else 0  # a tag has none
        falls_under = last_level and not 0 < opener.level + deeper <= last_level
        line = self.outline.body_end(parent) if falls_under else self.outline.end(parent)
        depth = len(parent.scope) + 1 if parent else 0
        self.before[line].sections.setdefault(depth, []).extend(["", *lines, ""])

    def _merge(self, new: list[Block], old: list[Block], section: Block | None, lead_in: Block | None) -> None:
        """Add the blocks `new` to their siblings `old`, which stand under `lead_in` in `section`."""
        twins = self._twins(new, old)
        is_whole_again = len(old) > 1 and list(twins.values()) == old and self._can_renumber(new, old)
        if not is_whole_again and (len(twins) < len(new) or any(block.item is Item.STEP for block in new)):
            # An action among new ones may be meant twice, and steps in another order are other steps.
            twins = {ours: theirs for ours, theirs in twins.items() if stands_alone(ours, theirs)}
        previous: Block | None = None
        for is_known, group in groupby(new, twins.__contains__):
            blocks = list(group)
            if is_known:
                for block in blocks:
                    previous = twins[block]
                    self._keep(block, previous, section)
            elif is_whole_again:
                line = _end(self.skill, previous) if previous else old[0].start
                is_uniform = len(list(runs(blocks))) == 1
                for run in runs(blocks):
                    self._insert(run, line, beside=(previous or old[0]) if is_uniform else None)
            else:
                for run in runs(blocks):
                    self._append(run, old, section, lead_in)

    def _keep(self, ours: Block, theirs: Block, section: Block | None) -> None:
        """Let the skill's block stand for the patch's, with the patch's step number and all that is new under it."""
        self.resent.append(ours)
        if shape_of(theirs) is shape_of(ours) is Shape.STEP:
            line = self.lines[theirs.start]
            self.lines[theirs.start] = re.sub(r"\d+", str(step_number(ours)), line, count=1)
        self._merge(_children(self.patch.document, ours), _children(self.skill, theirs), section, theirs)

    def _twins(self, new: list[Block], old: list[Block]) -> dict[Block, Block]:
        unused: dict[str, list[Block]] = defaultdict(list)
        for block in old:
            unused[wording(block)].append(block)
        twins = {}
        for block in new:
            same = unused[wording(block)]
            if same and set(block.ids) <= set(same[0].ids) and self._can_share(block, same[0]):
                twins[block] = same.pop(0)
        return twins

    def _can_share(self, ours: Block, theirs: Block) -> bool:
        """A lead-in is shared by lists and tables. Another code block under `Run:` is another instruction."""
        known = {wording(block) for block in self.skill.under(theirs)} if ours.leads else set()
        return all(
            wording(child) in known or shape_of(child) is not Shape.OTHER
            for child in _children(self.patch.document, ours)
        )

    def _can_renumber(self, new: list[Block], old: list[Block]) -> bool:
        has_steps = any(block.item is Item.STEP for block in old)
        return not has_steps or len(new) == len(old) or not _CITES_STEP.search(self.skill.text)

    def _append(self, run: list[Block], old: list[Block], section: Block | None, lead_in: Block | None) -> None:
        """Put a run of one shape after its like, and under no lead-in that it lacks."""
        first = run[0]
        peers = list(old)
        limiting = []
        if lead_in is None:
            open_lists = [block for block in old if is_neutral(block) or takes_rows(block, first, old)]
            peers += [child for block in open_lists for child in _children(self.skill, block)]
            limiting = [block for block in old if is_paragraph(block) and not is_neutral(block)]
        like = [block for block in peers if continues(block, first)]
        rivals = _rival_steps(peers, run) if not like else []
        self.rival_steps += rivals[:1]
        if like:
            last = max(like, key=lambda block: block.start)
            self._insert(run, _end(self.skill, last), beside=last)
        elif lead_in and not rivals:
            self._insert(run, _end(self.skill, lead_in), under=lead_in)
        elif lead_in:  # another list of steps needs the lead-in again
            again = ["", *self.skill.source(lead_in).split("\n"), *self._source(run), ""]
            self.before[_end(self.skill, lead_in)].continued += again
        elif limiting and shape_of(first) in (Shape.BULLET, Shape.ENTRY) and not _CHECKBOX.match(first.text):
            self._insert(run, limiting[0].start)
        else:
            line = self.outline.body_end(section)
            falls_under = (
                limiting and (shape_of(first) is not Shape.OTHER or limiting[-1].leads) and not announces(first)
            )
            if (falls_under or rivals) and not self.before[line].has_break:
                self.before[line].separate += ["", "---"]
                self.before[line].has_break = True
            self._insert(run, line)

    def _insert(self, run: list[Block], line: int, *, beside: Block | None = None, under: Block | None = None) -> None:
        if not run:
            return
        lines = self._source(run)
        indent = len(run[0].prefix) - len(run[0].prefix.lstrip())
        if beside and shape_of(beside) is shape_of(run[0]) is not Shape.OTHER:
            margin = beside.prefix[: len(beside.prefix) - len(beside.prefix.lstrip())]
            lines = [margin + text[indent:] if text else "" for text in lines]
            if shape_of(beside) is Shape.BULLET:  # another marker would start another list
                marker = re.compile(rf"^{margin}[-+*](?= )")
                lines = [marker.sub(margin + beside.prefix.strip()[0], text) for text in lines]
            self.before[line].continued += lines
        elif under and under.item:
            self.before[line].continued += [" " * len(under.prefix) + text[indent:] if text else "" for text in lines]
        elif under:
            self.before[line].continued += ["", *lines, ""]
        else:
            gap = self.before[line]
            if gap.has_lead_in and not is_paragraph(run[0]):
                gap.separate += ["", "---"]
            gap.separate += ["", *lines, ""]
            gap.has_lead_in = is_paragraph(run[-1])

    def _source(self, run: list[Block]) -> list[str]:
        patch = self.patch.document
        return [line for block in run for line in patch.lines[block.start : _end(patch, block)]]


def _closed(document: Document) -> Document:
    """The document with the closing line of a code fence that is open at its end."""
    last = document.blocks[-1] if document.blocks else None
    if last and last.kind is Kind.RAW and last.text.startswith("<!--") and "-->" not in last.text:
        raise SkillError(f"the comment on line {last.line} is never closed")
    fence = _FENCE.match(document.lines[last.start]) if last and last.kind is Kind.CODE else None
    if last and fence and (last.end - last.start == 1 or not document.lines[last.end - 1].strip().startswith(fence[1])):
        return scan(f"{document.text.rstrip()}\n{fence[0]}\n")
    return document


def _reads_the_same(old: Block, new: Block) -> bool:
    return plain(new.text) == plain(old.text) and (new.titles == old.titles or old.kind is Kind.BREAK)


def _quote(block: Block) -> Quote:
    return Quote(block.line, block.text)


def _top(body: list[Block]) -> list[Block]:
    return [block for block in body if block.parent is None and block.kind is not Kind.BREAK]


def _children(document: Document, block: Block) -> list[Block]:
    return [other for other in document.blocks if other.parent is block] if block.leads else []


def _end(document: Document, block: Block) -> int:
    """The line after the block and all that stands under it."""
    is_leaf = not block.leads and block.kind not in (Kind.HEADING, Kind.TAG)
    return block.end if is_leaf else [block, *document.under(block)][-1].end


def _rival_steps(old: list[Block], new: list[Block]) -> list[Rivals]:
    """Steps that have one number and say different things."""
    numbered = {step_number(block): block for block in old if block.item is Item.STEP}
    steps = [block for block in new if block.item is Item.STEP and step_number(block) in numbered]
    pairs = [Rivals(numbered[step_number(block)], block) for block in steps]
    return [pair for pair in pairs if wording(pair.old) != wording(pair.new)]
