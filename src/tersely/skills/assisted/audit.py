"""One request of the audit, in which a model compares a rewrite with its source.

Each unit of the source must be kept by the rewrite, and each passage of the rewrite must be supported by the source.
Whatever the model doesn't mention is not approved.
"""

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
from tersely.support.secrets import masked_lines, with_lines_masked

T = TypeVar("T")
R = TypeVar("R")
A = TypeVar("A", bound=BaseModel)

NO_NUMBER = 0  # units and passages are numbered from 1, so this names none, here and in a model's answers
# "3:4+7" says that passages 4 and 7 carry unit 3. The end of a range, as in "1-16:1", approves nothing.
_APPROVAL = re.compile(r"(?<![\d,-])(?P<unit>\d{1,7}): ?¶?(?P<passages>\d{1,7}(?:\+\d{1,7})*)")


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
    unit: int = NO_NUMBER  # the number of the source unit that it concerns, if any
    passage: int = NO_NUMBER  # likewise, of the passage

    @property
    def condemns_passage(self) -> bool:
        """Whether the fault makes the passage wrong, rather than just incomplete or doubtful."""
        return self.kind not in (FaultKind.LOST, FaultKind.UNSURE)


@dataclass
class Verdicts:
    """What the auditor has decided, with units and passages given by number."""

    kept: dict[int, set[int]] = field(default_factory=dict)  # approved unit -> its passages; empty if it needs none
    supported: set[int] = field(default_factory=set)  # passages that say nothing beyond the source
    faults: list[Fault] = field(default_factory=list)


class Panel:
    """The model that writes and the one that audits, with a count of the questions put to them."""

    def __init__(self, writer: Model, auditor: Model | None = None) -> None:
        self.writer = writer
        self.auditor = auditor or writer
        self.calls = 0
        self._masked_lines: dict[str, str] = {}

    def hide_secrets_of(self, *texts: str) -> None:
        """Mask these texts' secrets in all later prompts, where numbers and excerpts may part one from its name."""
        for text in texts:
            self._masked_lines |= masked_lines(text)

    def ask_writer(self, prompt: str, schema: type[A]) -> A:
        return self._ask(self.writer, prompt, schema)

    def ask_auditor(self, prompt: str, schema: type[A]) -> A:
        return self._ask(self.auditor, prompt, schema)

    def audit(self, question: Question) -> Verdicts:
        """Put the question to the auditor, and return its verdicts."""
        return question.read_verdicts(self.ask_auditor(question.prompt(), Audited))

    def _ask(self, model: Model, prompt: str, schema: type[A]) -> A:
        """Count a question, and put it to the model with the lines that hold known secrets masked."""
        self.calls += 1
        return model.ask(with_lines_masked(prompt, self._masked_lines), schema)


@dataclass(frozen=True)
class Question:
    """One call of the audit. It shows source and result, and nothing of how the result was made."""

    contract: Contract
    units: Collection[int]  # the numbers of the units to judge
    result: str  # the new text, with `¶N` before each passage
    passages: Collection[int]  # the numbers of the passages to judge
    last_passage: int  # the highest passage number in `result`
    background: Collection[int] = ()  # units shown only because a passage to judge rests on them
    note: str = ""  # extra instructions for the auditor

    def prompt(self) -> str:
        """Build the prompt: the instructions, what to judge, the needed part of the source, and the result."""
        shown = {*self.units, *self.background}
        is_whole = len(shown) == len(self.contract.units)
        source = self.contract.listing(None if is_whole else self.contract.with_context(shown))
        task = f"Judge units {ranges(self.units) or '(none)'} and passages {ranges(self.passages) or '(none)'}."
        if not is_whole:
            task += " The source is an excerpt; the rest has been judged."
        parts = [
            load_prompt("skill_audit"),
            self.note,
            task,
            prompt_section("source", source),
            prompt_section("result", self.result),
        ]
        return join_paragraphs(parts)

    def read_verdicts(self, answer: Audited) -> Verdicts:
        """Turn the auditor's answer into verdicts. Where it both approves and objects, the objection wins."""
        faults = self._valid_faults(answer)
        return Verdicts(self._kept_units(answer, faults), self._supported_passages(answer, faults), faults)

    def _kept_units(self, answer: Audited, faults: list[Fault]) -> dict[int, set[int]]:
        """Return the units that count as kept, each with the passages that state it."""
        kept = self._approved_units(answer)
        for fault in faults:
            if fault.kind is not FaultKind.UNSURE:
                kept.pop(fault.unit, None)
            elif fault.unit and fault.unit not in kept:
                # A doubt is shown to the user in the review, but doesn't reject the unit.
                kept[fault.unit] = {fault.passage} if fault.passage else set()
        return kept

    def _supported_passages(self, answer: Audited, faults: list[Fault]) -> set[int]:
        """Return the passages, of those asked about, that say nothing wrong and nothing beyond the source."""
        approved = numbers_in(answer.supported, self.last_passage)
        incomplete_or_doubtful = {fault.passage for fault in faults if not fault.condemns_passage}
        wrong = {fault.passage for fault in faults if fault.condemns_passage}
        supported = (approved | incomplete_or_doubtful) - wrong
        return supported & set(self.passages)

    def _approved_units(self, answer: Audited) -> dict[int, set[int]]:
        """Parse the answer's approvals: `3:4+7 5:0` gives `{3: {4, 7}, 5: set()}`. Invalid numbers are ignored."""
        approved = {}
        for match in _APPROVAL.finditer(answer.kept.replace(",", " ")):
            unit = int(match["unit"])
            passages = {int(number) for number in match["passages"].split("+")} - {NO_NUMBER}
            if unit in self.units and all(passage <= self.last_passage for passage in passages):
                approved[unit] = passages
        return approved

    def _valid_faults(self, answer: Audited) -> list[Fault]:
        """Return the answer's objections as faults, skipping any that name no existing unit or passage."""
        faults = []
        for objection in answer.faults:
            unit = objection.unit if 1 <= objection.unit <= len(self.contract.units) else NO_NUMBER
            passage = objection.passage if 1 <= objection.passage <= self.last_passage else NO_NUMBER
            if unit or passage:
                faults.append(Fault(FaultKind(objection.kind), objection.note, unit, passage))
        return faults


def run_all(work: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """Call `work` on each job, and return the results.

    With `--ask`, a request to a model is saved to a file and raises AnswerPending. That is raised only after every job
    has run, so that the user gets all the requests at once.
    """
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


def prompt_section(name: str, text: str) -> str:
    """Wrap text for a prompt between the lines `=== NAME ===` and `=== END OF NAME ===`."""
    return f"=== {name.upper()} ===\n{text}\n=== END OF {name.upper()} ==="


def join_paragraphs(parts: Iterable[str]) -> str:
    """Join the non-empty parts with blank lines."""
    return "\n\n".join(part.strip() for part in parts if part)
