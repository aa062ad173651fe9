"""How blocks of a patch relate to those of a skill: which are the same, and which can continue which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import groupby

from tersely.skills.checks.repeats import is_standing_rule
from tersely.skills.checks.words import NOT, prohibits, words
from tersely.skills.parse.blocks import Block, Document, Item, Kind
from tersely.skills.parse.inline import LIST_MARKER, ends_in_colon, plain, sentences, without_cell_padding

# A paragraph that sets no condition for the list under it.
_NEUTRAL = re.compile(
    r"(?i)(?:follow|use|apply|keep) these \w+[:.]?$"  # Follow these rules:
    r"|(?:rules|guidelines):$"
)
_INTRODUCTION = re.compile(r"(?i)this (?:skill|file|document|guide) |you are ")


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
    is_row_under_header = block.kind in (Kind.ROW, Kind.DIVIDER) and not block.has_children
    if is_bare_row(block) or is_row_under_header:
        return Shape.ROW
    return Shape.ENTRY if block.ids else Shape.OTHER


def is_bare_row(block: Block) -> bool:
    """Return whether the block is table rows without a header, which Markdown takes for a paragraph."""
    return block.kind is Kind.TEXT and block.text.startswith("|")


def group_by_shape(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Yield the blocks in groups that make one list or table. Any other block is a group by itself."""
    for shape, group in groupby(blocks, shape_of):
        if shape is Shape.OTHER:
            yield from ([block] for block in group)
        else:
            yield list(group)


def contains_sequence(old: list[Block], new: list[Block]) -> bool:
    """Return whether the blocks `new` occur in `old` as an unbroken sequence, under the same lead-ins."""
    last_start = len(old) - len(new)
    for start in range(last_start + 1):
        stretch = old[start : start + len(new)]
        if all(map(_is_same_block, stretch, new)):
            return True
    return False


def _is_same_block(old: Block, new: Block) -> bool:
    """Return whether the old block has the new one's wording, ids and lead-ins. A row may come without its header."""
    if comparable_text(old) != comparable_text(new) or not set(new.ids).issubset(old.ids):
        return False
    if old.kind is Kind.ROW and not new.parent:
        return True
    return list(map(comparable_text, old.ancestors())) == list(map(comparable_text, new.ancestors()))


def have_same_shape(old: Block, new: Block) -> bool:
    """Return whether two blocks are both bullets, both steps, both entries or both rows."""
    return shape_of(old) is shape_of(new) and shape_of(new) is not Shape.OTHER


def can_continue(old: Block, new: Block) -> bool:
    """Return whether `new` can come next after `old`: a step needs the next number, and a row as many columns."""
    if not have_same_shape(old, new):
        return False
    if new.item is Item.STEP:
        return step_number(new) == step_number(old) + 1
    if shape_of(new) is Shape.ROW:
        first_row = new.text.partition("\n")[0]
        return first_row.count("|") == old.text.count("|")
    return True


def makes_redundant(old: Block, new: Block) -> bool:
    """Return whether the patch's block `new` can be skipped, given that the skill's block `old` has the same text.

    The two have different neighbours, so an action or a code block may be meant a second time, and is not skipped.
    """
    if new.item is Item.STEP:  # skipped only if it is quoted to add subitems to that same step
        return new.has_children and old.item is Item.STEP and step_number(new) == step_number(old)
    if new.has_children:  # its children go under the old block
        return True
    if new.item:
        return is_standing_rule(new)
    return new.kind is not Kind.CODE


def is_only_table_for(header: Block, row: Block, siblings: list[Block]) -> bool:
    """Return whether `row` is a table row, and `header` starts the only table among `siblings`."""
    headers = [block for block in siblings if block.kind is Kind.ROW]
    return headers == [header] and shape_of(row) is Shape.ROW


def would_become_lead_in(paragraph: Block, new: Block) -> bool:
    """Return whether the paragraph would read as the lead-in of `new`, if `new` were added after it."""
    if is_paragraph(new) and ends_in_colon(new.text):  # it is a lead-in itself
        return False
    is_lead_in_already = paragraph.has_children or ends_in_colon(paragraph.text)
    is_list_table_or_code = bool(new.item) or shape_of(new) is not Shape.OTHER or new.kind is Kind.CODE
    return is_lead_in_already or is_list_table_or_code


def is_paragraph(block: Block) -> bool:
    return block.kind is Kind.TEXT and not block.item and not block.ids


def is_neutral_paragraph(block: Block) -> bool:
    """Return whether the block is a paragraph that puts no condition on a list after it: an intro or a lone rule."""
    if not is_paragraph(block):
        return False
    is_lone_rule = is_standing_rule(block) and not block.has_children and not ends_in_colon(block.text)
    return is_lone_rule or bool(_NEUTRAL.match(block.text)) or _is_introduction(block.text)


def _is_introduction(text: str) -> bool:
    """Return whether a paragraph only presents the skill or the agent's role, unlike "You are not allowed to:"."""
    if not _INTRODUCTION.match(text):
        return False
    last_sentence = sentences(text)[-1].strip()
    if ends_in_colon(last_sentence):
        return bool(_NEUTRAL.match(last_sentence))
    return NOT not in words(last_sentence) and not prohibits(last_sentence)


def step_number(block: Block) -> int:
    """Return the number in the block's list marker, or 0."""
    number = re.search(r"\d+", block.prefix)
    return int(number[0]) if number else 0


def comparable_text(block: Block) -> str:
    """Return the block's text without formatting. Code is left as it is, and all table dividers are equal."""
    if block.kind is Kind.DIVIDER:
        return "|-|"
    return block.text if block.kind is Kind.CODE else without_cell_padding(plain(block.text))


def children_of(document: Document, block: Block) -> list[Block]:
    """Return the blocks that stand directly under a lead-in, item or table header."""
    return [other for other in document.blocks if other.parent is block] if block.has_children else []


def end_line(document: Document, block: Block) -> int:
    """Return the line after the block and all that stands under it."""
    may_have_children = block.has_children or block.kind in (Kind.HEADING, Kind.TAG)
    descendants = document.under(block) if may_have_children else []
    return descendants[-1].end if descendants else block.end


def source_lines(document: Document, blocks: list[Block]) -> list[str]:
    """Return the lines of the blocks and of all that stands under them."""
    lines = []
    for block in blocks:
        lines += document.lines[block.start : end_line(document, block)]
    return lines
