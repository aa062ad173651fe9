"""Anthropic's cache breakpoints (`cache_control`), in its own messages and in chat messages sent via a gateway."""

from __future__ import annotations

from itertools import chain
from typing import Any

from tersely.messages.parts import Json

_CACHE_CONTROL = "cache_control"


def find_cache_controls(value: Any) -> list[Json]:
    """Return every `cache_control` value on a message, or nested in its content blocks or tool calls."""
    if isinstance(value, list):
        return list(chain.from_iterable(find_cache_controls(item) for item in value))
    if not isinstance(value, dict):
        return []
    own = [value[_CACHE_CONTROL]] if isinstance(value.get(_CACHE_CONTROL), dict) else []
    return own + find_cache_controls(value.get("content")) + find_cache_controls(value.get("tool_calls"))


def with_cache_control(message: Json, cache_control: Json | None) -> Json:
    """Return a copy of a user or tool message with this `cache_control` on its last block. None removes it instead."""
    if message.get("role") == "tool":  # in the chat format, it goes on the message itself
        return _copy_with_control(message, cache_control)
    content = message["content"]
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    last_block = _copy_with_control(blocks[-1], cache_control)
    return {**message, "content": [*blocks[:-1], last_block]}


def _copy_with_control(original: Json, cache_control: Json | None) -> Json:
    """Return a copy of a message or block with its `cache_control` set to this value, or removed if that is None."""
    copy = {key: value for key, value in original.items() if key != _CACHE_CONTROL}
    if cache_control:
        copy[_CACHE_CONTROL] = dict(cache_control)
    return copy
