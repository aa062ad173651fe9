"""Gemini CLI: GEMINI.md files up to the repository's root, with their imports set in line."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from tersely.context.disk import glob_pattern, repository_of
from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project_scope, xml_entry
from tersely.context.records import ALWAYS, ItemKind, Owner, Scope, SetupItem, Trouble

_DEEPEST_IMPORT = 5
_MOST_ITEMS = 2000  # a file is loaded once for each import of it, so a few files can multiply without end
# Whatever stands between two equal runs of backticks is code. Elsewhere any word after an @ is taken for a file.
_CODE_OR_IMPORT = re.compile(r"(`+)[\s\S]*?\1|(?<!\S)@(?P<name>[./A-Za-z]\S*)")


class Gemini(Reader):
    def read_all(self) -> None:
        """Add the instructions of the user, the extensions and the project, then the skills, agents and servers."""
        workspace = self.workspace
        settings = self.read_settings(self.user.folder / "settings.json", workspace.folder / ".gemini/settings.json")
        names = list(dict.fromkeys([*settings["context"]["fileName"].texts, "GEMINI.md"]))
        extensions = self._extensions()
        self._seen: set[str] = set()  # the real paths of the files loaded so far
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
        """Add the files from the repository's root down to this folder, then those in subfolders."""
        for folder in self.workspace.folders_from_root:
            self._load_folder(project_scope(folder), names)
        for folder in self.workspace.tree.folders_containing(*names):
            self._load_folder(project_scope(folder), names, self.occasion_for_subfolder(folder))

    def _read_memory(self) -> None:
        """Add the notes that the agent keeps for this folder, if the host knows the folder."""
        key = self.read_settings(self.user.folder / "projects.json")["projects"][str(self.workspace.folder)].text
        if key:
            path = self.user.folder / "tmp" / key / "memory/MEMORY.md"
            self._load(path, ItemKind.MEMORY, Scope(Owner.LOCAL, self.workspace.root))

    def _extensions(self) -> dict[Scope, Fields]:
        """Return the scope and manifest of each extension that is switched on here."""
        folder = self.user.folder / "extensions"
        switches = self.read_settings(folder / "extension-enablement.json")
        manifests = {}
        for path in self.workspace.find(folder, "*/gemini-extension.json"):
            manifest = self.read_settings(path)
            overrides = switches[manifest["name"].text]["overrides"].texts
            if _is_switched_on(overrides, self.workspace.folder):
                manifests[Scope(Owner.PLUGIN, path.parent)] = manifest
        return manifests

    def _load_folder(self, scope: Scope, names: list[str], when: str = ALWAYS) -> None:
        """Add the files with these names in the scope's folder. `when` is the occasion on which they are loaded."""
        for name in names:
            self._load(scope.folder / name, ItemKind.INSTRUCTIONS, scope, when)

    def _load(self, path: Path, kind: ItemKind, scope: Scope, when: str = ALWAYS) -> None:
        """Add a file and its imports, unless it is blank or already loaded."""
        text = self.read(path)
        real = os.path.realpath(path)
        if text and text.strip() and real not in self._seen:
            self._seen.add(real)
            wrapper = f"--- Context from: {path} ---\n--- End of Context from: {path} ---\n\n"
            self._add_with_imports(SetupItem(path, kind, scope, text, when=when), wrapper, import_chain=(path,))

    def _add_with_imports(self, item: SetupItem, wrapper: str, import_chain: tuple[Path, ...]) -> None:
        """Add an item, followed by the files that it imports.

        `wrapper` is the text that the host puts around the file. `import_chain` holds the files whose imports led
        here, ending with this one.
        """
        position = len(self.setup.items)  # the imports are added first, and the item is then inserted before them

        def follow_import(match: re.Match[str]) -> str:
            is_code = not match["name"]
            if is_code:
                return match[0]
            return self._follow_import(match["name"], item, match.start(), import_chain)

        text = item.text
        may_import = len(import_chain) <= _DEEPEST_IMPORT and position < _MOST_ITEMS
        if may_import:
            text = _CODE_OR_IMPORT.sub(follow_import, text)  # also adds an item for each imported file
        sent = wrapper + text if item.when == ALWAYS else ""
        self.setup.items.insert(position, replace(item, sent_text=sent))

    def _follow_import(self, name: str, importer: SetupItem, offset: int, import_chain: tuple[Path, ...]) -> str:
        """Add the file that `@name` imports, or a finding if the host can't load it.

        `offset` is the import's position in the importer's text. Returns what replaces the import there: the host's
        error comment, or an empty string on success, since the imported file is counted separately.
        """
        target = self.workspace.resolve(name, importer.path.parent)
        line = importer.text.count("\n", 0, offset) + 1
        top_folder = import_chain[0].parent
        allowed_folder = repository_of(top_folder) or top_folder
        if "\0" in name or not _lies_in(target, allowed_folder):
            self.add_finding(Trouble.NOT_LOADED, importer.path, f"@{name} lies outside {allowed_folder}", line)
            return f"<!-- Import failed: {name} - Path traversal attempt -->"
        if target in import_chain:
            self.add_finding(Trouble.CYCLE, importer.path, f"@{name} leads back to a file that imports this one", line)
            return f"<!-- File already processed: {name} -->"
        text = self.read(target)
        if text is None:
            if not os.path.exists(target):
                message = f"@{name} leads to no file; the model reads an error"
                self.add_finding(Trouble.DEAD_IMPORT, importer.path, message, line)
            return f"<!-- Import failed: {name} - ENOENT: no such file or directory, access '{target}' -->"
        wrapper = f"<!-- Imported from: {name} -->\n<!-- End of import from: {name} -->\n"
        imported = SetupItem(target, ItemKind.IMPORT, importer.scope, text, when=importer.when)
        self._add_with_imports(imported, wrapper, (*import_chain, target))
        return ""

    def _skill_folders(self, extensions: list[Scope]) -> dict[Path, Scope]:
        """Return the folders that may hold `skills/`, with their scopes. Skills in later ones override earlier ones."""
        here = project_scope(self.workspace.folder)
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
                has_name_and_description = skill.fields["name"].text and skill.description
                if has_name_and_description and skill.name not in settings["skills"]["disabled"].texts:
                    entry = xml_entry("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.as_item(ItemKind.SKILL, entry)
        if not settings["skills"]["enabled"].is_off:
            self.setup.items += skills.values()

    def _read_subagents(self, extensions: list[Scope]) -> None:
        """Add the agents of the user and the extensions that have a description."""
        for scope in (self.user, *extensions):
            for agent in self.read_definitions(scope.folder / "agents", "*.md", scope):
                if agent.description:
                    entry = xml_entry("subagent", name=agent.name, description=agent.description)
                    self.setup.items.append(agent.as_item(ItemKind.AGENT, entry))


def _is_switched_on(overrides: list[str], folder: Path) -> bool:
    """Return whether an extension is on in a folder. The last matching glob decides; a leading `!` means off."""
    for rule in reversed(overrides):
        glob = rule.lstrip("!").replace("*", "**")  # here a star also matches slashes
        if glob_pattern(glob).fullmatch(folder.as_posix() + "/"):
            return not rule.startswith("!")
    return True


def _lies_in(path: Path, folder: Path) -> bool:
    """Return whether a path is inside a folder, after following symbolic links."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


READER = Gemini
