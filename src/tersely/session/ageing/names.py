"""The words of a text that an agent could not make up."""

from __future__ import annotations

import re

from tersely.output.screen import without_escapes

_WORD = re.compile(r"\w[\w-]*+(?:\.\d\w*+)*+(?:\.[A-Za-z][a-z]*+(?![\w(]))?")
_UNGUESSABLE = re.compile(r"[^\W_][_.]+[^\W_]|[a-z][A-Z]|[^\W\d_]\d|\d[^\W\d_]{2}|\d{4}")


def words(text: str) -> list[str]:
    """In order. A file keeps its extension, a version its parts and an object its field."""
    return _WORD.findall(without_escapes(text))


def is_name(word: str) -> bool:
    return len(word) > 3 and bool(_UNGUESSABLE.search(word))


def names(text: str) -> set[str]:
    """Words that one has to have read to type them: identifiers, file names, versions, hashes and long numbers."""
    return set(filter(is_name, set(words(text))))
