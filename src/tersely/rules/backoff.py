"""How long a complaint holds, and where.

It gives a kind of line back in its own project, for some days or outputs, and for longer each time that it recurs.
Only a kind that agents ask for in several projects changes the rule itself, through a replacement.
"""

from __future__ import annotations

from collections.abc import Iterable

from tersely.output.patterns import matcher
from tersely.rules.learning.notes import Kind
from tersely.rules.schema import Rule, stem_of
from tersely.store.pool import BackOff, BackOffRows

_DAY = 86400
_LIFE_DAYS = {1: 2, 2: 7, 3: 30}  # by the number of complaints
_LONGEST_LIFE_DAYS = 90
_OUTPUTS_A_DAY = 5  # of its life. In a busy project, the lines would soon cost more than the recall that they save.
_REMEMBERED_DAYS = 90  # after it has faded, so that the next one is known to recur
_PROJECTS_TO_REPLACE = 3
_KINDS_A_RULE = 40  # the latest hold


def record(rows: BackOffRows, rule: str, project: str, kind: Kind, now: float) -> bool:
    """Give the kind back in the project. True if enough projects have asked for it to hold everywhere."""
    by_project = {back_off.project: back_off for back_off in rows.of_rule(rule) if back_off.keep == kind.keep}
    earlier = by_project.get(project)
    still_holds = earlier is not None and earlier.until > now  # then this is the same look at an old output
    if not still_holds:
        times = earlier.times + 1 if earlier else 1
        days = _LIFE_DAYS.get(times, _LONGEST_LIFE_DAYS)
        until = now + days * _DAY
        outputs = days * _OUTPUTS_A_DAY
        rows.put(BackOff(rule, project, kind.keep, kind.example, times, until, outputs))
    projects = {project, *by_project}
    return kind.general and len(projects) >= _PROJECTS_TO_REPLACE


def expire(rows: BackOffRows, now: float) -> None:
    """Forget the back-offs that faded long ago."""
    rows.expire(now - _REMEMBERED_DAYS * _DAY)


def serving(back_offs: Iterable[BackOff], rules: Iterable[Rule], text: bytes) -> list[BackOff]:
    """Return the back-offs of these rules that give lines of the text back."""
    stems = {rule.stem for rule in rules}
    of_rules = [back_off for back_off in back_offs if stem_of(back_off.rule) in stems]
    return [back_off for back_off in of_rules if matcher((back_off.keep,))(text)]


class GivenBack:
    """The back-offs that hold for a task."""

    def __init__(self, back_offs: Iterable[BackOff]) -> None:
        self._patterns: dict[str, list[str]] = {}
        for back_off in back_offs:
            self._patterns.setdefault(stem_of(back_off.rule), []).append(back_off.keep)

    def narrow(self, rule: Rule) -> Rule:
        """Return the rule, also keeping the lines that were given back. Its name and scores stay."""
        patterns = self._patterns.get(rule.stem) if self._patterns else None  # most tasks have none, and `stem` is slow
        return rule.keeping(patterns[:_KINDS_A_RULE]) if patterns else rule
