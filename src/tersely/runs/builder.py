"""Builds a run from the events that a format finds in a record."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tersely.messages.parts import Call
from tersely.runs.records import ModelCall, Run, Step
from tersely.store.events import Usage

# What reading a row raises when the row doesn't have the shape that its format promises.
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def text_of(content: Any) -> str:
    """The words in a message's content: a string, a block or a list of blocks. Images have none."""
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("thinking"))
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("content is not text")


def as_object(value: Any) -> dict[str, Any]:
    """The JSON object that `value` is or spells, or else an empty one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class _Waiting:
    call: Call
    made_by: ModelCall


class Transcript:
    """Groups events into model calls, and pairs each result with its tool call. One with no result is left out."""

    def __init__(self, name: str, host: str, skip: Callable[[], None]) -> None:
        self.run = Run(name, host)
        self.time: float | None = None  # of the row that is being read
        self.model = ""  # the latest that the record named
        self.last_total: object = None  # for a format whose usage is a running total
        self._skip = skip
        self._next = ModelCall()  # gathers what the model is told before its next call
        self._replying = False  # whether the latest call may still be writing
        self._waiting: dict[object, _Waiting] = {}

    def parts(self, add: Callable[[Any, Transcript], None], rows: list[Any]) -> None:
        """Pass each row to a format's `add`. One that can't be read is skipped, and costs none of the others."""
        if not isinstance(rows, list):
            raise TypeError("not a list")
        for row in rows:
            try:
                add(row, self)
            except _MISSHAPEN:
                self._skip()

    def context(self, content: Any) -> None:
        """Add text that the host put into the context."""
        if text := text_of(content):
            self._next.told.append(text)
            self._replying = False

    def user(self, content: Any) -> None:
        """Add text that a person typed. The first is the run's task."""
        self.run.task = self.run.task or text_of(content)
        self.context(content)
        self._next.starts_turn = True

    def compact(self, summary: Any = None) -> None:
        """Note that the host dropped the history, and put this summary in its place."""
        self._next = ModelCall(compacted_before=True, starts_turn=self._next.starts_turn)
        self._replying = False
        self.context(summary)

    def reply(self, id: Any = None) -> ModelCall:
        """Start a model call, unless the latest one has this id. Returns the call."""
        calls = self.run.calls
        continues_latest = id and calls and calls[-1].id == str(id)
        if not continues_latest:
            self._next.id = str(id or "")
            self._next.time = self.time
            self._next.model = self.model
            calls.append(self._next)
            self._next = ModelCall()
        self._replying = True
        return calls[-1]

    def replying(self) -> ModelCall:
        """The model call that is being written. After a result or a message, that is a new one."""
        return self.run.calls[-1] if self._replying else self.reply()

    def used(self, usage: Usage | None) -> None:
        """Set the usage of the latest call. Zeros are ignored, as hosts record those where the provider gave none."""
        if usage and usage.input:
            self.run.calls[-1].usage = usage

    def agent(self, content: Any) -> None:
        """Add words that the model wrote."""
        if text := text_of(content):
            self.replying().text.append(text)

    def think(self, content: Any) -> None:
        """Add the model's thinking."""
        if text := text_of(content):
            self.replying().thinking.append(text)

    def call(self, key: object, tool: Any, arguments: Any) -> None:
        """Add a tool call, which then waits for the result with the same key."""
        fields = as_object(arguments)
        has_no_arguments = arguments in (None, "", "{}", {})
        if not fields and not has_no_arguments:  # a free-form tool takes plain text
            fields = {"input": text_of(arguments)}
        self._waiting[key] = _Waiting(Call(str(key), text_of(tool), fields), self.replying())

    def shell(self, key: object, command: Any) -> None:
        """Add a call of the shell, for a format that records the command alone."""
        self.call(key, "bash", {"command": text_of(command)})

    def waits_for(self, key: object) -> bool:
        """Whether a tool call with this key has had no result yet."""
        return key in self._waiting

    def result(self, key: object, content: Any, *, is_error: Any = False, exit_code: Any = None) -> None:
        """Add the result of a tool call. Raises KeyError if none waits with this key."""
        text = text_of(content)
        code = None if exit_code in (None, "") else int(exit_code)
        waiting = self._waiting.pop(key)
        waiting.made_by.steps.append(Step(waiting.call, text, bool(is_error or code), code))
        self._replying = False
