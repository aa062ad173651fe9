"""Sums of dollars, split by what they were paid for or saved by."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Money:
    """A bill in dollars. `paid` is what was billed; the other fields are what tersely saved or added."""

    paid: float = 0.0
    first_sight: float = 0.0  # saved by compressing tool results before the model read them
    ageing: float = 0.0  # saved by shortening old results
    rebuilds: float = 0.0  # added by ageing that broke a warm cache
    recalls: float = 0.0  # added by the extra calls of recalls, and by sending their text from then on
    rule_model: float = 0.0  # added by the model that writes rules; not part of `paid`

    @property
    def charged(self) -> float:
        """Return the dollars that tersely itself added to the bill."""
        return self.rebuilds + self.recalls + self.rule_model

    @property
    def saved(self) -> float:
        """Return the net saving: what tersely saved, minus what it added."""
        return self.first_sight + self.ageing - self.charged

    @property
    def without(self) -> float:
        """Return the bill as it would have been without tersely."""
        return self.paid + self.rule_model + self.saved

    def savings_by_label(self) -> dict[str, float]:
        """Return the amounts that add up to `saved`, keyed by their labels in reports. Costs are negative."""
        return {
            "shorter results at first sight": self.first_sight,
            "ageing": self.ageing,
            "cache rebuilds that ageing caused": -self.rebuilds,
            "recalls, with their extra calls": -self.recalls,
            "the model that writes rules": -self.rule_model,
        }

    def add(self, other: Money) -> None:
        """Add each amount of `other` to the same amount of this bill."""
        for name, dollars in vars(other).items():
            setattr(self, name, getattr(self, name) + dollars)

    def to_dict(self) -> dict[str, float | None]:
        """Return the percentage saved and every amount, rounded, for `stats --json`."""
        percent_saved = round(100 * self.saved / self.without, 2) if self.without else None
        sums = {"saved": self.saved, "without": self.without, **vars(self)}
        rounded_sums = {name: round(dollars, 6) for name, dollars in sums.items()}
        return {"cost_saved": percent_saved, **rounded_sums}


@dataclass
class ToolCost:
    """Dollars for one tool."""

    paid: float = 0.0  # for sending its results in every later call
    saved: float = 0.0  # by compressing those results

    def add(self, other: ToolCost) -> None:
        self.paid += other.paid
        self.saved += other.saved
