"""Gemini's API: a role and a list of parts. Its REST form spells keys in camel case, and its SDK in snake case."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Drop, Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Text, Thinking

_CALL_KEYS = ("functionCall", "function_call")
_RESPONSE_KEYS = ("functionResponse", "function_response")


class Gemini:
    def can_decode(self, message: Json) -> bool:
        """Return whether the message has a list of `parts`."""
        return isinstance(message.get("parts"), list)

    def decode(self, message: Json) -> Message:
        """Convert each of the message's `parts` to a typed part."""
        parts = tuple(_decode_part(part) for part in message["parts"])
        return Message(from_model=message.get("role") == "model", parts=parts)

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """Return a copy of the message with the edits, keyed by part index, applied. None if no part is left."""
        parts = []
        for index, part in enumerate(message["parts"]):
            edit = edits.get(index)
            if isinstance(edit, NewText):
                parts.append(_with_text(base.as_dict(part), edit.text))
            elif isinstance(edit, Note):
                parts.append({"text": edit.text})
            elif not isinstance(edit, Drop):
                parts.append(part)
        if any(isinstance(edit, Note) for edit in edits.values()):  # a note is plain text, so send it as the user's
            return {**message, "role": "user", "parts": parts}
        return {**message, "parts": parts} if parts else None


def _find_key(part: Json, spellings: tuple[str, ...]) -> str | None:
    """Return whichever of these spellings of a key the part uses, or None if it has none of them."""
    return next((key for key in spellings if part.get(key)), None)


def _decode_part(item: Any) -> Part:
    """Convert one of a message's `parts` to a typed part."""
    part = base.as_dict(item)
    call_key = _find_key(part, _CALL_KEYS)
    if call_key:
        call = base.as_dict(part[call_key])
        return Call(_call_id(call), str(call.get("name")), base.arguments_of(call.get("args")))
    response_key = _find_key(part, _RESPONSE_KEYS)
    if response_key:
        return _decode_result(base.as_dict(part[response_key]))
    if isinstance(part.get("text"), str):
        return Thinking(part["text"]) if part.get("thought") else Text(part["text"])
    first_key = next(iter(part), "")  # which names the kind of part, such as "inlineData"
    return Opaque(first_key)


def _call_id(call_or_response: Json) -> str:
    """Return the id of a function call or response. Ids are optional in this API, so fall back to the tool's name."""
    return str(call_or_response.get("id") or call_or_response.get("name"))


def _decode_result(function_response: Json) -> Result:
    """Convert a `functionResponse` to a typed result. Its text is the response's only string, or else its JSON."""
    response = base.as_dict(function_response.get("response"))
    text_key = _only_text_key(response)
    text = response[text_key] if text_key else json.dumps(response, ensure_ascii=False, default=str)
    return Result(
        _call_id(function_response), text, is_error="error" in response, has_media=bool(function_response.get("parts"))
    )


def _only_text_key(response: Json) -> str | None:
    """Return the key of a response that holds just one string, like `{"output": "…"}`, and otherwise None."""
    if len(response) != 1:
        return None
    (key,) = response
    return key if isinstance(response[key], str) else None


def _with_text(part: Json, text: str) -> Json:
    """Return a copy of a `functionResponse` part whose response is only this text, under the same key if it can."""
    key = _find_key(part, _RESPONSE_KEYS) or _RESPONSE_KEYS[0]
    function_response = base.as_dict(part[key])
    response = base.as_dict(function_response.get("response"))
    default_key = "error" if "error" in response else "output"
    text_key = _only_text_key(response) or default_key
    return {**part, key: {**function_response, "response": {text_key: text}}}
