"""The interface of a codec, the edits that it can apply, and helpers that the codecs share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tersely.messages.parts import Json, Message, Result

_BREAKPOINT_KEYS = ("cache_control", "prompt_cache_breakpoint")
_TEXT_TYPES = ("text", "input_text", "output_text")


@dataclass(frozen=True)
class NewText:
    """Replace a tool result's text. Its pictures, flags and cache breakpoints stay."""

    text: str


@dataclass(frozen=True)
class Note:
    """Replace a tool result by a plain text block, because its call is being dropped."""

    text: str


@dataclass(frozen=True)
class Drop:
    """Remove a tool call or a thinking block."""


Edit = NewText | Note | Drop


class Codec(Protocol):
    def can_decode(self, message: Json) -> bool:
        """Return whether the message is in this API's format."""

    def decode(self, message: Json) -> Message:
        """Convert the message to typed parts, in order."""

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """Return a shallow copy of the message with edits applied, or None if nothing is left of it.

        Each edit's key is the index of the part to change, among the parts that `decode` returns.
        """


def as_dict(value: Any) -> Json:
    """Return a message or block as a dict. An SDK's pydantic object is converted; anything else gives an empty dict."""
    if isinstance(value, dict):
        return value
    return dict(value.model_dump(exclude_none=True)) if hasattr(value, "model_dump") else {}


def arguments_of(value: Any) -> Json:
    """Return a call's arguments as a dict, parsing them if they are JSON text. Free text becomes `{"input": text}`."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        return parsed
    return {} if value is None else {"input": value}


def is_text(block: Any) -> bool:
    """Return whether a block is a text block of any API."""
    return isinstance(block, dict) and block.get("type") in _TEXT_TYPES and isinstance(block.get("text"), str)


def text_of(content: Any) -> str:
    """Return the text of a message's content, which is a string or a list of blocks. Each block starts a new line."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = [block["text"] for block in map(as_dict, content) if is_text(block)]
    if not texts:
        return ""
    *earlier, last = texts
    with_newlines = [text if text.endswith("\n") else text + "\n" for text in earlier]
    return "".join([*with_newlines, last])


def result_of(call_id: Any, content: Any, *, is_error: bool = False) -> Result:
    """Build a typed tool result from its content, which is a string or a list of blocks."""
    if isinstance(content, list):
        has_media = any(not is_text(block) for block in content)
    else:
        has_media = not isinstance(content, str | None)
    return Result(str(call_id), text_of(content), is_error, has_media)


def breakpoint_fields(*blocks: Any) -> Json:
    """Collect the cache breakpoint fields of these blocks, so that a block which replaces them can keep them."""
    fields: Json = {}
    for block in blocks:
        if isinstance(block, dict):
            fields |= {key: block[key] for key in _BREAKPOINT_KEYS if key in block}
    return fields


def with_text(content: Any, text: str) -> Any:
    """Return a tool result's content with its text replaced. Several text blocks become one; other blocks stay."""
    if not isinstance(content, list):
        return text
    blocks = [as_dict(block) for block in content]
    text_blocks = [block for block in blocks if is_text(block)]
    if not text_blocks:
        return content
    new_content = []
    for block in blocks:
        if block is text_blocks[0]:
            new_content.append({**block, **breakpoint_fields(*text_blocks), "text": text})
        elif not is_text(block):
            new_content.append(block)
    return new_content


def note_block(block_type: str, text: str, result: Json, content: Any) -> Json:
    """Build a text block that replaces a tool result, keeping any cache breakpoint on the result or in its content."""
    inner_blocks = content if isinstance(content, list) else []
    return {"type": block_type, "text": text, **breakpoint_fields(result, *inner_blocks)}
