"""The folder that a host starts in, and the files as it would find them."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

MOST_FOLDERS = 20_000  # that one search looks into, the nearest first
_NOT_SEARCHED = frozenset({"node_modules", "venv", "__pycache__", "site-packages"})
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\{[^{}]*\}|.", re.S)  # a wildcard, a choice or one character
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Tree:
    """The names in a folder and in those below it, but for hidden and installed ones."""

    def __init__(self, top: Path) -> None:
        self._top = top

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """For each folder, as `a/b/` or empty for the top, the names in it."""
        found: dict[str, list[str]] = {}
        queue = [""]
        for folder in queue:
            entries = _entries(f"{self._top}/{folder}")
            found[folder] = [entry.name for entry in entries]
            below = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
            searched = [name for name in below if not name.startswith(".") and name not in _NOT_SEARCHED]
            if len(queue) < MOST_FOLDERS:
                queue += [f"{folder}{name}/" for name in searched]
        return found

    def holding(self, *names: str) -> list[Path]:
        """The folders below the top that hold one of these names."""
        wanted = set(names)
        return [self._top / folder for folder, held in self.names.items() if folder and not wanted.isdisjoint(held)]

    def has_ending(self, ending: str) -> bool:
        """Whether some path ends in these names, as `pkg/src/a.py` does in `src/a.py`."""
        parent, _, name = ending.rpartition("/")
        namesakes = self._by_last_name.get(posixpath.basename(parent), [])
        parents = [folder for folder in namesakes if f"/{folder}".endswith(f"/{parent}/")]
        return any(name in self.names[folder] for folder in parents)

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        """The folders by their own names: `a/b/` stands under `b`."""
        found: dict[str, list[str]] = {}
        for folder in self.names:
            found.setdefault(posixpath.basename(folder.removesuffix("/")), []).append(folder)
        return found

    def paths(self) -> Iterator[str]:
        """The path from the top of each file and folder."""
        for folder, names in self.names.items():
            for name in names:
                yield folder + name


@dataclass(frozen=True)
class Place:
    """Where a host starts: its folder and its environment."""

    folder: Path
    env: Mapping[str, str]
    tree: Tree
    planned: Mapping[Path, str] = field(default_factory=dict)  # texts to take as written, by real path

    @classmethod
    def at(cls, folder: str | os.PathLike[str], env: Mapping[str, str]) -> Place:
        real = Path(os.path.realpath(folder))
        return cls(real, env, Tree(real))

    def after(self, planned: Mapping[Path, str]) -> Place:
        """The place as it would be with these files written."""
        return replace(self, planned={Path(os.path.realpath(path)): text for path, text in planned.items()})

    @cached_property
    def home(self) -> Path:
        return Path(os.path.realpath(self.env.get("HOME") or self.env.get("USERPROFILE") or Path.home()))

    @cached_property
    def repository(self) -> Path | None:
        """The nearest folder, from this one up, that holds a git repository."""
        return next((folder for folder in reversed(self.from_top) if os.path.exists(folder / ".git")), None)

    @property
    def root(self) -> Path:
        return self.repository or self.folder

    @property
    def from_top(self) -> list[Path]:
        """Each folder from the top of the file system down to this one."""
        return [*reversed(self.folder.parents), self.folder]

    @property
    def from_root(self) -> list[Path]:
        """Each folder from the repository's root down to this one."""
        return [folder for folder in self.from_top if folder.is_relative_to(self.root)]

    @property
    def from_repository_or_top(self) -> list[Path]:
        """The folders down to this one from the repository's root, or outside a repository from the very top."""
        return self.from_root if self.repository else self.from_top

    def named_by(self, variable: str, default: Path) -> Path:
        """The path in an environment variable, or the default if that is not set."""
        return self.resolve(self.env[variable], self.folder) if self.env.get(variable) else default

    def resolve(self, name: str, base: Path) -> Path:
        """A path as a user writes it: from `base`, from `~/` or from the top."""
        path = self.home / name.removeprefix("~/") if name.startswith("~/") else base / name
        return Path(os.path.normpath(path))

    def is_file(self, path: Path) -> bool:
        """Whether the file exists or is planned."""
        return os.path.isfile(path) or path in self.planned

    def find(self, folder: Path, pattern: str) -> list[Path]:
        """The files under a folder that match a glob, planned ones included."""
        matches = glob_pattern(pattern).fullmatch
        deepest = MOST_FOLDERS if "**" in pattern else pattern.count("/")
        planned = {path for path in self.planned if path.is_relative_to(folder)}
        files = planned.union(_files_under(folder, deepest))
        return sorted(path for path in files if matches(path.relative_to(folder).as_posix()))

    def shown(self, path: Path) -> str:
        """The shortest plain way to name a file from here."""
        if path.is_relative_to(self.root):
            return os.path.relpath(path, self.folder)
        return str("~" / path.relative_to(self.home)) if path.is_relative_to(self.home) else str(path)


def glob_pattern(glob: str) -> re.Pattern[str]:
    """A glob with `**`, `*`, `?` and `{a,b}`, as a pattern for paths with forward slashes."""
    return re.compile("".join(map(_as_pattern, _GLOB_PART.findall(glob))))


def _as_pattern(part: str) -> str:
    """The pattern for one wildcard, choice or character of a glob."""
    if part.startswith("{") and part.endswith("}"):
        choices = part.strip("{}").split(",")
        return "(?:" + "|".join(glob_pattern(choice).pattern for choice in choices) + ")"
    return _WILDCARDS.get(part) or re.escape(part)


def _files_under(top: Path, deepest: int) -> Iterator[Path]:
    """The files at most `deepest` folders below the top. Symbolic links are followed, to each folder once."""
    seen: set[str] = set()
    queue = [top]
    for folder in queue:
        real = os.path.realpath(folder)
        if real in seen or len(seen) >= MOST_FOLDERS:
            continue
        seen.add(real)
        depth = len(folder.parts) - len(top.parts)
        for entry in sorted(_entries(folder), key=lambda entry: entry.name):
            is_searched = entry.name != ".git" and entry.name not in _NOT_SEARCHED
            if not os.path.isdir(entry):
                yield Path(entry)
            elif is_searched and depth < deepest:
                queue.append(Path(entry))


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, or nothing if it can't be read."""
    try:
        return list(os.scandir(folder))
    except (OSError, ValueError):
        return []
