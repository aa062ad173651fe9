"""Propose a rule from the output itself: the templates that several of its routine lines share. Needs no model."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice

from tersely.output.patterns import literal, utf8
from tersely.rules.learning.notes import Uncovered
from tersely.rules.routine import Look, look_of
from tersely.rules.schema import Rule

Words = list[str]  # of one line

_MIN_LINES = 3  # of one template
_LINE_CHARS = 2000
_MAX_TEMPLATES = 12
_LEAD_WORDS = 9  # how far into a line its first plain word may stand
_TAG_WORDS = 3  # that make the lead of a line with no such word
_START_WORDS = 4  # of a template, after the lead
_END_WORDS = 2
_COUNTED_WORDS = 6  # a template with more free words at its end allows any number
_LABEL_WORDS = 3

# Only plain words and punctuation become literals, so a rule can hold no path, address, number or key.
_WORD = re.compile(
    r"""[(\[]?
    (?: [A-Za-z][a-z]{1,17}       # Compiling
      | [A-Z]{2,10}               # PASS
      | [gc]\+\+
      | [^\x00-\u2fff]{1,12} )    # Chinese and Japanese
    [)\]]? (?: [:,!] | \.{1,3} )?""",
    re.VERBOSE,
)
_MARK = re.compile(r"[^\w\s]{1,3}")  # such as --> or *
_COUNTER = re.compile(r"(?:[A-Za-z]{1,8}[:#]|[\[(#])?\d[\d.,:/-]*%?[\]):,]?")  # Get:12, [3/40], 45%
_NUMBER = re.compile(r"\d(?:[\d,]|\\\.\d)*")  # in an escaped word
_LEVELS = {"INFO", "INF", "DEBUG", "DBG", "TRACE"}  # they say nothing of a line's kind
_TICKS = ("✓", "✔", "√")

# The pieces of a template.
_LINE_START = r"^\s*"
_SPACE = r"\s+"
_WORD_END = r"(?:\s|$)"
_ANY_WORD = r"\S+"
_ANY_MIDDLE = r"\s(?:.*\s)?"


def mine(output: Uncovered) -> Rule | None:
    """Return a rule for the commonest kinds of routine line, or None if no kind recurs."""
    kinds = _recurring_kinds(output.lines)
    if not kinds:
        return None
    patterns = {_template(_usual(rows)) for rows in kinds[:_MAX_TEMPLATES]}
    rule = Rule(label=_label(kinds), programs=(output.program,), strip=tuple(sorted(patterns)))
    return rule.named(output.program)


def kind_of(line: str) -> str:
    """Return a pattern for lines that begin as this one does; empty if it has no word to know them by."""
    lead = _lead(line.split())
    return _LINE_START + _SPACE.join(lead) + _WORD_END if lead else ""


def _recurring_kinds(lines: list[str]) -> list[list[Words]]:
    """Return the routine lines in groups that begin alike, the largest first. Groups of few lines are left out."""
    by_lead: dict[tuple[str, ...], list[Words]] = {}
    for line in lines:
        if look_of(utf8(line)) is not Look.ROUTINE:
            continue
        words = line[:_LINE_CHARS].split()
        lead = _lead(words)
        if lead:
            by_lead.setdefault(lead, []).append(words)
    recurring = [rows for rows in by_lead.values() if len(rows) >= _MIN_LINES]
    return sorted(recurring, key=len, reverse=True)


def _label(kinds: list[list[Words]]) -> str:
    """Return a label that quotes how the commonest kinds begin, so that the marker says what went."""
    words = []
    for rows in kinds:
        word = next(filter(_is_telling, rows[0]), "").strip("()[]:,.!")
        if word and word not in words:
            words.append(word)
    if not words:
        return Rule.label
    quoted = ", ".join(f'"{word}…"' for word in words[:_LABEL_WORDS])
    return f"{quoted} and the like" if len(words) > _LABEL_WORDS else quoted


def _is_telling(word: str) -> bool:
    """Return whether the word says what kind of line it is in: a tick, or a plain word that is no log level."""
    if word in _TICKS:
        return True
    return bool(_WORD.fullmatch(word)) and word.strip("[]():").upper() not in _LEVELS


def _pattern_for(word: str) -> str:
    """Return a pattern for one word: itself if it is plain, any count in place of a counter's, and else any word."""
    if _WORD.fullmatch(word) or _MARK.fullmatch(word):
        return literal(word)
    if _COUNTER.fullmatch(word):
        return _NUMBER.sub(r"[\\d.,]+", literal(word))
    return _ANY_WORD


def _lead(words: Words) -> tuple[str, ...]:
    """Return the patterns for the words by which a line's kind is known: those up to its first telling word.

    A line without one is known by its first few words if they hold a tag, such as `Get:12` or `[3/40]`, or not at all.
    """
    for length, word in enumerate(words[:_LEAD_WORDS], start=1):
        if _is_telling(word):
            return tuple(map(_pattern_for, words[:length]))
    start = tuple(map(_pattern_for, words[:_TAG_WORDS]))
    has_tag = any(pattern[:1].isalpha() or pattern.startswith((r"\[", r"\(")) for pattern in start)
    return start if has_tag else ()


def _usual(rows: list[Words]) -> list[Words]:
    """Return the rows that end in the word that most do, such as OK, since the others are news.

    Without one, all rows.
    """
    ending, count = Counter(row[-1] for row in rows).most_common(1)[0]
    if _WORD.fullmatch(ending) and count > len(rows) / 2:
        return [row for row in rows if row[-1] == ending]
    return rows


def _template(rows: list[Words]) -> str:
    """Return a pattern for what all rows share at their start and at their end."""
    lead = _lead(rows[0])
    after_lead = [row[len(lead) :] for row in rows]
    start = [*lead, *_shared_start(after_lead, _START_WORDS)]
    rests = [row[len(start) :] for row in rows]
    end_backwards = _shared_start([rest[::-1] for rest in rests], _END_WORDS)
    pattern = _LINE_START + _SPACE.join(start)
    if end_backwards:
        return pattern + _ANY_MIDDLE + _SPACE.join(reversed(end_backwards)) + "$"
    return pattern + _free_end(max(map(len, rests)))


def _free_end(most_words: int) -> str:
    """Return a pattern for the rest of a line, of at most so many words. A longer line has something more to say."""
    if most_words > _COUNTED_WORDS:
        return _WORD_END
    return rf"(?:{_SPACE}{_ANY_WORD}){{0,{most_words}}}$" if most_words else "$"


def _shared_start(rows: list[Words], most_words: int) -> list[str]:
    """Return a pattern for each of the rows' first few columns, up to the last one in which all rows agree."""
    patterns = []
    for column in islice(zip(*rows, strict=False), most_words):
        found = set(map(_pattern_for, set(column)))
        patterns.append(found.pop() if len(found) == 1 else _ANY_WORD)
    while patterns and patterns[-1] == _ANY_WORD:
        patterns.pop()
    return patterns
