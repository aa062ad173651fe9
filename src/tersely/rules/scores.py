"""What the end of a task does to the scores in a pool, this machine's or the team's."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tersely.rules.schema import Rule
from tersely.rules.shipped import bundled_rules
from tersely.store.pool import OutcomeRow, RuleRow, RuleRows

TAU = 0.2  # a rule under this confidence is not written back
_OLD_SHARE = 0.7


@dataclass(frozen=True)
class Outcome:
    """How one rule fared in one task."""

    rule: Rule
    confidence: float
    uses: int = 0
    replaced_by: str = ""
    complaints: int = 0

    def dump(self) -> dict[str, Any]:
        return {**vars(self), "rule": stored_definition(self.rule)}

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Outcome:
        return cls(**{**data, "rule": Rule(**data["rule"])})

    def row(self) -> OutcomeRow:
        definition = json.dumps(stored_definition(self.rule))
        return OutcomeRow(self.rule.name, definition, self.confidence, self.uses, self.replaced_by, self.complaints)

    @classmethod
    def from_row(cls, row: OutcomeRow) -> Outcome:
        return cls(Rule(**json.loads(row.rule)), row.confidence, row.uses, row.replaced_by, row.complaints)


def stored_definition(rule: Rule) -> dict[str, Any]:
    """Every release brings its own bundled rules, so only what a replacement adds to one is stored."""
    if rule.bundled:
        shipped = bundled_rules().get(rule.stem, Rule())
        added = tuple(pattern for pattern in rule.keep if rule.parent and pattern not in shipped.keep)
        rule = Rule(rule.name, programs=("*",), keep=added, origin=rule.origin, parent=rule.parent)
    return rule.definition()


def row_of(rule: Rule) -> RuleRow:
    programs = rule.programs or ("*",)  # with none, its signature decides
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


def scored(rule: Rule, scores: Rule | RuleRow) -> Rule:
    """The rule with the scores of another, or of a row."""
    return rule.changed(
        confidence=scores.confidence, uses=scores.uses, replaced_by=scores.replaced_by, disabled=bool(scores.disabled)
    )


def write_tasks(rows: RuleRows, tasks: Sequence[Sequence[Outcome]]) -> list[str]:
    """Write back several tasks in turn, with one read and one write. Returns the names of the rules that changed."""
    rules = {outcome.rule.name: outcome.rule for outcomes in tasks for outcome in outcomes}
    parents = {rule.parent for rule in rules.values()}
    changed: dict[str, Rule] = {}
    with rows.db.transaction():
        # Only the scores are read: a definition on a server is not ours to trust.
        scores = {row.name: scored(Rule(), row) for row in rows.named([*parents.union(rules)])}
        for outcomes in tasks:
            settled = _settle(outcomes, scores)
            scores |= settled
            changed |= settled
        rows.score(row_of(scored(rules[name], new)) for name, new in changed.items())
    return list(changed)


def _settle(outcomes: Iterable[Outcome], before: Mapping[str, Rule]) -> dict[str, Rule]:
    """The scores that one task changes."""
    after: dict[str, Rule] = {}
    added: dict[str, Rule] = {}
    for outcome in outcomes:
        name = outcome.rule.name
        old = after.get(name) or before.get(name)
        if old is None:
            # A replacement takes the rank that its parent had before the complaints.
            parent = before.get(outcome.rule.parent) or added.get(outcome.rule.parent)
            old = added[name] = parent.changed(replaced_by="") if parent else Rule(confidence=outcome.confidence)
        if new := _after(old, outcome):
            after[name] = new
    return after


def _after(old: Rule, outcome: Outcome) -> Rule | None:
    """A rule's scores after a task; None if the task gives no reason to store it."""
    uses = old.uses + outcome.uses
    if outcome.replaced_by:
        replacement = "" if outcome.replaced_by == outcome.rule.name else outcome.replaced_by
        return old.changed(confidence=old.confidence / 2, uses=uses, replaced_by=old.replaced_by or replacement)
    if outcome.confidence < TAU:
        return old if outcome.rule.parent else None
    if not outcome.uses:
        return old  # it was learned from the task's last such output, so its first use is still to come
    return old.changed(confidence=_OLD_SHARE * old.confidence + (1 - _OLD_SHARE) * outcome.confidence, uses=uses)
