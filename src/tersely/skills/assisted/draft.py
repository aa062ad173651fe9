"""A rewritten skill, held as a list of passages: the files that they make, and what each one stands under."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from tersely.skills.assisted.answers import Edit
from tersely.skills.assisted.layout import Rendered, is_prose, render, with_entry_ids
from tersely.skills.assisted.locked import with_locked_units
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage, passages_from_answer
from tersely.skills.parse.blocks import Block, Item, Kind
from tersely.skills.parse.contract import Contract, Unit, ranges
from tersely.skills.parse.scan import scan

_END_OF_MAIN_FILE = 0  # the passage number with which an edit appends to the main file


@dataclass
class ParsedPassage:
    """What the Markdown parser makes of a passage, once the whole file is rendered."""

    blocks: list[Block] = field(default_factory=list)
    parents: list[Passage] = field(default_factory=list)  # the headings, lead-ins and items above it, outermost first
    is_unclosed: bool = False  # it opens a fence or comment that swallows the next passage

    @property
    def kind(self) -> Kind | None:
        """The kind of the passage's first block."""
        return self.blocks[0].kind if self.blocks else None

    @property
    def item(self) -> Item | None:
        """Whether the passage is a bullet or a numbered step. None if it is not a list item."""
        return self.blocks[0].item if self.blocks else None


@dataclass(frozen=True)
class Draft:
    """One version of the new text, in one file or several."""

    contract: Contract
    passages: list[Passage]  # those of one file stand together, the main file first
    inessential_units: frozenset[int] = frozenset()  # examples, reasons or decoration, according to the writer

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of each file, by its name."""
        return {name: self._render(name).text for name in self._file_names}

    @cached_property
    def parsed(self) -> dict[Passage, ParsedPassage]:
        """For each passage, its Markdown blocks and the passages that it stands under."""
        parsed: dict[Passage, ParsedPassage] = {}
        for name in self._file_names:
            parsed |= _parse_passages(self._passages_in(name), self._render(name))
        return parsed

    @cached_property
    def covering(self) -> dict[int, list[Passage]]:
        """For each unit's number, the passages that cover that unit."""
        found: dict[int, list[Passage]] = {unit.number: [] for unit in self.contract.units}
        for passage in self.passages:
            for number in passage.units:
                found[number].append(passage)
        return found

    @cached_property
    def numbers(self) -> dict[Passage, int]:
        """The number by which a model knows each passage, from 1."""
        return {passage: number for number, passage in enumerate(self.passages, 1)}

    def passage_numbered(self, number: int) -> Passage | None:
        """Return the passage with this number, counting from 1, or None if there is none."""
        return self.passages[number - 1] if 1 <= number <= len(self.passages) else None

    def passages_under(self, passage: Passage) -> list[Passage]:
        """Return the passages that stand under this heading, lead-in or list item."""
        return [other for other in self.passages if passage in self.parsed[other].parents]

    def key_of(self, passage: Passage) -> tuple[str, ...]:
        """Return a key that identifies the passage across drafts: its file, the lines that lead to it, and its text.

        These decide what the passage means, so an audit's verdict on it holds for as long as the key is the same.
        """
        pointers = self.pointers_to(passage.file) if passage.file != MAIN else []
        leading_to_it = [*pointers, *self.parsed[passage].parents]
        return (passage.file, *(other.text for other in leading_to_it), passage.text)

    def pointers_to(self, file: str) -> list[Passage]:
        """Return the passages of the main file that mention `file` by name."""
        return [passage for passage in self.passages if passage.file == MAIN and file in passage.text]

    def listing(self, *, with_units: Iterable[Passage] = ()) -> str:
        """Format the draft for a prompt, with `¶N` before each passage.

        The passages in `with_units` also show the units that they cover, as in `¶3 [units 4-6] Run the tests.`
        """
        annotated = set(with_units)
        lines = []
        file = MAIN
        for number, passage in enumerate(self.passages, 1):
            if passage.file != file:
                file = passage.file
                lines.append(f"\n=== separate file: {file} ===")
            units = f" [units {ranges(passage.units)}]" if passage in annotated else ""
            separator = "\n" if "\n" in passage.text else " "
            lines.append(f"¶{number}{units}{separator}{passage.text}")
        return "\n".join(lines)

    def with_edits(self, edits: list[Edit], inessential_units: Iterable[int]) -> Draft:
        """Return a new draft with the writer's edits applied, and with more units marked as inessential."""
        passages = []
        for old, number in self.numbers.items():
            passages += self._edit_passage(old, [edit for edit in edits if edit.passage == number])
        for edit in edits:
            if edit.passage == _END_OF_MAIN_FILE:
                passages += passages_from_answer(self.contract, edit.passages)
        passages.sort(key=lambda passage: self._file_names.index(passage.file))
        passages = with_locked_units(self.contract, passages)
        return Draft(self.contract, passages, self.inessential_units | set(inessential_units))

    def _edit_passage(self, old: Passage, edits: list[Edit]) -> list[Passage]:
        """Return the passages that `old` becomes: itself or its replacements, followed by any that are appended."""
        replacing = [edit for edit in edits if edit.action == "replace"]
        appending = [edit for edit in edits if edit.action == "append"]
        is_locked = old.is_copied and any(self.contract[unit].locked for unit in old.units)
        keeps_old = is_locked or not replacing
        passages = [old] if keeps_old else []
        file = MAIN if old.file == COMPANIONS else old.file  # companion files can be quoted, but not changed
        for edit in replacing + appending:
            passages += passages_from_answer(self.contract, edit.passages, file)
        return passages

    @property
    def _file_names(self) -> list[str]:
        """The names of the files, the main one first."""
        return list(dict.fromkeys([MAIN, *(passage.file for passage in self.passages)]))

    @cached_property
    def _entry_ids(self) -> dict[Passage, list[str]]:
        """The entry ids, such as `[api-00007]`, that each passage inherits from the source blocks that it covers.

        The model never sees these ids, so they are put back here. Each block's ids go to one passage only.
        """
        ids_by_passage: dict[Passage, list[str]] = defaultdict(list)
        for block, units in self.contract.of_block.items():
            if not block.ids or not units or units[0].locked:  # a locked unit is copied with its ids
                continue
            candidates = self._covering_any(units)
            if candidates:
                best = min(candidates, key=_plain_statements_first)
                ids_by_passage[best].extend(block.ids)
        return ids_by_passage

    def _covering_any(self, units: list[Unit]) -> list[Passage]:
        """Return the passages that cover any of these units."""
        return list(chain.from_iterable(self.covering[unit.number] for unit in units))

    def _passages_in(self, file: str) -> list[Passage]:
        return [passage for passage in self.passages if passage.file == file]

    def _render(self, file: str) -> Rendered:
        """Lay the file's passages out as Markdown, with their entry ids added."""
        texts = [with_entry_ids(passage.text, self._entry_ids.get(passage, [])) for passage in self._passages_in(file)]
        return render(texts)


