"""Gemini CLI: GEMINI.md files up to the repository's root, with their imports set in line."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from tersely.context.disk import glob_pattern
from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project, xml_entry
from tersely.context.records import Item, Kind, Owner, Scope, Trouble

_DEEPEST_IMPORT = 5
_MOST_ITEMS = 2000  # a file is loaded once for each import of it, so a few files can multiply without end
# Whatever stands between two equal runs of backticks is code. Elsewhere any word after an @ is taken for a file.
_CODE_OR_IMPORT = re.compile(r"(`+)[\s\S]*?\1|(?<!\S)@(?P<name>[./A-Za-z]\S*)")


class Gemini(Reader):
    def read_all(self) -> None:
        """Add the instructions of the user, the extensions and the project, and then all that is listed."""
        place = self.place
        settings = self.read_settings(self.user.folder / "settings.json", place.folder / ".gemini/settings.json")
        names = list(dict.fromkeys([*settings["context"]["fileName"].texts, "GEMINI.md"]))
        extensions = self._extensions()
        self._seen: set[str] = set()  # real paths
        self._load_folder(self.user, names)
        for scope, manifest in extensions.items():
            self._load_folder(scope, manifest["contextFileName"].texts or ["GEMINI.md"])
            self.add_servers(manifest["mcpServers"])
        self._read_project_files(names)
        self._read_memory()
        self._read_skills(list(extensions), settings)
        self._read_subagents(list(extensions))
        self.add_servers(settings["mcpServers"])

    def _read_project_files(self, names: list[str]) -> None:
        """Add the files from the repository's root down to this folder, and then those that wait in subfolders."""
        for folder in self.place.from_root:
            self._load_folder(project(folder), names)
        for folder in self.place.tree.holding(*names):
            self._load_folder(project(folder), names, self.on_reading_in(folder))

    def _read_memory(self) -> None:
        """Add the notes that the agent keeps for this folder, if the host knows the folder."""
        key = self.read_settings(self.user.folder / "projects.json")["projects"][str(self.place.folder)].text
        if key:
            path = self.user.folder / "tmp" / key / "memory/MEMORY.md"
            self._load(path, Kind.MEMORY, Scope(Owner.LOCAL, self.place.root))

    def _extensions(self) -> dict[Scope, Fields]:
        """The manifest of each extension that is switched on here."""
        folder = self.user.folder / "extensions"
        switches = self.read_settings(folder / "extension-enablement.json")
        manifests = {}
        for path in self.place.find(folder, "*/gemini-extension.json"):
            manifest = self.read_settings(path)
            overrides = switches[manifest["name"].text]["overrides"].texts
            if _is_switched_on(overrides, self.place.folder):
                manifests[Scope(Owner.PLUGIN, path.parent)] = manifest
        return manifests

    def _load_folder(self, scope: Scope, names: list[str], when: str = "") -> None:
        """Add the files of these names in the scope's folder. With `when`, they are loaded only on that occasion."""
        for name in names:
            self._load(scope.folder / name, Kind.INSTRUCTIONS, scope, when)

    def _load(self, path: Path, kind: Kind, scope: Scope, when: str = "") -> None:
        """Add a file that is new and not blank, with its imports."""
        text = self.read(path)
        real = os.path.realpath(path)
        if text and text.strip() and real not in self._seen:
            self._seen.add(real)
            frame = f"--- Context from: {path} ---\n--- End of Context from: {path} ---\n\n"
            self._add(Item(path, kind, scope, text, frame, when), chain=(path,))

    def _add(self, item: Item, chain: tuple[Path, ...]) -> None:
        """Add an item, whose `sent` is so far only its frame, and behind it the files that it imports.

        `chain` holds the files whose imports led here, and the item's own.
        """
        position = len(self.setup.items)

        def expand(match: re.Match[str]) -> str:
            is_code = not match["name"]
            return match[0] if is_code else self._import(match["name"], item, match.start(), chain)

        may_import = len(chain) <= _DEEPEST_IMPORT and position < _MOST_ITEMS
        text = _CODE_OR_IMPORT.sub(expand, item.text) if may_import else item.text
        sent = "" if item.when else item.sent + text
        self.setup.items.insert(position, replace(item, sent=sent))

    def _import(self, name: str, source: Item, offset: int, chain: tuple[Path, ...]) -> str:
        """Add the file that `@name` at this offset of the source stands for, or a finding if the host can't load it.

        Returns the comment that the host leaves in the place of an import that failed, or else nothing.
        """
        target = self.place.resolve(name, source.path.parent)
        line = source.text.count("\n", 0, offset) + 1
        allowed = _repository_of(chain[0].parent)
        if "\0" in name or not _lies_in(target, allowed):
            self.add_finding(Trouble.NOT_LOADED, source.path, f"@{name} lies outside {allowed}", line)
            return f"<!-- Import failed: {name} - Path traversal attempt -->"
        if target in chain:
            self.add_finding(Trouble.CYCLE, source.path, f"@{name} leads back to a file that imports this one", line)
            return f"<!-- File already processed: {name} -->"
        text = self.read(target)
        if text is None:
            if not os.path.exists(target):
                message = f"@{name} leads to no file; the model reads an error"
                self.add_finding(Trouble.DEAD_IMPORT, source.path, message, line)
            return f"<!-- Import failed: {name} - ENOENT: no such file or directory, access '{target}' -->"
        frame = f"<!-- Imported from: {name} -->\n<!-- End of import from: {name} -->\n"
        self._add(Item(target, Kind.IMPORT, source.scope, text, frame, source.when), (*chain, target))
        return ""

    def _skill_folders(self, extensions: list[Scope]) -> dict[Path, Scope]:
        """The folders that may hold skills. A skill in a later one takes the name of one in an earlier."""
        here = project(self.place.folder)
        folders = {scope.folder: scope for scope in extensions}
        for name in (".gemini", ".agents"):
            folders[self.user.folder.parent / name] = self.user
        for name in (".gemini", ".agents"):
            folders.setdefault(here.folder / name, here)  # in the home folder, these are the user's
        return folders

    def _read_skills(self, extensions: list[Scope], settings: Fields) -> None:
        """Add each skill that has a name and a description and is not switched off."""
        skills = {}
        for folder, scope in self._skill_folders(extensions).items():
            for skill in self.read_definitions(folder / "skills", "*/SKILL.md", scope):
                is_whole = skill.fields["name"].text and skill.description
                if is_whole and skill.name not in settings["skills"]["disabled"].texts:
                    entry = xml_entry("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.item(Kind.SKILL, entry)
        if not settings["skills"]["enabled"].is_off:
            self.setup.items += skills.values()

    def _read_subagents(self, extensions: list[Scope]) -> None:
        """Add the agents of the user and the extensions that have a description."""
        for scope in (self.user, *extensions):
            for agent in self.read_definitions(scope.folder / "agents", "*.md", scope):
                if agent.description:
                    entry = xml_entry("subagent", name=agent.name, description=agent.description)
                    self.setup.items.append(agent.item(Kind.AGENT, entry))


def _is_switched_on(overrides: list[str], folder: Path) -> bool:
    """Whether an extension is on in a folder. The last glob that matches decides, and a leading `!` means off."""
    for rule in reversed(overrides):
        glob = rule.lstrip("!").replace("*", "**")
        if glob_pattern(glob).fullmatch(folder.as_posix() + "/"):
            return not rule.startswith("!")
    return True


def _repository_of(folder: Path) -> Path:
    """The root of the repository that holds a folder, or the folder itself if none does."""
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):
            return candidate
    return folder


def _lies_in(path: Path, folder: Path) -> bool:
    """Whether a path is inside a folder, once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


READER = Gemini
