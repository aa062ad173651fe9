"""Many patterns against many lines, in linear time, whoever wrote the patterns."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import re2

Matcher = Callable[[bytes], list[int] | None]

_SPECIAL = {ord(char): "\\" + char for char in r"\.^$*+?()[]{}|"}


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    return options


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Matcher:
    """A function from UTF-8 text to the positions of the patterns found in it, or None. `^` and `$` work by line."""
    found = re2.Set.SearchSet(_options())
    try:
        for pattern in patterns:
            found.Add("(?m)" + pattern)
        found.Compile()
    except re2.error:
        raise ValueError("its patterns are too large to run together") from None
    return found.Match  # type: ignore[no-any-return]


def compiled(pattern: str) -> Any:
    """One pattern, with the interface of `re`. Raises ValueError with the reason."""
    try:
        return re2.compile(pattern, _options())
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


def literal(text: str) -> str:
    return text.translate(_SPECIAL)


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")
