"""Which units may leave the main file, and whether each destination is loaded whenever its units apply."""

from __future__ import annotations

import re

from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import ELSEWHERE, MAIN, Draft, Passage
from tersely.skills.checks import exact
from tersely.skills.options import Options, Placement
from tersely.skills.parse.contract import Unit
from tersely.skills.parse.inline import without_code
from tersely.skills.parse.scan import Kind

_FILE_BOUND_LINK = re.compile(r"\]\[|\[\^|\b(?:src|href)=")  # reference links, footnotes and links in HTML
_NO_VERDICT = "no check has shown that its file is loaded whenever it applies"


def is_tied_to_file(unit: Unit) -> bool:
    """Whether the unit must stay in the main file for another reason than that it is a ban."""
    if unit.locked or exact.placeholders(unit) or _FILE_BOUND_LINK.search(without_code(unit.text)):
        return True
    return unit.block.kind is Kind.CODE and exact.must_stay_loaded(unit)


def is_ban(unit: Unit) -> bool:
    return exact.must_stay_loaded(unit) and not is_tied_to_file(unit)


def may_leave_main(unit: Unit, file: str, options: Options) -> bool:
    """Whether it is enough for `file` alone to state the unit."""
    if file == ELSEWHERE or file in options.open_to_bans:
        return not is_tied_to_file(unit)
    return not exact.must_stay_loaded(unit)


class Moves:
    """The verdicts on units in destinations. They concern when a unit applies, so a new wording keeps them."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._gaps: dict[Placement, str] = {}  # when the unit would be missed there; empty if never

    def audit(self, draft: Draft) -> None:
        """Ask about each moved unit that has no verdict yet."""
        moved = [placement for passage in draft.passages for placement in self._placements(draft, passage)]
        unjudged = [placement for placement in dict.fromkeys(moved) if placement not in self._gaps]
        if unjudged and self._options.judge_placements:
            self._gaps.update(self._options.judge_placements(draft.contract, unjudged, draft.files[MAIN]))

    def faults(self, draft: Draft) -> list[Fault]:
        """A fault for each moved unit that was refused, or was not judged."""
        faults = []
        for passage in draft.passages:
            for placement in self._placements(draft, passage):
                gap = self._gaps.get(placement, _NO_VERDICT)
                if gap:
                    faults.append(Fault(FaultKind.MISPLACED, gap, placement.unit, draft.number[passage]))
        return faults

    def may_restore(self, unit: Unit, file: str) -> bool:
        """Whether the unit's source text may be put back in this file."""
        if file == MAIN:
            return True
        if file == ELSEWHERE or not may_leave_main(unit, file, self._options):
            return False
        return not self._is_judged(file) or self._gaps.get(Placement(file, unit.number)) == ""

    def _is_judged(self, file: str) -> bool:
        return self._options.judge_placements is not None and file in self._options.destinations

    def _placements(self, draft: Draft, passage: Passage) -> list[Placement]:
        """The passage's units that need a verdict. A heading is judged through the units under it."""
        if not self._is_judged(passage.file):
            return []
        units = [draft.contract[number] for number in sorted(passage.units)]
        return [Placement(passage.file, unit.number) for unit in units if not _is_label(draft, unit)]


def _is_label(draft: Draft, unit: Unit) -> bool:
    """Whether the unit is a table's header, or a heading with text under it."""
    block = unit.block
    if block.kind is Kind.ROW:
        return block.leads
    return block.kind is Kind.HEADING and bool(draft.contract.document.under(block))
