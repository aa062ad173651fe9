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
_MIN_NOTES = 5
_MIN_HITS = 2
_SEPARATOR = "--"  # between two passages
# Each of these has to be exceeded, in characters, before its step is worth it.
_HEADING_SAVING = 12
_ROOT_SAVING = 80
_ROOT_LENGTH = 6
_SHARED_TEXT = 8
_MAX_NUMBER_DIGITS = 9  # in a line number


@dataclass
class _FileHits:
    """Neighbouring lines of the output that start with the path of one file."""

    path: str
    lines: list[int]  # indexes in the sheet


def group_hits(sheet: Sheet, candidates: list[int], *, numbered: bool) -> None:
    """Rewrite a search's hits so that each file's path is printed once, as a heading.

    `candidates` are the indexes of the lines that may change, and `numbered` says that hits have line numbers.
    """
    paths = _path_by_line(sheet, candidates, _HIT)
    if paths:
        _Grouper(sheet, candidates, paths, numbered=numbered).group(min_lines=_MIN_HITS)
    elif numbered:  # a search in one file prints no paths
        _merge_equal_hits(sheet, candidates)


def group_notes(sheet: Sheet, candidates: list[int]) -> None:
    """Rewrite a compiler's or linter's `path:line:` notes so that each file's path is printed once, as a heading."""
    paths = _path_by_line(sheet, candidates, _NOTE)
    _Grouper(sheet, candidates, paths, numbered=True).group(min_lines=_MIN_NOTES)


def _path_by_line(sheet: Sheet, candidates: list[int], pattern: re.Pattern[str]) -> dict[int, str]:
    """Map the index of each line that starts with a file's path to that path."""
    paths = {}
    paths_with_hits = set()
    for i in candidates:
        if i in sheet.rewritten:
            continue
        found = pattern.match(sheet.lines[i], 0, _PATH_CHARS)
        if not found:
            continue
        path = found[0][:-1]  # without the `:` of a hit, or the `-` of a line of context
        paths[i] = path
        if found[0].endswith(":"):
            paths_with_hits.add(path)
    # The pattern also matches a date or a word before a colon.
    files = {path for path in set(paths.values()) if _is_file(path, has_hit=path in paths_with_hits)}
    return {i: path for i, path in paths.items() if path in files}


def _is_file(path: str, *, has_hit: bool) -> bool:
    """Return whether the text at the start of a line looks like a file's path.

    If it starts a hit, a folder or an extension is enough. If it starts only lines of context, it needs both. That case
    arises because Claude Code prints a hit with a relative path, and the lines around it with the absolute one.
    """
    if has_hit:
        return bool(_FILE_NAME.search(path))
    _, slash, name = path.rpartition("/")
    return bool(slash and _FILE_NAME.search(name))


