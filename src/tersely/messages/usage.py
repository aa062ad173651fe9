"""A model call's token counts, read from the `usage` of any provider's reply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tersely.store.events import Usage

_TOTAL_INPUT_FIELDS = ("prompt_tokens", "promptTokenCount", "prompt_token_count")
_OUTPUT_FIELDS = ("output_tokens", "completion_tokens", "candidatesTokenCount", "candidates_token_count")
# A stream's event may count only the output, as Anthropic's do, or name only the traffic type, as Vertex AI's do.
_FIELDS_OF_A_USAGE = (*_TOTAL_INPUT_FIELDS, "input_tokens", *_OUTPUT_FIELDS, "trafficType", "traffic_type")


def usage_of(counts: object) -> Usage | None:
    """Convert the token counts of an Anthropic, OpenAI, Gemini or LiteLLM reply to a `Usage`.

    `counts` is the reply's usage, as JSON or as an SDK's object. Returns None if it has no count of input tokens.
    Raises TypeError if it is no such usage, or if a count in it is not a number.
    """
    if isinstance(counts, Usage):
        return counts
    if counts is None or counts == {}:  # as in most chunks of a stream
        return None
    if not any(_has_field(counts, name) for name in _FIELDS_OF_A_USAGE):
        raise TypeError(
            f"this {type(counts).__name__} has no input_tokens, prompt_tokens or promptTokenCount; "
            "pass the usage of a provider's reply"
        )
    output = _first_count(counts, *_OUTPUT_FIELDS)
    output += _first_count(counts, "thoughtsTokenCount", "thoughts_token_count")  # only Gemini counts these apart

    # OpenAI nests its cache counts under "details"; the others have them at the top level.
    details = _first_field(counts, "prompt_tokens_details", "input_tokens_details")
    read = _first_count(details, "cached_tokens")
    if not read:
        read = _first_count(counts, "cache_read_input_tokens", "cachedContentTokenCount", "cached_content_token_count")
    written = _first_count(details, "cache_write_tokens") or _first_count(counts, "cache_creation_input_tokens")

    # Anthropic's `input_tokens` leaves out the cached tokens. Every other count of the input includes them.
    total = _first_count(counts, *_TOTAL_INPUT_FIELDS)
    if not total:
        total = _first_count(counts, "input_tokens")
        is_anthropic = details is None  # OpenAI's Responses API has `input_tokens` too, but with details
        if is_anthropic:
            total += read + written
    if not total:
        return None
    return usage_from_total(total, read, written, output)


def usage_from_total(total_input: int, read: int, written: int, output: int) -> Usage:
    """Build a `Usage` for a provider whose input count includes the tokens read from and written to the cache."""
    uncached = max(total_input - read - written, 0)
    return Usage(fresh=uncached, read=read, written=written, output=output)


def _has_field(counts: object, name: str) -> bool:
    """Return whether `counts` has this key or attribute, even if that is None."""
    return name in counts if isinstance(counts, Mapping) else hasattr(counts, name)


def _first_field(counts: object, *names: str) -> Any:
    """Return the first of these keys or attributes of `counts` that isn't None, or None if there is none."""
    for name in names:
        value = counts.get(name) if isinstance(counts, Mapping) else getattr(counts, name, None)
        if value is not None:
            return value
    return None


def _first_count(counts: object, *names: str) -> int:
    """Return the first of these fields that is set, or 0 if none is. Raises TypeError if it is not a number."""
    value = _first_field(counts, *names) or 0
    if not isinstance(value, int | float):
        raise TypeError(f"{value!r} in this usage is not a number of tokens")
    return int(value) if value > 0 else 0  # some local servers give -1 for what they haven't counted
