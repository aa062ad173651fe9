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
_TOKEN = re.compile(rf"{_COMMENT}|({_STRING}|[][{{}},:]|[\w.+-]+)", re.S)


@dataclass
class _Node:
    start: int  # of the key, in an object
    end: int
    opened: int  # just after the value's first token
    children: list[tuple[str | int, _Node]] = field(default_factory=list)


def parse(text: str, *, comments: bool) -> dict[str, Any]:
    """The object that `text` holds. Raises ValueError with the place of a mistake."""
    text = text.removeprefix("\ufeff")
    if comments:
        text = _TOKEN.sub(lambda token: token[1] or re.sub(r"[^\n]", " ", token[0]), text)
    data = json.loads(text)
    if not isinstance(data, dict):
        raise ValueError("it holds no object")
    return data


def append(text: str, keys: Keys, value: object) -> str:
    """Add `value` to the list at `keys`, which is made if it is missing."""
    trail = _trail(text, keys)
    node, missing = trail[-1], keys[len(trail) - 1 :]
    if missing:
        value = [value]
        for key in reversed(missing[1:]):
            value = {key: value}
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    newline = "\r\n" if "\r\n" in text else "\n"
    margin = newline + unit * len(trail)
    item = (f"{json.dumps(missing[0])}: " if missing else "") + json.dumps(value, indent=unit, ensure_ascii=False)
    item = margin + item.replace("\n", margin)
    if not node.children:
        inside = text[node.opened : node.end - 1].rstrip()
        return text[: node.opened] + inside + item + margin.removesuffix(unit) + text[node.end - 1 :]
    last = node.children[-1][1].end
    remarks = text[last : node.end - 1].rstrip()  # they stay with the item that they follow
    return text[:last] + "," + remarks + item + text[last + len(remarks) :]


def remove(text: str, keys: Keys) -> str:
    """Remove the item at `keys`, with the containers that held nothing else."""
    trail = _trail(text, keys)
    while len(trail) > 2 and len(trail[-2].children) == 1 and not _has_comment(text, trail[-2]):
        trail.pop()
    parent, node = trail[-2:]
    items = [child for _, child in parent.children]
    index = items.index(node)
    before, after = text[: node.start], text[node.end :]
    if index + 1 < len(items):
        return before + _without_comma(after, 0).lstrip()
    if index:
        before = _without_comma(before, items[index - 1].end)
    # A line comment that comes to stand last still needs its line end.
    ends_in_comment = "//" in before[items[index - 1].end if index else parent.opened :]
    return (before if ends_in_comment and after.lstrip(" \t")[0] not in "\r\n" else before.rstrip()) + after


def _without_comma(text: str, start: int) -> str:
    comma = next(token for token in _TOKEN.finditer(text, start) if token[1] == ",")
    return text[: comma.start()] + text[comma.end() :]


def _has_comment(text: str, node: _Node) -> bool:
    return any(not token[1] for token in _TOKEN.finditer(text, node.start, node.end))


def _trail(text: str, keys: Keys) -> list[_Node]:
    """The root and each node on the way to `keys`, as far as they exist."""
    tokens = [token for token in _TOKEN.finditer(text) if token[1] and token[1] not in ",:"]
    trail = [_take_node(deque(tokens))]
    for key in keys:
        if (child := dict(trail[-1].children).get(key)) is None:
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
            node.children.append((json.loads(key.group()), child))
        else:
            index = len(node.children)
            node.children.append((index, _take_node(tokens)))
    node.end = tokens.popleft().end()
    return node
