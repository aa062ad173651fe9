"""A model's part in evolution: it plans, writes and repairs rules. What it returns is checked like any proposal."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from tersely.models import Model, load_prompt, open_model
from tersely.output.patterns import matcher, utf8
from tersely.rules.learning.gate import refusal
from tersely.rules.learning.miner import kind_of
from tersely.rules.learning.notes import Complaint, Kind, Uncovered
from tersely.rules.learning.repair import MAX_KINDS, example_of
from tersely.rules.schema import Origin, Rule
from tersely.support.errors import AnswerPending, ModelError
from tersely.support.secrets import mask

Answer = TypeVar("Answer", bound=BaseModel)

_TIMEOUT_SECONDS = 60
_MAX_FAILURES = 3  # in one task; after that the built-in methods do the work
_SAMPLE_LINES = 60
_LINES_OF_A_KIND = 4
_LINE_CHARS = 160
_COMMAND_CHARS = 300
_TASK_CHARS = 3000


class Proposal(BaseModel):
    label: str
    strip: list[str]
    keep: list[str]
    head: int
    tail: int


class Choice(BaseModel):
    name: str
    keep: list[str]


class Plan(BaseModel):
    rules: list[Choice]


class Repair(BaseModel):
    keep: list[str]


class ModelAdviser:
    """Text is masked whole before it is cut, sampled or encoded: a piece of a secret no longer looks like one."""

    def __init__(self, model: Model | str, home: str) -> None:
        self._model = open_model(model, home=home, timeout=_TIMEOUT_SECONDS) if isinstance(model, str) else model
        self._charged = self._model.usage.tokens
        self._failures = 0
        self.error: ModelError | AnswerPending | None = None

    def take_tokens(self) -> int:
        """What the model has used since the last call."""
        used = self._model.usage.tokens - self._charged
        self._charged += used
        return used

    def plan(self, task: str, rules: Sequence[Rule]) -> list[Rule] | None:
        """The rules that suit the task, each with any more lines that it should keep."""
        listed = [
            {"name": rule.name, "programs": rule.programs, "label": rule.label, "strip": rule.strip[:4]}
            for rule in rules
        ]
        plan = self._ask("rule_plan", {"task": mask(task)[:_TASK_CHARS], "rules": listed}, Plan)
        if plan is None:
            return None
        keep = {choice.name: choice.keep for choice in plan.rules}
        return [_adapted(rule, keep[rule.name]) for rule in rules if rule.name in keep]

    def propose(self, output: Uncovered) -> Rule | None:
        """A rule for the output's routine lines."""
        output = output.masked(len(output.numbers))
        data = {"command": output.command[:_COMMAND_CHARS], "lines": _sample(output.lines)}
        proposal = self._ask("rule_propose", data, Proposal)
        if proposal is None or not proposal.strip:
            return None
        return Rule(**proposal.model_dump(), programs=(output.program,), origin=Origin.MODEL).named(output.program)

    def repair(self, rule: Rule, complaint: Complaint) -> list[Kind] | None:
        """The kinds of line to give back. None unless they cover what the agent asked for."""
        masked = dict(zip(complaint.removed, _masked(complaint.removed), strict=True))
        asked_for = [masked[line] for line in complaint.wanted if line in masked]
        data = {"strip": rule.removing, "asked_for": _sample(asked_for), "removed": _sample(list(masked.values()))}
        repair = self._ask("rule_repair", data, Repair)
        if repair is None or not 0 < len(repair.keep) <= MAX_KINDS or refusal(rule.keeping(repair.keep)):
            return None
        lines = complaint.wanted or complaint.removed
        examples = {pattern: _first_match(pattern, lines) for pattern in repair.keep}
        if not all(matcher(tuple(repair.keep))(utf8(line.rstrip())) for line in complaint.wanted):
            return None
        return [Kind(pattern, example_of(line)) for pattern, line in examples.items() if line] or None

    def _ask(self, prompt: str, data: object, schema: type[Answer]) -> Answer | None:
        if self._failures >= _MAX_FAILURES:
            return None
        try:
            return self._model.ask(f"{load_prompt(prompt)}\n{json.dumps(data, ensure_ascii=False, indent=1)}", schema)
        except AnswerPending as request:
            self.error = request
        except ModelError as error:
            self.error = error
            self._failures += 1
        return None


def _adapted(rule: Rule, keep: list[str]) -> Rule:
    adapted = rule.keeping(keep)
    return rule if refusal(adapted) else adapted


def _first_match(pattern: str, lines: list[str]) -> str:
    return next((line for line in lines if matcher((pattern,))(utf8(line.rstrip()))), "")


def _masked(lines: list[str]) -> list[str]:
    return mask("\n".join(lines)).split("\n") if lines else []


def _sample(lines: Sequence[str]) -> list[str]:
    """A few lines of each kind, commonest kinds first, with a count of the others."""
    kinds: dict[str, list[str]] = {}
    for line in lines:
        kinds.setdefault(kind_of(line[:_LINE_CHARS]), []).append(line[:_LINE_CHARS])
    sample = []
    for kind in sorted(kinds.values(), key=len, reverse=True):
        sample += kind[:: math.ceil(len(kind) / _LINES_OF_A_KIND)]
        if len(kind) > _LINES_OF_A_KIND:
            sample.append(f"(of {len(kind)} lines like these)")
    return sample[:_SAMPLE_LINES]
