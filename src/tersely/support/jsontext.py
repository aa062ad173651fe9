"""Add to and remove from a JSON file as text, so that its comments, order, spacing and line ends stay."""

from __future__ import annotations

import json
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

Keys = tuple[str | int, ...]

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
# A comment, or else in `json` a string, a bracket or separator, or a bare value.
_TOKEN = re.compile(rf"{_COMMENT}|(?P<json>{_STRING}|[][{{}},:]|[\w.+-]+)", re.S)
_FIRST_INDENTED_KEY = re.compile(r'\n(?P<indent>[ \t]+)"')


@dataclass
class _Node:
    """Where one value stands in the text."""

    start: int  # of the key, in an object
    end: int
    opened: int  # just after the value's first token
    children: list[_Node] = field(default_factory=list)
    key: str | int = 0  # in its parent

    def child(self, key: str | int) -> _Node | None:
        """The child with this key; of several, the last, as JSON parsers take it."""
        return next((child for child in reversed(self.children) if child.key == key), None)


def parse(text: str, *, comments: bool) -> dict[str, Any]:
    """The object that `text` holds. Raises ValueError with the place of a mistake."""
    text = text.removeprefix("\ufeff")
    if comments:
        text = _TOKEN.sub(_blank_if_comment, text)
    data = json.loads(text)
    if not isinstance(data, dict):
        raise ValueError("it holds no object")
    return data


def _blank_if_comment(token: re.Match[str]) -> str:
    """The token, with spaces in place of a comment, so that an error still names the right line and column."""
    return token["json"] or re.sub(r"[^\n]", " ", token.group())


def append(text: str, keys: Keys, value: object) -> str:
    """Add `value` to the list at `keys`, which is made if it is missing."""
    trail = _trail(text, keys)
    container = trail[-1]
    missing_keys = keys[len(trail) - 1 :]

    indent = _indent_of(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    outer_margin = newline + indent * (len(trail) - 1)
    margin = outer_margin + indent
    item = margin + _new_item(missing_keys, value, indent).replace("\n", margin)

    closing_bracket = container.end - 1
    if not container.children:
        return text[:closing_bracket].rstrip() + item + outer_margin + text[closing_bracket:]
    last_end = container.children[-1].end
    comments = text[last_end:closing_bracket].rstrip()  # they stay with the item that they follow
    return text[:last_end] + "," + comments + item + text[last_end + len(comments) :]


def _indent_of(text: str) -> str:
    """One step of the file's indentation."""
    found = _FIRST_INDENTED_KEY.search(text)
    return found["indent"] if found else "  "


def _new_item(missing_keys: Keys, value: object, indent: str) -> str:
    """The value as JSON, inside the objects and the list that the missing keys call for."""
    if not missing_keys:
        return json.dumps(value, indent=indent, ensure_ascii=False)
    outer_key, *inner_keys = missing_keys
    nested: object = [value]
    for key in reversed(inner_keys):
        nested = {key: nested}
    return f"{json.dumps(outer_key)}: {json.dumps(nested, indent=indent, ensure_ascii=False)}"


def remove(text: str, keys: Keys) -> str:
    """Remove the item at `keys`, with the containers that held nothing else."""
    root, *ancestors, node = _trail(text, keys)
    while ancestors and _holds_only_one_item(text, ancestors[-1]):
        node = ancestors.pop()
    parent = ancestors[-1] if ancestors else root

    if node is parent.children[-1]:
        return _without_last_item(text, parent)
    return text[: node.start] + _without_comma(text[node.end :], start=0).lstrip()


def _holds_only_one_item(text: str, node: _Node) -> bool:
    """Whether the container has one item and no comment."""
    has_comment = any(not token["json"] for token in _TOKEN.finditer(text, node.start, node.end))
    return len(node.children) == 1 and not has_comment


def _without_last_item(text: str, parent: _Node) -> str:
    """The text without the container's last item, and the comma and spacing before that."""
    *others, last = parent.children
    before = text[: last.start]
    after = text[last.end :]
    gap_start = parent.opened
    if others:
        gap_start = others[-1].end
        before = _without_comma(before, gap_start)

    # A line comment that comes to stand last still needs its line end.
    ends_in_comment = "//" in before[gap_start:]
    line_end_follows = after.lstrip(" \t").startswith(("\r", "\n"))
    if ends_in_comment and not line_end_follows:
        return before + after
    return before.rstrip() + after


def _without_comma(text: str, start: int) -> str:
    """The text without the first separating comma from `start` on."""
    comma = next(token for token in _TOKEN.finditer(text, start) if token["json"] == ",")
    return text[: comma.start()] + text[comma.end() :]


def _trail(text: str, keys: Keys) -> list[_Node]:
    """The root and each node on the way to `keys`, as far as they exist."""
    tokens = deque(token for token in _TOKEN.finditer(text) if token["json"] not in (None, ",", ":"))
    trail = [_take_node(tokens)]
    for key in keys:
        child = trail[-1].child(key)
        if child is None:
            break
        trail.append(child)
    return trail


def _take_node(tokens: deque[re.Match[str]]) -> _Node:
    """Take the tokens of one value off the front, and say where it and its items stand."""
    first = tokens.popleft()
    node = _Node(start=first.start(), end=first.end(), opened=first.end())
    if first.group() not in ("[", "{"):
        return node
    while tokens[0].group() not in ("]", "}"):
        if first.group() == "{":
            key = tokens.popleft()
            child = _take_node(tokens)
            child.start = key.start()
            child.key = json.loads(key.group())
        else:
            child = _take_node(tokens)
            child.key = len(node.children)
        node.children.append(child)
    node.end = tokens.popleft().end()
    return node
