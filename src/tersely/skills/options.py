"""Where a skill stands among other files, and where its text may move."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

REFERENCES = "references"


@dataclass(frozen=True)
class Options:
    split: bool = False  # rarely needed text may move to new files under references/
    destinations: Mapping[str, str] = field(default_factory=dict)  # other places for text: name -> when it is loaded
    taken: Collection[str] = ()  # paths under references/ that exist already
    name: str = "SKILL.md"  # the file's own, for links back to it
    linked: Collection[str] = ()  # anchors in it that other files link to
    locked: Collection[str] = ()  # texts of blocks to treat as pinned
    prefix: str = ""  # how the names of new files start, where other texts are split into the same folder
