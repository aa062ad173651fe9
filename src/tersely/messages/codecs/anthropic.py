"""Anthropic's Messages API: a role and a list of blocks. Other APIs' plain messages have that shape too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.messages.codecs import base
from tersely.messages.codecs.base import Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Text, Thinking


class Anthropic:
    def reads(self, message: Json) -> bool:
        """Any message that no other codec reads is taken for this API's."""
        return True

    def decode(self, message: Json) -> Message:
        """One part for each block, or one text for a content that is a string."""
        content = message.get("content")
        parts = tuple(map(part_of, content)) if isinstance(content, list) else (Text(base.text_of(content)),)
        return Message(message.get("role") == "assistant", parts)

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """A copy of the message with its blocks edited. None if all were dropped."""
        blocks = []
        for number, block in enumerate(message["content"]):
            edit = edits.get(number)
            fields = base.as_dict(block)
            if isinstance(edit, NewText):
                blocks.append({**fields, "content": base.with_text(fields.get("content"), edit.text)})
            elif isinstance(edit, Note):
                blocks.append(base.note_block("text", edit.text, fields, fields.get("content")))
            elif edit is None:
                blocks.append(block)
        return {**message, "content": blocks} if blocks else None


def part_of(block: Any) -> Part:
    """The typed part for one block of a message's content."""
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
