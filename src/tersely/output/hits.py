"""Search hits and a linter's notes under their file's name, as ripgrep prints them to a terminal."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix

from tersely.output import markers
from tersely.output.sheet import Sheet, Step, Verdict

_NUMBERED = r"([\w./@+-]+?)(?::(?=\d+:)|-(?=\d+-))"  # path:12:hit or path-13-context
_PLAIN = r"([\w./@+-]*[./][\w@+-]*?)(?::|-(?=\d+-))"  # path:hit
_NOTE = re.compile(_NUMBERED)
_HIT = re.compile(f"{_NUMBERED}|{_PLAIN}")
_FILE_NAME = re.compile(r"/|\.[A-Za-z]")  # a folder or an extension
_SAME_HIT = Verdict(Step.LAYOUT, "its line number is listed with the same hit above")
_PATH_CHARS = 300
_LEAST_NOTES = 5
_LEAST_HITS = 2
_SEPARATOR = "--"  # between two passages
# Each of these has to be exceeded, in characters, before its step is worth it.
_HEADING_SAVING = 12
_ROOT_SAVING = 80
_ROOT_LENGTH = 6
_SHARED_TEXT = 8
_NUMBER_DIGITS = 9  # at most, in a line number


@dataclass
class _File:
    """Lines in a row that start with the path of one file."""

    path: str
    lines: list[int]


def group_hits(sheet: Sheet, left: list[int], *, numbered: bool) -> None:
    """Put a search's hits under their files' names. Hits with no paths may still share lines."""
    paths = _paths(sheet, left, _HIT)
    if paths:
        _Grouper(sheet, left, paths, numbered=numbered).group(least=_LEAST_HITS)
    elif numbered:
        _share_lines(sheet, left)


def group_notes(sheet: Sheet, left: list[int]) -> None:
    """Put a working tool's `path:line:` notes under their files' names."""
    _Grouper(sheet, left, _paths(sheet, left, _NOTE), numbered=True).group(least=_LEAST_NOTES)


def _paths(sheet: Sheet, left: list[int], pattern: re.Pattern[str]) -> dict[int, str]:
    """The path that each line starts with, by line. A date or a word before a colon is no file."""
    paths = {}
    before_colon = set()
    for i in left:
        hit = None if i in sheet.rewritten else pattern.match(sheet.lines[i], 0, _PATH_CHARS)
        if hit:
            path = hit[hit.lastindex or 0]  # the group of whichever form matched
            paths[i] = path
            if hit[0].endswith(":"):
                before_colon.add(path)
    files = {path for path in set(paths.values()) if _is_file(path, has_hit=path in before_colon)}
    return {i: path for i, path in paths.items() if path in files}


def _is_file(path: str, *, has_hit: bool) -> bool:
    """Whether a line's start names a file. With only lines of context and no hit, it needs a folder and an extension.

    Claude Code prints a hit with a relative path, and the lines around it with the absolute one.
    """
    if has_hit:
        return bool(_FILE_NAME.search(path))
    _, slash, name = path.rpartition("/")
    return bool(slash and _FILE_NAME.search(name))


class _Grouper:
    """Groups the lines that are `left`. `paths` has the path of each that starts with one."""

    def __init__(self, sheet: Sheet, left: list[int], paths: dict[int, str], *, numbered: bool) -> None:
        self._sheet = sheet
        self._left = left
        self._paths = paths
        self._numbered = numbered

    def group(self, least: int) -> None:
        """Give a heading to each file that has at least so many lines, and name the folder of all files once."""
        sheet = self._sheet
        files = self._files()
        root = "" if self._has_unread_paths() else _root([file.path for file in files])
        for file in files:
            saving = (len(file.lines) - 1) * len(file.path)
            if len(file.lines) >= least and (root or saving > _HEADING_SAVING):
                self._put_under(file.path.removeprefix(root), file.lines)
            elif root:
                sheet.rewritten.update({i: sheet.lines[i].removeprefix(root) for i in file.lines})
        if root:
            first = files[0].lines[0]
            sheet.rewritten[first] = f"{markers.root(root)}\n{sheet.rewritten[first]}"

    def _files(self) -> list[_File]:
        """Each file with its lines. With numbers, a file goes on past a `--` or a pointer between its passages."""
        files: list[_File] = []
        current = None
        for i in self._left:
            if i not in self._paths or i in self._sheet.wrapped:
                parts_passages = self._numbered and self._sheet.lines[i] == _SEPARATOR
                current = current if parts_passages else None
            elif current and self._goes_on(current, i):
                current.path = max(current.path, self._paths[i], key=len)
                current.lines.append(i)
            else:
                current = _File(self._paths[i], [i])
                files.append(current)
        return files

    def _goes_on(self, file: _File, i: int) -> bool:
        """Whether line `i` belongs under the same heading as this file's lines."""
        is_next_line = file.lines[-1] == i - 1
        return _same_file(file.path, self._paths[i]) and (self._numbered or is_next_line)

    def _has_unread_paths(self) -> bool:
        """Whether a line that we don't group may start with a path, which would seem to lie under the root too."""
        first_words = (self._sheet.lines[i].partition(" ")[0] for i in self._left if i not in self._paths)
        return any("/" in word for word in first_words)

    def _put_under(self, heading: str, lines: list[int]) -> None:
        """Take the path off each of a file's lines, and put the heading above them."""
        sheet = self._sheet
        for i in lines:
            path_and_colon = len(self._paths[i]) + 1
            sheet.rewritten[i] = sheet.lines[i][path_and_colon:]
        if self._numbered:
            _share_lines(sheet, lines)
        sheet.rewritten[lines[0]] = f"{heading}:\n{sheet.rewritten[lines[0]]}"
        if self._would_seem_a_hit(lines[-1] + 1):
            last_shown = next(i for i in reversed(lines) if not sheet.gone[i])
            sheet.rewritten[last_shown] += "\n"

    def _would_seem_a_hit(self, i: int) -> bool:
        """Whether line `i`, right below a group, would be read as part of it unless a blank line parts them."""
        sheet = self._sheet
        if i == len(sheet.lines) or sheet.gone[i] or sheet.lines[i].strip() in ("", _SEPARATOR):
            return False
        stands_out = self._numbered and i in self._paths  # it starts with a path, and those above with numbers
        return not stands_out


