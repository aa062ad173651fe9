"""Many patterns against many lines, in linear time, whoever wrote the patterns."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import re2

Matcher = Callable[[bytes], list[int] | None]

_SPECIAL = {ord(char): "\\" + char for char in r"\.^$*+?()[]{}|"}


def _options() -> Any:
    """Return RE2's options, set so that it doesn't print errors itself."""
    options = re2.Options()
    options.log_errors = False
    return options


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Matcher:
    """Compile the patterns into one function that searches UTF-8 text for all of them at once.

    It returns the indexes of the patterns that match, or None. `^` and `$` match at each line.
    """
    pattern_set = re2.Set.SearchSet(_options())
    try:
        for pattern in patterns:
            pattern_set.Add("(?m)" + pattern)
        pattern_set.Compile()
    except re2.error:
        raise ValueError("its patterns are too large to run together") from None
    return pattern_set.Match  # type: ignore[no-any-return]


def compiled(pattern: str) -> Any:
    """Compile one RE2 pattern, with the interface of `re`. Raise ValueError with the reason if it is invalid."""
    try:
        return re2.compile(pattern, _options())
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


def literal(text: str) -> str:
    """Escape the text, so that as a pattern it matches only itself."""
    return text.translate(_SPECIAL)


def utf8(text: str) -> bytes:
    """Encode text for RE2, with `?` in place of any lone surrogate."""
    return text.encode(errors="replace")
