"""Give the source text back to whatever is still lost, changed or unapproved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from tersely.skills.assisted import excerpts
from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import MAIN, Draft, Passage, with_locked
from tersely.skills.assisted.layout import hanging
from tersely.skills.assisted.moves import Moves
from tersely.skills.parse.inline import LIST_MARKER
from tersely.skills.parse.scan import Item, Kind

Reasons = dict[int, str]  # units whose source goes back, each with why


def restored(draft: Draft, faults: list[Fault], found_in: Mapping[Passage, set[int]], moves: Moves) -> Draft:
    """The draft with wrong passages replaced by their source, and with the source of what is lost added.

    `found_in` holds the units that the audit found in each passage. They go with it, like those that it names itself.
    """
    restorer = _Restorer(draft, found_in, moves)
    for fault in faults:
        if fault.condemns_passage:
            restorer.withdraw(fault)
    for fault in faults:
        if fault.kind is FaultKind.LOST:
            restorer.add(fault)
    return restorer.result()


class _Restorer:
    """Collects what must go and what must come back, then builds the new draft."""

    def __init__(self, draft: Draft, found_in: Mapping[Passage, set[int]], moves: Moves) -> None:
        self.draft = draft
        self.found_in = found_in
        self.moves = moves
        self.contract = draft.contract
        self.withdrawn: set[Passage] = set()
        self.beside: dict[Passage, Reasons] = {}  # units that go back where this passage stands
        self.apart: Reasons = {}  # units that go back to the main file under their own headings
        self.swapped: dict[Passage, str] = {}  # shortened code blocks that give way to their source, with why

    def withdraw(self, fault: Fault) -> None:
        """Take a wrong passage out, and mark all that rested on it to go back."""
        named = self.draft.at(fault.passage)
        is_misplaced = fault.kind is FaultKind.MISPLACED
        if fault.unit and (is_misplaced or not self.draft.covering[fault.unit]):
            self.apart[fault.unit] = fault.note
        elif fault.unit and named:
            self.beside.setdefault(named, {})[fault.unit] = fault.note
        for passage in [named] if named else self.draft.covering[fault.unit]:
            reasons = dict.fromkeys(self._take_out(passage), fault.note)
            if is_misplaced or self.draft.places[passage].kind is Kind.HEADING:
                self.apart |= reasons | self.beside.pop(passage, {})
            else:
                self.beside.setdefault(passage, {}).update(reasons)

    def add(self, fault: Fault) -> None:
        """Mark a lost unit to go back, beside the passage that has the rest of it if there is one."""
        if not fault.unit:
            self.withdraw(replace(fault, kind=FaultKind.CHANGED))
            return
        passage = self.draft.at(fault.passage)
        if not passage or not self._can_stand_beside(fault.unit, passage):
            self.apart[fault.unit] = fault.note
            return
        kind = self.contract[fault.unit].block.kind
        would_be_repeated = self._only_rewords(passage, fault.unit)
        if would_be_repeated and kind is Kind.CODE:
            self.swapped[passage] = fault.note
            return
        if would_be_repeated and kind is Kind.TEXT and not self.draft.governed_by(passage):
            self.withdrawn.add(passage)
        self.beside.setdefault(passage, {})[fault.unit] = fault.note

    def result(self) -> Draft:
        """The new draft: the main file with the source's own sections around it, then the other files."""
        for passage in list(self.beside):
            self._hand_up(passage)
        for passage in self.beside:
            self._keep_out_of_wrong_file(passage)
        self._withdraw_emptied_headings()
        passages = self._in_place()
        main = [passage for passage in passages if passage.file == MAIN]
        others = [passage for passage in passages if passage.file != MAIN]
        return replace(self.draft, passages=with_locked(self.contract, self._with_sections(main) + others))

    def _with_sections(self, main: list[Passage]) -> list[Passage]:
        """The main file with the source's sections added. Text under no heading goes first, where none governs it."""
        titles = [passage for passage in main if passage.text.startswith("# ")]
        sections = excerpts.sections(self.contract, self.apart, has_title=len(titles) == 1)
        under_no_heading = list(takewhile(lambda passage: not passage.text.startswith(("#", "<")), sections))
        under_headings = sections[len(under_no_heading) :]
        would_run_together = under_no_heading and main and not main[0].text.startswith("#")
        separator = [Passage("---", frozenset(), copied=True)] if would_run_together else []
        return [*under_no_heading, *separator, *main, *under_headings]

    def _only_rewords(self, passage: Passage, unit: int) -> bool:
        """Whether the passage is one block of the unit's own kind, and stands for no other unit."""
        kinds = [block.kind for block in self.draft.places[passage].blocks]
        return self._units_on(passage) == {unit} and kinds == [self.contract[unit].block.kind]

    def _units_on(self, passage: Passage) -> frozenset[int]:
        """The units that the writer or the audit has placed in the passage."""
        return passage.units | self.found_in.get(passage, set())

    def _take_out(self, passage: Passage) -> list[int]:
        """Withdraw a passage and those that would lose their condition with it. Returns their units."""
        units: list[int] = []
        for member in [passage, *self.draft.governed_by(passage)]:
            self.withdrawn.add(member)
            units += self._units_on(member)
        return units

    def _can_stand_beside(self, unit: int, passage: Passage) -> bool:
        """Whether the unit's source may go next to the passage: not to a heading, nor into a file that it may not."""
        is_heading = self.draft.places[passage].kind is Kind.HEADING
        return not is_heading and self.moves.may_restore(self.contract[unit], passage.file)

    def _hand_up(self, passage: Passage) -> None:
        """Move what was to go beside a passage to the outermost withdrawn one above it, if there is one."""
        withdrawn_above = [above for above in self.draft.places[passage].context if above in self.withdrawn]
        if withdrawn_above:
            reasons = self.beside.pop(passage)
            self.beside.get(withdrawn_above[0], self.apart).update(reasons)

    def _keep_out_of_wrong_file(self, passage: Passage) -> None:
        """Send to the main file each unit that was to go beside the passage but is not approved for its file."""
        for unit, why in self.beside[passage].items():
            if not self.moves.may_restore(self.contract[unit], passage.file):
                self.apart[unit] = why

    def _withdraw_emptied_headings(self) -> None:
        """Withdraw each heading that has nothing left under it and says nothing else."""
        for passage in reversed(self.draft.passages):
            governed = self.draft.governed_by(passage) if self._is_returning_heading(passage) else []
            if governed and not any(self._staying(other) or self._source_beside(other) for other in governed):
                self.withdrawn.add(passage)

    def _is_returning_heading(self, passage: Passage) -> bool:
        """Whether the passage is a heading whose own source comes back with the restored sections."""
        if not self.apart or [block.kind for block in self.draft.places[passage].blocks] != [Kind.HEADING]:
            return False
        returning = self.contract.with_context(self.apart)
        return all(self.contract[unit].block in returning for unit in self._units_on(passage))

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
            elif source and self._is_lead_in(passage):  # it must stay next to its list
                passages += [*source, *own]
            else:
                passages += [*own, *source]
        return passages + after_table

    def _is_lead_in(self, passage: Passage) -> bool:
        """Whether the passage introduces others, and is no list item itself."""
        return self.draft.places[passage].item is None and bool(self.draft.governed_by(passage))

    def _staying(self, passage: Passage) -> list[Passage]:
        """What is left of a passage: nothing, itself, or the whole code block that it had shortened."""
        if passage in self.withdrawn:
            return []
        if passage not in self.swapped or passage.copied:
            return [passage]
        (unit,) = self._units_on(passage)
        margin = passage.text.removesuffix(passage.text.lstrip())
        text = hanging(margin, self.contract[unit].text)
        return [replace(passage, text=text, copied=True, restored=self.swapped[passage])]

    def _source_beside(self, passage: Passage) -> list[Passage]:
        """The source text that goes back where a passage stands, as one passage of the same list, or none."""
        reasons = self.beside.get(passage, {})
        units = [unit for unit in reasons if unit not in self.apart and not self.contract[unit].locked]
        if not units:
            return []
        place = self.draft.places[passage]
        text = excerpts.inline(self.contract, set(units), place.context)
        marker = LIST_MARKER.match(passage.text)
        if marker and place.item is Item.STEP and passage not in self.withdrawn:
            text = hanging(" " * marker.end() + "- ", text)  # under the step, so that the numbers stay
        elif marker:
            text = hanging(marker[0], text)
        return [Passage(text, frozenset(units), passage.file, copied=True, restored=reasons[units[0]])]
