"""A rewritten skill as passages, each of which names the units of the source that it covers."""

from __future__ import annotations

import re
import textwrap
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

from tersely.skills.assisted.answers import Edit, Written
from tersely.skills.files import normalise
from tersely.skills.parse.contract import Contract, Unit, ranges
from tersely.skills.parse.inline import ENTRY_ID, LIST_MARKER
from tersely.skills.parse.scan import Block, Item, Kind, scan

MAIN = ""  # the name of the always-loaded file
ELSEWHERE = "other always-loaded files"  # stands for a file name; its passages are quotations, and are never written
_COPY = re.compile(rf"(?P<prefix>{LIST_MARKER.pattern}|[ \t]*)§(?P<number>\d{{1,7}})")
_DIVIDER = re.compile(r"\s*\|?\s*:?-+:?\s*\|")  # the start of the line under a table's header
_NOT_PROSE = re.compile(r"\s*(?:#|\||```|~~~|<|\$\$)")


@dataclass(frozen=True, eq=False)
class Passage:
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
    contract: Contract
    passages: list[Passage]  # those of one file stand together, the main file first
    spare: frozenset[int] = frozenset()  # units that the writer holds to be examples, reasons or decoration

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of each file."""
        return {name: _render(self._with_ids(name)).text for name in self._names}

    @cached_property
    def places(self) -> dict[Passage, Place]:
        places: dict[Passage, Place] = {}
        for name in self._names:
            passages = [passage for passage in self.passages if passage.file == name]
            places |= _locate(passages, _render(self._with_ids(name)))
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
        return {passage: number for number, passage in enumerate(self.passages, 1)}

    def at(self, number: int) -> Passage | None:
        return self.passages[number - 1] if 1 <= number <= len(self.passages) else None

    def governed_by(self, passage: Passage) -> list[Passage]:
        return [other for other in self.passages if passage in self.places[other].context]

    def setting(self, passage: Passage) -> tuple[str, ...]:
        """All that the passage's meaning depends on. While this stays the same, so does a verdict on it."""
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
        return list(dict.fromkeys([MAIN, *(passage.file for passage in self.passages)]))

    @cached_property
    def _ids(self) -> dict[Passage, list[str]]:
        """The entry ids that go before each passage. A model never handles them."""
        found: dict[Passage, list[str]] = {}
        for block, units in self.contract.of_block.items():
            if not block.ids or not units or units[0].locked:
                continue
            homes = [passage for unit in units for passage in self.covering[unit.number]]
            homes.sort(key=lambda passage: (bool(_NOT_PROSE.match(passage.text)), passage.text.endswith(":")))
            if homes:
                found.setdefault(homes[0], []).extend(block.ids)
        return found

    def _with_ids(self, name: str) -> list[str]:
        return [
            _labelled(passage.text, self._ids.get(passage, [])) for passage in self.passages if passage.file == name
        ]


def from_answer(contract: Contract, written: list[Written], file: str = MAIN) -> list[Passage]:
    """The passages that a model wrote, with each `§N` that stands alone replaced by that unit's source text."""
    passages = []
    for each in written:
        text = normalise(each.text.encode(errors="replace").decode()).replace("\0", "").strip("\n").rstrip()
        units = frozenset(contract.numbers(each.units))
        copy = _COPY.fullmatch(text)
        if copy and contract.numbers(copy["number"]):
            unit = contract[int(copy["number"])]
            passages.append(Passage(_copied(unit, copy["prefix"]), units | {unit.number}, file, copied=True))
        elif text:
            passages.append(Passage(text, units, file))
    return _with_dividers(contract, passages)


