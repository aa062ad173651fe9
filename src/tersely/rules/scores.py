"""What the end of a task does to the scores in a pool, this machine's or the team's."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tersely.rules.schema import Rule
from tersely.rules.shipped import bundled_rules
from tersely.store.pool import OutcomeRow, RuleRow, RuleRows

_MIN_STORED_CONFIDENCE = 0.2  # TACO's tau: a rule under this confidence is not written back
_OLD_WEIGHT = 0.7  # of a rule's stored confidence, when it is averaged with a task's


@dataclass(frozen=True)
class Outcome:
    """How one rule fared in one task."""

    rule: Rule
    confidence: float
    uses: int = 0
    replaced_by: str = ""
    complaints: int = 0

    def dump(self) -> dict[str, Any]:
        """Return the outcome as plain data for JSON."""
        return {**vars(self), "rule": stored_definition(self.rule)}

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Outcome:
        """Build an outcome from the plain data that `dump` returned."""
        return cls(**{**data, "rule": Rule(**data["rule"])})

    def row(self) -> OutcomeRow:
        """Return the outcome as a row of the store."""
        definition = json.dumps(stored_definition(self.rule))
        return OutcomeRow(self.rule.name, definition, self.confidence, self.uses, self.replaced_by, self.complaints)

    @classmethod
    def from_row(cls, row: OutcomeRow) -> Outcome:
        return cls(Rule(**json.loads(row.rule)), row.confidence, row.uses, row.replaced_by, row.complaints)


def stored_definition(rule: Rule) -> dict[str, Any]:
    """Return a rule's definition in the form in which a pool stores it.

    A bundled rule's patterns come with each release, so they are left out. Only the keep patterns that a replacement
    has added to it are stored.
    """
    if rule.bundled:
        shipped = bundled_rules().get(rule.stem, Rule())
        added = tuple(pattern for pattern in rule.keep if rule.parent and pattern not in shipped.keep)
        rule = Rule(rule.name, programs=("*",), keep=added, origin=rule.origin, parent=rule.parent)
    return rule.definition()


def row_of(rule: Rule) -> RuleRow:
    """Return a rule and its scores, as a row of the pool."""
    programs = rule.programs or ("*",)  # a rule that names no program goes by the output's text
    return RuleRow(
        name=rule.name,
        rule=json.dumps(stored_definition(rule)),
        program=programs[0] if len(programs) == 1 else "",
        programs=f" {' '.join(programs)} ",
        origin=rule.origin.value,
        parent=rule.parent,
        confidence=rule.confidence,
        uses=rule.uses,
        replaced_by=rule.replaced_by,
        disabled=int(rule.disabled),
    )


def with_scores(rule: Rule, scores: Rule | RuleRow) -> Rule:
    """Return a copy of the rule with the confidence, uses and status of `scores`."""
    return rule.changed(
        confidence=scores.confidence, uses=scores.uses, replaced_by=scores.replaced_by, disabled=bool(scores.disabled)
    )


def write_tasks(rows: RuleRows, tasks: Sequence[Sequence[Outcome]]) -> list[str]:
    """Update the pool's scores by the outcomes of several tasks, in order, with one read and one write.

    Return the names of the rules that changed.
    """
    rules = {outcome.rule.name: outcome.rule for outcome in chain.from_iterable(tasks)}
    parents = {rule.parent for rule in rules.values()}
    changed: dict[str, Rule] = {}
    with rows.db.transaction():
        stored = rows.named(list(parents.union(rules)))
        # Blank rules carry the stored scores. The stored definitions may be a server's, and can't be trusted.
        scores = {row.name: with_scores(Rule(), row) for row in stored}
        for outcomes in tasks:
            updated = _scores_after_task(outcomes, scores)
            scores |= updated
            changed |= updated
        rescored = [with_scores(rules[name], new_scores) for name, new_scores in changed.items()]
        rows.score(map(row_of, rescored))
    return list(changed)


def _scores_after_task(outcomes: Iterable[Outcome], before: Mapping[str, Rule]) -> dict[str, Rule]:
    """Return the new scores of each rule that one task's outcomes change, by name.

    `before` has the pool's scores so far. Here a `Rule` is only a holder for scores.
    """
    after: dict[str, Rule] = {}
    initial_scores: dict[str, Rule] = {}  # of the rules that are new to the pool
    for outcome in outcomes:
        name = outcome.rule.name
        old = after.get(name) or before.get(name)
        if old is None:
            # A new rule starts with the task's confidence. A replacement starts with its parent's earlier scores.
            parent = before.get(outcome.rule.parent) or initial_scores.get(outcome.rule.parent)
            old = parent.changed(replaced_by="") if parent else Rule(confidence=outcome.confidence)
            initial_scores[name] = old
        if new := _updated_scores(old, outcome):
            after[name] = new
    return after


def _updated_scores(old: Rule, outcome: Outcome) -> Rule | None:
    """Return a rule's `old` scores updated by one outcome, or None if there is no reason to store the rule.

    A complaint halves the confidence. A use moves it towards the task's confidence.
    """
    uses = old.uses + outcome.uses
    if outcome.replaced_by:
        is_only_a_complaint = outcome.replaced_by == outcome.rule.name  # a rule's own name means no replacement
        replacement = "" if is_only_a_complaint else outcome.replaced_by
        return old.changed(confidence=old.confidence / 2, uses=uses, replaced_by=old.replaced_by or replacement)
    if outcome.confidence < _MIN_STORED_CONFIDENCE:
        return old if outcome.rule.parent else None  # a replacement is always stored, or its parent would return
    if not outcome.uses:
        return old  # it was learned from the task's last such output, so its first use is still to come
    blended = _OLD_WEIGHT * old.confidence + (1 - _OLD_WEIGHT) * outcome.confidence
    return old.changed(confidence=blended, uses=uses)
