"""Which units may leave the main file, and whether each destination is loaded whenever its units apply."""

from __future__ import annotations

from tersely.skills.assisted.audit import Fault, FaultKind
from tersely.skills.assisted.draft import ELSEWHERE, MAIN, Draft, Passage
from tersely.skills.checks import exact
from tersely.skills.options import Options, Placement
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.scan import Kind

_NO_VERDICT = "no check has shown that its file is loaded whenever it applies"


def may_leave_main(unit: Unit, file: str, options: Options) -> bool:
    """Whether it is enough for `file` alone to state the unit."""
    if file == ELSEWHERE or file in options.open_to_bans:
        return not exact.is_tied_to_file(unit)
    return not exact.must_stay_loaded(unit)


class Moves:
    """The verdicts on units in destinations. They concern when a unit applies, so a new wording keeps them."""

    def __init__(self, contract: Contract, options: Options) -> None:
        self._contract = contract
        self._options = options
        self._gaps: dict[Placement, str] = {}  # when the unit would be missed there; empty if never
        self._stayed: dict[Placement, set[str]] = {}  # what the main file said of the unit when it was judged

    def audit(self, draft: Draft) -> None:
        """Ask about each moved unit that has no verdict yet, or whose part in the main file has changed since."""
        unjudged = []
        for passage in draft.passages:
            for placement in self._placements(passage):
                staying = {other.text for other in draft.covering[placement.unit] if other.file == MAIN}
                if self._stayed.get(placement) != staying:
                    unjudged.append(placement)
                    self._stayed[placement] = staying
        if unjudged and self._options.judge_placements:
            self._gaps.update(self._options.judge_placements(draft.contract, unjudged, draft.files[MAIN]))

    def faults(self, draft: Draft) -> list[Fault]:
        """A fault for each moved unit that was refused, or was not judged."""
        faults = []
        for passage in draft.passages:
            for placement in self._placements(passage):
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
        needs_verdict = self._is_judged(file) and not self._is_label(unit)
        return not needs_verdict or self._gaps.get(Placement(file, unit.number)) == ""

    def _is_judged(self, file: str) -> bool:
        return self._options.judge_placements is not None and file in self._options.destinations

    def _placements(self, passage: Passage) -> list[Placement]:
        """The passage's units that need a verdict."""
        if not self._is_judged(passage.file):
            return []
        units = [self._contract[number] for number in sorted(passage.units)]
        return [Placement(passage.file, unit.number) for unit in units if not self._is_label(unit)]

    def _is_label(self, unit: Unit) -> bool:
        """Whether the unit is a table's header or a section's heading, which is judged through the units under it."""
        block = unit.block
        if block.kind is Kind.ROW:
            return block.leads
        return block.kind is Kind.HEADING and bool(self._contract.document.under(block))
