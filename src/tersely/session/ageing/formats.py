"""Tool calls and results in OpenAI chat, OpenAI Responses and Anthropic message lists."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_TEXT = ("text", "input_text", "output_text")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_SHELL = re.compile(r"(?i)bash|shell|terminal|exec|command|cmd|^(?:run|z?sh)$")
_CALLS = ("tool_use", "function_call", "custom_tool_call")


class Slot(NamedTuple):
    """Where one result stands: a message, or a block of one."""

    message: int
    block: int | None
    call: str
    text: str
    is_error: bool


class Call(NamedTuple):
    tool: str = ""
    arguments: dict[str, Any] = {}  # noqa: RUF012

    @property
    def command(self) -> str | None:
        """The command line, if the tool is a shell. Editors also have a `command`."""
        typed = next((self.arguments[key] for key in ("command", "cmd", "keystrokes") if key in self.arguments), None)
        if isinstance(typed, list):
            typed = typed[-1] if typed[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, typed))
        return typed if isinstance(typed, str) and _SHELL.search(self.tool) else None

    @property
    def path(self) -> str:
        return str(
            next((self.arguments[key] for key in ("file_path", "filePath", "path") if key in self.arguments), "")
        )


def slots(messages: list[Any]) -> list[Slot]:
    found = []
    for i, message in enumerate(messages):
        if not isinstance(message, dict):  # an SDK's own objects are what the model said
            continue
        content = message.get("content")
        if message.get("role") == "tool":
            found.append(Slot(i, None, str(message.get("tool_call_id")), _text(content), False))
        elif message.get("type") in _OUTPUTS:
            found.append(Slot(i, None, str(message.get("call_id")), _text(message.get("output")), False))
        elif isinstance(content, list):
            for n, block in enumerate(content):
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    call, text = str(block.get("tool_use_id")), _text(block.get("content"))
                    found.append(Slot(i, n, call, text, bool(block.get("is_error"))))
    return found


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT and isinstance(part.get("text"), str)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join([part["text"] for part in content if _is_text(part)])
    return content if isinstance(content, str) else ""


def with_text(message: dict[str, Any], block: int | None, text: str) -> dict[str, Any]:
    """A copy of the message in which one result has other text. All else is shared with the original."""
    if block is not None:
        blocks = message["content"].copy()
        blocks[block] = with_text(blocks[block], None, text)
        return {**message, "content": blocks}
    key = "output" if message.get("type") in _OUTPUTS else "content"
    if isinstance(parts := message[key], str):
        return {**message, key: text}
    first, *others = [n for n, part in enumerate(parts) if _is_text(part)]
    digest = {**parts[first], "text": text}
    for n in others:
        if "cache_control" in parts[n]:
            digest["cache_control"] = parts[n]["cache_control"]
    return {**message, key: [digest if n == first else part for n, part in enumerate(parts) if n not in others]}


def said(message: Any) -> tuple[str, dict[str, Call]]:
    """All the words of a message but its results, and the calls that it makes, by id."""
    words: list[str] = []
    calls: dict[str, Call] = {}
    message = _plain(message)
    if message.get("role") == "tool" or message.get("type") in _OUTPUTS:
        return "", calls
    content = message.get("content")
    blocks = content if isinstance(content, list) else [{"text": content}]
    for item in map(_plain, [*blocks, *(message.get("tool_calls") or ()), message]):
        if (function := _plain(item.get("function") or item.get("custom"))) or item.get("type") in _CALLS:
            function = function or item
            arguments = _arguments(function.get("arguments", function.get("input")))
            calls[str(item.get("call_id") or item.get("id"))] = Call(str(function.get("name", "")), arguments)
            words += _strings(arguments)
        elif isinstance(text := item.get("text"), str):
            words.append(text)
    return "\n".join(words), calls


def _plain(value: Any) -> dict[str, Any]:
    value = value.model_dump() if hasattr(value, "model_dump") else value
    return value if isinstance(value, dict) else {}


def _arguments(value: Any) -> dict[str, Any]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = value
    if not isinstance(parsed, dict):
        return {"input": value}
    inner = next(iter(parsed.values())) if len(parsed) == 1 else None
    return _arguments(inner) if isinstance(inner, str) and inner.startswith('{"') else parsed  # encoded twice


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value
