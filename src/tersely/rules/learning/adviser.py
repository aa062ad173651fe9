"""A model's part in evolution: it plans, writes and repairs rules. What it returns is checked like any proposal."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel

from tersely.models import Model, load_prompt, open_model
from tersely.output.command import command_of
from tersely.output.echo import Terminal
from tersely.output.patterns import matcher, utf8
from tersely.output.pipeline import read_screen
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal
from tersely.rules.learning.miner import kind_of
from tersely.rules.learning.repair import replacement
from tersely.rules.schema import Rule
from tersely.support.errors import AnswerPending, ModelError, RecallError

if TYPE_CHECKING:
    from tersely.rules.learning.evolution import TaskRules
    from tersely.store import Store

T = TypeVar("T", bound=BaseModel)

_TIMEOUT_SECONDS = 60
_MAX_FAILURES = 3  # in one task; after that the built-in methods do the work
_SAMPLE_LINES, _LINES_OF_A_KIND, _LINE_CHARS, _TASK_CHARS = 60, 4, 160, 3000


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
    def __init__(self, model: Model | str, home: str) -> None:
        self._model = open_model(model, home=home, timeout=_TIMEOUT_SECONDS) if isinstance(model, str) else model
        self._charged = self._model.usage.tokens
        self._failures = 0
        self.error: ModelError | AnswerPending | None = None

    def take_tokens(self) -> int:
        """What the model has used since the last call."""
        before, self._charged = self._charged, self._model.usage.tokens
        return self._charged - before

    def plan(self, task: str, rules: list[Rule]) -> list[Rule] | None:
        listed = [{"name": r.name, "programs": r.programs, "label": r.label, "strip": r.strip[:4]} for r in rules]
        plan = self._ask("rule_plan", {"task": task[:_TASK_CHARS], "rules": listed}, Plan)
        if plan is None:
            return None
        choices = {choice.name: choice.keep for choice in plan.rules}
        chosen = [
            (rule, rule.changed(keep=[*rule.keep, *choices[rule.name]])) for rule in rules if rule.name in choices
        ]
        return [rule if refusal(adapted, []) else adapted for rule, adapted in chosen]

    def propose(self, selection: Selection) -> Rule | None:
        command = selection.segment.command
        lines = _sample(selection.probes[i].decode() for i in selection.uncovered()[:20_000])
        typed = " ".join(command.subject.words if command.subject else [command.name])[:300]
        proposal = self._ask("rule_propose", {"command": typed, "lines": lines}, Proposal)
        if proposal is None or not proposal.strip:
            return None
        return Rule(**proposal.model_dump(), programs=[command.name], origin="model").named(command.name)

    def repair(self, rule: Rule, removed: list[str], wanted: list[str]) -> Rule | None:
        data = {"strip": rule.removing, "asked_for": _sample(wanted), "removed": _sample(removed)}
        repair = self._ask("rule_repair", data, Repair)
        if repair is None or not repair.keep or refusal(heir := replacement(rule, repair.keep), []):
            return None
        kept = [bool(matcher(heir.keep)(utf8(line.rstrip()))) for line in wanted or removed]
        return heir if (all(kept) if wanted else any(kept)) else None

    def review(self, ids: list[str], store: Store, rules: TaskRules) -> None:
        """Write rules for stored outputs, which a hook had no time to ask about."""
        counted = len(rules.outcomes)
        for id in ids:
            try:
                command = command_of(store.originals.get(id).command)
            except RecallError:
                continue
            for part in store.originals.parts(id):
                sheet = read_screen(part.original, command, Terminal())
                for segment in sheet.segments:
                    rules.apply(sheet, segment, self)
                break
        # The other rules have had their credit for these outputs.
        rules.outcomes[counted:] = [new for new in rules.outcomes[counted:] if new["rule"]["origin"] == "model"]

    def _ask(self, prompt: str, data: object, schema: type[T]) -> T | None:
        if self._failures >= _MAX_FAILURES:
            return None
        try:
            return self._model.ask(f"{load_prompt(prompt)}\n{json.dumps(data, ensure_ascii=False, indent=1)}", schema)
        except (ModelError, AnswerPending) as error:
            self.error = error
            self._failures += isinstance(error, ModelError)
            return None


def _sample(lines: Iterable[str]) -> list[str]:
    """A few lines of each kind, commonest kinds first, with a count of the others."""
    kinds: dict[str, list[str]] = {}
    for line in lines:
        kinds.setdefault(kind_of(line[:_LINE_CHARS]), []).append(line[:_LINE_CHARS])
    sample = []
    for kind in sorted(kinds.values(), key=len, reverse=True):
        sample += kind[:: -(-len(kind) // _LINES_OF_A_KIND)]
        if len(kind) > _LINES_OF_A_KIND:
            sample.append(f"(of {len(kind)} lines like these)")
    return sample[:_SAMPLE_LINES]
