"""Give the source text back to whatever is still lost, changed or unapproved."""

from __future__ import annotations

import textwrap
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import MAIN, Draft, Passage, hanging, with_locked
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import LIST_MARKER, plain
from tersely.skills.parse.scan import Block, Item, Kind


def restored(draft: Draft, faults: list[Fault]) -> Draft:
    """The draft with wrong passages replaced by their source, and with the source of what is lost added."""
    restorer = _Restorer(draft)
    for fault in faults:
        if fault.kind not in (FaultKind.LOST, FaultKind.UNSURE):
            restorer.withdraw(fault)
    for fault in faults:
        if fault.kind is FaultKind.LOST:
            restorer.add(fault)
    return restorer.result()


class _Restorer:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.contract = draft.contract
        self.withdrawn: set[Passage] = set()
        self.beside: dict[Passage, dict[int, str]] = {}  # units that go back where this passage stands, with why
        self.apart: dict[int, str] = {}  # units that go back under their own headings

    def withdraw(self, fault: Fault) -> None:
        named = self.draft.at(fault.passage)
        if fault.unit and (fault.kind is FaultKind.MISPLACED or not self.draft.covering[fault.unit]):
            self.apart[fault.unit] = fault.note
        elif fault.unit and named:
            self.beside.setdefault(named, {})[fault.unit] = fault.note
        for passage in [named] if named else self.draft.covering[fault.unit]:
            group = [passage, *self.draft.governed_by(passage)]  # these would lose their condition with it
            units = dict.fromkeys((unit for member in group for unit in member.units), fault.note)
            self.withdrawn.update(group)
            if fault.kind is FaultKind.MISPLACED or self.draft.places[passage].kind is Kind.HEADING:
                self.apart |= units | self.beside.pop(passage, {})
            else:
                self.beside.setdefault(passage, {}).update(units)

    def add(self, fault: Fault) -> None:
        if not fault.unit:
            self.withdraw(replace(fault, kind=FaultKind.CHANGED))
            return
        passage = self.draft.at(fault.passage)
        if passage and self.draft.places[passage].kind is not Kind.HEADING:
            self.beside.setdefault(passage, {})[fault.unit] = fault.note
        else:
            self.apart[fault.unit] = fault.note

    def result(self) -> Draft:
        for passage in list(self.beside):
            if any(above in self.withdrawn for above in self.draft.places[passage].context):
                self._hand_up(passage)
        passages: list[Passage] = []
        after_table: list[Passage] = []
        for passage in self.draft.passages:
            place = self.draft.places[passage]
            if place.kind not in (Kind.ROW, Kind.DIVIDER):
                passages += after_table
                after_table = []
            own = [] if passage in self.withdrawn else [passage]
            source = self._source_beside(passage)
            if place.kind is Kind.ROW:
                passages += own
                after_table += source
            elif place.item is None and self.draft.governed_by(passage):  # a lead-in stays next to its list
                passages += [*source, *own]
            else:
                passages += [*own, *source]
        passages += after_table
        main = [passage for passage in passages if passage.file == MAIN]
        others = [passage for passage in passages if passage.file != MAIN]
        return replace(self.draft, passages=with_locked(self.contract, [*main, *self._source_apart(), *others]))

    def _hand_up(self, passage: Passage) -> None:
        """Move what was to go beside a passage to the outermost withdrawn one above it."""
        units = self.beside.pop(passage)
        top = next(above for above in self.draft.places[passage].context if above in self.withdrawn)
        if top in self.beside:
            self.beside[top] |= units
        else:
            self.apart |= units

    def _source_beside(self, passage: Passage) -> list[Passage]:
        reasons = {unit: why for unit, why in self.beside.get(passage, {}).items() if unit not in self.apart}
        units = [unit for unit in reasons if not self.contract[unit].locked]
        if not units:
            return []
        place = self.draft.places[passage]
        text = _inline_source(self.contract, units, place.context)
        marker = LIST_MARKER.match(passage.text)
        if marker and place.item is Item.STEP and passage not in self.withdrawn:
            text = hanging(" " * marker.end() + "- ", text)
        elif marker:
            text = hanging(marker[0], text)
        return [Passage(text, frozenset(units), passage.file, copied=True, restored=reasons[units[0]])]

    def _source_apart(self) -> list[Passage]:
        """The blocks as the source has them, under their headings, tags and lead-ins. Steps bring their whole list."""
        contract = self.contract
        blocks = {contract[unit].block for unit in self.apart if not contract[unit].locked}
        for block in list(blocks):
            blocks.update(_whole(contract, block))
        numbers = [unit.number for block in blocks for unit in contract.of_block[block] if not unit.locked]
        wanted = set(contract.with_context(numbers))
        has_title = any(
            passage.text.startswith("# ") for passage in self.draft.passages if passage not in self.withdrawn
        )
        passages = []
        for block in contract.document.blocks:
            closes_wanted_tag = (
                block.kind is Kind.TAG and block.text.startswith("</") and wanted & set(block.scope[-1:])
            )
            if not (block in wanted or closes_wanted_tag):
                continue
            if has_title and _is_title(contract, block) and block not in blocks and not _stands_under(blocks, block):
                continue
            units = frozenset(unit.number for unit in contract.of_block[block])
            text = contract.document.source(block)
            if block.ids:  # the draft puts them back
                text = hanging(block.prefix, block.text)
            why = next((self.apart[unit] for unit in units if unit in self.apart), "it belongs with restored text")
            passages.append(Passage(text, units, copied=True, restored=why))
        if passages and not passages[0].text.startswith(("#", "<")):
            passages.insert(0, Passage("---", frozenset(), copied=True))
        return passages


