"""This machine's pool: the bundled rules, the learned ones, and the scores of both."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence

from tersely.rules.schema import Origin, Rule, stem_of
from tersely.rules.scores import Outcome, row_of, with_scores, write_tasks
from tersely.rules.shipped import bundled_rules
from tersely.store import Store
from tersely.store.pool import BackOff, BackOffRows, OutcomeRows, RuleRow, RuleRows

__all__ = ["BackOff", "Outcome", "Pool"]

_MAX_PROGRAMS = 50


class Pool:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.rows = RuleRows(store.db)
        self.pending_outcomes = OutcomeRows(store.db)
        self.back_off_rows = BackOffRows(store.db)

    @property
    def is_persistent(self) -> bool:
        """Whether the pool outlives this process. The copy in memory that a replay uses does not."""
        return bool(self.store.home)

    def all(self) -> list[Rule]:
        """Return every rule, by rank."""
        rules = {**bundled_rules(), **_rules_by_name(self.rows.all())}
        return sorted(rules.values(), key=lambda rule: (-rule.rank, rule.name))

    def get(self, name: str) -> Rule | None:
        """Return the rule of this name, with its stored scores if it has any. Return None for an unknown name."""
        return _rules_by_name(self.rows.named([name])).get(name) or bundled_rules().get(name)

    def bundled(self) -> list[Rule]:
        """Return the bundled rules that are in use, and the replacements that complaints have made of them.

        For speed, only the rows of replaced or disabled rules are read. The other rules come with their default scores.
        """
        changed = _rules_by_name(self.rows.changed_bundled())
        if not changed:
            return list(bundled_rules().values())
        rules = {**bundled_rules(), **changed}
        return [rule for rule in rules.values() if rule.in_use]

    def disabled(self) -> list[Rule]:
        return list(_rules_by_name(self.rows.disabled()).values())

    def top(self, count: int, programs: Iterable[str] | None = None) -> list[Rule]:
        """Return up to `count` learned rules in use, best first: any, or only those that apply to these `programs`.

        With `programs`, replacement rules come first, since they keep lines that an agent has asked for.
        """
        if programs is None:
            return list(_rules_by_name(self.rows.best(count)).values())
        distinct_programs = dict.fromkeys(["*", *programs])  # a rule for `*` applies to every program
        names = [name for name in distinct_programs if name and name.isprintable()]
        rules = _rules_by_name(self.rows.best_for(names[:_MAX_PROGRAMS], count)).values()
        return sorted(rules, key=lambda rule: (not rule.parent, -rule.rank, rule.name))[:count]

    def put(self, rule: Rule) -> None:
        """Add the rule or overwrite it, scores included."""
        self.rows.put([row_of(rule)])

    def back_offs(self, project: str | None = None) -> list[BackOff]:
        """Return the back-offs that are in force now, in one project or in all.

        A back-off is a kind of line that a rule leaves alone for a while, because an agent asked for it.
        """
        return self.back_off_rows.in_force(time.time(), project)

    def restored(self) -> set[str]:
        """Return the base names of the rules that the user has reset, which the team's complaints no longer replace."""
        return set(json.loads(self.store.db.setting("restored") or "[]"))

    def remember_restored(self, names: Iterable[str]) -> None:
        """Add these rules to the stored list of those that the user has reset."""
        restored = self.restored().union(map(stem_of, names))
        self.store.db.set_setting("restored", json.dumps(sorted(restored)))

    def write_back(self, outcomes: Sequence[Outcome]) -> None:
        """Add one task's results to the scores, and queue them for the shared pool if there is one."""
        if outcomes:
            with self.store.db.transaction():
                write_tasks(self.rows, [outcomes])
                self.store.outbox.add([outcome.dump() for outcome in outcomes])


def _rules_by_name(rows: Iterable[RuleRow]) -> dict[str, Rule]:
    """Turn rows into rules, keyed by name. Rows of bundled rules that no longer exist are skipped."""
    return {rule.name: rule for rule in map(_rule_of, rows) if rule}


def _rule_of(row: RuleRow) -> Rule | None:
    """Build the rule that a row stores, with its scores. Return None for a bundled rule that is no longer shipped."""
    stored = Rule(**json.loads(row.rule))
    rule = as_shipped(stored) if row.origin == Origin.BUNDLED else stored
    return with_scores(rule, row) if rule else None


def as_shipped(stored: Rule) -> Rule | None:
    """Return the current version of a stored bundled rule, or None if this release no longer has it.

    The patterns come from this release. A replacement, which has a parent, keeps its name and its added keep patterns.
    """
    shipped = bundled_rules().get(stored.stem)
    if shipped and stored.parent:
        return shipped.keeping(stored.keep).changed(name=stored.name, parent=stored.parent)
    return shipped
