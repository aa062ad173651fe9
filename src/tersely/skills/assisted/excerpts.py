"""Quote units of the source, with the headings and lead-ins that they need to keep their meaning in a new place."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from tersely.skills.assisted.layout import with_hanging_indent
from tersely.skills.assisted.passages import Passage
from tersely.skills.parse.blocks import Block, Item, Kind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import LIST_MARKER, plain

_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")


def as_one_passage(contract: Contract, unit_numbers: Collection[int], new_parents: list[Passage]) -> str:
    """Return the source text of these units as a single passage, with their headings turned into bold labels.

    For example, a sentence from under `## Deploy` becomes `**Deploy:** Run the tests first.` The passage will be
    placed under `new_parents`, so headings and lead-ins that those already state are left out.
    """
    blocks = contract.with_context(unit_numbers)
    needed = [block for block in blocks if _is_needed(contract, block, unit_numbers, new_parents)]
    parts: list[str] = []
    for section in _group_by_heading(needed):
        parts += _format_section(contract, section, unit_numbers, is_first=not parts)
    return _join_markdown(parts)


@dataclass
class _Section:
    """Consecutive blocks of an excerpt, and the titles of the headings just above them."""

    titles: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


def _group_by_heading(blocks: list[Block]) -> list[_Section]:
    """Group the blocks into sections. A tag such as `<steps>` counts as a heading."""
    sections = [_Section()]
    for block in blocks:
        if block.kind in (Kind.HEADING, Kind.TAG):
            if sections[-1].blocks:  # consecutive headings share one section
                sections.append(_Section())
            sections[-1].titles.append(plain(block.text).strip("<>").rstrip(":"))
        else:
            sections[-1].blocks.append(block)
    return sections


def _is_needed(contract: Contract, block: Block, unit_numbers: Collection[int], new_parents: list[Passage]) -> bool:
    """Return whether the excerpt must show this block, which either holds a wanted unit or stands above one."""
    if any(unit.number in unit_numbers for unit in contract.of_block[block]):
        return True
    is_table_header = block.kind is Kind.DIVIDER or (block.kind is Kind.ROW and block.has_children)
    if is_table_header:  # not needed, since each quoted row names its columns
        return False
    return not _is_title(contract, block) and not _is_stated_by_parents(contract, block, new_parents)


def _format_section(
    contract: Contract, section: _Section, unit_numbers: Collection[int], *, is_first: bool
) -> list[str]:
    """Return the section as pieces of Markdown, with its titles as a bold label such as `**Deploy / Staging:**`.

    `is_first` says that the section starts the excerpt, where the caller adds any list marker.
    """
    if not section.blocks:
        return [f"**{title}**" for title in section.titles]
    first, *rest = section.blocks
    first_text = _block_text(contract, first, unit_numbers)
    later_texts = [_with_marker(block, _block_text(contract, block, unit_numbers)) for block in rest]
    if not section.titles:
        return [first_text if is_first else _with_marker(first, first_text), *later_texts]
    label = f"**{' / '.join(section.titles)}:**"
    # The label may share the first block's line only if it then still applies to all the other blocks.
    is_prose = first.kind in (Kind.TEXT, Kind.ROW) and not first.quoted
    rest_is_under_first = all(first in block.ancestors() for block in rest)
    if is_prose and rest_is_under_first:
        return [f"{label} {first_text}", *later_texts]
    return [label, _with_marker(first, first_text), *later_texts]


def _block_text(contract: Contract, block: Block, unit_numbers: Collection[int]) -> str:
    """Return the block's text as an excerpt shows it, without a list marker."""
    if block.kind is Kind.ROW:
        return _row_as_sentence(block)
    return _text_up_to_last_wanted(contract, block, unit_numbers)


def _with_marker(block: Block, text: str) -> str:
    """Give the text its block's list marker and indentation. A table row becomes a list item."""
    if block.kind is Kind.ROW:
        return f"- {text}"
    return with_hanging_indent(block.prefix, text) if block.kind is Kind.TEXT else text


def as_sections(contract: Contract, reasons: Mapping[int, str], *, has_title: bool) -> list[Passage]:
    """Copy the source blocks of some units as passages, together with their headings, tags and lead-ins.

    `reasons` maps each unit's number to why it is restored. `has_title` says that the new file already has a title.
    """
    unit_blocks = {contract[unit].block for unit in reasons if contract[unit].block.kind is not Kind.FRONT_MATTER}
    wanted = set(contract.with_context(_units_to_copy(contract, unit_blocks)))
    if has_title:
        # Avoid a second title, unless the title itself is restored or is some block's only heading.
        nearest_headings = {block.scope[-1] for block in wanted if block.scope and block.kind is not Kind.HEADING}
        optional = wanted - unit_blocks - nearest_headings
        wanted -= {block for block in optional if _is_title(contract, block)}
    blocks = [block for block in contract.document.blocks if block in wanted or _closes_one_of(block, wanted)]
    return [_copy_block(contract, block, reasons) for block in blocks]


