"""A host's request, the host-independent events that it is translated into, and the answer to them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tersely.messages.parts import Call, Json
from tersely.messages.tools import unwrap
from tersely.store.events import Usage

_LARGEST_FILE = 16_000_000  # bytes


@dataclass(frozen=True)
class HookRequest:
    """One call of the hook. The resident serves many hosts at once, so it brings its own folder and environment."""

    host: str
    options: Sequence[str]
    payload: bytes
    env: Mapping[str, str]
    cwd: str

    @cached_property
    def fields(self) -> Json:
        """The payload, parsed."""
        fields: Json = json.loads(self.payload.decode("utf-8-sig", "replace"))
        return fields


@dataclass(frozen=True)
class Agent:
    """The agent or subagent that an event is about."""

    session: str
    cwd: str
    project: str
    subagent: str = ""
    transcript: str = ""


@dataclass(frozen=True)
class ModelCall:
    model: str
    usage: Usage


@dataclass(kw_only=True)
class Event:
    agent: Agent
    in_step: bool = True  # False where the context may have lost text unseen, as when the user rewinds
    model_calls: list[ModelCall] = field(default_factory=list)  # since the last event


@dataclass(kw_only=True)
class Prompt(Event):
    text: str


@dataclass(kw_only=True)
class Compaction(Event):
    """The host has taken text out of the context."""


@dataclass(kw_only=True)
class End(Event):
    """The agent's task is over."""


def accept_any(replacement: str) -> bool:
    """Return True: the host can show any replacement for this result."""
    return True


def accept_none(replacement: str) -> bool:
    """Return False: the host can show no replacement for this result."""
    return False


@dataclass(kw_only=True)
class ToolResult(Event):
    """A result on its way to the model. `text` is in the frame that messages/tools.toml gives for the tool."""

    call: Call
    text: str
    is_error: bool = False
    exit_code: int | None = None
    baseline: str | None = None  # what the host would show, where that is less than `text`
    fits: Callable[[str], bool] = accept_any  # whether the host can take a given replacement

    def forbid_replacement(self) -> None:
        """Mark the result as one that must reach the model unchanged."""
        self.fits = accept_none

    def load_saved_output(self, path: str, *, preview: str) -> None:
        """Set `text` to the whole output that the host saved at `path`, and `baseline` to the `preview` that it shows.

        If the file is missing or huge, the preview is the text, and can't be replaced.
        """
        file = Path(path)
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            self.text = preview
            self.forbid_replacement()
            return
        whole = file.read_bytes().decode(errors="replace")
        frame = unwrap(self.call, preview)
        self.text = frame.wrap(whole)
        self.baseline = preview


@dataclass(kw_only=True)
class History(Event):
    """The conversation as Anthropic messages, just before a model call. `idle` and `cache_ttl` are in seconds."""

    messages: list[Json]
    model: str | None = None
    idle: float | None = None
    cache_ttl: float | None = None
    cold_only: bool = False


@dataclass(frozen=True)
class Answer:
    """The outcome of handling an event. A host's `reply` translates it into that host's format."""

    replacement: str | None = None
    notice: str = ""  # something that the agent must be told
    ageing: bool = False  # whether the setting is on, so that a plugin knows to send the history
    digests: Mapping[str, str] = field(default_factory=dict)  # by call id
    folded: Sequence[str] = ()  # the calls that go altogether; their digests become plain text
    dropped_thinking: Sequence[str] = ()  # the signatures of the blocks that the digests invalidate


def with_notice(text: str, notice: str) -> str:
    """Return a result's text, with the notice below it if there is one."""
    return f"{text}\n\n{notice}" if notice else text
