"""Put a patch into a skill, so that each means there what it meant by itself. No line of the skill is reworded."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto

from tersely.skills.checks.repeats import is_standing
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Document, Item, Kind, scan
from tersely.skills.update.sections import Outline
from tersely.support.errors import SkillError

# A paragraph that sets no condition for the list under it.
_NEUTRAL = re.compile(
    r"(?i)(?:follow|use|apply|keep) these \w+[:.]?$|(?:rules|guidelines):$|this (?:skill|file|document|guide) |you are "
)
_CITES_STEP = re.compile(r"(?i)\bsteps? \d|第.{1,3}步")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


class _Shape(Enum):
    """Blocks of one shape can continue each other."""

    BULLET = auto()
    STEP = auto()
    ENTRY = auto()
    ROW = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Placed:
    document: Document
    added: list[Block]  # of `document`
    kept: dict[Block, Block]  # each block of the skill, and the same one in `document`
    resent: list[Block]  # blocks of the patch that the skill already has


def place(skill: Document, patch: Document) -> Placed:
    front = patch.blocks[0]
    if front.kind is Kind.FRONT_MATTER and skill.blocks and plain(skill.blocks[0].text) != plain(front.text):
        raise SkillError("the patch has front matter; edit the skill's own in the file")
    placer = _Placer(_closed(skill), _closed(patch))
    placer.section(None, placer.outline.default(placer.patch.body[None]) if placer.patch.body[None] else None)
    return placer.result(skill)


class _Placer:
    def __init__(self, skill: Document, patch: Document) -> None:
        self.skill = skill
        self.outline = Outline(skill)
        self.patch = Outline(patch)
        self.lines = list(skill.lines)
        self.inserted: dict[int, list[str]] = defaultdict(list)  # before each line of the skill
        self.new_sections: dict[int, list[str]] = defaultdict(list)  # likewise, but after those
        self.resent: list[Block] = []

    def section(self, section: Block | None, target: Block | None) -> None:
        """Work a section of the patch into the skill's section `target`."""
        self._merge(_top(self.patch.body[section]), _top(self.outline.body[target]), target, None)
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
            for added in self.inserted[number] + self.new_sections[number]:
                if added or (lines and lines[-1]):
                    lines.append(added)
            if not line and lines and not lines[-1] and (self.inserted[number] or self.new_sections[number]):
                lines.pop()
            moved_to[number] = len(lines)
            lines.append(line)
        document = scan("\n".join(lines).rstrip("\n") + "\n")
        starting = {block.start: block for block in document.blocks}
        kept = {block: starting.get(moved_to[block.start]) for block in original.blocks}
        found = {old: new for old, new in kept.items() if new and plain(new.text) == plain(old.text)}
        if len(found) < len(kept):
            raise SkillError("the patch would change how the skill reads; close any open comment, fence or tag")
        return Placed(document, [b for b in document.blocks if b not in set(found.values())], found, self.resent)

    def _add_section(self, opener: Block, within: Block | None) -> None:
        """Append it, unless it would then fall under the last subsection there."""
        parent = within or (self.outline.title if opener.level != 1 else None)
        siblings = self.outline.subsections[parent]
        lines = self._source([opener])
        falls_under = siblings and siblings[-1].kind is Kind.HEADING and not 0 < opener.level <= siblings[-1].level
        if parent and opener.level and opener.level <= parent.level:
            lines = [re.sub(r"^#+(?= )", lambda marks: "#" * parent.level + marks[0], lines[0]), *lines[1:]]
        line = self.outline.body_end(parent) if falls_under else self.outline.end(parent)
        self.new_sections[line] += ["", *lines, ""]

    def _merge(self, new: list[Block], old: list[Block], section: Block | None, lead_in: Block | None) -> None:
        """Add the blocks `new` to their siblings `old`, which stand under `lead_in` in `section`."""
        twins = self._twins(new, old)
        is_whole_again = len(old) > 1 and list(twins.values()) == old and self._can_renumber(new, old)
        if not is_whole_again and len(twins) < len(new):
            # An action among new ones may be meant twice.
            twins = {ours: theirs for ours, theirs in twins.items() if ours.leads or _stands_alone(ours)}
        waiting: list[Block] = []
        for block in new:
            twin = twins.get(block)
            if twin is None:
                waiting.append(block)
                continue
            if is_whole_again:
                self._insert(waiting, twin.start, beside=twin)
                self._renumber(twin, block)
                waiting = []
            self.resent.append(block)
            self._merge(_children(self.patch.document, block), _children(self.skill, twin), section, twin)
        while waiting:
            length = _run_length(waiting)
            self._append(waiting[:length], old, section, lead_in)
            waiting = waiting[length:]

    def _twins(self, new: list[Block], old: list[Block]) -> dict[Block, Block]:
        unused: dict[str, list[Block]] = defaultdict(list)
        for block in old:
            unused[_wording(block)].append(block)
        twins = {}
        for block in new:
            same = unused[_wording(block)]
            if same and set(block.ids) <= set(same[0].ids) and self._can_share(block, same[0]):
                twins[block] = same.pop(0)
        return twins

    def _can_share(self, ours: Block, theirs: Block) -> bool:
        """A lead-in is shared by lists and tables. Another code block under `Run:` is another instruction."""
        known = {_wording(block) for block in self.skill.under(theirs)} if ours.leads else set()
        return all(
            _wording(child) in known or _shape(child) is not _Shape.OTHER
            for child in _children(self.patch.document, ours)
        )

    def _can_renumber(self, new: list[Block], old: list[Block]) -> bool:
        has_steps = any(block.item is Item.STEP for block in old)
        return not has_steps or len(new) == len(old) or not _CITES_STEP.search(self.skill.text)

    def _renumber(self, theirs: Block, ours: Block) -> None:
        if theirs.item is Item.STEP and ours.item is Item.STEP and len(theirs.prefix) == len(ours.prefix):
            self.lines[theirs.start] = ours.prefix + self.lines[theirs.start][len(theirs.prefix) :]

    def _append(self, run: list[Block], old: list[Block], section: Block | None, lead_in: Block | None) -> None:
        """Put a run of one shape after its like, and under no lead-in that it lacks."""
        shape = _shape(run[0])
        peers = list(old)
        if lead_in is None:
            peers += [
                child
                for block in old
                if _is_neutral(block) or _takes_rows(block, run[0], old)
                for child in _children(self.skill, block)
            ]
        like = [block for block in peers if _continues(block, run[0])]
        limiting = [block for block in old if _is_paragraph(block) and not _is_neutral(block) and lead_in is None]
        if like:
            last = max(like, key=lambda block: block.start)
            self._insert(run, _end(self.skill, last), beside=last)
        elif lead_in:
            self._insert(run, _end(self.skill, lead_in), under=lead_in)
        elif limiting and shape in (_Shape.BULLET, _Shape.ENTRY) and all(map(is_standing, run)):
            self._insert(run, limiting[0].start)
        else:
            line = self.outline.body_end(section)
            if limiting and (shape is not _Shape.OTHER or limiting[-1].leads) and not _announces(run[0]):
                self.inserted[line] += ["", "---"] if "---" not in self.inserted[line] else []
            self._insert(run, line)

    def _insert(self, run: list[Block], line: int, *, beside: Block | None = None, under: Block | None = None) -> None:
        if not run:
            return
        lines = self._source(run)
        indent = len(run[0].prefix) - len(run[0].prefix.lstrip())
        if beside and _shape(beside) is _shape(run[0]) is not _Shape.OTHER:
            margin = beside.prefix[: len(beside.prefix) - len(beside.prefix.lstrip())]
            lines = [margin + text[indent:] if text else "" for text in lines]
            if beside.item is Item.BULLET:  # another marker would start another list
                marker = re.compile(rf"^{margin}[-+*](?= )")
                lines = [marker.sub(margin + beside.prefix.strip()[0], text) for text in lines]
            self.inserted[line] += lines
        elif under and under.item:
            self.inserted[line] += [" " * len(under.prefix) + text[indent:] if text else "" for text in lines]
        else:
            self.inserted[line] += ["", *lines, ""]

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


