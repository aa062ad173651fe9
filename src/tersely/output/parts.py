"""Which lines each part of a compound command printed. Parts that can't be told apart stay together."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.output import programs
from tersely.output.command import Part, of_parts, span_of
from tersely.output.patterns import literal, matcher
from tersely.output.programs import Prints
from tersely.output.sheet import Segment, Sheet

_MAX_PARTS = 40


@dataclass(frozen=True)
class Landmarks:
    """Patterns for the first and last line that a program prints, where it has such lines."""

    first: str = ""
    last: str = ""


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
_FIRST_NUMBER = re.compile(r"(\d+),\d+p")


def divide(sheet: Sheet, segment: Segment) -> list[Segment]:
    """Split a compound command's segment wherever a line shows that one part has ended or the next begun."""
    command = segment.command
    parts = [part for part in command.parts if part.prints != Prints.NOTHING or _label(part)]
    if not command.in_order or not 1 < len(parts) <= _MAX_PARTS:
        return [segment]
    boundaries = _by_count(parts, segment) or _by_landmarks(sheet, parts, segment)
    segments = []
    start = segment.start
    first_part = 0
    for next_part, line in [*boundaries.items(), (len(parts), segment.end)]:
        if line > start:
            segments.append(Segment(start, line, of_parts(command.text, parts[first_part:next_part])))
        start = line
        first_part = next_part
    return segments if boundaries else [segment]


def _by_count(parts: list[Part], segment: Segment) -> dict[int, int]:
    """The line at which each part starts, if all are ranges of files and each has given all that was asked."""
    boundaries = {}
    line = segment.start
    for n, part in enumerate(parts):
        span = span_of(part) if part.prints == Prints.FILES else None
        if span is None:
            return {}
        if n:
            boundaries[n] = line
        line += span
    return boundaries if line == segment.end else {}


def _by_landmarks(sheet: Sheet, parts: list[Part], segment: Segment) -> dict[int, int]:
    """The line at which a part starts, for those parts where a landmark tells."""
    marks = [_landmarks(part) for part in parts]
    firsts = [mark.first for mark in marks]
    lasts = [mark.last for mark in marks]
    places = _places(sheet, segment, [*firsts, *lasts])

    def place(patterns: list[str], n: int) -> int | None:
        """A landmark counts only if it is found once for each part that has it, as a file may quote it too."""
        lines = places.get(patterns[n], [])
        if len(lines) != patterns.count(patterns[n]):
            return None
        return lines[patterns[:n].count(patterns[n])]

    boundaries = {}
    reached = segment.start
    for n in range(1, len(parts)):
        ended = place(lasts, n - 1)
        line = place(firsts, n) if ended is None else ended + 1
        if line is not None and line >= reached:
            boundaries[n] = line
            reached = line
    return boundaries


def _places(sheet: Sheet, segment: Segment, patterns: list[str]) -> dict[str, list[int]]:
    wanted = tuple(dict.fromkeys(filter(None, patterns)))
    places: dict[str, list[int]] = {}
    if wanted:
        find = matcher(wanted)
        for i in range(segment.start, segment.end):
            for n in find(sheet.encoded[i]) or ():
                places.setdefault(wanted[n], []).append(i)
    return places


def _landmarks(part: Part) -> Landmarks:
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
    is_plain = text.isprintable() and len(text) < 200 and not set(text) & set("$`%\\")
    return text if is_plain else ""
