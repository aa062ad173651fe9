"""The slow part of evolution: from what a task has noted to proposals. It touches no store and needs no lock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tersely.rules.learning.gate import refusal
from tersely.rules.learning.miner import mine
from tersely.rules.learning.notes import Complaint, Kind, Proposals, Uncovered
from tersely.rules.learning.repair import kinds_asked_for
from tersely.rules.schema import Rule

MODEL_CHARS = 3000  # of uncovered output, before a model is asked
_WAITING_LINES = 150  # of an output that waits for a model


class Adviser(Protocol):
    """A model's part. None leaves the job to the built-in method."""

    def plan(self, task: str, rules: Sequence[Rule]) -> list[Rule] | None: ...
    def propose(self, output: Uncovered) -> Rule | None: ...
    def repair(self, rule: Rule, complaint: Complaint) -> list[Kind] | None: ...


@dataclass(frozen=True)
class Case:
    """A complaint, with what the pool knows about it."""

    rule: Rule
    complaint: Complaint
    recurs: bool  # the rule has had one before in this project


@dataclass(frozen=True)
class Study:
    task: str
    candidates: list[Rule]  # for a model to choose from; empty once one has
    cases: list[Case]
    outputs: list[Uncovered]
    mined_outputs: list[Uncovered]  # which have waited for a model
    model_later: bool  # whether one will be asked at the end of the task, if none is now

    def propose(self, adviser: Adviser | None = None) -> Proposals:
        proposals = Proposals()
        if adviser and self.candidates:
            proposals.planned = adviser.plan(self.task, self.candidates)
        for case in self.cases:
            advised = adviser.repair(case.rule, case.complaint) if adviser else None
            kinds = advised or kinds_asked_for(case.rule, case.complaint, recurs=case.recurs)
            proposals.kinds.setdefault(case.rule.name, []).extend(kinds)
        for output in self.outputs:
            large = output.characters >= MODEL_CHARS
            rule = _advised(adviser, output) if large else None
            if rule := rule or _passing(mine(output), output):
                proposals.rules.append(rule)
            if large and self.model_later and not adviser:
                proposals.for_model.append(output.masked(_WAITING_LINES))
        proposals.rules += filter(None, (_advised(adviser, output) for output in self.mined_outputs))
        return proposals


def _advised(adviser: Adviser | None, output: Uncovered) -> Rule | None:
    return _passing(adviser.propose(output), output) if adviser else None


def _passing(rule: Rule | None, output: Uncovered) -> Rule | None:
    return rule if rule and not refusal(rule, prompting=output) else None
