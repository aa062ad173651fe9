"""What an update did with each unit."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from tersely.skills.prose import ENTRY_ID
from tersely.skills.report import Change, Report
from tersely.skills.scan import Block

Action = Literal["absorb", "refine", "extend", "refactor", "keep"]


@dataclass(frozen=True)
class Outcome:
    action: Action  # `keep` is for a unit that a person changed
    scope: tuple[str, ...]
    text: str  # as it came
    result: str  # the lines that say it now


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


def is_unit(block: Block) -> bool:
    return block.kind not in ("heading", "break", "divider")


def trace(source: str, changes: list[Change], new: Collection[str]) -> tuple[Action, str]:
    """Follow a new unit's lines through the changes. `new` holds the lines of all new units."""
    action: Action = "extend"
    for change in changes:
        if source not in change.before or f"\n{source}\n" not in f"\n{change.before}\n":
            continue
        others = f"\n{change.before}\n".replace(f"\n{source}\n", "\n", 1).strip("\n").split("\n")
        if change.operation == "wording" or (others == [""] and change.after):
            source = change.after if others == [""] else source  # else it is one row of a table
            continue
        if not change.after or _bare(change.after) in map(_bare, others):
            step: Action = "absorb"
        elif change.operation in ("lift", "procedure") or all(line in new for line in others):
            step = "refactor"
        else:
            step = "refine"
        action, source = step if action == "extend" else action, change.after or source
    return action, source


def _bare(line: str) -> str:
    return re.sub(rf"{ENTRY_ID} +", "", line)
