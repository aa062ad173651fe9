"""After a complaint: the kinds of line to give back, and no more."""

from __future__ import annotations

import re
from collections import Counter

from tersely.output.patterns import literal, matcher, utf8
from tersely.rules.learning.miner import kind_of
from tersely.rules.learning.notes import Complaint, Kind
from tersely.rules.schema import Rule
from tersely.support.secrets import mask

MAX_KINDS = 12  # from one complaint
_MOST = 0.8  # a kind with this share of a rule's lines is all that the rule does
_FEW = 0.25
_EXAMPLE_CHARS = 100
_EXACT_CHARS = 200
_READING = re.compile(r"\S*\d[\d.]*\s?(?:%|m?s\b|sec\b)\S*")  # a time or a share, which differs next run


def kinds_asked_for(rule: Rule, complaint: Complaint, *, recurs: bool) -> list[Kind]:
    """What the complaint asks for. `recurs` says that the rule has had one before in this project."""
    kinds = {line: kind_of(line) or _pattern_of(rule, line) for line in [*complaint.removed, *complaint.wanted]}
    counts = Counter(kinds[line] for line in complaint.removed)
    total = len(complaint.removed)
    # An agent that asks for everything is least likely to miss the commonest kind.
    commonest = max(counts, key=counts.__getitem__, default="")
    wanted = complaint.wanted or [line for line in complaint.removed if kinds[line] != commonest] or complaint.removed
    lines_by_kind: dict[str, list[str]] = {}
    for line in wanted:
        lines_by_kind.setdefault(kinds[line], []).append(line)
    if len(lines_by_kind) > MAX_KINDS:  # their first words are names, not kinds
        lines_by_kind = {_pattern_of(rule, lines[0]): lines for lines in lines_by_kind.values()}
    leaves_work = sum(counts[kind] for kind in lines_by_kind) < _MOST * total
    if not leaves_work and not recurs and len(wanted) <= min(_FEW * total, MAX_KINDS):
        # One look at one passed test is no reason to list them all.
        return [Kind(_like(line), example_of(line)) for line in wanted]
    general = leaves_work and bool(complaint.wanted)
    return [Kind(kind, example_of(lines[0]), general) for kind, lines in lines_by_kind.items() if kind]


def example_of(line: str) -> str:
    text = " ".join(mask(line).split())[:_EXAMPLE_CHARS]
    return "".join(char if char.isprintable() else "?" for char in text)


def replacement(rule: Rule, keep: list[str]) -> Rule:
    """A variant that keeps more. A keep pattern binds other rules too, so the same mistake is not learned again."""
    return rule.keeping(keep).changed(parent=rule.name).named(rule.stem)


def _pattern_of(rule: Rule, line: str) -> str:
    """The rule's own pattern for the line. A line that matches none went as part of a block."""
    found = matcher(rule.removing)(utf8(line.rstrip()))
    return rule.removing[min(found)] if found else next(iter(rule.blocks), "")


def _like(line: str) -> str:
    """A pattern for this very line in another run."""
    pieces = _READING.split(utf8(line[:_EXACT_CHARS]).decode())
    words = (r"\s+".join(map(literal, piece.strip(" \t[(").split())) for piece in pieces)
    return ".*".join(filter(None, words)) or literal(line.strip()[:_EXACT_CHARS])
