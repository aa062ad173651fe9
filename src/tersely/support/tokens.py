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


def _classes() -> bytes:
    table = bytearray(b"x" * 32 + b"." * 96 + b"c" * 64 + b"u" * 64)  # control, punctuation, UTF-8 tail, UTF-8 lead
    table[ord("a") : ord("z") + 1] = b"a" * 26
    table[ord("A") : ord("Z") + 1] = b"a" * 26
    table[ord("0") : ord("9") + 1] = b"0" * 10
    table[ord(" ")] = table[ord("\t")] = ord(" ")
    table[ord("\n")] = table[ord("\r")] = ord("n")
    return bytes(table)


_SAMPLE, _ROUGH_SAMPLE = (100, 1000), (6, 150)  # of a long text, only so many slices of so many characters count
_CLASSES = _classes()
# The vocabulary splits text where the class of character changes, so each pair of classes has a typical price.
_PRICES = (
    *((b" a", 1.0), (b"na", 1.0), (b"0a", 1.0), (b".a", 0.5), (b"aaaaaaaa", 0.7)),
    *((b" 0", 2.0), (b"n0", 1.0), (b"a0", 1.0), (b".0", 1.0), (b"0000", 1.0)),
    *((b" .", 1.2), (b"n.", 1.0), (b"a.", 0.9), (b"0.", 1.0)),
    *((b"an", 1.0), (b"0n", 1.0), (b" n", 1.0), (b"  a", 1.0), (b"  .", 1.0), (b"  0", 1.0)),
    *((b"u", 0.5), (b"x", 1.0)),
)


def estimate(text: str, *, roughly: bool = False) -> int:
    """A quick count that needs no vocabulary. It is good for choices and errs low on unusual text."""
    slices, chars = _ROUGH_SAMPLE if roughly else _SAMPLE
    if len(text) > 2 * slices * chars:
        sample = "".join([text[i : i + chars] for i in range(0, len(text), len(text) // slices)])
        return estimate(sample) * len(text) // len(sample)
    counted = (b"n" + text.encode(errors="replace").translate(_CLASSES)).count
    return round(sum([price * counted(pair) for pair, price in _PRICES]))
