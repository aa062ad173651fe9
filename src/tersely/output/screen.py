"""The steps that lose nothing and need no marker: what a person at the terminal would have seen, and what it means."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tersely.output import parts, protection
from tersely.output.command import Command, Kind
from tersely.output.context import READER_NUMBER
from tersely.output.echo import Terminal, read_echoes
from tersely.output.escapes import as_displayed
from tersely.output.sheet import Segment, Sheet, Step, Verdict

BLANK = Verdict(Step.SCREEN, "blank padding")
_REDRAWN = Verdict(Step.SCREEN, "drawn over by the next line")
_RULED = re.compile(r"([=_*#─━═⎯█-])\1{9,}")
_RULED_STARTS = ("==", "--", "__", "**", "##")
_SHORT_LINE = 20
_DIFF_STARTS = ("@@ ", "+", "< ")
_CURL_METER = re.compile(
    r"""| [\d .kMG]+ (?:[ ]+[\d:-]{7,8}){3} [ ]+[\d.]+[kMG]?[ ]*   # sizes, three times and a speed
        | [\#=O -]+ (?:[\d.]+%)?                                   # the bar of --progress-bar
    """,
    re.VERBOSE,
)
_BAR = re.compile(r"%\|[█▏▎▍▌▋▊▉# ]{16,}\|")
_WORD = re.compile(r"[^\W\d]{2,}")
_NUMBER = re.compile(r"\d+")
_RATE = re.compile(r"\d ?\w*/(?:s|it)\b|\bETA\b")
_FRAMES_AHEAD = 4


def read_screen(
    text: str,
    command: Command,
    terminal: Terminal | None = None,
    before: Sequence[str] = (),
    exit_code: int | None = None,
) -> Sheet:
    """Split a tool's output into a sheet of lines, find its segments, and protect its errors.

    `before` is the end of the same command's earlier output. `terminal` is updated with the prompts that were seen.
    """
    terminal = terminal or Terminal()
    sheet = Sheet(text)
    sheet.succeeded = exit_code == 0
    sheet.failed = bool(exit_code)
    if "\x1b" in text:
        sheet.lines = as_displayed("\n".join(sheet.lines), command).split("\n")
    sheet.segments = _split_into_segments(sheet, command, terminal)
    if "\n@@ -" in text:
        sheet.segments = [_with_diff(sheet, segment) for segment in sheet.segments]
    protection.protect(sheet, before)
    for segment in sheet.segments:
        if "\r" in text:
            _drop_redrawn(sheet, segment)
        if segment.command.kind == Kind.WORK and not sheet.failed:
            _drop_padding(sheet, segment)
    if terminal.prompt and command.tool.runs_commands:
        _trim_end(sheet)
    return sheet


def _split_into_segments(sheet: Sheet, command: Command, terminal: Terminal) -> list[Segment]:
    """Split the output into one segment for each command that printed part of it."""
    if not command.tool.runs_commands:
        return [Segment(0, len(sheet.lines), _corrected_by_output(sheet, command))]
    segments = []
    for between_prompts in read_echoes(sheet, command, terminal):
        segments += parts.divide(sheet, between_prompts)
    return segments


def _corrected_by_output(sheet: Sheet, command: Command) -> Command:
    """Return the description of a file-reading tool, corrected by what it really printed.

    If most lines start with the path, it listed a folder. Otherwise it numbers lines only if most have a number.
    """
    if not command.tool.reads_file:
        return command
    half = len(sheet.lines) // 2
    if command.path and sheet.original.count(f"\n{command.path.rstrip('/')}/") > half:
        return command.as_listing()
    return replace(command, numbers=len(READER_NUMBER.findall(sheet.original)) > half)


def _with_diff(sheet: Sheet, segment: Segment) -> Segment:
    """Return the segment, marked as showing files if it holds a diff, so that no step changes its bytes.

    The output of a build or test tool is left unmarked: a diff there is protected as part of the failure.
    """
    command = segment.command
    lines = sheet.lines[segment.start : segment.end]
    if command.kind == Kind.WORK or not any(line.startswith("@@ -") for line in lines):
        return segment
    return replace(segment, command=replace(command, shows_files=True))


def _drop_redrawn(sheet: Sheet, segment: Segment) -> None:
    """Drop the frames of a progress display that a terminal would have drawn over."""
    command = segment.command
    if command.kind == Kind.READ and not command.fetches:
        return
    for i in sheet.left(segment):
        if not sheet.ends[i].endswith("\r") or sheet.protected[i]:
            continue
        if command.fetches and not _CURL_METER.fullmatch(sheet.lines[i]):
            continue  # a line of the body
        below = sheet.lines[i + 1 : min(i + _FRAMES_AHEAD, segment.end)]
        if not sheet.lines[i].strip():
            sheet.gone[i] = BLANK
        elif _is_redrawn(sheet.lines[i], below, command.kind):
            sheet.gone[i] = _REDRAWN


def _is_redrawn(line: str, below: list[str], kind: Kind) -> bool:
    """Return whether a line is a frame that the next one `below` draws over.

    A bare carriage return may also just end a line, so the next frame has to look like this one.
    """
    following = next(filter(str.strip, below), "")
    if not following:
        return False
    if "--:--" in line:  # curl's meter
        return True
    is_meter = "%" in line and ("%" in following or line.lstrip()[0].isdigit())
    words = _WORD.findall(line)
    next_words = _WORD.findall(following)
    if kind != Kind.SCRIPT:
        starts_alike = bool(words) and words[:2] == next_words[:2]
        return is_meter or (starts_alike and "," not in line)
    if not set(words) <= set(next_words):  # a script's frame may hold a name or a result of its own
        return False
    only_counts = bool(words) and _count_changed_numbers(line, following) <= 1
    return is_meter or only_counts or bool(_RATE.search(line))


def _count_changed_numbers(line: str, following: str) -> int:
    """Count the numbers of a line that are different in the following line."""
    pairs = zip(_NUMBER.findall(line), _NUMBER.findall(following), strict=False)
    return len([number for number, next_number in pairs if number != next_number])


def trim(sheet: Sheet, segment: Segment) -> None:
    """Shorten rules such as `==========` and strip trailing spaces.

    In a failure or a diff, those may be the very point, so then only vitest's separators are shortened.
    """
    lines = sheet.lines
    numbers = sheet.left(segment)
    if sheet.failed or sheet.diagnosed or any(lines[i].startswith(_DIFF_STARTS) for i in numbers):
        numbers = [i for i in numbers if protection.is_separator(lines[i])]
    for i in numbers:
        line = lines[i]
        may_be_ruled = len(line) > _SHORT_LINE and (line.startswith(_RULED_STARTS) or not line.isascii())
        if may_be_ruled:
            line = _RULED.sub(r"\1\1\1", line)
        lines[i] = line.rstrip(" \t")


def shorten_bars(sheet: Sheet, segment: Segment) -> None:
    """Replace each progress bar by `…`, since it only draws the percentage before it."""
    if "%|" in sheet.original:
        for i in sheet.left(segment):
            if not sheet.protected[i]:
                sheet.lines[i] = _BAR.sub("%|…|", sheet.lines[i])


def _drop_padding(sheet: Sheet, segment: Segment) -> None:
    """Keep one of each run of empty lines, and none at the start."""
    after_blank = True
    for i in sheet.left(segment):
        is_blank = not sheet.lines[i]
        if is_blank and after_blank and not sheet.protected[i]:
            sheet.gone[i] = BLANK
        after_blank = is_blank


def _trim_end(sheet: Sheet) -> None:
    """Drop the empty rows at the bottom of a terminal's screen."""
    for i in range(len(sheet.lines) - 1, 0, -1):
        if sheet.lines[i].strip():
            break
        sheet.gone[i] = sheet.gone[i] or BLANK