def _top(body: list[Block]) -> list[Block]:
    return [block for block in body if block.parent is None and block.kind is not Kind.BREAK]


def _children(document: Document, block: Block) -> list[Block]:
    return [other for other in document.blocks if other.parent is block] if block.leads else []


def _end(document: Document, block: Block) -> int:
    """The line after the block and all that stands under it."""
    is_leaf = not block.leads and block.kind not in (Kind.HEADING, Kind.TAG)
    return block.end if is_leaf else [block, *document.under(block)][-1].end


def _shape(block: Block) -> _Shape:
    if block.item:
        return _Shape.STEP if block.item is Item.STEP else _Shape.BULLET
    if block.kind is Kind.DIVIDER or (block.text.startswith("|") and not block.leads):
        return _Shape.ROW
    return _Shape.ENTRY if block.ids else _Shape.OTHER


def _run_length(blocks: list[Block]) -> int:
    shape = _shape(blocks[0])
    if shape is _Shape.OTHER:
        return 1
    return next((length for length, block in enumerate(blocks) if _shape(block) is not shape), len(blocks))


def _continues(old: Block, new: Block) -> bool:
    if _shape(old) is not _shape(new) or _shape(new) is _Shape.OTHER:
        return False
    if new.item is Item.STEP:
        return _step_number(new) == _step_number(old) + 1
    return _shape(new) is not _Shape.ROW or old.text.count("|") == new.text.partition("\n")[0].count("|")


def _step_number(block: Block) -> int:
    return int(re.findall(r"\d+", block.prefix)[-1])


def _takes_rows(header: Block, row: Block, siblings: list[Block]) -> bool:
    """Rows without a header join the section's one table."""
    headers = [block for block in siblings if block.kind is Kind.ROW]
    return headers == [header] and _shape(row) is _Shape.ROW


def _wording(block: Block) -> str:
    if block.kind is Kind.DIVIDER:
        return "|-|"
    return block.text if block.kind is Kind.CODE else re.sub(r" *\| *", "|", plain(block.text))


def _is_paragraph(block: Block) -> bool:
    return block.kind is Kind.TEXT and not block.item and not block.ids


def _is_neutral(block: Block) -> bool:
    return _is_paragraph(block) and bool(_NEUTRAL.match(block.text) or (is_standing(block) and not block.leads))


def _announces(block: Block) -> bool:
    return _is_paragraph(block) and block.text.rstrip("*_").endswith((":", "："))


def _stands_alone(block: Block) -> bool:
    return block.kind is not Kind.CODE and block.item is not Item.STEP and (not block.item or is_standing(block))
