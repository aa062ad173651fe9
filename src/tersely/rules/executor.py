"""Apply rules to one command's lines. Keep beats strip, a line that matches neither stays, and diagnostics stay."""

from __future__ import annotations

import re
from collections import Counter
from itertools import filterfalse, pairwise, takewhile

from tersely.output.command import READ, Command
from tersely.output.diagnostics import indent
from tersely.output.patterns import matcher, utf8
from tersely.output.render import GAP
from tersely.output.sheet import Segment, Sheet, Verdict
from tersely.rules.activity import ACTIVITY, PASSES, PLAIN, STEPS, removable, shows
from tersely.rules.schema import Rule
from tersely.support.tokens import estimate

_TITLED_LINES = 1000
_RARE = 10  # one in so many
_A_PATH = b"src/app/main.conf"
_GAP_TOKENS, _MARKER_TOKENS = 2, 18


def applicable(rules: list[Rule], command: Command, text: bytes) -> list[Rule]:
    if command.kind == READ:  # curl's meter is not part of the body that was asked for
        return [rule for rule in rules if command.fetches and rule.bundled and "curl" in rule.programs]
    programs = {"*", *command.programs}
    signed = [rule for rule in rules if rule.signature and rule.bundled]
    found = matcher(tuple(rule.signature for rule in signed))(text) if signed else None
    recognised = [signed[n] for n in found or ()]
    # Other people's signatures are tried singly, as they may be too large to run together.
    recognised += [rule for rule in rules if rule.signature and not rule.bundled and matcher((rule.signature,))(text)]
    return [
        rule
        for rule in rules
        if (rule in recognised or (not programs.isdisjoint(rule.programs) and _triggers(rule, command)))
        and not (rule.unless and _found_in(rule.unless, command, ("*",)))
    ]


def _triggers(rule: Rule, command: Command) -> bool:
    return not rule.trigger or _found_in(rule.trigger, command, rule.programs)


def _found_in(pattern: str, command: Command, programs: tuple[str, ...]) -> bool:
    simples = [simple for simple in command.simples if "*" in programs or simple.program in programs]
    return bool(matcher((pattern,))(utf8("\n".join(" ".join(simple.words) for simple in simples))))


