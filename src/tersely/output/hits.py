"""Search hits and a linter's notes under their file's name, as ripgrep prints them to a terminal."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile

from tersely.output import markers
from tersely.output.sheet import Sheet, Step, Verdict

_NUMBERED = r"([\w./@+-]+?)(?::(?=\d+:)|-(?=\d+-))"  # path:12:hit or path-13-context
_PLAIN = r"([\w./@+-]*[./][\w@+-]*?)(?::|-(?=\d+-))"  # path:hit
_NOTE = re.compile(_NUMBERED)
_HIT = re.compile(f"{_NUMBERED}|{_PLAIN}")
_FILE_NAME = re.compile(r"/|\.[A-Za-z]")
_SAME_HIT = Verdict(Step.LAYOUT, "its line number is listed with the same hit above")
_PATH_CHARS = 300
_LEAST_NOTES = 5
_SEPARATOR = "--"


def group_hits(sheet: Sheet, left: list[int], *, numbered: bool) -> None:
    """Group a search's hits."""
    paths = _paths(sheet, left, _HIT)
    if paths:
        _group(sheet, left, paths, least=2, numbered=numbered)
    elif numbered:
        _share_lines(sheet, left)


def group_notes(sheet: Sheet, left: list[int]) -> None:
    """Group a working tool's `path:line:` notes."""
    _group(sheet, left, _paths(sheet, left, _NOTE), least=_LEAST_NOTES, numbered=True)


def _paths(sheet: Sheet, left: list[int], pattern: re.Pattern[str]) -> dict[int, str]:
    """The path that each line starts with. A date or a word before a colon is no file."""
    lines = sheet.lines
    paths = {}
    for i in left:
        if i not in sheet.rewritten and (hit := pattern.match(lines[i], 0, _PATH_CHARS)):
            paths[i] = hit[hit.lastindex or 0]
    files = {path for i, path in paths.items() if lines[i][len(path)] == ":"}
    files = set(filter(_FILE_NAME.search, files))
    # Claude Code prints a hit with a relative path, and the lines around it with the absolute one.
    others = [
        path for path in set(paths.values()) - files if "/" in path and _FILE_NAME.search(path.rpartition("/")[2])
    ]
    files.update(others)
    return {i: path for i, path in paths.items() if path in files}


def _group(sheet: Sheet, left: list[int], paths: dict[int, str], *, least: int, numbered: bool) -> None:
    runs = _runs(sheet, left, paths, numbered=numbered)
    root = _root([path for path, _ in runs])
    if any(_may_be_a_path(sheet.lines[i]) for i in left if i not in paths):
        root = ""
    for path, run in runs:
        saving = (len(run) - 1) * len(path)
        if len(run) >= least and (root or saving > 12):
            _under_heading(sheet, run, paths, path[len(root) :], numbered=numbered)
        elif root:
            sheet.rewritten.update({i: sheet.lines[i].removeprefix(root) for i in run})
    if root:
        first = runs[0][1][0]
        sheet.rewritten[first] = f"{markers.root(root)}\n{sheet.rewritten[first]}"


def _may_be_a_path(line: str) -> bool:
    return "/" in line.partition(" ")[0]


def _runs(sheet: Sheet, left: list[int], paths: dict[int, str], *, numbered: bool) -> list[tuple[str, list[int]]]:
    """Each file with its lines. With numbers, a file goes on past the `--` and the pointers between its passages."""
    runs: list[tuple[str, list[int]]] = []
    is_open = False
    for i in left:
        if i not in paths or i in sheet.wrapped:
            is_open = is_open and numbered and sheet.lines[i] == _SEPARATOR
        elif is_open and _same_file(runs[-1][0], paths[i]) and (numbered or runs[-1][1][-1] == i - 1):
            runs[-1] = (max(runs[-1][0], paths[i], key=len), runs[-1][1])
            runs[-1][1].append(i)
        else:
            runs.append((paths[i], [i]))
            is_open = True
    return runs


def _same_file(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (long.startswith("/") and long.endswith("/" + short))


def _under_heading(sheet: Sheet, run: list[int], paths: dict[int, str], heading: str, *, numbered: bool) -> None:
    lines = sheet.lines
    sheet.rewritten.update({i: lines[i][len(paths[i]) + 1 :] for i in run})
    if numbered:
        _share_lines(sheet, run)
    sheet.rewritten[run[0]] = f"{heading}:\n{sheet.rewritten[run[0]]}"
    # A blank line ends the group, unless the next line's lack of a number does.
    after = run[-1] + 1
    if after == len(lines) or sheet.gone[after] or lines[after].strip() in ("", _SEPARATOR):
        return
    if not (numbered and after in paths):
        last = next(i for i in reversed(run) if not sheet.gone[i])
        sheet.rewritten[last] += "\n"


def _root(paths: list[str]) -> str:
    """The folder that holds all of them, if saying it once is worth a line."""
    folders = zip(*[path.split("/")[:-1] for path in paths], strict=False)
    root = "".join(names[0] + "/" for names in takewhile(lambda names: len(set(names)) == 1, folders))
    return root if len(root) > 6 and (len(paths) - 1) * len(root) > 80 else ""


def _share_lines(sheet: Sheet, run: list[int]) -> None:
    """Give one file's hits with the same text one line: `12,40,77:text`."""
    numbers: dict[int, int] = {}
    alike: dict[str, list[int]] = {}
    for i in run:
        number, _, text = sheet.rewritten.get(i, sheet.lines[i]).partition(":")
        if not (number.isdecimal() and len(number) < 10) or i + 1 in sheet.markers:
            return  # lines of context have to stay beside their hits, and a pointer below its first line
        numbers[i] = int(number)
        alike.setdefault(text, []).append(i)
    steps = [below - above for above, below in pairwise(numbers.values())]
    if any(step < 1 for step in steps) or 2 * steps.count(1) > len(run):
        return  # several files, or a passage that has to be read in order
    for text, hits in alike.items():
        if len(hits) > 1 and len(text.strip()) > 8:
            sheet.join(hits, f"{','.join(str(numbers[i]) for i in hits)}:{text}", _SAME_HIT)
