"""Which lines each part of a compound command printed. Parts that can't be told apart stay together."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from tersely.output import programs
from tersely.output.command import Part, of_parts, span_of
from tersely.output.patterns import literal, matcher
from tersely.output.programs import Prints
from tersely.output.sheet import Segment, Sheet

_MAX_PARTS = 40
_LABEL_CHARS = 200
_EXPANDED = "$`%\\"  # signs at which the shell or printf puts in other text


@dataclass(frozen=True)
class Landmarks:
    """Patterns for the first and last line that a program prints, where it has such lines."""

    first: str = ""
    last: str = ""


@dataclass(frozen=True)
class _Start:
    """The line at which a part's output starts."""

    part: int
    line: int


# By program, or by program and subcommand.
_LANDMARKS = {
    "pytest": Landmarks(r"^=+ test session starts =+$", r"^(?:=+ )?(?:\d+ [a-z]+,? )+in [\d.]+s"),
    "unittest": Landmarks(last=r"^(?:OK|FAILED)(?: \(.*\))?$"),
    "jest": Landmarks(last=r"^Ran all test suites"),
    "vitest": Landmarks(r"^ +RUN +v\d", r"^ +Duration +\d"),
    "ctest": Landmarks(r"^Test project ", r"^Total Test time "),
    "pip install": Landmarks(last=r"^Successfully installed "),
    "npm install": Landmarks(last=r"^(?:added \d+ packages?|up to date)\b"),
    "npm ci": Landmarks(last=r"^added \d+ packages?\b"),
    "cargo build": Landmarks(last=r"^ +Finished .* in \d"),
    "cargo check": Landmarks(last=r"^ +Finished .* in \d"),
    "cmake": Landmarks(last=r"^-- Build files have been written to: "),
    "mvn": Landmarks(r"^\[INFO\] Scanning for projects", r"^\[INFO\] Finished at: "),
    "gradle": Landmarks(last=r"^BUILD (?:SUCCESSFUL|FAILED) in "),
    "wget": Landmarks(last=r" saved \[\d+(?:/\d+)?\]$"),
    "git status": Landmarks(r"^(?:On branch |HEAD detached |## )"),
}
_LISTING = Landmarks(first=r"^total [\d.]+[KMG]?$")
_FIRST_NUMBER = re.compile(r"(\d+),\d+p")  # of a range that sed prints


def divide(sheet: Sheet, segment: Segment) -> list[Segment]:
    """Split a compound command's segment wherever a line shows that one part has ended or the next begun."""
    command = segment.command
    parts = [part for part in command.parts if part.prints != Prints.NOTHING or _label(part)]
    if not command.in_order or not 1 < len(parts) <= _MAX_PARTS:
        return [segment]
    inner = _starts_by_count(parts, segment) or _starts_by_landmarks(sheet, parts, segment)
    if not inner:
        return [segment]
    segments = []
    for start, end in pairwise([_Start(0, segment.start), *inner, _Start(len(parts), segment.end)]):
        if end.line > start.line:
            segments.append(Segment(start.line, end.line, of_parts(command.text, parts[start.part : end.part])))
    return segments


def _starts_by_count(parts: list[Part], segment: Segment) -> list[_Start]:
    """Where each part but the first starts, if all are ranges of files and each has given all that was asked."""
    starts = []
    line = segment.start
    for number, part in enumerate(parts):
        span = span_of(part) if part.prints == Prints.FILES else None
        if span is None:
            return []
        starts.append(_Start(number, line))
        line += span
    return starts[1:] if line == segment.end else []


def _starts_by_landmarks(sheet: Sheet, parts: list[Part], segment: Segment) -> list[_Start]:
    """Where those parts start whose own first line, or the last line of the part before, can be found."""
    landmarks = [_landmarks(part) for part in parts]
    firsts = [marks.first for marks in landmarks]
    lasts = [marks.last for marks in landmarks]
    matches = _matching_lines(sheet, segment, firsts + lasts)
    starts = []
    reached = segment.start
    for number in range(1, len(parts)):
        previous_last = _line_of(number - 1, lasts, matches)
        line = _line_of(number, firsts, matches) if previous_last is None else previous_last + 1
        if line is not None and line >= reached:
            starts.append(_Start(number, line))
            reached = line
    return starts


def _line_of(part: int, patterns: list[str], matches: dict[str, list[int]]) -> int | None:
    """The line of one part's landmark, given the pattern of each part.

    It counts only if it is found once for each part that has it, as a file may quote it too.
    """
    pattern = patterns[part]
    lines = matches.get(pattern, [])
    if len(lines) != patterns.count(pattern):
        return None
    earlier_parts_with_it = patterns[:part].count(pattern)
    return lines[earlier_parts_with_it]


def _matching_lines(sheet: Sheet, segment: Segment, patterns: list[str]) -> dict[str, list[int]]:
    """The lines of the segment that match each pattern. Empty patterns match none."""
    wanted = tuple(dict.fromkeys(filter(None, patterns)))
    if not wanted:
        return {}
    find = matcher(wanted)
    matches: dict[str, list[int]] = {}
    for i in range(segment.start, segment.end):
        for pattern_number in find(sheet.encoded[i]) or ():
            matches.setdefault(wanted[pattern_number], []).append(i)
    return matches


def _landmarks(part: Part) -> Landmarks:
    """The patterns of the first and last line that a part prints, as far as we know them."""
    if label := _label(part):
        return Landmarks(f"^{literal(label)}$", f"^{literal(label)}$")
    printer = part.printer
    if printer.program == "ls" and "l" in printer.flags:
        return _LISTING
    if printer.program == "nl" and (found := _FIRST_NUMBER.search(" ".join(part.simples[-1].arguments))):
        return Landmarks(first=rf"^ *{found[1]}(?:\t|$)")
    subcommand = " ".join([printer.program, *programs.operands(printer)[:1]])
    return _LANDMARKS.get(subcommand) or _LANDMARKS.get(printer.program) or Landmarks()


def _label(part: Part) -> str:
    """The line that an `echo` or `printf` of plain text prints."""
    printer = part.printer
    if printer.program not in ("echo", "printf") or printer.silent or len(part.simples) > 1:
        return ""
    words = [word for word in printer.arguments if word not in ("-e", "--")]
    text = " ".join(words).replace("\\n", "\n").strip("\n").rstrip()
    is_plain = text.isprintable() and len(text) < _LABEL_CHARS and set(text).isdisjoint(_EXPANDED)
    return text if is_plain else ""
