"""OpenAI's Chat Completions API, with the keys in which LiteLLM and OpenRouter carry Anthropic's thinking."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Text, Thinking

_SIGNED_THINKING_KEYS = ("thinking_blocks", "reasoning_details")
_REASONING_KEYS = (*_SIGNED_THINKING_KEYS, "reasoning_content", "reasoning")
# The indexes of the decoded parts. A tool message has one result; a reply has its thinking, its text, then its calls.
_RESULT_INDEX = 0
_THINKING_INDEX = 0
_FIRST_CALL_INDEX = 2


class Chat:
    def can_decode(self, message: Json) -> bool:
        """Return whether this is a tool message, or a reply with tool calls or signed thinking."""
        return message.get("role") == "tool" or any(message.get(key) for key in ("tool_calls", *_SIGNED_THINKING_KEYS))

    def decode(self, message: Json) -> Message:
        """Decode a tool message into one result, or a model's reply into its thinking, its text and its calls."""
        content = message.get("content")
        if message.get("role") == "tool":
            result = base.result_of(message.get("tool_call_id"), content)
            return Message(from_model=False, parts=(result,))
        calls = [_decode_call(call) for call in message.get("tool_calls") or ()]
        return Message(from_model=True, parts=(_decode_thinking(message), Text(base.text_of(content)), *calls))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """Return a copy of a tool message or a reply with the edits applied, or None if nothing is left of it."""
        content = message.get("content")
        match edits.get(_RESULT_INDEX):
            case NewText(text):
                return {**message, "content": base.with_text(content, text)}
            case Note(text):
                block = base.note_block("text", text, result=message, content=content)
                has_breakpoint = bool(base.breakpoint_fields(block))  # which a plain string can't carry
                return {"role": "user", "content": [block] if has_breakpoint else text}
        # Otherwise this is a model's reply, and the only edit to a reply is to drop parts of it.
        return _reply_without(message, dropped=edits.keys())


def _reply_without(message: Json, dropped: Container[int]) -> Json | None:
    """Return a copy of a reply without the parts at these indexes, or None if it has no text or calls left."""
    reply = _without_thinking(message) if _THINKING_INDEX in dropped else dict(message)
    calls = message.get("tool_calls") or ()
    kept_calls = [call for part_index, call in enumerate(calls, start=_FIRST_CALL_INDEX) if part_index not in dropped]
    reply.pop("tool_calls", None)  # with no calls left, the key is omitted rather than empty
    if kept_calls:
        reply["tool_calls"] = kept_calls
    return reply if kept_calls or reply.get("content") else None


def _decode_call(item: Any) -> Call:
    """Convert one entry of `tool_calls`, for a function or a custom tool, to a typed call."""
    fields = base.as_dict(item)
    function = base.as_dict(fields.get("function") or fields.get("custom"))
    arguments = base.arguments_of(function.get("arguments", function.get("input")))
    return Call(str(fields.get("id")), str(function.get("name")), arguments)


def _decode_thinking(message: Json) -> Thinking:
    """Combine a reply's reasoning into one `Thinking`, whose signature joins those of all its Anthropic blocks."""
    signature = ""
    for key in _SIGNED_THINKING_KEYS:
        for block in map(base.as_dict, message.get(key) or ()):
            block_format = str(block.get("format", "anthropic"))  # only OpenRouter's blocks state a format
            if block_format.startswith("anthropic"):
                signature += str(block.get("signature") or block.get("data") or "")  # a redacted one has only `data`
    return Thinking(str(message.get("reasoning_content") or ""), signature)


def _without_thinking(message: Json) -> Json:
    """Return a copy of a reply without the keys that hold reasoning."""
    reply = {key: value for key, value in message.items() if key not in _REASONING_KEYS}
    if isinstance(reply.get("provider_specific_fields"), dict):  # LiteLLM keeps a second copy there
        reply["provider_specific_fields"] = _without_thinking(reply["provider_specific_fields"])
    return reply
