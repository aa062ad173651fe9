"""What may leave this machine for the shared pool, and what may come in from it."""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING, Any

from tersely.rules import shipped
from tersely.rules.learning.gate import refusal
from tersely.rules.learning.repair import replacement
from tersely.rules.schema import DEFINITION, Rule, checked
from tersely.support.errors import RuleError
from tersely.support.secrets import has_secret

if TYPE_CHECKING:
    from tersely.store.pool import Outcome, Pool
    from tersely.team.shared import Change

_MAX_USES = 2**53


def outgoing(outcomes: list[Outcome]) -> list[Outcome]:
    """Without the rules that the gate would refuse, however they came into this machine's pool."""
    leaving = []
    for outcome in outcomes:
        rule = Rule(**outcome["rule"])
        if rule.bundled:  # every machine has these, so only what a replacement adds is sent
            root = _shipped().get(_stem(rule.name), Rule())
            added = [pattern for pattern in rule.keep if pattern not in root.keep] if rule.parent else []
            rule = Rule(name=rule.name, origin=rule.origin, parent=rule.parent, programs=["*"], keep=added)
        bare = rule.bundled and not rule.keep
        if bare or not (has_secret(f"{rule.name}\n{rule.parent}") or refusal(rule, [])):
            leaving.append({**outcome, "rule": rule.definition()})
    return leaving


class Customs:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._samples = pool, cache(pool.samples)  # a first sync brings many rules a program

    def admit(self, change: Change) -> Rule:
        """The rule with the server's scores. A definition that this machine already has stays. Raises RuleError."""
        if not (0 <= change.confidence <= 1 and 0 <= change.uses <= _MAX_USES):
            raise RuleError("its scores are out of range")
        rule = self._pool.get(_name(change.name)) or self._defined(change)
        heir = change.replaced_by and _name(change.replaced_by)
        return rule.changed(confidence=change.confidence, uses=change.uses, replaced_by=heir)

    def _defined(self, change: Change) -> Rule:
        try:
            fields: dict[str, Any] = {**json.loads(change.definition), "name": change.name}
        except (ValueError, TypeError, RecursionError):
            raise RuleError("it is not a JSON object") from None
        rule = checked({name: value for name, value in fields.items() if name not in ("origin", "parent")}, "the pool")
        parent = _name(fields["parent"]) if fields.get("parent") else ""
        if fields.get("origin") == "bundled":
            # The server's word counts only for more lines to keep; the rest comes from our own copy.
            if not (parent and (root := _shipped().get(_stem(rule.name)))):
                raise RuleError("it claims to be bundled, and this release has no such rule")
            if rule.keep and (reason := refusal(Rule(name=rule.name, programs=["*"], keep=rule.keep), [])):
                raise RuleError(reason)
            heir = replacement(root, list(rule.keep))
            checked({name: getattr(heir, name) for name in DEFINITION}, "the pool")  # together they may be too large
            return heir.changed(name=rule.name, parent=parent)
        if reason := refusal(rule, [sheet for program in rule.programs or "*" for sheet in self._samples(program)]):
            raise RuleError(reason)
        return rule.changed(origin="shared", parent=parent)


def _name(text: object) -> str:
    return checked({"name": text, "programs": ["*"]}, "the pool").name


def _stem(name: str) -> str:
    return name.rpartition("-")[0]


@cache
def _shipped() -> dict[str, Rule]:
    return {rule.name: rule for rule in shipped.bundled_rules()}
