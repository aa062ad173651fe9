"""The folder that a host starts in, and the files as it would find them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

MOST_FOLDERS = 20_000  # that one search looks into, the nearest first
_NOT_SEARCHED = frozenset({"node_modules", "venv", "__pycache__", "site-packages"})
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\{[^{}]*\}|.", re.S)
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
            if len(queue) < MOST_FOLDERS:
                queue += [f"{folder}{name}/" for name in below if name[0] != "." and name not in _NOT_SEARCHED]
        return found

    def holding(self, *names: str) -> list[Path]:
        """The folders below the top that hold one of these names."""
        wanted = set(names)
        return [self._top / folder for folder, held in self.names.items() if folder and not wanted.isdisjoint(held)]

    def has_ending(self, ending: str) -> bool:
        """Whether some path ends in these names, as `pkg/src/a.py` does in `src/a.py`."""
        parent, _, name = ending.rpartition("/")
        candidates = self._by_last_name.get(parent.rpartition("/")[2], [])
        return any(f"/{folder}".endswith(f"/{parent}/") and name in self.names[folder] for folder in candidates)

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder in self.names:
            found.setdefault(folder[:-1].rpartition("/")[2], []).append(folder)
        return found

    def paths(self) -> Iterator[str]:
        return (folder + name for folder, names in self.names.items() for name in names)


@dataclass(frozen=True)
class Place:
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
        return [folder for folder in self.from_top if folder.is_relative_to(self.root)]

    @property
    def from_repository_or_top(self) -> list[Path]:
        return self.from_root if self.repository else self.from_top

    def named_by(self, variable: str, default: Path) -> Path:
        return self.resolve(self.env[variable], self.folder) if self.env.get(variable) else default

    def resolve(self, name: str, base: Path) -> Path:
        """A path as a user writes it: from `base`, from `~/` or from the top."""
        return Path(os.path.normpath(self.home / name[2:] if name.startswith("~/") else base / name))

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path) or path in self.planned

    def find(self, folder: Path, pattern: str) -> list[Path]:
        """The files under a folder that match a glob. Symbolic links are followed, to each folder once."""
        matches = glob_pattern(pattern).fullmatch
        deepest = MOST_FOLDERS if "**" in pattern else pattern.count("/")
        found = {path for path in self.planned if path.is_relative_to(folder)}
        seen: set[str] = set()
        queue = [folder]
        for current in queue:
            real = os.path.realpath(current)
            if real in seen or len(seen) >= MOST_FOLDERS:
                continue
            seen.add(real)
            may_descend = len(current.parts) - len(folder.parts) < deepest
            for entry in sorted(_entries(current), key=lambda entry: entry.name):
                if not os.path.isdir(entry):
                    found.add(Path(entry))
                elif may_descend and entry.name != ".git" and entry.name not in _NOT_SEARCHED:
                    queue.append(Path(entry))
        return sorted(path for path in found if matches(path.relative_to(folder).as_posix()))

    def shown(self, path: Path) -> str:
        """The shortest plain way to name a file from here."""
        if path.is_relative_to(self.root):
            return os.path.relpath(path, self.folder)
        return str("~" / path.relative_to(self.home)) if path.is_relative_to(self.home) else str(path)


def glob_pattern(glob: str) -> re.Pattern[str]:
    """A glob with `**`, `*`, `?` and `{a,b}`, as a pattern for paths with forward slashes."""

    def translate(part: str) -> str:
        if part.startswith("{") and len(part) > 1:
            return "(?:" + "|".join(glob_pattern(choice).pattern for choice in part[1:-1].split(",")) + ")"
        return _WILDCARDS.get(part) or re.escape(part)

    return re.compile("".join(map(translate, _GLOB_PART.findall(glob))))


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (OSError, ValueError):
        return []
