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
    """Return the role of each pattern of `rule.removing + rule.keep`."""
    lists = (rule.strip, rule.blocks, rule.titles, rule.starts, rule.updates, rule.setup, rule.keep)
    roles = []
    for role, patterns in zip(Role, lists, strict=True):
        roles += [role] * len(patterns)
    return roles


def _noun_for(count: int, unit: str) -> str:
    """Return the unit in the singular or plural, to follow `count`. A unit that ends in s is a plural already."""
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
        """Try those of the rules that apply to the command.

        If two would remove a line, a bundled one gets the credit.
        """
        rules = applicable(rules, self._segment.command, self.text)
        self.tried += rules
        for rule in sorted(rules, key=lambda rule: not rule.bundled):
            if rule.bundled and in_command(rule.unless, self._segment.command):
                self._reserved.update(self._removable)  # the command asks for detail, also of kinds that the rule lacks
            patterns = rule.removing + rule.keep
            if patterns and matcher(patterns)(self.text):
                self._record_choices(rule)

    def reserve(self, disabled: Sequence[Rule]) -> None:
        """Reserve the lines that `disabled` rules match, so that no learned rule removes them instead."""
        if not disabled:
            return
        for rule in applicable(disabled, self._segment.command, self.text):
            if rule.removing:
                self._reserved.update(self._matched_lines(rule))

    def uncovered(self) -> list[int]:
        """Return the removable lines that no rule has matched. New rules are learned from these."""
        decided = self._kept.union(self._chosen, self._titles, self._starts, self._reserved)
        return [i for i in self._removable if i not in decided]

    def errors(self) -> list[int]:
        """Return the lines that report a failure, without those that only explain one."""
        return [i for i in self.protected if self._sheet.protected[i] == Protection.ERROR]

    def removals(self) -> dict[int, Rule]:
        """Return each line to remove, with the rule that removes it, once all safeguards are applied."""
        if not (self._chosen or self._starts or self._spared):
            return {}
        staying = self._kept.union(self._sheet.odd(self._segment), self._lines_explaining_failure())
        removals = {i: rule for i, rule in self._chosen.items() if i not in staying}
        if len(removals) == len(self.shown):  # one line has to stay
            del removals[self.shown[-1]]
        for i in self._possible_headings(removals):
            del removals[i]
        routine = self._spared.union(removals)
        for i in self._outline.idle_headings(self._titles, self._starts, routine, staying):
            removals[i] = self._starts.get(i) or self._titles[i]
        return removals

    def verdicts(self) -> dict[int, Verdict]:
        """Return each line to remove, with the verdict that gives the words for its marker."""
        removals = self.removals()
        lines_by_rule: dict[str, list[int]] = defaultdict(list)
        for i, rule in removals.items():
            lines_by_rule[rule.name].append(i)
        verdicts: dict[int, Verdict] = {}
        for lines in lines_by_rule.values():
            rule = removals[lines[0]]
            verdicts |= self._verdicts_for(rule, lines)
        return verdicts

    def _verdicts_for(self, rule: Rule, lines: list[int]) -> dict[int, Verdict]:
        """Return the verdicts for the lines that one rule removes.

        If the rule has a unit, the marker counts those, as in "42 passed tests". Otherwise it gives the rule's label.
        """
        units = self._units(rule, lines)
        if not units:
            return dict.fromkeys(lines, Verdict(Step.RULE, rule.label, rule.name))
        counted = Verdict(Step.RULE, _noun_for(len(units), rule.unit), rule.name, counted=True)
        # The lines that belong to the units need no words of their own, unless they are the greater part.
        headings = [i for i in lines if i in self._titles or i in self._starts]
        others = len(lines) - len(units) - len(headings)
        rest = Verdict(Step.RULE, rule.label if others > len(units) else "", rule.name)
        return dict.fromkeys(lines, rest) | dict.fromkeys(units, counted)

    def _record_choices(self, rule: Rule) -> None:
        """Record each line that the rule matches, either as kept or as a candidate for removal."""
        hits = self._matched_lines(rule)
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
        """Return those of the matched lines, `hits`, that the rule keeps.

        They match a keep pattern, are set-up lines of a failed run, lie in its head or tail, or are an update's latest.
        """
        kept = set(_with_role(hits, Role.KEEP))
        if self.failing:
            kept.update(_with_role(hits, Role.SETUP))
        head = self.shown[: rule.head]
        tail = self.shown[len(self.shown) - rule.tail :]
        kept.update(i for i in head + tail if i in hits)
        return kept | self._outline.latest(_with_role(hits, Role.UPDATE))

    def _matched_lines(self, rule: Rule) -> dict[int, Role]:
        """Return the lines that the rule matches and may decide about, each with the role of the matching pattern."""
        hits = self._pattern_matches(rule)
        for heading in _with_role(hits, Role.BLOCK):
            for i in takewhile(self._is_removable, self._outline.nested(heading)):
                hits.setdefault(i, Role.STRIP)
        if rule.bundled:
            return hits
        return {i: role for i, role in hits.items() if self._may_learned_rule_decide(rule, i, role)}

    def _pattern_matches(self, rule: Rule) -> dict[int, Role]:
        """Return the removable lines that match a pattern of the rule, each with the pattern's role.

        The output's last line is a candidate only for a bundled rule, and only if the command succeeded.
        """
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

    def _may_learned_rule_decide(self, rule: Rule, i: int, role: Role) -> bool:
        """Return whether a learned or imported rule may decide about line `i`.

        Nobody has tested such a rule, so it removes a line only if the line also looks harmless.
        """
        is_by_a_person = rule.origin is Origin.IMPORTED
        if i in self._reserved and not is_by_a_person:
            return False
        if role is Role.KEEP:
            return True
        author_read_the_lines = is_by_a_person or (rule.origin is Origin.MODEL and self._sheet.succeeded)
        riskiest = Look.PLAIN if author_read_the_lines else Look.ROUTINE
        return look_of(self.lines[i]) <= riskiest

    def _is_asked_for(self, rule: Rule, hits: dict[int, Role]) -> bool:
        """Return whether the command asks for these very lines, as `make V=1` or a test's name does."""
        command = self._segment.command
        if in_command(rule.unless, command):
            return True
        if not in_command(rule.picks, command):
            return False
        results = _with_role(hits, Role.STRIP)
        return len(self._units(rule, results) or results) <= _PICKED_LINES

    def _units(self, rule: Rule, lines: list[int]) -> list[int]:
        """Return those of the lines that each stand for one of the rule's units, such as a passed test."""
        if not rule.unit:
            return []
        is_unit = matcher((rule.counts,))
        return [i for i in lines if is_unit(self.lines[i])]

    def _is_removable(self, i: int) -> bool:
        return not self._sheet.protected[i] and i != self.shown[-1]

    def _lines_explaining_failure(self) -> set[int]:
        """Return the routine lines that should stay because the command failed and they may explain why."""
        return self._lines_before_abort() | self._version_lines() if self.failing else set()

    def _lines_before_abort(self) -> set[int]:
        """Return each line directly above one such as `Killed` or `timed out`: it shows where the run stopped."""
        says_cut_short = matcher(_CUT_SHORT)
        if not says_cut_short(self.text):
            return set()
        neighbours = pairwise(self.shown)
        return {i for i, below in neighbours if below not in self._chosen and says_cut_short(self.lines[below])}

    def _version_lines(self) -> set[int]:
        """Return the first routine line that gives the version of each package that an error names."""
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

    def _possible_headings(self, removals: dict[int, Rule]) -> list[int]:
        """Return the lines in `removals` that should stay because they may be the heading of an unknown line.

        A learned rule has no title patterns, so the line above an uncovered or protected one is kept for context.
        """
        if all(rule.bundled for rule in self.tried):
            return []
        unknown = {*self.uncovered(), *self.protected}
        headings = []
        for i, below in pairwise(self.shown):
            if below in unknown and i in removals and not removals[i].bundled:
                is_news = self._sheet.protected[below] or look_of(self.lines[below]) is Look.NEWS
                if is_news or removals[i].origin is not Origin.IMPORTED:  # a person can write titles
                    headings.append(i)
        return headings
