"""Files that are always loaded with the one being rewritten. What they state need not be stated again."""

from __future__ import annotations

from collections.abc import Mapping

from tersely.skills.assisted.answers import Repeated
from tersely.skills.assisted.draft import ELSEWHERE, Passage
from tersely.skills.parse.contract import Contract, numbers_in
from tersely.skills.parse.inline import squeezed
from tersely.skills.parse.scan import Block, Document, Kind, scan

_STATING = (Kind.TEXT, Kind.ROW, Kind.CODE)  # the kinds of block that can state a requirement


class Companions:
    """The files' blocks, numbered through all of them so that a model can name one."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._lines: list[str] = []
        self._quotations: list[str] = []
        for name, text in texts.items():
            self._add(name, scan(text))

    def listing(self) -> str:
        """The files as a model reads them, with `[N]` before each block."""
        return "\n".join(self._lines)

    def passages(self, contract: Contract, repeats: list[Repeated]) -> list[Passage]:
        """A quotation of each block that the writer named, covering the units that are said to repeat it."""
        units_by_block: dict[int, set[int]] = {}
        for repeat in repeats:
            for number in sorted(numbers_in(repeat.blocks, len(self._quotations))):
                units_by_block.setdefault(number, set()).update(contract.numbers(repeat.units))
        return [
            Passage(self._quotations[number - 1], frozenset(units), ELSEWHERE, copied=True)
            for number, units in units_by_block.items()
            if units
        ]

    def _add(self, name: str, document: Document) -> None:
        self._lines.append(f"File: {name}")
        for block in document.blocks:
            source = document.source(block)
            if block.kind in _STATING:
                self._quotations.append(_quotation(name, block, source))
                self._lines.append(f"[{len(self._quotations)}] {source}")
            elif block.kind in (Kind.HEADING, Kind.TAG):
                self._lines.append(source)


def _quotation(name: str, block: Block, source: str) -> str:
    """The block after its file, headings and lead-ins, since these may limit it."""
    address = " > ".join([name, *(squeezed(above.text) for above in block.context())])
    return f"(In {address})\n\n{source.strip() if block.kind is Kind.CODE else block.text}"
