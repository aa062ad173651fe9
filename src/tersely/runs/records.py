"""The one shape that every recorded run is read into."""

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
    """One request to the model: what came in before it, what the model wrote, and the tools that then ran."""

    id: str = ""  # the provider's or the host's
    time: float | None = None  # in seconds
    model: str = ""
    usage: Usage | None = None
    cache_ttl: float | None = None  # where the record says how long its cache entry lives
    told: list[str] = field(default_factory=list)  # by a person or by the host, since the call before
    starts_turn: bool = False  # a person has spoken since the call before
    compacted_before: bool = False
    thinking: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    copied: bool = False  # a fork or a resumed session repeats it from a run that was already read

    def identity(self) -> str | None:
        """A hash that a copy of this call in another transcript has too. None if the record has no id."""
        if not self.id:
            return None
        arguments = [step.call.arguments for step in self.steps]
        input_tokens = self.usage.input if self.usage else None
        facts = (self.id, self.text, arguments, input_tokens)
        return hashlib.blake2b(ascii(facts).encode(), digest_size=10).hexdigest()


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
        """The steps of all calls, in order."""
        return list(chain.from_iterable(call.steps for call in self.calls))
