"""Lists of paths as a tree, with each folder said once."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import pairwise, takewhile

from tersely.output.sheet import Sheet, Step, Verdict

_NAME = re.compile(r"[\w./@+=%~-]+")
_COLUMNS = re.compile(rf"{_NAME.pattern}(?:[ \t]{{2,}}{_NAME.pattern})+")
_JOINED = Verdict(Step.LAYOUT, "joined to the line before")
_NAMES_PER_ROW = 60
_MAX_DEPTH = 40
_ITSELF = "./"  # a folder's entry for its own line
# The fewest lines that are worth a tree.
_MIN_PATHS = 2
_MIN_BARE_NAMES = 4
_MIN_RECURSIVE_LINES = 8


class _FolderTree:
    """A folder, with the names that are listed directly in it, and its subfolders."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.subfolders: dict[str, _FolderTree] = {}

    def add(self, path: str) -> None:
        """Add a path such as `a/b/c.py` below this folder, creating the subfolders on its way."""
        folder = self
        *parents, name = path.split("/", _MAX_DEPTH)
        for parent in parents:
            if parent not in folder.subfolders:
                folder.subfolders[parent] = _FolderTree()
            folder = folder.subfolders[parent]
        folder.names.append(name or _ITSELF)

    def rows(self, path: str = "", indent: str = "") -> list[str]:
        """Return the tree as lines: a row like `src/: a.py b.py`, and then each subfolder's rows, indented.

        `path` is this folder's label, such as `src/`. It is empty for the root.
        """
        if len(self.subfolders) == 1 and not self.names:  # a chain of folders gets one label: `src/app/`
            [(name, subfolder)] = self.subfolders.items()
            return subfolder.rows(f"{path}{name}/", indent)
        if path and not self.subfolders and len(self.names) == 1:  # a lone file stays a plain path: `src/a.py`
            return [indent + path + self.names[0].removeprefix(_ITSELF)]

        rows = self._own_rows(path, indent)
        subfolder_indent = indent + " " if path else indent
        for names in self._subfolders_by_content():  # those with equal content share their rows: `{de,fr}/`
            label = names[0] if len(names) == 1 else "{" + ",".join(names) + "}"
            rows += self.subfolders[names[0]].rows(f"{label}/", subfolder_indent)
        return rows

    def _own_rows(self, path: str, indent: str) -> list[str]:
        """Return the rows like `src/: a.py b.py` for this folder's own names, or its bare path if none."""
        if not self.names:
            return [indent + path] if path else []
        heading = f"{indent}{path}: " if path else indent
        starts = range(0, len(self.names), _NAMES_PER_ROW)
        return [heading + " ".join(self.names[start : start + _NAMES_PER_ROW]) for start in starts]

    def _subfolders_by_content(self) -> list[list[str]]:
        """Return the subfolders' names, in groups that have equal content."""
        if len(self.subfolders) == 1:  # there is nothing to compare, so spare the fingerprint
            return [list(self.subfolders)]
        groups: dict[str, list[str]] = {}
        for name, subfolder in self.subfolders.items():
            groups.setdefault(subfolder.fingerprint, []).append(name)
        return list(groups.values())

    @cached_property
    def fingerprint(self) -> str:
        """Return a text like `(a.py b.py lib(c.py))`, which is equal only for folders with the same content."""
        # This is unambiguous, since no name has a space or a bracket in it.
        subfolders = "".join([f" {name}{subfolder.fingerprint}" for name, subfolder in self.subfolders.items()])
        return f"({' '.join(self.names)}{subfolders})"


def join_paths_as_trees(sheet: Sheet, candidates: list[int], *, keeps_order: bool, labelled: bool) -> None:
    """Rewrite each run of paths among the `candidates` as a tree. Lines with spaces stay as they are.

    `keeps_order` says that the order of the lines matters. `labelled` says that a bare word may be another command's
    output, such as an `echo`, and not a file.
    """
    lines = sheet.lines
    group_by_line = {}  # neighbouring lines in the same group become one tree
    for i in candidates:
        if not _NAME.fullmatch(lines[i]):
            continue
        folder, _, _ = lines[i].rpartition("/")
        if keeps_order:
            group_by_line[i] = folder
        elif labelled and not folder:
            group_by_line[i] = "bare words"
        else:
            group_by_line[i] = "paths"

    for _, run in sheet.runs(candidates, group_by_line):
        min_lines = _MIN_PATHS if "/" in lines[run[0]] else _MIN_BARE_NAMES
        if len(run) >= min_lines:
            _join_as_tree(sheet, run, [lines[i] for i in run])


def join_recursive_listing(sheet: Sheet, candidates: list[int]) -> None:
    """Rewrite the output of `ls -R` as a tree, up to the first line that is neither a `folder:` heading nor a name."""
    lines = sheet.lines
    listing = list(takewhile(lambda i: _is_name_or_heading(lines[i]), candidates))
    if len(listing) < _MIN_RECURSIVE_LINES or not _is_heading(lines[listing[0]]):
        return
    lines_spanned = listing[-1] - listing[0] + 1
    if lines_spanned > len(listing):  # an earlier step has changed some of the lines in between
        return
    if len(listing) < len(candidates):  # the last folder may go on below, so it stays as it is
        last_heading = max(i for i in listing if _is_heading(lines[i]))
        listing = [i for i in listing if i < last_heading]
    if listing:
        _join_as_tree(sheet, listing, _full_paths([lines[i] for i in listing]))


def _is_heading(line: str) -> bool:
    """Return whether a line of `ls -R` opens a folder, as `./src:` does."""
    return line.endswith(":")


def _is_name_or_heading(line: str) -> bool:
    """Return whether a line can be part of `ls -R`: a plain name, a `folder:` heading, or empty."""
    return not line or bool(_NAME.fullmatch(line.removesuffix(":")))


def _full_paths(listing: list[str]) -> list[str]:
    """Return the path of each file and empty folder in the output of `ls -R`: `src:` and `a.py` give `src/a.py`."""
    folders = {line.removesuffix(":").rstrip("/") for line in listing if _is_heading(line)}
    full_paths = []
    folder = ""
    for line, next_line in pairwise([*listing, ""]):
        if _is_heading(line):
            folder = line.removesuffix(":").rstrip("/")
            if not next_line:  # the folder is empty
                full_paths.append(folder + "/")
        elif line:
            path = f"{folder}/{line}"
            has_own_heading = f"{folder}/{line.rstrip('/')}" in folders
            if not has_own_heading:
                full_paths.append(path)
    return full_paths


def _join_as_tree(sheet: Sheet, indexes: list[int], paths: list[str]) -> None:
    """Replace the sheet's lines at `indexes` by a tree of these paths."""
    root = _FolderTree()
    for path in paths:
        root.add(path)
    sheet.merge_lines(indexes, "\n".join(root.rows()), _JOINED)


def unpad_columns(sheet: Sheet, candidates: list[int]) -> None:
    """Drop the padding between the columns that `ls` prints to a terminal."""
    rows = [i for i in candidates if _COLUMNS.fullmatch(sheet.lines[i])]
    most_lines_have_columns = len(rows) > len(candidates) // 2
    if len(rows) > 1 and most_lines_have_columns:  # a few such lines would be names with spaces in them
        for i in rows:
            sheet.rewritten[i] = " ".join(sheet.lines[i].split())
