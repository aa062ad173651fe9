"""Listings of files, with each folder and each usual column said once."""

from __future__ import annotations

import re
from collections import Counter
from itertools import takewhile

from tersely.output.command import Command
from tersely.output.sheet import Sheet, Verdict

_LONG_ROW = (
    r"([-dlcbps][-rwxsStT]{9}[.+@]?) +(\d+) +(\S+ +\S+) +(\d[\d.,]*[KMGT]?) "
    r"(\w{3} [ \d]\d|\d{4}-\d\d-\d\d) +([\d:]{4,5}) (.+)"
)
_NAME = r"[\w./@+=%~-]+"
_JOINED = Verdict("layout", "joined to the line before")
_ROW_NAMES, _MAX_DEPTH = 60, 40


class _Folder:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.folders: dict[str, _Folder] = {}
        self._content = ""

    def add(self, path: str) -> None:
        folder = self
        *parents, name = path.split("/", _MAX_DEPTH)
        for parent in parents:
            folder = folder.folders.get(parent) or folder.folders.setdefault(parent, _Folder())
        folder.names.append(name or "./")

    def rows(self, path: str, depth: int) -> list[str]:
        """A line for this folder's names, and its folders indented under it."""
        if len(self.folders) == 1 and not self.names:
            ((name, only),) = self.folders.items()
            return only.rows(f"{path}{name}/", depth)
        if path and not self.folders and len(self.names) == 1:
            return [" " * depth + path + self.names[0].removeprefix("./")]
        lead = " " * depth + (path and path + ": ")
        rows = [lead + " ".join(self.names[n : n + _ROW_NAMES]) for n in range(0, len(self.names), _ROW_NAMES)]
        if path and not rows:
            rows = [lead.removesuffix(": ")]
        for names, sub in self._alike():
            rows += sub.rows(f"{{{','.join(names)}}}/" if names[1:] else f"{names[0]}/", depth + bool(path))
        return rows

    def _alike(self) -> list[tuple[list[str], _Folder]]:
        """Folders with the same content share a row, in the shell's notation: `{de,fr}/: messages.po`."""
        if len(self.folders) == 1:
            return [([name], sub) for name, sub in self.folders.items()]
        groups: dict[str, tuple[list[str], _Folder]] = {}
        for name, sub in self.folders.items():
            groups.setdefault(sub.content(), ([], sub))[0].append(name)
        return list(groups.values())

    def content(self) -> str:
        """Equal for folders that hold the same. No name has a space or a bracket in it."""
        if not self._content:
            below = "".join([f" {name}{sub.content()}" for name, sub in self.folders.items()])
            self._content = f"({' '.join(self.names)}{below})"
        return self._content


def paths(sheet: Sheet, left: list[int], command: Command) -> None:
    """Paths as a tree; if their order means something, only neighbours are joined. Names with spaces stay apart."""
    lines, is_name = sheet.lines, re.compile(_NAME).fullmatch
    folders = {i: lines[i].rpartition("/")[0] for i in left if is_name(lines[i])}
    # A bare word between the lists of several commands may be a label, so it ends a tree.
    groups = folders if command.sorts else {i: "/" * bool(folder and command.several) for i, folder in folders.items()}
    for _, run in sheet.runs(left, groups):
        if len(run) > (1 if "/" in lines[run[0]] else 3):
            root = _Folder()
            for i in run:
                root.add(lines[i])
            sheet.rewritten[run[0]] = "\n".join(root.rows("", 0))
            sheet.drop(run[0] + 1, run[-1] + 1, _JOINED)


def recursive(sheet: Sheet, left: list[int]) -> None:
    """`ls -R`, as the same tree. It stays as it is from the first line that is neither a heading nor a plain name."""
    lines, is_name = sheet.lines, re.compile(_NAME).fullmatch
    plain = list(takewhile(lambda i: not lines[i] or is_name(lines[i].removesuffix(":")), left))
    if len(plain) < 8 or not lines[plain[0]].endswith(":") or plain[-1] - plain[0] >= len(plain):
        return
    if len(plain) < len(left):  # the last folder may go on below
        del plain[max(n for n, i in enumerate(plain) if lines[i].endswith(":")) :]
    headings = {lines[i][:-1].rstrip("/") for i in plain if lines[i].endswith(":")}
    root, folder = _Folder(), ""
    for i, following in zip(plain, [*plain[1:], None], strict=False):
        if lines[i].endswith(":"):
            folder = lines[i][:-1].rstrip("/")
            if following is None or not lines[following]:
                root.add(folder + "/")
        elif lines[i] and f"{folder}/{lines[i].rstrip('/')}" not in headings:
            root.add(f"{folder}/{lines[i]}")
    if plain:
        sheet.rewritten[plain[0]] = "\n".join(root.rows("", 0))
        sheet.drop(plain[0] + 1, plain[-1] + 1, _JOINED)


def columns(sheet: Sheet, left: list[int]) -> None:
    """The padding between the columns that `ls` prints to a terminal."""
    is_row = re.compile(rf"{_NAME}(?:[ \t]{{2,}}{_NAME})+").fullmatch
    rows = [i for i in left if is_row(sheet.lines[i])]
    if len(rows) > max(1, len(left) // 2):  # or else these are names with spaces in them
        sheet.rewritten.update({i: " ".join(sheet.lines[i].split()) for i in rows})


def long_listing(sheet: Sheet, left: list[int]) -> None:
    """`ls -l` with the usual values stated once. A folder ends in a slash, and has a usual mode of its own."""
    is_row = re.compile(_LONG_ROW).fullmatch
    rows = {i: row.groups() for i in left if (row := is_row(sheet.lines[i]))}
    for _, run in sheet.runs(left, dict.fromkeys(rows, "")):
        cells = {i: _cells(rows[i]) for i in run}
        counts = Counter(cell for i in run for cell in cells[i] if cell[0])
        usual = {column: value for (column, value), count in counts.most_common()[::-1] if count > 1}
        if sum((counts[cell] - 1) * len(cell[1]) for cell in usual.items()) < 40:
            usual = {}
        day = usual.get("date", "").rpartition(" ")[0]
        for i in run:
            shown = [value for column, value in cells[i] if usual.get(column) != value]
            if day and len(shown) > 1 and shown[-2].startswith(day + " ") and ":" in shown[-2]:
                shown[-2] = shown[-2].removeprefix(day + " ")
            sheet.rewritten[i] = " ".join(shown)
        if usual:
            heading = " ".join(usual[column] for column in ("file", "owner", "date") if column in usual)
            heading += f"; folders/ {usual['folder']}" if "folder" in usual else ""
            sheet.rewritten[run[0]] = f"[unless shown: {heading.removeprefix('; ')}]\n{sheet.rewritten[run[0]]}"


def _cells(row: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each value, with the column that it may be usual for."""
    mode, links, owner, size, day, time, name = row
    common = ("owner", " ".join(owner.split())), ("date", " ".join([*day.split(), time]))
    if mode[0] == "d":
        return [("folder", f"{mode} {links} {size}"), *common, ("", name.rstrip("/") + "/")]
    return [("file", f"{mode} {links}"), common[0], ("", size), common[1], ("", name)]
