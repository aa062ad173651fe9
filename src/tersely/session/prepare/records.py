"""The options and the result of `Session.revise`."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

from tersely.session.history.exchange import Form

__all__ = ["Change", "Form", "Options", "Prepared"]


@dataclass(frozen=True)
class Options:
    model: str | None = None  # the agent's, for its prices and cache rules
    cache_ttl: float | None = None  # seconds; by default the provider's
    idle: float | None = None  # seconds since the last request; by default from the session's clock
    age: bool = True
    cold_only: bool = False  # age only when the cache has expired
    unattended: bool = False  # expect no person until one speaks, and so a long run on a warm cache
    breakpoints: int | None = None  # how many `cache_control` marks we may add; by default one, where that is safe
    fold: bool = True  # an old edit may become a note together with its result; otherwise every call stays
    first_sight: bool = True  # shorten new results

    def check_types(self) -> None:
        """Raise TypeError for a value that would otherwise make every history pass through unchanged."""
        if not isinstance(self.model, str | None):
            raise TypeError(f"model is a model's name, not {self.model!r}")
        for seconds in (self.cache_ttl, self.idle):
            if not isinstance(seconds, Real | None):
                raise TypeError(f"cache_ttl and idle are numbers of seconds, not {seconds!r}")


@dataclass(frozen=True)
class Change:
    """A tool result whose text in the request differs from its text in the caller's list."""

    call_id: str
    text: str
    kind: Form


@dataclass(frozen=True)
class Prepared:
    messages: list[Any]
    changes: tuple[Change, ...] = ()
    dropped_thinking: tuple[str, ...] = ()  # the signatures of the thinking blocks that were removed
    rewrote: bool = False  # whether results aged at this call
    fault: Exception | None = None  # an error that was caught; the messages are still safe to send
