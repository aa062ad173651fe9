"""Companion files: those that are always loaded with the file being rewritten, which need not repeat their rules."""

from __future__ import annotations

from collections.abc import Mapping

from tersely.skills.assisted.answers import Repeated
from tersely.skills.assisted.passages import COMPANIONS, Passage
from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.contract import Contract, numbers_in
from tersely.skills.parse.inline import squeezed
from tersely.skills.parse.scan import scan

_KINDS_WITH_RULES = (Kind.TEXT, Kind.ROW, Kind.CODE)  # the kinds of block that can state a requirement


class Companions:
    """The blocks of the companion files, numbered from 1 across all the files so that a model can name them."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._listing_lines: list[str] = []
        self._quotations: list[str] = []
        for name, text in texts.items():
            self._add_file(name, scan(text))

    def listing(self) -> str:
        """Format the files for a prompt, with `[N]` before each block."""
        return "\n".join(self._listing_lines)

    def passages(self, contract: Contract, repeats: list[Repeated]) -> list[Passage]:
        """Return a passage that quotes each companion block which, according to the writer, the source repeats.

        The passage covers the repeated units, so the audit checks that the companion really states them.
        """
        units_by_block: dict[int, set[int]] = {}
        for repeat in repeats:
            for number in sorted(numbers_in(repeat.blocks, len(self._quotations))):
                units_by_block.setdefault(number, set()).update(contract.numbers(repeat.units))
        passages = []
        for number, units in units_by_block.items():
            if units:
                quotation = self._quotations[number - 1]  # blocks are numbered from 1
                passages.append(Passage(quotation, frozenset(units), COMPANIONS, is_copied=True))
        return passages

    def _add_file(self, name: str, document: Document) -> None:
        """Add a file to the listing, and number each of its blocks that could state a rule."""
        self._listing_lines.append(f"File: {name}")
        for block in document.blocks:
            source = document.source(block)
            if block.kind in _KINDS_WITH_RULES and not block.managed:  # its program may remove the rule
                self._quotations.append(_quotation(name, block, source))
                self._listing_lines.append(f"[{len(self._quotations)}] {source}")
            elif block.kind in (Kind.HEADING, Kind.TAG):
                self._listing_lines.append(source)


def _quotation(name: str, block: Block, source: str) -> str:
    """Quote the block under a line with its file, headings and lead-ins, since these may limit when it applies."""
    breadcrumbs = " > ".join([name, *(squeezed(above.text) for above in block.context())])
    text = source.strip() if block.kind is Kind.CODE else block.text  # code keeps its fences
    return f"(In {breadcrumbs})\n\n{text}"
