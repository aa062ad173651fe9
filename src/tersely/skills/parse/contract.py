"""The contract: all that a skill says, as numbered units with their source lines.

Code does the numbering, so that no requirement can be lost by being overlooked.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, groupby

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import COMMENT, sentences, without_code
from tersely.skills.parse.links import DEFINITION
from tersely.skills.parse.scan import scan
from tersely.support.secrets import masked_lines, with_lines_masked

_LAYOUT = (Kind.TAG, Kind.BREAK, Kind.DIVIDER)  # these say nothing by themselves
_NUMBER_OR_RANGE = re.compile(r"(\d{1,7})(?:\s*[-–]\s*[§¶]?(\d{1,7}))?")  # 9, 3-5 or 3–§5
_CELL_PADDING = re.compile(r" {2,}\|")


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
    """The units of one text. `contract[n]` is the unit with the number n, counting from 1."""

    def __init__(self, text: str, locked: Collection[str] = ()) -> None:
        """Scan the text and number its units. `locked` holds the texts of blocks that may only be copied."""
        self.document: Document = scan(text)
        self.units: list[Unit] = []
        self.of_block: dict[Block, list[Unit]] = {block: [] for block in self.document.blocks}
        self.lead_ins_of_pinned: dict[int, list[Block]] = {}  # by a pinned unit's number, those that stand outside it
        self._lines_with_secrets = masked_lines(text)
        for pinned, blocks in groupby(self.document.blocks, lambda block: block.pinned):
            if pinned:
                self._add_pinned(list(blocks))
            else:
                for block in blocks:
                    self._add_block(block, locked)

    def __getitem__(self, number: int) -> Unit:
        return self.units[number - 1]

    def numbers(self, listed: str) -> set[int]:
        """Return the unit numbers that a list such as `3-5,9` names. Numbers that are out of range are ignored."""
        return numbers_in(listed, len(self.units))

    def with_context(self, numbers: Iterable[int]) -> list[Block]:
        """Return the blocks of these units, with the headings, lead-ins and table headers above them, in order."""
        wanted: set[Block] = set()
        for number in numbers:
            block = self[number].block
            wanted.update([block, *block.context(), *self.lead_ins_of_pinned.get(number, [])])
        dividers = {block for block in self.document.blocks if block.kind is Kind.DIVIDER and block.parent in wanted}
        wanted |= dividers  # a table's header needs the line under it
        return [block for block in self.document.blocks if block in wanted]

    def listing(self, blocks: Iterable[Block] | None = None) -> str:
        """Return the blocks as a model reads them: Markdown with `§N` before each unit. Entry ids are left out."""
        if blocks is None:
            blocks = self.document.blocks
        return self.without_secrets("\n".join(filter(None, map(self._listing_of, blocks))))

    def without_secrets(self, text: str) -> str:
        """Mask this contract's secrets in a text made from it, where one may be parted from its name."""
        return with_lines_masked(text, self._lines_with_secrets)

    def _listing_of(self, block: Block) -> str:
        """Return one block with `§N` before each of its units; empty for a block without units, such as a divider."""
        if block.kind is Kind.TAG and not block.pinned:
            return block.text
        units = self.of_block[block]
        if not units:
            return ""
        first = units[0]
        if block.kind is Kind.TEXT and not first.locked:
            return block.prefix + " ".join(f"§{unit.number} {unit.text}" for unit in units)
        text = _CELL_PADDING.sub(" |", first.text) if block.kind is Kind.ROW else first.text
        separator = "\n" if "\n" in text else " "
        return f"§{first.number}{separator}{text}"

    def _add_block(self, block: Block, locked: Collection[str]) -> None:
        """Add a unit for each sentence of a text block, or one for the whole of any other block."""
        if block.kind in _LAYOUT:
            return
        source = textwrap.dedent(self.document.source(block))
        if block.kind is Kind.FRONT_MATTER:
            self._add(block, self.document.source(block), locked=True)
        elif _is_read_by_programs(block) or block.text in locked or self._has_secret(source):
            self._add(block, source, locked=True)
        elif block.kind is Kind.TEXT:
            for sentence in sentences(block.text):
                self._add(block, sentence.strip())
        elif block.kind is Kind.CODE and not source.startswith(("```", "~~~")):  # an indented code block
            self._add(block, _fenced(block))
        else:
            self._add(block, source)

    def _has_secret(self, source: str) -> bool:
        """Return whether a block's source holds a secret, even one that only other blocks show to be one."""
        return any(line.strip() in self._lines_with_secrets for line in source.split("\n"))

    def _add_pinned(self, blocks: list[Block]) -> None:
        """Add a run of pinned blocks as one locked unit."""
        lines = self.document.lines[blocks[0].start : blocks[-1].end]
        self._add(blocks[0], "\n".join(lines), locked=True)
        ancestors = chain.from_iterable(block.ancestors() for block in blocks)
        self.lead_ins_of_pinned[len(self.units)] = [above for above in dict.fromkeys(ancestors) if not above.pinned]

    def _add(self, block: Block, text: str, *, locked: bool = False) -> None:
        unit = Unit(len(self.units) + 1, block, text, locked)
        self.units.append(unit)
        self.of_block[block].append(unit)


def _is_read_by_programs(block: Block) -> bool:
    """Return whether a program may read the block: a comment, a link definition, or a ```! block that the host runs."""
    if block.kind is Kind.CODE:
        return block.language.startswith("!")
    if block.kind is Kind.RAW:
        return block.text.startswith("<!--") or bool(DEFINITION.match(block.text))
    return block.kind is Kind.TEXT and bool(COMMENT.search(without_code(block.text)))


def _fenced(code: Block) -> str:
    """Return the code between fences that are longer than any run of backticks in it."""
    longest_run = max(map(len, re.findall("`+", code.text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{code.language}\n{code.text.rstrip()}\n{fence}"


def numbers_in(listed: str, last: int) -> set[int]:
    """Return the numbers from 1 to `last` that a list such as `3-5,9` names."""
    found: set[int] = set()
    for start, end in _NUMBER_OR_RANGE.findall(listed):
        lowest = max(int(start), 1)
        highest = min(int(end or start), last)
        found.update(range(lowest, highest + 1))
    return found


def ranges(numbers: Iterable[int]) -> str:
    """Return the numbers as a short list such as `3-5,9`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        continues_last_run = bool(runs) and runs[-1][-1] == number - 1
        if continues_last_run:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
