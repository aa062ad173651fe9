"""Finds the "names" in a text: identifiers, file names, versions, hashes and other words that an agent can't guess."""

from __future__ import annotations

import re
from collections import defaultdict

from tersely.output.escapes import without_escapes

_WORD = re.compile(
    r"""(?x) \w[\w-]*+
    (?:\.\d\w*+)*+                    # the parts of a version
    (?:\.[A-Za-z][a-z]*+(?![\w(]))?   # a file's extension or an object's field, but no method"""
)
_HARD_TO_GUESS = re.compile(
    r"""(?x) [^\W_][_.]+[^\W_]        # snake_case, cart.py
    | [a-z][A-Z]                      # camelCase
    | [^\W\d_]\d | \d[^\W\d_]{2}      # utf8, 3fa9c
    | \d{4}"""
)
_TIME_OR_SIZE = re.compile(r"[\d.]+(?:[nµum]?s|m[\d.]+s|[kKMG]i?B|it)")  # such as 0.31s or 12MiB
_MIN_NAME_CHARS = 4
_MAX_SERIES_LENGTH = 8  # more names than this that differ only in their digits are data, not identifiers
_SAMPLES_PER_SERIES = 3
_DIGITS = re.compile(r"\d+")
_HEXADECIMAL = re.compile(r"(?:0x)?[\da-f]+")


def names(text: str) -> set[str]:
    """Return the set of identifiers, file names, versions, hashes and long numbers in a text."""
    return set(names_in_order(text))


def names_in_order(text: str) -> list[str]:
    """Return a text's identifiers, file names, versions, hashes and long numbers, once each and in order."""
    # Duplicates and plain words are removed first, because that is much faster than running the patterns on them.
    unique_chunks = dict.fromkeys(without_escapes(text).split())
    possible_names = [chunk for chunk in unique_chunks if not _is_plain_word(chunk)]
    unique_words = dict.fromkeys(_WORD.findall(" ".join(possible_names)))
    return [word for word in unique_words if _is_name(word)]


def _is_plain_word(chunk: str) -> bool:
    """Return whether a piece of text consists only of lower-case letters."""
    return chunk.isalpha() and chunk.islower()


def _is_name(word: str) -> bool:
    """Return whether a word is hard to guess, like `add_item` or `3fa9c`, and isn't a duration or a size."""
    return len(word) >= _MIN_NAME_CHARS and bool(_HARD_TO_GUESS.search(word)) and not _TIME_OR_SIZE.fullmatch(word)


def trim_numbered_series(all_names: list[str]) -> list[str]:
    """Return the names with each long series, such as `row1` to `row500`, cut down to its first few members."""
    series_by_pattern = defaultdict(list)
    for name in all_names:
        series_by_pattern[_with_numbers_zeroed(name)].append(name)
    surplus = set()
    for series in series_by_pattern.values():
        if len(series) > _MAX_SERIES_LENGTH:
            surplus.update(series[_SAMPLES_PER_SERIES:])
    return [name for name in all_names if name not in surplus]


def _with_numbers_zeroed(name: str) -> str:
    """Replace each number in a name with 0: `row17` gives `row0`, and a hexadecimal like `0x4005d0` gives `0`."""
    return "0" if _HEXADECIMAL.fullmatch(name) else _DIGITS.sub("0", name)
