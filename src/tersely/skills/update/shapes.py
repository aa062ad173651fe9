"""How blocks of a patch relate to those of a skill: which are the same, and which can continue which."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby

from tersely.skills.checks.repeats import is_standing
from tersely.skills.parse.inline import LIST_MARKER, plain
from tersely.skills.parse.scan import Block, Item, Kind

# A paragraph that sets no condition for the list under it.
_NEUTRAL = re.compile(
    r"(?i)(?:follow|use|apply|keep) these \w+[:.]?$|(?:rules|guidelines):$|this (?:skill|file|document|guide) |you are "
)


class Shape(Enum):
    """Blocks of one shape can continue each other."""

    BULLET = auto()
    STEP = auto()
    ENTRY = auto()
    ROW = auto()
    OTHER = auto()


def shape_of(block: Block) -> Shape:
    if block.item and LIST_MARKER.match(block.prefix):  # not if the marker stands on a line of its own
        return Shape.STEP if block.item is Item.STEP else Shape.BULLET
    is_bare_row = block.kind is Kind.TEXT and block.text.startswith("|")
    if is_bare_row or (block.kind in (Kind.ROW, Kind.DIVIDER) and not block.leads):
        return Shape.ROW
    return Shape.ENTRY if block.ids else Shape.OTHER


def runs(blocks: list[Block]) -> Iterator[list[Block]]:
    for shape, group in groupby(blocks, shape_of):
        if shape is Shape.OTHER:
            yield from ([block] for block in group)
        else:
            yield list(group)


def contains(old: list[Block], new: list[Block]) -> bool:
    """Whether the blocks `new` stand in `old` just so, one after the other and under the same lead-ins."""

    def is_same(theirs: Block, ours: Block) -> bool:
        same_lead_ins = list(map(wording, theirs.ancestors())) == list(map(wording, ours.ancestors()))
        same_place = same_lead_ins or (theirs.kind is Kind.ROW and not ours.parent)
        return wording(theirs) == wording(ours) and set(ours.ids) <= set(theirs.ids) and same_place

    return any(all(map(is_same, old[start : start + len(new)], new)) for start in range(len(old) - len(new) + 1))


def continues(old: Block, new: Block) -> bool:
    if shape_of(old) is not shape_of(new) or shape_of(new) is Shape.OTHER:
        return False
    if new.item is Item.STEP:
        return step_number(new) == step_number(old) + 1
    return shape_of(new) is not Shape.ROW or old.text.count("|") == new.text.partition("\n")[0].count("|")


def step_number(block: Block) -> int:
    number = re.search(r"\d+", block.prefix)
    return int(number[0]) if number else 0


def takes_rows(header: Block, row: Block, siblings: list[Block]) -> bool:
    """Rows without a header join the section's one table."""
    headers = [block for block in siblings if block.kind is Kind.ROW]
    return headers == [header] and shape_of(row) is Shape.ROW


def wording(block: Block) -> str:
    if block.kind is Kind.DIVIDER:
        return "|-|"
    return block.text if block.kind is Kind.CODE else re.sub(r" *\| *", "|", plain(block.text))


def is_paragraph(block: Block) -> bool:
    return block.kind is Kind.TEXT and not block.item and not block.ids


def is_neutral(block: Block) -> bool:
    return is_paragraph(block) and bool(_NEUTRAL.match(block.text) or (is_standing(block) and not block.leads))


def announces(block: Block) -> bool:
    return is_paragraph(block) and block.text.rstrip("*_").endswith((":", "："))


def stands_alone(ours: Block, theirs: Block) -> bool:
    """Whether the skill's block can stand for the patch's, though the patch has other things around it."""
    if ours.item is Item.STEP:
        return ours.leads and theirs.item is Item.STEP and step_number(ours) == step_number(theirs)
    return ours.leads or (ours.kind is not Kind.CODE and (not ours.item or is_standing(ours)))
