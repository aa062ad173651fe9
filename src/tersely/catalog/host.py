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
from tersely.catalog.events import Answer, Event, Request
from tersely.catalog.facts import Alias, Env, Folder, Instructions, Reach, Transcripts
from tersely.messages.parts import Call, Json, strings

SIGNATURE = "Written by `tersely init`"  # a file without it is not ours to change
HOOK_SECONDS = 30


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    """One line of `doctor`."""

    status: Status
    text: str


@dataclass(frozen=True)
class Registered:
    """One of our hooks in a host's settings, which hold it at `hooks[event][group]["hooks"][place]`."""

    event: str
    group: int
    place: int
    entry: Json
    alone: bool  # in its group


@dataclass(frozen=True)
class Site:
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
    """One agent host. A subclass sets the facts and writes `read` and `reply`; with `events`, also `sample`."""

    # What it is, and where it keeps its files.
    name: ClassVar[str]  # as typed after `tersely init`, and of the host's program
    title: ClassVar[str]
    tested: ClassVar[tuple[str, ...]]  # versions, the oldest first
    folder: ClassVar[Folder]  # of the user's settings
    project_folder: ClassVar[str]  # of a project's settings
    project_variable: ClassVar[str] = ""  # in which it tells its hooks the project's root

    # What `init` puts into either folder.
    hook_file: ClassVar[str]  # the file that starts the hook
    events: ClassVar[tuple[str, ...]] = ()  # that get a command hook in that file
    scripts: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # each plugin's path, and its parts in hosts/setup/files
    settings_have_comments: ClassVar[bool] = False
    policy_file: ClassVar[str] = ""  # the one of `files` that allows recalls

    # What the hook, `context` and `replay` go by.
    tools: ClassVar[Mapping[str, Alias]] = {}  # those that messages/tools.toml doesn't know by this name
    instructions: ClassVar[Instructions] = Instructions()
    transcripts: ClassVar[Transcripts] = Transcripts()
    reach: ClassVar[Reach] = Reach()
    harbor_name: ClassVar[str] = ""  # in Harbor's records of runs, where that is not `name`

    def user_folder(self, env: Env) -> Path:
        """The folder of the user's own settings."""
        return self.folder.path(env)

    def transcript_folder(self, env: Env) -> Path:
        """The folder in which the patterns of `transcripts` are matched."""
        return self.user_folder(env)

    def known_call(self, call: Call) -> Call:
        """The call under the names that messages/tools.toml knows."""
        alias = self.tools.get(call.name)
        return alias.translate(call) if alias else call

    @abstractmethod
    def read(self, request: Request) -> Sequence[Event]:
        """Translate a request into our events: usually one, and none if it is of no concern to us."""

    @abstractmethod
    def reply(self, request: Request, answer: Answer) -> Json:
        """Translate our answer into the host's words. {} leaves all as it is."""

    def refusal(self, request: Request) -> Json:
        """A reply that is due whatever state our settings and store are in. Usually there is none."""
        return {}

    def is_proxied(self, env: Env) -> bool:
        """Whether our proxy sees this host's results, so that the hook must leave them alone."""
        return False

    def in_markers(self, program: str) -> str:
        """How markers spell our command, given how a shell would find it."""
        return program

    def settings_file(self, site: Site) -> Path | None:
        """The JSON file that gets our command hooks, if there are any."""
        return site.folder / self.hook_file if self.events else None

    def entry(self, event: str, argv: list[str]) -> Json:
        """The command hook that `init` registers for one of `events`."""
        # Hosts take the status 2 for a refusal, and a shell may give that if tersely has been removed.
        line = shells.windows_line(argv) if os.name == "nt" else f"{shells.posix_line(argv)} || exit 1"
        return {"type": "command", "command": line, "timeout": HOOK_SECONDS}

    def files(self, site: Site) -> dict[str, str]:
        """More files that `init` writes, by their path in the host's folder."""
        return {}

    def allow_rules(self, site: Site) -> list[str]:
        """Entries for `permissions.allow` in the settings, which let the agent recall without a prompt."""
        return []

    def sample(self, sample: Sample) -> Json:
        """The payload that the command hook would get for this result."""
        raise NotImplementedError

    def shown_after(self, reply: Json) -> str:
        """A text that holds whatever the model would read after this reply to a sample."""
        return "\n".join(strings(reply))

    def findings(self, site: Site, hooks: list[Registered], *, ageing: bool) -> Iterator[Finding]:
        """Say what this host will and won't get, as it is set up."""
        yield Finding(Status.OK, "the results that its hooks are shown are compressed at first sight; nothing is aged")


def ageing_finding(ageing: bool, when: str) -> Finding:
    """Say when old results are aged, or would be if the setting were on."""
    if ageing:
        return Finding(Status.OK, f"old results are aged {when}")
    return Finding(Status.OK, f"the `age` setting is 0; otherwise old results would be aged {when}")
