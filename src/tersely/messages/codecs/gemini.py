"""Gemini's API: a role and a list of parts. Its REST form spells keys in camel case, and its SDK in snake case."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Text, Thinking

_CALL = ("functionCall", "function_call")
_RESPONSE = ("functionResponse", "function_response")


class Gemini:
    def reads(self, message: Json) -> bool:
        return isinstance(message.get("parts"), list)

    def decode(self, message: Json) -> Message:
        return Message(message.get("role") == "model", tuple(map(_part, message["parts"])))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        parts = []
        for n, part in enumerate(message["parts"]):
            edit = edits.get(n)
            if isinstance(edit, NewText):
                parts.append(_with_text(base.plain(part), edit.text))
            elif isinstance(edit, Note):
                parts.append({"text": edit.text})
            elif edit is None:
                parts.append(part)
        if any(isinstance(edit, Note) for edit in edits.values()):
            return {**message, "role": "user", "parts": parts}
        return {**message, "parts": parts} if parts else None


def _key(part: Json, spellings: tuple[str, ...]) -> str | None:
    return next((key for key in spellings if part.get(key)), None)


def _part(item: Any) -> Part:
    """A call may have no id. Its result then goes by the tool's name, and calls of one name by their order."""
    part = base.plain(item)
    if key := _key(part, _CALL):
        call = base.plain(part[key])
        return Call(str(call.get("id") or call.get("name")), str(call.get("name")), base.arguments_of(call.get("args")))
    if key := _key(part, _RESPONSE):
        answer = base.plain(part[key])
        response = base.plain(answer.get("response"))
        field = _text_field(response)
        text = response[field] if field else json.dumps(response, ensure_ascii=False, default=str)
        return Result(str(answer.get("id") or answer.get("name")), text, "error" in response, bool(answer.get("parts")))
    if isinstance(part.get("text"), str):
        return Thinking(part["text"]) if part.get("thought") else Text(part["text"])
    return Opaque(next(iter(part), ""))


def _text_field(response: Json) -> str | None:
    """The key of a response that is nothing but one text. Any other response is read as JSON."""
    key = next(iter(response), "")
    return key if len(response) == 1 and isinstance(response[key], str) else None


def _with_text(part: Json, text: str) -> Json:
    key = _key(part, _RESPONSE) or _RESPONSE[0]
    answer = base.plain(part[key])
    response = base.plain(answer.get("response"))
    field = _text_field(response) or ("error" if "error" in response else "output")
    return {**part, key: {**answer, "response": {field: text}}}
