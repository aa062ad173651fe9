"""OpenAI's Chat Completions API, with the keys in which LiteLLM and OpenRouter carry Anthropic's thinking."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Text, Thinking

_SIGNED = ("thinking_blocks", "reasoning_details")
_REASONING = (*_SIGNED, "reasoning_content", "reasoning")
_THINKING, _FIRST_CALL = 0, 2  # a reply's parts are its thinking, its text, and then its calls


class Chat:
    def reads(self, message: Json) -> bool:
        return message.get("role") == "tool" or any(message.get(key) for key in ("tool_calls", *_SIGNED))

    def decode(self, message: Json) -> Message:
        if message.get("role") == "tool":
            return Message(False, (base.result_of(message.get("tool_call_id"), message.get("content")),))
        calls = map(_call, message.get("tool_calls") or ())
        return Message(True, (_thinking(message), Text(base.text_of(message.get("content"))), *calls))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        content = message.get("content")
        match edits.get(0):
            case NewText(text):
                return {**message, "content": base.with_text(content, text)}
            case Note(text):
                block = base.note_block("text", text, message, content)
                return {"role": "user", "content": [block] if base.cache_marks(block) else text}
        reply = _without_thinking(message) if _THINKING in edits else dict(message)
        calls = enumerate(reply.pop("tool_calls", None) or (), _FIRST_CALL)
        if kept := [call for n, call in calls if n not in edits]:
            reply["tool_calls"] = kept
        return reply if kept or content else None


def _call(item: Any) -> Call:
    fields = base.plain(item)
    function = base.plain(fields.get("function") or fields.get("custom"))
    arguments = base.arguments_of(function.get("arguments", function.get("input")))
    return Call(str(fields.get("id")), str(function.get("name")), arguments)


def _thinking(message: Json) -> Thinking:
    blocks = [base.plain(block) for key in _SIGNED for block in message.get(key) or ()]
    anthropic = [block for block in blocks if str(block.get("format", "anthropic")).startswith("anthropic")]
    signature = "".join(str(block.get("signature") or block.get("data") or "") for block in anthropic)
    return Thinking(str(message.get("reasoning_content") or ""), signature)


def _without_thinking(message: Json) -> Json:
    reply = {key: value for key, value in message.items() if key not in _REASONING}
    if isinstance(reply.get("provider_specific_fields"), dict):  # LiteLLM keeps a second copy there
        reply["provider_specific_fields"] = _without_thinking(reply["provider_specific_fields"])
    return reply