def _plain_statements_first(passage: Passage) -> tuple[bool, bool]:
    """Return a sort key that puts prose before other passages, and statements before lead-ins."""
    is_lead_in = passage.text.endswith(":")
    return not is_prose(passage.text), is_lead_in


def _parse_passages(passages: list[Passage], rendered: Rendered) -> dict[Passage, ParsedPassage]:
    """Parse the file that these passages were rendered into, and match its Markdown blocks back to the passages."""
    if not passages:
        return {}

    def passage_at(line: int) -> Passage:
        """Return the last passage that starts at or before this line."""
        return passages[bisect_right(rendered.starts, line) - 1]

    result = {passage: ParsedPassage() for passage in passages}
    for block in scan(rendered.text).blocks:
        passage = passage_at(block.start)
        parsed = result[passage]
        is_first_block = not parsed.blocks
        if is_first_block:
            parents = dict.fromkeys(passage_at(above.start) for above in block.context())
            parsed.parents = [parent for parent in parents if parent is not passage]
        parsed.blocks.append(block)
        needs_closing = block.kind in (Kind.CODE, Kind.RAW, Kind.FRONT_MATTER)
        ends_in_later_passage = passage_at(block.end - 1) is not passage
        if needs_closing and ends_in_later_passage:
            parsed.is_unclosed = True
    return result
