"""After a complaint: the kinds of line to give back, and no more."""

from __future__ import annotations

import re
import statistics

from tersely.output.patterns import literal, matcher, utf8
from tersely.rules.learning.miner import kind_of
from tersely.rules.learning.notes import Complaint, Kind
from tersely.rules.schema import Rule
from tersely.support.secrets import mask

MAX_KINDS = 12  # from one complaint
_MOST = 0.8  # a kind with this share of a rule's lines is all that the rule does
_FEW = 0.25  # up to this share of them can come back line by line
_EXAMPLE_CHARS = 100
_EXACT_CHARS = 200
# A word that holds a time or a share, such as (0.31s) or 45%, which differs in the next run.
_READING = re.compile(r"\S*\d[\d.]*\s?(?:%|m?s\b|sec\b)\S*")


def kinds_asked_for(rule: Rule, complaint: Complaint, *, recurs: bool) -> list[Kind]:
    """Return the kinds of line that a complaint asks for.

    `recurs` says that the rule has had one before in this project.
    """
    kind_of_line = {line: kind_of(line) or _pattern_of(rule, line) for line in complaint.removed + complaint.wanted}
    wanted = complaint.wanted or _less_usual(complaint.removed, kind_of_line)
    wanted_by_kind = _by_kind(rule, wanted, kind_of_line)
    coming_back = [line for line in complaint.removed if kind_of_line[line] in wanted_by_kind]
    leaves_work = len(coming_back) < _MOST * len(complaint.removed)
    wants_few = len(wanted) <= min(_FEW * len(complaint.removed), MAX_KINDS)
    if wants_few and not leaves_work and not recurs:
        # One look at one passed test is no reason to list them all.
        return [Kind(_exact_pattern(line), example_of(line)) for line in wanted]
    general = leaves_work and bool(complaint.wanted)
    return [Kind(kind, example_of(lines[0]), general) for kind, lines in wanted_by_kind.items() if kind]


def example_of(line: str) -> str:
    """Return the line as a user may be shown it: short, printable, and with secrets masked."""
    text = " ".join(mask(line).split())[:_EXAMPLE_CHARS]
    return "".join(char if char.isprintable() else "?" for char in text)


def replacement(rule: Rule, keep: list[str]) -> Rule:
    """Return a successor to the rule that keeps more.

    A keep pattern binds all rules, so the mistake is not relearned.
    """
    return rule.keeping(keep).changed(parent=rule.name).named(rule.stem)


def _less_usual(removed: list[str], kind_of_line: dict[str, str]) -> list[str]:
    """Return the lines that an agent most likely missed if it asked for everything: all but the commonest kind."""
    if not removed:
        return []
    commonest = statistics.mode(kind_of_line[line] for line in removed)
    return [line for line in removed if kind_of_line[line] != commonest] or removed


def _by_kind(rule: Rule, lines: list[str], kind_of_line: dict[str, str]) -> dict[str, list[str]]:
    """Return the lines by the pattern of their kind. If that makes too many kinds, by the rule's own patterns."""
    groups: dict[str, list[str]] = {}
    for line in lines:
        groups.setdefault(kind_of_line[line], []).append(line)
    if len(groups) > MAX_KINDS:  # their first words are names, not kinds
        return {_pattern_of(rule, group[0]): group for group in groups.values()}
    return groups


def _pattern_of(rule: Rule, line: str) -> str:
    """Return the rule's own pattern for the line. A line that matches none went as part of a block."""
    found = matcher(rule.removing)(utf8(line.rstrip()))
    return rule.removing[min(found)] if found else next(iter(rule.blocks), "")


def _exact_pattern(line: str) -> str:
    """Return a pattern for this very line in another run, where its times, shares and spacing may differ."""
    start = utf8(line[:_EXACT_CHARS]).decode()  # made valid, as a pattern must be
    fixed_parts = []
    for piece in _READING.split(start):
        words = piece.strip(" \t[(").split()
        if words:
            fixed_parts.append(r"\s+".join(map(literal, words)))
    return ".*".join(fixed_parts) or literal(line.strip()[:_EXACT_CHARS])
