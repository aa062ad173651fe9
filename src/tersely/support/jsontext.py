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
    content_start: int  # just after the value's opening bracket
    children: list[_Node] = field(default_factory=list)
    key: str | int = 0  # in its parent

    def child(self, key: str | int) -> _Node | None:
        """Return the child with this key, or None. Of duplicate keys the last wins, as in JSON parsers."""
        return next((child for child in reversed(self.children) if child.key == key), None)


def parse(text: str, *, comments: bool) -> dict[str, Any]:
    """Parse a JSON object, with `//` and `/* */` comments if `comments` is set. Raise ValueError if it is invalid."""
    text = text.removeprefix("\ufeff")
    if comments:
        text = _TOKEN.sub(_blank_if_comment, text)
    data = json.loads(text)
    if not isinstance(data, dict):
        raise ValueError("it holds no object")
    return data


def _blank_if_comment(token: re.Match[str]) -> str:
    """Return the token, or spaces if it is a comment, so that an error still names the right line and column."""
    if _is_comment(token):
        return re.sub(r"[^\n]", " ", token.group())
    return token.group()


def _is_comment(token: re.Match[str]) -> bool:
    """Return whether a match of `_TOKEN` is a comment."""
    return token["json"] is None


def append(text: str, keys: Keys, value: object) -> str:
    """Return the JSON text with `value` added to the list at `keys`. A missing list, or its parents, are created."""
    nodes = _nodes_along(text, keys)  # the root, and then one node for each key that exists
    container = nodes[-1]
    depth = len(nodes) - 1
    missing_keys = keys[depth:]

    indent = _indent_of(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    bracket_line_start = newline + indent * depth
    item_line_start = bracket_line_start + indent
    item = item_line_start + _new_item(missing_keys, value, indent).replace("\n", item_line_start)

    closing_bracket = container.end - 1
    if not container.children:
        return text[:closing_bracket].rstrip() + item + bracket_line_start + text[closing_bracket:]
    last_item_end = container.children[-1].end
    comments = text[last_item_end:closing_bracket].rstrip()  # they stay with the item that they follow
    return text[:last_item_end] + "," + comments + item + text[last_item_end + len(comments) :]


def _indent_of(text: str) -> str:
    """Return one step of the file's indentation, or two spaces if it has none."""
    found = _FIRST_INDENTED_KEY.search(text)
    return found["indent"] if found else "  "


def _new_item(missing_keys: Keys, value: object, indent: str) -> str:
    """Return the value as JSON, nested in any missing keys: the keys `a` and `b` give `"a": {"b": [value]}`."""
    if not missing_keys:
        return json.dumps(value, indent=indent, ensure_ascii=False)
    outer_key, *inner_keys = missing_keys
    nested: object = [value]
    for key in reversed(inner_keys):
        nested = {key: nested}
    return f"{json.dumps(outer_key)}: {json.dumps(nested, indent=indent, ensure_ascii=False)}"


def remove(text: str, keys: Keys) -> str:
    """Return the JSON text without the item at `keys`, and without any containers that held nothing else."""
    root, *ancestors, node = _nodes_along(text, keys)
    while ancestors and _holds_only_one_item(text, ancestors[-1]):
        node = ancestors.pop()  # it would be left empty, so remove it instead
    parent = ancestors[-1] if ancestors else root

    if node is parent.children[-1]:
        return _without_last_item(text, parent)
    before = text[: node.start]
    after = _without_comma(text[node.end :], start=0)
    return before + after.lstrip()


def _holds_only_one_item(text: str, node: _Node) -> bool:
    """Return whether a list or object has one item and no comment."""
    has_comment = any(_is_comment(token) for token in _TOKEN.finditer(text, node.start, node.end))
    return len(node.children) == 1 and not has_comment


def _without_last_item(text: str, parent: _Node) -> str:
    """Return the text without the last item of `parent`, and without the comma and spacing before that item."""
    *others, last = parent.children
    before = text[: last.start]
    after = text[last.end :]
    previous_end = others[-1].end if others else parent.content_start
    if others:
        before = _without_comma(before, start=previous_end)

    # Keep the line break after a `//` comment, or the comment would swallow the closing bracket.
    ends_in_comment = "//" in before[previous_end:]
    line_break_follows = after.lstrip(" \t").startswith(("\r", "\n"))
    if ends_in_comment and not line_break_follows:
        return before + after
    return before.rstrip() + after


def _without_comma(text: str, start: int) -> str:
    """Return the text without the first comma from `start` on that is in no string or comment."""
    comma = next(token for token in _TOKEN.finditer(text, start) if token["json"] == ",")
    return text[: comma.start()] + text[comma.end() :]


def _nodes_along(text: str, keys: Keys) -> list[_Node]:
    """Return the root node, and then the node for each of `keys` in turn, up to the first missing key."""
    tokens = deque(
        token for token in _TOKEN.finditer(text) if not _is_comment(token) and token.group() not in (",", ":")
    )
    nodes = [_pop_node(tokens)]
    for key in keys:
        child = nodes[-1].child(key)
        if child is None:
            break
        nodes.append(child)
    return nodes


def _pop_node(tokens: deque[re.Match[str]]) -> _Node:
    """Remove one JSON value's tokens from the front, and return its node. `tokens` has no commas or colons."""
    first = tokens.popleft()
    node = _Node(start=first.start(), end=first.end(), content_start=first.end())
    if first.group() not in ("[", "{"):  # a string, a number or the like
        return node
    is_object = first.group() == "{"
    while tokens[0].group() not in ("]", "}"):
        if is_object:
            key = tokens.popleft()
            child = _pop_node(tokens)
            child.start = key.start()
            child.key = json.loads(key.group())
        else:
            child = _pop_node(tokens)
            child.key = len(node.children)
        node.children.append(child)
    closing_bracket = tokens.popleft()
    node.end = closing_bracket.end()
    return node
