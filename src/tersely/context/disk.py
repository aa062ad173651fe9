"""The folder that a host starts in, and the files as it would find them."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

MOST_FOLDERS = 20_000  # that one search looks into, the nearest first
_ANY_DEPTH = MOST_FOLDERS  # no search can get deeper than this
_TOP = ""  # the key of the top folder in a Tree
_NOT_SEARCHED = frozenset({"node_modules", "venv", "__pycache__", "site-packages"})
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\{[^{}]*\}|.", re.S)  # a wildcard, a choice or one character
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Tree:
    """A cached listing of a folder and its subfolders. Hidden folders and installed packages are not entered."""

    def __init__(self, top: Path) -> None:
        self._top = top

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The names of the entries in each folder, in breadth-first order. A key is `a/b/`, or empty for the top."""
        names_by_folder: dict[str, list[str]] = {}
        queue = [_TOP]
        for folder in queue:  # the queue grows as subfolders are found
            entries = _list_folder(f"{self._top}/{folder}")
            names_by_folder[folder] = [entry.name for entry in entries]
            subfolders = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
            to_search = [name for name in subfolders if not name.startswith(".") and name not in _NOT_SEARCHED]
            if len(queue) < MOST_FOLDERS:
                queue += [f"{folder}{name}/" for name in to_search]
        return names_by_folder

    def is_folder(self, path: str) -> bool:
        """Return whether this path, relative to the top, is one of the listed folders."""
        return f"{path}/" in self.names

    def folders_containing(self, *names: str) -> list[Path]:
        """Return the subfolders, at any depth, that contain an entry with one of these names."""
        wanted = set(names)
        matching = [folder for folder, entries in self.names.items() if wanted.intersection(entries)]
        return [self._top / folder for folder in matching if folder != _TOP]

    def has_path_ending_in(self, ending: str) -> bool:
        """Return whether some path ends with these components, as `pkg/src/a.py` ends with `src/a.py`."""
        parent, _, name = ending.rpartition("/")
        candidates = self._folders_by_name.get(posixpath.basename(parent), [])  # faster than trying every folder
        parents = [folder for folder in candidates if f"/{folder}".endswith(f"/{parent}/")]
        return any(name in self.names[folder] for folder in parents)

    @cached_property
    def _folders_by_name(self) -> dict[str, list[str]]:
        """The folders grouped by their last component, as in `{"b": ["a/b/", "c/b/"]}`."""
        groups: dict[str, list[str]] = {}
        for folder in self.names:
            name = posixpath.basename(folder.removesuffix("/"))
            groups.setdefault(name, []).append(folder)
        return groups

    def paths(self) -> Iterator[str]:
        """Yield the path of each file and folder, relative to the top."""
        for folder, names in self.names.items():
            for name in names:
                yield folder + name


