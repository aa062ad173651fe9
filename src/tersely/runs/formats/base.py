"""The interface of a log format, and helpers for the timestamps and token counts that several formats share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tersely.messages.usage import usage_from_total
from tersely.runs.builder import RunBuilder, as_object, text_of

Row = dict[str, Any]
HOUR = 3600.0
_MAX_TOKENS_PER_CALL = 10**9  # a larger count means that the log is damaged


class UnknownRow(ValueError):
    """A row that may hold part of the conversation, in a shape that its format doesn't know."""


@dataclass(frozen=True)
class Format:
    """How to recognise and read one agent's log. A row is one JSON object of the log."""

    name: str
    recognises: Callable[[Row], bool]
    add_row: Callable[[Row, RunBuilder], None]  # raises for a row that it can't read
    host: str = ""  # empty for an agent that runs its own loop
    row_is_run: bool = False  # each row is a whole run; otherwise each is one event
    subagent_of: Callable[[Row], str] = lambda row: ""  # the id of a row's subagent; empty for the main agent


def parse_time(timestamp: Any) -> float | None:
    """Convert an ISO 8601 string or a number to seconds since 1970. Return None if the time is missing."""
    if timestamp in (None, ""):
        return None
    if isinstance(timestamp, str):
        return datetime.fromisoformat(timestamp).timestamp()
    if not math.isfinite(timestamp):
        raise ValueError("not a time")
    return float(timestamp)


def token_count(usage: Any, key: str) -> int:
    """Return the token count under `key` in a provider's usage object, or 0 if it is missing or null."""
    count = int(as_object(usage).get(key) or 0)
    if not 0 <= count <= _MAX_TOKENS_PER_CALL:
        raise ValueError("not a count of tokens")
    return count


def start_call_from_response(response: Any, builder: RunBuilder) -> None:
    """Start a model call with the model, time and usage of a raw LiteLLM response.

    The Chat Completions API and the Responses API name their fields differently, so both names are tried.
    """
    response = as_object(response)
    builder.model = text_of(response.get("model")) or builder.model
    builder.time = parse_time(response.get("created") or response.get("created_at")) or builder.time
    call = builder.start_call(response.get("id"))
    counts = as_object(response.get("usage"))
    input_details = counts.get("prompt_tokens_details") or counts.get("input_tokens_details")
    usage = usage_from_total(
        total_input=token_count(counts, "prompt_tokens") or token_count(counts, "input_tokens"),
        read=token_count(input_details, "cached_tokens"),
        written=token_count(counts, "cache_creation_input_tokens"),
        output=token_count(counts, "completion_tokens") or token_count(counts, "output_tokens"),
    )
    call.set_usage(usage)