def _units_to_copy(contract: Contract, blocks: Collection[Block]) -> list[int]:
    """Return the numbers of these blocks' units, and of the units in other blocks that they need.

    A needed unit that is locked is left out, because the new file already has it.
    """
    unit_numbers = []
    for block in blocks:
        unit_numbers += [unit.number for unit in contract.of_block[block]]
        for needed in _blocks_needed_by(contract, block):
            unit_numbers += [unit.number for unit in contract.of_block[needed] if not unit.locked]
    return unit_numbers


def _copy_block(contract: Contract, block: Block, reasons: Mapping[int, str]) -> Passage:
    """Copy a source block as a restored passage. `reasons` maps unit numbers to why they are restored."""
    units = contract.of_block[block]
    if units and units[0].locked:
        text = units[0].text
    elif block.ids:  # leave the entry ids out, since the draft adds them back
        text = with_hanging_indent(block.prefix, block.text)
    else:
        text = contract.document.source(block)
    own_reasons = [reasons[unit.number] for unit in units if unit.number in reasons]
    why = own_reasons[0] if own_reasons else "it belongs with restored text"
    return Passage(text, frozenset(unit.number for unit in units), is_copied=True, restore_reason=why)


def _blocks_needed_by(contract: Contract, block: Block) -> list[Block]:
    """Return the blocks without which this one is incomplete: those it introduces, and the other steps of its list."""
    document = contract.document
    introduces_others = block.has_children or block.kind is Kind.HEADING
    needed = document.under(block) if introduces_others else []
    if block.item is Item.STEP:
        siblings = [other for other in document.blocks if other.parent is block.parent and other.scope == block.scope]
        needed += [other for other in siblings if other.item is Item.STEP]
    return needed


def _closes_one_of(block: Block, openers: Collection[Block]) -> bool:
    """Return whether the block is a closing tag, such as `</steps>`, whose opening tag is among `openers`."""
    if block.kind is not Kind.TAG or not block.text.startswith("</"):
        return False
    open_tags = [opener for opener in block.scope if opener.kind is Kind.TAG]
    return bool(open_tags) and open_tags[-1] in openers


def _is_title(contract: Contract, block: Block) -> bool:
    """Return whether the block is the source's only top-level heading."""
    return block.level == 1 and [other for other in contract.document.blocks if other.level == 1] == [block]


def _is_stated_by_parents(contract: Contract, block: Block, new_parents: list[Passage]) -> bool:
    """Return whether one of the parent passages covers this heading or lead-in, or has the same words."""
    units = {unit.number for unit in contract.of_block[block]}
    for parent in new_parents:
        has_same_words = plain(parent.text.lstrip("# ")) == plain(block.text)
        if units & parent.units or has_same_words:
            return True
    return False


def _text_up_to_last_wanted(contract: Contract, block: Block, unit_numbers: Collection[int]) -> str:
    """Return the block's sentences up to the last wanted one, or all of them if none is wanted.

    The earlier sentences are included because a wanted one may depend on them.
    """
    units = contract.of_block[block]
    if not units:
        return block.text
    last = max((unit.number for unit in units if unit.number in unit_numbers), default=units[-1].number)
    return " ".join(unit.text for unit in units if unit.number <= last)


def _row_as_sentence(row: Block) -> str:
    """Write a table row as `Column: cell; Column: cell`, since part of a table would be mistaken for all of it."""
    header = None if row.has_children else row.parent  # a row that leads others is itself the header
    titles = _cells(header) if header else []
    pairs = zip_longest(titles, _cells(row), fillvalue="")
    filled = [(title, cell) for title, cell in pairs if cell]
    return "; ".join(f"{title}: {cell}" if title else cell for title, cell in filled)


def _cells(row: Block) -> list[str]:
    return [cell.strip() for cell in _UNESCAPED_BAR.split(row.text.removeprefix("|"))]


def _join_markdown(parts: list[str]) -> str:
    """Join pieces of Markdown, with a blank line before each one that is not a list item."""
    text = ""
    for part in parts:
        gap = "\n" if LIST_MARKER.match(part) else "\n\n"
        text += gap + part
    return text.lstrip("\n")
