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
_LIFE_DAYS = (2, 7, 30, 90)  # after the first complaint, the second, and so on
_OUTPUTS_A_DAY = 5  # of its life. In a busy project, the lines would soon cost more than the recall that they save.
_REMEMBERED_DAYS = 90  # after it has faded, so that the next one is known to recur
_PROJECTS_TO_REPLACE = 3
_KINDS_A_RULE = 40  # the latest hold


def record(rows: BackOffRows, rule: str, project: str, kind: Kind, now: float) -> bool:
    """Give the kind back in the project. True if enough projects have asked for it to hold everywhere."""
    same = {back_off.project: back_off for back_off in rows.of_rule(rule) if back_off.keep == kind.keep}
    earlier = same.get(project)
    if earlier is None or earlier.until <= now:  # one that holds can't recur: this is the same look at an old output
        times = earlier.times + 1 if earlier else 1
        days = _LIFE_DAYS[min(times, len(_LIFE_DAYS)) - 1]
        rows.put(BackOff(rule, project, kind.keep, kind.example, times, now + days * _DAY, days * _OUTPUTS_A_DAY))
    return kind.general and len({project, *same}) >= _PROJECTS_TO_REPLACE


def expire(rows: BackOffRows, now: float) -> None:
    rows.expire(now - _REMEMBERED_DAYS * _DAY)


def serving(back_offs: Iterable[BackOff], rules: Iterable[Rule], text: bytes) -> list[BackOff]:
    """The back-offs of these rules that give lines of the text back."""
    stems = {rule.stem for rule in rules}
    return [each for each in back_offs if stem_of(each.rule) in stems and matcher((each.keep,))(text)]


class GivenBack:
    """The back-offs that hold for a task."""

    def __init__(self, back_offs: Iterable[BackOff]) -> None:
        self._patterns: dict[str, list[str]] = {}
        for back_off in back_offs:
            self._patterns.setdefault(stem_of(back_off.rule), []).append(back_off.keep)

    def narrow(self, rule: Rule) -> Rule:
        """The rule as it applies here. It stands in for the pool's, so it has that one's rank."""
        patterns = self._patterns.get(rule.stem) if self._patterns else None
        return rule.keeping(patterns[:_KINDS_A_RULE]) if patterns else rule