def _with_dividers(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """The passages with a line of dashes under each copied table header that lacks one. The line is no unit."""
    dividers = [block for block in contract.document.blocks if block.kind is Kind.DIVIDER]
    under_header = {block.parent.text.strip(): block.text.strip() for block in dividers if block.parent}
    mended = []
    for passage, following in zip_longest(passages, passages[1:]):
        divider = under_header.get(passage.text) if passage.copied else None
        has_its_own = following and _DIVIDER.match(following.text)
        mended.append(replace(passage, text=f"{passage.text}\n{divider}") if divider and not has_its_own else passage)
    return mended


def with_locked(contract: Contract, passages: list[Passage]) -> list[Passage]:
    """The passages with each locked unit once in the main file. One that the writer left out follows its neighbour."""
    passages = list(passages)
    for unit in contract.units:
        if not unit.locked:
            continue
        copies = [passage for passage in passages if passage.copied and passage.text == unit.text]
        copies = [passage for passage in copies if unit.number in passage.units]
        kept = next((passage for passage in copies if passage.file == MAIN), None)
        if unit.block.kind is Kind.FRONT_MATTER:
            kept = None
        passages = [passage for passage in passages if passage is kept or passage not in copies]
        if kept is None:
            units = frozenset({unit.number}.union(*(passage.units for passage in copies)))
            passages.insert(_after_neighbour(passages, unit), Passage(unit.text, units, copied=True))
    return passages


def _after_neighbour(passages: list[Passage], unit: Unit) -> int:
    """The position after the passage of the main file that covers the nearest earlier unit."""
    nearest = 0
    position = 0
    for index, passage in enumerate(passages):
        earlier = max((number for number in passage.units if number < unit.number), default=0)
        if passage.file == MAIN and earlier and earlier >= nearest:
            nearest = earlier
            position = index + 1
    return position


def _copied(unit: Unit, prefix: str) -> str:
    if unit.locked or unit.block.kind is Kind.HEADING:
        return unit.text
    return hanging(prefix, unit.text)


def hanging(prefix: str, text: str) -> str:
    """The text after a list marker or indentation, with its later lines indented to match."""
    return prefix + textwrap.indent(text, " " * len(prefix))[len(prefix) :]


def _labelled(text: str, ids: list[str]) -> str:
    label = " ".join(dict.fromkeys(ids))
    if not label:
        return text
    if _NOT_PROSE.match(text):
        return f"{text[:-1]}{label} |" if text.endswith("|") else f"{text}\n\n{label}"
    marker = LIST_MARKER.match(text)
    start = marker.end() if marker else 0
    return f"{text[:start]}{label} {text[start:]}"


@dataclass(frozen=True)
class _Rendered:
    text: str
    starts: list[int]  # the first line of each passage


def _render(texts: list[str]) -> _Rendered:
    lines: list[str] = []
    starts = []
    previous = ""
    for text in texts:
        if lines and not _adjoins(previous, text):
            lines.append("")
        starts.append(len(lines))
        lines += text.split("\n")
        previous = text
    return _Rendered("\n".join(lines) + "\n", starts)


def _adjoins(previous: str, text: str) -> bool:
    """Whether no blank line comes between two passages: they are of one list, table or run of entries."""
    if LIST_MARKER.match(text):
        return bool(LIST_MARKER.match(previous) or previous.startswith(" "))
    if text.lstrip().startswith("|"):
        starts_table = any(map(_DIVIDER.match, text.split("\n")[1:]))
        return previous.rstrip().endswith("|") and not starts_table
    return bool(re.match(ENTRY_ID, text) and re.match(ENTRY_ID, previous))


def _locate(passages: list[Passage], rendered: _Rendered) -> dict[Passage, Place]:
    places = {passage: Place() for passage in passages}
    if not passages:
        return places

    def owner(line: int) -> Passage:
        return passages[bisect_right(rendered.starts, line) - 1]

    for block in scan(rendered.text).blocks:
        passage = owner(block.start)
        place = places[passage]
        if not place.blocks:
            above = dict.fromkeys(owner(opener.start) for opener in block.context())
            place.context = [other for other in above if other is not passage]
        place.blocks.append(block)
        if block.kind in (Kind.CODE, Kind.RAW, Kind.FRONT_MATTER) and owner(block.end - 1) is not passage:
            place.overruns = True
    return places
