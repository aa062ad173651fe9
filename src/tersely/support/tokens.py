"""Token counts in o200k_base: exact, or estimated where loading the vocabulary would take too long."""

from __future__ import annotations

import gzip
from binascii import a2b_base64
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import tiktoken

_CHUNK = 100_000  # the tokenizer's pattern can't take a run of any length


@cache
def _encoding() -> tiktoken.Encoding:
    """The tokenizer, built from the vocabulary that the package carries."""
    folder = files("tersely.support") / "o200k_base"
    words = gzip.decompress((folder / "ranks.gz").read_bytes()).split()  # each token in base64, then its rank
    tokens = map(a2b_base64, words[::2])
    ranks = map(int, words[1::2])
    vocabulary = dict(zip(tokens, ranks, strict=True))
    pattern = (folder / "split.txt").read_text(encoding="utf-8").strip()
    return tiktoken.Encoding("o200k_base", pat_str=pattern, mergeable_ranks=vocabulary, special_tokens={})


def count(text: str) -> int:
    """The exact number of tokens. The first call loads the vocabulary, which is too slow and too large for a hook."""
    valid_text = text.encode(errors="replace").decode()
    total = 0
    for start in range(0, len(valid_text), _CHUNK):
        total += len(_encoding().encode_ordinary(valid_text[start : start + _CHUNK]))
    return total


def _classes() -> bytes:
    """A table from each byte to the letter of its class."""
    table = bytearray(b"x" * 32 + b"." * 96 + b"c" * 64 + b"u" * 64)  # control, punctuation, UTF-8 tail, UTF-8 lead
    table[ord("a") : ord("z") + 1] = b"a" * 26
    table[ord("A") : ord("Z") + 1] = b"a" * 26
    table[ord("0") : ord("9") + 1] = b"0" * 10
    table[ord(" ")] = table[ord("\t")] = ord(" ")
    table[ord("\n")] = table[ord("\r")] = ord("n")
    return bytes(table)


class _Sample(NamedTuple):
    """Of a long text, only so many slices of so many characters are looked at."""

    slices: int
    chars: int


_FINE = _Sample(slices=100, chars=1000)
_ROUGH = _Sample(slices=6, chars=150)
_CLASSES = _classes()
# The vocabulary splits text where the class of character changes, so each run of classes has a typical price in tokens.
# The classes: a is a letter, 0 a digit, . punctuation, n a line end, u a non-ASCII character, x a control code.
_PRICES = (
    *((b" a", 1.0), (b"na", 1.0), (b"0a", 1.0), (b".a", 0.5), (b"aaaaaaaa", 0.7)),
    *((b" 0", 2.0), (b"n0", 1.0), (b"a0", 1.0), (b".0", 1.0), (b"0000", 1.0)),
    *((b" .", 1.2), (b"n.", 1.0), (b"a.", 0.9), (b"0.", 1.0)),
    *((b"an", 1.0), (b"0n", 1.0), (b" n", 1.0), (b"  a", 1.0), (b"  .", 1.0), (b"  0", 1.0)),
    *((b"u", 0.5), (b"x", 1.0)),
)


def _pair_codes(classes: bytes) -> bytes:
    """One byte for each class, which stands for the pair of it and the class before it."""
    # Each class's number fills the low half of its byte. The shift copies that into the high half of the next byte.
    numbers = int.from_bytes(classes.translate(_CLASS_NUMBERS))
    return (numbers >> 4 | numbers).to_bytes(len(classes))


_CLASS_NUMBERS = bytes.maketrans(b"x.cua0 n", bytes(range(1, 9)))
_PAIR_CODES = {run: _pair_codes(run)[-1] for run, _ in _PRICES if len(run) == 2}
_UNPRICED_CODES = bytes(code for code in range(256) if code not in _PAIR_CODES.values())


def estimate(text: str, *, roughly: bool = False) -> int:
    """A quick count that needs no vocabulary. It is good for choices and errs low on unusual text."""
    sample = _ROUGH if roughly else _FINE
    if len(text) > 2 * sample.slices * sample.chars:
        return _estimate_from_sample(text, sample)
    classes = b"n" + text.encode(errors="replace").translate(_CLASSES)
    # A search for one byte is many times faster than one for two, and most pairs have no price.
    pairs = _pair_codes(classes).translate(None, _UNPRICED_CODES)
    tokens = 0.0
    for run, price in _PRICES:
        occurrences = pairs.count(_PAIR_CODES[run]) if run in _PAIR_CODES else classes.count(run)
        tokens += price * occurrences
    return round(tokens)


def _estimate_from_sample(text: str, sample: _Sample) -> int:
    """Estimate evenly spaced slices of the text, and scale that up to its length."""
    starts = range(0, len(text), len(text) // sample.slices)
    slices = "".join([text[start : start + sample.chars] for start in starts])
    return estimate(slices) * len(text) // len(slices)
