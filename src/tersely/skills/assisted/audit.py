"""The model's audit: unit by unit from source to result, and passage by passage back. Silence approves nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from pydantic import BaseModel

from tersely.models import Model, load_prompt
from tersely.skills.assisted.answers import Audited
from tersely.skills.parse.contract import Contract, numbers_in, ranges
from tersely.support.errors import AnswerPending

T = TypeVar("T")
R = TypeVar("R")
A = TypeVar("A", bound=BaseModel)

# "3:4+7" says that passages 4 and 7 carry unit 3. The end of a range, as in "1-16:1", approves nothing.
_KEPT = re.compile(r"(?<![\d,-])(?P<unit>\d{1,7}): ?¶?(?P<passages>\d{1,7}(?:\+\d{1,7})*)")


class FaultKind(StrEnum):
    LOST = "lost"  # something of the unit is missing; what the passage does say is right
    CHANGED = "changed"
    MISPLACED = "misplaced"  # under a heading or in a file where it does not apply as it did
    INVENTED = "invented"
    UNSURE = "unsure"  # for a person to look at


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    note: str
    unit: int = 0  # 0 if it concerns no one unit
    passage: int = 0

    @property
    def condemns_passage(self) -> bool:
        """Whether it says that the passage is wrong, not just incomplete or doubtful."""
        return self.kind not in (FaultKind.LOST, FaultKind.UNSURE)


@dataclass
class Verdicts:
    kept: dict[int, set[int]] = field(default_factory=dict)  # unit -> its passages; none if it requires nothing
    supported: set[int] = field(default_factory=set)  # passages that say nothing beyond the source
    faults: list[Fault] = field(default_factory=list)


class Panel:
    """The model that writes and the one that audits, with a count of the questions put to them."""

    def __init__(self, writer: Model, auditor: Model | None = None) -> None:
        self.writer = writer
        self.auditor = auditor or writer
        self.calls = 0

    def write(self, prompt: str, schema: type[A]) -> A:
        self.calls += 1
        return self.writer.ask(prompt, schema)

    def ask_auditor(self, prompt: str, schema: type[A]) -> A:
        self.calls += 1
        return self.auditor.ask(prompt, schema)

    def audit(self, question: Question) -> Verdicts:
        return question.verdicts(self.ask_auditor(question.prompt(), Audited))


@dataclass(frozen=True)
class Question:
    """One call of the audit. It shows source and result, and nothing of how the result was made."""

    contract: Contract
    units: Collection[int]  # those to judge
    result: str  # with `¶N` before each passage
    passages: Collection[int]  # those to judge
    last_passage: int
    background: Collection[int] = ()  # units shown only because a passage to judge rests on them
    note: str = ""

    def prompt(self) -> str:
        """The request: the instructions, what to judge, the source or the part of it that is needed, and the result."""
        shown = {*self.units, *self.background}
        is_whole = len(shown) == len(self.contract.units)
        source = self.contract.listing(None if is_whole else self.contract.with_context(shown))
        task = f"Judge units {ranges(self.units) or '(none)'} and passages {ranges(self.passages) or '(none)'}."
        if not is_whole:
            task += " The source is an excerpt; the rest has been judged."
        parts = [load_prompt("skill_audit"), self.note, task, quoted("source", source), quoted("result", self.result)]
        return joined(parts)

    def verdicts(self, answer: Audited) -> Verdicts:
        """What the answer settles of what was asked. An objection outweighs an approval."""
        faults = self._faults(answer)
        kept = self._approved_units(answer)
        for fault in faults:
            if fault.kind is not FaultKind.UNSURE:
                kept.pop(fault.unit, None)
            elif fault.unit:
                kept.setdefault(fault.unit, {fault.passage} - {0})
        supported = numbers_in(answer.supported, self.last_passage)
        supported |= {fault.passage for fault in faults if not fault.condemns_passage}
        supported -= {fault.passage for fault in faults if fault.condemns_passage}
        return Verdicts(kept, supported & set(self.passages), faults)

    def _approved_units(self, answer: Audited) -> dict[int, set[int]]:
        """The asked units that the answer approves, each with the passages that carry it."""
        approved = {}
        for match in _KEPT.finditer(answer.kept.replace(",", " ")):
            unit = int(match["unit"])
            passages = {int(number) for number in match["passages"].split("+")} - {0}
            if unit in self.units and all(passage <= self.last_passage for passage in passages):
                approved[unit] = passages
        return approved

    def _faults(self, answer: Audited) -> list[Fault]:
        """The answer's objections that name a unit or a passage which exists."""
        faults = []
        for objection in answer.faults:
            unit = objection.unit if 1 <= objection.unit <= len(self.contract.units) else 0
            passage = objection.passage if 1 <= objection.passage <= self.last_passage else 0
            if unit or passage:
                faults.append(Fault(FaultKind(objection.kind), objection.note, unit, passage))
        return faults


def ask_each(work: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """Do every job. With `--ask`, all their requests are written before the command stops for answers."""
    results = []
    waiting = []
    for job in jobs:
        try:
            results.append(work(job))
        except AnswerPending as pending:
            waiting.append(str(pending))
    if waiting:
        raise AnswerPending("\n".join(waiting))
    return results


def quoted(name: str, text: str) -> str:
    """Material for a prompt, between two lines that name it."""
    return f"=== {name.upper()} ===\n{text}\n=== END OF {name.upper()} ==="


def joined(parts: Iterable[str]) -> str:
    """The parts that are not empty, as the paragraphs of a prompt."""
    return "\n\n".join(part.strip() for part in parts if part)
