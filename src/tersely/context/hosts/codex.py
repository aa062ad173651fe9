"""Codex: one AGENTS.md for each folder from the project's root down, within one budget of bytes."""

from __future__ import annotations

from pathlib import Path

from tersely.context.fields import Fields
from tersely.context.hosts.reader import Definition, Reader, project_scope
from tersely.context.records import ItemKind, Owner, Scope, SetupItem

_PRIVATE_NAME = "AGENTS.override.md"
_NAMES = (_PRIVATE_NAME, "AGENTS.md")
_PROJECT_BYTES = 32_768
_LONGEST_DESCRIPTION = 1024


class Codex(Reader):
    def read_all(self) -> None:
        """Add the user's file, the project's files, the skills and the MCP servers."""
        settings = self.read_settings(self.user.folder / "config.toml")
        folders = self._project_folders(settings)
        is_trusted = any(settings["projects"][str(folder)]["trust_level"].text == "trusted" for folder in folders)
        if is_trusted:
            project_configs = [folder / ".codex/config.toml" for folder in folders]
            settings |= self.read_settings(*project_configs)
        self._read_user_file()
        self._read_project_files(folders, settings)
        for root, scope in self._skill_folders(folders).items():
            self._read_skills(root, scope, settings)
        self.add_servers(settings["mcp_servers"])

    def _project_folders(self, settings: Fields) -> list[Path]:
        """Return the folders from the project's root down to this one, or just this one if there is no root.

        The root is the nearest folder with a marker, which is `.git` unless the settings name others.
        """
        markers = (Fields([".git"]) | settings["project_root_markers"]).texts
        folders = self.workspace.folders_from_top
        for root in reversed(folders):
            if any((root / name).exists() for name in markers):
                return folders[folders.index(root) :]
        return [self.workspace.folder]

    def _read_user_file(self) -> None:
        """Add the first of the user's files that is not blank."""
        paths = [self.user.folder / name for name in _NAMES]
        texts = {path: self.read(path) or "" for path in paths}
        chosen = self.first_existing(path for path in paths if texts[path].strip())
        if chosen:
            text = texts[chosen]
            item = SetupItem(chosen, ItemKind.INSTRUCTIONS, self.user, text, sent_text=text.strip() + "\n\n")
            self.setup.items.append(item)

    def _read_project_files(self, folders: list[Path], settings: Fields) -> None:
        """Add one file for each folder. The host truncates them once their total size passes its budget."""
        names = [*_NAMES, *settings["project_doc_fallback_filenames"].texts]
        budget = int(settings["project_doc_max_bytes"].number(_PROJECT_BYTES))
        bytes_left = budget
        for folder in folders:
            path = self.first_existing(folder / name for name in names)
            if not path:
                continue
            text = self.read(path) or ""
            if not text.strip():
                continue
            kept_bytes = text.encode()[:bytes_left]
            bytes_left -= len(kept_bytes)
            sent = kept_bytes.decode(errors="ignore")  # the cut may fall within a character
            truncation = ""
            if sent != text:
                last_line = sent.count("\n") + 1
                truncation = f"in line {last_line:,}, where the project's files reach {budget:,} bytes"
            owner = Owner.LOCAL if path.name == _PRIVATE_NAME else Owner.PROJECT
            scope = Scope(owner, folder)
            item = SetupItem(path, ItemKind.INSTRUCTIONS, scope, text, sent_text=sent, truncation=truncation)
            self.setup.items.append(item)

    def _skill_folders(self, folders: list[Path]) -> dict[Path, Scope]:
        """Return each folder of skills with its scope: the project's from the nearest upwards, then the user's."""
        roots: dict[Path, Scope] = {}
        for folder in reversed(folders):
            roots[folder / ".codex/skills"] = project_scope(folder)
            roots[folder / ".agents/skills"] = project_scope(folder)
        roots[self.user.folder / "skills"] = self.user
        roots[self.workspace.home / ".agents/skills"] = self.user
        return roots

    def _read_skills(self, root: Path, scope: Scope, settings: Fields) -> None:
        """Add the skills under one folder, except the host's built-in ones and those that are switched off."""
        entries = settings["skills"]["config"].each
        disabled = [Path(entry["path"].text) for entry in entries if entry["enabled"].is_off]
        # The host's list gives each folder a short alias, once. That line is counted with the folder's first skill.
        folder_line = f"- `r0` = `{root}`\n"
        for skill in self.read_definitions(root, "**/SKILL.md", scope):
            short_path = skill.path.relative_to(root).as_posix()
            is_built_in = short_path.startswith(".")
            if is_built_in or skill.path in disabled or not skill.description:
                continue
            sent = self._list_line(skill, short_path, settings)
            if sent:
                sent = folder_line + sent
                folder_line = ""
            self.setup.items.append(skill.as_item(ItemKind.SKILL, sent))

    def _list_line(self, skill: Definition, short_path: str, settings: Fields) -> str:
        """Return a skill's line in the host's list, or an empty string if its policy hides it from the model."""
        policy = self.read(skill.path.parent / "agents/openai.yaml") or ""
        if "allow_implicit_invocation: false" in " ".join(policy.split()):
            return ""
        shows_descriptions = settings["features"]["omit_skill_descriptions"].is_off
        description = skill.description[:_LONGEST_DESCRIPTION] + " " if shows_descriptions else ""
        return f"- {skill.name}: {description}(file: r0/{short_path})\n"


READER = Codex
