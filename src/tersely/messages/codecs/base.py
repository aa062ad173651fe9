"""What every codec does, and the pieces that they share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tersely.messages.parts import Json, Message, Result

CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_TEXT_TYPES = ("text", "input_text", "output_text")


@dataclass(frozen=True)
class NewText:
    """A result gets other text. Its pictures, flags and cache marks stay."""

    text: str


@dataclass(frozen=True)
class Note:
    """A result becomes plain text, because its call is dropped."""

    text: str


@dataclass(frozen=True)
class Drop:
    """A call or a thinking block goes."""


Edit = NewText | Note | Drop


class Codec(Protocol):
    def reads(self, message: Json) -> bool:
        """Whether the message has this API's shape."""

    def decode(self, message: Json) -> Message:
        """The message's typed parts, in order."""

    def encode(self, message: Json, edits: Mapping[int, Edit]) -> Json | None:
        """A copy with edits made to the parts of those numbers, or None if nothing is left. All else is shared."""


def as_dict(value: Any) -> Json:
    """A message or block as a dict. An SDK's object is converted, and anything else gives an empty dict."""
    if isinstance(value, dict):
        return value
    return dict(value.model_dump(exclude_none=True)) if hasattr(value, "model_dump") else {}


def arguments_of(value: Any) -> Json:
    """A call's arguments as a dict, even if they came as JSON text. Free text becomes the argument `input`."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        return parsed
    return {} if value is None else {"input": value}


def is_text(block: Any) -> bool:
    """Whether a block is a text block of any API."""
    return isinstance(block, dict) and block.get("type") in _TEXT_TYPES and isinstance(block.get("text"), str)


def text_of(content: Any) -> str:
    """The text of a string or of a list of blocks, with each block starting on a new line."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = [block["text"] for block in map(as_dict, content) if is_text(block)]
    ended = [text if text.endswith("\n") else text + "\n" for text in texts[:-1]]
    return "".join(ended + texts[-1:])


def result_of(call_id: Any, content: Any, *, is_error: bool = False) -> Result:
    """The result whose content is this string or list of blocks."""
    only_text = all(map(is_text, content)) if isinstance(content, list) else isinstance(content, str | None)
    return Result(str(call_id), text_of(content), is_error, has_media=not only_text)


def cache_marks(*blocks: Any) -> Json:
    """The cache marks on these blocks, for the block that takes their place."""
    marks: Json = {}
    for block in blocks:
        if isinstance(block, dict):
            marks |= {key: block[key] for key in CACHE_MARKS if key in block}
    return marks


def with_text(content: Any, text: str) -> Any:
    """A result's content with other text. In a list, the first text block takes it and the others go."""
    if not isinstance(content, list):
        return text
    blocks = [as_dict(block) for block in content]
    text_blocks = [block for block in blocks if is_text(block)]
    if not text_blocks:
        return content
    first = text_blocks[0]
    merged = {**first, **cache_marks(*text_blocks), "text": text}
    kept = [block for block in blocks if block is first or not is_text(block)]
    return [merged if block is first else block for block in kept]


def note_block(kind: str, text: str, result: Json, content: Any) -> Json:
    """A text block to stand in a result's place. It takes over the cache marks of the result and of its content."""
    inner_blocks = content if isinstance(content, list) else []
    return {"type": kind, "text": text, **cache_marks(result, *inner_blocks)}
