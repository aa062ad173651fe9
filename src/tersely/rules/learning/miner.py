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
_PREFIX_WORDS = 9  # how far into a line its first plain word may stand
_TAG_WORDS = 3  # that make the prefix of a line with no such word
_START_WORDS = 4  # of a template, after the prefix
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


def mine_rule(output: Uncovered) -> Rule | None:
    """Return a rule for the commonest kinds of routine line, or None if no kind recurs."""
    kinds = _recurring_kinds(output.lines)
    if not kinds:
        return None
    patterns = {_pattern_for_rows(_rows_with_usual_ending(rows)) for rows in kinds[:_MAX_TEMPLATES]}
    rule = Rule(label=_label(kinds), programs=(output.program,), strip=tuple(sorted(patterns)))
    return rule.named(output.program)


def line_kind_pattern(line: str) -> str:
    """Return a pattern that matches lines of the same kind, such as all that start with "Compiling".

    It is empty if the line has no keyword or tag to recognise it by.
    """
    prefix = _prefix_patterns(line.split())
    return _LINE_START + _SPACE.join(prefix) + _WORD_END if prefix else ""


def _recurring_kinds(lines: list[str]) -> list[list[Words]]:
    """Group the routine lines, split into words, by how they begin. Return the large groups, the largest first."""
    by_prefix: dict[tuple[str, ...], list[Words]] = {}
    for line in lines:
        if look_of(utf8(line)) is not Look.ROUTINE:
            continue
        words = line[:_LINE_CHARS].split()
        prefix = _prefix_patterns(words)
        if prefix:
            by_prefix.setdefault(prefix, []).append(words)
    recurring = [rows for rows in by_prefix.values() if len(rows) >= _MIN_LINES]
    return sorted(recurring, key=len, reverse=True)


def _label(kinds: list[list[Words]]) -> str:
    """Return the rule's label from the keyword of each group of lines, such as `"Compiling…", "Downloaded…"`."""
    words = []
    for rows in kinds:
        first_keyword = next(filter(_is_keyword, rows[0]), "")
        word = first_keyword.strip("()[]:,.!")
        if word and word not in words:
            words.append(word)
    if not words:
        return Rule.label  # the default
    quoted = ", ".join(f'"{word}…"' for word in words[:_LABEL_WORDS])
    return f"{quoted} and the like" if len(words) > _LABEL_WORDS else quoted


def _is_keyword(word: str) -> bool:
    """Return whether the word tells the kind of its line, as "Compiling" or a tick does, and "INFO" does not."""
    if word in _TICKS:
        return True
    return bool(_WORD.fullmatch(word)) and word.strip("[]():").upper() not in _LEVELS


def _pattern_for_word(word: str) -> str:
    """Return a pattern for one word: "Compiling" matches itself, "[3/40]" any such counter, and a path any word."""
    if _WORD.fullmatch(word) or _MARK.fullmatch(word):
        return literal(word)
    if _COUNTER.fullmatch(word):
        return _NUMBER.sub(r"[\\d.,]+", literal(word))
    return _ANY_WORD


def _prefix_patterns(words: Words) -> tuple[str, ...]:
    """Return a pattern for each of the line's words up to its first keyword. Together they identify its kind.

    A line with no keyword is identified by its first few words if they hold a tag, such as `Get:12` or `[3/40]`.
    Otherwise the result is empty.
    """
    for length, word in enumerate(words[:_PREFIX_WORDS], start=1):
        if _is_keyword(word):
            return tuple(map(_pattern_for_word, words[:length]))
    start = tuple(map(_pattern_for_word, words[:_TAG_WORDS]))
    has_tag = any(pattern[:1].isalpha() or pattern.startswith((r"\[", r"\(")) for pattern in start)
    return start if has_tag else ()


def _rows_with_usual_ending(rows: list[Words]) -> list[Words]:
    """If most rows end in the same word, such as "OK", return only those. Otherwise return all rows.

    The rule is built from the result, so a row with an unusual ending stays visible.
    """
    ending, count = Counter(row[-1] for row in rows).most_common(1)[0]
    if _WORD.fullmatch(ending) and count > len(rows) / 2:
        return [row for row in rows if row[-1] == ending]
    return rows


def _pattern_for_rows(rows: list[Words]) -> str:
    """Return a pattern that matches all the rows, made of the words that they share at their start and end."""
    prefix = _prefix_patterns(rows[0])
    after_prefix = [row[len(prefix) :] for row in rows]
    start = [*prefix, *_common_start_patterns(after_prefix, _START_WORDS)]
    start_pattern = _LINE_START + _SPACE.join(start)

    # The common end is the common start of the remaining words, read backwards.
    rests = [row[len(start) :] for row in rows]
    reversed_rests = [rest[::-1] for rest in rests]
    end = _common_start_patterns(reversed_rests, _END_WORDS)[::-1]
    if end:
        return start_pattern + _ANY_MIDDLE + _SPACE.join(end) + "$"
    longest_rest = max(len(rest) for rest in rests)
    return start_pattern + _pattern_for_rest(longest_rest)


def _pattern_for_rest(most_words: int) -> str:
    """Return a pattern for the rest of a line, up to `most_words` long, so that an unusually long line is kept."""
    if most_words == 0:
        return "$"
    if most_words > _COUNTED_WORDS:  # free text, whose length says nothing
        return _WORD_END
    up_to_that_many = "{0," + str(most_words) + "}"
    return f"(?:{_SPACE}{_ANY_WORD}){up_to_that_many}$"


def _common_start_patterns(rows: list[Words], most_words: int) -> list[str]:
    """Return a pattern for each of the rows' first `most_words` columns, up to the last one in which all rows agree."""
    patterns = []
    columns = zip(*rows, strict=False)
    for column in islice(columns, most_words):
        first, *others = {_pattern_for_word(word) for word in set(column)}
        patterns.append(_ANY_WORD if others else first)
    while patterns and patterns[-1] == _ANY_WORD:
        patterns.pop()
    return patterns
