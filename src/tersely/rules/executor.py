"""Choose the lines that rules remove from one command's output.

A rule's keep patterns beat its removing ones, and a line that matches neither stays. So do errors, lines that stand out
as odd, a step that never ended, the heading of whatever stays, and the versions of packages that an error names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cached_property
from itertools import pairwise, takewhile

from tersely.output.patterns import matcher
from tersely.output.sheet import Protection, Segment, Sheet, Step, Verdict
from tersely.rules.outline import Outline
from tersely.rules.routine import Look, gives_a_cause, look_of, steps_with_mixed_outcomes
from tersely.rules.schema import Origin, Rule
from tersely.rules.triggers import applicable, in_command

_MAX_PICKED_RESULTS = 12  # up to so many results are an answer to a command that picks its tests
_MAX_LINES_PER_PACKAGE = 4  # a name that more lines have is a project's or a registry's, and no suspect
_LINE_BYTES = 500
_NAME = re.compile(rb"[A-Za-z][\w.+-]*\w")
# A name and then its version or pin: `serde v1.0`, `numpy<1.25`, `libssl3 (3.0.2)`, `left-pad@1.3`, `six-1.16`.
_VERSIONED = re.compile(rb"\b([A-Za-z][\w.+-]{2,60}?)(?::\w+)?(?:(?: \(?v?|[@-])\d+\.\d|[<>=~!]=?\d)")
_ABORT_PATTERNS = (r"^\W*(?:Killed|Terminated|Aborted|Segmentation fault|KeyboardInterrupt|\^C)|(?i:timed out)",)


class PatternRole(IntEnum):
    """Which of a rule's lists a pattern comes from. If a line matches several, the later role here wins."""

    STRIP = auto()  # remove the line
    BLOCK = auto()  # remove it and the lines indented under it
    TITLE = auto()  # remove it if everything under it is removed
    START = auto()  # remove it if the step that it starts has ended
    UPDATE = auto()  # remove it if a later line says the same
    SETUP = auto()  # remove it if nothing failed
    KEEP = auto()


def _patterns_weakest_first(rule: Rule) -> tuple[tuple[str, ...], list[PatternRole]]:
    """Return all of a rule's patterns, from the weakest role to the strongest, and the role of each in that order."""
    patterns_by_role = {
        PatternRole.STRIP: rule.strip,
        PatternRole.BLOCK: rule.blocks,
        PatternRole.TITLE: rule.titles,
        PatternRole.START: rule.starts,
        PatternRole.UPDATE: rule.updates,
        PatternRole.SETUP: rule.setup,
        PatternRole.KEEP: rule.keep,
    }
    all_patterns: tuple[str, ...] = ()
    roles = []
    for role, patterns in patterns_by_role.items():
        all_patterns += patterns
        roles += [role] * len(patterns)
    return all_patterns, roles


def _noun_for(count: int, unit: str) -> str:
    """Return the unit in the singular or plural, to follow `count`. A unit that ends in s is a plural already."""
    return unit if count == 1 or unit.endswith("s") else f"{unit}s"


def _with_role(matches: dict[int, PatternRole], wanted: PatternRole) -> list[int]:
    """Return the indexes of the matched lines that have this role."""
    return [i for i, role in matches.items() if role is wanted]


