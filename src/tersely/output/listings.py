"""Lists of paths as a tree, with each folder said once."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import pairwise, takewhile

from tersely.output.sheet import Sheet, Step, Verdict

_NAME = re.compile(r"[\w./@+=%~-]+")
_COLUMNS = re.compile(rf"{_NAME.pattern}(?:[ \t]{{2,}}{_NAME.pattern})+")
_JOINED = Verdict(Step.LAYOUT, "joined to the line before")
_ROW_NAMES = 60
_MAX_DEPTH = 40
_ITSELF = "./"  # a folder's entry for its own line
# The fewest lines that are worth a tree.
_LEAST_PATHS = 2
_LEAST_BARE_NAMES = 4
_LEAST_RECURSIVE = 8


class _Folder:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.folders: dict[str, _Folder] = {}

    def add(self, path: str) -> None:
        """Enter a path below this folder, making the folders on its way."""
        folder = self
        *parents, name = path.split("/", _MAX_DEPTH)
        for parent in parents:
            if parent not in folder.folders:
                folder.folders[parent] = _Folder()
            folder = folder.folders[parent]
        folder.names.append(name or _ITSELF)

    def rows(self, path: str = "", indent: str = "") -> list[str]:
        """The tree's lines: this folder's names after its `path`, then its folders, indented. The root has no path."""
        if len(self.folders) == 1 and not self.names:
            name, only = next(iter(self.folders.items()))
            return only.rows(f"{path}{name}/", indent)
        if path and not self.folders and len(self.names) == 1:
            return [indent + path + self.names[0].removeprefix(_ITSELF)]
        rows = self._own_rows(path, indent)
        deeper = indent + " " if path else indent
        for names in self._alike():
            shared = names[0] if len(names) == 1 else "{" + ",".join(names) + "}"
            rows += self.folders[names[0]].rows(f"{shared}/", deeper)
        return rows

    def _own_rows(self, path: str, indent: str) -> list[str]:
        """The lines that list this folder's own names, or only its path if it has none."""
        if not self.names:
            return [indent + path] if path else []
        heading = f"{indent}{path}: " if path else indent
        starts = range(0, len(self.names), _ROW_NAMES)
        return [heading + " ".join(self.names[start : start + _ROW_NAMES]) for start in starts]

    def _alike(self) -> list[list[str]]:
        """The names of its folders, grouped by equal content. A group shares a row: `{de,fr}/: messages.po`."""
        if len(self.folders) == 1:
            return [list(self.folders)]
        groups: dict[str, list[str]] = {}
        for name, folder in self.folders.items():
            groups.setdefault(folder.content, []).append(name)
        return list(groups.values())

    @cached_property
    def content(self) -> str:
        """A text that is equal only for folders that hold the same, as no name has a space or a bracket in it."""
        below = "".join([f" {name}{folder.content}" for name, folder in self.folders.items()])
        return f"({' '.join(self.names)}{below})"


def paths(sheet: Sheet, left: list[int], *, keeps_order: bool, labelled: bool) -> None:
    """Rewrite runs of paths as trees. Names with spaces stay apart.

    With `keeps_order`, only neighbours in one folder are joined. In `labelled` output, a bare word ends a tree.
    """
    lines = sheet.lines
    group_of = {i: lines[i].rpartition("/")[0] for i in left if _NAME.fullmatch(lines[i])}
    if not keeps_order:
        group_of = {i: "path" if folder and labelled else "" for i, folder in group_of.items()}
    for _, run in sheet.runs(left, group_of):
        least = _LEAST_PATHS if "/" in lines[run[0]] else _LEAST_BARE_NAMES
        if len(run) >= least:
            _join_as_tree(sheet, run, [lines[i] for i in run])


def recursive(sheet: Sheet, left: list[int]) -> None:
    """Rewrite `ls -R` as a tree, up to the first line that is neither a heading nor a plain name."""
    lines = sheet.lines
    listing = list(takewhile(lambda i: _is_name_or_heading(lines[i]), left))
    if len(listing) < _LEAST_RECURSIVE or not lines[listing[0]].endswith(":"):
        return
    has_gap = listing[-1] - listing[0] >= len(listing)
    if has_gap:
        return
    if len(listing) < len(left):  # the last folder may go on below, so it stays as it is
        last_heading = max(i for i in listing if lines[i].endswith(":"))
        listing = [i for i in listing if i < last_heading]
    if listing:
        _join_as_tree(sheet, listing, _full_paths([lines[i] for i in listing]))


def _is_name_or_heading(line: str) -> bool:
    """Whether a line can be part of `ls -R`: a plain name, one with a colon, or empty."""
    return not line or bool(_NAME.fullmatch(line.removesuffix(":")))


def _full_paths(listing: list[str]) -> list[str]:
    """The path of each file and each empty folder in the lines of `ls -R`."""
    folders = {line.removesuffix(":").rstrip("/") for line in listing if line.endswith(":")}
    found = []
    folder = ""
    for line, below in pairwise([*listing, ""]):
        if line.endswith(":"):
            folder = line.removesuffix(":").rstrip("/")
            if not below:
                found.append(folder + "/")
        elif line and f"{folder}/{line.rstrip('/')}" not in folders:
            found.append(f"{folder}/{line}")
    return found


def _join_as_tree(sheet: Sheet, numbers: list[int], paths: list[str]) -> None:
    """Print the tree of these paths in place of these lines."""
    root = _Folder()
    for path in paths:
        root.add(path)
    sheet.join(numbers, "\n".join(root.rows()), _JOINED)


def columns(sheet: Sheet, left: list[int]) -> None:
    """Drop the padding between the columns that `ls` prints to a terminal."""
    rows = [i for i in left if _COLUMNS.fullmatch(sheet.lines[i])]
    are_most_lines = len(rows) > len(left) // 2
    if len(rows) > 1 and are_most_lines:  # or else these are names with spaces in them
        sheet.rewritten.update({i: " ".join(sheet.lines[i].split()) for i in rows})
