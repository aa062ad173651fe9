"""OpenCode: AGENTS.md files, or else CLAUDE.md files, up to the repository's root, and those that settings name."""

from __future__ import annotations

import re
from pathlib import Path

from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project_scope, xml_entry
from tersely.context.records import ALWAYS, ItemKind, Scope, SetupItem, Trouble

_SETTINGS = ("opencode.json", "opencode.jsonc")
_FIXED_PREFIX = re.compile(r"(?:[^*?{/]*/)*")  # a glob's leading folders without wildcards: "docs/" in docs/*.md


class OpenCode(Reader):
    def read_all(self) -> None:
        """Add the instructions, the files that settings name, the skills, the agents and the MCP servers."""
        self._project_folders = self.workspace.folders_from_repository_or_top
        self._opencode_folders = {folder / ".opencode": project_scope(folder) for folder in self._project_folders}
        self._opencode_folders[self.user.folder] = self.user
        self._opencode_folders[self.workspace.home / ".opencode"] = self.user
        self._seen: set[Path] = set()
        self._read_user_file()
        self._read_project_files()
        settings = self._read_all_settings()
        self._read_skills(settings)
        for folder, scope in self._opencode_folders.items():
            self._read_agents(folder / "agent", scope)
            self._read_agents(folder / "agents", scope)
        self.add_servers(settings["mcp"])

    def _reads_claude_files(self, part: str) -> bool:
        """Return whether the host also reads Claude Code's files for `part`, which is PROMPT or SKILLS."""
        switches = ("OPENCODE_DISABLE_CLAUDE_CODE", f"OPENCODE_DISABLE_CLAUDE_CODE_{part}")
        return not any(self.workspace.env.get(switch) in ("1", "true") for switch in switches)

    def _read_user_file(self) -> None:
        """Add the user's AGENTS.md, or else the user's CLAUDE.md."""
        paths = [self.user.folder / "AGENTS.md"]
        if self._reads_claude_files("PROMPT"):
            paths.append(self.workspace.home / ".claude/CLAUDE.md")
        self._load(self.first_existing(paths), self.user)

    def _read_project_files(self) -> None:
        """Add the project's instruction files, then those in subfolders, which are loaded on demand.

        The host picks the first file name that exists anywhere from here up to the root, and loads only files of that
        name.
        """
        names = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
        if not self._reads_claude_files("PROMPT"):
            names.remove("CLAUDE.md")
        first = self.first_existing(self._highest_file(name) for name in names)
        if first:
            for folder in reversed(self._project_folders):
                self._load(folder / first.name, project_scope(folder))
        for folder in self.workspace.tree.folders_containing(*names):
            path = self.first_existing(folder / name for name in names)
            self._load(path, project_scope(folder), when=self.occasion_for_subfolder(folder))

    def _highest_file(self, name: str) -> Path:
        """Return the project's file of this name that is nearest the root, or if there is none a path here."""
        for folder in self._project_folders:
            if self.workspace.is_file(folder / name):
                return folder / name
        return self.workspace.folder / name

    def _read_all_settings(self) -> Fields:
        """Add the instructions that each settings file names, and return all the settings merged."""
        merged = Fields()
        for folder in dict.fromkeys([self.user.folder, *self._project_folders, *self._opencode_folders]):
            for name in _SETTINGS:
                settings = self.read_settings(folder / name)
                merged |= settings
                for glob in settings["instructions"].texts:
                    self._read_instructions_entry(glob, folder / name)
        return merged

    def _read_instructions_entry(self, glob: str, settings_file: Path) -> None:
        """Add the files that match one glob of the `instructions` setting, tried from each of the project's folders."""
        if glob.startswith(("http://", "https://")):
            self.add_finding(Trouble.UNREADABLE, settings_file, f"the host fetches {glob}, which is not counted here")
            return
        fixed_prefix = _FIXED_PREFIX.findall(glob)[0]
        pattern = glob.removeprefix(fixed_prefix)
        found = False
        for folder in reversed(self._project_folders):
            for path in self.workspace.find(self.workspace.resolve(fixed_prefix, folder), pattern):
                scope = project_scope(folder) if path.is_relative_to(folder) else self.user
                self._load(path, scope, kind=ItemKind.IMPORT)
                found = True
        if not found:
            self.add_finding(Trouble.DEAD_IMPORT, settings_file, f"the instructions {glob} match no file")

    def _load(
        self, path: Path | None, scope: Scope, when: str = ALWAYS, kind: ItemKind = ItemKind.INSTRUCTIONS
    ) -> None:
        """Add a file unless it is None, empty or already loaded. `when` is the occasion on which it is loaded."""
        if not path or path in self._seen:
            return
        text = self.read(path)
        if text:
            self._seen.add(path)
            sent = f"Instructions from: {path}\n{text}\n" if when == ALWAYS else ""
            self.setup.items.append(SetupItem(path, kind, scope, text, sent_text=sent, when=when))

    def _skill_folders(self, settings: Fields) -> dict[Path, Scope]:
        """Return each folder of skills with its scope: those shared with other hosts, its own, and configured ones."""
        home = self.workspace.home
        shared = [".claude/skills", ".agents/skills"] if self._reads_claude_files("SKILLS") else [".agents/skills"]
        roots = {home / name: self.user for name in shared}
        for folder in self._project_folders:
            if folder != home:
                roots |= {folder / name: project_scope(folder) for name in shared}
        for folder, scope in self._opencode_folders.items():
            roots[folder / "skill"] = scope
            roots[folder / "skills"] = scope
        for name in settings["skills"]["paths"].texts:
            roots[self.workspace.resolve(name, self.workspace.folder)] = self.user
        return roots

    def _read_skills(self, settings: Fields) -> None:
        """Add each skill that has a name and a description and is not denied. Of two with one name, the last wins."""
        skills = {}
        for root, scope in self._skill_folders(settings).items():
            for skill in self.read_definitions(root, "**/SKILL.md", scope):
                has_name_and_description = skill.fields["name"].text and skill.description
                is_denied = settings["permission"]["skill"][skill.name].text == "deny"
                if has_name_and_description and not is_denied:
                    entry = xml_entry("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.as_item(ItemKind.SKILL, entry)
        self.setup.items += skills.values()

    def _read_agents(self, folder: Path, scope: Scope) -> None:
        """Add the agents in a folder. Only subagents that are switched on are listed for the model."""
        for agent in self.read_definitions(folder, "**/*.md", scope):
            is_listed = agent.fields["mode"].text != "primary" and not agent.fields["disable"].is_on
            entry = f"- {agent.name}: {agent.description}\n" if is_listed else ""
            self.setup.items.append(agent.as_item(ItemKind.AGENT, entry))


READER = OpenCode