def _same_file(one: str, other: str) -> bool:
    """Whether two paths are equal, or one is an absolute path that ends in the other."""
    short, long = sorted((one, other), key=len)
    return short == long or (long.startswith("/") and long.endswith("/" + short))


def _root(paths: list[str]) -> str:
    """The folder that holds all of them, if saying it once is worth a line."""
    folder, slash, _ = commonprefix(paths).rpartition("/")  # noqa: RUF071  (it is cut back to a whole folder)
    root = folder + slash
    saving = (len(paths) - 1) * len(root)
    return root if len(root) > _ROOT_LENGTH and saving > _ROOT_SAVING else ""


def _share_lines(sheet: Sheet, lines: list[int]) -> None:
    """Give one file's hits with the same text one line: `12,40,77:text`."""
    numbers: dict[int, int] = {}  # in the file, by the line of the output
    by_text: dict[str, list[int]] = {}
    for i in lines:
        number, _, text = sheet.rewritten.get(i, sheet.lines[i]).partition(":")
        is_hit = number.isdecimal() and len(number) <= _NUMBER_DIGITS
        if not is_hit or i + 1 in sheet.markers:
            return  # lines of context have to stay beside their hits, and a pointer below its first line
        numbers[i] = int(number)
        by_text.setdefault(text, []).append(i)
    if _order_matters(list(numbers.values())):
        return
    for text, hits in by_text.items():
        if len(hits) > 1 and len(text.strip()) > _SHARED_TEXT:
            listed = ",".join(str(numbers[i]) for i in hits)
            sheet.join(hits, f"{listed}:{text}", _SAME_HIT)


def _order_matters(line_numbers: list[int]) -> bool:
    """Whether hits with these numbers are of several files, or mostly one passage that has to be read in order."""
    steps = [below - above for above, below in pairwise(line_numbers)]
    starts_again = any(step < 1 for step in steps)
    return starts_again or steps.count(1) > len(line_numbers) / 2
