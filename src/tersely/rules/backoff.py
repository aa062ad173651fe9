"""Back-offs: after an agent needed a line that a rule removed, the rule leaves such lines alone for a while.

A back-off holds in one project, for some days or outputs, and for longer each time that the complaint recurs.
Only a kind of line that agents ask for in several projects changes the rule itself, through a replacement.
"""

from __future__ import annotations

from collections.abc import Iterable

from tersely.output.patterns import matcher
from tersely.rules.learning.notes import Kind
from tersely.rules.schema import Rule, stem_of
from tersely.store.pool import BackOff, BackOffRows

_DAY = 86400
_DAYS_BY_COMPLAINTS = {1: 2, 2: 7, 3: 30}
_LONGEST_DAYS = 90
_OUTPUTS_PER_DAY = 5  # it ends sooner in a busy project, where the lines would cost more than recalling them
_REMEMBERED_DAYS = 90  # after it has ended, so that the next complaint is known to be a repeat
_PROJECTS_TO_REPLACE = 3
_MAX_PATTERNS_PER_RULE = 40  # the newest ones are used


def start_back_off(rows: BackOffRows, rule: str, project: str, kind: Kind, now: float) -> bool:
    """Start a back-off, so that the rule keeps this kind of line in this project. Each repeat lasts longer.

    Return whether so many projects have asked for these lines that the rule itself should be replaced.
    """
    by_project = {back_off.project: back_off for back_off in rows.of_rule(rule) if back_off.keep == kind.keep}
    earlier = by_project.get(project)
    # While one is active, a complaint can only be about an output from before it started, so it doesn't count again.
    is_active = earlier is not None and earlier.until > now
    if not is_active:
        complaints = earlier.times + 1 if earlier else 1
        days = _DAYS_BY_COMPLAINTS.get(complaints, _LONGEST_DAYS)
        until = now + days * _DAY
        outputs_left = days * _OUTPUTS_PER_DAY
        rows.put(BackOff(rule, project, kind.keep, kind.example, complaints, until, outputs_left))
    projects = {project, *by_project}
    return kind.general and len(projects) >= _PROJECTS_TO_REPLACE


def expire(rows: BackOffRows, now: float) -> None:
    """Delete the back-offs that ended long ago."""
    rows.expire(now - _REMEMBERED_DAYS * _DAY)


def matching_back_offs(back_offs: Iterable[BackOff], rules: Iterable[Rule], text: bytes) -> list[BackOff]:
    """Return the back-offs that belong to one of these rules and whose pattern matches a line of the text."""
    stems = {rule.stem for rule in rules}
    matching = []
    for back_off in back_offs:
        if stem_of(back_off.rule) in stems:
            find = matcher((back_off.keep,))
            if find(text):
                matching.append(back_off)
    return matching


class ActiveBackOffs:
    """The back-offs that hold for a task."""

    def __init__(self, back_offs: Iterable[BackOff]) -> None:
        self._patterns_by_stem: dict[str, list[str]] = {}
        for back_off in back_offs:
            self._patterns_by_stem.setdefault(stem_of(back_off.rule), []).append(back_off.keep)

    def narrow(self, rule: Rule) -> Rule:
        """Return the rule with the patterns of its back-offs added to `keep`. Its name and scores don't change."""
        if not self._patterns_by_stem:  # the usual case, and `rule.stem` is slow
            return rule
        patterns = self._patterns_by_stem.get(rule.stem)
        return rule.keeping(patterns[:_MAX_PATTERNS_PER_RULE]) if patterns else rule
