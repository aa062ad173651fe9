"""OpenAI's Responses API, where each item of the input is one part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Result, Thinking

_CALLS = ("function_call", "custom_tool_call")
# The built-in tools, each with the key that holds its arguments.
_BUILT_IN = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}
_OUTPUTS = tuple(f"{kind}_output" for kind in (*_CALLS, *_BUILT_IN))


class Responses:
    def reads(self, message: Json) -> bool:
        return "type" in message and "role" not in message

    def decode(self, message: Json) -> Message:
        kind = str(message["type"])
        call_id = str(message.get("call_id") or message.get("id"))
        if kind in _CALLS:
            arguments = base.arguments_of(message.get("arguments", message.get("input")))
            return Message(True, (Call(call_id, str(message.get("name")), arguments),))
        if kind in _BUILT_IN:
            return Message(True, (_built_in_call(call_id, kind, base.plain(message.get(_BUILT_IN[kind]))),))
        if kind == "shell_call_output":
            return Message(False, (_shell_result(call_id, message.get("output")),))
        if kind in _OUTPUTS:
            failed = message.get("status") == "failed"
            return Message(False, (base.result_of(call_id, message.get("output"), is_error=failed),))
        if kind == "reasoning":
            return Message(True, (Thinking(),))
        return Message(kind.endswith("_call"), (Opaque(kind),))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        output: Any = message.get("output")
        match edits[0]:
            case NewText(text) if message["type"] == "shell_call_output":
                return {**message, "output": _with_shell_text(output, text)}
            case NewText(text):
                return {**message, "output": base.with_text(output, text)}
            case Note(text):
                block = base.note_block("input_text", text, message, output)
                return {"type": "message", "role": "user", "content": [block]}
        return None


def _built_in_call(call_id: str, kind: str, arguments: Json) -> Call:
    if isinstance(commands := arguments.get("commands"), list):
        arguments = {"command": "\n".join(map(str, commands))}
    return Call(call_id, kind.removesuffix("_call"), arguments)


def _shell_result(call_id: str, output: Any) -> Result:
    """The built-in shell answers with the two streams and the outcome of each command."""
    if not isinstance(output, list):
        return base.result_of(call_id, output)
    runs = [base.plain(run) for run in output]
    streams = [{"type": "text", "text": run[key]} for run in runs for key in ("stdout", "stderr") if run.get(key)]
    failed = any(base.plain(run.get("outcome")).get("exit_code") != 0 for run in runs)
    return Result(call_id, base.text_of(streams), failed)


def _with_shell_text(output: Any, text: str) -> Any:
    """All of the text stands in the first command's output, and each command keeps its outcome."""
    if not isinstance(output, list):
        return text
    return [{**base.plain(run), "stdout": "" if n else text, "stderr": ""} for n, run in enumerate(output)]
