"""Give the source text back to whatever is still lost, changed or unapproved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from tersely.skills.assisted import excerpts
from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import MAIN, Draft, Passage, hanging, with_locked
from tersely.skills.checks.exact import must_stay_loaded
from tersely.skills.parse.inline import LIST_MARKER
from tersely.skills.parse.scan import Item, Kind


def restored(draft: Draft, faults: list[Fault], found_in: Mapping[Passage, set[int]]) -> Draft:
    """The draft with wrong passages replaced by their source, and with the source of what is lost added.

    `found_in` holds the units that the audit found in each passage. They go with it, like those that it names itself.
    """
    restorer = _Restorer(draft, found_in)
    for fault in faults:
        if fault.kind not in (FaultKind.LOST, FaultKind.UNSURE):
            restorer.withdraw(fault)
    for fault in faults:
        if fault.kind is FaultKind.LOST:
            restorer.add(fault)
    return restorer.result()


class _Restorer:
    def __init__(self, draft: Draft, found_in: Mapping[Passage, set[int]]) -> None:
        self.draft = draft
        self.found_in = found_in
        self.contract = draft.contract
        self.withdrawn: set[Passage] = set()
        self.beside: dict[Passage, dict[int, str]] = {}  # units that go back where this passage stands, with why
        self.swapped: dict[Passage, str] = {}  # shortened code blocks that give way to their source, with why
        self.apart: dict[int, str] = {}  # units that go back under their own headings

    def withdraw(self, fault: Fault) -> None:
        """Take a wrong passage out, and mark all that rested on it to go back."""
        named = self.draft.at(fault.passage)
        if fault.unit and (fault.kind is FaultKind.MISPLACED or not self.draft.covering[fault.unit]):
            self.apart[fault.unit] = fault.note
        elif fault.unit and named:
            self.beside.setdefault(named, {})[fault.unit] = fault.note
        for passage in [named] if named else self.draft.covering[fault.unit]:
            group = [passage, *self.draft.governed_by(passage)]  # these would lose their condition with it
            resting = [unit for member in group for unit in member.units | self.found_in.get(member, set())]
            units = dict.fromkeys(resting, fault.note)
            self.withdrawn.update(group)
            if fault.kind is FaultKind.MISPLACED or self.draft.places[passage].kind is Kind.HEADING:
                self.apart |= units | self.beside.pop(passage, {})
            else:
                self.beside.setdefault(passage, {}).update(units)

    def add(self, fault: Fault) -> None:
        """Mark a lost unit to go back, beside the passage that has the rest of it if there is one."""
        if not fault.unit:
            self.withdraw(replace(fault, kind=FaultKind.CHANGED))
            return
        passage = self.draft.at(fault.passage)
        if passage and passage.file != MAIN and must_stay_loaded(self.contract[fault.unit]):
            passage = None
        if passage and self._is_code_block_of(passage, fault.unit):
            self.swapped[passage] = fault.note
        elif passage and self.draft.places[passage].kind is not Kind.HEADING:
            self.beside.setdefault(passage, {})[fault.unit] = fault.note
        else:
            self.apart[fault.unit] = fault.note

    def _is_code_block_of(self, passage: Passage, unit: int) -> bool:
        """Whether the passage is that unit's code block and no more, so that adding the source would repeat it."""
        kinds = [block.kind for block in self.draft.places[passage].blocks]
        is_alone = passage.units == {unit} and self.found_in.get(passage, set()) <= {unit}
        return is_alone and kinds == [Kind.CODE] and self.contract[unit].block.kind is Kind.CODE

    def _staying(self, passage: Passage) -> list[Passage]:
        if passage in self.withdrawn:
            return []
        if passage not in self.swapped or passage.copied:
            return [passage]
        (unit,) = passage.units
        margin = passage.text[: len(passage.text) - len(passage.text.lstrip())]
        text = hanging(margin, self.contract[unit].text)
        return [replace(passage, text=text, copied=True, restored=self.swapped[passage])]

    def result(self) -> Draft:
        for passage in list(self.beside):
            if any(above in self.withdrawn for above in self.draft.places[passage].context):
                self._hand_up(passage)
        passages = self._in_place()
        main = [passage for passage in passages if passage.file == MAIN]
        others = [passage for passage in passages if passage.file != MAIN]
        titles = [passage for passage in main if passage.text.startswith("# ")]
        apart = excerpts.sections(self.contract, self.apart, has_title=len(titles) == 1)
        # Text that stood under no heading goes to the top, where none governs it.
        top = list(takewhile(lambda passage: not passage.text.startswith(("#", "<")), apart))
        rule = [Passage("---", frozenset(), copied=True)] if top else []
        ordered = [*top, *rule, *main, *apart[len(top) :], *others]
        return replace(self.draft, passages=with_locked(self.contract, ordered))

    def _in_place(self) -> list[Passage]:
        """The passages that stay, with the source that goes beside them."""
        passages: list[Passage] = []
        after_table: list[Passage] = []
        for passage in self.draft.passages:
            place = self.draft.places[passage]
            if place.kind not in (Kind.ROW, Kind.DIVIDER):
                passages += after_table
                after_table = []
            own = self._staying(passage)
            source = self._source_beside(passage)
            if place.kind is Kind.ROW:
                passages += own
                after_table += source
            elif source and place.item is None and self.draft.governed_by(passage):  # a lead-in stays by its list
                passages += [*source, *own]
            else:
                passages += [*own, *source]
        return passages + after_table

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
        text = excerpts.inline(self.contract, set(units), place.context)
        marker = LIST_MARKER.match(passage.text)
        if marker and place.item is Item.STEP and passage not in self.withdrawn:
            text = hanging(" " * marker.end() + "- ", text)
        elif marker:
            text = hanging(marker[0], text)
        return [Passage(text, frozenset(units), passage.file, copied=True, restored=reasons[units[0]])]
