"""The plain facts that a host's file declares. The layers above read them, and keep no table of their own."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from tersely.messages.parts import Call

Env = Mapping[str, str]


def user_home(env: Env) -> Path:
    """Return the home folder of the user whose environment this is."""
    variable = "USERPROFILE" if os.name == "nt" else "HOME"
    return Path(env.get(variable) or Path.home())


@dataclass(frozen=True)
class UserFolder:
    """A folder of the user's: `~/default/subfolder`, or `$variable/subfolder` where that variable is set."""

    default: str
    variable: str = ""
    subfolder: str = ""

    def path(self, env: Env) -> Path:
        """Return the folder's path for these environment variables."""
        base = env.get(self.variable) or user_home(env) / self.default
        return Path(base, self.subfolder)


@dataclass(frozen=True)
class ToolAlias:
    """Says that a host's tool does the job of `tool` in messages/tools.toml."""

    tool: str
    arguments: Mapping[str, str] = field(default_factory=dict)  # the host's name -> the name in tools.toml

    def translate(self, call: Call) -> Call:
        """Return the call with its tool and arguments renamed as in messages/tools.toml."""
        arguments = {self.arguments.get(name, name): value for name, value in call.arguments.items()}
        return Call(call.id, self.tool, arguments)


@dataclass(frozen=True)
class Instructions:
    """The instruction files and skills that a host loads, for `tersely context`.

    A general reader follows these. A host with more intricate rules also has a reader, context/hosts/NAME.py.
    """

    names: tuple[str, ...] = ("AGENTS.md",)  # loaded in the user's folder, and from the repository's root down
    fallback_names: tuple[str, ...] = ()  # loaded only while the project has no file of `names`
    loads_nested: bool = False  # a subfolder's file is loaded once the agent reads something there
    skill_folders: tuple[str, ...] = ()  # in the home or a project; it shows their descriptions wherever it starts
    rules_folder: str = ""  # in a project; a file there is loaded once the agent reads one that its `paths` match
    drops_comments: bool = False  # HTML comments don't reach the model
    traces: tuple[str, ...] = ()  # files that show that a project uses this host, as the host's folder there does


@dataclass(frozen=True)
class Transcripts:
    """How a host records its sessions."""

    format: str = ""  # the name of one in runs/formats
    patterns: tuple[str, ...] = ()  # globs, in the host's `transcript_folder`


class Ageing(Enum):
    """When old results can be aged in a host. `replay` prints the value."""

    OUT_OF_REACH = "none, as hooks can't rewrite the history"
    NEVER = "none, as the host cuts old results itself"
    BETWEEN_TURNS = "between turns, on a cold cache"
    ANY_CALL = "before any call"


@dataclass(frozen=True)
class Reach:
    """How far tersely reaches into a host. `replay` credits no saving beyond it."""

    ageing: Ageing = Ageing.OUT_OF_REACH
    prompt_tokens: int = 0  # of the host's system prompt and tools; assumed for a transcript that records no usage
    proxied: bool = False  # through `tersely wrap`, which may also drop old exchanges and place cache breakpoints
