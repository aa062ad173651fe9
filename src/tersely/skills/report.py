"""What compressing a skill did, in a form that a maintainer can review."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    """What became of a requirement. A review lists them in this order."""

    DOUBTFUL = "doubtful"
    DROPPED = "dropped"  # an example, reason or decoration that the audit found to require nothing
    RESTORED = "restored"  # the new wording failed a check, so the source text is back
    MOVED = "moved"
    MERGED = "merged"
    REWORDED = "reworded"
    KEPT = "kept"


@dataclass(frozen=True)
class Quote:
    line: int
    text: str
    path: str = ""  # where several files are compared


@dataclass(frozen=True)
class Change:
    """Requirements of the source, beside the wording that now covers them."""

    status: Status
    before: list[Quote]
    after: str
    place: str = ""  # the file and headings of the new wording
    note: str = ""


class NoteKind(StrEnum):
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"


@dataclass(frozen=True)
class Note:
    """Two rules for a person to look at. Both are kept."""

    kind: NoteKind
    first: Quote
    second: Quote
    detail: str = ""


@dataclass
class Report:
    before: int = 0  # tokens
    after: int = 0
    review: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # their lines are the source's
    faults: list[str] = field(default_factory=list)  # why the model was of no use
    calls: int = 0  # questions put to a model

    @property
    def saved(self) -> float:
        """The percentage of tokens that were removed."""
        return 100 - 100 * self.after / self.before if self.before else 0.0

    @property
    def changes(self) -> list[Change]:
        """The entries of the review, except those for text that was kept word for word."""
        return [change for change in self.review if change.status is not Status.KEPT]

    def to_dict(self) -> dict[str, Any]:
        return {"saved": round(self.saved, 2), **asdict(self)}


@dataclass(frozen=True)
class Moved:
    """Text that has left the always-loaded file."""

    name: str  # a path from the skill's folder, or the name of a destination
    text: str


@dataclass(frozen=True)
class Zipped:
    text: str
    report: Report
    moved: list[Moved] = field(default_factory=list)


def in_review_order(changes: list[Change]) -> list[Change]:
    """Return the changes by status, the doubtful ones first."""
    statuses = list(Status)
    return sorted(changes, key=lambda change: statuses.index(change.status))


def conflicts_among(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.kind is NoteKind.CONFLICT]
