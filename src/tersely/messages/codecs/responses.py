"""OpenAI's Responses API, where each item of the input is one part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Thinking

_CALL_TYPES = ("function_call", "custom_tool_call")
# The built-in tools, each with the key that holds its arguments.
_BUILT_IN_ARGUMENT_KEYS = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}
_OUTPUT_TYPES = tuple(f"{kind}_output" for kind in (*_CALL_TYPES, *_BUILT_IN_ARGUMENT_KEYS))


class Responses:
    def can_decode(self, message: Json) -> bool:
        """Return whether this is an item with a type and no role. Items with a role are left to the Anthropic codec."""
        return "type" in message and "role" not in message

    def decode(self, message: Json) -> Message:
        """Decode an input item into a message with one part."""
        kind = str(message["type"])
        part = _decode_item(message, kind)
        from_model = kind == "reasoning" or kind.endswith("_call")
        return Message(from_model, (part,))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """Return a copy of the item with its edit applied, or None if the edit is to drop it."""
        output: Any = message.get("output")
        match edits[0]:  # an item has only one part
            case NewText(text) if message["type"] == "shell_call_output":
                return {**message, "output": _with_shell_text(output, text)}
            case NewText(text):
                return {**message, "output": base.with_text(output, text)}
            case Note(text):
                block = base.note_block("input_text", text, result=message, content=output)
                return {"type": "message", "role": "user", "content": [block]}
        return None


def _decode_item(item: Json, kind: str) -> Part:
    """Convert an input item, whose `type` is `kind`, to a typed part."""
    call_id = str(item.get("call_id") or item.get("id"))
    if kind in _CALL_TYPES:
        arguments = base.arguments_of(item.get("arguments", item.get("input")))
        return Call(call_id, str(item.get("name")), arguments)
    if kind in _BUILT_IN_ARGUMENT_KEYS:
        arguments_key = _BUILT_IN_ARGUMENT_KEYS[kind]
        return _decode_built_in_call(call_id, kind, base.as_dict(item.get(arguments_key)))
    if kind == "shell_call_output":
        return _decode_shell_result(call_id, item.get("output"))
    if kind in _OUTPUT_TYPES:
        return base.result_of(call_id, item.get("output"), is_error=item.get("status") == "failed")
    return Thinking() if kind == "reasoning" else Opaque(kind)


def _decode_built_in_call(call_id: str, kind: str, arguments: Json) -> Call:
    """Build the call of a built-in tool: a "shell_call" is named "shell", and its commands are joined by newlines."""
    commands = arguments.get("commands")
    if isinstance(commands, list):
        arguments = {"command": "\n".join(map(str, commands))}
    return Call(call_id, kind.removesuffix("_call"), arguments)


def _decode_shell_result(call_id: str, output: Any) -> Result:
    """Combine the built-in shell's stdout and stderr for each command into one result, an error if any failed."""
    if not isinstance(output, list):
        return base.result_of(call_id, output)
    runs = [base.as_dict(run) for run in output]
    text_blocks = []
    for run in runs:
        for stream in ("stdout", "stderr"):
            if run.get(stream):
                text_blocks.append({"type": "text", "text": run[stream]})
    outcomes = [base.as_dict(run.get("outcome")) for run in runs]
    any_failed = any(outcome.get("exit_code") != 0 for outcome in outcomes)
    return Result(call_id, base.text_of(text_blocks), is_error=any_failed)


def _with_shell_text(output: Any, text: str) -> Any:
    """Return the built-in shell's output with all of `text` as the first command's stdout. Exit codes are kept."""
    if not isinstance(output, list):
        return text
    runs = [{**base.as_dict(run), "stdout": "", "stderr": ""} for run in output]
    if runs:
        runs[0]["stdout"] = text
    return runs
