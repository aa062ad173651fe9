"""How blocks of a patch relate to those of a skill: which are the same, and which can continue which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import groupby

from tersely.skills.checks.repeats import is_standing
from tersely.skills.parse.inline import LIST_MARKER, ends_in_colon, plain, without_cell_padding
from tersely.skills.parse.scan import Block, Document, Item, Kind

# A paragraph that sets no condition for the list under it.
_NEUTRAL = re.compile(
    r"(?i)(?:follow|use|apply|keep) these \w+[:.]?$"  # Follow these rules:
    r"|(?:rules|guidelines):$"
    r"|this (?:skill|file|document|guide) |you are "  # an introduction
)


class Shape(Enum):
    """Blocks of one shape can continue each other."""

    BULLET = auto()
    STEP = auto()
    ENTRY = auto()  # of a playbook: a line that starts with an id
    ROW = auto()
    OTHER = auto()  # continues nothing


def shape_of(block: Block) -> Shape:
    """Return what kind of list or table the block can be part of."""
    if block.item and LIST_MARKER.match(block.prefix):  # not if the marker stands on a line of its own
        return Shape.STEP if block.item is Item.STEP else Shape.BULLET
    is_row_without_header = block.kind is Kind.TEXT and block.text.startswith("|")
    is_row_under_header = block.kind in (Kind.ROW, Kind.DIVIDER) and not block.leads
    if is_row_without_header or is_row_under_header:
        return Shape.ROW
    return Shape.ENTRY if block.ids else Shape.OTHER


def runs(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Yield the blocks in groups that make one list or table. Any other block is a group by itself."""
    for shape, group in groupby(blocks, shape_of):
        if shape is Shape.OTHER:
            yield from ([block] for block in group)
        else:
            yield list(group)


def contains(old: list[Block], new: list[Block]) -> bool:
    """Return whether the blocks `new` stand in `old` just so, one after the other and under the same lead-ins."""
    last_start = len(old) - len(new)
    for start in range(last_start + 1):
        stretch = old[start : start + len(new)]
        if all(map(_is_same, stretch, new)):
            return True
    return False


def _is_same(old: Block, new: Block) -> bool:
    """Return whether the old block has the new one's wording, ids and lead-ins. A row may come without its header."""
    if wording(old) != wording(new) or not set(new.ids) <= set(old.ids):
        return False
    if old.kind is Kind.ROW and not new.parent:
        return True
    return list(map(wording, old.ancestors())) == list(map(wording, new.ancestors()))


def are_peers(old: Block, new: Block) -> bool:
    """Return whether two blocks are both bullets, both steps, both entries or both rows."""
    return shape_of(old) is shape_of(new) and shape_of(new) is not Shape.OTHER


def continues(old: Block, new: Block) -> bool:
    """Return whether `new` can come next after `old`: a step needs the next number, and a row as many columns."""
    if not are_peers(old, new):
        return False
    if new.item is Item.STEP:
        return step_number(new) == step_number(old) + 1
    if shape_of(new) is Shape.ROW:
        first_row = new.text.partition("\n")[0]
        return first_row.count("|") == old.text.count("|")
    return True


def can_stand_for(old: Block, new: Block) -> bool:
    """Return whether an old block makes a new one of the same wording needless, though each has other neighbours."""
    if new.item is Item.STEP:
        return new.leads and old.item is Item.STEP and step_number(new) == step_number(old)
    if new.leads:
        return True
    return is_standing(new) if new.item else new.kind is not Kind.CODE


def takes_rows(header: Block, row: Block, siblings: list[Block]) -> bool:
    """Return whether `row` is a row, and `header` heads the only table among its siblings, so that it belongs there."""
    headers = [block for block in siblings if block.kind is Kind.ROW]
    return headers == [header] and shape_of(row) is Shape.ROW


def would_govern(paragraph: Block, new: Block) -> bool:
    """Return whether a block that is put after the paragraph would be read as falling under it."""
    is_own_lead_in = is_paragraph(new) and ends_in_colon(new.text)
    return not is_own_lead_in and (paragraph.leads or shape_of(new) is not Shape.OTHER)


def is_paragraph(block: Block) -> bool:
    return block.kind is Kind.TEXT and not block.item and not block.ids


def is_neutral(block: Block) -> bool:
    """Return whether the block is a paragraph that sets no condition for a list after it: an introduction, or a lone
    rule.
    """
    if not is_paragraph(block):
        return False
    return bool(_NEUTRAL.match(block.text)) or (is_standing(block) and not block.leads)


def step_number(block: Block) -> int:
    """Return the number in the block's list marker, or 0."""
    number = re.search(r"\d+", block.prefix)
    return int(number[0]) if number else 0


def wording(block: Block) -> str:
    """Return the block's text, less what a formatter may change."""
    if block.kind is Kind.DIVIDER:
        return "|-|"
    return block.text if block.kind is Kind.CODE else without_cell_padding(plain(block.text))


def children_of(document: Document, block: Block) -> list[Block]:
    """Return the blocks that stand directly under a lead-in, item or table header."""
    return [other for other in document.blocks if other.parent is block] if block.leads else []


def end_of(document: Document, block: Block) -> int:
    """Return the line after the block and all that stands under it."""
    may_govern = block.leads or block.kind in (Kind.HEADING, Kind.TAG)
    under = document.under(block) if may_govern else []
    return under[-1].end if under else block.end


def source_of(document: Document, blocks: list[Block]) -> list[str]:
    """Return the lines of the blocks and of all that stands under them."""
    lines = []
    for block in blocks:
        lines += document.lines[block.start : end_of(document, block)]
    return lines
