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
_SERIES = 8  # more names than this that differ only in digits are data
_SAMPLES = 3
_HEXADECIMAL = re.compile(r"(?:0x)?[\da-f]+")


def names(text: str) -> set[str]:
    return set(names_in_order(text))


def names_in_order(text: str) -> list[str]:
    """Identifiers, file names, versions, hashes and long numbers, once each, in the order of the text."""
    distinct = dict.fromkeys(without_escapes(text).split())
    words = dict.fromkeys(_WORD.findall(" ".join([chunk for chunk in distinct if not _is_prose(chunk)])))
    return [word for word in words if len(word) > 3 and _UNGUESSABLE.search(word) and not _MEASURE.fullmatch(word)]


def _is_prose(chunk: str) -> bool:
    return chunk.isalpha() and chunk.islower()


def without_data(found: list[str]) -> list[str]:
    """Of a series such as `row17` or `0x4005d0`, a few show the form, and the rest can be recalled."""
    series = defaultdict(list)
    for name in found:
        series["0" if _HEXADECIMAL.fullmatch(name) else re.sub(r"\d+", "0", name)].append(name)
    data = {name for alike in series.values() if len(alike) > _SERIES for name in alike[_SAMPLES:]}
    return [name for name in found if name not in data]
