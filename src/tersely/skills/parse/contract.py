"""The contract: all that a skill says, as numbered units with their source lines.

Code does the numbering, so that no requirement can be lost by being overlooked.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby

from tersely.skills.parse.inline import COMMENT, sentences, without_code
from tersely.skills.parse.links import DEFINITION
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.support.secrets import has_secret

_LAYOUT = (Kind.TAG, Kind.BREAK, Kind.DIVIDER)  # these say nothing by themselves


@dataclass(frozen=True, eq=False)
class Unit:
    """A sentence, heading, table row or code block; or a passage that may only be copied."""

    number: int
    block: Block
    text: str
    locked: bool = False

    @property
    def line(self) -> int:
        return self.block.line


class Contract:
    def __init__(self, text: str, locked: Collection[str] = ()) -> None:
        """`locked` holds the texts of blocks to treat as pinned."""
        self.document: Document = scan(text)
        self.units: list[Unit] = []
        self.of_block: dict[Block, list[Unit]] = {block: [] for block in self.document.blocks}
        for pinned, blocks in groupby(self.document.blocks, lambda block: block.pinned):
            if pinned:
                self._add_pinned(list(blocks))
            else:
                for block in blocks:
                    self._add_block(block, locked)

    def __getitem__(self, number: int) -> Unit:
        return self.units[number - 1]

    def numbers(self, listed: str) -> set[int]:
        """The units that a list such as `3-5,9` names. Numbers that name none are ignored."""
        return numbers_in(listed, len(self.units))

    def with_context(self, numbers: Iterable[int]) -> list[Block]:
        """The blocks of these units and all that governs them, in order."""
        wanted: set[Block] = set()
        for number in numbers:
            block = self[number].block
            wanted.update([block, *block.context()])
        return [b for b in self.document.blocks if b in wanted or (b.kind is Kind.DIVIDER and b.parent in wanted)]

    def listing(self, blocks: Iterable[Block] | None = None) -> str:
        """The blocks as a model reads them: Markdown with `§N` before each unit. Entry ids are left out."""
        lines = []
        for block in self.document.blocks if blocks is None else blocks:
            units = self.of_block[block]
            if block.kind is Kind.TAG and not block.pinned:
                lines.append(block.text)
            elif units and block.kind is Kind.TEXT and not units[0].locked:
                lines.append(block.prefix + " ".join(f"§{unit.number} {unit.text}" for unit in units))
            elif units:
                separator = "\n" if "\n" in units[0].text else " "
                lines.append(f"§{units[0].number}{separator}{_unpadded(units[0])}")
        return "\n".join(lines)

    def _add_block(self, block: Block, locked: Collection[str]) -> None:
        if block.kind in _LAYOUT:
            return
        source = textwrap.dedent(self.document.source(block))
        if block.kind is Kind.FRONT_MATTER:
            self._add(block, self.document.source(block), locked=True)
        elif _is_for_programs(block) or block.text in locked or has_secret(source):
            self._add(block, source, locked=True)
        elif block.kind is Kind.TEXT:
            for sentence in sentences(block.text):
                self._add(block, sentence.strip())
        elif block.kind is Kind.CODE and not source.startswith(("```", "~~~")):
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.text))])
            self._add(block, f"{fence}{block.language}\n{block.text.rstrip()}\n{fence}")
        else:
            self._add(block, source)

    def _add_pinned(self, blocks: list[Block]) -> None:
        self._add(blocks[0], "\n".join(self.document.lines[blocks[0].start : blocks[-1].end]), locked=True)

    def _add(self, block: Block, text: str, *, locked: bool = False) -> None:
        unit = Unit(len(self.units) + 1, block, text, locked)
        self.units.append(unit)
        self.of_block[block].append(unit)


def _is_for_programs(block: Block) -> bool:
    """Whether a program may look for the block: a comment, a link definition, or commands that the host runs."""
    if block.kind is Kind.CODE:
        return block.language.startswith("!")
    if block.kind is Kind.RAW:
        return block.text.startswith("<!--") or bool(DEFINITION.match(block.text))
    return block.kind is Kind.TEXT and bool(COMMENT.search(without_code(block.text)))


def _unpadded(unit: Unit) -> str:
    return re.sub(r" {2,}\|", " |", unit.text) if unit.block.kind is Kind.ROW else unit.text


def numbers_in(listed: str, last: int) -> set[int]:
    """The numbers from 1 to `last` that a list such as `3-5,9` names."""
    found: set[int] = set()
    for start, end in re.findall(r"(\d{1,7})(?:\s*[-–]\s*[§¶]?(\d{1,7}))?", listed):
        found.update(range(max(1, int(start)), min(int(end or start), last) + 1))
    return found


def ranges(numbers: Iterable[int]) -> str:
    """The numbers as a short list such as `3-5,9`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
