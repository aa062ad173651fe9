"""The audit of triggers: is each moved unit loaded in every situation in which it applies?

A destination's trigger is its globs or its description. A gap is a situation in which a unit applies but its
destination is not loaded. A unit that the auditor doesn't mention is not approved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

from pydantic import BaseModel

from tersely.context.disk import Workspace
from tersely.context.zipping.destinations import Destination, Form, in_backticks
from tersely.context.zipping.globs import globs_for_unmatched_names, is_well_formed, matches_a_file
from tersely.context.zipping.topics import as_plain_line, folder_listing
from tersely.models import Model, load_prompt
from tersely.skills.assisted.audit import join_paragraphs, prompt_section
from tersely.skills.checks.exact import is_ban
from tersely.skills.options import NO_GAP, Placement
from tersely.skills.parse.contract import Contract, Unit, ranges

_LONGEST_DESCRIPTION = 1024  # characters; hosts refuse or cut a skill with a longer one
_NO_VERDICT = "the audit did not find that its file is loaded whenever it applies"
_CANNOT_WIDEN = "its file would need a wider trigger than it can have"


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
    """Judges the moves out of one file. Where the auditor asks for it, the triggers in `destinations` are widened."""

    def __init__(
        self, destinations: Mapping[str, Destination], workspace: Workspace, model: Model, file_count: int = 1
    ) -> None:
        """`file_count` is the number of files whose audits may all lengthen the same descriptions."""
        self.destinations = dict(destinations)
        self.calls = 0
        self._workspace = workspace
        self._model = model
        self._description_limits = {}
        for name, destination in destinations.items():
            length = len(destination.description)
            share_of_free_space = (_LONGEST_DESCRIPTION - length) // file_count
            self._description_limits[name] = length + share_of_free_space

    def judge(self, contract: Contract, placements: Collection[Placement], always_loaded: str) -> dict[Placement, str]:
        """Ask the auditor about these moves. For each, return when the unit would be missed, or NO_GAP if never.

        `always_loaded` is the text that stays in the main file.
        """
        units_by_destination: dict[str, set[int]] = defaultdict(set)
        for placement in placements:
            units_by_destination[placement.file].add(placement.unit)
        self.calls += 1
        answer = self._model.ask(self._prompt(contract, units_by_destination, always_loaded), Triggers)
        gaps = dict.fromkeys(placements, _NO_VERDICT)
        for verdict in answer.places:
            name = verdict.place
            if name in units_by_destination:
                unit_gaps = self._apply_verdict(verdict, contract, units_by_destination[name])
                gaps |= {Placement(name, unit): gap for unit, gap in unit_gaps.items()}
        return gaps

    def _prompt(self, contract: Contract, units_by_destination: Mapping[str, set[int]], always_loaded: str) -> str:
        """Build the prompt: each destination and its units, the project's folders, the source, and what stays."""
        entries = []
        for name, numbers in units_by_destination.items():
            task = f"Units to judge: {ranges(numbers)}. Bans among them: {ranges(_bans(contract, numbers)) or 'none'}."
            entries.append(f"{self._describe_destination(name)}\n{task}")
        asked = set(chain.from_iterable(units_by_destination.values()))
        return join_paragraphs(
            [
                load_prompt("context_triggers"),
                prompt_section("places", "\n\n".join(entries)),
                prompt_section("folders", folder_listing(self._workspace)),
                prompt_section("source", contract.listing(contract.with_context(asked))),
                prompt_section("stays always loaded", always_loaded.strip() or "(nothing of this source)"),
            ]
        )

    def _describe_destination(self, name: str) -> str:
        """Describe a destination's trigger for the prompt, noting any globs that match no file."""
        destination = self.destinations[name]
        lines = [f"Place {name}", f"Trigger: {destination.loading_description}"]
        unmatched = [glob for glob in destination.globs if not matches_a_file(glob, self._workspace)]
        if unmatched:
            lines.append(f"No file matches {in_backticks(unmatched)} today.")
        if destination.form is Form.RULE:
            lines.append("It can take more paths.")
        return "\n".join(lines)

    def _apply_verdict(self, verdict: Verdict, contract: Contract, asked: set[int]) -> dict[int, str]:
        """Widen a destination's trigger as the verdict requires, and return the gap of each unit that it mentions."""
        bans_not_approved = _bans(contract, asked) - contract.numbers(verdict.safe_bans)
        approved = (contract.numbers(verdict.covered) & asked) - bans_not_approved
        was_widened = self._try_to_widen(verdict)
        gaps = {}
        for unit in sorted(approved):
            if was_widened:
                gaps[unit] = self._add_globs_for_named_files(verdict.place, contract[unit])
            else:
                gaps[unit] = _CANNOT_WIDEN  # the approval may have depended on the wider trigger
        for gap in verdict.gaps:  # last, so that an objection overrides an approval
            for unit in contract.numbers(gap.units) & asked:
                gaps[unit] = f"its file would not be loaded in time: {gap.missed}"
        return gaps

    def _try_to_widen(self, verdict: Verdict) -> bool:
        """Add the verdict's globs and occasion, if any, to its destination. Return False if that is not possible."""
        name = verdict.place
        old = self.destinations[name]
        new = old.widened(verdict.add_paths, [as_plain_line(verdict.add_occasion)])
        can_add_globs = old.form is Form.RULE and all(is_well_formed(glob) for glob in verdict.add_paths)
        if new.globs != old.globs and not can_add_globs:
            return False
        if old.form is Form.SKILL and len(new.description) > self._description_limits[name]:
            return False
        self.destinations[name] = new
        return True

    def _add_globs_for_named_files(self, name: str, unit: Unit) -> str:
        """Extend the named destination's globs to the files that the unit or its headings mention.

        Returns NO_GAP, or a description of the gap if the destination can't take more globs.
        """
        destination = self.destinations[name]
        is_loaded_by_path = bool(destination.globs)
        if not is_loaded_by_path:
            return NO_GAP
        headings = [above.text for above in unit.block.context()]
        missing_globs = globs_for_unmatched_names("\n".join([*headings, unit.text]), destination.globs, self._workspace)
        if missing_globs and destination.form is not Form.RULE:
            return f"it names {in_backticks(missing_globs)}, for which its file would not be loaded"
        self.destinations[name] = destination.widened(missing_globs)
        return NO_GAP


def _bans(contract: Contract, numbers: set[int]) -> set[int]:
    """Return the prohibitions among these units. The auditor must approve each of them separately."""
    return {number for number in numbers if is_ban(contract[number])}
