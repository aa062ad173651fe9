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
        """Whether the message has a list of `parts`."""
        return isinstance(message.get("parts"), list)

    def decode(self, message: Json) -> Message:
        """One typed part for each of the message's own."""
        return Message(message.get("role") == "model", tuple(map(_part, message["parts"])))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """A copy of the message with its parts edited. None if all were dropped. One with a note is the user's."""
        parts = []
        for number, part in enumerate(message["parts"]):
            edit = edits.get(number)
            if isinstance(edit, NewText):
                parts.append(_with_text(base.as_dict(part), edit.text))
            elif isinstance(edit, Note):
                parts.append({"text": edit.text})
            elif edit is None:
                parts.append(part)
        if any(isinstance(edit, Note) for edit in edits.values()):
            return {**message, "role": "user", "parts": parts}
        return {**message, "parts": parts} if parts else None


def _key(part: Json, spellings: tuple[str, ...]) -> str | None:
    """The spelling of a key that this part uses, or None if it has no such key."""
    return next((key for key in spellings if part.get(key)), None)


def _part(item: Any) -> Part:
    """The typed part for one of a message's `parts`."""
    part = base.as_dict(item)
    if key := _key(part, _CALL):
        call = base.as_dict(part[key])
        return Call(_call_id(call), str(call.get("name")), base.arguments_of(call.get("args")))
    if key := _key(part, _RESPONSE):
        return _result(base.as_dict(part[key]))
    if isinstance(part.get("text"), str):
        return Thinking(part["text"]) if part.get("thought") else Text(part["text"])
    return Opaque(next(iter(part), ""))


def _call_id(call_or_answer: Json) -> str:
    """The call's id, or else the tool's name. Calls of one name are then told apart by their order."""
    return str(call_or_answer.get("id") or call_or_answer.get("name"))


def _result(answer: Json) -> Result:
    """The typed result for a function's response."""
    response = base.as_dict(answer.get("response"))
    field = _text_field(response)
    text = response[field] if field else json.dumps(response, ensure_ascii=False, default=str)
    return Result(_call_id(answer), text, is_error="error" in response, has_media=bool(answer.get("parts")))


def _text_field(response: Json) -> str | None:
    """The key of a response that is nothing but one text. Any other response is read as JSON."""
    key = next(iter(response), "")
    return key if len(response) == 1 and isinstance(response[key], str) else None


def _with_text(part: Json, text: str) -> Json:
    """A copy of a function's response whose content is this text alone."""
    key = _key(part, _RESPONSE) or _RESPONSE[0]
    answer = base.as_dict(part[key])
    response = base.as_dict(answer.get("response"))
    usual_field = "error" if "error" in response else "output"
    field = _text_field(response) or usual_field
    return {**part, key: {**answer, "response": {field: text}}}
