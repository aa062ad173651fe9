"""This machine's pool: the bundled rules, the learned ones, and the scores of both."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence

from tersely.rules.schema import Origin, Rule, stem_of
from tersely.rules.scores import Outcome, row_of, scored, write_tasks
from tersely.rules.shipped import bundled_rules
from tersely.store import Store
from tersely.store.pool import BackOff, BackOffRows, OutcomeRows, RuleRow, RuleRows

__all__ = ["BackOff", "Outcome", "Pool"]

_MAX_PROGRAMS = 50


class Pool:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.rows = RuleRows(store.db)
        self.owed = OutcomeRows(store.db)
        self.back_off_rows = BackOffRows(store.db)

    @property
    def lasts(self) -> bool:
        """Whether the pool outlives this process. The copy in memory that a replay uses does not."""
        return bool(self.store.home)

    def all(self) -> list[Rule]:
        """Return every rule, by rank."""
        rules = {**bundled_rules(), **_rules_by_name(self.rows.all())}
        return sorted(rules.values(), key=lambda rule: (-rule.rank, rule.name))

    def get(self, name: str) -> Rule | None:
        return _rules_by_name(self.rows.named([name])).get(name) or bundled_rules().get(name)

    def bundled(self) -> list[Rule]:
        """Return the bundled rules in use and their replacements.

        Those that nothing has changed come without scores.
        """
        changed = _rules_by_name(self.rows.changed_bundled())
        if not changed:
            return list(bundled_rules().values())
        rules = {**bundled_rules(), **changed}
        return [rule for rule in rules.values() if rule.in_use]

    def disabled(self) -> list[Rule]:
        return list(_rules_by_name(self.rows.disabled()).values())

    def top(self, count: int, programs: Iterable[str] | None = None) -> list[Rule]:
        """Return up to `count` learned rules in use, best first, or only those for these `programs`.

        For programs, replacements come first, since they keep lines that an agent has asked for.
        """
        if programs is None:
            return list(_rules_by_name(self.rows.best(count)).values())
        names = [name for name in dict.fromkeys(["*", *programs]) if name and name.isprintable()]
        rules = _rules_by_name(self.rows.best_for(names[:_MAX_PROGRAMS], count)).values()
        return sorted(rules, key=lambda rule: (not rule.parent, -rule.rank, rule.name))[:count]

    def put(self, rule: Rule) -> None:
        """Add the rule or overwrite it, scores included."""
        self.rows.put([row_of(rule)])

    def back_offs(self, project: str | None = None) -> list[BackOff]:
        """Return the back-offs that hold now, in one project or in all."""
        return self.back_off_rows.holding(time.time(), project)

    def restored(self) -> set[str]:
        """Return the stems of the rules that the user has reset. The team's complaints no longer replace those."""
        return set(json.loads(self.store.db.setting("restored") or "[]"))

    def remember_restored(self, names: Iterable[str]) -> None:
        """Add these rules to those that a person has brought back."""
        self.store.db.set_setting("restored", json.dumps(sorted(self.restored().union(map(stem_of, names)))))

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
    """Return the row's rule; None if it is of a bundled rule that this release no longer has."""
    stored = Rule(**json.loads(row.rule))
    rule = as_shipped(stored) if row.origin == Origin.BUNDLED else stored
    return scored(rule, row) if rule else None


def as_shipped(stored: Rule) -> Rule | None:
    """Return a stored bundled rule, or a replacement of one, with this release's patterns. None if it is gone."""
    shipped = bundled_rules().get(stored.stem)
    if shipped and stored.parent:
        return shipped.keeping(stored.keep).changed(name=stored.name, parent=stored.parent)
    return shipped
