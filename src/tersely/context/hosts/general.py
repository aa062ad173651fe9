"""The reader for a host whose `Instructions` say all that it loads."""

from __future__ import annotations

from pathlib import Path

from tersely.context.hosts.reader import Reader, project_scope
from tersely.context.records import ALWAYS, ItemKind, Scope, SetupItem


class GeneralReader(Reader):
    """Counts each file's own text. The few words that a host puts around it are not known."""

    def read_all(self) -> None:
        self._read_instructions()
        self._read_skills()

    def _read_instructions(self) -> None:
        """Add the user's files, then the project's from its root down, then those in subfolders."""
        declared = self.host.instructions
        self._load_folder(self.user, declared.names)
        names = self._project_names()
        for folder in self.workspace.folders_from_root:
            self._load_folder(project_scope(folder), names)
        if declared.loads_nested:
            for folder in self.workspace.tree.folders_containing(*names):
                self._load_folder(project_scope(folder), names, when=self.occasion_for_subfolder(folder))

    def _project_names(self) -> tuple[str, ...]:
        """Return the file names to look for: the host's own, plus its fallbacks if the project has none of those."""
        declared = self.host.instructions
        for folder in self.workspace.folders_from_root:
            if any(self.workspace.is_file(folder / name) for name in declared.names):
                return declared.names
        return declared.names + declared.fallback_names

    def _load_folder(self, scope: Scope, names: tuple[str, ...], when: str = ALWAYS) -> None:
        """Add the files with these names in the scope's folder. `when` is the occasion on which they are loaded."""
        for name in names:
            path = scope.folder / name
            text = self.read(path)
            is_new = all(item.path != path for item in self.setup.items)
            if text and is_new:
                sent = text if when == ALWAYS else ""
                self.setup.items.append(SetupItem(path, ItemKind.INSTRUCTIONS, scope, text, sent_text=sent, when=when))

    def _read_skills(self) -> None:
        """Add the name and description of each skill."""
        for folder, scope in self._skill_folders().items():
            for skill in self.read_definitions(folder, "*/SKILL.md", scope):
                if skill.description:
                    self.setup.items.append(skill.as_item(ItemKind.SKILL, f"- {skill.name}: {skill.description}\n"))

    def _skill_folders(self) -> dict[Path, Scope]:
        """Return each folder of skills in the user's home and in the project, with its scope."""
        folders: dict[Path, Scope] = {}
        for name in self.host.instructions.skill_folders:
            folders[self.workspace.home / name] = self.user
            for base in self.workspace.folders_from_root:
                folders.setdefault(base / name, project_scope(base))  # in the home folder, it stays the user's
        return folders
