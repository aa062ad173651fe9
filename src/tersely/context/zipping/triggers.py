"""The audit of triggers: is each moved unit loaded in every situation in which it applies? Silence approves nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from pydantic import BaseModel

from tersely.context.disk import Place
from tersely.context.zipping.destinations import Destination, Form, as_code
from tersely.context.zipping.globs import is_well_formed, matches_a_file, named_but_missed
from tersely.context.zipping.topics import as_plain_line, folder_listing
from tersely.models import Model, load_prompt
from tersely.skills.assisted.audit import join_paragraphs, prompt_section
from tersely.skills.checks.exact import is_ban
from tersely.skills.options import Placement
from tersely.skills.parse.contract import Contract, Unit, ranges

_LONGEST_DESCRIPTION = 1024  # characters; hosts refuse or cut a skill with a longer one
_NO_VERDICT = "the audit did not find that its file is loaded whenever it applies"
_UNUSABLE = "its file would need a wider trigger than it can have"


class Gap(BaseModel):
    units: str
    missed: str


class Verdict(BaseModel):
    place: str
    add_paths: list[str]
    add_occasion: str
    covered: str
    safe_bans: str
    gaps: list[Gap]


class Triggers(BaseModel):
    places: list[Verdict]


class TriggerAudit:
    """Judges the moves out of one file. `places` holds its destinations, with the triggers as widened so far."""

    def __init__(self, places: Mapping[str, Destination], place: Place, model: Model, sharers: int = 1) -> None:
        """`sharers` is the number of files that may each lengthen the same descriptions."""
        self.places = dict(places)
        self.calls = 0
        self._place = place
        self._model = model
        self._longest = {}  # the length that this file may bring each description to
        for name, destination in places.items():
            length = len(destination.description)
            self._longest[name] = length + (_LONGEST_DESCRIPTION - length) // sharers

    def judge(self, contract: Contract, placements: Collection[Placement], staying: str) -> dict[Placement, str]:
        """For each placement, the situation in which the unit would be missed, or "" if there is none."""
        units: dict[str, set[int]] = defaultdict(set)
        for placement in placements:
            units[placement.file].add(placement.unit)
        self.calls += 1
        answer = self._model.ask(self._prompt(contract, units, staying), Triggers)
        gaps = dict.fromkeys(placements, _NO_VERDICT)
        for verdict in answer.places:
            if verdict.place in units:
                found = self._gaps_in(verdict, contract, units[verdict.place])
                gaps |= {Placement(verdict.place, unit): gap for unit, gap in found.items()}
        return gaps

    def _prompt(self, contract: Contract, units: Mapping[str, set[int]], staying: str) -> str:
        """The request: each place with the units in it, the project's folders, the source, and what stays."""
        places = []
        for name, numbers in units.items():
            task = f"Units to judge: {ranges(numbers)}. Bans among them: {ranges(_bans(contract, numbers)) or 'none'}."
            places.append(f"{self._described(name)}\n{task}")
        asked = set[int]().union(*units.values())
        return join_paragraphs(
            [
                load_prompt("context_triggers"),
                prompt_section("places", "\n\n".join(places)),
                prompt_section("folders", folder_listing(self._place)),
                prompt_section("source", contract.listing(contract.with_context(asked))),
                prompt_section("stays always loaded", staying.strip() or "(nothing of this source)"),
            ]
        )

    def _described(self, name: str) -> str:
        """A place and its trigger, with what code knows of its globs."""
        destination = self.places[name]
        lines = [f"Place {name}", f"Trigger: {destination.loading}"]
        unmatched = [glob for glob in destination.globs if not matches_a_file(glob, self._place)]
        if unmatched:
            lines.append(f"No file matches {as_code(unmatched)} today.")
        if destination.form is Form.RULE:
            lines.append("It can take more paths.")
        return "\n".join(lines)

    def _gaps_in(self, verdict: Verdict, contract: Contract, asked: set[int]) -> dict[int, str]:
        """What one verdict settles of the asked units. An objection outweighs an approval."""
        unsafe_bans = _bans(contract, asked) - contract.numbers(verdict.safe_bans)
        covered = sorted((contract.numbers(verdict.covered) & asked) - unsafe_bans)
        if self._widen(verdict):
            gaps = {unit: self._reach_named_files(verdict.place, contract[unit]) for unit in covered}
        else:
            gaps = dict.fromkeys(covered, _UNUSABLE)  # their approval may rest on the wider trigger
        for gap in verdict.gaps:
            refused = contract.numbers(gap.units) & asked
            gaps |= dict.fromkeys(refused, f"its file would not be loaded in time: {gap.missed}")
        return gaps

    def _widen(self, verdict: Verdict) -> bool:
        """Widen the trigger as the verdict asks. Returns whether that was possible."""
        old = self.places[verdict.place]
        new = old.widened(verdict.add_paths, [as_plain_line(verdict.add_occasion)])
        takes_paths = old.form is Form.RULE and all(map(is_well_formed, verdict.add_paths))
        is_too_long = old.form is Form.SKILL and len(new.description) > self._longest[verdict.place]
        if is_too_long or (new.globs != old.globs and not takes_paths):
            return False
        self.places[verdict.place] = new
        return True

    def _reach_named_files(self, name: str, unit: Unit) -> str:
        """Extend a place's globs to the files that a unit or its headings name. Returns the gap if that can't be."""
        destination = self.places[name]
        if not destination.globs:
            return ""
        text = "\n".join([*(above.text for above in unit.block.context()), unit.text])
        missed = named_but_missed(text, destination.globs, self._place)
        if missed and destination.form is not Form.RULE:
            return f"it names {as_code(missed)}, for which its file would not be loaded"
        self.places[name] = destination.widened(missed)
        return ""


def _bans(contract: Contract, numbers: set[int]) -> set[int]:
    """The prohibitions among these units. Each needs an approval of its own."""
    return {number for number in numbers if is_ban(contract[number])}
