"""Check units that move out of the main file: may they move, and is their new file loaded whenever they apply?"""

from __future__ import annotations

from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage
from tersely.skills.checks import exact
from tersely.skills.options import NO_GAP, Options, Placement
from tersely.skills.parse.blocks import Kind
from tersely.skills.parse.contract import Contract, Unit

_NO_VERDICT = "no check has shown that its file is loaded whenever it applies"


def may_leave_main(unit: Unit, file: str, options: Options) -> bool:
    """Return whether the unit may be stated only in `file`, and not in the main file."""
    file_accepts_bans = file == COMPANIONS or file in options.open_to_bans
    if file_accepts_bans:
        return not exact.is_tied_to_file(unit)
    return not exact.must_stay_loaded(unit)


class MoveAudit:
    """The verdicts on moved units. A verdict is about when the unit applies, so rewording the unit keeps it valid."""

    def __init__(self, contract: Contract, options: Options) -> None:
        self._contract = contract
        self._options = options
        # A gap is a situation in which the unit applies but its file is not loaded. Approved moves have NO_GAP.
        self._gaps: dict[Placement, str] = {}
        # The main file's passages that also covered the unit when its move was judged.
        self._main_texts_when_judged: dict[Placement, set[str]] = {}

    def audit(self, draft: Draft) -> None:
        """Get a verdict on each move that is new, or whose unit the main file now covers with different text."""
        unjudged = []
        for passage in draft.passages:
            for placement in self._placements_to_judge(passage):
                main_texts = {other.text for other in draft.covering[placement.unit] if other.file == MAIN}
                if self._main_texts_when_judged.get(placement) != main_texts:
                    unjudged.append(placement)
                    self._main_texts_when_judged[placement] = main_texts
        if unjudged and self._options.judge_placements:
            always_loaded = draft.contract.without_secrets(draft.files[MAIN])
            self._gaps.update(self._options.judge_placements(draft.contract, unjudged, always_loaded))

    def faults(self, draft: Draft) -> list[Fault]:
        """Return a fault for each move that was refused or has no verdict."""
        faults = []
        for passage in draft.passages:
            for placement in self._placements_to_judge(passage):
                gap = self._gaps.get(placement, _NO_VERDICT)
                if gap != NO_GAP:
                    faults.append(Fault(FaultKind.MISPLACED, gap, placement.unit, draft.numbers[passage]))
        return faults

    def may_restore(self, unit: Unit, file: str) -> bool:
        """Return whether the unit's source text may be put back in this file."""
        if file == MAIN:
            return True
        if file == COMPANIONS or not may_leave_main(unit, file, self._options):
            return False
        needs_approval = self._is_audited_file(file) and not self._is_label(unit)
        is_approved = self._gaps.get(Placement(file, unit.number)) == NO_GAP
        return is_approved or not needs_approval

    def _is_audited_file(self, file: str) -> bool:
        """Return whether moves into this file need a verdict."""
        return self._options.judge_placements is not None and file in self._options.destinations

    def _placements_to_judge(self, passage: Passage) -> list[Placement]:
        """Return a placement (file and unit) for each of the passage's units whose move needs a verdict."""
        if not self._is_audited_file(passage.file):
            return []
        units = [self._contract[number] for number in sorted(passage.units)]
        return [Placement(passage.file, unit.number) for unit in units if not self._is_label(unit)]

    def _is_label(self, unit: Unit) -> bool:
        """Return whether the unit only labels other units: a table's header, or a heading with text under it."""
        block = unit.block
        if block.kind is Kind.ROW:
            return block.has_children  # the other rows stand under the header
        return block.kind is Kind.HEADING and bool(self._contract.document.under(block))
