"""Choose the lines that rules remove from one command's output.

Keep beats strip, and a line that matches neither stays. So do diagnostics, the odd one out, a step that never ended,
the heading of whatever stays, and the versions of what a failure names.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import lru_cache
from itertools import pairwise, takewhile

from tersely.output.patterns import matcher
from tersely.output.sheet import Protection, Segment, Sheet, Step, Verdict
from tersely.rules.outline import Outline
from tersely.rules.routine import Look, look_of
from tersely.rules.schema import Origin, Rule
from tersely.rules.triggers import applicable, in_command

_PICKED_LINES = 12  # up to so many results are an answer to a command that picks its tests
_NAMED_LINES = 4  # a name that more lines have is a project's or a registry's, and no suspect
_LINE_BYTES = 500
_NAME = re.compile(rb"[A-Za-z][\w.+-]*\w")
# A name and then its version or pin: `serde v1.0`, `numpy<1.25`, `libssl3 (3.0.2)`, `left-pad@1.3`, `six-1.16`.
_VERSIONED = re.compile(rb"\b([A-Za-z][\w.+-]{2,60}?)(?::\w+)?(?:(?: \(?v?|[@-])\d+\.\d|[<>=~!]=?\d)")
_CUT_SHORT = (r"^\W*(?:Killed|Terminated|Aborted|Segmentation fault|KeyboardInterrupt|\^C)|(?i:timed out)",)


class Role(IntEnum):
    """The list of a rule that a line's pattern is in. A later role beats an earlier one."""

    STRIP = auto()
    BLOCK = auto()
    TITLE = auto()
    START = auto()
    UPDATE = auto()
    SETUP = auto()
    KEEP = auto()


@lru_cache(maxsize=256)
def _roles(rule: Rule) -> list[Role]:
    """The role of each pattern of `rule.removing + rule.keep`."""
    lists = (rule.strip, rule.blocks, rule.titles, rule.starts, rule.updates, rule.setup, rule.keep)
    return [role for role, patterns in zip(Role, lists, strict=True) for _ in patterns]


