"""Which files of a folder are skills, and which are references that may be compressed with them."""

from __future__ import annotations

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
_TEMPLATE_OR_EXAMPLE = re.compile(
    r"(?i)(?:^|[/_. -])(?:templates?|assets?|examples?|samples?|fixtures?|expected)(?:[/_. -]|$)"
)
# The notice at the top of a file that a program writes.
GENERATED = re.compile(
    r"(?i)\b(?:do not|don't) (?:edit|modify) (?:this file|by hand)|(?-i:DO NOT EDIT)|auto-?generated"
)
_NOTICE_CHARS = 300
_LAST_PARTS = 3  # of a path: the skill, a folder in it, and the file


@dataclass
class Skill:
    entry: Path  # the file that is always loaded
    references: list[Path] = field(default_factory=list)  # the Markdown that it leads to, and that may be compressed

    @property
    def files(self) -> list[Path]:
        return [self.entry, *self.references]


def is_entry(path: Path) -> bool:
    """Return whether the file is an entry: one that an agent host loads on its own, such as SKILL.md or AGENTS.md."""
    names = list(_ENTRY_NAMES)
    for host in all_hosts():
        names += map(str.lower, host.instructions.names)
    return path.name.lower() in names or path.suffix.lower() == ".mdc"


def is_skill_md(entry: Path) -> bool:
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
        try:
            return self.texts.get(path) or read_skill(path)
        except (SkillError, OSError, ValueError):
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
        """Index the files of the library's folder, and find which other files each Markdown file mentions."""
        self.library = library
        self.markdown = _markdown_among(files)
        self.skill_folders = {path.parent for path in files if is_skill_md(path)}
        self.scripts: dict[Path | None, list[Path]] = defaultdict(list)  # by their skill's folder
        for path in files:
            if path.suffix in _SCRIPTS:
                self.scripts[self._skill_folder_of(path)].append(path)
        # The Markdown files, by each way to name them.
        self.by_folder: dict[Path, set[Path]] = defaultdict(set)
        self.by_last_parts: dict[tuple[str, ...], set[Path]] = defaultdict(set)
        self.by_skill_and_name: dict[tuple[Path | None, str], set[Path]] = defaultdict(set)
        for path in self.markdown:
            self.by_folder[path.parent].add(path)
            self.by_last_parts[path.parts[-_LAST_PARTS:]].add(path)
            self.by_skill_and_name[self._skill_folder_of(path), path.name].add(path)
        self.mentions = {path: self._files_mentioned(text, path) for path, text in library.texts.items()}

    def skills(self) -> list[Skill]:
        """Return a skill for each entry. In a folder that has none, each Markdown file at the top is one."""
        root = self.library.root
        entries = [path for path in self.markdown if is_entry(path) and not self._is_template_or_example(path)]
        if not entries:
            entries = [path for path in self.markdown if path.parent == root and not _FOR_PEOPLE.match(path.name)]
        if not entries:
            raise SkillError(f"{root} holds no skill: no SKILL.md, AGENTS.md, CLAUDE.md, GEMINI.md or .mdc file")
        return [Skill(entry, self._references(entry)) for entry in entries]

    def _references(self, entry: Path) -> list[Path]:
        """Return the instruction files that a SKILL.md leads to, except those that are copied or read by scripts."""
        if not is_skill_md(entry):
            return []
        reached = self._reachable_from(entry)
        needed_exactly: set[Path] = set()
        for source in reached:
            needed_exactly |= self._files_to_copy(source)
        for script in self.scripts[entry.parent]:
            needed_exactly |= self._files_mentioned(self.library.read(script) or "", script)
        return [path for path in reached if path not in needed_exactly and self._is_instruction_file(path)]

    def _reachable_from(self, entry: Path) -> list[Path]:
        """Return the entry, and each file of its skill that it leads to, directly or through others."""
        reached = [entry]
        for path in reached:  # the list grows as we go
            for mentioned in sorted(self.mentions.get(path, ())):
                is_in_same_skill = self._skill_folder_of(mentioned) == entry.parent
                if is_in_same_skill and mentioned not in reached:
                    reached.append(mentioned)
        return reached

    def _files_to_copy(self, source: Path) -> set[Path]:
        """Return the files that `source` tells the agent to copy, post or compare, and whose exact text matters."""
        found: set[Path] = set()
        if self.mentions.get(source):
            for passage in passages_about_copying(self.library.texts[source]):
                found |= self._files_mentioned(passage, source)
        return found

    def _files_mentioned(self, text: str, source: Path) -> set[Path]:
        """Return the files that `text`, from the file `source`, links to or names, as in `see references/api.md`."""
        is_markdown = source in self.library.texts
        found = {link.target(source) for link in links(text)} if is_markdown else set()
        for name in paths_in(text):
            if name.endswith("/"):
                found |= self._files_in_folder(name, source)
            else:
                found |= self._files_for_path(name, source)
        return found - {source}

    def _files_in_folder(self, name: str, source: Path) -> set[Path]:
        """Return the Markdown files in a folder that `source` names, unless that is the whole skill or library."""
        found: set[Path] = set()
        too_broad = {self._skill_folder_of(source), self.library.root}
        for folder in self._possible_paths(name, source) - too_broad:
            found |= self.by_folder[folder]
        return found

    def _files_for_path(self, name: str, source: Path) -> set[Path]:
        """Return the Markdown files that the path `name`, written in `source`, may mean."""
        exact = {path for path in self._possible_paths(name, source) if path in self.by_folder[path.parent]}
        if exact:
            return exact
        # The path may be from another install, as `~/.claude/skills/x/references/a.md` is, so match its end.
        parts = tuple(name.split("/"))
        same_ending = self.by_last_parts[parts[-_LAST_PARTS:]]
        if same_ending:
            return same_ending
        file_name = parts[-1]
        return self.by_skill_and_name[self._skill_folder_of(source), file_name]

    def _possible_paths(self, name: str, source: Path) -> set[Path]:
        """Resolve a relative path in `source` against that file's folder, its skill's folder and the library's root."""
        starts = (source.parent, self._skill_folder_of(source), self.library.root)
        return {Path(os.path.normpath(start / name)) for start in starts if start}

    def _is_instruction_file(self, path: Path) -> bool:
        """Return whether the file is Markdown for the agent to follow: no entry, template, README or generated file."""
        is_markdown = path in self.library.texts or path in self.library.unreadable
        if not is_markdown or is_entry(path) or self._is_template_or_example(path):
            return False
        opening = self.library.texts.get(path, "")[:_NOTICE_CHARS]
        return not _FOR_PEOPLE.match(path.name) and not GENERATED.search(opening)

    def _is_template_or_example(self, path: Path) -> bool:
        """Return whether the file is a template or example within a skill."""
        # A SKILL.md may be an example within an outer skill, so for one the search starts above its own folder.
        skill_folder = self._skill_folder_of(path.parent if is_skill_md(path) else path)
        return bool(skill_folder and _TEMPLATE_OR_EXAMPLE.search(path.relative_to(skill_folder).as_posix()))

    def _skill_folder_of(self, path: Path) -> Path | None:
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
