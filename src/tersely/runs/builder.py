"""Builds a `Run` from the messages, tool calls and results that a format's reader finds in an agent's log."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tersely.messages.parts import Call
from tersely.runs.records import ModelCall, Run, Step

# What reading a row raises when the row doesn't have the shape that its format promises.
_MALFORMED_ROW_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def text_of(content: Any) -> str:
    """Return the text of a message's content, which may be None, a string, a block or a list of blocks.

    Blocks with no text, such as images, are left out.
    """
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("thinking"))
    if isinstance(content, list):
        texts = [text_of(block) for block in content]
        return "\n".join(text for text in texts if text)
    raise TypeError("content is not text")


def as_object(value: Any) -> dict[str, Any]:
    """Return `value` as a dict, parsing it first if it is a string of JSON. Anything else gives an empty dict."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class _PendingToolCall:
    """A tool call whose result has not been read yet."""

    tool_call: Call
    model_call: ModelCall  # whose reply made it


class RunBuilder:
    """Groups a log's events into the model calls of `run`, and pairs each tool call with its result.

    A tool call that never gets a result is left out.
    """

    def __init__(self, run_id: str, host: str, on_bad_row: Callable[[], None]) -> None:
        self.run = Run(run_id, host)
        self.time: float | None = None  # set by the format; the next model call gets this time
        self.model = ""  # set by the format; the next model call gets this model
        self.last_total_usage: object = None  # kept for a format that logs usage as a running total
        self._on_bad_row = on_bad_row
        self._next_call = ModelCall()  # collects input until the model next replies
        self._is_reply_open = False  # whether more of the model's output belongs to the latest call
        self._pending_tool_calls: dict[object, _PendingToolCall] = {}

    def add_rows(self, add_row: Callable[[Any, RunBuilder], None], rows: list[Any]) -> None:
        """Call `add_row` on each row. A malformed row is reported and skipped, and the others are still read."""
        if not isinstance(rows, list):
            raise TypeError("not a list")
        for row in rows:
            try:
                add_row(row, self)
            except _MALFORMED_ROW_ERRORS:
                self._on_bad_row()

    def add_input_text(self, content: Any) -> None:
        """Add text, such as a system prompt, to the input of the next model call. This ends the model's reply."""
        if text := text_of(content):
            self._next_call.input_texts.append(text)
            self._is_reply_open = False

    def add_user_text(self, content: Any) -> None:
        """Add text that the user typed, which starts a new turn. The first such text is the run's task."""
        if not self.run.task:
            self.run.task = text_of(content)
        self.add_input_text(content)
        self._next_call.starts_turn = True

    def add_compaction(self, summary: Any = None) -> None:
        """Record that the host replaced the history with `summary`. Input that was not sent yet is dropped too."""
        self._next_call = ModelCall(compacted_before=True, starts_turn=self._next_call.starts_turn)
        self._is_reply_open = False
        self.add_input_text(summary)

    def start_call(self, call_id: Any = None) -> ModelCall:
        """Add a new model call to the run, and return it. If the latest call has this id, continue that one."""
        self._is_reply_open = True
        calls = self.run.calls
        if call_id and calls and calls[-1].id == str(call_id):
            return calls[-1]
        call = self._next_call
        call.id = str(call_id or "")
        call.time = self.time
        call.model = self.model
        calls.append(call)
        self._next_call = ModelCall()
        return call

    def continue_or_start_call(self) -> ModelCall:
        """Return the model call whose reply is being read. If input or a result has ended that reply, start a call."""
        if self._is_reply_open:
            return self.run.calls[-1]
        return self.start_call()

    def add_model_text(self, content: Any) -> None:
        """Add text to the model's reply."""
        if text := text_of(content):
            call = self.continue_or_start_call()
            call.text.append(text)

    def add_thinking(self, content: Any) -> None:
        """Add thinking to the model's reply."""
        if text := text_of(content):
            call = self.continue_or_start_call()
            call.thinking.append(text)

    def add_tool_call(self, tool_call_id: object, tool_name: Any, arguments: Any) -> None:
        """Add a tool call to the model's reply. It stays pending until `add_tool_result` is given the same id."""
        named_arguments = as_object(arguments)
        is_empty = arguments in (None, "", "{}", {})
        if not named_arguments and not is_empty:  # a free-form tool takes plain text, not JSON
            named_arguments = {"input": text_of(arguments)}
        tool_call = Call(str(tool_call_id), text_of(tool_name), named_arguments)
        model_call = self.continue_or_start_call()
        self._pending_tool_calls[tool_call_id] = _PendingToolCall(tool_call, model_call)

    def add_shell_call(self, tool_call_id: object, command: Any) -> None:
        """Add a call of the `bash` tool, for a format that logs only the command."""
        self.add_tool_call(tool_call_id, "bash", {"command": text_of(command)})

    def is_pending(self, tool_call_id: object) -> bool:
        """Return whether a tool call with this id is still waiting for its result."""
        return tool_call_id in self._pending_tool_calls

    def add_tool_result(
        self, tool_call_id: object, content: Any, *, is_error: Any = False, exit_code: Any = None
    ) -> None:
        """Pair a result with its pending tool call, and end the model's reply. Raises KeyError for an unknown id."""
        text = text_of(content)
        code = None if exit_code in (None, "") else int(exit_code)
        pending = self._pending_tool_calls.pop(tool_call_id)
        step = Step(pending.tool_call, text, is_error=bool(is_error or code), exit_code=code)
        pending.model_call.steps.append(step)
        self._is_reply_open = False
