"""Reading a skill as people really save it, and giving a new text the same form."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict, deque

from tersely.support.errors import SkillError
from tersely.support.files import StrPath

MAX_BYTES = 2_000_000
_ENDING = re.compile(r"(\r\n|\r|\n)")


def check_text(text: str, name: str = "the skill") -> None:
    """Raise SkillError if the text is too large, binary or empty."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise SkillError(f"{name} is over the limit of {MAX_BYTES:,} bytes")
    if "\0" in text:
        raise SkillError(f"{name} is binary, or not UTF-8; save it as UTF-8 text")
    if not text.strip("\ufeff \t\r\n"):
        raise SkillError(f"{name} is empty")


def read_skill(path: StrPath) -> str:
    """The file's text as it is, line endings and byte order mark included."""
    if not os.path.isfile(path):
        raise SkillError(f"{path} is not a file" if os.path.exists(path) else f"{path} does not exist")
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SkillError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise SkillError(f"{path} is binary, or not UTF-8 (at byte {error.start}); save it as UTF-8 text") from None
    check_text(text, str(path))
    return text


def normalise(text: str) -> str:
    """The text with `\\n` line endings and no byte order mark."""
    return _ENDING.sub("\n", text.removeprefix("\ufeff"))


def like(original: str, text: str) -> str:
    """Normalised `text` with the byte order mark and line endings of `original`. A new line gets the commonest."""
    mark = "\ufeff" if original.startswith("\ufeff") else ""
    if "\r" not in original:
        return mark + text
    parts = _ENDING.split(original.removeprefix("\ufeff"))
    endings: dict[str, deque[str]] = defaultdict(deque)
    for line, ending in zip(parts[::2], parts[1::2], strict=False):
        endings[line].append(ending)
    usual = Counter(parts[1::2]).most_common(1)[0][0]
    *lines, last = text.split("\n")
    return mark + "".join(line + (endings[line].popleft() if endings[line] else usual) for line in lines) + last
