"""OpenCode: AGENTS.md files, or else CLAUDE.md files, up to the repository's root, and those that settings name."""

from __future__ import annotations

import re
from pathlib import Path

from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project, xml_entry
from tersely.context.records import Item, Kind, Scope, Trouble

_SETTINGS = ("opencode.json", "opencode.jsonc")
_FIXED_FOLDERS = re.compile(r"(?:[^*?{/]*/)*")  # of a glob, those before its first wildcard


class OpenCode(Reader):
    def read_all(self) -> None:
        """Add the instructions, the files that settings name, the skills, the agents and the MCP servers."""
        self._folders = self.place.from_repository_or_top
        self._own_folders = {folder / ".opencode": project(folder) for folder in self._folders}
        self._own_folders[self.user.folder] = self.user
        self._own_folders[self.place.home / ".opencode"] = self.user
        self._seen: set[Path] = set()
        self._read_user_file()
        self._read_project_files()
        settings = self._read_settings()
        self._read_skills(settings)
        for folder, scope in self._own_folders.items():
            self._read_agents(folder / "agent", scope)
            self._read_agents(folder / "agents", scope)
        self.add_servers(settings["mcp"])

    def _reads_claude_files(self, part: str) -> bool:
        """Whether the host also reads Claude Code's files for `part`, which is PROMPT or SKILLS."""
        switches = ("OPENCODE_DISABLE_CLAUDE_CODE", f"OPENCODE_DISABLE_CLAUDE_CODE_{part}")
        return not any(self.place.env.get(switch) in ("1", "true") for switch in switches)

    def _read_user_file(self) -> None:
        """Add the user's AGENTS.md, or else the user's CLAUDE.md."""
        paths = [self.user.folder / "AGENTS.md"]
        if self._reads_claude_files("PROMPT"):
            paths.append(self.place.home / ".claude/CLAUDE.md")
        self._load(self.first_existing(paths), self.user)

    def _read_project_files(self) -> None:
        """Add each folder's file of the first name that any of them has, and then the files in subfolders."""
        names = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
        if not self._reads_claude_files("PROMPT"):
            names.remove("CLAUDE.md")
        first = self.first_existing(self._highest_file(name) for name in names)
        if first:
            for folder in reversed(self._folders):
                self._load(folder / first.name, project(folder))
        for folder in self.place.tree.holding(*names):
            path = self.first_existing(folder / name for name in names)
            self._load(path, project(folder), when=self.on_reading_in(folder))

    def _highest_file(self, name: str) -> Path:
        """The project's file of this name that is nearest to the root. If there is none, where it would be here."""
        for folder in self._folders:
            if self.place.is_file(folder / name):
                return folder / name
        return self.place.folder / name

    def _read_settings(self) -> Fields:
        """Add the instructions that each settings file names, and return all the settings merged."""
        merged = Fields()
        for folder in dict.fromkeys([self.user.folder, *self._folders, *self._own_folders]):
            for name in _SETTINGS:
                settings = self.read_settings(folder / name)
                merged |= settings
                for glob in settings["instructions"].texts:
                    self._read_named(glob, folder / name)
        return merged

    def _read_named(self, glob: str, settings_file: Path) -> None:
        """Add the files that match one entry of `instructions`, from any folder of the project."""
        if glob.startswith(("http://", "https://")):
            self.add_finding(Trouble.UNREADABLE, settings_file, f"the host fetches {glob}, which is not counted here")
            return
        fixed = _FIXED_FOLDERS.findall(glob)[0]
        pattern = glob.removeprefix(fixed)
        found = False
        for folder in reversed(self._folders):
            for path in self.place.find(self.place.resolve(fixed, folder), pattern):
                scope = project(folder) if path.is_relative_to(folder) else self.user
                self._load(path, scope, kind=Kind.IMPORT)
                found = True
        if not found:
            self.add_finding(Trouble.DEAD_IMPORT, settings_file, f"the instructions {glob} match no file")

    def _load(self, path: Path | None, scope: Scope, when: str = "", kind: Kind = Kind.INSTRUCTIONS) -> None:
        """Add a file that is new and not empty. With `when`, it is loaded only on that occasion."""
        if not path or path in self._seen:
            return
        text = self.read(path)
        if text:
            self._seen.add(path)
            sent = "" if when else f"Instructions from: {path}\n{text}\n"
            self.setup.items.append(Item(path, kind, scope, text, sent, when))

    def _skill_folders(self, settings: Fields) -> dict[Path, Scope]:
        """Each folder of skills, with whose it is: those shared with other hosts, its own, and those in settings."""
        home = self.place.home
        shared = [".claude/skills", ".agents/skills"] if self._reads_claude_files("SKILLS") else [".agents/skills"]
        roots = {home / name: self.user for name in shared}
        for folder in self._folders:
            if folder != home:
                roots |= {folder / name: project(folder) for name in shared}
        for folder, scope in self._own_folders.items():
            roots[folder / "skill"] = scope
            roots[folder / "skills"] = scope
        for name in settings["skills"]["paths"].texts:
            roots[self.place.resolve(name, self.place.folder)] = self.user
        return roots

    def _read_skills(self, settings: Fields) -> None:
        """Add each skill that has a name and a description and is not denied. A later one takes an earlier's name."""
        skills = {}
        for root, scope in self._skill_folders(settings).items():
            for skill in self.read_definitions(root, "**/SKILL.md", scope):
                is_whole = skill.fields["name"].text and skill.description
                is_denied = settings["permission"]["skill"][skill.name].text == "deny"
                if is_whole and not is_denied:
                    entry = xml_entry("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.item(Kind.SKILL, entry)
        self.setup.items += skills.values()

    def _read_agents(self, folder: Path, scope: Scope) -> None:
        """Add the agents in a folder. Only subagents that are switched on are listed for the model."""
        for agent in self.read_definitions(folder, "**/*.md", scope):
            is_listed = agent.fields["mode"].text != "primary" and not agent.fields["disable"].is_on
            entry = f"- {agent.name}: {agent.description}\n" if is_listed else ""
            self.setup.items.append(agent.item(Kind.AGENT, entry))


READER = OpenCode
