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
    """A sheet with its segments and protected lines. `before` is the end of the same command's earlier output.

    The `terminal` is brought up to date with the prompts that this screen shows.
    """
    terminal = terminal or Terminal()
    sheet = Sheet(text)
    sheet.succeeded = exit_code == 0
    sheet.failed = bool(exit_code)
    if "\x1b" in text:
        sheet.lines = as_displayed("\n".join(sheet.lines), command).split("\n")
    if not command.tool.runs_commands:
        sheet.segments = [Segment(0, len(sheet.lines), _as_printed(sheet, command))]
    else:
        segments = read_echoes(sheet, command, terminal)
        sheet.segments = [part for segment in segments for part in parts.divide(sheet, segment)]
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


def _as_printed(sheet: Sheet, command: Command) -> Command:
    """Not every host's reader numbers its lines, and some list a folder when they are given one."""
    if not command.tool.reads_file:
        return command
    half = len(sheet.lines) // 2
    if command.path and sheet.original.count(f"\n{command.path.rstrip('/')}/") > half:
        return command.as_listing()
    return replace(command, numbers=len(READER_NUMBER.findall(sheet.original)) > half)


def _with_diff(sheet: Sheet, segment: Segment) -> Segment:
    """A diff keeps its bytes, whichever program prints it. In a tool's report, it is protected with the failure."""
    command = segment.command
    lines = sheet.lines[segment.start : segment.end]
    if command.kind == Kind.WORK or not any(line.startswith("@@ -") for line in lines):
        return segment
    return replace(segment, command=replace(command, shows_files=True))


def _drop_redrawn(sheet: Sheet, segment: Segment) -> None:
    command = segment.command
    if command.kind == Kind.READ and not command.fetches:
        return
    for i in sheet.left(segment):
        if not sheet.ends[i].endswith("\r") or sheet.protected[i]:
            continue
        if command.fetches and not _CURL_METER.fullmatch(sheet.lines[i]):
            continue  # a line of the body
        if not sheet.lines[i].strip():
            sheet.gone[i] = BLANK
        elif _is_redrawn(sheet.lines[i], sheet.lines[i + 1 : min(i + _FRAMES_AHEAD, segment.end)], command.kind):
            sheet.gone[i] = _REDRAWN


def _is_redrawn(line: str, below: list[str], kind: Kind) -> bool:
    """Text with bare carriage returns as line ends is not a redraw, so the next frame has to look like this one."""
    following = next(filter(str.strip, below), "")
    if not following:
        return False
    if "--:--" in line:  # curl's meter
        return True
    words = _WORD.findall(line)
    next_words = _WORD.findall(following)
    is_meter = "%" in line and ("%" in following or line.lstrip()[0].isdigit())
    if kind != Kind.SCRIPT:
        return is_meter or ("," not in line and bool(words) and words[:2] == next_words[:2])
    # A script's frame may hold a name or a result of its own.
    if not set(words) <= set(next_words):
        return False
    pairs = zip(_NUMBER.findall(line), _NUMBER.findall(following), strict=False)
    only_counts = bool(words) and sum(ours != theirs for ours, theirs in pairs) <= 1
    return is_meter or only_counts or bool(_RATE.search(line))


def trim(sheet: Sheet, segment: Segment) -> None:
    """Shorten a tool's ruled lines and trailing spaces, unless a failure or a diff may be about just those."""
    lines = sheet.lines
    numbers = sheet.left(segment)
    if sheet.failed or sheet.diagnosed or any(lines[i].startswith(("@@ ", "+", "< ")) for i in numbers):
        numbers = [i for i in numbers if protection.is_separator(lines[i])]
    for i in numbers:
        line = lines[i]
        if len(line) > 20 and (line.startswith(("==", "--", "__", "**", "##")) or not line.isascii()):
            line = _RULED.sub(r"\1\1\1", line)
        lines[i] = line.rstrip(" \t")


def shorten_bars(sheet: Sheet, segment: Segment) -> None:
    """A progress bar only draws the percentage before it."""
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
