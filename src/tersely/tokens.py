"""Token counts in o200k_base: exact, or estimated where loading the vocabulary would take too long."""

from __future__ import annotations

from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHUNK = 100_000  # the tokenizer refuses very long inputs


@cache
def _encoding() -> Any:
    import bpe_openai

    return bpe_openai.get_encoding("o200k_base")


def count(text: str) -> int:
    """The exact count. The first call loads the vocabulary, which is too slow for a hook."""
    text = text.encode(errors="replace").decode()
    encode = _encoding().encode
    return sum(len(encode(text[i : i + _CHUNK], disallowed_special=())) for i in range(0, len(text), _CHUNK))
