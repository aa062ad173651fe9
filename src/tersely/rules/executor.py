"""Choose the lines that rules remove from one command's output.

Keep beats strip, and a line that matches neither stays. So do diagnostics, the odd one out, a step that never ended,
the heading of whatever stays, and the versions of what a failure names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum, auto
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


def _roles(rule: Rule) -> list[Role]:
    """The role of each pattern of `rule.removing + rule.keep`."""
    lists = (rule.strip, rule.blocks, rule.titles, rule.starts, rule.updates, rule.setup, rule.keep)
    roles = []
    for role, patterns in zip(Role, lists, strict=True):
        roles += [role] * len(patterns)
    return roles


def _noun_for(count: int, unit: str) -> str:
    """The unit as it follows this count. One that ends in s is taken for a plural already."""
    return unit if count == 1 or unit.endswith("s") else f"{unit}s"


def _with_role(hits: dict[int, Role], wanted: Role) -> list[int]:
    return [i for i, role in hits.items() if role is wanted]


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
        # The last line is the tool's verdict.
        self._removable = [i for i in self.shown[:-1] if not sheet.protected[i]]
        self.tried: list[Rule] = []
        self._kept: set[int] = set()
        self._spared: set[int] = set()  # routine lines that a keep pattern holds back; they need no heading
        self._reserved: set[int] = set()  # lines that no learned rule may remove
        self._chosen: dict[int, Rule] = {}  # each of these three has the first rule that would remove the line
        self._titles: dict[int, Rule] = {}
        self._starts: dict[int, Rule] = {}
        self._outline = Outline(self.lines, self.shown)

    def add(self, rules: Sequence[Rule]) -> None:
        """Try the rules that concern the command. Where two would remove a line, a bundled one gets the credit."""
        rules = applicable(rules, self._segment.command, self.text)
        self.tried += rules
        for rule in sorted(rules, key=lambda rule: not rule.bundled):
            if rule.bundled and in_command(rule.unless, self._segment.command):
                self._reserved.update(self._removable)  # the command asks for detail, also of kinds that the rule lacks
            patterns = rule.removing + rule.keep
            if patterns and matcher(patterns)(self.text):
                self._choose(rule)

    def reserve(self, disabled: Sequence[Rule]) -> None:
        """Keep learning away from the lines of rules that a person switched off, or it would undo that."""
        if not disabled:
            return
        for rule in applicable(disabled, self._segment.command, self.text):
            if rule.removing:
                self._reserved.update(self._hits(rule))

    def uncovered(self) -> list[int]:
        """The lines that no rule has anything to say about."""
        decided = self._kept.union(self._chosen, self._titles, self._starts, self._reserved)
        return [i for i in self._removable if i not in decided]

    def errors(self) -> list[int]:
        """The lines that report a failure, without those that only explain one."""
        return [i for i in self.protected if self._sheet.protected[i] == Protection.ERROR]

    def removals(self) -> dict[int, Rule]:
        """Each line that goes, with the rule that removes it."""
        if not (self._chosen or self._starts or self._spared):
            return {}
        staying = self._kept.union(self._sheet.odd(self._segment), self._suspects())
        going = {i: rule for i, rule in self._chosen.items() if i not in staying}
        if len(going) == len(self.shown):  # one line has to stay
            del going[self.shown[-1]]
        for i in self._possible_headings(going):
            del going[i]
        routine = self._spared.union(going)
        for i in self._outline.idle_headings(self._titles, self._starts, routine, staying):
            going[i] = self._starts.get(i) or self._titles[i]
        return going

    def verdicts(self) -> dict[int, Verdict]:
        """The removals, with the words for their marker."""
        going = self.removals()
        lines_by_rule: dict[str, list[int]] = defaultdict(list)
        for i, rule in going.items():
            lines_by_rule[rule.name].append(i)
        verdicts: dict[int, Verdict] = {}
        for lines in lines_by_rule.values():
            rule = going[lines[0]]
            verdicts |= self._worded(rule, lines)
        return verdicts

    def _worded(self, rule: Rule, lines: list[int]) -> dict[int, Verdict]:
        """The verdicts on the lines that one rule removes. They count its units, such as passed tests, if any."""
        units = self._units(rule, lines)
        if not units:
            return dict.fromkeys(lines, Verdict(Step.RULE, rule.label, rule.name))
        counted = Verdict(Step.RULE, _noun_for(len(units), rule.unit), rule.name, counted=True)
        # The lines that belong to the units need no words of their own, unless they are the greater part.
        headings = [i for i in lines if i in self._titles or i in self._starts]
        others = len(lines) - len(units) - len(headings)
        rest = Verdict(Step.RULE, rule.label if others > len(units) else "", rule.name)
        return dict.fromkeys(lines, rest) | dict.fromkeys(units, counted)

    def _choose(self, rule: Rule) -> None:
        """Note each line that the rule describes as kept, or as one that it would remove."""
        hits = self._hits(rule)
        if self._is_asked_for(rule, hits):
            self._kept.update(hits)
            return
        if rule.strip:
            is_routine = matcher(rule.strip)
            self._spared.update(i for i in _with_role(hits, Role.KEEP) if is_routine(self.lines[i]))
        kept = self._kept_by(rule, hits)
        self._kept |= kept
        headings_by_role = {Role.TITLE: self._titles, Role.START: self._starts}
        for i, role in hits.items():
            if i not in kept:
                headings_by_role.get(role, self._chosen).setdefault(i, rule)

    def _kept_by(self, rule: Rule, hits: dict[int, Role]) -> set[int]:
        """Those of its hits that the rule keeps: by pattern, at the output's ends, and the latest of each update."""
        kept = set(_with_role(hits, Role.KEEP))
        if self.failing:
            kept.update(_with_role(hits, Role.SETUP))
        head = self.shown[: rule.head]
        tail = self.shown[len(self.shown) - rule.tail :]
        kept.update(i for i in head + tail if i in hits)
        return kept | self._outline.latest(_with_role(hits, Role.UPDATE))

    def _hits(self, rule: Rule) -> dict[int, Role]:
        """The lines that the rule describes, and may decide about, each with the role of its pattern."""
        hits = self._matches(rule)
        for heading in _with_role(hits, Role.BLOCK):
            for i in takewhile(self._is_removable, self._outline.nested(heading)):
                hits.setdefault(i, Role.STRIP)
        if rule.bundled:
            return hits
        return {i: role for i, role in hits.items() if self._untested_may_decide(rule, i, role)}

    def _matches(self, rule: Rule) -> dict[int, Role]:
        """The removable lines that a pattern of the rule matches. After a success, a bundled rule gets the last too."""
        candidates = self._removable
        if rule.bundled and self._sheet.succeeded and not self._sheet.protected[self.shown[-1]]:
            candidates = [*candidates, self.shown[-1]]
        find = matcher(rule.removing + rule.keep)
        roles = _roles(rule)
        matches = {}
        for i in candidates:
            if patterns := find(self.lines[i]):
                matches[i] = roles[max(patterns)]
        return matches

    def _untested_may_decide(self, rule: Rule, i: int, role: Role) -> bool:
        """Whether a rule that is not bundled may decide about line `i`. To remove it, the line must look harmless."""
        is_by_a_person = rule.origin is Origin.IMPORTED
        if i in self._reserved and not is_by_a_person:
            return False
        if role is Role.KEEP:
            return True
        author_read_the_lines = is_by_a_person or (rule.origin is Origin.MODEL and self._sheet.succeeded)
        riskiest = Look.PLAIN if author_read_the_lines else Look.ROUTINE
        return look_of(self.lines[i]) <= riskiest

    def _is_asked_for(self, rule: Rule, hits: dict[int, Role]) -> bool:
        """Whether the command asks for these very lines, as `make V=1` or a test's name does."""
        command = self._segment.command
        if in_command(rule.unless, command):
            return True
        if not in_command(rule.picks, command):
            return False
        results = _with_role(hits, Role.STRIP)
        return len(self._units(rule, results) or results) <= _PICKED_LINES

    def _units(self, rule: Rule, lines: list[int]) -> list[int]:
        """Those of the lines that each stand for one of the rule's units, such as a passed test."""
        if not rule.unit:
            return []
        is_unit = matcher((rule.counts,))
        return [i for i in lines if is_unit(self.lines[i])]

    def _is_removable(self, i: int) -> bool:
        return not self._sheet.protected[i] and i != self.shown[-1]

    def _suspects(self) -> set[int]:
        """The routine lines that may explain a failure, if there is one."""
        return self._above_cuts() | self._named_versions() if self.failing else set()

    def _above_cuts(self) -> set[int]:
        """The lines just above one that says that the run was cut short, as `Killed` does."""
        says_cut_short = matcher(_CUT_SHORT)
        if not says_cut_short(self.text):
            return set()
        neighbours = pairwise(self.shown)
        return {i for i, below in neighbours if below not in self._chosen and says_cut_short(self.lines[below])}

    def _named_versions(self) -> set[int]:
        """For each name in a diagnostic, the first routine line that gives its version."""
        named: set[bytes] = set()
        for i in self.protected:
            named.update(_NAME.findall(self.lines[i][:_LINE_BYTES].lower()))
        if not named:
            return set()
        lines_by_name = defaultdict(list)
        for i in [*self._chosen, *self._titles, *self._starts]:
            versioned = _VERSIONED.search(self.lines[i][:_LINE_BYTES])
            if versioned and versioned[1].lower() in named:
                lines_by_name[versioned[1].lower()].append(i)
        return {min(lines) for lines in lines_by_name.values() if len(lines) <= _NAMED_LINES}

    def _possible_headings(self, going: dict[int, Rule]) -> list[int]:
        """The lines that an untested rule would remove from just above an unknown one.

        Such a rule can't know its titles, and the line may say what the unknown one is about.
        """
        if all(rule.bundled for rule in self.tried):
            return []
        unknown = {*self.uncovered(), *self.protected}
        headings = []
        for i, below in pairwise(self.shown):
            if below in unknown and i in going and not going[i].bundled:
                is_news = self._sheet.protected[below] or look_of(self.lines[below]) is Look.NEWS
                if is_news or going[i].origin is not Origin.IMPORTED:  # a person can write titles
                    headings.append(i)
        return headings
