"""What a person at the terminal would not have seen: colour codes, redrawn frames and padding."""

from __future__ import annotations

import re

from tersely.output.command import READ, WORK, Command
from tersely.output.sheet import DIAGNOSTIC, Segment, Sheet, Verdict

_ESCAPE = r"(?:[⠀-⣿](?=\x1b\[1?G))?\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][AB0]|[=>78M])"
_RULED = r"([=_*#─━═⎯█-])\1{9,}"
_CURL_METER = r"|[\d .kMG]+(?: +[\d:-]{7,8}){3} +[\d.]+[kMG]? *|[#=O -]+(?:[\d.]+%)?"
_RULES = tuple(char * 10 for char in "=_*#-")
_BLANK, _REDRAWN = Verdict("screen", "blank padding"), Verdict("screen", "drawn over by the next line")


def without_escapes(text: str) -> str:
    return re.sub(_ESCAPE, "", text) if "\x1b" in text else text


def strip_escapes(sheet: Sheet, command: Command) -> None:
    """An escape code in a file or a diff is content. Not in a log, nor where git, grep or a terminal has added it."""
    if "\x1b" not in sheet.original:
        return
    coloured = "color" in command.text or ".log" in command.text or re.search(r"\x1b(?:\[m|\[\?|\])", sheet.original)
    if coloured or command.subject or not command.shows_files:
        sheet.lines = without_escapes("\n".join(sheet.lines)).split("\n")


def tidy(sheet: Sheet, segment: Segment) -> None:
    """Spacing is content in a file, so what the agent asked to read keeps it."""
    if segment.command.kind == READ and not segment.command.fetches:
        return
    lines, gone, ends = sheet.lines, sheet.gone, sheet.ends
    works, redraws = segment.command.kind == WORK, sheet.has_returns
    untidy = [
        i
        for i, line in enumerate(lines[segment.start : segment.end], segment.start)
        if line[-1:] in " \t" or line.startswith(_RULES) or not line.isascii() or (redraws and ends[i][-1:] == "\r")
    ]
    if segment.command.fetches:  # only curl's meter, and not the body
        untidy = [i for i in untidy if ends[i][-1:] == "\r" and re.fullmatch(_CURL_METER, lines[i])]
    after_blank, last = True, segment.start - 1
    for i in untidy:
        after_blank, last = after_blank and (i == last + 1 or all(gone[last + 1 : i])), i
        if gone[i]:
            continue
        if not (line := lines[i].rstrip(" \t")):
            if after_blank or ends[i][-1:] == "\r":
                gone[i] = _BLANK
            after_blank = True
        elif ends[i][-1:] == "\r" and not sheet.guard[i] and _is_redrawn(sheet, i, segment.end):
            gone[i] = _REDRAWN
        else:
            after_blank = False
            if segment.command.kind != READ:
                lines[i] = _shorten_rules(line, works) if len(line) > 20 and sheet.guard[i] != DIAGNOSTIC else line


def _shorten_rules(line: str, works: bool) -> str:
    """A script may be drawing a maze or a bar chart, so there only a line across the screen is decoration."""
    if works or re.fullmatch(r"([=_─━═⎯-])\1{9,}+(?:[ \[][^|│]{1,100}?[ \]]\1+)?", line):
        return re.sub(_RULED, r"\1\1\1", line)
    return line


def _is_redrawn(sheet: Sheet, at: int, end: int) -> bool:
    """Text with bare carriage returns as line ends is not a redraw, so the next frame has to look like this one."""
    line = sheet.lines[at]
    following = next((text for text in sheet.lines[at + 1 : min(at + 4, end)] if text.strip()), "")
    if not following:
        return False
    if "%" in line and ("%" in following or line.lstrip()[0].isdigit()):
        return True
    words, next_words = re.findall(r"[^\W\d]{2,}", line), re.findall(r"[^\W\d]{2,}", following)
    return ("," not in line and bool(words) and words[:2] == next_words[:2]) or "--:--" in line


def trim_end(sheet: Sheet) -> None:
    """The empty rows at the bottom of a terminal's screen."""
    for i in range(len(sheet.lines) - 1, 0, -1):
        if sheet.lines[i].strip():
            break
        sheet.gone[i] = sheet.gone[i] or _BLANK
