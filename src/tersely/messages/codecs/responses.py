"""OpenAI's Responses API, where each item of the input is one part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Thinking

_CALLS = ("function_call", "custom_tool_call")
# The built-in tools, each with the key that holds its arguments.
_BUILT_IN = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}
_OUTPUTS = tuple(f"{kind}_output" for kind in (*_CALLS, *_BUILT_IN))


class Responses:
    def reads(self, message: Json) -> bool:
        """Whether it is an item with a type and no role. Those with a role look like Anthropic's messages."""
        return "type" in message and "role" not in message

    def decode(self, message: Json) -> Message:
        """The item as a message of one part."""
        kind = str(message["type"])
        part = _part(message, kind)
        from_model = kind == "reasoning" or kind.endswith("_call")
        return Message(from_model, (part,))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """A copy of a result with other text, a user's message in its place, or None for an item that is dropped."""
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


def _part(item: Json, kind: str) -> Part:
    """The typed part for an item of this type."""
    call_id = str(item.get("call_id") or item.get("id"))
    if kind in _CALLS:
        arguments = base.arguments_of(item.get("arguments", item.get("input")))
        return Call(call_id, str(item.get("name")), arguments)
    if kind in _BUILT_IN:
        return _built_in_call(call_id, kind, base.as_dict(item.get(_BUILT_IN[kind])))
    if kind == "shell_call_output":
        return _shell_result(call_id, item.get("output"))
    if kind in _OUTPUTS:
        return base.result_of(call_id, item.get("output"), is_error=item.get("status") == "failed")
    return Thinking() if kind == "reasoning" else Opaque(kind)


def _built_in_call(call_id: str, kind: str, arguments: Json) -> Call:
    """The call of a built-in tool, which is named after its type. Several commands become the lines of one."""
    commands = arguments.get("commands")
    if isinstance(commands, list):
        arguments = {"command": "\n".join(map(str, commands))}
    return Call(call_id, kind.removesuffix("_call"), arguments)


def _shell_result(call_id: str, output: Any) -> Result:
    """The built-in shell's answer as one result: both streams of each command, and whether any failed."""
    if not isinstance(output, list):
        return base.result_of(call_id, output)
    runs = [base.as_dict(run) for run in output]
    streams = []
    for run in runs:
        streams += [{"type": "text", "text": run[name]} for name in ("stdout", "stderr") if run.get(name)]
    failed = any(base.as_dict(run.get("outcome")).get("exit_code") != 0 for run in runs)
    return Result(call_id, base.text_of(streams), is_error=failed)


def _with_shell_text(output: Any, text: str) -> Any:
    """The built-in shell's answer with other text. It all stands under the first command; each keeps its outcome."""
    if not isinstance(output, list):
        return text
    runs = [{**base.as_dict(run), "stdout": "", "stderr": ""} for run in output]
    if runs:
        runs[0]["stdout"] = text
    return runs
