"""After a complaint: the kinds of line to give back, and no more."""

from __future__ import annotations

import re
import statistics

from tersely.output.patterns import literal, matcher, utf8
from tersely.rules.learning.miner import line_kind_pattern
from tersely.rules.learning.notes import Complaint, Kind
from tersely.rules.schema import Rule
from tersely.support.secrets import mask

MAX_KINDS = 12  # from one complaint
_NEARLY_ALL_SHARE = 0.8  # a kind with this share of a rule's lines is all that the rule does
_FEW_SHARE = 0.25  # up to this share of them can come back line by line
_EXAMPLE_CHARS = 100
_EXACT_CHARS = 200
# A word that holds a time or a share, such as (0.31s) or 45%, which differs in the next run.
_TIME_OR_PERCENT = re.compile(r"\S*\d[\d.]*\s?(?:%|m?s\b|sec\b)\S*")


def kinds_asked_for(rule: Rule, complaint: Complaint, *, recurs: bool) -> list[Kind]:
    """Return the kinds of line that the rule should keep, after an agent needed some that it removed.

    `recurs` says that the rule has had a complaint in this project before.
    """
    all_lines = complaint.removed + complaint.wanted
    kind_of_line = {line: line_kind_pattern(line) or _removing_pattern_for(rule, line) for line in all_lines}
    wanted = complaint.wanted or _without_commonest_kind(complaint.removed, kind_of_line)
    wanted_by_kind = _group_by_kind(rule, wanted, kind_of_line)

    would_be_kept = [line for line in complaint.removed if kind_of_line[line] in wanted_by_kind]
    rule_stays_useful = len(would_be_kept) < _NEARLY_ALL_SHARE * len(complaint.removed)
    wants_few = len(wanted) <= min(_FEW_SHARE * len(complaint.removed), MAX_KINDS)
    if wants_few and not rule_stays_useful and not recurs:
        # Keep just those lines: looking up one passed test is no reason to show all passed tests.
        return [Kind(_exact_pattern(line), example_of(line)) for line in wanted]

    is_general = rule_stays_useful and bool(complaint.wanted)
    return [Kind(pattern, example_of(lines[0]), is_general) for pattern, lines in wanted_by_kind.items() if pattern]


def example_of(line: str) -> str:
    """Return the line as a user may be shown it: short, printable, and with secrets masked."""
    text = " ".join(mask(line).split())[:_EXAMPLE_CHARS]
    return "".join(char if char.isprintable() else "?" for char in text)


def replacement(rule: Rule, keep: list[str]) -> Rule:
    """Return a new rule to replace this one, with the `keep` patterns added.

    A `keep` pattern protects its lines from all rules, so a rule that is learned later can't repeat the mistake.
    """
    successor = rule.keeping(keep).changed(parent=rule.name)
    return successor.named(rule.stem)


def _without_commonest_kind(removed: list[str], kind_of_line: dict[str, str]) -> list[str]:
    """Return the removed lines except those of the most frequent kind, or all if there is only one kind.

    This is the guess at what an agent needed when it didn't say which lines.
    """
    if not removed:
        return []
    commonest = statistics.mode(kind_of_line[line] for line in removed)
    return [line for line in removed if kind_of_line[line] != commonest] or removed


def _group_by_kind(rule: Rule, lines: list[str], kind_of_line: dict[str, str]) -> dict[str, list[str]]:
    """Group the lines by the pattern of their kind, or by the rule's own patterns if there are too many kinds."""
    groups: dict[str, list[str]] = {}
    for line in lines:
        groups.setdefault(kind_of_line[line], []).append(line)
    if len(groups) > MAX_KINDS:  # the lines start with names, such as those of tests, and not with keywords
        return {_removing_pattern_for(rule, group[0]): group for group in groups.values()}
    return groups


def _removing_pattern_for(rule: Rule, line: str) -> str:
    """Return the first of the rule's removing patterns that accounts for the line; empty if there is none."""
    find = matcher(rule.removing)
    matched_positions = find(utf8(line.rstrip()))
    if matched_positions:
        return rule.removing[min(matched_positions)]
    # No pattern matches the line itself, so it was removed as part of an indented block.
    return rule.blocks[0] if rule.blocks else ""


def _exact_pattern(line: str) -> str:
    r"""Return a pattern that matches this same line in another run, where times, percentages and spacing differ.

    For example, `test_pay PASSED (0.31s) again` gives `test_pay\s+PASSED.*again`.
    """
    text = line.encode(errors="replace").decode()  # turns lone surrogates, which no pattern may hold, into `?`
    fixed_parts = []
    for between_numbers in _TIME_OR_PERCENT.split(text[:_EXACT_CHARS]):
        # Splitting at a padded number, as in `[ 45%]`, leaves its `[` behind. That varies with the number, so drop it.
        words = between_numbers.strip(" \t[(").split()
        if words:
            fixed_parts.append(r"\s+".join(map(literal, words)))
    if not fixed_parts:  # the line is nothing but times and percentages, so match it as it is
        return literal(text.strip()[:_EXACT_CHARS])
    return ".*".join(fixed_parts)
