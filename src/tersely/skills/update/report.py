"""What an update did with each new block."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from tersely.skills.parse.blocks import Block
from tersely.skills.report import Report


class Action(StrEnum):
    ABSORB = "absorb"  # it restates an older rule
    REFINE = "refine"  # it adds to an older rule, and the two became one
    REFACTOR = "refactor"  # it became one with other new rules
    EXTEND = "extend"  # it is something new
    KEEP = "keep"  # a person's change to an older rule, which stays as typed
    REPLACE = "replace"
    RETIRE = "retire"


@dataclass(frozen=True)
class Outcome:
    action: Action
    scope: tuple[str, ...]
    text: str  # as it came
    result: str = ""  # what says it now, if that is other text
    refused: str = ""  # why a model's shorter wording was turned down

    @classmethod
    def of(cls, action: Action, block: Block, result: str = "", refused: str = "") -> Outcome:
        """Return the outcome for a block, with its text and the headings above it."""
        return cls(action, tuple(opener.text for opener in block.scope), block.text, result, refused)


@dataclass
class UpdateReport(Report):
    """`before` counts the skill with the patch merely added."""

    units: list[Outcome] = field(default_factory=list)
    repacked: str = ""  # why the whole skill was compressed, if it was
    created: bool = False  # whether the sidecar was built from nothing
    written: bool = False


@dataclass(frozen=True)
class Updated:
    text: str
    report: UpdateReport
    source: str  # the file as it was
