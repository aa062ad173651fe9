"""Put the source text back for every unit that is still lost, changed or unapproved after the repair.

A unit is restored in place, next to the passage that should have stated it, where that is safe. Otherwise it is
restored as a section, under a copy of its headings from the source.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from tersely.skills.assisted import excerpts
from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.layout import with_hanging_indent
from tersely.skills.assisted.locked import with_locked_units
from tersely.skills.assisted.moves import MoveAudit
from tersely.skills.assisted.passages import MAIN, Passage
from tersely.skills.assisted.surroundings import may_stand_beside, with_headings_raised
from tersely.skills.parse.blocks import Item, Kind
from tersely.skills.parse.inline import LIST_MARKER

Reasons = dict[int, str]  # the number of each unit to restore, with the reason


def restore_source(
    draft: Draft, faults: list[Fault], approved_units: Mapping[Passage, set[int]], moves: MoveAudit
) -> Draft:
    """Return a new draft in which wrong passages are replaced by their source text, and lost units are added back.

    `approved_units` holds the units that the auditor found in each passage. They are restored too if it is removed.
    """
    restorer = _Restorer(draft, approved_units, moves)
    for fault in faults:
        if fault.condemns_passage:
            restorer.replace_wrong_passages(fault)
    for fault in faults:
        if fault.kind is FaultKind.LOST:
            restorer.add_lost_unit(fault)
    restorer.keep_pinned_text_with_lead_ins()
    restorer.adjust_for_surroundings()
    return restorer.build_draft()


class _Restorer:
    """Collects the passages to remove and the units to restore, then builds the new draft."""

    def __init__(self, draft: Draft, approved_units: Mapping[Passage, set[int]], moves: MoveAudit) -> None:
        self.draft = draft
        self.approved_units = approved_units
        self.moves = moves
        self.contract = draft.contract
        self.removed: set[Passage] = set()
        self.in_place: dict[Passage, Reasons] = {}  # units to restore where each passage stands
        self.as_sections: Reasons = {}  # units to restore as sections of the main file; this overrides `in_place`
        self.as_sections_of_file: dict[str, Reasons] = {}  # likewise, of each other file
        self.code_to_restore: dict[Passage, str] = {}  # shortened code blocks to restore in full, with the reason

    def replace_wrong_passages(self, fault: Fault) -> None:
        """Mark the passages that a fault condemns for removal, and their units for restoring."""
        named_passage = self.draft.passage_numbered(fault.passage)
        if fault.unit:
            self._restore_faulty_unit(fault, named_passage)
        wrong_passages = [named_passage] if named_passage else self.draft.covering[fault.unit]
        for passage in wrong_passages:
            self._replace_passage(passage, fault)

    def _restore_faulty_unit(self, fault: Fault, named_passage: Passage | None) -> None:
        """Mark the fault's unit for restoring: as a section if it has no right place, else at the named passage."""
        is_covered = bool(self.draft.covering[fault.unit])
        if fault.kind is FaultKind.MISPLACED or not is_covered:
            self.as_sections[fault.unit] = fault.note
        elif named_passage:
            self.in_place.setdefault(named_passage, {})[fault.unit] = fault.note

    def _replace_passage(self, passage: Passage, fault: Fault) -> None:
        """Mark a passage for removal, with the passages under it that depend on it, and their units for restoring."""
        reasons: Reasons = {}
        for member in [passage, *self.draft.passages_under(passage)]:
            self.removed.add(member)
            reasons |= dict.fromkeys(self._units_in(member), fault.note)
        is_heading = self.draft.parsed[passage].kind is Kind.HEADING
        if fault.kind is FaultKind.MISPLACED or is_heading:
            # Nothing can be restored at this spot, not even the units that were already marked for it.
            already_marked = self.in_place.pop(passage, {})
            self.as_sections |= reasons | already_marked
        else:
            self.in_place.setdefault(passage, {}).update(reasons)

    def add_lost_unit(self, fault: Fault) -> None:
        """Mark a lost unit for restoring, next to the passage that states part of it if there is one."""
        if not fault.unit:  # the auditor didn't say which unit is lost, so restore all of the passage's units
            self.replace_wrong_passages(replace(fault, kind=FaultKind.CHANGED))
            return
        passage = self.draft.passage_numbered(fault.passage)
        if not passage or not self._can_restore_at(fault.unit, passage):
            self.as_sections[fault.unit] = fault.note
            return
        # A passage that only rewords this unit would repeat the restored text, so the source replaces it.
        is_redundant = self._only_rewords(passage, fault.unit)
        kind = self.contract[fault.unit].block.kind
        if is_redundant and kind is Kind.CODE:
            self.code_to_restore[passage] = fault.note
            return
        if is_redundant and kind is Kind.TEXT and not self.draft.passages_under(passage):
            self.removed.add(passage)
        self.in_place.setdefault(passage, {})[fault.unit] = fault.note

    def keep_pinned_text_with_lead_ins(self) -> None:
        """Restore pinned text together with any lead-in of it that is restored, such as `Never run these:`."""
        restored_units = set(self.as_sections).union(*self.in_place.values())
        restored_blocks = {self.contract[unit].block for unit in restored_units}
        for pinned_unit, lead_ins in self.contract.lead_ins_of_pinned.items():
            if restored_blocks.isdisjoint(lead_ins):
                continue
            fault = Fault(FaultKind.MISPLACED, "pinned text stays with its lead-in", pinned_unit)
            self.replace_wrong_passages(fault)
            for lead_in in lead_ins:
                self.as_sections |= {unit.number: fault.note for unit in self.contract.of_block[lead_in]}

    def adjust_for_surroundings(self) -> None:
        """Move restored units away from spots where they can't go, then drop the headings that this leaves empty."""
        for passage in list(self.in_place):  # a copy, since the loop removes entries
            self._move_up_to_removed_parent(passage)
        for passage in self.in_place:
            self._keep_out_of_wrong_file(passage)
        for passage in list(self.in_place):
            self._keep_out_of_wrong_surroundings(passage)
        self._remove_emptied_headings()

    def build_draft(self) -> Draft:
        """Return the new draft, with the marked passages removed and the marked units restored."""
        passages = self._passages_with_restored_text()
        all_passages = []
        for file in self.draft.files:
            all_passages += self._add_sections(file, [passage for passage in passages if passage.file == file])
        return replace(self.draft, passages=with_locked_units(self.contract, all_passages))

    def _add_sections(self, file: str, passages: list[Passage]) -> list[Passage]:
        """Return one file's passages with its restored sections added at the end.

        Restored text that had no heading goes at the start instead, so that it doesn't fall under the last heading.
        """
        titles = [passage for passage in passages if passage.text.startswith("# ")]
        copies = excerpts.as_sections(self.contract, self._section_units(file), has_title=len(titles) == 1)
        sections = [replace(copy, file=file) for copy in copies]
        before_first_heading = list(takewhile(lambda passage: not _is_heading_or_tag(passage), sections))
        under_headings = with_headings_raised(sections[len(before_first_heading) :], earlier=passages)
        would_run_together = before_first_heading and passages and not passages[0].text.startswith("#")
        separator = [Passage("---", frozenset(), file, is_copied=True)] if would_run_together else []
        return [*before_first_heading, *separator, *passages, *under_headings]

    def _section_units(self, file: str) -> Reasons:
        """Return the units to restore as sections of this file."""
        return self.as_sections if file == MAIN else self.as_sections_of_file.get(file, {})

    def _only_rewords(self, passage: Passage, unit: int) -> bool:
        """Return whether the passage covers only this unit, and is a single block of the same kind as the unit."""
        kinds = [block.kind for block in self.draft.parsed[passage].blocks]
        return self._units_in(passage) == {unit} and kinds == [self.contract[unit].block.kind]

    def _units_in(self, passage: Passage) -> frozenset[int]:
        """Return the units that the passage states, according to either the writer or the auditor."""
        return passage.units | self.approved_units.get(passage, set())

    def _can_restore_at(self, unit: int, passage: Passage) -> bool:
        """Return whether the unit may be restored next to the passage: not at a heading, nor in a forbidden file."""
        is_heading = self.draft.parsed[passage].kind is Kind.HEADING
        return not is_heading and self.moves.may_restore(self.contract[unit], passage.file)

    def _move_up_to_removed_parent(self, passage: Passage) -> None:
        """If a parent of the passage is removed, restore the passage's units wherever that parent's units go."""
        removed_parents = [parent for parent in self.draft.parsed[passage].parents if parent in self.removed]
        if not removed_parents:
            return
        outermost = removed_parents[0]
        reasons = self.in_place.pop(passage)
        if outermost in self.in_place:
            self.in_place[outermost].update(reasons)
        else:
            self.as_sections.update(reasons)

    def _keep_out_of_wrong_file(self, passage: Passage) -> None:
        """Of the units to restore at this passage, turn those that may not go in its file into sections instead."""
        for unit, why in self.in_place[passage].items():
            if not self.moves.may_restore(self.contract[unit], passage.file):
                self.as_sections[unit] = why

    def _keep_out_of_wrong_surroundings(self, passage: Passage) -> None:
        """Turn the units to restore at this passage into sections of its file, if its headings would change them."""
        reasons = {unit: why for unit, why in self.in_place[passage].items() if unit not in self.as_sections}
        if may_stand_beside(self.draft, reasons, passage, self.approved_units):
            return
        del self.in_place[passage]
        if passage.file == MAIN:
            self.as_sections.update(reasons)
        else:
            self.as_sections_of_file.setdefault(passage.file, {}).update(reasons)

    def _remove_emptied_headings(self) -> None:
        """Remove each heading that has nothing left under it, if the restored sections bring it back anyway."""
        for passage in reversed(self.draft.passages):  # subheadings first, since removing one may empty its parent
            if not self._is_restored_heading(passage):
                continue
            children = self.draft.passages_under(passage)
            has_text_left = any(self._what_remains_of(child) or self._source_to_insert_at(child) for child in children)
            if children and not has_text_left:
                self.removed.add(passage)

    def _is_restored_heading(self, passage: Passage) -> bool:
        """Return whether the passage is just a heading, and the restored sections include its source text."""
        kinds = [block.kind for block in self.draft.parsed[passage].blocks]
        section_units = self.as_sections | self._section_units(passage.file)
        if not section_units or kinds != [Kind.HEADING]:
            return False
        restored_blocks = self.contract.with_context(section_units)
        return all(self.contract[unit].block in restored_blocks for unit in self._units_in(passage))

    def _passages_with_restored_text(self) -> list[Passage]:
        """Return the passages that remain, in order, with source text inserted for the units restored in place."""
        passages: list[Passage] = []
        after_table: list[Passage] = []  # restored text would break a table, so it waits for the table's end
        for passage in self.draft.passages:
            kind = self.draft.parsed[passage].kind
            is_in_table = kind in (Kind.ROW, Kind.DIVIDER)
            if not is_in_table:
                passages += after_table
                after_table = []
            remaining = self._what_remains_of(passage)
            restored = self._source_to_insert_at(passage)
            if kind is Kind.ROW:
                passages += remaining
                after_table += restored
            elif restored and self._is_lead_in(passage):  # a lead-in must stay next to its list
                passages += [*restored, *remaining]
            else:
                passages += [*remaining, *restored]
        return passages + after_table

    def _is_lead_in(self, passage: Passage) -> bool:
        """Return whether the passage introduces other passages, and is not a list item itself."""
        return self.draft.parsed[passage].item is None and bool(self.draft.passages_under(passage))

    def _what_remains_of(self, passage: Passage) -> list[Passage]:
        """Return the passage in a list, which is empty if it is removed. Shortened code comes back in full."""
        if passage in self.removed:
            return []
        if passage not in self.code_to_restore or passage.is_copied:
            return [passage]
        (unit,) = self._units_in(passage)  # such a passage covers exactly one unit, the code block
        indentation = passage.text.removesuffix(passage.text.lstrip())
        text = with_hanging_indent(indentation, self.contract[unit].text)
        return [replace(passage, text=text, is_copied=True, restore_reason=self.code_to_restore[passage])]

    def _source_to_insert_at(self, passage: Passage) -> list[Passage]:
        """Return one passage with the source of the units to restore at this passage, or an empty list if none."""
        reasons = self.in_place.get(passage, {})
        units = [unit for unit in reasons if unit not in self.as_sections and not self.contract[unit].locked]
        if not units:
            return []
        text = excerpts.as_one_passage(self.contract, set(units), self.draft.parsed[passage].parents)
        text = self._as_item_of_same_list(text, passage)
        return [Passage(text, frozenset(units), passage.file, is_copied=True, restore_reason=reasons[units[0]])]

    def _as_item_of_same_list(self, text: str, passage: Passage) -> str:
        """If the passage is a list item, format the text as an item of that list. Otherwise return it unchanged."""
        marker = LIST_MARKER.match(passage.text)
        if not marker:
            return text
        is_remaining_step = self.draft.parsed[passage].item is Item.STEP and passage not in self.removed
        if is_remaining_step:  # nest the text under the step, so that the later steps keep their numbers
            return with_hanging_indent(" " * marker.end() + "- ", text)
        return with_hanging_indent(marker[0], text)


def _is_heading_or_tag(passage: Passage) -> bool:
    return passage.text.startswith(("#", "<"))
