"""Anthropic's `cache_control` marks, in its own messages and in chat messages that a gateway translates."""

from __future__ import annotations

from itertools import chain
from typing import Any

from tersely.messages.parts import Json

_KEY = "cache_control"


def find_cache_controls(value: Any) -> list[Json]:
    """Every mark on a message, its blocks and its calls."""
    if isinstance(value, list):
        return list(chain.from_iterable(map(find_cache_controls, value)))
    if not isinstance(value, dict):
        return []
    own = [value[_KEY]] if isinstance(value.get(_KEY), dict) else []
    return own + find_cache_controls(value.get("content")) + find_cache_controls(value.get("tool_calls"))


def with_cache_control(message: Json, mark: Json | None) -> Json:
    """A copy of a message that holds results, with this mark at its end, or with none there."""
    if message.get("role") == "tool":
        return _marked(message, mark)
    content = message["content"]
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return {**message, "content": [*blocks[:-1], _marked(blocks[-1], mark)]}


def _marked(holder: Json, mark: Json | None) -> Json:
    """A copy of a message or block with this mark in place of any that it had."""
    bare = {key: value for key, value in holder.items() if key != _KEY}
    return {**bare, _KEY: dict(mark)} if mark else bare
