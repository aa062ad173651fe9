"""What a run of the pipeline did."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from tersely.skills.render import OPERATIONS, Candidate, Operation
from tersely.skills.scan import Document
from tersely.skills.similar import Note


@dataclass(frozen=True)
class Change:
    operation: Operation
    saved: int
    before: str
    after: str

    @classmethod
    def of(cls, candidate: Candidate, document: Document) -> Change:
        blocks = sorted(candidate.edits, key=lambda block: block.index)
        after = "\n".join(filter(None, map(candidate.edits.get, blocks)))
        return cls(candidate.operation, candidate.saving, "\n".join(map(document.source, blocks)), after)


@dataclass(frozen=True)
class Refusal:
    """A proposed change that a check or the audit turned down. The source text stayed."""

    text: str
    reason: str


@dataclass
class Report:
    before: int = 0  # tokens
    after: int = 0
    changes: list[Change] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # their lines are the result's
    faults: list[str] = field(default_factory=list)  # why the model was of no use for a part
    calls: int = 0  # questions put to the model

    @property
    def saved(self) -> float:
        """In percent."""
        return 100 - 100 * self.after / self.before if self.before else 0.0

    @property
    def operations(self) -> dict[str, dict[str, int]]:
        savings = {name: [change.saved for change in self.changes if change.operation == name] for name in OPERATIONS}
        return {name: {"count": len(saved), "saved": sum(saved)} for name, saved in savings.items()}

    def to_dict(self) -> dict[str, Any]:
        return {"saved": round(self.saved, 2), "operations": self.operations, **asdict(self)}


@dataclass(frozen=True)
class Zipped:
    text: str
    report: Report
