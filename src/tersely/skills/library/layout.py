"""Which files of a folder are skills, and which are references that may be compressed with them."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tersely.catalog import all_hosts
from tersely.skills.files import read_skill
from tersely.skills.library.mentions import passages_about_copying, paths_in
from tersely.skills.parse.links import MARKDOWN, links
from tersely.support.errors import SkillError

_ENTRY_NAMES = ("skill.md", "copilot-instructions.md")  # beside those that the catalog has for each host
_NOT_SEARCHED = (".git", ".hg", ".venv", "venv", "node_modules", "__pycache__", ".tox", "site-packages")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".ps1", ".json", ".yaml", ".yml", ".toml")
# The names of files that are written for people, not for agents.
_FOR_PEOPLE = re.compile(r"(?i)(?:readme|licen[cs]e|changelog|notice|contributing|code_of_conduct|security)\b")
# A word in the path of a file that is copied or imitated, so that its exact look may be the requirement.
_MATERIAL = re.compile(r"(?i)(?:^|[/_. -])(?:templates?|assets?|examples?|samples?|fixtures?|expected)(?:[/_. -]|$)")
# The notice at the top of a file that a program writes.
GENERATED = re.compile(
    r"(?i)\b(?:do not|don't) (?:edit|modify) (?:this file|by hand)|(?-i:DO NOT EDIT)|auto-?generated"
)
_NOTICE_CHARS = 300
_TAIL_PARTS = 3  # of a path: the skill, a folder in it, and the file


@dataclass
class Skill:
    entry: Path  # the file that is always loaded
    references: list[Path] = field(default_factory=list)  # the Markdown that it leads to, and that may be compressed

    @property
    def files(self) -> list[Path]:
        return [self.entry, *self.references]


def is_entry(path: Path) -> bool:
    """Return whether a host loads a file of this name by itself."""
    names = list(_ENTRY_NAMES)
    for host in all_hosts():
        names += map(str.lower, host.instructions.names)
    return path.name.lower() in names or path.suffix.lower() == ".mdc"


def has_references(entry: Path) -> bool:
    """Return whether the file is a SKILL.md, to which the other files of its folder belong."""
    return entry.name.lower() == "skill.md"


class Library:
    """The skills under a folder, or one file by itself. Symbolic links are not followed, and stay as they are."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))
        self.texts: dict[Path, str] = {}
        self.unreadable: dict[Path, str] = {}  # why, for each Markdown file that has no text here
        if self.root.is_dir():
            files = _walk(self.root)
            self._read_all(_markdown_among(files))
            self.skills = _SkillFinder(self, files).skills()
        else:
            self.texts[self.root] = read_skill(self.root)
            self.skills = [Skill(self.root)]

    def read(self, path: Path) -> str | None:
        """Return the text of any file, in the library or not; None if it can't be read."""
        with contextlib.suppress(SkillError, OSError, ValueError):
            return self.texts.get(path) or read_skill(path)
        return None

    def readable_files(self, skill: Skill) -> list[Path]:
        return [path for path in skill.files if path in self.texts]

    def skipped(self) -> dict[Path, str]:
        """Return the skills' files that could not be read, each with the reason."""
        wanted: set[Path] = set()
        for skill in self.skills:
            wanted.update(skill.files)
        return {path: why for path, why in self.unreadable.items() if path in wanted}

    def _read_all(self, paths: list[Path]) -> None:
        """Put each file's text into `texts`, or why it has none into `unreadable`."""
        for path in paths:
            try:
                self.texts[path] = read_skill(path)
            except (SkillError, OSError) as error:
                self.unreadable[path] = str(error)


