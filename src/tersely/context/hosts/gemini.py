"""Gemini CLI: GEMINI.md files up to the repository's root, with their imports set in line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tersely.context.disk import glob_pattern
from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project, tagged
from tersely.context.records import Item, Kind, Owner, Scope, Trouble

_DEEPEST_IMPORT = 5
_MOST_ITEMS = 2000  # a file is loaded once for each import of it, so a few files can multiply without end
# Whatever stands between two equal runs of backticks is code. Elsewhere any word after an @ is taken for a file.
_CODE_OR_IMPORT = re.compile(r"(`+)[\s\S]*?\1|(?<!\S)@(?P<name>[./A-Za-z]\S*)")


class Gemini(Reader):
    def read_all(self) -> None:
        place = self.place
        settings = self.settings(self.user.folder / "settings.json", place.folder / ".gemini/settings.json")
        names = list(dict.fromkeys([*settings["context"]["fileName"].texts, "GEMINI.md"]))
        extensions = dict(self._extensions())
        self._seen: set[str] = set()
        self._load_folder(self.user, names)
        for scope, manifest in extensions.items():
            self._load_folder(scope, manifest["contextFileName"].texts or ["GEMINI.md"])
            self.add_servers(manifest["mcpServers"])
        for folder in place.from_root:
            self._load_folder(project(folder), names)
        for folder in place.tree.holding(*names):
            self._load_folder(project(folder), names, self.on_reading_in(folder))
        key = self.settings(self.user.folder / "projects.json")["projects"][str(place.folder)].text
        if key:
            self._load(self.user.folder / "tmp" / key / "memory/MEMORY.md", Kind.MEMORY, Scope(Owner.LOCAL, place.root))
        self._read_skills(list(extensions), settings)
        self._read_subagents(list(extensions))
        self.add_servers(settings["mcpServers"])

    def _extensions(self) -> Iterator[tuple[Scope, Fields]]:
        """Each extension that is switched on here, with its manifest."""
        switches = self.settings(self.user.folder / "extensions/extension-enablement.json")
        for path in self.place.find(self.user.folder / "extensions", "*/gemini-extension.json"):
            manifest = self.settings(path)
            is_on = True
            for rule in switches[manifest["name"].text]["overrides"].texts:
                if glob_pattern(rule.lstrip("!").replace("*", "**")).fullmatch(self.place.folder.as_posix() + "/"):
                    is_on = not rule.startswith("!")
            if is_on:
                yield Scope(Owner.PLUGIN, path.parent), manifest

    def _load_folder(self, scope: Scope, names: list[str], when: str = "") -> None:
        for name in names:
            self._load(scope.folder / name, Kind.INSTRUCTIONS, scope, when)

    def _load(self, path: Path, kind: Kind, scope: Scope, when: str = "") -> None:
        text = self.read(path)
        if text and text.strip() and os.path.realpath(path) not in self._seen:
            self._seen.add(os.path.realpath(path))
            frame = f"--- Context from: {path} ---\n--- End of Context from: {path} ---\n\n"
            self._add(Item(path, kind, scope, text, frame, when), (path,))

    def _add(self, item: Item, chain: tuple[Path, ...]) -> None:
        """Add the item, whose `sent` is so far only its frame, and then what it imports."""
        position = len(self.setup.items)

        def expand(match: re.Match[str]) -> str:
            return self._import(match["name"], item, match.start(), chain) if match["name"] else match[0]

        may_import = len(chain) <= _DEEPEST_IMPORT and position < _MOST_ITEMS
        text = _CODE_OR_IMPORT.sub(expand, item.text) if may_import else item.text
        self.setup.items.insert(position, replace(item, sent="" if item.when else item.sent + text))

    def _import(self, name: str, source: Item, offset: int, chain: tuple[Path, ...]) -> str:
        """What the host leaves in the place of an import, beside the imported text."""
        target = self.place.resolve(name, source.path.parent)
        line = source.text.count("\n", 0, offset) + 1
        top = chain[0].parent
        allowed = next((folder for folder in (top, *top.parents) if os.path.exists(folder / ".git")), top)
        if "\0" in name or not Path(os.path.realpath(target)).is_relative_to(os.path.realpath(allowed)):
            self.note(Trouble.NOT_LOADED, source.path, f"@{name} lies outside {allowed}", line)
            return f"<!-- Import failed: {name} - Path traversal attempt -->"
        if target in chain:
            self.note(Trouble.CYCLE, source.path, f"@{name} leads back to a file that imports this one", line)
            return f"<!-- File already processed: {name} -->"
        text = self.read(target)
        if text is None:
            if not os.path.exists(target):
                self.note(Trouble.DEAD_IMPORT, source.path, f"@{name} leads to no file; the model reads an error", line)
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
        skills = {}
        for folder, scope in self._skill_folders(extensions).items():
            for skill in self.described(folder / "skills", "*/SKILL.md", scope):
                is_whole = skill.fields["name"].text and skill.description
                if is_whole and skill.name not in settings["skills"]["disabled"].texts:
                    entry = tagged("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.item(Kind.SKILL, entry)
        if not settings["skills"]["enabled"].is_off:
            self.setup.items += skills.values()

    def _read_subagents(self, extensions: list[Scope]) -> None:
        for scope in (self.user, *extensions):
            for agent in self.described(scope.folder / "agents", "*.md", scope):
                if agent.description:
                    entry = tagged("subagent", name=agent.name, description=agent.description)
                    self.setup.items.append(agent.item(Kind.AGENT, entry))


READER = Gemini
