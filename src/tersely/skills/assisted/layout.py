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
    """Join the passages into one file, with blank lines between them except within a list or table."""
    lines: list[str] = []
    starts = []
    previous = ""
    for text in texts:
        if lines and not _needs_no_blank_line(previous, text):
            lines.append("")
        starts.append(len(lines))
        lines += text.split("\n")
        previous = text
    return Rendered("\n".join(lines) + "\n", starts)


def with_hanging_indent(prefix: str, text: str) -> str:
    """Put a list marker or indentation before the text's first line, and indent its other lines to match."""
    margin = " " * len(prefix)
    indented = textwrap.indent(text, margin)
    return prefix + indented[len(margin) :]


def is_prose(text: str) -> bool:
    """Return whether a passage is a paragraph or a list item."""
    return not _NOT_PROSE.match(text)


def with_entry_ids(text: str, ids: list[str]) -> str:
    """Add entry ids, such as `[api-00007]`, to a passage: before prose, in a table row's last cell, or else below."""
    label = " ".join(dict.fromkeys(ids))
    if not label:
        return text
    if is_prose(text):
        marker = LIST_MARKER.match(text)
        prefix = marker[0] if marker else ""
        return f"{prefix}{label} {text.removeprefix(prefix)}"
    is_table_row = text.endswith("|")
    if is_table_row:
        return f"{text.removesuffix('|')}{label} |"
    return f"{text}\n\n{label}"


def _needs_no_blank_line(previous: str, text: str) -> bool:
    """Return whether `text` continues the list, the table, or the run of entries with ids that `previous` is in."""
    if LIST_MARKER.match(text):
        return bool(LIST_MARKER.match(previous)) or previous.startswith(" ")
    is_table_row = text.lstrip().startswith("|")
    if is_table_row:
        later_lines = text.split("\n")[1:]
        starts_new_table = any(DIVIDER.match(line) for line in later_lines)
        return previous.rstrip().endswith("|") and not starts_new_table
    return bool(re.match(ENTRY_ID, text) and re.match(ENTRY_ID, previous))
