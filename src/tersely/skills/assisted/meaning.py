"""What the audit has said so far. A verdict holds as long as the passages that it rests on stay as they were."""

from __future__ import annotations

from collections import defaultdict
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

Setting = tuple[str, ...]  # identifies a passage across drafts: its file, the lines that lead to it, and its text


@dataclass(frozen=True)
class _Objection:
    fault: Fault
    passage: Setting | None
    rests_on: frozenset[Setting]  # the passages that claimed its unit


class Ledger:
    """The audit's verdicts on the drafts of one text."""

    def __init__(self, destinations: Mapping[str, str]) -> None:
        self._destinations = destinations
        self._kept: dict[int, frozenset[Setting]] = {}  # each approved unit, with the passages that carry it
        self._supported: set[Setting] = set()  # the passages that add nothing to the source
        self._objections: list[_Objection] = []

    def audit(self, draft: Draft, panel: Panel) -> None:
        """Ask about each unit and passage that has no verdict in this draft."""
        for verdicts in ask_each(panel.audit, list(self._questions(draft))):
            self._record(draft, verdicts)

    def faults(self, draft: Draft) -> list[Fault]:
        """The objections that still apply, with the passages' numbers in this draft."""
        numbers = {draft.setting(passage): number for passage, number in draft.number.items()}
        faults = []
        for objection in self._objections:
            passage_is_still_there = objection.passage is None or objection.passage in numbers
            unit_is_covered_alike = objection.rests_on == _covering(draft, objection.fault.unit)
            if passage_is_still_there and unit_is_covered_alike:
                number = numbers[objection.passage] if objection.passage else 0
                faults.append(replace(objection.fault, passage=number))
        return faults

    def unjudged(self, draft: Draft) -> list[Fault]:
        """A fault for each unit and passage that the audit has passed over in silence."""
        note = "the audit gave no verdict on it"
        of_units = [Fault(FaultKind.CHANGED, note, unit=unit) for unit in self._open_units(draft)]
        numbers = [draft.number[passage] for passage in self._open_passages(draft)]
        return of_units + [Fault(FaultKind.INVENTED, note, passage=number) for number in numbers]

    def found_in(self, draft: Draft) -> dict[Passage, set[int]]:
        """For each passage, the units whose approval rests on it."""
        resting: dict[Setting, set[int]] = {}
        for unit, settings in self._kept.items():
            for setting in settings:
                resting.setdefault(setting, set()).add(unit)
        return {passage: resting.get(draft.setting(passage), set()) for passage in draft.passages}

    def _open_units(self, draft: Draft) -> list[int]:
        """The units that have neither an objection nor an approval that holds for this draft."""
        present = {draft.setting(passage) for passage in draft.passages}
        objected = {fault.unit for fault in self.faults(draft)}

        def is_approved(unit: int) -> bool:
            if unit not in self._kept:
                return False
            judged = self._kept[unit]
            return judged.issubset(present) and judged.issuperset(_covering(draft, unit))

        units = [unit.number for unit in draft.contract.units if unit.block.kind is not Kind.FRONT_MATTER]
        return [unit for unit in units if unit not in objected and not is_approved(unit)]

    def _open_passages(self, draft: Draft) -> list[Passage]:
        """The passages that a model wrote and that have neither an objection nor an approval."""
        objected = {draft.at(fault.passage) for fault in self.faults(draft)}
        written = [passage for passage in draft.passages if not passage.copied and passage not in objected]
        return [passage for passage in written if draft.setting(passage) not in self._supported]

    def _questions(self, draft: Draft) -> Iterator[Question]:
        """The calls that cover all that is open. A passage goes with the first batch that has one of its units."""
        passages = self._open_passages(draft)
        units = self._open_units(draft)
        if not units and not passages:
            return
        *earlier_batches, last_batch = _batches(draft, units)
        for batch in earlier_batches:
            own = [passage for passage in passages if not passage.units.isdisjoint(batch)]
            passages = [passage for passage in passages if passage not in own]
            yield self._question(draft, batch, own)
        yield self._question(draft, last_batch, passages)

    def _question(self, draft: Draft, units: list[int], passages: list[Passage]) -> Question:
        """One call about these units and passages, which also shows the units that the passages cover."""
        background = set[int]().union(*(passage.units for passage in passages))
        lacks_one_unit_at_most = len(units) >= len(draft.contract.units) - 1
        if lacks_one_unit_at_most:
            background.add(1)  # the front matter, which completes the source
        return Question(
            contract=draft.contract,
            units=units,
            result=draft.listing(),
            passages=[draft.number[passage] for passage in passages],
            last_passage=len(draft.passages),
            background=background,
            note=self._note(draft),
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
        """Keep the verdicts, with each passage's number replaced by its setting."""
        settings = {number: draft.setting(passage) for passage, number in draft.number.items()}
        for unit, numbers in verdicts.kept.items():
            self._kept[unit] = _covering(draft, unit) | {settings[number] for number in numbers}
        self._supported.update(settings[number] for number in verdicts.supported)
        for fault in verdicts.faults:
            if fault.kind is not FaultKind.UNSURE:
                self._kept.pop(fault.unit, None)
            self._objections.append(_Objection(fault, settings.get(fault.passage), _covering(draft, fault.unit)))


def _covering(draft: Draft, unit: int) -> frozenset[Setting]:
    """The settings of the passages that, by the writer's account, cover the unit."""
    return frozenset(draft.setting(passage) for passage in draft.covering.get(unit, []))


def _batches(draft: Draft, units: Collection[int]) -> list[list[int]]:
    """The units in as few runs of about equal size as fit one call each. With no units, one empty run."""
    sizes = {unit: count(draft.contract[unit].text) for unit in units}
    total = sum(sizes.values())
    batch_count = total // _BATCH_TOKENS + 1
    batches: dict[int, list[int]] = defaultdict(list)
    tokens_before = 0
    for unit, size in sizes.items():
        batch_number = tokens_before * batch_count // (total + 1)
        batches[batch_number].append(unit)
        tokens_before += size
    return list(batches.values()) or [[]]
