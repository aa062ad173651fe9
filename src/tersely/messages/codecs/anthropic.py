"""Anthropic's Messages API: a role and a list of blocks. Other APIs' plain messages have that shape too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Drop, Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Text, Thinking


class Anthropic:
    def can_decode(self, message: Json) -> bool:
        """Accept every message: this codec is tried last, as the fallback."""
        return True

    def decode(self, message: Json) -> Message:
        """Decode each content block into a typed part. Content that is a plain string becomes one `Text`."""
        content = message.get("content")
        from_model = message.get("role") == "assistant"
        if not isinstance(content, list):
            return Message(from_model, (Text(base.text_of(content)),))
        return Message(from_model, tuple(_decode_block(block) for block in content))

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """Return a copy of the message with the edits, keyed by block index, applied. None if no block is left."""
        blocks = []
        for index, block in enumerate(message["content"]):
            edit = edits.get(index)
            fields = base.as_dict(block)
            if isinstance(edit, NewText):
                blocks.append({**fields, "content": base.with_text(fields.get("content"), edit.text)})
            elif isinstance(edit, Note):
                blocks.append(base.note_block("text", edit.text, result=fields, content=fields.get("content")))
            elif not isinstance(edit, Drop):
                blocks.append(block)
        return {**message, "content": blocks} if blocks else None


def _decode_block(block: Any) -> Part:
    """Convert one block of a message's content to a typed part."""
    fields = base.as_dict(block)
    kind = fields.get("type")
    if base.is_text(fields):
        return Text(fields["text"])
    if kind == "tool_use":
        return Call(str(fields.get("id")), str(fields.get("name")), base.arguments_of(fields.get("input")))
    if kind == "tool_result":
        return base.result_of(fields.get("tool_use_id"), fields.get("content"), is_error=bool(fields.get("is_error")))
    if kind in ("thinking", "redacted_thinking"):
        signature = fields.get("signature") or fields.get("data")  # a redacted block has only `data`
        return Thinking(str(fields.get("thinking") or ""), str(signature or ""))
    return Opaque(str(kind))
