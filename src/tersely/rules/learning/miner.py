"""Propose a rule from the output itself: the templates that several of its routine lines share. Needs no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from tersely.output.patterns import literal, utf8
from tersely.rules.learning.notes import Uncovered
from tersely.rules.routine import Look, look_of
from tersely.rules.schema import Rule

Words = list[str]  # of one line

_MIN_LINES = 3  # of one template
_LINE_CHARS = 2000
_MAX_TEMPLATES = 12
_LEAD_WORDS = 9  # how far into a line its first plain word may stand
_START_WORDS = 4  # of a template, after that word
_END_WORDS = 2
_COUNTED_WORDS = 6  # a template with more free words at its end allows any number

# Only plain words and punctuation become literals, so a rule can hold no path, address, number or key.
_WORD = re.compile(
    r"""[(\[]?
    (?: [A-Za-z][a-z]{1,17} | [A-Z]{2,10} | [gc]\+\+ | [^\x00-\u2fff]{1,12} )  # the last is for Chinese and Japanese
    [)\]]? (?: [:,!] | \.{1,3} )?""",
    re.VERBOSE,
)
_MARK = re.compile(r"[^\w\s]{1,3}")
_COUNTER = re.compile(r"(?:[A-Za-z]{1,8}[:#]|[\[(#])?\d[\d.,:/-]*%?[\]):,]?")  # Get:12, [3/40], 45%
_NUMBER = re.compile(r"\d(?:[\d,]|\\\.\d)*")  # in an escaped word
_LEVELS = {"INFO", "INF", "DEBUG", "DBG", "TRACE"}  # they say nothing of a line's kind
_TICKS = ("✓", "✔", "√")
_ANY = r"\S+"


def mine(output: Uncovered) -> Rule | None:
    """A rule for the commonest kinds of routine line, or None if no kind recurs."""
    kinds: dict[tuple[str, ...], list[Words]] = {}
    for line in output.lines:
        words = line[:_LINE_CHARS].split()
        if look_of(utf8(line)) is Look.ROUTINE and (lead := _lead(words)):
            kinds.setdefault(lead, []).append(words)
    common = sorted((rows for rows in kinds.values() if len(rows) >= _MIN_LINES), key=len, reverse=True)
    if not common:
        return None
    patterns = sorted({_template(_usual(rows)) for rows in common[:_MAX_TEMPLATES]})
    return Rule(label=_label(common), programs=(output.program,), strip=tuple(patterns)).named(output.program)


def kind_of(line: str) -> str:
    """A pattern for lines that begin as this one does; empty if it has no word to know them by."""
    lead = _lead(line.split())
    return r"^\s*" + r"\s+".join(lead) + r"(?:\s|$)" if lead else ""


def _label(kinds: list[list[Words]]) -> str:
    """Quote how the commonest kinds begin, so that the marker says what went."""
    firsts = [next(filter(_is_telling, rows[0]), "").strip("()[]:,.!") for rows in kinds]
    words = list(dict.fromkeys(filter(None, firsts)))
    if not words:
        return Rule.label
    return ", ".join(f'"{word}…"' for word in words[:3]) + (" and the like" if words[3:] else "")


def _is_telling(word: str) -> bool:
    return word in _TICKS or (bool(_WORD.fullmatch(word)) and word.strip("[]():").upper() not in _LEVELS)


def _shape(word: str) -> str:
    """The pattern for a word in its place."""
    if _WORD.fullmatch(word) or _MARK.fullmatch(word):
        return literal(word)
    if _COUNTER.fullmatch(word):
        return _NUMBER.sub(r"[\\d.,]+", literal(word))
    return _ANY


def _lead(words: Words) -> tuple[str, ...]:
    """A line's shape up to its first telling word. Without one, its first three, if a counter or a tag is there."""
    for n, word in enumerate(words[:_LEAD_WORDS]):
        if _is_telling(word):
            return tuple(map(_shape, words[: n + 1]))
    start = tuple(map(_shape, words[:3]))
    tagged = any(shape[:1].isalpha() or shape.startswith((r"\[", r"\(")) for shape in start)
    return start if tagged else ()


def _usual(rows: list[Words]) -> list[Words]:
    """Where most rows end in one word, such as OK, the others are the news."""
    ending, count = Counter(row[-1] for row in rows).most_common(1)[0]
    if _WORD.fullmatch(ending) and 2 * count > len(rows):
        return [row for row in rows if row[-1] == ending]
    return rows


def _template(rows: list[Words]) -> str:
    """A pattern for what all rows share at their start and at their end."""
    shortest = min(map(len, rows))
    lead = _lead(rows[0])
    start = [*lead, *_shared(rows, range(len(lead), min(shortest, len(lead) + _START_WORDS)))]
    end = _shared(rows, range(-1, -1 - min(shortest - len(start), _END_WORDS), -1))
    pattern = r"^\s*" + r"\s+".join(start)
    if end:
        return pattern + r"\s(?:.*\s)?" + r"\s+".join(reversed(end)) + "$"
    free = max(map(len, rows)) - len(start)
    if free > _COUNTED_WORDS:
        return pattern + r"(?:\s|$)"
    return pattern + (rf"(?:\s+\S+){{0,{free}}}$" if free else "$")  # a longer line has something more to say


def _shared(rows: list[Words], columns: Sequence[int]) -> list[str]:
    """The shape of each column, up to the last in which all rows agree."""
    shapes = []
    for column in columns:
        found = {_shape(word) for word in {row[column] for row in rows}}
        shapes.append(found.pop() if len(found) == 1 else _ANY)
    while shapes and shapes[-1] == _ANY:
        shapes.pop()
    return shapes
