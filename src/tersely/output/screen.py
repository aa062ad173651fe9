"""Read raw output as a terminal would show it. These steps lose nothing, and so need no marker."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tersely.output import parts, protection
from tersely.output.command import Command, CommandKind
from tersely.output.context import READER_NUMBER
from tersely.output.echo import Terminal, read_echoes
from tersely.output.escapes import without_decoration
from tersely.output.sheet import Segment, Sheet, Step, Verdict

BLANK = Verdict(Step.SCREEN, "blank padding")
_REDRAWN = Verdict(Step.SCREEN, "drawn over by the next line")
_RULER = re.compile(r"([=_*#─━═⎯█-])\1{9,}")
_RULER_STARTS = ("==", "--", "__", "**", "##")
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
    """Turn a tool's raw output into a sheet of lines, as a terminal would show them.

    This applies escape codes, splits the lines into one segment for each command, protects errors, and drops redrawn
    progress and padding. `before` is the end of the previous piece of this output. `terminal` is updated with any
    prompts that were seen.
    """
    terminal = terminal or Terminal()
    sheet = Sheet(text)
    sheet.succeeded = exit_code == 0
    sheet.failed = bool(exit_code)
    if "\x1b" in text:
        sheet.lines = without_decoration("\n".join(sheet.lines), command).split("\n")
    sheet.segments = _split_into_segments(sheet, command, terminal)
    if "\n@@ -" in text:  # the header of a hunk in a diff
        sheet.segments = [_marked_if_diff(sheet, segment) for segment in sheet.segments]
    protection.protect(sheet, before)
    for segment in sheet.segments:
        if "\r" in text:
            _drop_redrawn_progress(sheet, segment)
        if segment.command.kind == CommandKind.WORK and not sheet.failed:
            _drop_padding(sheet, segment)
    if terminal.prompt and command.tool.runs_commands:
        _drop_trailing_blanks(sheet)
    return sheet


def _split_into_segments(sheet: Sheet, command: Command, terminal: Terminal) -> list[Segment]:
    """Split the output into one segment for each command that printed part of it."""
    if not command.tool.runs_commands:
        return [Segment(0, len(sheet.lines), _corrected_by_output(sheet, command))]
    segments = []
    for between_prompts in read_echoes(sheet, command, terminal):
        segments += parts.split_by_pipeline(sheet, between_prompts)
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
    numbered_lines = len(READER_NUMBER.findall(sheet.original))
    return replace(command, numbers_lines=numbered_lines > half)


def _marked_if_diff(sheet: Sheet, segment: Segment) -> Segment:
    """Return the segment, marked as showing files if it holds a diff, so that no step changes its bytes.

    The output of a build or test tool is left unmarked: a diff there is protected as part of the failure.
    """
    command = segment.command
    lines = sheet.lines[segment.start : segment.end]
    if command.kind == CommandKind.WORK or not any(line.startswith("@@ -") for line in lines):
        return segment
    return replace(segment, command=replace(command, shows_files=True))


def _drop_redrawn_progress(sheet: Sheet, segment: Segment) -> None:
    """Drop the progress updates that end in a carriage return, and that a terminal would have overwritten."""
    command = segment.command
    if command.kind == CommandKind.READ and not command.is_curl_body:
        return
    for i in sheet.remaining_lines(segment):
        if not sheet.ends[i].endswith("\r") or sheet.protected[i]:
            continue
        if command.is_curl_body and not _CURL_METER.fullmatch(sheet.lines[i]):
            continue  # a line of what curl downloaded
        below = sheet.lines[i + 1 : min(i + _FRAMES_AHEAD, segment.end)]
        if not sheet.lines[i].strip():
            sheet.removed[i] = BLANK
        elif _is_redrawn(sheet.lines[i], below, command.kind):
            sheet.removed[i] = _REDRAWN


def _is_redrawn(line: str, below: list[str], kind: CommandKind) -> bool:
    """Return whether a line that ends in a carriage return is a progress update that the next line overwrites.

    Some programs simply end their lines that way, so the next non-blank line `below` has to look like this one.
    """
    following = next(filter(str.strip, below), "")
    if not following:
        return False
    if "--:--" in line:  # curl's meter
        return True
    is_percentage = "%" in line and ("%" in following or line.lstrip()[0].isdigit())
    if kind == CommandKind.SCRIPT:
        return _is_script_progress(line, following, is_percentage=is_percentage)
    first_words = _WORD.findall(line)[:2]
    starts_alike = bool(first_words) and first_words == _WORD.findall(following)[:2]
    may_be_csv = "," in line
    return is_percentage or (starts_alike and not may_be_csv)


def _is_script_progress(line: str, following: str, *, is_percentage: bool) -> bool:
    """Return whether a script's line only reports progress, so that the `following` line makes it redundant.

    A script may print names or results in its updates, so every word has to appear again in the following line.
    """
    words = _WORD.findall(line)
    if not set(words) <= set(_WORD.findall(following)):
        return False
    is_counter = bool(words) and _count_changed_numbers(line, following) <= 1
    return is_percentage or is_counter or bool(_RATE.search(line))


def _count_changed_numbers(line: str, following: str) -> int:
    """Count the numbers of a line that are different in the following line."""
    pairs = zip(_NUMBER.findall(line), _NUMBER.findall(following), strict=False)
    return len([number for number, next_number in pairs if number != next_number])


def trim_decoration(sheet: Sheet, segment: Segment) -> None:
    """Shorten rulers such as `==========` to three characters, and strip trailing spaces.

    In a failure or a diff such details may be the very point, so there only vitest's separators are shortened.
    """
    lines = sheet.lines
    indexes = sheet.remaining_lines(segment)
    if sheet.failed or sheet.diagnosed or any(lines[i].startswith(_DIFF_STARTS) for i in indexes):
        indexes = [i for i in indexes if protection.is_separator(lines[i])]
    for i in indexes:
        line = lines[i]
        may_hold_ruler = len(line) > _SHORT_LINE and (line.startswith(_RULER_STARTS) or not line.isascii())
        if may_hold_ruler:
            line = _RULER.sub(r"\1\1\1", line)
        lines[i] = line.rstrip(" \t")


def shorten_bars(sheet: Sheet, segment: Segment) -> None:
    """Replace each progress bar by `…`, since it only draws the percentage before it."""
    if "%|" in sheet.original:
        for i in sheet.remaining_lines(segment):
            if not sheet.protected[i]:
                sheet.lines[i] = _BAR.sub("%|…|", sheet.lines[i])


def _drop_padding(sheet: Sheet, segment: Segment) -> None:
    """Keep one of each run of empty lines, and none at the start."""
    after_blank = True
    for i in sheet.remaining_lines(segment):
        is_blank = not sheet.lines[i]
        if is_blank and after_blank and not sheet.protected[i]:
            sheet.removed[i] = BLANK
        after_blank = is_blank


def _drop_trailing_blanks(sheet: Sheet) -> None:
    """Drop the empty rows at the bottom of a terminal's screen."""
    for i in range(len(sheet.lines) - 1, 0, -1):
        if sheet.lines[i].strip():
            break
        sheet.removed[i] = sheet.removed[i] or BLANK
