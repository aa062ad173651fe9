"""The one shape that every recorded run is read into."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

SHELL = "shell"

# What reading a row raises when the row doesn't have the shape that its format promises.
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Step:
    tool: str  # SHELL, or the agent's own name for any other tool
    thought: str  # what was said since the step before, by the agent or to it
    command: str  # empty for a poll; another tool's arguments, as JSON
    output: str  # as the model read it, less the agent's wrapping
    exit_code: int | None = None
    compacted_before: bool = False


@dataclass(frozen=True)
class Run:
    id: str
    task: str
    prefix: str  # all that the context held before the first step
    steps: list[Step]


def text_of(content: Any) -> str:
    """The words in a message's content: a string, a block or a list of blocks. Images have none."""
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("thinking"))
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("content is not text")


class Transcript:
    """Builds a run from events, pairing each result with its call. A call that got no result is left out."""

    def __init__(self, name: str, skip: Callable[[], None]) -> None:
        self.name = name
        self._skip = skip
        self.task = ""
        self.steps: list[Step] = []
        self.nested: list[dict[str, Any]] = []  # calls made inside a call that has no result yet
        self._prefix: list[str] = []
        self._said: list[str] = []
        self._calls: dict[object, Step] = {}
        self._started = self._compacted = False

    def parts(self, add: Callable[[Any, Transcript], None], rows: list[Any]) -> None:
        """Add each row. One that can't be read is skipped, and costs none of the others."""
        if not isinstance(rows, list):
            raise TypeError("not a list")
        for row in rows:
            try:
                add(row, self)
            except _MISSHAPEN:
                self._skip()

    def context(self, content: Any) -> None:
        """Text that the host put into the context."""
        if text := text_of(content):
            (self._said if self._started else self._prefix).append(text)

    def user(self, content: Any) -> None:
        self.task = self.task or text_of(content)
        self.context(content)

    def agent(self, content: Any) -> None:
        self._started = True
        self.context(content)

    def compact(self, summary: Any = None) -> None:
        self._compacted, self._said = True, []
        self.context(summary)

    def call(self, key: object, tool: str, arguments: Any) -> None:
        command = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        self._calls[key] = Step(text_of(tool), "\n".join(self._said), command, "")
        self._started, self._said = True, []

    def waiting(self, key: object) -> str | None:
        """The tool of the call that has this key and no result yet."""
        return self._calls[key].tool if key in self._calls else None

    def result(self, key: object, content: Any, exit_code: Any = None) -> None:
        """Raises KeyError if there was no such call."""
        output, call = text_of(content), self._calls.pop(key)
        code = int(exit_code) if call.tool == SHELL and exit_code not in (None, "") else None
        self.steps.append(replace(call, output=output, exit_code=code, compacted_before=self._compacted))
        self._compacted = False

    def step(self, tool: str, arguments: Any, content: Any, exit_code: Any = None) -> None:
        self.call(self, tool, arguments)
        self.result(self, content, exit_code)

    def run(self) -> Run:
        return Run(self.name, self.task, "\n".join(self._prefix), self.steps)
