"""A model's part in evolution: it plans, writes and repairs rules. What it returns is checked like any proposal."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from tersely.models import Model, load_prompt, open_model
from tersely.output.patterns import matcher, utf8
from tersely.rules.learning.gate import refusal_reason
from tersely.rules.learning.miner import line_kind_pattern
from tersely.rules.learning.notes import Complaint, Kind, Uncovered
from tersely.rules.learning.repair import MAX_KINDS, example_of
from tersely.rules.schema import Origin, Rule
from tersely.support.errors import AnswerPending, ModelError
from tersely.support.secrets import mask

Answer = TypeVar("Answer", bound=BaseModel)

_TIMEOUT_SECONDS = 60
_MAX_FAILURES = 3  # in one task; after that the built-in methods do the work
_LISTED_PATTERNS = 4  # of each rule that a plan chooses from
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
    """Asks a model about rules.

    Text is masked whole before it is cut, sampled or encoded: a piece of a secret no longer looks like one.
    """

    def __init__(self, model: Model | str, home: str) -> None:
        self._model = open_model(model, home=home, timeout=_TIMEOUT_SECONDS) if isinstance(model, str) else model
        self._tokens_reported = self._model.usage.tokens
        self._failures = 0
        self.error: ModelError | AnswerPending | None = None

    def take_tokens(self) -> int:
        """Return the tokens that the model has used since this was last called."""
        used = self._model.usage.tokens - self._tokens_reported
        self._tokens_reported += used
        return used

    def plan(self, task: str, rules: Sequence[Rule]) -> list[Rule] | None:
        """Ask the model which rules suit the task. Return those, with any `keep` patterns it adds; None if it fails."""
        data = {"task": mask(task)[:_TASK_CHARS], "rules": [_rule_summary(rule) for rule in rules]}
        plan = self._ask("rule_plan", data, Plan)
        if plan is None:
            return None
        keep_by_rule = {choice.name: choice.keep for choice in plan.rules}
        return [_with_keep_patterns(rule, keep_by_rule[rule.name]) for rule in rules if rule.name in keep_by_rule]

    def propose(self, output: Uncovered) -> Rule | None:
        """Ask the model for a rule that removes the output's routine lines. Return None if it gives none."""
        output = output.masked(count=len(output.numbers))  # all of its lines
        data = {"command": output.command[:_COMMAND_CHARS], "lines": _sample_lines(output.lines)}
        proposal = self._ask("rule_propose", data, Proposal)
        if proposal is None or not proposal.strip:
            return None
        rule = Rule(**proposal.model_dump(), programs=(output.program,), origin=Origin.MODEL)
        return rule.named(output.program)

    def repair(self, rule: Rule, complaint: Complaint) -> list[Kind] | None:
        """Ask the model which kinds of line the rule should keep, after an agent needed some that it removed.

        Return None if the model fails, or its patterns are refused or miss a line that the agent asked for.
        """
        removed = _mask_lines(complaint.removed)
        masked_by_line = dict(zip(complaint.removed, removed, strict=True))
        asked_for = [masked_by_line[line] for line in complaint.wanted if line in masked_by_line]
        data = {
            "strip": rule.removing,
            "asked_for": _sample_lines(asked_for),
            "removed": _sample_lines(list(masked_by_line.values())),
        }
        repair = self._ask("rule_repair", data, Repair)
        if repair is None or not _is_valid_repair(repair.keep, rule, complaint):
            return None
        kinds = _kinds_with_examples(repair.keep, complaint.wanted or complaint.removed)
        return kinds or None

    def _ask(self, prompt_name: str, data: object, schema: type[Answer]) -> Answer | None:
        """Send the named prompt with `data` as JSON, and return the answer. On failure, set `error` and return None."""
        if self._failures >= _MAX_FAILURES:
            return None
        data_json = json.dumps(data, ensure_ascii=False, indent=1)
        try:
            return self._model.ask(f"{load_prompt(prompt_name)}\n{data_json}", schema)
        except AnswerPending as pending:
            self.error = pending
        except ModelError as error:
            self.error = error
            self._failures += 1
        return None


def _rule_summary(rule: Rule) -> dict[str, object]:
    """Return as much of a rule as a model needs to tell whether it suits a task."""
    return {"name": rule.name, "programs": rule.programs, "label": rule.label, "strip": rule.strip[:_LISTED_PATTERNS]}


def _with_keep_patterns(rule: Rule, keep: list[str]) -> Rule:
    """Return the rule with these `keep` patterns added, or unchanged if the gate would refuse the result."""
    adapted = rule.keeping(keep)
    return rule if refusal_reason(adapted) else adapted


def _is_valid_repair(keep: list[str], rule: Rule, complaint: Complaint) -> bool:
    """Return whether these patterns to keep are few enough, pass the gate, and match every line that was asked for."""
    if not 0 < len(keep) <= MAX_KINDS or refusal_reason(rule.keeping(keep)):
        return False
    return all(_matches_any(keep, line) for line in complaint.wanted)


def _kinds_with_examples(patterns: list[str], lines: list[str]) -> list[Kind]:
    """Return a kind for each pattern that matches one of the lines, with the first such line as its example."""
    kinds = []
    for pattern in dict.fromkeys(patterns):
        example = next((line for line in lines if _matches_any([pattern], line)), "")
        if example:
            kinds.append(Kind(pattern, example_of(example)))
    return kinds


def _matches_any(patterns: list[str], line: str) -> bool:
    find = matcher(tuple(patterns))
    return bool(find(utf8(line.rstrip())))


def _mask_lines(lines: list[str]) -> list[str]:
    """Return the lines with secrets masked. They are masked as one text, since a secret may span several."""
    return mask("\n".join(lines)).split("\n") if lines else []


def _sample_lines(lines: Sequence[str]) -> list[str]:
    """Return a sample for the model: a few evenly spaced lines of each kind, the most frequent kinds first."""
    by_kind: dict[str, list[str]] = {}
    for line in lines:
        start = line[:_LINE_CHARS]
        by_kind.setdefault(line_kind_pattern(start), []).append(start)
    sample = []
    for lines_of_kind in sorted(by_kind.values(), key=len, reverse=True):
        step = math.ceil(len(lines_of_kind) / _LINES_OF_A_KIND)
        sample += lines_of_kind[::step]
        if len(lines_of_kind) > _LINES_OF_A_KIND:
            sample.append(f"(of {len(lines_of_kind)} lines like these)")
    return sample[:_SAMPLE_LINES]
