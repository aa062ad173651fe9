"""The records that every agent's log is read into, whatever its format."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from itertools import chain

from tersely.messages.parts import Call
from tersely.store.events import Usage


@dataclass(frozen=True)
class Step:
    """One call of a tool, with its result."""

    call: Call
    text: str  # as the model read it
    is_error: bool = False
    exit_code: int | None = None  # where the record has it apart from the text


@dataclass
class ModelCall:
    """One request to the model: the text that came in before it, the model's reply, and the tools that then ran."""

    id: str = ""  # from the provider or the host; empty if none was recorded
    time: float | None = None  # in seconds since 1970
    model: str = ""
    usage: Usage | None = None
    cache_ttl: float | None = None  # seconds that its prompt cache entry lives, if that was recorded
    input_texts: list[str] = field(default_factory=list)  # written by the user or the host since the previous call
    starts_turn: bool = False  # the user has typed something since the previous call
    compacted_before: bool = False  # the host dropped the history just before this call
    thinking: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    is_copy: bool = False  # a forked or resumed session repeats this call from a run that was already read

    def set_usage(self, usage: Usage) -> None:
        """Set the call's token usage, unless it has no input: hosts record zeros when the provider reported nothing."""
        if usage.input:
            self.usage = usage

    def reply_texts(self) -> list[str]:
        """Return everything that the model wrote: its thinking, its text and the arguments of its tool calls."""
        tool_arguments = [step.call.text for step in self.steps]
        return self.thinking + self.text + tool_arguments

    def content_hash(self) -> str | None:
        """Return a hash by which to recognise copies of this call in other transcripts, or None if it has no id."""
        if not self.id:
            return None
        arguments = [step.call.arguments for step in self.steps]
        input_tokens = self.usage.input if self.usage else None
        content = (self.id, self.text, arguments, input_tokens)
        return hashlib.blake2b(ascii(content).encode(), digest_size=10).hexdigest()


@dataclass
class Run:
    """All the model calls of one agent. A subagent's are a run of their own."""

    id: str
    host: str = ""  # a key of routes.ROUTES; empty for an agent's own loop
    project: str = ""  # the folder that it worked in
    task: str = ""
    calls: list[ModelCall] = field(default_factory=list)

    @property
    def steps(self) -> list[Step]:
        """Return the steps of all the model calls, in order."""
        return list(chain.from_iterable(call.steps for call in self.calls))
