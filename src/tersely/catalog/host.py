"""All that tersely knows of an agent host: its facts, its events, how to register with it, and what to warn of.

To add one, write `host_NAME.py` beside this file, with `HOST`, an instance of a subclass of `Host`.
tests/hosts/programs/host_acme.py is a whole example.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from tersely.catalog import shells
from tersely.catalog.events import Answer, Event, HookRequest
from tersely.catalog.facts import Env, Instructions, Reach, ToolAlias, Transcripts, UserFolder
from tersely.messages.parts import Call, Json, strings

SIGNATURE = "Written by `tersely init`"  # a file without it is not ours to change
HOOK_SECONDS = 30


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Diagnosis:
    """One line of `doctor`."""

    status: Status
    text: str


@dataclass(frozen=True)
class RegisteredHook:
    """One of our hooks in a host's settings, which hold it at `hooks[event][group]["hooks"][position]`."""

    event: str
    group: int
    position: int
    entry: Json
    is_alone_in_group: bool


@dataclass(frozen=True)
class InstallSite:
    """Where tersely is, or is about to be, put into a host."""

    folder: Path
    for_project: bool
    program: str  # how the agent spells our command
    cwd: Path
    env: Env


@dataclass(frozen=True)
class Sample:
    """A made-up shell result, with which `doctor` proves a hook. `folder` is for files that the host would have."""

    command: str
    output: str
    folder: Path


class Host(ABC):
    """One agent host. A subclass sets the facts and writes `read` and `reply`; with `events`, also `sample_payload`."""

    # What it is, and where it keeps its files.
    name: ClassVar[str]  # as typed after `tersely init`, and of the host's program
    title: ClassVar[str]
    tested: ClassVar[tuple[str, ...]]  # versions, the oldest first
    folder: ClassVar[UserFolder]  # of the user's settings
    project_folder: ClassVar[str]  # of a project's settings
    project_variable: ClassVar[str] = ""  # in which it tells its hooks the project's root
    conversation_variable: ClassVar[str] = ""  # in which it tells the agent's commands the conversation's id

    # What `init` puts into either folder.
    hook_file: ClassVar[str]  # the file that starts the hook
    events: ClassVar[tuple[str, ...]] = ()  # that get a command hook in that file
    scripts: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # each plugin's path, and its parts in hosts/setup/files
    settings_have_comments: ClassVar[bool] = False
    policy_file: ClassVar[str] = ""  # the one of `files` that allows recalls

    # What the hook, `context` and `replay` go by.
    tools: ClassVar[Mapping[str, ToolAlias]] = {}  # those that messages/tools.toml doesn't know by this name
    instructions: ClassVar[Instructions] = Instructions()
    transcripts: ClassVar[Transcripts] = Transcripts()
    reach: ClassVar[Reach] = Reach()
    harbor_name: ClassVar[str] = ""  # in Harbor's records of runs, where that is not `name`

    def user_folder(self, env: Env) -> Path:
        """Return the folder of the user's own settings."""
        return self.folder.path(env)

    def transcript_folder(self, env: Env) -> Path:
        """Return the folder in which the patterns of `transcripts` are matched."""
        return self.user_folder(env)

    def translate_call(self, call: Call) -> Call:
        """Return the call with the tool's name and arguments as messages/tools.toml knows them."""
        alias = self.tools.get(call.name)
        return alias.translate(call) if alias else call

    @abstractmethod
    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a request into tersely's events: usually one, and none if the request needs no action."""

    @abstractmethod
    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Translate the answer into the host's reply format. {} leaves the host's result unchanged."""

    def blocking_reply(self, request: HookRequest) -> Json:
        """Return a reply that must be sent even if tersely's settings or store are broken. Usually {}, for none."""
        return {}

    def is_proxied(self, env: Env) -> bool:
        """Return whether `tersely wrap` handles this host's results, so that the hook must leave them alone."""
        return False

    def command_in_markers(self, program: str) -> str:
        """Return how recall markers spell the `tersely` command. `program` is the spelling that works in a shell."""
        return program

    def settings_file(self, site: InstallSite) -> Path | None:
        """Return the JSON file in which command hooks are registered, or None for a host that has none."""
        return site.folder / self.hook_file if self.events else None

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        """Build the settings entry that makes the host run `argv` on this event."""
        # Hosts treat exit status 2 as "block", and a shell may give 2 once tersely is removed. So force 1.
        line = shells.windows_line(argv) if os.name == "nt" else f"{shells.posix_line(argv)} || exit 1"
        return {"type": "command", "command": line, "timeout": HOOK_SECONDS}

    def files(self, site: InstallSite) -> dict[str, str]:
        """Return the other files that `init` writes, as a map from the path in the host's folder to the text."""
        return {}

    def allow_rules(self, site: InstallSite) -> list[str]:
        """Return the entries for `permissions.allow` that let the agent run `tersely show` without a prompt."""
        return []

    def sample_payload(self, sample: Sample) -> Json:
        """Build the payload that the host would send to its command hook for this sample result."""
        raise NotImplementedError

    def text_after_reply(self, reply: Json) -> str:
        """Return the text that the model would read after this reply to a sample. By default, all of its strings."""
        return "\n".join(strings(reply))

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        """Yield the lines of `doctor` that say what tersely can and can't do in this host, as it is configured."""
        yield Diagnosis(Status.OK, "the results that reach its hooks are compressed at first sight; nothing is aged")


def ageing_finding(ageing: bool, when: str) -> Diagnosis:
    """Return the line of `doctor` that says when old results are aged. `ageing` is whether the setting is on."""
    if ageing:
        return Diagnosis(Status.OK, f"old results are aged {when}")
    return Diagnosis(Status.OK, f"the `age` setting is 0; otherwise old results would be aged {when}")
