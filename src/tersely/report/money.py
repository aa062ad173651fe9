"""Sums of dollars, split by what they were paid for or saved by."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Money:
    """Dollars. `paid` is the bill as it came; the rest says how it differs from the bill without tersely."""

    paid: float = 0.0
    first_sight: float = 0.0
    ageing: float = 0.0
    rebuilds: float = 0.0  # of a warm cache, by ageing
    recalls: float = 0.0  # their extra calls, and their texts from then on
    rule_model: float = 0.0

    @property
    def charged(self) -> float:
        """What tersely itself added to the bill."""
        return self.rebuilds + self.recalls + self.rule_model

    @property
    def saved(self) -> float:
        return self.first_sight + self.ageing - self.charged

    @property
    def without(self) -> float:
        """The bill as it would have been without tersely."""
        return self.paid + self.rule_model + self.saved

    def lines(self) -> dict[str, float]:
        """The terms of `saved`, by the words that reports use for them."""
        return {
            "shorter results at first sight": self.first_sight,
            "ageing": self.ageing,
            "cache rebuilds that ageing caused": -self.rebuilds,
            "recalls, with their extra calls": -self.recalls,
            "the model that writes rules": -self.rule_model,
        }

    def add(self, other: Money) -> None:
        for name, dollars in vars(other).items():
            setattr(self, name, getattr(self, name) + dollars)

    def to_dict(self) -> dict[str, float | None]:
        """The JSON of `stats`: the percentage saved, and each sum."""
        percent_saved = round(100 * self.saved / self.without, 2) if self.without else None
        sums = {"saved": self.saved, "without": self.without, **vars(self)}
        rounded_sums = {name: round(dollars, 6) for name, dollars in sums.items()}
        return {"cost_saved": percent_saved, **rounded_sums}


@dataclass
class ToolCost:
    """Dollars for one tool."""

    paid: float = 0.0  # for carrying its results
    saved: float = 0.0  # at first sight

    def add(self, other: ToolCost) -> None:
        self.paid += other.paid
        self.saved += other.saved
