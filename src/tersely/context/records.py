"""What a host loads, file by file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from tersely.support.tokens import count, estimate

ALWAYS = ""  # in place of an occasion, for a file that is loaded in every call
_MOST_COUNTED = 500_000  # characters; the tokens of a longer text are estimated


class ItemKind(StrEnum):
    """What a file is to the host that loads it."""

    INSTRUCTIONS = "instructions"
    IMPORT = "import"
    RULE = "rule"
    MEMORY = "memory"
    SKILL = "skill"
    COMMAND = "command"
    AGENT = "agent"

    @property
    def is_listed(self) -> bool:
        """Whether a call carries only the name and description, and the rest comes on use."""
        return self in (ItemKind.SKILL, ItemKind.COMMAND, ItemKind.AGENT)


class Owner(StrEnum):
    """Whose file it is, which decides who else loads it."""

    MANAGED = "managed"  # by an organisation
    USER = "user"  # for all of one user's projects
    PROJECT = "project"
    LOCAL = "local"  # for one user in one project
    PLUGIN = "plugin"


@dataclass(frozen=True)
class Scope:
    owner: Owner
    folder: Path  # the folder that the file configures, such as the project's or ~/.claude


@dataclass(frozen=True)
class SetupItem:
    """One file, as one host loads it."""

    path: Path
    kind: ItemKind
    scope: Scope
    text: str  # the whole file
    sent_text: str = ""  # the part that is in every call, with any words that the host puts around it
    when: str = ALWAYS  # or the occasion on which the whole text is loaded, as in "it is used"
    name: str = ""  # of a skill, command or agent
    truncation: str = ""  # where the host truncates it, in words; empty if it doesn't

    @cached_property
    def tokens(self) -> int:
        """The tokens that it adds to every call."""
        return _tokens(self.sent_text)

    @cached_property
    def on_demand_tokens(self) -> int:
        """The tokens that are loaded only when the file is needed."""
        return 0 if self.when == ALWAYS else _tokens(self.text)

    @cached_property
    def real_path(self) -> Path:
        """Its path with symbolic links followed."""
        return Path(os.path.realpath(self.path))

    @property
    def is_binary(self) -> bool:
        """Whether the file has null characters, which no text file does."""
        return "\0" in self.text

    @property
    def is_always_loaded(self) -> bool:
        """Whether every call carries its text, not just an entry in a list."""
        return bool(self.sent_text) and not self.kind.is_listed


class Trouble(StrEnum):
    """The kinds of finding, the most serious first."""

    CONFLICT = "conflict"
    REPEAT = "repeat"
    DEAD_IMPORT = "dead import"
    CYCLE = "import cycle"
    DEAD_PATH = "dead path"
    TWO_NAMES = "two names"
    NOT_LOADED = "not loaded"
    UNREADABLE = "unreadable"
    BINARY = "binary"
    HUGE = "huge"


@dataclass(frozen=True)
class Finding:
    kind: Trouble
    path: Path
    message: str
    line: int = 0


@dataclass
class Setup:
    """All that one host loads in one folder."""

    host: str
    items: list[SetupItem] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # those met while reading
    servers: list[str] = field(default_factory=list)  # the names of the MCP servers that are switched on

    @property
    def always_loaded_tokens(self) -> int:
        """The tokens that the set-up adds to every call."""
        return sum(item.tokens for item in self.items)

    @cached_property
    def files(self) -> dict[Path, SetupItem]:
        """Every file that the host finds, by its real path. Ask only once the set-up has been read."""
        return {item.real_path: item for item in self.items}

    @property
    def always_loaded_files(self) -> dict[Path, SetupItem]:
        """The files whose text is in every call, by their real paths."""
        return {item.real_path: item for item in self.items if item.is_always_loaded}


def _tokens(text: str) -> int:
    """Count the text's tokens, or estimate them if it is very long."""
    if not text:
        return 0
    return estimate(text) if len(text) > _MOST_COUNTED else count(text)
