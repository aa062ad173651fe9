"""The audit of meaning, across the successive drafts of one text.

Verdicts are remembered, so that after a repair the auditor is asked only about the passages that have changed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from tersely.skills.assisted.audit import NO_NUMBER, Fault, FaultKind, Panel, Question, Verdicts, run_all
from tersely.skills.assisted.draft import Draft
from tersely.skills.assisted.passages import COMPANIONS, MAIN, Passage
from tersely.skills.parse.blocks import Kind
from tersely.support.tokens import count

_BATCH_TOKENS = 9000  # of source in one call; an auditor's attention fades over more
_FRONT_MATTER_UNIT = 1  # front matter, if there is any, is the first unit
_SPLIT_NOTE = """\
The result has a main file, which is always read, and separate files, each read only when the main file says to. \
A unit in a separate file is "misplaced" if an agent that needs it would not be sent there in time, or if it is a \
safety rule that the main file lacks, unless a note below allows that. A line that only points to a file is \
supported."""
_COMPANIONS_NOTE = f"""\
The passages under "{COMPANIONS}" are quotations from files that are always read with the main file. One carries a \
unit only if it requires all of it, as strongly, in every case in which the unit applies."""

PassageKey = tuple[str, ...]  # identifies a passage across drafts: its file, the lines that lead to it, and its text


@dataclass(frozen=True)
class _Objection:
    """A fault that the auditor found, with the passages as they were at the time."""

    fault: Fault
    passage_key: PassageKey | None  # of the passage that the fault names, if any
    covering_keys: frozenset[PassageKey]  # of the passages that covered the fault's unit


class MeaningAudit:
    """The audit's verdicts on the drafts of one text."""

    def __init__(self, destinations: Mapping[str, str]) -> None:
        """`destinations` says, for each file that text may move to, when the host loads it."""
        self._destinations = destinations
        self._kept: dict[int, frozenset[PassageKey]] = {}  # each approved unit, with the passages that state it
        self._supported: set[PassageKey] = set()  # the passages that add nothing to the source
        self._objections: list[_Objection] = []

    def audit(self, draft: Draft, panel: Panel) -> None:
        """Ask the auditor about each unit and passage that has no verdict yet, and record the answers."""
        for verdicts in run_all(panel.audit, list(self._questions(draft))):
            self._record(draft, verdicts)

    def faults(self, draft: Draft) -> list[Fault]:
        """Return the recorded faults whose passages are unchanged in this draft, renumbered to match it."""
        number_by_key = {draft.key_of(passage): number for passage, number in draft.numbers.items()}
        faults = []
        for objection in self._objections:
            key = objection.passage_key
            passage_has_changed = key is not None and key not in number_by_key
            coverage_has_changed = objection.covering_keys != _covering_keys(draft, objection.fault.unit)
            if passage_has_changed or coverage_has_changed:
                continue
            number = NO_NUMBER if key is None else number_by_key[key]
            faults.append(replace(objection.fault, passage=number))
        return faults

    def faults_for_unjudged(self, draft: Draft) -> list[Fault]:
        """Return a fault for each unit and passage that the auditor has neither approved nor objected to."""
        note = "the audit gave no verdict on it"
        faults = [Fault(FaultKind.CHANGED, note, unit=unit) for unit in self._unjudged_units(draft)]
        for passage in self._unjudged_passages(draft):
            faults.append(Fault(FaultKind.INVENTED, note, passage=draft.numbers[passage]))
        return faults

    def approved_units_by_passage(self, draft: Draft) -> dict[Passage, set[int]]:
        """Return, for each passage, the units that were approved because of it."""
        units_by_key: dict[PassageKey, set[int]] = defaultdict(set)
        for unit, keys in self._kept.items():
            for key in keys:
                units_by_key[key].add(unit)
        return {passage: units_by_key[draft.key_of(passage)] for passage in draft.passages}

    def _unjudged_units(self, draft: Draft) -> list[int]:
        """Return the units that have neither an objection nor an approval that still holds for this draft."""
        keys_in_draft = {draft.key_of(passage) for passage in draft.passages}
        objected_to = {fault.unit for fault in self.faults(draft)}

        def is_still_approved(unit: int) -> bool:
            if unit not in self._kept:
                return False
            approved_keys = self._kept[unit]
            passages_are_unchanged = approved_keys.issubset(keys_in_draft)
            has_new_passage = not approved_keys.issuperset(_covering_keys(draft, unit))
            return passages_are_unchanged and not has_new_passage

        units = [unit.number for unit in draft.contract.units if unit.block.kind is not Kind.FRONT_MATTER]
        return [unit for unit in units if unit not in objected_to and not is_still_approved(unit)]

    def _unjudged_passages(self, draft: Draft) -> list[Passage]:
        """Return the passages that the model wrote and that have neither an objection nor an approval."""
        objected_to = {draft.passage_numbered(fault.passage) for fault in self.faults(draft)}
        written = [passage for passage in draft.passages if not passage.is_copied and passage not in objected_to]
        return [passage for passage in written if draft.key_of(passage) not in self._supported]

    def _questions(self, draft: Draft) -> Iterator[Question]:
        """Yield the requests that ask about all unjudged units and passages, one for each batch of units.

        A passage is asked about with the first batch that has one of its units, or else with the last batch.
        """
        passages = self._unjudged_passages(draft)
        units = self._unjudged_units(draft)
        if not units and not passages:
            return
        *earlier_batches, last_batch = _split_into_batches(draft, units)
        for batch in earlier_batches:
            in_batch = [passage for passage in passages if not passage.units.isdisjoint(batch)]
            passages = [passage for passage in passages if passage not in in_batch]
            yield self._question(draft, batch, in_batch)
        yield self._question(draft, last_batch, passages)

    def _question(self, draft: Draft, units: list[int], passages: list[Passage]) -> Question:
        """Build one request about these units and passages. The units that the passages cover are shown as well."""
        background: set[int] = set()
        for passage in passages:
            background |= passage.units
        # Front matter is never judged. If nothing else is left out, show it too, so that the source is complete.
        omits_at_most_one_unit = len(units) >= len(draft.contract.units) - 1
        if omits_at_most_one_unit:
            background.add(_FRONT_MATTER_UNIT)
        return Question(
            contract=draft.contract,
            units=units,
            result=draft.listing(),
            passages=[draft.numbers[passage] for passage in passages],
            last_passage=len(draft.passages),
            background=background,
            note=self._note_on_files(draft),
        )

    def _note_on_files(self, draft: Draft) -> str:
        """Return the auditor's instructions on the draft's other files. Empty if there is only the main file."""
        separate_files = draft.files.keys() - {MAIN, COMPANIONS}
        notes = [_SPLIT_NOTE] if separate_files else []
        for name, when in self._destinations.items():
            if name in draft.files:
                notes.append(f"{name} needs no pointer: {when}")
        if COMPANIONS in draft.files:
            notes.append(_COMPANIONS_NOTE)
        return "\n".join(notes)

    def _record(self, draft: Draft, verdicts: Verdicts) -> None:
        """Store the verdicts by passage key, since passage numbers change from one draft to the next."""
        key_by_number = {number: draft.key_of(passage) for passage, number in draft.numbers.items()}
        for unit, numbers in verdicts.kept.items():
            named_by_auditor = {key_by_number[number] for number in numbers}
            self._kept[unit] = _covering_keys(draft, unit) | named_by_auditor
        self._supported.update(key_by_number[number] for number in verdicts.supported)
        for fault in verdicts.faults:
            if fault.kind is not FaultKind.UNSURE:  # a real objection cancels any earlier approval
                self._kept.pop(fault.unit, None)
            objection = _Objection(fault, key_by_number.get(fault.passage), _covering_keys(draft, fault.unit))
            self._objections.append(objection)


def _covering_keys(draft: Draft, unit: int) -> frozenset[PassageKey]:
    """Return the keys of the passages that cover the unit, according to the writer."""
    return frozenset(draft.key_of(passage) for passage in draft.covering.get(unit, []))


def _split_into_batches(draft: Draft, units: Collection[int]) -> list[list[int]]:
    """Split the units into batches of about equal size that each fit one request. There is always at least one."""
    if not units:
        return [[]]
    sizes = {unit: count(draft.contract[unit].text) for unit in units}
    total = sum(sizes.values())
    batch_count = total // _BATCH_TOKENS + 1
    batches: dict[int, list[int]] = defaultdict(list)
    tokens_before = 0
    for unit, size in sizes.items():
        # Scale the unit's offset in the text to a batch number, from 0 to batch_count - 1.
        batch_number = tokens_before * batch_count // (total + 1)
        batches[batch_number].append(unit)
        tokens_before += size
    return list(batches.values())
