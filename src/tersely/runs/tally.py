"""The figures of a replay. Those of single runs add up to those of all."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

LISTED = 10


@dataclass(frozen=True)
class Uncovered:
    characters: int
    program: str
    command: str
    run: str
    step: int


@dataclass(frozen=True)
class Loss:
    """The agent typed `name`, which it could no longer have read in the output of `command`."""

    name: str
    command: str
    run: str
    step: int


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    programs: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    uncovered: list[Uncovered] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.counts.update(other.counts)
        for name, counts in other.programs.items():
            self.programs[name].update(counts)
        self.uncovered = sorted(self.uncovered + other.uncovered, key=lambda output: -output.characters)[:LISTED]
        self.losses = (self.losses + other.losses)[:LISTED]
        self.faults = (self.faults + other.faults)[:LISTED]

    def to_dict(self) -> dict[str, Any]:
        """Shares are percentages, and None where there was nothing to take a share of."""
        counts = self.counts
        programs = [
            {"program": name, **{key: row[key] for key in ("outputs", "before", "after", "uncovered")}}
            for name, row in sorted(self.programs.items(), key=lambda it: (it[1]["after"] - it[1]["before"], it[0]))
        ]
        plain = "runs", "outputs", "before", "after", "total_before", "total_after", "evidence", "lost", "recalls"
        return {
            "output_saved": saved(counts["before"], counts["after"]),
            "total_saved": saved(counts["total_before"], counts["total_after"]),
            "cost_saved": saved(counts["price_before"], counts["price_after"]),
            "evidence_kept": saved(counts["evidence"], counts["lost"]),
            **{key: counts[key] for key in plain},
            "programs": programs,
            "uncovered": [asdict(output) for output in self.uncovered],
            "losses": [asdict(loss) for loss in self.losses],
            "faults": self.faults,
        }


def saved(before: int, after: int) -> float | None:
    return round(100 * (1 - after / before), 2) if before else None
