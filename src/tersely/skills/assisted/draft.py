"""A rewritten skill as passages, each of which names the units of the source that it covers."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest

from tersely.skills.assisted.answers import Edit, Written
from tersely.skills.assisted.layout import DIVIDER, Rendered, hanging, is_prose, render, with_entry_ids
from tersely.skills.files import normalise
from tersely.skills.parse.contract import Contract, Unit, ranges
from tersely.skills.parse.inline import LIST_MARKER
from tersely.skills.parse.scan import Block, Item, Kind, scan

MAIN = ""  # the name of the always-loaded file
ELSEWHERE = "other always-loaded files"  # stands for a file name; its passages are quotations, and are never written
_COPY = re.compile(rf"(?P<prefix>{LIST_MARKER.pattern}|[ \t]*)§(?P<number>\d{{1,7}})")  # "§4" or "- §4"


@dataclass(frozen=True, eq=False)
class Passage:
    """One heading, item, paragraph, table or code block of the new text."""

    text: str
    units: frozenset[int]
    file: str = MAIN
    copied: bool = False  # code took the text from the source
    restored: str = ""  # why the source text is back


@dataclass
class Place:
    """Where a passage stands, as a fresh parse of the rendered file finds it."""

    blocks: list[Block] = field(default_factory=list)
    context: list[Passage] = field(default_factory=list)  # the passages that govern it, outermost first
    overruns: bool = False  # an unclosed fence or comment swallows what follows

    @property
    def kind(self) -> Kind | None:
        return self.blocks[0].kind if self.blocks else None

    @property
    def item(self) -> Item | None:
        return self.blocks[0].item if self.blocks else None


@dataclass(frozen=True)
class Draft:
    """One version of the new text, in one file or several."""

    contract: Contract
    passages: list[Passage]  # those of one file stand together, the main file first
    spare: frozenset[int] = frozenset()  # units that the writer holds to be examples, reasons or decoration

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of each file."""
        return {name: render(self._with_ids(name)).text for name in self._names}

    @cached_property
    def places(self) -> dict[Passage, Place]:
        """Where each passage stands in its file."""
        places: dict[Passage, Place] = {}
        for name in self._names:
            passages = [passage for passage in self.passages if passage.file == name]
            places |= _locate(passages, render(self._with_ids(name)))
        return places

    @cached_property
    def covering(self) -> dict[int, list[Passage]]:
        """For each unit, the passages that cover it."""
        found: dict[int, list[Passage]] = {unit.number: [] for unit in self.contract.units}
        for passage in self.passages:
            for number in passage.units:
                found[number].append(passage)
        return found

    @cached_property
    def number(self) -> dict[Passage, int]:
        """The number by which a model knows each passage, from 1."""
        return {passage: number for number, passage in enumerate(self.passages, 1)}

    def at(self, number: int) -> Passage | None:
        """The passage with this number, if there is one."""
        return self.passages[number - 1] if 1 <= number <= len(self.passages) else None

    def governed_by(self, passage: Passage) -> list[Passage]:
        """The passages that stand under this heading, lead-in or item."""
        return [other for other in self.passages if passage in self.places[other].context]

    def setting(self, passage: Passage) -> tuple[str, ...]:
        """The passage's file, the lines that lead to it, and its text. While these stay, so does a verdict on it."""
        place = self.places[passage]
        pointers = self.pointers(passage.file) if passage.file != MAIN else []
        return (passage.file, *(above.text for above in [*pointers, *place.context]), passage.text)

    def pointers(self, file: str) -> list[Passage]:
        """The passages of the main file that send the reader to this one."""
        return [passage for passage in self.passages if passage.file == MAIN and file in passage.text]

    def listing(self, *, with_units: Iterable[Passage] = ()) -> str:
        """The files as a model reads them, with `¶N` before each passage."""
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

    def edited(self, edits: list[Edit], spare: Iterable[int]) -> Draft:
        """The draft after a repair. An edit of passage 0 adds to the end of the main file."""
        passages = []
        for old, number in self.number.items():
            passages += self._after_edits(old, [edit for edit in edits if edit.passage == number])
        for edit in edits:
            if edit.passage == 0:
                passages += from_answer(self.contract, edit.passages)
        passages.sort(key=lambda passage: self._names.index(passage.file))
        return replace(self, passages=with_locked(self.contract, passages), spare=self.spare | set(spare))

    def _after_edits(self, old: Passage, edits: list[Edit]) -> list[Passage]:
        """What stands in a passage's place after its edits: itself or its replacements, then what is appended."""
        replacing = [edit for edit in edits if edit.action == "replace"]
        appending = [edit for edit in edits if edit.action == "append"]
        is_locked = old.copied and any(self.contract[unit].locked for unit in old.units)
        passages = [old] if is_locked or not replacing else []
        file = MAIN if old.file == ELSEWHERE else old.file  # other files can be quoted, but not changed
        for edit in replacing + appending:
            passages += from_answer(self.contract, edit.passages, file)
        return passages

    @property
    def _names(self) -> list[str]:
        """The names of the files, the main one first."""
        return list(dict.fromkeys([MAIN, *(passage.file for passage in self.passages)]))

    @cached_property
    def _ids(self) -> dict[Passage, list[str]]:
        """The entry ids that go before each passage. A model never handles them."""
        found: dict[Passage, list[str]] = {}
        for block, units in self.contract.of_block.items():
            if not block.ids or not units or units[0].locked:
                continue
            homes = self._covering_any(units)
            if homes:
                found.setdefault(min(homes, key=_unfitness_for_ids), []).extend(block.ids)
        return found

    def _covering_any(self, units: list[Unit]) -> list[Passage]:
        return list(chain.from_iterable(self.covering[unit.number] for unit in units))

    def _with_ids(self, name: str) -> list[str]:
        """The texts of one file's passages, each with its entry ids."""
        passages = [passage for passage in self.passages if passage.file == name]
        return [with_entry_ids(passage.text, self._ids.get(passage, [])) for passage in passages]


