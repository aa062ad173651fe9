"""A model call's token counts, read from the `usage` of any provider's reply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.store.events import Usage


def usage_of(counts: object) -> Usage | None:
    """The usage in a reply of the Anthropic, OpenAI or Gemini API, or of LiteLLM. None if it names no input.

    `counts` is the JSON object, or an SDK's object with the same fields.
    """
    if isinstance(counts, Usage):
        return counts
    output = _count(counts, "output_tokens", "completion_tokens", "candidatesTokenCount", "candidates_token_count")
    output += _count(counts, "thoughtsTokenCount", "thoughts_token_count")  # only Gemini counts these apart

    details = _field(counts, "prompt_tokens_details", "input_tokens_details")
    read = _count(details, "cached_tokens") or _count(
        counts, "cache_read_input_tokens", "cachedContentTokenCount", "cached_content_token_count"
    )
    written = _count(details, "cache_write_tokens") or _count(counts, "cache_creation_input_tokens")

    # Anthropic's `input_tokens` leaves out the cached tokens. Every other count of the input includes them.
    total = _count(counts, "prompt_tokens", "promptTokenCount", "prompt_token_count")
    if not total:
        total = _count(counts, "input_tokens")
        if details is None:
            total += read + written
    if not total:
        return None
    return Usage(fresh=max(total - read - written, 0), read=read, written=written, output=output)


def _field(counts: object, *names: str) -> Any:
    """The first of these fields that has a value, or None."""
    for name in names:
        value = counts.get(name) if isinstance(counts, Mapping) else getattr(counts, name, None)
        if value is not None:
            return value
    return None


def _count(counts: object, *names: str) -> int:
    value = _field(counts, *names)
    return value if isinstance(value, int) else 0