class Selection:
    """The lines of one segment that rules would remove. It changes nothing in the sheet."""

    def __init__(self, sheet: Sheet, segment: Segment) -> None:
        self._sheet = sheet
        self._segment = segment
        self.lines = sheet.unwrapped()
        self.shown = [i for i in sheet.left(segment) if self.lines[i] and i not in sheet.wrapped]
        self.protected = [i for i in self.shown if sheet.protected[i]]
        self.failing = sheet.failed or bool(self.protected)
        self.text = b"\n".join([self.lines[i] for i in self.shown])
        self._open = [i for i in self.shown[:-1] if not sheet.protected[i]]  # the last line is the tool's verdict
        self.tried: list[Rule] = []
        self._kept: set[int] = set()
        self._spared: set[int] = set()  # routine lines that a keep pattern holds back; they need no heading
        self._reserved: set[int] = set()
        self._chosen: dict[int, Rule] = {}
        self._titles: dict[int, Rule] = {}
        self._starts: dict[int, Rule] = {}
        self._outline = Outline(self.lines, self.shown)

    def add(self, rules: Sequence[Rule]) -> None:
        """Try the rules that concern the command. Where two would remove a line, a bundled one gets the credit."""
        rules = applicable(rules, self._segment.command, self.text)
        self.tried += rules
        for rule in sorted(rules, key=lambda rule: not rule.bundled):
            if rule.bundled and in_command(rule.unless, self._segment.command):
                self._reserved.update(self._open)  # the command asks for detail, also of kinds that the rule lacks
            patterns = rule.removing + rule.keep
            if patterns and matcher(patterns)(self.text):
                self._choose(rule)

    def reserve(self, disabled: Sequence[Rule]) -> None:
        """Keep learning away from the lines of rules that a person switched off, or it would undo that."""
        for rule in applicable(disabled, self._segment.command, self.text) if disabled else ():
            if rule.removing:
                self._reserved.update(self._hits(rule))

    def uncovered(self) -> list[int]:
        """The lines that no rule has anything to say about."""
        decided = self._kept.union(self._chosen, self._titles, self._starts, self._reserved)
        return [i for i in self._open if i not in decided]

    def errors(self) -> list[int]:
        return [i for i in self.protected if self._sheet.protected[i] == Protection.ERROR]

    def removals(self) -> dict[int, Rule]:
        """Each line that goes, with the rule that removes it."""
        if not (self._chosen or self._starts or self._spared):
            return {}
        staying = self._kept.union(self._sheet.odd(self._segment), self._suspects())
        going = {i: rule for i, rule in self._chosen.items() if i not in staying}
        if len(going) == len(self.shown):
            del going[self.shown[-1]]
        self._spare_headings(going)
        routine = self._spared.union(going)
        for i in self._outline.idle_headings(self._titles, self._starts, routine, staying):
            going[i] = self._starts.get(i) or self._titles[i]
        return going

    def verdicts(self) -> dict[int, Verdict]:
        """The removals, with the words for their marker."""
        lines_by_rule: dict[str, list[int]] = {}
        going = self.removals()
        for i, rule in going.items():
            lines_by_rule.setdefault(rule.name, []).append(i)
        verdicts: dict[int, Verdict] = {}
        for lines in lines_by_rule.values():
            verdicts |= self._worded(going[lines[0]], lines)
        return verdicts

    def _worded(self, rule: Rule, lines: list[int]) -> dict[int, Verdict]:
        """Count units, such as passed tests, where the rule knows them by their lines."""
        units = self._units(rule, lines)
        if not units:
            return dict.fromkeys(lines, Verdict(Step.RULE, rule.label, rule.name))
        counted = Verdict(Step.RULE, rule.unit if len(units) == 1 else f"{rule.unit}s", rule.name, counted=True)
        # The lines that belong to the units need no words of their own, unless they are the greater part.
        headings = [i for i in lines if i in self._titles or i in self._starts]
        others = len(lines) - len(units) - len(headings)
        rest = Verdict(Step.RULE, rule.label if others > len(units) else "", rule.name)
        return dict.fromkeys(lines, rest) | dict.fromkeys(units, counted)

    def _choose(self, rule: Rule) -> None:
        hits = self._hits(rule)
        if self._asked_for(rule, hits):
            self._kept.update(hits)
            return
        edges = {*self.shown[: rule.head], *self.shown[len(self.shown) - rule.tail :]}
        latest = self._outline.latest([i for i, role in hits.items() if role is Role.UPDATE])
        staying = edges | latest
        keeping = (Role.KEEP, Role.SETUP) if self.failing else (Role.KEEP,)
        if rule.strip:
            is_routine = matcher(rule.strip)
            self._spared.update(i for i, role in hits.items() if role is Role.KEEP and is_routine(self.lines[i]))
        homes = {Role.TITLE: self._titles, Role.START: self._starts}
        for i, role in hits.items():
            if role in keeping or i in staying:
                self._kept.add(i)
            else:
                homes.get(role, self._chosen).setdefault(i, rule)

    def _hits(self, rule: Rule) -> dict[int, Role]:
        """The lines that the rule describes, and may decide about."""
        find = matcher(rule.removing + rule.keep)
        roles = _roles(rule)
        candidates = self._open
        if rule.bundled and self._sheet.succeeded and not self._sheet.protected[self.shown[-1]]:
            candidates = [*candidates, self.shown[-1]]
        hits = {i: roles[max(found)] for i in candidates if (found := find(self.lines[i]))}
        for heading in [i for i, role in hits.items() if role is Role.BLOCK]:
            block = takewhile(self._is_open, self._outline.nested(heading))
            hits |= {i: Role.STRIP for i in block if i not in hits}
        if rule.bundled:
            return hits
        if rule.origin is not Origin.IMPORTED:
            hits = {i: role for i, role in hits.items() if i not in self._reserved}
        furthest = self._furthest_look(rule)
        return {i: role for i, role in hits.items() if role is Role.KEEP or look_of(self.lines[i]) <= furthest}

    def _furthest_look(self, rule: Rule) -> Look:
        """A rule whose author has read the lines may take plain ones too."""
        read = rule.origin is Origin.IMPORTED or (rule.origin is Origin.MODEL and self._sheet.succeeded)
        return Look.PLAIN if read else Look.ROUTINE

    def _asked_for(self, rule: Rule, hits: dict[int, Role]) -> bool:
        """Whether the command asks for these very lines, as `make V=1` or a test's name does."""
        command = self._segment.command
        if in_command(rule.unless, command):
            return True
        if not in_command(rule.picks, command):
            return False
        results = [i for i, role in hits.items() if role is Role.STRIP]
        return len(self._units(rule, results) or results) <= _PICKED_LINES

    def _units(self, rule: Rule, lines: list[int]) -> list[int]:
        is_unit = matcher((rule.counts,))
        return [i for i in lines if is_unit(self.lines[i])] if rule.unit else []

    def _is_open(self, i: int) -> bool:
        return not self._sheet.protected[i] and i != self.shown[-1]

    def _suspects(self) -> set[int]:
        """In a failure: where the run was cut short, and the versions of what its diagnostics name."""
        if not self.failing:
            return set()
        suspects: set[int] = set()
        cut_short = matcher(_CUT_SHORT)
        if cut_short(self.text):
            suspects = {
                i for i, below in pairwise(self.shown) if below not in self._chosen and cut_short(self.lines[below])
            }
        named = {name.lower() for i in self.protected for name in _NAME.findall(self.lines[i][:_LINE_BYTES])}
        versioned: dict[bytes, list[int]] = {}
        for i in [*self._chosen, *self._titles, *self._starts] if named else ():
            found = _VERSIONED.search(self.lines[i][:_LINE_BYTES])
            if found and found[1].lower() in named:
                versioned.setdefault(found[1].lower(), []).append(i)
        return suspects.union(min(lines) for lines in versioned.values() if len(lines) <= _NAMED_LINES)

    def _spare_headings(self, going: dict[int, Rule]) -> None:
        """An untested rule can't know its titles, so the line above anything unknown stays, to say what that is of."""
        unknown = {*self.uncovered(), *self.protected}
        for i, below in pairwise(self.shown):
            if below in unknown and i in going and not going[i].bundled:
                is_news = self._sheet.protected[below] or look_of(self.lines[below]) is Look.NEWS
                if is_news or going[i].origin is not Origin.IMPORTED:  # a person can write titles
                    del going[i]
