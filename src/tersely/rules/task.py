"""One task's rules: chosen at its start, added to and narrowed as it goes, and reported at its end.

`apply` and `complain` run while an agent waits, so they only take notes. Learning comes afterwards, in three steps:
`take_study`, the study's `propose`, which needs no lock, and `adopt`.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterable

from tersely.output.command import Command, CommandKind
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.rules import backoff
from tersely.rules.executor import Selection
from tersely.rules.learning.gate import refusal_reason, stored_diagnostics, would_remove_any
from tersely.rules.learning.notes import Complaint, Kind, Proposals, Uncovered
from tersely.rules.learning.repair import replacement
from tersely.rules.learning.study import Adviser, Case, Study
from tersely.rules.pool import BackOff, Outcome, Pool
from tersely.rules.schema import Rule
from tersely.rules.state import RulesState
from tersely.rules.triggers import takes_rules
from tersely.store import Store
from tersely.support.settings import Settings

__all__ = ["Complaint", "RulesState", "TaskRules"]

_MIN_LINES = 2  # one line of an output always stays, so a shorter one has nothing to remove
_TOP_RULES = 30
MIN_CONFIDENCE = 0.3
_REWARD_FACTOR = 1.05
UNCOVERED_CHARS = 500  # the miner is cheap, so it starts far below the 3,000 that a model is asked about
_RULES_A_PROGRAM = 24
_NOTED_OUTPUTS = 5  # that wait for a study, or for a model
_NOTED_LINES = 2000
_NOTED_DIAGNOSTICS = 200
_STEMMED_CHARS = 20_000
_STEM_LETTERS = 5
_FILLER_WORDS = {"and", "the", "like", "of"}


class TaskRules:
    """Applies rules to one task's outputs, and learns from that.

    A study is a batch of uncovered outputs and complaints to learn from. A complaint is a sign that the agent needed a
    removed line, and a back-off makes the rule keep that kind of line. An outcome is a rule's score in this task.
    """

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
        self._description = ""
        self._pending_complaints: list[Complaint] = []
        self._uncovered_outputs: list[Uncovered] = []
        self._pending_outcomes: list[Outcome] = []
        self._used_back_offs: list[BackOff] = []
        self.uncovered = 0  # characters that no rule has covered since the last `credit`

    def plan(self, description: str) -> None:
        """Set the task's description. If it has changed, rules are chosen anew when an output next needs them."""
        if self._description and description != self._description:
            self.state.planned = False
            self.state.advised = False
        self._description = description

    def apply(self, sheet: Sheet, segment: Segment) -> dict[int, Verdict]:
        """Return the verdict for each line that rules remove from a segment, which is one command's output."""
        line_count = segment.end - segment.start
        if line_count < _MIN_LINES or not takes_rules(segment.command):
            return {}
        # With the setting critical=whole, an output that holds an error keeps all its lines, not just the error's.
        if self._settings.critical == "whole" and any(sheet.protected):
            return {}
        stored_back_offs = self._pool.back_offs(self._project)  # kinds of line that the agent has asked to see again
        selection = self._match_rules(sheet, segment, stored_back_offs)
        if stored_back_offs and self._writes_back:
            # Queue the back-offs that this output used. `save` adds these uses to their counts in the pool.
            self._used_back_offs += backoff.matching_back_offs(stored_back_offs, selection.tried, selection.text)
        return selection.verdicts()

    def credit(self, fired: Iterable[str]) -> int:
        """Reward the rules named in `fired`, whose removals reached the agent, and finish the count for this output.

        Return how many of the output's characters no rule covered. That count then starts again from zero.
        """
        for name in fired:
            if rule := self._find_rule(name):
                self._reward(rule)
        uncovered = self.uncovered
        self.uncovered = 0
        return uncovered

    def complain(self, complaint: Complaint) -> None:
        """Queue a complaint for the next study. Until then, its rule removes nothing."""
        if complaint.removed:
            self._pending_complaints.append(complaint)

    def take_study(self, *, closing: bool = False) -> Study | None:
        """Move the queued complaints and uncovered outputs into a study, which can propose new rules from them.

        Return None if there is nothing to learn from. When the task is `closing`, the study also gets the outputs
        that were saved for a model.
        """
        saved_for_model = self.state.for_model if closing else []
        candidates = [] if closing else self._take_rules_for_model()
        if not (self._pending_complaints or self._uncovered_outputs or saved_for_model or candidates):
            return None
        cases = [case for case in map(self._case_for, self._pending_complaints) if case]
        has_model = bool(self._settings.model)
        study = Study(
            self._description, candidates, cases, self._uncovered_outputs, saved_for_model, model_later=has_model
        )
        self._pending_complaints = []
        self._uncovered_outputs = []
        if closing:
            self.state.for_model = []
        return study

    def adopt(self, proposals: Proposals) -> None:
        """Apply what a study has proposed.

        Activate the rules that a model chose, make rules keep the lines that were complained of, activate new rules,
        and save large outputs for a model to see later.
        """
        for rule in proposals.planned or ():
            self.state.active[rule.name] = rule
        for name, kinds in proposals.kinds.items():
            if complained := self._find_rule(name):
                self._apply_complaint(complained, kinds)
        for rule in proposals.rules:
            self._activate(rule)
        self.state.for_model = [*self.state.for_model, *proposals.for_model][-_NOTED_OUTPUTS:]

    def learn(self, adviser: Adviser | None = None, *, closing: bool = False) -> None:
        """Run a study of the queued notes in this thread, and apply its proposals. `adviser` is the model to ask."""
        if study := self.take_study(closing=closing):
            self.adopt(study.propose(adviser))

    def save(self) -> None:
        """Store the queued outcomes and back-off uses, so that they reach the pool even if the task never closes."""
        if self._pending_outcomes:
            self._pool.pending_outcomes.add(self._key, [outcome.row() for outcome in self._pending_outcomes])
            self._pending_outcomes = []
        if self._used_back_offs:
            self._pool.back_off_rows.count_use(self._used_back_offs, time.time())
            self._used_back_offs = []

    def _match_rules(self, sheet: Sheet, segment: Segment, stored_back_offs: list[BackOff]) -> Selection:
        """Match the segment's lines against the bundled rules and then the learned ones, and return the selection.

        The rules keep the lines of all back-offs: this task's own and the stored ones. Lines that no rule covers are
        noted, so that a rule can be learned from them later.
        """
        selection = Selection(sheet, segment)
        back_offs = backoff.ActiveBackOffs(self.state.back_offs + stored_back_offs)
        if self._settings.bundled_rules:
            selection.add(self._usable_rules(self._pool.bundled(), back_offs))
        if segment.command.kind is CommandKind.WORK:  # learned rules are only for tools such as compilers
            self._add_learned_rules(selection, segment.command, back_offs)
            self._note_uncovered(selection, segment)
        return selection

    def _add_learned_rules(
        self, selection: Selection, command: Command, active_back_offs: backoff.ActiveBackOffs
    ) -> None:
        """Add the command's learned rules to the selection, but for those that a person has switched off."""
        disabled = self._pool.disabled()
        selection.reserve_lines_of(disabled)
        disabled_names = {rule.name for rule in disabled}
        learned = self._learned_rules([*command.programs, command.name])
        enabled = [rule for rule in learned if rule.name not in disabled_names]
        selection.add(self._usable_rules(enabled, active_back_offs))

    def _reward(self, rule: Rule) -> None:
        """Raise the task's confidence in a rule that has fired, and count the use."""
        before = self.state.confidence.get(rule.name, rule.confidence)
        confidence = min(1.0, before * _REWARD_FACTOR)
        if rule.bundled:
            self.state.confidence[rule.name] = confidence
        else:
            self.state.active[rule.name] = rule.changed(confidence=confidence)
        self._queue_outcome(Outcome(rule, confidence, uses=1))

    def _find_rule(self, name: str) -> Rule | None:
        """Return the task's own copy of the named rule, or else the pool's, or None."""
        return self.state.active.get(name) or self._pool.get(name)

    def _take_rules_for_model(self) -> list[Rule]:
        """Return the pool's best rules for a model to choose from, and record that it has had its turn.

        This happens once in a task, after its first use of rules. At other times the list is empty.
        """
        if self.state.advised or not self.state.planned or not self._description.strip():
            return []
        self.state.advised = True
        return self._pool.top(_TOP_RULES)

    def _learned_rules(self, programs: list[str]) -> list[Rule]:
        """Return the task's active rules, and the pool's other rules for these programs.

        The first call makes the pool's best rules that suit the task's description active.
        """
        if not self._uses_pool:
            return list(self.state.active.values())
        if not self.state.planned:
            self.state.planned = True
            suited = _rules_suited_to(self._pool.top(_TOP_RULES), self._description)
            self.state.active = {rule.name: rule for rule in suited} | self.state.active
        found = {rule.name: rule for rule in self._pool.top(_RULES_A_PROGRAM, programs)}
        return list((found | self.state.active).values())

    def _usable_rules(self, rules: Iterable[Rule], active_back_offs: backoff.ActiveBackOffs) -> list[Rule]:
        """Return the rules that have enough confidence, each changed to keep the lines that the agent has asked for.

        `active_back_offs` has those kinds of line. A rule whose complaint is not studied yet keeps all of its lines.
        Bundled rules and replacements are usable at any confidence.
        """
        complained_of = {complaint.rule for complaint in self._pending_complaints}
        usable = []
        for rule in rules:
            is_trusted = rule.confidence >= MIN_CONFIDENCE or rule.bundled or rule.parent
            if is_trusted:
                in_force = rule.keeping(rule.removing) if rule.name in complained_of else rule
                usable.append(active_back_offs.narrow(in_force))
        return usable

    def _note_uncovered(self, selection: Selection, segment: Segment) -> None:
        """Count the characters that no rule covers. If they are many, queue the output for learning a rule from it."""
        uncovered = selection.uncovered()
        characters = sum(len(selection.lines[i]) for i in uncovered)
        self.uncovered += characters
        if not self._learns or characters < UNCOVERED_CHARS:
            return
        lines = b"\n".join(selection.lines[segment.start : segment.end]).decode(errors="replace").split("\n")
        stride = math.ceil(len(uncovered) / _NOTED_LINES)  # of a long output, take an even sample
        sample = [i - segment.start for i in uncovered[::stride]]
        error_lines = [lines[i - segment.start] for i in selection.errors()[:_NOTED_DIAGNOSTICS]]
        output = Uncovered(segment.command.name, segment.command.text, lines, sample, error_lines)
        self._uncovered_outputs = [*self._uncovered_outputs, output][-_NOTED_OUTPUTS:]

    def _case_for(self, complaint: Complaint) -> Case | None:
        """Pair a complaint with its rule, for a study. Return None if the rule no longer exists.

        The case also says whether this project has complained of the rule before.
        """
        rule = self._find_rule(complaint.rule)
        if rule is None:
            return None
        earlier = [*self.state.back_offs, *self._pool.back_off_rows.of_rule(rule.name)]
        complained_before = any(
            back_off.rule == rule.name and back_off.project == self._project for back_off in earlier
        )
        return Case(rule, complaint, complained_before)

    def _apply_complaint(self, rule: Rule, kinds: list[Kind]) -> None:
        """Make a rule keep these kinds of line in this project, and queue the complaint for the pool.

        If some kinds should be kept in every project, also queue a replacement: a copy of the rule that keeps them.
        """
        kinds_for_everywhere = self._record_back_offs(rule, kinds)
        new_patterns = [kind.keep for kind in kinds_for_everywhere if kind.keep not in rule.keep]
        new_rule = replacement(rule, new_patterns)
        # The rest of the rule has passed the safety check before, so check only its keep patterns.
        keep_patterns_only = Rule(new_rule.name, programs=("*",), keep=new_rule.keep)
        replaced_by = ""
        if new_patterns and rule.in_use and not refusal_reason(keep_patterns_only):
            replaced_by = new_rule.name
            self._queue_outcome(Outcome(new_rule, rule.confidence))
        self._queue_outcome(Outcome(rule, rule.confidence, replaced_by=replaced_by, complaints=1))

    def _record_back_offs(self, rule: Rule, kinds: list[Kind]) -> list[Kind]:
        """Record that the rule must keep these kinds of line in this project. Return those to keep in every project.

        The record goes into the pool if this task writes to a lasting one, and otherwise into the task's own state.
        """
        if not (self._writes_back and self._pool.is_persistent):
            for kind in kinds:
                back_off = BackOff(rule.name, self._project, kind.keep, kind.example, times=1, until=0)
                self.state.back_offs.append(back_off)
            return [kind for kind in kinds if kind.general]  # a replayed run has no project to hold them for
        for_everywhere = []
        for kind in kinds:
            holds_everywhere = backoff.start_back_off(
                self._pool.back_off_rows, rule.name, self._project, kind, time.time()
            )
            if holds_everywhere:
                for_everywhere.append(kind)
        return for_everywhere

    def _activate(self, proposed: Rule) -> None:
        """Make a proposed rule active in this task. If the pool already has a rule of that name, use the pool's.

        Refuse a rule that the pool has disabled or replaced, and a new one that would remove a stored output's error.
        """
        in_pool = self._pool.get(proposed.name) if self._uses_pool else None
        if proposed.name in self.state.active or (in_pool and not in_pool.in_use):
            return
        if not in_pool and would_remove_any(proposed, stored_diagnostics(self._pool.store, proposed.programs)):
            return
        rule = in_pool or proposed
        self.state.active[rule.name] = rule
        self._queue_outcome(Outcome(rule, rule.confidence))

    def _queue_outcome(self, outcome: Outcome) -> None:
        """Queue an outcome for the pool, if this task writes back."""
        if self._writes_back:
            self._pending_outcomes.append(outcome)


def _rules_suited_to(rules: list[Rule], description: str) -> list[Rule]:
    """Return the rules whose label or programs share a word with a task's description; all, if that has no words."""
    task_words = _word_stems(description)
    if not task_words:
        return rules
    return [rule for rule in rules if task_words & _word_stems(f"{rule.label} {' '.join(rule.programs)}")]


def _word_stems(text: str) -> set[str]:
    """Return the first letters of each word, so that `install` and `installing` are the same."""
    words = re.findall("[a-z]{2,}", text[:_STEMMED_CHARS].lower())
    return {word[:_STEM_LETTERS] for word in words} - _FILLER_WORDS
