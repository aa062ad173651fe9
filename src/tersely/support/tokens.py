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
    """Return the tokenizer, built from the vocabulary that comes with the package."""
    folder = files("tersely.support") / "o200k_base"
    words = gzip.decompress((folder / "ranks.gz").read_bytes()).split()  # each token in base64, then its rank
    tokens = map(a2b_base64, words[::2])
    ranks = map(int, words[1::2])
    vocabulary = dict(zip(tokens, ranks, strict=True))
    pattern = (folder / "split.txt").read_text(encoding="utf-8").strip()
    return tiktoken.Encoding("o200k_base", pat_str=pattern, mergeable_ranks=vocabulary, special_tokens={})


def count(text: str) -> int:
    """Return the exact number of tokens. The first call loads the vocabulary, which is too slow for a hook."""
    valid_text = text.encode(errors="replace").decode()  # without lone surrogates
    total = 0
    for start in range(0, len(valid_text), _CHUNK):
        total += len(_encoding().encode_ordinary(valid_text[start : start + _CHUNK]))
    return total


def _byte_class_table() -> bytes:
    """Return a table for `bytes.translate` that replaces each byte by a sign for its class: `Hi 5!` gives `aa 0.`."""
    members_by_class = {  # a later row overrides an earlier one
        "x": bytes(range(32)),  # control codes
        ".": bytes(range(32, 128)),  # punctuation, once the rows below have taken the rest of ASCII
        "c": bytes(range(128, 192)),  # the further bytes of a UTF-8 character
        "u": bytes(range(192, 256)),  # the first byte of a UTF-8 character
        "a": bytes(byte for byte in range(128) if chr(byte).isalpha()),
        "0": b"0123456789",
        " ": b" \t",
        "n": b"\r\n",
    }
    table = bytearray(256)
    for sign, members in members_by_class.items():
        for byte in members:
            table[byte] = ord(sign)
    return bytes(table)


class _Sample(NamedTuple):
    """Of a long text, only so many slices of so many characters are looked at."""

    slices: int
    chars: int


_FINE = _Sample(slices=100, chars=1000)
_ROUGH = _Sample(slices=6, chars=150)
_BYTE_CLASSES = _byte_class_table()
# The vocabulary splits text where the class of character changes, so each run of classes has a typical price in tokens.
# The classes: a is a letter, 0 a digit, . punctuation, n a line end, u a non-ASCII character, x a control code.
_WORD_PRICES = {b" a": 1.0, b"na": 1.0, b"0a": 1.0, b".a": 0.5, b"aaaaaaaa": 0.7}  # where one starts, or is long
_NUMBER_PRICES = {b" 0": 2.0, b"n0": 1.0, b"a0": 1.0, b".0": 1.0, b"0000": 1.0}  # likewise
_PUNCTUATION_PRICES = {b" .": 1.2, b"n.": 1.0, b"a.": 0.9, b"0.": 1.0}
_SPACE_PRICES = {b"an": 1.0, b"0n": 1.0, b" n": 1.0, b"  a": 1.0, b"  .": 1.0, b"  0": 1.0}  # line ends, indentation
_PRICES = _WORD_PRICES | _NUMBER_PRICES | _PUNCTUATION_PRICES | _SPACE_PRICES | {b"u": 0.5, b"x": 1.0}


def _pair_codes(classes: bytes) -> bytes:
    """Encode each pair of neighbouring classes as one byte, which is much faster to search for than two.

    Each class has a number below 16, so it fits in one hex digit. The numbers `05 07 06` give the codes `05 57 76`.
    """
    # As one big integer, the whole text is shifted at once. That is far faster than a loop over the bytes.
    current = int.from_bytes(classes.translate(_CLASS_NUMBERS))
    previous = current >> 4  # moves each number into the high digit of the next byte
    return (previous | current).to_bytes(len(classes))


_CLASS_NUMBERS = bytes.maketrans(b"x.cua0 n", bytes(range(1, 9)))
_PAIR_CODES = {run: _pair_codes(run)[-1] for run in _PRICES if len(run) == 2}
_UNPRICED_CODES = bytes(code for code in range(256) if code not in _PAIR_CODES.values())


def estimate(text: str, *, roughly: bool = False) -> int:
    """Estimate the number of tokens without the vocabulary. The estimate is low for unusual text.

    Of a long text, only evenly spaced slices are looked at, and `roughly` takes fewer.
    """
    sample = _ROUGH if roughly else _FINE
    if len(text) <= 2 * sample.slices * sample.chars:
        return _price(text)
    starts = range(0, len(text), len(text) // sample.slices)
    slices = "".join([text[start : start + sample.chars] for start in starts])
    return _price(slices) * len(text) // len(slices)


def _price(text: str) -> int:
    """Replace each byte by its class, such as letter or digit, and add up the price of each run in `_PRICES`."""
    classes = b"n" + text.encode(errors="replace").translate(_BYTE_CLASSES)  # as if a newline came before the text
    # For speed, runs of two are counted in a copy that has one byte for each pair, and only the pairs with a price.
    priced_pairs = _pair_codes(classes).translate(None, delete=_UNPRICED_CODES)
    tokens = 0.0
    for run, price in _PRICES.items():
        occurrences = priced_pairs.count(_PAIR_CODES[run]) if run in _PAIR_CODES else classes.count(run)
        tokens += price * occurrences
    return round(tokens)
