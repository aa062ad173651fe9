"""What a host's payload means, in the terms that the hook acts on."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, Protocol

    from tersely import Observation

    Json = dict[str, Any]
    Kind = Literal["prompt", "compaction", "tool", "end"]

    class Host(Protocol):
        """A module that translates for one host."""

        FOLDER: str  # the host's folder in a project
        HOOKS: str  # the file in the user's folder that registers the hook
        POINTERS: bool  # whether the host names each agent and signals each compaction

        def user_folder(self) -> str: ...
        def read(self, payload: Json) -> Event | None: ...
        def reply(self, payload: Json, replacement: str | None, notice: str) -> Json: ...


HOSTS = ("claude", "codex", "gemini", "opencode")
_SHORT = 200  # characters; a marker takes most of what less could save
_LARGEST_FILE = 16_000_000


class Result:
    """A shell command's result. The host's own words, `head` and `tail`, go back around a replacement."""

    def __init__(self, command: str, output: str, exit_code: int | None = None) -> None:
        self.command, self.output, self.exit_code = command, output, exit_code
        self.head = self.tail = ""
        self.status = ""  # the part of them that gives the exit status
        self.baseline: str | None = None  # what the host would show, where that is less than the output
        self.fits: Callable[[str], bool] = lambda replacement: True

    @property
    def trivial(self) -> bool:
        return len(self.output) < _SHORT and not self.recalls

    @property
    def recalls(self) -> bool:
        return "tersely" in self.command and " show " in self.command

    def leave(self) -> Result:
        """Mark the result as one that the host can't take a replacement for."""
        self.fits = lambda replacement: False
        return self

    def widen(self, path: str, shown: str) -> None:
        """Take the whole output from the file in which the host saved it, if it is there and not huge."""
        self.output = shown
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
            self.leave()
            return
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            self.output, self.baseline = file.read(), shown


class Event:
    def __init__(self, kind: Kind, payload: Json) -> None:
        self.kind = kind
        self.agent = f"{payload['session_id']}:{payload.get('agent_id') or ''}"
        self.cwd = self.project = str(payload.get("cwd") or os.getcwd())
        self.text = str(payload.get("prompt", ""))  # or what another tool put into the context
        self.result: Result | None = None
        self.written: list[str] = []


def in_markers(host: str, program: str) -> str:
    """Gemini asks the user before it runs a path that it read in an output. Off the PATH, the hook answers a recall."""
    return "tersely" if host == "gemini" else program


def answered(seen: Observation, output: str) -> bool:
    """Whether the session answered a recall that the agent's shell could not, so that the shell's status is void."""
    return seen.program == "tersely" and bool(seen.id) and output.strip() not in seen.text


def host_module(name: str) -> Host:
    module: Host = __import__(f"tersely.hosts.hooks.host_{name}", fromlist=["read"])
    return module


def read_common(payload: Json, kinds: dict[str, Kind]) -> Event | None:
    """All four hosts are spoken to in the field names of Claude Code's hooks."""
    kind = kinds.get(payload.get("hook_event_name", ""))
    return Event(kind, payload) if kind else None


def strings(value: object) -> str:
    """The text in a tool's arguments or response."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(strings, value)))
    return value if isinstance(value, str) else ""


def with_notice(text: str, notice: str) -> str:
    return f"{text}\n\n{notice}" if notice else text


def specific_output(event: str, notice: str, **fields: object) -> Json:
    if notice:
        fields["additionalContext"] = notice
    return {"hookSpecificOutput": {"hookEventName": event, **fields}} if fields else {}


def read_text(path: str) -> str:
    """A host's own file, for a look inside. One that is missing is empty."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