class _SkillFinder:
    """Finds a folder's entries, and follows the links and names in each to its references."""

    def __init__(self, library: Library, files: list[Path]) -> None:
        self.library = library
        self.markdown = _markdown_among(files)
        self.skill_folders = {path.parent for path in files if has_references(path)}
        self.scripts: dict[Path | None, list[Path]] = defaultdict(list)  # by their skill's folder
        for path in files:
            if path.suffix in _SCRIPTS:
                self.scripts[self._owner(path)].append(path)
        # The Markdown files, by each way to name them.
        self.by_folder: dict[Path, set[Path]] = defaultdict(set)
        self.by_tail: dict[tuple[str, ...], set[Path]] = defaultdict(set)
        self.by_owner_and_name: dict[tuple[Path | None, str], set[Path]] = defaultdict(set)
        for path in self.markdown:
            self.by_folder[path.parent].add(path)
            self.by_tail[path.parts[-_TAIL_PARTS:]].add(path)
            self.by_owner_and_name[self._owner(path), path.name].add(path)
        self.leads_to = {path: self._files_named(text, path) for path, text in library.texts.items()}

    def skills(self) -> list[Skill]:
        """Return a skill for each entry. In a folder that has none, each Markdown file at the top is one."""
        root = self.library.root
        entries = [path for path in self.markdown if is_entry(path) and not self._is_material(path)]
        if not entries:
            entries = [path for path in self.markdown if path.parent == root and not _FOR_PEOPLE.match(path.name)]
        if not entries:
            raise SkillError(f"{root} holds no skill: no SKILL.md, AGENTS.md, CLAUDE.md, GEMINI.md or .mdc file")
        return [Skill(entry, self._references(entry)) for entry in entries]

    def _references(self, entry: Path) -> list[Path]:
        """Return the files of instructions that a SKILL.md leads to, less those whose exact text is needed."""
        if not has_references(entry):
            return []
        reached = self._reached_from(entry)
        needed_exactly: set[Path] = set()
        for source in reached:
            needed_exactly |= self._files_to_copy(source)
        for script in self.scripts[entry.parent]:
            needed_exactly |= self._files_named(self.library.read(script) or "", script)
        return [path for path in reached if path not in needed_exactly and self._holds_instructions(path)]

    def _reached_from(self, entry: Path) -> list[Path]:
        """Return the entry, and each file of its skill that it leads to, directly or through others."""
        reached = [entry]
        for path in reached:  # the list grows as we go
            own = [named for named in self.leads_to.get(path, ()) if self._owner(named) == entry.parent]
            reached += sorted(named for named in own if named not in reached)
        return reached

    def _files_to_copy(self, source: Path) -> set[Path]:
        """Return the files that `source` names where it speaks of copying, posting or comparing."""
        found: set[Path] = set()
        if self.leads_to.get(source):
            for passage in passages_about_copying(self.library.texts[source]):
                found |= self._files_named(passage, source)
        return found

    def _files_named(self, text: str, source: Path) -> set[Path]:
        """Return the files that a text of `source` links to or names, as in `see references/api.md`."""
        is_markdown = source in self.library.texts
        found = {link.target(source) for link in links(text)} if is_markdown else set()
        for name in paths_in(text):
            found |= self._files_in_folder(name, source) if name.endswith("/") else self._files_called(name, source)
        return found - {source}

    def _files_in_folder(self, name: str, source: Path) -> set[Path]:
        """Return the Markdown files in a folder that `source` names, unless that is the whole skill or library."""
        found: set[Path] = set()
        for folder in self._places(name, source) - {self._owner(source), self.library.root}:
            found |= self.by_folder[folder]
        return found

    def _files_called(self, name: str, source: Path) -> set[Path]:
        """Return the Markdown files that `source` may mean by a path: the one at it, or else those that end like it."""
        exact = {path for path in self._places(name, source) if path in self.by_folder[path.parent]}
        parts = tuple(name.split("/"))  # it may start anywhere, as `~/.claude/skills/x/references/a.md` does
        return exact or self.by_tail[parts[-_TAIL_PARTS:]] or self.by_owner_and_name[self._owner(source), parts[-1]]

    def _places(self, name: str, source: Path) -> set[Path]:
        """Return where a relative path in `source` may lead: from its own folder, from its skill's,
        or from the root.
        """
        starts = (source.parent, self._owner(source), self.library.root)
        return {Path(os.path.normpath(start / name)) for start in starts if start}

    def _holds_instructions(self, path: Path) -> bool:
        """Return whether the file is Markdown for the agent to follow: no entry, template, README or generated file."""
        if path not in self.library.texts and path not in self.library.unreadable:
            return False
        is_generated = GENERATED.search(self.library.texts.get(path, "")[:_NOTICE_CHARS])
        return not (is_entry(path) or self._is_material(path) or _FOR_PEOPLE.match(path.name) or is_generated)

    def _is_material(self, path: Path) -> bool:
        """Return whether the file is a template or example within a skill."""
        owner = self._owner(path.parent if has_references(path) else path)  # a SKILL.md may be another's example
        return bool(owner and _MATERIAL.search(path.relative_to(owner).as_posix()))

    def _owner(self, path: Path) -> Path | None:
        """Return the folder of the nearest skill above the path."""
        return next((folder for folder in path.parents if folder in self.skill_folders), None)


def _markdown_among(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in MARKDOWN and not path.is_symlink()]


def _walk(root: Path) -> list[Path]:
    """Return all files under the root, sorted. The folders of tools, such as .git, are not searched."""
    found = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _NOT_SEARCHED]
        found += [Path(folder, name) for name in names]
    return sorted(found)
