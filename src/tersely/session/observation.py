"""A tool's result on its way in, and what the agent is to read in its place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tersely.messages.parts import Call
from tersely.messages.tools import Tool, Wrapped, describe, unwrap
from tersely.output.compress import Carry
from tersely.output.source import SHELL

MAX_CHARS = 32_000_000
MAX_LINES = 2_500_000


@dataclass(frozen=True)
class Observation:
    """`text` is for the agent. `id` recalls the original; it is None where nothing was stored."""

    text: str
    id: str | None = None
    program: str = field(default="", repr=False)
    notice: str = field(default="", repr=False)  # what the agent has to be told beside the result
    sources: frozenset[str] = field(default=frozenset(), repr=False)  # the keys of the texts that it points to
    dropped: bool = field(default=False, repr=False)  # whether rules removed lines
    diagnosed: bool = field(default=False, repr=False)  # whether it, or an earlier piece of it, shows a failure
    again: bool = field(default=False, repr=False)  # whether the agent was asking again to see everything
    uncovered: int = field(default=0, repr=False)  # characters that no rule accounts for
    carry: Carry | None = field(default=None, repr=False)  # for the next piece of the same output


@dataclass(frozen=True)
class Sighting:
    """A tool result on its way in, with all that its host can tell about it. `Session.observe` explains the options.

    A frame is the header and footer that a host puts around a tool's output; `wrapped` has the text split into those
    and the body.
    """

    call: Call  # its id is empty where the host gives none
    tool: Tool
    text: str  # in the host's frame, as are `baseline`, `limit` and what `fits` is given
    wrapped: Wrapped
    exit_code: int | None = None
    baseline: str | None = None
    limit: int | None = None
    fits: Callable[[str], bool] | None = None
    after: Observation | None = None
    framed: Callable[[str], str] | None = None
    wants_id: bool = False  # even if it stays as it is
    untouched: bool = False  # the model has read it already, so it is only indexed
    inherits: bool = False  # another session's decision will do, as this one may be its fork

    @classmethod
    def of(
        cls, call: Call, text: str, *, is_error: bool = False, exit_code: int | None = None, **options: Any
    ) -> Sighting:
        """Wrap any tool's result for `sight.see`.

        If no exit code is given, it is read from the header or footer that the host put around the text, or is 1 for
        `is_error`.
        """
        wrapped = unwrap(call, text)
        if exit_code is None:
            exit_code = wrapped.exit_code
        if exit_code is None and is_error:
            exit_code = 1
        return cls(call, describe(call), text, wrapped, exit_code, **options)

    @classmethod
    def of_command(cls, call_id: str, command: str, output: str, **options: Any) -> Sighting:
        """Wrap a shell command's plain output, which has no header or footer, for `sight.see`."""
        call = Call(call_id, "shell", {"command": command})
        return cls(call, Tool(SHELL, command, command), output, Wrapped("", output, ""), **options)

    def accepts(self, body: str) -> bool:
        """Return whether the host can take the result with this `body` in place of the original output."""
        return self.fits is None or self.fits(self.wrapped.wrap(body))


def is_too_long(text: str) -> bool:
    """Return whether a result has too many characters or lines to compress, and so passes through unread."""
    if len(text) <= MAX_LINES:  # too short to pass either limit, so its lines need no count
        return False
    return len(text) > MAX_CHARS or max(text.count("\n"), text.count("\r")) > MAX_LINES
