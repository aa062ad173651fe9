"""One task's rules: chosen at its start, added to and repaired as it goes, and reported at its end."""

from __future__ import annotations

import re

from tersely.output.command import READ
from tersely.output.sheet import Segment, Sheet
from tersely.rules.executor import Selection
from tersely.rules.schema import Rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Protocol

    from tersely.support.settings import Settings

    class Library(Protocol):
        """What a task reads from the pool."""

        def bundled(self) -> list[Rule]: ...
        def top(self, count: int, programs: Iterable[str] | None = None) -> list[Rule]: ...
        def get(self, name: str) -> Rule | None: ...
        def samples(self, program: str) -> list[Sheet]: ...

    class Adviser(Protocol):
        """A model's part. None leaves the job to the built-in method."""

        def plan(self, task: str, rules: list[Rule]) -> list[Rule] | None: ...
        def propose(self, selection: Selection) -> Rule | None: ...
        def repair(self, rule: Rule, removed: list[str], wanted: list[str]) -> Rule | None: ...


TOP = 30
MIN_CONFIDENCE = 0.3
REWARD = 1.05
UNCOVERED_CHARS = 500  # the miner is cheap, so it starts far below the 3,000 that a model is asked about
MODEL_CHARS = 3000
_PER_PROGRAM = 24


class TaskRules:
    def __init__(
        self, library: Library, settings: Settings, adviser: Adviser | None = None, state: dict[str, Any] | None = None
    ) -> None:
        self._library, self._settings, self._adviser = library, settings, adviser
        self._uses_pool = settings.evolve in ("full", "pool")
        self._learns = settings.evolve in ("full", "task")
        state = state or {}
        self.planned: bool = state.get("planned", False)
        self._active = {fields["name"]: Rule(**fields) for fields in state.get("active", ())}
        self._suppressed: list[str] = state.get("suppressed", [])
        self._bundled: list[Rule] | None = None
        self.outcomes: list[dict[str, Any]] = []  # for the pool, not yet saved
        self.uncovered = 0  # characters of the latest output that no rule accounts for

    def state(self) -> dict[str, Any]:
        active = [{**rule.definition(), "confidence": rule.confidence} for rule in self._active.values()]
        return {"planned": self.planned, "active": active, "suppressed": self._suppressed}

    def plan(self, task: str) -> None:
        """Of the pool's best rules, take those that suit the task. The others are found when an output needs them."""
        self.planned = True
        best = self._library.top(TOP) if self._uses_pool else []
        chosen = self._adviser.plan(task, best) if self._adviser and best and task.strip() else None
        if chosen is None:
            words = _words(task)
            chosen = [rule for rule in best if not words or words & _words(f"{rule.label} {' '.join(rule.programs)}")]
        self._active.update({rule.name: rule for rule in chosen if rule.name not in self._active})

    def apply(self, sheet: Sheet, segment: Segment, adviser: Adviser | None = None) -> None:
        command = segment.command
        if segment.end - segment.start < 2 or (command.kind == READ and not command.fetches):
            return
        if self._settings.critical == "whole" and sheet.diagnosed:
            return
        selection = Selection(sheet, segment)
        if self._bundled is None:
            self._bundled = self._library.bundled() if self._settings.bundled_rules else []
        selection.add(self._usable([*self._bundled, *self._active.values()]))
        if command.kind != READ:
            self._cover(selection, adviser or self._adviser)
        for rule in selection.apply():
            rule = self._active.get(rule.name, rule)
            self._active[rule.name] = rule = rule.changed(confidence=min(1.0, rule.confidence * REWARD))
            self._report(rule, uses=1)

    def _usable(self, rules: Iterable[Rule]) -> list[Rule]:
        named = {rule.name: rule for rule in rules if rule.name not in self._suppressed}
        return [rule for rule in named.values() if rule.confidence >= MIN_CONFIDENCE or rule.parent]

    def _cover(self, selection: Selection, adviser: Adviser | None) -> None:
        command = selection.segment.command
        # Even for a short output: a replacement that is not in the plan still has to keep its lines.
        size = _size(selection)
        if self._uses_pool and (selection.chosen or size >= UNCOVERED_CHARS // 2):
            found = self._library.top(_PER_PROGRAM, [*command.programs, command.name])
            if found := self._usable(rule for rule in found if rule.name not in self._active):
                selection.add(found)
                size = _size(selection)
        if size >= UNCOVERED_CHARS and self._learns and (rule := self._propose(selection, size, adviser)):
            selection.add([rule])
            size = _size(selection)
        self.uncovered += size

    def _propose(self, selection: Selection, size: int, adviser: Adviser | None) -> Rule | None:
        from tersely.rules.learning.miner import mine

        if adviser and size >= MODEL_CHARS and (rule := self.admit(adviser.propose(selection), selection)):
            return rule
        return self.admit(mine(selection), selection)

    def admit(self, rule: Rule | None, selection: Selection) -> Rule | None:
        """The proposal, if it is new and passes the gate."""
        if rule is None or rule.name in self._suppressed or rule.name in self._active:
            return None
        known = self._library.get(rule.name) if self._uses_pool else None
        if known:
            return None if known.disabled or known.replaced_by or known.confidence < MIN_CONFIDENCE else known
        from tersely.rules.learning.gate import refusal

        return None if refusal(rule, self._library.samples(rule.programs[0]), selection) else rule

    def complain(self, name: str, removed: list[str], wanted: list[str]) -> None:
        """The agent needed something of what this rule removed; `wanted` is that, where it is known."""
        rule = self._active.get(name) or self._library.get(name)
        if rule is None or rule.replaced_by or name in self._suppressed:
            return
        self._suppressed.append(name)
        self._active.pop(name, None)
        if not self._learns:
            return
        from tersely.rules.learning.repair import conservative

        heir = (self._adviser and self._adviser.repair(rule, removed, wanted)) or conservative(rule, removed, wanted)
        if heir.name != name:
            self._active[heir.name] = heir
            self._report(heir, uses=0)
        self._report(rule, uses=0, replaced_by=heir.name)

    def _report(self, rule: Rule, uses: int, replaced_by: str = "") -> None:
        if self._settings.evolve == "full":
            outcome = {"rule": rule.definition(), "confidence": rule.confidence, "uses": uses}
            self.outcomes.append({**outcome, "replaced_by": replaced_by})


def _size(selection: Selection) -> int:
    return sum(map(len, map(selection.probes.__getitem__, selection.uncovered())))


def _words(text: str) -> set[str]:
    return {word[:5] for word in re.findall("[a-z]{2,}", text[:20_000].lower())} - {"and", "the", "like", "of"}