class Selection:
    """Works out which lines of one segment the rules would remove. It changes nothing in the sheet.

    Call `add` with the rules, and then `removals` or `verdicts`. Lines are given by their index in the sheet.
    """

    def __init__(self, sheet: Sheet, segment: Segment) -> None:
        """Collect the segment's non-blank lines, and start with no rules applied."""
        self._sheet = sheet
        self._segment = segment
        self.lines = sheet.unwrapped()
        self.nonblank = [i for i in sheet.remaining_lines(segment) if self.lines[i] and i not in sheet.wrapped]
        self.protected = [i for i in self.nonblank if sheet.protected[i]]  # errors and their explanations
        self.failing = sheet.failed or bool(self.protected)
        self.text = b"\n".join([self.lines[i] for i in self.nonblank])
        # The last line is usually the tool's summary, so it stays.
        self._removable = [i for i in self.nonblank[:-1] if not sheet.protected[i]]
        self._outline = Outline(self.lines, self.nonblank)

        # `add` fills these in.
        self.tried: list[Rule] = []
        self._kept: set[int] = set()  # lines that a rule keeps
        self._kept_routine: set[int] = set()  # those that a strip pattern matches too; their headings may still go
        self._reserved: set[int] = set()  # lines that no learned rule may remove
        # Lines that may be removed, each with the first rule that matched it.
        self._candidates: dict[int, Rule] = {}
        self._titles: dict[int, Rule] = {}  # only if their section goes too
        self._starts: dict[int, Rule] = {}  # only if their step has ended

    def add(self, rules: Sequence[Rule]) -> None:
        """Match the lines against those of the rules that apply to the command, and record what each would remove.

        Bundled rules go first, so that they get the credit for a line that a learned rule also matches.
        """
        command = self._segment.command
        rules = applicable(rules, command, self.text)
        self.tried += rules
        for rule in sorted(rules, key=lambda rule: not rule.bundled):
            # The command asks for detail, as `make V=1` does, so learned rules must not remove any of it either.
            if rule.bundled and in_command(rule.unless, command):
                self._reserved.update(self._removable)
            patterns = rule.removing + rule.keep
            if patterns and matcher(patterns)(self.text):  # one search of the whole text rules most rules out
                self._apply_rule(rule)

    def reserve_lines_of(self, disabled: Sequence[Rule]) -> None:
        """Reserve the lines that `disabled` rules match, so that no learned rule removes them instead."""
        if not disabled:
            return
        for rule in applicable(disabled, self._segment.command, self.text):
            if rule.removing:
                self._reserved.update(self._matched_lines(rule))

    def uncovered(self) -> list[int]:
        """Return the removable lines that no rule has matched. New rules are learned from these."""
        decided = self._kept.union(self._candidates, self._titles, self._starts, self._reserved)
        return [i for i in self._removable if i not in decided]

    def errors(self) -> list[int]:
        """Return the lines that report a failure, without those that only explain one."""
        return [i for i in self.protected if self._sheet.protected[i] == Protection.ERROR]

    def removals(self) -> dict[int, Rule]:
        """Return each line to remove, with the rule that removes it, once all safeguards are applied."""
        if not (self._candidates or self._starts or self._kept_routine):
            return {}
        odd_lines = self._sheet.odd_lines_of(self._segment)
        staying = self._kept.union(odd_lines, self._lines_explaining_failure())
        removals = {i: rule for i, rule in self._candidates.items() if i not in staying}
        if len(removals) == len(self.nonblank):  # one line has to stay
            del removals[self.nonblank[-1]]
        for i in self._possible_headings(removals):
            del removals[i]
        # Last, remove the headings that have only routine lines under them.
        routine = self._kept_routine.union(removals)
        for i in self._outline.removable_headings(self._titles, self._starts, routine, staying):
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
        """Return a verdict for each of the lines that one rule removes. It holds the words for the marker.

        If the rule counts a unit, the marker reads like "42 passed tests". Otherwise it gives the rule's label.
        """
        unit_lines = self._unit_lines(rule, lines)
        if not unit_lines:
            return dict.fromkeys(lines, Verdict(Step.RULE, rule.label, rule.name))
        unit_verdict = Verdict(Step.RULE, _noun_for(len(unit_lines), rule.unit), rule.name, counted=True)
        # The marker mentions the other lines only if they outnumber the units.
        headings = [i for i in lines if i in self._titles or i in self._starts]
        other_count = len(lines) - len(unit_lines) - len(headings)
        other_reason = rule.label if other_count > len(unit_lines) else ""
        verdicts = dict.fromkeys(lines, Verdict(Step.RULE, other_reason, rule.name))
        return verdicts | dict.fromkeys(unit_lines, unit_verdict)

    def _apply_rule(self, rule: Rule) -> None:
        """Record each line that the rule matches, either as kept or as a candidate for removal."""
        matches = self._matched_lines(rule)
        if self._is_asked_for(rule, matches):
            self._kept.update(matches)
            return
        if rule.strip:
            matches_strip = matcher(rule.strip)
            self._kept_routine.update(i for i in _with_role(matches, PatternRole.KEEP) if matches_strip(self.lines[i]))
        kept = self._lines_kept_by(rule, matches)
        self._kept |= kept
        # Headings are set apart, since whether they go depends on the lines under them.
        headings_by_role = {PatternRole.TITLE: self._titles, PatternRole.START: self._starts}
        for i, role in matches.items():
            if i not in kept:
                rule_by_line = headings_by_role.get(role, self._candidates)
                rule_by_line.setdefault(i, rule)  # the first rule to match a line gets the credit

    def _lines_kept_by(self, rule: Rule, matches: dict[int, PatternRole]) -> set[int]:
        """Return those of the rule's matched lines that it keeps.

        It keeps lines that match a keep pattern, set-up lines if the command failed, the output's first `rule.head` and
        last `rule.tail` lines, and the final state of each status update.
        """
        kept = set(_with_role(matches, PatternRole.KEEP))
        if self.failing:
            kept.update(_with_role(matches, PatternRole.SETUP))
        head = self.nonblank[: rule.head]
        tail = self.nonblank[len(self.nonblank) - rule.tail :]
        kept.update(i for i in head + tail if i in matches)
        return kept | self._outline.final_updates(_with_role(matches, PatternRole.UPDATE))

    def _matched_lines(self, rule: Rule) -> dict[int, PatternRole]:
        """Return the lines that the rule matches, by index, each with the role of the matching pattern.

        Lines indented under a block's first line count as matched. A rule that is not bundled gets only the lines that
        it can be trusted with.
        """
        matches = self._pattern_matches(rule)
        for heading in _with_role(matches, PatternRole.BLOCK):
            for i in takewhile(self._is_removable, self._outline.indented_under(heading)):
                matches.setdefault(i, PatternRole.STRIP)
        if rule.bundled:
            return matches
        return {i: role for i, role in matches.items() if self._may_learned_rule_decide(rule, i, role)}

    def _pattern_matches(self, rule: Rule) -> dict[int, PatternRole]:
        """Return the index of each line that matches a pattern of the rule, with that pattern's role.

        If a line matches several patterns, the strongest role counts: keeping beats removing, for example.
        """
        patterns, roles = _patterns_weakest_first(rule)
        positions_of_matching_patterns = matcher(patterns)  # gives positions in `patterns`, or None if none matches
        role_by_line = {}
        for i in self._lines_to_match(rule):
            positions = positions_of_matching_patterns(self.lines[i])
            if positions:
                strongest = max(positions)  # since the patterns are ordered weakest first
                role_by_line[i] = roles[strongest]
        return role_by_line

    def _lines_to_match(self, rule: Rule) -> list[int]:
        """Return the indexes of the lines that the rule may remove.

        The last line, usually a summary, is among them only for a bundled rule, and only if the command succeeded.
        """
        may_remove_last = rule.bundled and self._sheet.succeeded and not self._sheet.protected[self.nonblank[-1]]
        return [*self._removable, self.nonblank[-1]] if may_remove_last else self._removable

    def _may_learned_rule_decide(self, rule: Rule, i: int, role: PatternRole) -> bool:
        """Return whether a learned or imported rule may keep or remove line `i`, which it matched in this `role`.

        Nobody has tested such a rule, so it removes a line only if the line also looks like routine progress. A plain
        line may go too if a person wrote the rule, or if a model did and the command succeeded.
        """
        is_by_a_person = rule.origin is Origin.IMPORTED
        if i in self._reserved and not is_by_a_person:
            return False
        if role is PatternRole.KEEP:
            return True
        if not is_by_a_person and i in self._possible_causes:
            return False
        is_trusted = is_by_a_person or (rule.origin is Origin.MODEL and self._sheet.succeeded)
        riskiest_allowed = Look.PLAIN if is_trusted else Look.ROUTINE
        return look_of(self.lines[i]) <= riskiest_allowed

    @cached_property
    def _possible_causes(self) -> set[int]:
        """The lines that may tell what went wrong, however routine they look: all, if no error gives the cause."""
        if self.failing and not gives_a_cause(self.lines[i] for i in self.errors()):
            return set(self.nonblank)
        return steps_with_mixed_outcomes({i: self.lines[i] for i in self.nonblank})

    def _is_asked_for(self, rule: Rule, matches: dict[int, PatternRole]) -> bool:
        """Return whether the command asks for the very lines that the rule would remove.

        It does if it matches `rule.unless`, as `make V=1` may. It also does if it matches `rule.picks`, as naming a
        test may, and there are only a few results.
        """
        command = self._segment.command
        if in_command(rule.unless, command):
            return True
        if not in_command(rule.picks, command):
            return False
        results = _with_role(matches, PatternRole.STRIP)
        return len(self._unit_lines(rule, results) or results) <= _MAX_PICKED_RESULTS

    def _unit_lines(self, rule: Rule, lines: list[int]) -> list[int]:
        """Return those of the lines that the rule counts in its marker, such as one line for each passed test."""
        if not rule.unit:
            return []
        is_unit = matcher((rule.counts,))
        return [i for i in lines if is_unit(self.lines[i])]

    def _is_removable(self, i: int) -> bool:
        """Return whether line `i` is neither part of an error nor the output's last line."""
        return not self._sheet.protected[i] and i != self.nonblank[-1]

    def _lines_explaining_failure(self) -> set[int]:
        """Return the routine lines that should stay because the command failed and they may explain why."""
        if not self.failing:
            return set()
        return self._lines_before_abort() | self._version_lines()

    def _lines_before_abort(self) -> set[int]:
        """Return each line directly above one such as `Killed` or `timed out`: it shows where the run stopped."""
        reports_abort = matcher(_ABORT_PATTERNS)
        if not reports_abort(self.text):
            return set()
        neighbours = pairwise(self.nonblank)
        return {i for i, below in neighbours if below not in self._candidates and reports_abort(self.lines[below])}

    def _version_lines(self) -> set[int]:
        """Return the removable lines that give the version of a package which an error names; the first for each.

        If an error mentions `numpy`, then `Collecting numpy<1.25` stays. A name that many lines have is ignored.
        """
        names_in_errors: set[bytes] = set()
        for i in self.protected:
            names_in_errors.update(_NAME.findall(self.lines[i][:_LINE_BYTES].lower()))
        if not names_in_errors:
            return set()
        lines_by_name = defaultdict(list)
        for i in [*self._candidates, *self._titles, *self._starts]:
            versioned = _VERSIONED.search(self.lines[i][:_LINE_BYTES])
            if versioned and versioned[1].lower() in names_in_errors:
                lines_by_name[versioned[1].lower()].append(i)
        return {min(lines) for lines in lines_by_name.values() if len(lines) <= _MAX_LINES_PER_PACKAGE}

    def _possible_headings(self, removals: dict[int, Rule]) -> list[int]:
        """Return the lines in `removals` that should stay after all, because the line below needs them as context.

        Rules that are not bundled may mistake a heading for a routine line. So such a rule can't remove the line above
        an error, or above a line that no rule knows. An imported rule, whose author could have written title patterns,
        is held back only above an error or a warning.
        """
        if all(rule.bundled for rule in self.tried):
            return []
        needs_context = {*self.uncovered(), *self.protected}
        headings = []
        for i, below in pairwise(self.nonblank):
            if below in needs_context and i in removals and not removals[i].bundled:
                is_above_trouble = self._sheet.protected[below] or look_of(self.lines[below]) is Look.NEWS
                if is_above_trouble or removals[i].origin is not Origin.IMPORTED:
                    headings.append(i)
        return headings
