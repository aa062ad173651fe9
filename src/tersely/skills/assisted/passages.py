"""Passages, the pieces of a rewritten skill, and how they are made from a model's answer.

Each passage names the units of the source that it covers, so that code can tell when one is lost.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import zip_longest

from tersely.skills.assisted.answers import Written
from tersely.skills.assisted.layout import DIVIDER, with_hanging_indent
from tersely.skills.files import normalise
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import LIST_MARKER

MAIN = ""  # the name of the always-loaded file
COMPANIONS = "other always-loaded files"  # a pseudo-file of quotations from those files; it is never written
_COPY_REQUEST = re.compile(rf"(?P<prefix>{LIST_MARKER.pattern}|[ \t]*)§(?P<number>\d{{1,7}})")  # "§4" or "- §4"


@dataclass(frozen=True, eq=False)
class Passage:
    """One heading, item, paragraph, table or code block of the new text."""

    text: str
    units: frozenset[int]
    file: str = MAIN
    is_copied: bool = False  # copied from the source by code, not written by the model
    restore_reason: str = ""  # if this is source text that was put back, why


class _SourceMarkers:
    """Supplies the source's list marker for a copy that the writer gave none, so that a step keeps its number."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._items_in_place: set[Block] = set()  # those that were copied with their own indentation

    def prefix_for(self, unit: Unit) -> str:
        """Return the marker and indentation that the unit has in the source, or nothing if it starts no list item."""
        block = unit.block
        is_first_sentence = block.kind is Kind.TEXT and unit is self._contract.of_block[block][0]
        if not is_first_sentence or not LIST_MARKER.fullmatch(block.prefix):
            return ""
        is_indented = block.prefix[0].isspace()
        if is_indented and block.parent not in self._items_in_place:  # with no item above, it might read as code
            return block.prefix.lstrip()
        self._items_in_place.add(block)
        return block.prefix


def passages_from_answer(contract: Contract, written: list[Written], file: str = MAIN) -> list[Passage]:
    """Turn the writer's answer into passages. A passage that is just `§N` asks for a copy of unit N's source text."""
    passages = []
    markers = _SourceMarkers(contract)
    for entry in written:
        text = normalise(without_invalid_characters(entry.text)).strip("\n").rstrip()
        units = frozenset(contract.numbers(entry.units))
        request = _COPY_REQUEST.fullmatch(text)
        if request and contract.numbers(request["number"]):  # the unit must exist
            unit = contract[int(request["number"])]
            source_text = _source_text(unit, request["prefix"] or markers.prefix_for(unit))
            passages.append(Passage(source_text, units | {unit.number}, file, is_copied=True))
        elif text:
            passages.append(Passage(text, units, file))
    return _with_table_dividers(contract, passages)


def without_invalid_characters(text: str) -> str:
    """Remove null characters and replace unpaired surrogates with `?`, since a text file can't hold them."""
    return text.encode(errors="replace").decode().replace("\0", "")


def _source_text(unit: Unit, prefix: str) -> str:
    """Return the unit's text after `prefix`, a list marker. Headings and locked units take no prefix."""
    if unit.locked or unit.block.kind is Kind.HEADING:
        return unit.text
    return with_hanging_indent(prefix, unit.text)


def _with_table_dividers(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """Add the source's `| --- |` line under each copied table header that lacks one.

    That line is not a unit, so the writer can't ask for a copy of it.
    """
    dividers = [block for block in contract.document.blocks if block.kind is Kind.DIVIDER]
    divider_by_header = {block.parent.text.strip(): block.text.strip() for block in dividers if block.parent}
    result = []
    for passage, following in zip_longest(passages, passages[1:]):
        is_header = passage.is_copied and passage.text in divider_by_header
        has_divider = following and DIVIDER.match(following.text)
        if is_header and not has_divider:
            result.append(replace(passage, text=f"{passage.text}\n{divider_by_header[passage.text]}"))
        else:
            result.append(passage)
    return result
