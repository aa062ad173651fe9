"""What may leave this machine for the shared pool, and what may come in from it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from tersely.rules.learning.gate import refusal, stored_diagnostics
from tersely.rules.pool import Outcome, Pool, as_shipped
from tersely.rules.schema import Origin, Rule, checked, validate
from tersely.rules.shipped import bundled_rules
from tersely.store.shared import ServerRow
from tersely.support.errors import RuleError
from tersely.support.secrets import has_secret

_MAX_USES = 2**53


def outgoing(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Return the outcomes without the rules that the gate would refuse, however they came into this machine's pool."""
    return [outcome for outcome in outcomes if _may_leave(outcome.rule)]


def _may_leave(rule: Rule) -> bool:
    """Return whether the rule passes the gate, and its name holds no secret.

    Of a bundled one, only what was added counts.
    """
    if has_secret(f"{rule.name}\n{rule.parent}"):
        return False
    fault = _added_fault(rule) if rule.bundled else refusal(rule)
    return not fault


def _added_fault(rule: Rule) -> str:
    """Return why the gate would refuse the patterns that a replacement adds to its bundled rule;
    empty if it would not.
    """
    if not rule.parent:
        return ""
    shipped = bundled_rules().get(rule.stem, Rule())
    added = tuple(pattern for pattern in rule.keep if pattern not in shipped.keep)
    return refusal(Rule(rule.name, programs=("*",), keep=added)) if added else ""


class Incoming:
    """Checks the server's rows against this machine's rules and stored outputs."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # Cached, as a first sync brings many rules for each program.
        self._diagnostics = cache(partial(stored_diagnostics, pool.store))

    def admit(self, row: ServerRow) -> Rule:
        """Return the rule with the server's scores.

        A definition that this machine already has stays. Raises RuleError.
        """
        if not (0 <= row.confidence <= 1 and 0 <= row.uses <= _MAX_USES):
            raise RuleError("its scores are out of range")
        rule = self._pool.get(_checked_name(row.name)) or self._new_rule(row)
        replaced_by = _checked_name(row.replaced_by) if row.replaced_by else ""
        return rule.changed(confidence=row.confidence, uses=row.uses, replaced_by=replaced_by)

    def _new_rule(self, row: ServerRow) -> Rule:
        """Return the rule that the row defines, if it passes the gate. Raises RuleError."""
        try:
            fields: dict[str, Any] = {**json.loads(row.definition), "name": row.name}
        except (ValueError, TypeError, RecursionError):
            raise RuleError("it is not a JSON object") from None
        origin = fields.pop("origin", "")
        parent = fields.pop("parent", "")
        parent = _checked_name(parent) if parent else ""
        if origin == Origin.BUNDLED:
            claimed = checked({**fields, "programs": ["*"]}, "the pool")
            return _replacement(claimed.changed(parent=parent))
        rule = checked(fields, "the pool")
        reason = refusal(rule, self._diagnostics(rule.programs))
        if reason:
            raise RuleError(reason)
        return rule.changed(origin=Origin.SHARED, parent=parent)


def _replacement(claimed: Rule) -> Rule:
    """Return our own copy of a bundled rule, with the further lines to keep that the server claims.

    Raises RuleError.
    """
    rule = as_shipped(claimed) if claimed.parent else None
    if rule is None:
        raise RuleError("it claims to be bundled, and this release has no such rule")
    reason = _added_fault(rule)
    if reason:
        raise RuleError(reason)
    validate(rule, "the pool")  # together the patterns may be too large
    return rule


def _checked_name(text: object) -> str:
    """Return the text, if a rule may have it as its name. Raises RuleError."""
    return checked({"name": text, "programs": ["*"]}, "the pool").name
