"""The slow part of evolution: from what a task has noted to proposals. It touches no store and needs no lock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tersely.rules.learning.gate import refusal_reason
from tersely.rules.learning.miner import mine_rule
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
    """All that a task has noted since rules were last proposed."""

    task: str
    candidates: list[Rule]  # for a model to choose from; empty once one has
    cases: list[Case]
    outputs: list[Uncovered]
    mined_outputs: list[Uncovered]  # which have waited for a model
    model_later: bool  # whether one will be asked at the end of the task, if none is now

    def propose(self, adviser: Adviser | None = None) -> Proposals:
        """Turn the task's notes into proposals. `adviser` is a model; without one, the built-in methods are used."""
        proposals = Proposals()
        if adviser and self.candidates:
            proposals.planned = adviser.plan(self.task, self.candidates)

        # For each complaint, the lines that its rule should keep from now on.
        for case in self.cases:
            kinds = _kinds_to_keep(case, adviser)
            proposals.kinds.setdefault(case.rule.name, []).extend(kinds)

        # New rules, for the outputs that no rule covered.
        rules = [_new_rule_for(output, adviser) for output in self.outputs]
        rules += [_advised_rule(output, adviser) for output in self.mined_outputs]
        proposals.rules = [rule for rule in rules if rule]

        if self.model_later and not adviser:  # save the large outputs until a model is asked
            proposals.for_model = [output.masked(_WAITING_LINES) for output in self.outputs if _is_large(output)]
        return proposals


def _kinds_to_keep(case: Case, adviser: Adviser | None) -> list[Kind]:
    """Return the kinds of line that a rule should keep after a complaint: the model's answer, or the built-in one."""
    advised = adviser.repair(case.rule, case.complaint) if adviser else None
    return advised or kinds_asked_for(case.rule, case.complaint, recurs=case.recurs)


def _new_rule_for(output: Uncovered, adviser: Adviser | None) -> Rule | None:
    """Return a new rule for the output: the model's if the output is large, or else a mined one. None if refused."""
    advised = _advised_rule(output, adviser) if _is_large(output) else None
    return advised or _if_accepted(mine_rule(output), output)


def _advised_rule(output: Uncovered, adviser: Adviser | None) -> Rule | None:
    """Return the adviser's rule for the output, if there is an adviser and the rule passes the gate."""
    return _if_accepted(adviser.propose(output), output) if adviser else None


def _if_accepted(rule: Rule | None, output: Uncovered) -> Rule | None:
    """Return the rule if the gate accepts it for the output that it was proposed for, or else None."""
    return rule if rule and not refusal_reason(rule, prompting=output) else None


def _is_large(output: Uncovered) -> bool:
    """Return whether the output is worth a model's time."""
    return output.characters >= MODEL_CHARS
