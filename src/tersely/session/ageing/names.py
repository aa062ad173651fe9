"""The words of a text that an agent could not make up."""

from __future__ import annotations

import re
from collections import defaultdict

from tersely.output.escapes import without_escapes

_WORD = re.compile(
    r"""(?x) \w[\w-]*+
    (?:\.\d\w*+)*+                    # the parts of a version
    (?:\.[A-Za-z][a-z]*+(?![\w(]))?   # a file's extension or an object's field, but no method"""
)
_UNGUESSABLE = re.compile(
    r"""(?x) [^\W_][_.]+[^\W_]        # snake_case, cart.py
    | [a-z][A-Z]                      # camelCase
    | [^\W\d_]\d | \d[^\W\d_]{2}      # utf8, 3fa9c
    | \d{4}"""
)
_MEASURE = re.compile(r"[\d.]+(?:[nµum]?s|m[\d.]+s|[kKMG]i?B|it)")  # a time or a size, such as 0.31s
_SHORTEST_NAME = 4
_SERIES = 8  # more names than this that differ only in digits are data
_SAMPLES = 3
_DIGITS = re.compile(r"\d+")
_HEXADECIMAL = re.compile(r"(?:0x)?[\da-f]+")


def names(text: str) -> set[str]:
    """The same as `names_in_order`, as a set."""
    return set(names_in_order(text))


def names_in_order(text: str) -> list[str]:
    """Identifiers, file names, versions, hashes and long numbers, once each, in the order of the text."""
    chunks = dict.fromkeys(without_escapes(text).split())
    worth_reading = [chunk for chunk in chunks if not _is_prose(chunk)]
    words = dict.fromkeys(_WORD.findall(" ".join(worth_reading)))
    return [word for word in words if _is_name(word)]


def _is_prose(chunk: str) -> bool:
    """Whether a piece of text between spaces is a plain word in lower case."""
    return chunk.isalpha() and chunk.islower()


def _is_name(word: str) -> bool:
    """Whether a word is hard to guess, and is no time or size."""
    return len(word) >= _SHORTEST_NAME and bool(_UNGUESSABLE.search(word)) and not _MEASURE.fullmatch(word)


def without_data(found: list[str]) -> list[str]:
    """The names, with each long series such as `row17` or `0x4005d0` cut to a few that show its form."""
    by_form = defaultdict(list)
    for name in found:
        by_form[_form_of(name)].append(name)
    data = set()
    for series in by_form.values():
        if len(series) > _SERIES:
            data.update(series[_SAMPLES:])
    return [name for name in found if name not in data]


def _form_of(name: str) -> str:
    """The name with each of its numbers as 0, so that the members of a series are equal."""
    return "0" if _HEXADECIMAL.fullmatch(name) else _DIGITS.sub("0", name)
