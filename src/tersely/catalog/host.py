"""All that we know of an agent host: how to read its events, how to register with it, and what to warn of.

To add one, write `host_NAME.py` beside this file, with `HOST`, an instance of a subclass of `Host`.
"""

import os
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

from tersely.catalog.events import Agent, Answer, Event, Request
from tersely.messages.parts import Json
from tersely.support import jsontext

SIGNATURE = "Written by `tersely init`"  # a file without it is not ours to change
HOOK_SECONDS = 30
Env = Mapping[str, str]


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    status: Status
    text: str


@dataclass(frozen=True)
class Registered:
    """One of our hooks in a host's settings, and its position there."""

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
    name: ClassVar[str]  # as typed after `tersely init`, and of the host's program
    title: ClassVar[str]
    tested: ClassVar[tuple[str, ...]]  # versions
    project_folder: ClassVar[str]
    hook_file: ClassVar[str]  # the file in the user's folder that starts the hook
    events: ClassVar[tuple[str, ...]] = ()  # that get a command hook in that file
    scripts: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # each plugin's path, and its parts in setup/files
    settings_have_comments: ClassVar[bool] = False
    policy_file: ClassVar[str] = ""  # the one of `files` that allows recalls

    @abstractmethod
    def user_folder(self, env: Env) -> Path: ...

    @abstractmethod
    def read(self, request: Request) -> Sequence[Event]:
        """What the request means. Usually that is one event, and none if it is of no concern to us."""

    @abstractmethod
    def reply(self, request: Request, answer: Answer) -> Json: ...

    @abstractmethod
    def findings(self, site: Site, hooks: list[Registered], *, ageing: bool) -> Iterator[Finding]:
        """What this host will and won't get, as it is set up."""

    def refusal(self, request: Request) -> Json:
        """A reply that is due whatever state our settings and store are in."""
        return {}

    def is_proxied(self, env: Env) -> bool:
        """Whether our proxy sees this host's results, so that the hook must leave them alone."""
        return False

    def in_markers(self, program: str) -> str:
        return program

    def settings_file(self, site: Site) -> Path | None:
        return site.folder / self.hook_file if self.events else None

    def entry(self, event: str, argv: list[str]) -> Json:
        """The command hook for one of `events`."""
        raise NotImplementedError

    def sample(self, sample: Sample) -> Json:
        """The payload that the command hook would get."""
        raise NotImplementedError

    def files(self, site: Site) -> dict[str, str]:
        """More files of our own, by their path in the host's folder."""
        return {}

    def allow_rules(self, site: Site) -> list[str]:
        """Entries for `permissions.allow` in the settings, which let the agent recall without a prompt."""
        return []

    def settings(self, *paths: Path) -> Json:
        """The top-level keys of some JSON or TOML files, the later over the earlier."""
        merged: Json = {}
        for path in paths:
            text = read_text(path)
            try:
                merged |= tomllib.loads(text) if path.suffix == ".toml" else jsontext.parse(text, comments=True)
            except ValueError:  # missing, or the host's to complain about
                continue
        return merged


def starts_hook(text: str, host: str) -> bool:
    """Whether a command, or a file of them, holds the one that `init` writes."""
    return bool(re.search(rf"import tersely\.hosts\.start\W+{host}\b", text))


def user_home(env: Env) -> Path:
    return Path(env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())


def read_text(path: Path) -> str:
    """A host's own file, for a look inside. One that can't be read is empty."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def last_rows(path: str, size: int) -> list[bytes]:
    """The whole rows in the last `size` bytes of a transcript, newest first."""
    with open(path, "rb") as file:
        start = file.seek(max(0, Path(path).stat().st_size - size))
        rows = file.read().split(b"\n")[:-1]
    return (rows[1:] if start else rows)[::-1]


def agent_of(request: Request, *, project: str | None = None, transcript: str | None = None) -> Agent:
    """The agent in a command hook's payload. Claude Code, Codex and Gemini CLI use the same field names."""
    fields = request.fields
    cwd = fields.get("cwd") or request.cwd
    return Agent(
        session=fields["session_id"],
        cwd=cwd,
        project=project or cwd,
        subagent=fields.get("agent_id") or "",
        transcript=transcript or "",
    )


def specific_output(event: str, notice: str, **fields: object) -> Json:
    """A command hook's reply."""
    if notice:
        fields["additionalContext"] = notice
    return {"hookSpecificOutput": {"hookEventName": event, **fields}} if fields else {}


def text_of(content: Any) -> str | None:
    """A result that is a string or a list of text parts, as one text. None if it holds anything else."""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(part["text"] for part in content)
    return None


def ageing_finding(ageing: bool, when: str) -> Finding:
    if ageing:
        return Finding(Status.OK, f"old results are aged {when}")
    return Finding(Status.OK, f"the `age` setting is 0; otherwise old results would be aged {when}")
