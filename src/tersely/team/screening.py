"""What may leave this machine for the shared pool, and what may come in from it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from tersely.rules.learning.gate import refusal_reason, stored_diagnostics
from tersely.rules.pool import Outcome, Pool, as_shipped
from tersely.rules.schema import Origin, Rule, parse_rule, validate
from tersely.rules.shipped import bundled_rules
from tersely.store.shared import ServerRow
from tersely.support.errors import RuleError
from tersely.support.secrets import has_secret

_MAX_USES = 2**53


def outgoing(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Return the outcomes that may be sent to the shared pool: those whose rule is safe to share."""
    return [outcome for outcome in outcomes if _may_be_shared(outcome.rule)]


def _may_be_shared(rule: Rule) -> bool:
    """Return whether the rule's name has no secret and the gate accepts it.

    Of a bundled rule, only the patterns that were added on this machine are checked.
    """
    if has_secret(f"{rule.name}\n{rule.parent}"):
        return False
    reason = _refusal_of_added_patterns(rule) if rule.bundled else refusal_reason(rule)
    return not reason


def _refusal_of_added_patterns(rule: Rule) -> str:
    """Return why the gate refuses the `keep` patterns that this rule adds to a bundled one; empty if it doesn't."""
    if not rule.parent:
        return ""
    shipped = bundled_rules().get(rule.stem, Rule())
    added = tuple(pattern for pattern in rule.keep if pattern not in shipped.keep)
    if not added:
        return ""
    only_additions = Rule(rule.name, programs=("*",), keep=added)
    return refusal_reason(only_additions)


class Incoming:
    """Checks the server's rows against this machine's rules and stored outputs."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # Cached, as a first sync brings many rules for each program.
        self._diagnostics = cache(partial(stored_diagnostics, pool.store))

    def admit(self, row: ServerRow) -> Rule:
        """Return the rule for a row of the server, with the server's scores. Raises RuleError if the row is invalid.

        If this machine has a rule of that name, its own definition is used.
        """
        if not (0 <= row.confidence <= 1 and 0 <= row.uses <= _MAX_USES):
            raise RuleError("its scores are out of range")
        rule = self._pool.get(_validate_name(row.name)) or self._new_rule(row)
        replaced_by = _validate_name(row.replaced_by) if row.replaced_by else ""
        return rule.changed(confidence=row.confidence, uses=row.uses, replaced_by=replaced_by)

    def _new_rule(self, row: ServerRow) -> Rule:
        """Return the rule that the row defines, if it passes the gate. Raises RuleError."""
        try:
            fields: dict[str, Any] = {**json.loads(row.definition), "name": row.name}
        except (ValueError, TypeError, RecursionError):
            raise RuleError("it is not a JSON object") from None
        origin = fields.pop("origin", "")
        parent = fields.pop("parent", "")
        parent = _validate_name(parent) if parent else ""
        if origin == Origin.BUNDLED:  # bundled rules are trusted more, so only its `keep` patterns are taken over
            claimed = parse_rule({**fields, "programs": ["*"]}, "the pool")
            return _rebuild_replacement(claimed.changed(parent=parent))
        rule = parse_rule(fields, "the pool")
        reason = refusal_reason(rule, self._diagnostics(rule.programs))
        if reason:
            raise RuleError(reason)
        return rule.changed(origin=Origin.SHARED, parent=parent)


def _rebuild_replacement(claimed: Rule) -> Rule:
    """Rebuild the server's replacement of a bundled rule from this release's own copy of that rule.

    Only the `keep` patterns are taken from `claimed`. Raises RuleError if there is no such rule or they are refused.
    """
    rule = as_shipped(claimed) if claimed.parent else None
    if rule is None:
        raise RuleError("it claims to be bundled, and this release has no such rule")
    reason = _refusal_of_added_patterns(rule)
    if reason:
        raise RuleError(reason)
    validate(rule, "the pool")  # the combined patterns may be too large
    return rule


def _validate_name(text: object) -> str:
    """Return the text if it is a valid rule name, by checking a minimal rule with it. Raises RuleError if not."""
    return parse_rule({"name": text, "programs": ["*"]}, "the pool").name