@dataclass(frozen=True)
class Workspace:
    """The folder and environment that a host starts in, and the files that it would find there."""

    folder: Path
    env: Mapping[str, str]
    tree: Tree
    planned: Mapping[Path, str] = field(default_factory=dict)  # texts to treat as already written, by real path
    is_hidden: Callable[[Path], bool] = lambda _path: False  # picks files to treat as missing

    @classmethod
    def at(cls, folder: str | os.PathLike[str], env: Mapping[str, str]) -> Workspace:
        """Create one for a host that starts in this folder with these environment variables."""
        real = Path(os.path.realpath(folder))
        return cls(real, env, Tree(real))

    def with_planned(self, planned: Mapping[Path, str]) -> Workspace:
        """Return a copy in which these files appear to have these texts. Nothing is written."""
        return replace(self, planned={Path(os.path.realpath(path)): text for path, text in planned.items()})

    @cached_property
    def home(self) -> Path:
        return Path(os.path.realpath(self.env.get("HOME") or self.env.get("USERPROFILE") or Path.home()))

    @cached_property
    def repository(self) -> Path | None:
        """The root of the git repository that this folder is in, or None."""
        return repository_of(self.folder)

    @property
    def root(self) -> Path:
        """The repository's root, or outside a repository this folder."""
        return self.repository or self.folder

    @property
    def folders_from_top(self) -> list[Path]:
        """Each folder from the top of the file system down to this one."""
        return [*reversed(self.folder.parents), self.folder]

    @property
    def folders_from_root(self) -> list[Path]:
        """Each folder from the repository's root down to this one."""
        return [folder for folder in self.folders_from_top if folder.is_relative_to(self.root)]

    @property
    def folders_from_repository_or_top(self) -> list[Path]:
        """The folders down to this one from the repository's root, or outside a repository from the very top."""
        return self.folders_from_root if self.repository else self.folders_from_top

    def path_from_env(self, variable: str, default: Path) -> Path:
        """Return the path in an environment variable, or the default if the variable is unset or empty."""
        return self.resolve(self.env[variable], self.folder) if self.env.get(variable) else default

    def resolve(self, name: str, base: Path) -> Path:
        """Resolve a path that a user wrote: absolute, starting with `~/`, or relative to `base`."""
        path = self.home / name.removeprefix("~/") if name.startswith("~/") else base / name
        return Path(os.path.normpath(path))

    def is_file(self, path: Path) -> bool:
        """Return whether the file exists or is planned."""
        return (os.path.isfile(path) or path in self.planned) and not self.is_hidden(path)

    def find(self, folder: Path, glob: str) -> list[Path]:
        """Return the files under a folder that match a glob, including planned ones."""
        max_depth = _ANY_DEPTH if "**" in glob else glob.count("/")
        files = set(_files_under(folder, max_depth))
        files.update(self._planned_under(folder))
        pattern = glob_pattern(glob)
        return sorted(path for path in files if pattern.fullmatch(path.relative_to(folder).as_posix()))

    def _planned_under(self, folder: Path) -> list[Path]:
        """Return the planned files under the folder, by their paths through it. The folder may be behind a link."""
        real = Path(os.path.realpath(folder))
        return [folder / path.relative_to(real) for path in self.planned if path.is_relative_to(real)]

    def display_path(self, path: Path) -> str:
        """Format a path for the user: relative if it is in the project, with `~` if in the home folder, or in full."""
        if path.is_relative_to(self.root):
            return os.path.relpath(path, self.folder)
        return self.path_from_home(path)

    def path_from_home(self, path: Path) -> str:
        """Format a path so that it holds in any folder: with `~` if it is in the home folder, or in full."""
        if path.is_relative_to(self.home):
            return str("~" / path.relative_to(self.home))
        return str(path)


def repository_of(folder: Path) -> Path | None:
    """Return the root of the git repository that the folder is in, or None."""
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):
            return candidate
    return None


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Compile a glob with `**`, `*`, `?` and `{a,b}` into a regular expression for paths with forward slashes."""
    return re.compile("".join(map(_part_to_regex, _GLOB_PART.findall(glob))))


def _part_to_regex(part: str) -> str:
    """Translate one wildcard, `{a,b}` choice or plain character of a glob into a regular expression."""
    if part.startswith("{") and part.endswith("}"):
        choices = part.strip("{}").split(",")
        return "(?:" + "|".join(glob_pattern(choice).pattern for choice in choices) + ")"
    return _WILDCARDS.get(part) or re.escape(part)


def _files_under(top: Path, max_depth: int) -> Iterator[Path]:
    """Yield the files at most `max_depth` folders below the top. Symbolic links are followed, but not in circles."""
    seen: set[str] = set()
    queue = [top]
    for folder in queue:  # the queue grows as subfolders are found
        real = os.path.realpath(folder)
        if real in seen or len(seen) >= MOST_FOLDERS:
            continue
        seen.add(real)
        depth = len(folder.parts) - len(top.parts)
        for entry in sorted(_list_folder(folder), key=lambda entry: entry.name):
            is_searched = entry.name != ".git" and entry.name not in _NOT_SEARCHED
            if not os.path.isdir(entry):
                yield Path(entry)
            elif is_searched and depth < max_depth:
                queue.append(Path(entry))


def _list_folder(folder: str | Path) -> list[os.DirEntry[str]]:
    """Return the folder's entries, or an empty list if it can't be read."""
    try:
        return list(os.scandir(folder))
    except (OSError, ValueError):
        return []
