"""Reading a skill as people really save it, and giving a new text the same form."""

from __future__ import annotations

import os
import re
import statistics
from collections import defaultdict, deque

from tersely.support.errors import SkillError
from tersely.support.files import StrPath

MAX_BYTES = 2_000_000
_ENDING = re.compile(r"\r\n|\r|\n")


def check_text(text: str, name: str = "the skill") -> None:
    """Raise SkillError if the text is too large, binary or empty."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise SkillError(f"{name} is over the limit of {MAX_BYTES:,} bytes")
    if "\0" in text:
        raise SkillError(f"{name} is binary, or not UTF-8; save it as UTF-8 text")
    if is_blank(text):
        raise SkillError(f"{name} is empty")


def is_blank(text: str) -> bool:
    """Return whether the text is nothing but white space and a byte order mark."""
    return not text.strip("\ufeff \t\r\n")


def read_skill(path: StrPath) -> str:
    """Return the file's text as it is, line endings and byte order mark included."""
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
    """Return the text with `\\n` line endings and no byte order mark."""
    return _ENDING.sub("\n", text.removeprefix("\ufeff"))


def with_line_endings_of(original: str, text: str) -> str:
    """Return normalised `text` with the byte order mark and line endings of `original`.

    Where endings are mixed, each old line keeps its own, and a new line gets the commonest.
    """
    byte_order_mark = "\ufeff" if original.startswith("\ufeff") else ""
    if "\r" not in original:
        return byte_order_mark + text
    old_lines = _ENDING.split(original.removeprefix("\ufeff"))
    old_endings = _ENDING.findall(original)
    endings_by_line: dict[str, deque[str]] = defaultdict(deque)
    for line, ending in zip(old_lines, old_endings, strict=False):
        endings_by_line[line].append(ending)
    commonest = statistics.mode(old_endings)
    *lines, last_line = text.split("\n")
    lines_with_endings = []
    for line in lines:
        ending = endings_by_line[line].popleft() if endings_by_line[line] else commonest
        lines_with_endings.append(line + ending)
    return byte_order_mark + "".join(lines_with_endings) + last_line
