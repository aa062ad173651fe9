"""Options for compressing one skill: how it relates to other files, and where its text may move."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from tersely.skills.parse.contract import Contract

REFERENCES = "references"  # the folder for text that is split off
NO_GAP = ""  # the verdict on a moved unit whose new file is loaded whenever the unit applies


@dataclass(frozen=True)
class Placement:
    """The move of one source unit, given by its number, to one file."""

    file: str
    unit: int


# Given a source, placements of its units and the text that stays always loaded, returns for each placement the
# situation in which it would not be loaded in time, or NO_GAP if there is none.
JudgePlacements = Callable[[Contract, Collection[Placement], str], Mapping[Placement, str]]


@dataclass(frozen=True)
class Options:
    split: bool = False  # rarely needed text may move to new files under references/
    destinations: Mapping[str, str] = field(default_factory=dict)  # other places for text: name -> when it is loaded
    taken: Collection[str] = ()  # paths under references/ that exist already
    name: str = "SKILL.md"  # the name of the skill's file, for links back to it
    linked: Collection[str] = ()  # anchors in the skill that other files link to
    locked: Collection[str] = ()  # texts of blocks to treat as pinned
    prefix: str = ""  # how the names of new files start, where other texts are split into the same folder
    judge_placements: JudgePlacements | None = None  # must approve each unit that moves to a destination
    open_to_bans: Collection[str] = ()  # the destinations that may take a prohibition
    companions: Mapping[str, str] = field(default_factory=dict)  # files always loaded with this one: name -> text