def _stands_under(blocks: Collection[Block], heading: Block) -> bool:
    return any(block.kind is not Kind.HEADING and block.scope[-1:] == (heading,) for block in blocks)


def _whole(contract: Contract, block: Block) -> list[Block]:
    """What a block can't stand without: all that it introduces, and the other steps of its list."""
    document = contract.document
    found = document.under(block) if block.leads or block.kind is Kind.HEADING else []
    if block.item is Item.STEP:
        siblings = [other for other in document.blocks if other.parent is block.parent and other.scope == block.scope]
        found += [other for other in siblings if other.item is Item.STEP]
    return found


def _is_title(contract: Contract, block: Block) -> bool:
    return block.level == 1 and sum(other.level == 1 for other in contract.document.blocks) == 1


def _inline_source(contract: Contract, numbers: list[int], new_context: list[Passage]) -> str:
    """The source of the units, with those of its headings and lead-ins that do not already govern the new place.

    A sentence comes with the ones before it in its block, since it may lean on them.
    """
    governing = {unit for passage in new_context for unit in passage.units}
    said = {plain(passage.text.lstrip("# ")) for passage in new_context}
    wanted = set(numbers)
    parts = []
    labelled: tuple[Block, ...] = ()
    for block in contract.with_context(numbers):
        units = contract.of_block[block]
        asked = [unit.number for unit in units if unit.number in wanted]
        is_in_force = plain(block.text) in said or any(unit.number in governing for unit in units)
        if block.kind is Kind.TAG or (not asked and is_in_force and block.kind is not Kind.ROW):
            continue
        if block.kind is Kind.HEADING:
            if asked or not _is_title(contract, block):
                labelled += (block,)
            continue
        if labelled:
            parts.append(f"**{' / '.join(plain(heading.text) for heading in labelled)}:**")
            labelled = ()
        if block.kind is Kind.TEXT:
            text = " ".join(unit.text for unit in units if not asked or unit.number <= asked[-1])
            parts.append(hanging(block.prefix, text) if parts else text)
        else:
            parts.append(units[0].text if units else textwrap.dedent(contract.document.source(block)))
    parts += [f"**{plain(heading.text)}**" for heading in labelled]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    """The parts as Markdown. Rows and items need no blank line between them."""
    text = parts[0] if parts else ""
    for previous, part in pairwise(parts):
        adjoins = LIST_MARKER.match(part) or (part.startswith("|") and previous.startswith("|"))
        text += ("\n" if adjoins else "\n\n") + part
    return text
