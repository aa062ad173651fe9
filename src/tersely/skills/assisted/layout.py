"""Lay passages out as one Markdown file."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass

from tersely.skills.parse.inline import ENTRY_ID, LIST_MARKER

DIVIDER = re.compile(r"\s*\|?\s*:?-+:?\s*\|")  # the start of the line under a table's header
_NOT_PROSE = re.compile(r"\s*(?:#|\||```|~~~|<|\$\$)")  # a heading, table, code block, tag or formula


@dataclass(frozen=True)
class Rendered:
    text: str
    starts: list[int]  # the first line of each passage, from 0


def render(texts: list[str]) -> Rendered:
    """Join the passages' texts, with a blank line between two that are not of one list or table."""
    lines: list[str] = []
    starts = []
    previous = ""
    for text in texts:
        if lines and not _adjoins(previous, text):
            lines.append("")
        starts.append(len(lines))
        lines += text.split("\n")
        previous = text
    return Rendered("\n".join(lines) + "\n", starts)


def hanging(prefix: str, text: str) -> str:
    """The text after a list marker or indentation, with its later lines indented to match."""
    margin = " " * len(prefix)
    return prefix + textwrap.indent(text, margin)[len(margin) :]


def is_prose(text: str) -> bool:
    """Whether a passage is a paragraph or a list item."""
    return not _NOT_PROSE.match(text)


def with_entry_ids(text: str, ids: list[str]) -> str:
    """The passage with these entry ids: before its prose, in a row's last cell, or else below it."""
    label = " ".join(dict.fromkeys(ids))
    if not label:
        return text
    if is_prose(text):
        marker = LIST_MARKER.match(text)
        prefix = marker[0] if marker else ""
        return f"{prefix}{label} {text.removeprefix(prefix)}"
    if text.endswith("|"):
        return f"{text.removesuffix('|')}{label} |"
    return f"{text}\n\n{label}"


def _adjoins(previous: str, text: str) -> bool:
    """Whether no blank line comes between two passages: they are of one list, table or run of entries."""
    if LIST_MARKER.match(text):
        return bool(LIST_MARKER.match(previous) or previous.startswith(" "))
    if text.lstrip().startswith("|"):
        later_lines = text.split("\n")[1:]
        starts_table = any(map(DIVIDER.match, later_lines))
        return previous.rstrip().endswith("|") and not starts_table
    return bool(re.match(ENTRY_ID, text) and re.match(ENTRY_ID, previous))
