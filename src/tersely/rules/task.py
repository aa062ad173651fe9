"""One task's rules: chosen at its start, added to and narrowed as it goes, and reported at its end.

`apply` and `complain` run while an agent waits, so they only take notes. Learning comes afterwards, in three steps:
`take_study`, the study's `propose`, which needs no lock, and `adopt`.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from tersely.output.command import Command
from tersely.output.command import Kind as CommandKind
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.rules import backoff
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal, stored_diagnostics, strips
from tersely.rules.learning.notes import Complaint, Kind, Proposals, Uncovered
from tersely.rules.learning.repair import replacement
from tersely.rules.learning.study import Adviser, Case, Study
from tersely.rules.pool import BackOff, Outcome, Pool
from tersely.rules.schema import Rule
from tersely.rules.triggers import takes_rules
from tersely.store import Store
from tersely.support.settings import Settings

__all__ = ["Complaint", "RulesState", "TaskRules"]

TOP = 30
MIN_CONFIDENCE = 0.3
REWARD = 1.05
UNCOVERED_CHARS = 500  # the miner is cheap, so it starts far below the 3,000 that a model is asked about
_RULES_A_PROGRAM = 24
_NOTED_OUTPUTS = 5  # that wait for a study, or for a model
_NOTED_LINES = 2000
_NOTED_DIAGNOSTICS = 200
_STEMMED_CHARS = 20_000
_STEM_LETTERS = 5
_FILLER_WORDS = {"and", "the", "like", "of"}


@dataclass
class RulesState:
    """What a task's rules need in its next process."""

    planned: bool = False  # whether the task has chosen its rules from the pool
    advised: bool = False  # whether a model has had its chance to
    active: dict[str, Rule] = field(default_factory=dict)  # learned rules, with this task's confidence
    confidence: dict[str, float] = field(default_factory=dict)  # of the bundled rules that have fired
    back_offs: list[BackOff] = field(default_factory=list)  # those that the pool doesn't take
    for_model: list[Uncovered] = field(default_factory=list)

    def dump(self) -> dict[str, Any]:
        """Return the state as plain data for JSON."""
        return {
            **vars(self),
            "active": [{**rule.definition(), "confidence": rule.confidence} for rule in self.active.values()],
            "back_offs": [asdict(back_off) for back_off in self.back_offs],
            "for_model": [asdict(output) for output in self.for_model],
        }

    @classmethod
    def load(cls, data: Mapping[str, Any] | None) -> RulesState:
        """Return the state that `dump` gave, or a new one for None."""
        data = data or {}
        rules = [Rule(**fields) for fields in data.get("active", ())]
        return cls(
            planned=data.get("planned", False),
            advised=data.get("advised", False),
            active={rule.name: rule for rule in rules if not rule.bundled},
            confidence=dict(data.get("confidence", {})),
            back_offs=[BackOff(**fields) for fields in data.get("back_offs", ())],
            for_model=[Uncovered(**fields) for fields in data.get("for_model", ())],
        )


