"""Pieces of the source, with enough around them to mean what they meant there."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from tersely.skills.assisted.draft import Passage
from tersely.skills.assisted.layout import hanging
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import LIST_MARKER, plain
from tersely.skills.parse.scan import Block, Item, Kind

_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")


def inline(contract: Contract, numbers: Collection[int], new_context: list[Passage]) -> str:
    """The source of the units as one passage, with the headings and lead-ins that do not govern its new place."""
    runs = [_Run()]
    for block in contract.with_context(numbers):
        if not _is_needed(contract, block, numbers, new_context):
            continue
        if block.kind not in (Kind.HEADING, Kind.TAG):
            runs[-1].blocks.append(block)
            continue
        if runs[-1].blocks:
            runs.append(_Run())
        runs[-1].titles.append(plain(block.text).strip("<>").rstrip(":"))
    parts: list[str] = []
    for run in runs:
        parts += _written_run(contract, run, numbers, is_first=not parts)
    return _joined(parts)


@dataclass
class _Run:
    """Blocks that follow each other in an excerpt, and the headings just above them."""

    titles: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


def _is_needed(contract: Contract, block: Block, numbers: Collection[int], new_context: list[Passage]) -> bool:
    """Whether an excerpt shows the block: it is asked for, or it governs what is and the new place lacks it."""
    if any(unit.number in numbers for unit in contract.of_block[block]):
        return True
    is_table_head = block.kind is Kind.DIVIDER or (block.kind is Kind.ROW and block.leads)  # rows name their columns
    return not (is_table_head or _is_title(contract, block) or _is_in_force(contract, block, new_context))


def _written_run(contract: Contract, run: _Run, numbers: Collection[int], *, is_first: bool) -> list[str]:
    """The run's parts in Markdown. Its titles become a bold label, on the line of the text if that governs the rest."""
    if not run.blocks:
        return [f"**{title}**" for title in run.titles]
    first, *rest = run.blocks
    opening = _wording(contract, first, numbers)
    later = [_with_marker(block, _wording(contract, block, numbers)) for block in rest]
    if not run.titles:
        return [opening if is_first else _with_marker(first, opening), *later]
    label = f"**{' / '.join(run.titles)}:**"
    is_prose = first.kind in (Kind.TEXT, Kind.ROW) and not first.quoted
    if is_prose and all(first in block.ancestors() for block in rest):
        return [f"{label} {opening}", *later]
    return [label, _with_marker(first, opening), *later]


def _wording(contract: Contract, block: Block, numbers: Collection[int]) -> str:
    """The block's text as an excerpt shows it."""
    return _as_sentence(block) if block.kind is Kind.ROW else _up_to_last_asked(contract, block, numbers)


def _with_marker(block: Block, text: str) -> str:
    """The text with its block's list marker and indentation. A table row becomes a list item."""
    if block.kind is Kind.ROW:
        return f"- {text}"
    return hanging(block.prefix, text) if block.kind is Kind.TEXT else text


def sections(contract: Contract, reasons: Mapping[int, str], *, has_title: bool) -> list[Passage]:
    """The units' blocks as the source has them, under their own headings, tags and lead-ins.

    `reasons` says why each unit is back. With `has_title`, the source's title is repeated only where it is needed.
    """
    asked = {contract[unit].block for unit in reasons if contract[unit].block.kind is not Kind.FRONT_MATTER}
    wanted = set(contract.with_context(_units_to_copy(contract, asked)))
    if has_title:
        direct_headings = {block.scope[-1] for block in wanted if block.scope and block.kind is not Kind.HEADING}
        only_context = wanted - asked - direct_headings
        wanted -= {block for block in only_context if _is_title(contract, block)}
    blocks = [block for block in contract.document.blocks if block in wanted or _closes_one_of(block, wanted)]
    return [_copy(contract, block, reasons) for block in blocks]


def _units_to_copy(contract: Contract, blocks: Collection[Block]) -> list[int]:
    """The units of these blocks and of those that they need. A locked one of the latter is in the file already."""
    numbers = []
    for block in blocks:
        numbers += [unit.number for unit in contract.of_block[block]]
        for needed in _inseparable_from(contract, block):
            numbers += [unit.number for unit in contract.of_block[needed] if not unit.locked]
    return numbers


def _copy(contract: Contract, block: Block, reasons: Mapping[int, str]) -> Passage:
    """The block's source as a restored passage."""
    units = contract.of_block[block]
    if units and units[0].locked:
        text = units[0].text
    elif block.ids:  # left out here, since the draft puts them back
        text = hanging(block.prefix, block.text)
    else:
        text = contract.document.source(block)
    own_reasons = [reasons[unit.number] for unit in units if unit.number in reasons]
    why = own_reasons[0] if own_reasons else "it belongs with restored text"
    return Passage(text, frozenset(unit.number for unit in units), copied=True, restored=why)


def _inseparable_from(contract: Contract, block: Block) -> list[Block]:
    """The blocks that one can't stand without: all that it introduces, and the other steps of its list."""
    document = contract.document
    found = document.under(block) if block.leads or block.kind is Kind.HEADING else []
    if block.item is Item.STEP:
        siblings = [other for other in document.blocks if other.parent is block.parent and other.scope == block.scope]
        found += [other for other in siblings if other.item is Item.STEP]
    return found


def _closes_one_of(block: Block, openers: Collection[Block]) -> bool:
    """Whether the block is the closing tag of one of these blocks."""
    if block.kind is not Kind.TAG or not block.text.startswith("</"):
        return False
    open_tags = [opener for opener in block.scope if opener.kind is Kind.TAG]
    return bool(open_tags) and open_tags[-1] in openers


def _is_title(contract: Contract, block: Block) -> bool:
    """Whether the block is the source's only top-level heading."""
    return block.level == 1 and [other for other in contract.document.blocks if other.level == 1] == [block]


def _is_in_force(contract: Contract, block: Block, new_context: list[Passage]) -> bool:
    """Whether a passage above the new place stands for this heading or lead-in."""
    units = {unit.number for unit in contract.of_block[block]}
    return any(units & above.units or plain(above.text.lstrip("# ")) == plain(block.text) for above in new_context)


def _up_to_last_asked(contract: Contract, block: Block, numbers: Collection[int]) -> str:
    """The block's sentences up to the last asked one, which may lean on those before it. All if none is asked."""
    units = contract.of_block[block]
    if not units:
        return block.text
    last = max((unit.number for unit in units if unit.number in numbers), default=units[-1].number)
    return " ".join(unit.text for unit in units if unit.number <= last)


def _as_sentence(row: Block) -> str:
    """A row's cells, each after the title of its column. Part of a table would read as all of it."""
    titles = [] if row.leads or row.parent is None else _cells(row.parent)
    pairs = zip_longest(titles, _cells(row), fillvalue="")
    filled = [(title, cell) for title, cell in pairs if cell]
    return "; ".join(f"{title}: {cell}" if title else cell for title, cell in filled)


def _cells(row: Block) -> list[str]:
    return [cell.strip() for cell in _UNESCAPED_BAR.split(row.text.removeprefix("|"))]


def _joined(parts: list[str]) -> str:
    """The parts as Markdown. Items need no blank line before them."""
    text = ""
    for part in parts:
        gap = "\n" if LIST_MARKER.match(part) else "\n\n"
        text += gap + part
    return text.lstrip("\n")