class Selection:
    """The lines of one segment that rules would remove. Nothing changes before `apply`."""

    def __init__(self, sheet: Sheet, segment: Segment) -> None:
        self.sheet, self.segment = sheet, segment
        probes, guard, wrapped = sheet.probes, sheet.guard, sheet.wrapped
        self.shown = [i for i in sheet.left(segment) if probes[i] and i not in wrapped]
        self.probes = sheet.unwrapped()
        self.text = b"\n".join([self.probes[i] for i in self.shown])
        self.open = [i for i in self.shown[:-1] if not guard[i]]  # the tool's last words stay, unless all went well
        self.kept: set[int] = set()
        self.known = False  # whether a bundled rule knows this tool, and so has left some lines on purpose
        self.chosen: dict[int, Rule] = {}
        self._titles: dict[int, Rule] = {}

    def add(self, rules: list[Rule]) -> None:
        for rule in sorted(applicable(rules, self.segment.command, self.text), key=lambda rule: not rule.bundled):
            find = matcher(rule.removing + rule.keep)
            if self.segment.command.lists and find(_A_PATH):
                continue  # it can't tell an archive's members from the listing that was asked for
            if rule.removing + rule.keep and find(self.text):
                self._choose(rule)

    def uncovered(self) -> list[int]:
        decided = self.kept.union(self.chosen, self._titles)
        return list(filterfalse(decided.__contains__, self.open))

    def _choose(self, rule: Rule) -> None:
        probes, find = self.probes, matcher(rule.removing + rule.keep)
        ending = (
            self.shown[-1:] if rule.bundled and self.sheet.succeeded and not self.sheet.guard[self.shown[-1]] else []
        )
        hits = {i: max(found) if found[1:] else found[0] for i in self.open + ending if (found := find(probes[i]))}
        first_title, first_keep = len(rule.strip + rule.blocks), len(rule.removing)
        self.kept.update(i for i, pattern in hits.items() if pattern >= first_keep)
        self.known |= rule.bundled and bool(hits)
        if not rule.bundled:
            trust = self.trust(rule)
            hits = {i: hits[i] for i in removable(probes, hits, trust)}
            if trust == ACTIVITY:
                hits = self._usual(self._unasked(hits))
                # The last line of each kind shows what went, and how far the script got.
                last = find(probes[self.shown[-1]]) or ()
                self.kept.update({pattern: i for i, pattern in hits.items() if pattern not in last}.values())
            # The line above a warning often says what the warning is about.
            self.kept.update(i for i, j in pairwise(self.shown) if j not in hits and i in hits and self._warns(j))
        if rule.blocks:
            self._under([i for i, pattern in hits.items() if len(rule.strip) <= pattern < first_title], hits)
        for i in self.shown[: rule.head] + self.shown[len(self.shown) - rule.tail :]:
            hits.pop(i, None)
        chosen = dict.fromkeys([i for i, pattern in hits.items() if pattern < first_title], rule)
        self.chosen = chosen | self.chosen if self.chosen else chosen
        if rule.titles:
            self._titles = {
                i: rule for i, pattern in hits.items() if first_title <= pattern < first_keep
            } | self._titles

    def trust(self, rule: Rule) -> int:
        command = self.segment.command
        if rule.origin == "imported":
            return PLAIN
        if self.known or command.reports or not (command.only_works or command.workers.intersection(rule.programs)):
            return ACTIVITY
        if self.sheet.failed:
            return PASSES
        return PLAIN if rule.origin == "model" and self.sheet.succeeded else STEPS

    def _warns(self, i: int) -> bool:
        return bool(self.sheet.guard[i]) or shows("trouble", self.probes[i])

    def _usual(self, hits: dict[int, int]) -> dict[int, int]:
        """A line with more or fewer words than its many neighbours has something else to say."""
        shapes = [(pattern, len(self.probes[i].split())) for i, pattern in hits.items()]
        counts, totals = Counter(shapes), Counter(hits.values())
        rare = {shape for shape, count in counts.items() if count * _RARE < totals[shape[0]]}
        return {i: shape[0] for i, shape in zip(hits, shapes, strict=True) if shape not in rare} if rare else hits

    def _unasked(self, hits: dict[int, int]) -> dict[int, int]:
        """The agent wants to read what it wrote a print statement for, unless that is a progress meter."""
        if not self.sheet.written:
            return hits
        samples = {pattern: self.probes[i] for i, pattern in hits.items()}
        asked = {pattern for pattern, line in samples.items() if not shows("meter", line) and self._quotes(line)}
        return {i: pattern for i, pattern in hits.items() if pattern not in asked} if asked else hits

    def _quotes(self, line: bytes) -> bool:
        word = re.search(r"[^\W\d]{3,}", line[:200].decode(errors="replace"))
        quoted = word and re.compile(rf"""["'`](?:\\n|[^\w\n]){{0,8}}{word[0]}\b""").search
        return bool(word and quoted and any(word[0] in text and quoted(text) for text in self.sheet.written))

    def _under(self, headings: list[int], hits: dict[int, int]) -> None:
        position, probes = {i: n for n, i in enumerate(self.shown)}, self.probes
        for heading in headings:
            depth = indent(probes[heading])
            for n in range(position[heading] + 1, len(self.shown) - 1):
                i = self.shown[n]
                if self.sheet.guard[i] or probes[i][: depth + 1].strip():
                    break
                hits.setdefault(i, 0)

    def removals(self) -> dict[int, Rule]:
        going = self.chosen.copy()
        for i in self.kept.intersection(going) if self.kept else ():
            del going[i]
        if going and len(going) == len(self.shown):
            del going[self.shown[-1]]
        for n in [n for n, i in enumerate(self.shown) if i in self._titles][::-1] if self._titles else ():
            if (i := self.shown[n]) not in self.kept and (under := self._titled(n)) and going.keys() >= set(under):
                going[i] = self._titles[i]
        return going

    def _titled(self, n: int) -> list[int]:
        """The lines that a title stands for: those indented under it, or else the next and any note on a file."""
        probes, shown = self.probes, self.shown[n : n + _TITLED_LINES]
        depth = indent(probes[shown[0]])
        if nested := list(takewhile(lambda i: indent(probes[i]) > depth, shown[1:])):
            return nested
        section = takewhile(lambda i: i not in self._titles, shown[1:])
        return shown[1:2] + [i for i in section if re.match(rb"\S+\.\w+:\d+:", probes[i])]

    def apply(self) -> list[Rule]:
        """Remove the lines, if that pays for the marker. Returns the rules that fired."""
        sheet, going = self.sheet, self.removals()
        gaps = self._gaps(going) if going else []
        lines = [i for gap in gaps for i in gap]
        price = _GAP_TOKENS * len(gaps) + _MARKER_TOKENS
        if not gaps or (len(lines) < 3 * price and estimate(sheet.text_of(lines)) < price):
            return []
        verdicts = {rule: Verdict("rule", rule.label, rule.name) for rule in dict.fromkeys(going.values())}
        gone, rule = sheet.gone, going[gaps[0][0]]
        causes = [rule := going.get(i, rule) for i in lines]
        for i, rule in zip(lines, causes, strict=True):
            gone[i] = verdicts[rule]
        fired = Counter(causes)
        sheet.markers.update(dict.fromkeys([gap[0] for gap in gaps], GAP))
        labels = list(dict.fromkeys(rule.label for rule in sorted(fired, key=lambda rule: -fired[rule])))
        what = " and ".join(labels) if len(labels) < 3 else f"{labels[0]} and other routine output"
        where = f" here and at each {GAP}" if len(gaps) > 1 else ""
        sheet.markers[gaps[0][0]] = f"{len(lines)} line{'s' * (len(lines) > 1)} of {what} omitted{where}"
        return list(fired)

    def _gaps(self, going: dict[int, Rule]) -> list[list[int]]:
        """Runs of lines that go, with their wrapped ends and the blank lines between them."""
        sheet, probes = self.sheet, self.sheet.probes
        gaps: list[list[int]] = [[]]
        for i in sheet.left(self.segment):
            if i in going or (gaps[-1] and (not probes[i] or i in sheet.wrapped) and not sheet.guard[i]):
                gaps[-1].append(i)
            elif gaps[-1]:
                gaps.append([])
        return [gap for gap in gaps if len(gap) > 2 or (gap and sum([len(probes[i]) for i in gap]) > 16)]
