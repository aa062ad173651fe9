"""OpenAI's Chat Completions API, with the keys in which LiteLLM and OpenRouter carry Anthropic's thinking."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Text, Thinking

_SIGNED = ("thinking_blocks", "reasoning_details")
_REASONING = (*_SIGNED, "reasoning_content", "reasoning")
# The numbers of the parts. A tool's message is one result; a reply is its thinking, its text, and then its calls.
_RESULT = 0
_THINKING = 0
_FIRST_CALL = 2


class Chat:
    def reads(self, message: Json) -> bool:
        """Whether it is a tool's message, or a reply with calls or signed thinking."""
        return message.get("role") == "tool" or any(message.get(key) for key in ("tool_calls", *_SIGNED))

    def decode(self, message: Json) -> Message:
        """A tool's message as one result, or a reply as its thinking, its text and its calls."""
        content = message.get("content")
        if message.get("role") == "tool":
            return Message(from_model=False, parts=(base.result_of(message.get("tool_call_id"), content),))
        calls = map(_call, message.get("tool_calls") or ())
        return Message(from_model=True, parts=(_thinking(message), Text(base.text_of(content)), *calls))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """A copy of a result or a reply with its edits made. None if nothing is left of it."""
        content = message.get("content")
        match edits.get(_RESULT):
            case NewText(text):
                return {**message, "content": base.with_text(content, text)}
            case Note(text):
                block = base.note_block("text", text, message, content)
                return {"role": "user", "content": [block] if base.cache_marks(block) else text}
        return _reply_without(message, dropped=edits.keys())


def _reply_without(message: Json, dropped: Container[int]) -> Json | None:
    """A copy of a reply without the parts of these numbers. None if it is left with neither text nor calls."""
    reply = _without_thinking(message) if _THINKING in dropped else dict(message)
    calls = reply.pop("tool_calls", None) or ()
    kept = [call for number, call in enumerate(calls, _FIRST_CALL) if number not in dropped]
    if kept:
        reply["tool_calls"] = kept
    return reply if kept or reply.get("content") else None


def _call(item: Any) -> Call:
    """The typed call for one entry of `tool_calls`, be it a function or a custom tool."""
    fields = base.as_dict(item)
    function = base.as_dict(fields.get("function") or fields.get("custom"))
    arguments = base.arguments_of(function.get("arguments", function.get("input")))
    return Call(str(fields.get("id")), str(function.get("name")), arguments)


def _thinking(message: Json) -> Thinking:
    """A reply's reasoning as one part, with the signatures of all of its Anthropic blocks joined."""
    blocks: list[Json] = []
    for key in _SIGNED:
        blocks += map(base.as_dict, message.get(key) or ())
    anthropic = [block for block in blocks if str(block.get("format", "anthropic")).startswith("anthropic")]
    signature = "".join(str(block.get("signature") or block.get("data") or "") for block in anthropic)
    return Thinking(str(message.get("reasoning_content") or ""), signature)


def _without_thinking(message: Json) -> Json:
    """A copy of a reply without any key that holds reasoning."""
    reply = {key: value for key, value in message.items() if key not in _REASONING}
    if isinstance(reply.get("provider_specific_fields"), dict):  # LiteLLM keeps a second copy there
        reply["provider_specific_fields"] = _without_thinking(reply["provider_specific_fields"])
    return reply
