"""Propose a rule from the output itself: the templates that many of its lines share. Needs no model."""

from __future__ import annotations

import re
from collections import Counter

from tersely.output.patterns import literal
from tersely.rules.activity import ACTIVITY, removable
from tersely.rules.executor import Selection
from tersely.rules.schema import Rule

_MIN_LINES = {True: 5, False: 3}  # of one template, for a script and for a worker
_SAMPLE, _TEMPLATES, _EDGE_TOKENS, _LEAD_TOKENS, _COUNTED_TOKENS = 2000, 12, 4, 9, 6

# Only plain words and punctuation become literals, so a rule can hold no path, address, number or key.
_WORD = re.compile(r"[(\[]?(?:[A-Za-z][a-z]{1,17}|[A-Z]{2,10}|[gc]\+\+|[^\x00-\u2fff]{1,12})[)\]]?(?:[:,!]|\.{1,3})?")
_MARK = re.compile(r"[^\w\s]{1,3}")
_COUNTER = re.compile(r"(?:[A-Za-z]{1,8}[:#]|[\[(#])?\d[\d.,:/-]*%?[\]):,]?")
_LEVELS = {"INFO", "INF", "DEBUG", "DBG", "TRACE"}  # they say nothing of a line's kind
_ANY = r"\S+"


def mine(selection: Selection) -> Rule | None:
    command, probes = selection.segment.command, selection.probes
    trust = selection.trust(Rule())
    groups: dict[tuple[str, ...], list[list[str]]] = {}
    for i in removable(probes, selection.uncovered()[:_SAMPLE], trust):
        tokens = probes[i][:2000].decode(errors="replace").split()
        if lead := _lead(tokens):
            groups.setdefault(lead, []).append(tokens)
    common = sorted(
        (rows for rows in groups.values() if len(rows) >= _MIN_LINES[trust == ACTIVITY]), key=len, reverse=True
    )
    if not common:
        return None
    patterns = sorted({_template(_usual(rows)) for rows in common[:_TEMPLATES]})
    word = next((token for token in common[0][0] if _WORD.fullmatch(token) and token not in _LEVELS), "").strip(
        "()[]:,.!"
    )
    label = f'"{word}…"' if word else "routine output"
    return Rule(label=label, programs=(command.name,), strip=tuple(patterns)).named(command.name)


def kind_of(line: str) -> str:
    """A pattern for lines that begin as this one does; empty if it has no word to know them by."""
    lead = _lead(line.split())
    return r"^\s*" + r"\s+".join(lead) + r"(?:\s|$)" if lead else ""


def _shape(token: str) -> str:
    if _WORD.fullmatch(token) or _MARK.fullmatch(token):
        return literal(token)
    if _COUNTER.fullmatch(token):
        return re.sub(r"\d(?:[\d,]|\\\.\d)*", r"[\\d.,]+", literal(token))
    return _ANY


def _lead(tokens: list[str]) -> tuple[str, ...]:
    """A line's shape up to its first word, or the tick that test runners put before a pass."""
    for n, token in enumerate(tokens[:_LEAD_TOKENS]):
        if (_WORD.fullmatch(token) and token.strip("[]():").upper() not in _LEVELS) or token in "✓✔√":
            return tuple(map(_shape, tokens[: n + 1]))
    start = tuple(map(_shape, tokens[:3]))
    return start if any(shape[:1].isalpha() or shape.strip("\\[]():") in _LEVELS for shape in start) else ()


def _usual(rows: list[list[str]]) -> list[list[str]]:
    """Where most rows end in one word, such as OK, the others are the news."""
    ending, count = Counter(row[-1] for row in rows).most_common(1)[0]
    return [row for row in rows if row[-1] == ending] if _WORD.fullmatch(ending) and 2 * count > len(rows) else rows


def _template(rows: list[list[str]]) -> str:
    """What all rows share at their start and at their end."""
    shortest, lead = min(map(len, rows)), list(_lead(rows[0]))
    start = lead + _shared(rows, range(len(lead), min(shortest, len(lead) + _EDGE_TOKENS)))
    while len(start) > len(lead) and start[-1] == _ANY:
        start.pop()
    end = _shared(rows, range(-1, max(len(start) - shortest, -2) - 1, -1))[::-1]
    while end and end[0] == _ANY:
        end.pop(0)
    pattern = r"^\s*" + r"\s+".join(start)
    if end:
        return pattern + r"\s(?:.*\s)?" + r"\s+".join(end) + "$"
    more = max(map(len, rows)) - len(start)  # a longer line than any seen has something to say
    return pattern + (r"(?:\s|$)" if more > _COUNTED_TOKENS else rf"(?:\s+\S+){{0,{more}}}$" if more else "$")


def _shared(rows: list[list[str]], columns: range) -> list[str]:
    shapes = ({_shape(token) for token in {row[column] for row in rows}} for column in columns)
    return [found.pop() if len(found) == 1 else _ANY for found in shapes]
