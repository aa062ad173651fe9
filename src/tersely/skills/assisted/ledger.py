"""What the audit has said so far. A verdict holds as long as the passages that it rests on stay as they were."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from tersely.skills.assisted.audit import Fault, FaultKind, Panel, Question, Verdicts, ask_each
from tersely.skills.assisted.draft import ELSEWHERE, MAIN, Draft, Passage
from tersely.skills.parse.scan import Kind
from tersely.support.tokens import count

_BATCH_TOKENS = 9000  # of source in one call; an auditor's attention fades over more
_SPLIT_NOTE = """\
The result has a main file, which is always read, and separate files, each read only when the main file says to. \
A unit in a separate file is "misplaced" if an agent that needs it would not be sent there in time, or if it is a \
safety rule that the main file lacks, unless a note below allows that. A line that only points to a file is \
supported."""
_ELSEWHERE_NOTE = f"""\
The passages under "{ELSEWHERE}" are quotations from files that are always read with the main file. One carries a \
unit only if it requires all of it, as strongly, in every case in which the unit applies."""

Setting = tuple[str, ...]  # see `Draft.setting`


@dataclass(frozen=True)
class _Objection:
    fault: Fault
    passage: Setting | None
    rests_on: frozenset[Setting]  # the passages that claimed its unit


class Ledger:
    def __init__(self, destinations: Mapping[str, str]) -> None:
        self._destinations = destinations
        self._kept: dict[int, frozenset[Setting]] = {}
        self._supported: set[Setting] = set()
        self._objections: list[_Objection] = []

    def audit(self, draft: Draft, panel: Panel) -> None:
        """Ask about each unit and passage that has no verdict in this draft."""
        for verdicts in ask_each(panel.audit, list(self._questions(draft))):
            self._record(draft, verdicts)

    def faults(self, draft: Draft) -> list[Fault]:
        """The objections that still apply, with the passages' numbers in this draft."""
        numbers = {draft.setting(passage): number for passage, number in draft.number.items()}
        return [
            replace(objection.fault, passage=numbers[objection.passage] if objection.passage else 0)
            for objection in self._objections
            if (objection.passage is None or objection.passage in numbers)
            and objection.rests_on == _claims(draft, objection.fault.unit)
        ]

    def unjudged(self, draft: Draft) -> list[Fault]:
        """A fault for all that the audit has passed over in silence."""
        note = "the audit gave no verdict on it"
        faults = [Fault(FaultKind.CHANGED, note, unit=unit) for unit in self._open_units(draft)]
        return faults + [Fault(FaultKind.INVENTED, note, passage=draft.number[p]) for p in self._open_passages(draft)]

    def found_in(self, draft: Draft) -> dict[Passage, set[int]]:
        """For each passage, the units whose approval rests on it."""
        resting: dict[Setting, set[int]] = {}
        for unit, settings in self._kept.items():
            for setting in settings:
                resting.setdefault(setting, set()).add(unit)
        return {passage: resting.get(draft.setting(passage), set()) for passage in draft.passages}

    def _open_units(self, draft: Draft) -> list[int]:
        present = {draft.setting(passage) for passage in draft.passages}
        objected = {fault.unit for fault in self.faults(draft)}

        def is_approved(unit: int) -> bool:
            return unit in self._kept and _claims(draft, unit) <= self._kept[unit] <= present

        units = [unit.number for unit in draft.contract.units if unit.block.kind is not Kind.FRONT_MATTER]
        return [unit for unit in units if unit not in objected and not is_approved(unit)]

    def _open_passages(self, draft: Draft) -> list[Passage]:
        objected = {draft.at(fault.passage) for fault in self.faults(draft)}
        written = [passage for passage in draft.passages if not passage.copied and passage not in objected]
        return [passage for passage in written if draft.setting(passage) not in self._supported]

    def _questions(self, draft: Draft) -> Iterator[Question]:
        passages = self._open_passages(draft)
        units = self._open_units(draft)
        if not units and not passages:
            return
        batches = _batches(draft, units)
        for batch in batches:
            is_last = batch is batches[-1]
            own = [passage for passage in passages if is_last or not passage.units.isdisjoint(batch)]
            passages = [passage for passage in passages if passage not in own]
            background = {unit for passage in own for unit in passage.units}
            if len(units) >= len(draft.contract.units) - 1 and len(batches) == 1:
                background.add(1)  # the front matter, which completes the source
            numbers = [draft.number[passage] for passage in own]
            yield Question(
                draft.contract, batch, draft.listing(), numbers, len(draft.passages), background, self._note(draft)
            )

    def _note(self, draft: Draft) -> str:
        """What the auditor must know about the draft's files beyond the main one."""
        notes = [_SPLIT_NOTE] if draft.files.keys() - {MAIN, ELSEWHERE} else []
        for name, when in self._destinations.items():
            if name in draft.files:
                notes.append(f"{name} needs no pointer: {when}")
        if ELSEWHERE in draft.files:
            notes.append(_ELSEWHERE_NOTE)
        return "\n".join(notes)

    def _record(self, draft: Draft, verdicts: Verdicts) -> None:
        def setting(number: int) -> Setting:
            return draft.setting(draft.passages[number - 1])

        for unit, numbers in verdicts.kept.items():
            self._kept[unit] = _claims(draft, unit) | set(map(setting, numbers))
        self._supported.update(map(setting, verdicts.supported))
        for fault in verdicts.faults:
            if fault.kind is not FaultKind.UNSURE:
                self._kept.pop(fault.unit, None)
            passage = setting(fault.passage) if fault.passage else None
            self._objections.append(_Objection(fault, passage, _claims(draft, fault.unit)))


def _claims(draft: Draft, unit: int) -> frozenset[Setting]:
    return frozenset(draft.setting(passage) for passage in draft.covering.get(unit, []))


def _batches(draft: Draft, units: Collection[int]) -> list[list[int]]:
    """The units in runs of about equal size."""
    sizes = {unit: count(draft.contract[unit].text) for unit in units}
    total = sum(sizes.values())
    batches: list[list[int]] = [[] for _ in range(total // _BATCH_TOKENS + 1)]
    passed = 0
    for unit, size in sizes.items():
        batches[passed * len(batches) // (total + 1)].append(unit)
        passed += size
    return [batch for batch in batches if batch] or [[]]
