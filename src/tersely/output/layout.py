"""The same content in fewer tokens: what every line repeats is said once."""

from __future__ import annotations

import re
from collections import Counter
from itertools import groupby

from tersely.output.command import READ
from tersely.output.sheet import Segment, Sheet, Verdict

_HIT = r"([\w./@+-]*[./][\w@+-]*?)(?::|-(?=\d+-))"
_NUMBERED_HIT = r"([\w./@+-]+?)(?::(?=\d+:)|-(?=\d+-))"
_LONG_ROW = (
    r"([-dlcbps][-rwxsStT]{9}[.+@]? +\d+) +(\S+ +\S+) +(\d[\d.,]*[KMGT]?) "
    r"((?:\w{3} [ \d]\d|\d{4}-\d\d-\d\d) +[\d:]{4,5}) (.+)"
)
_NAME = r"[\w./@+=%~-]+"
_PADDED_NUMBER = r" +\d+\t"
_JOINED = Verdict("layout", "joined to the line before")
_ROW_NAMES = 40


def regroup(sheet: Sheet, segment: Segment) -> None:
    command = segment.command
    left = [i for i in sheet.left(segment) if not sheet.guard[i]]
    if len(left) < 3:
        return
    programs = command.programs
    if "ls" in programs or "-ls" in command.text:
        _long_listing(sheet, left)
    if command.lists and not command.shows_files:
        _names(sheet, left)
    elif command.lists:
        _names(sheet, [i for i in left if "/" in sheet.lines[i]])
    if command.searches:
        _hits(sheet, sheet.left(segment))
    if command.kind == READ and ("nl" in command.text or "cat -n" in command.text):
        padded = re.compile(_PADDED_NUMBER).match
        sheet.rewritten.update({i: sheet.lines[i].lstrip(" ") for i in sheet.left(segment) if padded(sheet.lines[i])})


def _runs(sheet: Sheet, numbers: list[int], group_of: dict[int, str]) -> list[tuple[str, list[int]]]:
    """Neighbouring lines of one group."""
    chosen = [i for i in numbers if i in group_of and i not in sheet.rewritten and i not in sheet.wrapped]
    runs = groupby(enumerate(chosen), lambda pair: (pair[1] - pair[0], group_of[pair[1]]))
    return [(group, [i for _, i in run]) for (_, group), run in runs]


def _hits(sheet: Sheet, left: list[int]) -> None:
    """Search hits under their file's name, as ripgrep prints them to a terminal."""
    lines = sheet.lines
    numbered, plain = re.compile(_NUMBERED_HIT).match, re.compile(_HIT).match
    paths = {i: hit[1] for i in left if (hit := numbered(lines[i]) or plain(lines[i])) and not sheet.guard[i]}
    # A date or a word before a colon is no file: there has to be a true hit, and a name that looks like a path.
    files = {path for i, path in paths.items() if lines[i][len(path)] == ":" and re.search(r"/|\.[A-Za-z]", path)}
    for path, run in _runs(sheet, left, paths):
        if path in files and len(run) > 1 and (len(run) - 1) * len(path) > 12:
            for i in run:
                sheet.rewritten[i] = lines[i][len(path) + 1 :]
            sheet.rewritten[run[0]] = f"{path}:\n{sheet.rewritten[run[0]]}"
            # A blank line ends the group, unless another heading does.
            after = run[-1] + 1
            if after < len(lines) and lines[after].strip() not in ("", "--") and not sheet.gone[after]:
                sheet.rewritten[run[-1]] += "\n"


def _names(sheet: Sheet, left: list[int]) -> None:
    """Paths of one folder on one line. Names with spaces stay on lines of their own."""
    lines, is_name = sheet.lines, re.compile(_NAME).fullmatch
    folders = {i: lines[i][: lines[i].rstrip("/").rfind("/") + 1] for i in left if is_name(lines[i])}
    for folder, run in _runs(sheet, left, folders):
        if len(run) < (2 if folder else 4):
            continue
        for start in range(0, len(run), _ROW_NAMES):
            row = run[start : start + _ROW_NAMES]
            names = " ".join(lines[i][len(folder) :] for i in row)
            sheet.rewritten[row[0]] = f"{folder}: {names}" if folder else names
            sheet.drop(row[0] + 1, row[-1] + 1, _JOINED)


def _long_listing(sheet: Sheet, left: list[int]) -> None:
    """`ls -l` with the usual mode, owner and date stated once."""
    is_row = re.compile(_LONG_ROW).fullmatch
    rows = {
        i: [" ".join(cell.split()) for cell in row.groups()[:4]] + [row[5]]
        for i in left
        if (row := is_row(sheet.lines[i]))
    }
    for _, run in _runs(sheet, left, dict.fromkeys(rows, "")):
        usual = {}
        for column in (0, 1, 3):
            value, count = Counter(rows[i][column] for i in run).most_common(1)[0]
            if count > 1:
                usual[column] = (value, count)
        if sum((count - 1) * len(value) for value, count in usual.values()) < 30:
            usual = {}
        for i in run:
            sheet.rewritten[i] = " ".join(c for n, c in enumerate(rows[i]) if n not in usual or c != usual[n][0])
        if usual:
            heading = " ".join(value for value, _ in usual.values())
            sheet.rewritten[run[0]] = f"[unless shown: {heading}]\n{sheet.rewritten[run[0]]}"
