"""What a format provides, and the spellings of time and usage that several formats share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tersely.runs.builder import Transcript, as_object, text_of
from tersely.store.events import Usage

Row = dict[str, Any]
HOUR = 3600.0
_MOST_TOKENS = 10**9  # of one call; a larger count is damage


class UnknownRow(ValueError):
    """A row that may hold part of the conversation, in a shape that its format doesn't know."""


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Row], bool]
    add: Callable[[Row, Transcript], None]  # raises for a row that it can't read
    host: str = ""
    whole: bool = False  # whether a row is a whole run, not one event
    thread: Callable[[Row], str] = lambda row: ""  # names the subagent, whose context is its own


def seconds(moment: Any) -> float | None:
    """A recorded time as seconds since 1970. It may be in ISO 8601, a number of seconds, or missing."""
    if moment in (None, ""):
        return None
    if isinstance(moment, str):
        return datetime.fromisoformat(moment).timestamp()
    if not math.isfinite(moment):
        raise ValueError("not a time")
    return float(moment)


def tokens(counts: Any, name: str) -> int:
    """One count of a usage object. Providers leave out, or give null for, what they don't count."""
    count = int(as_object(counts).get(name) or 0)
    if not 0 <= count <= _MOST_TOKENS:
        raise ValueError("not a count of tokens")
    return count


def usage_of_total(total: int, read: int, written: int, output: int) -> Usage:
    """Usage from a provider whose count of the input includes the cached tokens."""
    return Usage(max(total - read - written, 0), read, written, output)


def add_response(response: Any, run: Transcript) -> None:
    """Start a model call from the raw reply that LiteLLM gave, in the Chat or the Responses shape."""
    response = as_object(response)
    usage = as_object(response.get("usage"))
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    run.model = text_of(response.get("model")) or run.model
    run.time = seconds(response.get("created") or response.get("created_at")) or run.time
    run.reply(response.get("id"))
    run.used(
        usage_of_total(
            total=tokens(usage, "prompt_tokens") or tokens(usage, "input_tokens"),
            read=tokens(details, "cached_tokens"),
            written=tokens(usage, "cache_creation_input_tokens"),
            output=tokens(usage, "completion_tokens") or tokens(usage, "output_tokens"),
        )
    )