class TaskRules:
    def __init__(
        self, store: Store, settings: Settings, *, key: str, project: str, state: RulesState | None = None
    ) -> None:
        self.state = state or RulesState()
        self._pool = Pool(store)
        self._settings = settings
        self._key = key
        self._project = project
        self._uses_pool = settings.evolve in ("full", "pool")
        self._learns = settings.evolve in ("full", "task")
        self._writes_back = settings.evolve == "full"
        self._task = ""
        self._complaints: list[Complaint] = []
        self._outputs: list[Uncovered] = []
        self._outcomes: list[Outcome] = []
        self._served: list[BackOff] = []
        self.uncovered = 0  # characters that no rule has covered since the last `credit`

    def plan(self, task: str) -> None:
        """Set the task's description. Its rules are chosen when an output first needs them."""
        if self._task and task != self._task:
            self.state.planned = False
            self.state.advised = False
        self._task = task

    def apply(self, sheet: Sheet, segment: Segment) -> dict[int, Verdict]:
        """Return the verdict for each line of the segment that rules remove.

        Lines that no rule covers are noted, so that the next study can learn a rule from them.
        """
        command = segment.command
        if segment.end - segment.start < 2 or not takes_rules(command):
            return {}
        if self._settings.critical == "whole" and any(sheet.protected):
            return {}
        selection = Selection(sheet, segment)
        stored_back_offs = self._pool.back_offs(self._project)
        given_back = backoff.GivenBack(self.state.back_offs + stored_back_offs)
        if self._settings.bundled_rules:
            selection.add(self._usable_rules(self._pool.bundled(), given_back))
        if command.kind is CommandKind.WORK:
            self._try_learned(selection, command, given_back)
            self._note_uncovered(selection, segment)
        if stored_back_offs and self._writes_back:
            self._served += backoff.serving(stored_back_offs, selection.tried, selection.text)
        return selection.verdicts()

    def credit(self, fired: Iterable[str]) -> int:
        """Reward the rules whose removals were delivered. Return the output's uncovered characters."""
        for name in fired:
            if rule := self._find_rule(name):
                self._reward(rule)
        uncovered = self.uncovered
        self.uncovered = 0
        return uncovered

    def complain(self, complaint: Complaint) -> None:
        """Queue a complaint for the next study. Until then, its rule removes nothing."""
        if complaint.removed:
            self._complaints.append(complaint)

    def take_study(self, *, closing: bool = False) -> Study | None:
        """Hand over the notes so far as a study, or None if there are none.

        When the task is `closing`, the study also gets the outputs that have waited for a model.
        """
        waited = self.state.for_model if closing else []
        candidates = [] if closing else self._take_candidates()
        if not (self._complaints or self._outputs or waited or candidates):
            return None
        cases = [case for case in map(self._case_for, self._complaints) if case]
        study = Study(self._task, candidates, cases, self._outputs, waited, model_later=bool(self._settings.model))
        self._complaints = []
        self._outputs = []
        if closing:
            self.state.for_model = []
        return study

    def adopt(self, proposals: Proposals) -> None:
        """Apply a study's proposals: the chosen rules, the kinds of line to give back, and new rules."""
        for rule in proposals.planned or ():
            self.state.active[rule.name] = rule
        for name, kinds in proposals.kinds.items():
            if complained := self._find_rule(name):
                self._back_off(complained, kinds)
        for rule in proposals.rules:
            self._admit(rule)
        self.state.for_model = [*self.state.for_model, *proposals.for_model][-_NOTED_OUTPUTS:]

    def learn(self, adviser: Adviser | None = None, *, closing: bool = False) -> None:
        """Study the notes and adopt the proposals at once, for a caller that nobody waits for."""
        if study := self.take_study(closing=closing):
            self.adopt(study.propose(adviser))

    def save(self) -> None:
        """Store the queued outcomes and back-off uses, so that they reach the pool even if the task never closes."""
        if self._outcomes:
            self._pool.owed.add(self._key, [outcome.row() for outcome in self._outcomes])
            self._outcomes = []
        if self._served:
            self._pool.back_off_rows.spend(self._served, time.time())
            self._served = []

    def _try_learned(self, selection: Selection, command: Command, given_back: backoff.GivenBack) -> None:
        """Add the command's learned rules to the selection, but for those that a person has switched off."""
        disabled = self._pool.disabled()
        selection.reserve(disabled)
        disabled_names = {rule.name for rule in disabled}
        learned = self._learned_rules([*command.programs, command.name])
        enabled = [rule for rule in learned if rule.name not in disabled_names]
        selection.add(self._usable_rules(enabled, given_back))

    def _reward(self, rule: Rule) -> None:
        """Raise the task's confidence in a rule that has fired, and count the use."""
        before = self.state.confidence.get(rule.name, rule.confidence)
        confidence = min(1.0, before * REWARD)
        if rule.bundled:
            self.state.confidence[rule.name] = confidence
        else:
            self.state.active[rule.name] = rule.changed(confidence=confidence)
        self._report(Outcome(rule, confidence, uses=1))

    def _find_rule(self, name: str) -> Rule | None:
        """Return the task's own copy of the named rule, or else the pool's, or None."""
        return self.state.active.get(name) or self._pool.get(name)

    def _take_candidates(self) -> list[Rule]:
        """Return the pool's best rules for a model to choose from, and record that it has had its turn.

        This happens once in a task, after its first use of rules. At other times the list is empty.
        """
        if self.state.advised or not self.state.planned or not self._task.strip():
            return []
        self.state.advised = True
        return self._pool.top(TOP)

    def _learned_rules(self, programs: list[str]) -> list[Rule]:
        """Return the task's active rules, and the pool's other rules for these programs.

        The first call makes the pool's best rules that suit the task's description active.
        """
        if not self._uses_pool:
            return list(self.state.active.values())
        if not self.state.planned:
            self.state.planned = True
            suited = _rules_suited_to(self._pool.top(TOP), self._task)
            self.state.active = {rule.name: rule for rule in suited} | self.state.active
        found = {rule.name: rule for rule in self._pool.top(_RULES_A_PROGRAM, programs)}
        return list((found | self.state.active).values())

    def _usable_rules(self, rules: Iterable[Rule], given_back: backoff.GivenBack) -> list[Rule]:
        """Return the rules with enough confidence, each changed to keep the lines that were `given_back`.

        A rule with a complaint that has not been studied yet keeps all of its lines.
        """
        complained_of = {complaint.rule for complaint in self._complaints}
        usable = []
        for rule in rules:
            is_trusted = rule.confidence >= MIN_CONFIDENCE or rule.bundled or rule.parent
            if is_trusted:
                in_force = rule.keeping(rule.removing) if rule.name in complained_of else rule
                usable.append(given_back.narrow(in_force))
        return usable

    def _note_uncovered(self, selection: Selection, segment: Segment) -> None:
        """Count the characters that no rule covers. If they are many, keep the output for the next study."""
        uncovered = selection.uncovered()
        characters = sum(len(selection.lines[i]) for i in uncovered)
        self.uncovered += characters
        command = segment.command
        if not self._learns or characters < UNCOVERED_CHARS:
            return
        screen = b"\n".join(selection.lines[segment.start : segment.end]).decode(errors="replace").split("\n")
        sample = uncovered[:: math.ceil(len(uncovered) / _NOTED_LINES)]
        numbers = [i - segment.start for i in sample]
        diagnostics = [screen[i - segment.start] for i in selection.errors()[:_NOTED_DIAGNOSTICS]]
        output = Uncovered(command.name, command.text, screen, numbers, diagnostics)
        self._outputs = [*self._outputs, output][-_NOTED_OUTPUTS:]

    def _case_for(self, complaint: Complaint) -> Case | None:
        """Return a complaint with its rule, and whether that rule had one before here. None if the rule is gone."""
        rule = self._find_rule(complaint.rule)
        if rule is None:
            return None
        earlier = [*self.state.back_offs, *self._pool.back_off_rows.of_rule(rule.name)]
        recurs = any(each.rule == rule.name and each.project == self._project for each in earlier)
        return Case(rule, complaint, recurs)

    def _back_off(self, rule: Rule, kinds: list[Kind]) -> None:
        """Make a rule keep these kinds of line after a complaint, and report the complaint to the pool.

        If some kinds should be kept in every project, also report a replacement rule that keeps them.
        """
        everywhere = self._record_back_offs(rule, kinds)
        keep = [kind.keep for kind in everywhere if kind.keep not in rule.keep]
        new = replacement(rule, keep)
        only_keeping = Rule(new.name, programs=("*",), keep=new.keep)  # the gate need only judge what is new
        replaces = bool(keep) and rule.in_use and not refusal(only_keeping)
        if replaces:
            self._report(Outcome(new, rule.confidence))
        self._report(Outcome(rule, rule.confidence, replaced_by=new.name if replaces else "", complaints=1))

    def _record_back_offs(self, rule: Rule, kinds: list[Kind]) -> list[Kind]:
        """Record a back-off for each kind, in the pool or else in this task.

        Return the kinds to keep in every project.
        """
        if self._writes_back and self._pool.lasts:
            rows = self._pool.back_off_rows
            return [kind for kind in kinds if backoff.record(rows, rule.name, self._project, kind, time.time())]
        for kind in kinds:
            self.state.back_offs.append(BackOff(rule.name, self._project, kind.keep, kind.example, times=1, until=0))
        return [kind for kind in kinds if kind.general]  # a replayed run has no project to hold it for

    def _admit(self, rule: Rule) -> None:
        """Make a proposed rule active.

        Refuse it if the pool has disabled or replaced it, or if it would have removed an error from a stored output.
        """
        known = self._pool.get(rule.name) if self._uses_pool else None
        if rule.name in self.state.active or (known and not known.in_use):
            return
        if known or not strips(rule, stored_diagnostics(self._pool.store, rule.programs)):
            admitted = known or rule
            self.state.active[rule.name] = admitted
            self._report(Outcome(admitted, admitted.confidence))

    def _report(self, outcome: Outcome) -> None:
        """Queue an outcome for the pool, if this task writes back."""
        if self._writes_back:
            self._outcomes.append(outcome)


def _rules_suited_to(rules: list[Rule], task: str) -> list[Rule]:
    """Return the rules whose label or programs share a word with the task's description; all, if that has no words."""
    words = _stems(task)
    return [rule for rule in rules if not words or words & _stems(f"{rule.label} {' '.join(rule.programs)}")]


def _stems(text: str) -> set[str]:
    """Return the first letters of each word, so that `install` and `installing` are the same."""
    words = re.findall("[a-z]{2,}", text[:_STEMMED_CHARS].lower())
    return {word[:_STEM_LETTERS] for word in words} - _FILLER_WORDS