def from_answer(contract: Contract, written: list[Written], file: str = MAIN) -> list[Passage]:
    """The passages that a model wrote, with each `§N` that stands alone replaced by that unit's source text."""
    passages = []
    for each in written:
        text = normalise(savable(each.text)).strip("\n").rstrip()
        units = frozenset(contract.numbers(each.units))
        copy = _COPY.fullmatch(text)
        if copy and contract.numbers(copy["number"]):
            unit = contract[int(copy["number"])]
            passages.append(Passage(_copied(unit, copy["prefix"]), units | {unit.number}, file, copied=True))
        elif text:
            passages.append(Passage(text, units, file))
    return _with_dividers(contract, passages)


def savable(text: str) -> str:
    """A model's text without what a text file can't hold: null characters and halves of surrogate pairs."""
    return text.encode(errors="replace").decode().replace("\0", "")


def with_locked(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """The passages with each locked unit exactly once, in the main file."""
    for unit in contract.units:
        if unit.locked:
            passages = _with_one_copy(passages, unit)
    return passages


def _with_one_copy(passages: list[Passage], unit: Unit) -> list[Passage]:
    """Keep the writer's first copy of a locked unit in the main file. With none, put one after the unit's neighbour."""
    copies = [passage for passage in passages if _is_copy_of(passage, unit)]
    in_main = [passage for passage in copies if passage.file == MAIN]
    if in_main and unit.block.kind is not Kind.FRONT_MATTER:  # which must come first, wherever the writer put it
        return [passage for passage in passages if passage is in_main[0] or passage not in copies]
    others = [passage for passage in passages if passage not in copies]
    covered = frozenset({unit.number}).union(*(passage.units for passage in copies))
    others.insert(_after_neighbour(others, unit), Passage(unit.text, covered, copied=True))
    return others


def _is_copy_of(passage: Passage, unit: Unit) -> bool:
    return passage.copied and passage.text == unit.text and unit.number in passage.units


def _after_neighbour(passages: list[Passage], unit: Unit) -> int:
    """The position after the passage of the main file that covers the nearest earlier unit, or 0 if none does."""
    nearest_unit = 0
    position = 0
    for position_after, passage in enumerate(passages, 1):
        earlier = [number for number in passage.units if number < unit.number]
        if passage.file == MAIN and earlier and max(earlier) >= nearest_unit:
            nearest_unit = max(earlier)
            position = position_after
    return position


def _copied(unit: Unit, prefix: str) -> str:
    """The unit's source text, after the writer's list marker if it can take one."""
    if unit.locked or unit.block.kind is Kind.HEADING:
        return unit.text
    return hanging(prefix, unit.text)


def _with_dividers(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """The passages with a line of dashes under each copied table header that lacks one. The line is no unit."""
    dividers = [block for block in contract.document.blocks if block.kind is Kind.DIVIDER]
    under_header = {block.parent.text.strip(): block.text.strip() for block in dividers if block.parent}
    mended = []
    for passage, following in zip_longest(passages, passages[1:]):
        is_header = passage.copied and passage.text in under_header
        has_divider = following and DIVIDER.match(following.text)
        if is_header and not has_divider:
            mended.append(replace(passage, text=f"{passage.text}\n{under_header[passage.text]}"))
        else:
            mended.append(passage)
    return mended


def _unfitness_for_ids(passage: Passage) -> tuple[bool, bool]:
    """A sort key that puts prose first, and among prose a statement before a lead-in."""
    return not is_prose(passage.text), passage.text.endswith(":")


def _locate(passages: list[Passage], rendered: Rendered) -> dict[Passage, Place]:
    """Parse the rendered file afresh, and find each passage's blocks and what governs it."""
    places = {passage: Place() for passage in passages}
    if not passages:
        return places

    def passage_at(line: int) -> Passage:
        started = bisect_right(rendered.starts, line)
        return passages[started - 1]

    for block in scan(rendered.text).blocks:
        passage = passage_at(block.start)
        place = places[passage]
        if not place.blocks:
            above = dict.fromkeys(passage_at(opener.start) for opener in block.context())
            place.context = [other for other in above if other is not passage]
        place.blocks.append(block)
        last_line = block.end - 1
        if block.kind in (Kind.CODE, Kind.RAW, Kind.FRONT_MATTER) and passage_at(last_line) is not passage:
            place.overruns = True
    return places