class _Grouper:
    """Puts lines under headings by file. `paths` maps each of the `candidates` that starts with a path to it."""

    def __init__(self, sheet: Sheet, candidates: list[int], paths: dict[int, str], *, numbered: bool) -> None:
        self._sheet = sheet
        self._candidates = candidates
        self._paths = paths
        self._numbered = numbered

    def group(self, min_lines: int) -> None:
        """Give a heading to each file that has at least `min_lines` lines, and state the files' common folder once."""
        sheet = self._sheet
        files = self._split_by_file()
        # A path that we leave as it is would seem to lie in the common folder too.
        folder = "" if self._has_unrecognised_paths() else _common_folder([file.path for file in files])
        for file in files:
            chars_saved = (len(file.lines) - 1) * len(file.path)
            is_worth_heading = bool(folder) or chars_saved > _HEADING_SAVING
            if len(file.lines) >= min_lines and is_worth_heading:
                self._put_under_heading(file.path.removeprefix(folder), file.lines)
            elif folder:
                for i in file.lines:
                    sheet.rewritten[i] = sheet.lines[i].removeprefix(folder)
        if folder:
            first_line = files[0].lines[0]
            sheet.rewritten[first_line] = f"{markers.root(folder)}\n{sheet.rewritten[first_line]}"

    def _split_by_file(self) -> list[_FileHits]:
        """Split the lines that start with a path into runs, each of one file."""
        files: list[_FileHits] = []
        current = None
        for i in self._candidates:
            starts_with_path = i in self._paths and i not in self._sheet.wrapped
            if not starts_with_path:
                is_between_passages = self._numbered and self._sheet.lines[i] == _SEPARATOR
                if not is_between_passages:  # any other line ends the run
                    current = None
            elif current and self._continues(current, i):
                current.path = max(current.path, self._paths[i], key=len)  # prefer the absolute path
                current.lines.append(i)
            else:
                current = _FileHits(self._paths[i], [i])
                files.append(current)
        return files

    def _continues(self, file: _FileHits, i: int) -> bool:
        """Return whether line `i` belongs under `file`'s heading. Only numbered hits may follow a gap."""
        is_next_line = file.lines[-1] == i - 1
        return _is_same_file(file.path, self._paths[i]) and (self._numbered or is_next_line)

    def _has_unrecognised_paths(self) -> bool:
        """Return whether a line in which we found no path has a slash in its first word."""
        first_words = (self._sheet.lines[i].partition(" ")[0] for i in self._candidates if i not in self._paths)
        return any("/" in word for word in first_words)

    def _put_under_heading(self, heading: str, lines: list[int]) -> None:
        """Remove the path from each of one file's lines, and put the heading above them."""
        sheet = self._sheet
        for i in lines:
            prefix_length = len(self._paths[i]) + len(":")
            sheet.rewritten[i] = sheet.lines[i][prefix_length:]
        if self._numbered:
            _merge_equal_hits(sheet, lines)
        first_line = lines[0]
        sheet.rewritten[first_line] = f"{heading}:\n{sheet.rewritten[first_line]}"
        if self._needs_blank_line_before(lines[-1] + 1):
            last_shown = max(i for i in lines if not sheet.removed[i])  # the merge may have removed later ones
            sheet.rewritten[last_shown] += "\n"

    def _needs_blank_line_before(self, i: int) -> bool:
        """Return whether line `i`, right below a file's hits, would be mistaken for one more of them."""
        sheet = self._sheet
        is_shown = i < len(sheet.lines) and not sheet.removed[i]
        if not is_shown or sheet.lines[i].strip() in ("", _SEPARATOR):
            return False
        looks_different = self._numbered and i in self._paths  # it starts with a path, and the hits with numbers
        return not looks_different


def _is_same_file(one: str, other: str) -> bool:
    """Return whether two paths are equal, or one is an absolute path that ends in the other."""
    short, long = sorted((one, other), key=len)
    return short == long or (long.startswith("/") and long.endswith("/" + short))


def _common_folder(paths: list[str]) -> str:
    """Return the folder that holds all the paths, with its last slash, or "" if naming it once saves too little."""
    parent, slash, _ = commonprefix(paths).rpartition("/")  # noqa: RUF071  (it is cut back to a whole folder)
    folder = parent + slash
    chars_saved = (len(paths) - 1) * len(folder)
    return folder if len(folder) > _ROOT_LENGTH and chars_saved > _ROOT_SAVING else ""


def _merge_equal_hits(sheet: Sheet, lines: list[int]) -> None:
    """Merge one file's hits that have the same text: `12:text` and `40:text` become `12,40:text`."""
    file_line_numbers: dict[int, int] = {}  # by index in the sheet
    hits_by_text: dict[str, list[int]] = {}
    for i in lines:
        number, _, text = sheet.rewritten.get(i, sheet.lines[i]).partition(":")
        is_hit = number.isdecimal() and len(number) <= _MAX_NUMBER_DIGITS
        has_marker_below = i + 1 in sheet.markers
        if not is_hit or has_marker_below:
            return  # merging would move a hit away from its lines of context, or from its marker
        file_line_numbers[i] = int(number)
        hits_by_text.setdefault(text, []).append(i)
    if _order_matters(list(file_line_numbers.values())):
        return

    for text, hits in hits_by_text.items():
        if len(hits) > 1 and len(text.strip()) > _SHARED_TEXT:
            numbers = ",".join(str(file_line_numbers[i]) for i in hits)
            sheet.merge_lines(hits, f"{numbers}:{text}", _SAME_HIT)


def _order_matters(line_numbers: list[int]) -> bool:
    """Return whether hits with these line numbers have to stay in their order."""
    steps = [below - above for above, below in pairwise(line_numbers)]
    spans_several_files = any(step < 1 for step in steps)  # the numbers start again
    is_mostly_one_passage = steps.count(1) > len(line_numbers) / 2
    return spans_several_files or is_mostly_one_passage
