"""What a task saves about its rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from tersely.rules.learning.notes import Uncovered
from tersely.rules.pool import BackOff
from tersely.rules.schema import Rule


@dataclass
class RulesState:
    """The state of a task's rules, saved so that the task can go on in another process."""

    planned: bool = False  # whether the task has chosen its rules from the pool
    advised: bool = False  # whether a model has been offered the pool's rules to choose from
    active: dict[str, Rule] = field(default_factory=dict)  # learned rules, with this task's confidence
    confidence: dict[str, float] = field(default_factory=dict)  # of the bundled rules that have fired
    back_offs: list[BackOff] = field(default_factory=list)  # those that hold for this task alone
    for_model: list[Uncovered] = field(default_factory=list)  # outputs to show a model when the task closes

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
        """Build the state from the plain data that `dump` returned, or a new state from None."""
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
