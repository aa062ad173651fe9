"""Lists of paths as a tree, with each folder said once."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import takewhile

from tersely.output.sheet import Sheet, Step, Verdict

_NAME = re.compile(r"[\w./@+=%~-]+")
_COLUMNS = re.compile(rf"{_NAME.pattern}(?:[ \t]{{2,}}{_NAME.pattern})+")
_JOINED = Verdict(Step.LAYOUT, "joined to the line before")
_ROW_NAMES = 60
_MAX_DEPTH = 40


class _Folder:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.folders: dict[str, _Folder] = {}

    def add(self, path: str) -> None:
        folder = self
        *parents, name = path.split("/", _MAX_DEPTH)
        for parent in parents:
            if parent not in folder.folders:
                folder.folders[parent] = _Folder()
            folder = folder.folders[parent]
        folder.names.append(name or "./")

    def rows(self, path: str = "", indent: str = "") -> list[str]:
        """A line for this folder's names, and its folders indented under it."""
        if len(self.folders) == 1 and not self.names:
            ((name, only),) = self.folders.items()
            return only.rows(f"{path}{name}/", indent)
        if path and not self.folders and len(self.names) == 1:
            return [indent + path + self.names[0].removeprefix("./")]
        heading = f"{indent}{path}: " if path else indent
        rows = [heading + " ".join(self.names[n : n + _ROW_NAMES]) for n in range(0, len(self.names), _ROW_NAMES)]
        if path and not rows:
            rows = [indent + path]
        for names in self._alike():
            shared = names[0] if len(names) == 1 else f"{{{','.join(names)}}}"
            rows += self.folders[names[0]].rows(f"{shared}/", indent + " " if path else indent)
        return rows

    def _alike(self) -> list[list[str]]:
        """Folders with the same content share a row, in the shell's notation: `{de,fr}/: messages.po`."""
        if len(self.folders) == 1:
            return [list(self.folders)]
        groups: dict[str, list[str]] = {}
        for name, folder in self.folders.items():
            groups.setdefault(folder.content, []).append(name)
        return list(groups.values())

    @cached_property
    def content(self) -> str:
        """Equal for folders that hold the same. No name has a space or a bracket in it."""
        below = "".join([f" {name}{folder.content}" for name, folder in self.folders.items()])
        return f"({' '.join(self.names)}{below})"


def paths(sheet: Sheet, left: list[int], *, keeps_order: bool, labelled: bool) -> None:
    """Rewrite runs of paths as trees. Names with spaces stay apart.

    With `keeps_order`, only neighbours in one folder are joined. In `labelled` output, a bare word ends a tree.
    """
    lines = sheet.lines
    groups = {i: lines[i].rpartition("/")[0] for i in left if _NAME.fullmatch(lines[i])}
    if not keeps_order:
        groups = {i: "path" if folder and labelled else "" for i, folder in groups.items()}
    for _, run in sheet.runs(left, groups):
        if len(run) > (1 if "/" in lines[run[0]] else 3):
            root = _Folder()
            for i in run:
                root.add(lines[i])
            sheet.join(run, "\n".join(root.rows()), _JOINED)


def recursive(sheet: Sheet, left: list[int]) -> None:
    """Rewrite `ls -R` as the same tree, up to the first line that is neither a heading nor a plain name."""
    lines = sheet.lines
    plain = list(takewhile(lambda i: not lines[i] or _NAME.fullmatch(lines[i].removesuffix(":")), left))
    if len(plain) < 8 or not lines[plain[0]].endswith(":") or plain[-1] - plain[0] >= len(plain):
        return
    if len(plain) < len(left):  # the last folder may go on below
        del plain[max(n for n, i in enumerate(plain) if lines[i].endswith(":")) :]
    texts = [lines[i] for i in plain]
    headings = {text[:-1].rstrip("/") for text in texts if text.endswith(":")}
    root = _Folder()
    folder = ""
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if text.endswith(":"):
            folder = text[:-1].rstrip("/")
            if not following:
                root.add(folder + "/")
        elif text and f"{folder}/{text.rstrip('/')}" not in headings:
            root.add(f"{folder}/{text}")
    if plain:
        sheet.join(plain, "\n".join(root.rows()), _JOINED)


def columns(sheet: Sheet, left: list[int]) -> None:
    """Drop the padding between the columns that `ls` prints to a terminal."""
    rows = [i for i in left if _COLUMNS.fullmatch(sheet.lines[i])]
    if len(rows) > max(1, len(left) // 2):  # or else these are names with spaces in them
        sheet.rewritten.update({i: " ".join(sheet.lines[i].split()) for i in rows})
