"""OpenCode: AGENTS.md files, or else CLAUDE.md files, up to the repository's root, and those that settings name."""

from __future__ import annotations

import re
from pathlib import Path

from tersely.context.fields import Fields
from tersely.context.hosts.reader import Reader, project, tagged
from tersely.context.records import Item, Kind, Scope, Trouble

_SETTINGS = ("opencode.json", "opencode.jsonc")
_FIXED_FOLDERS = re.compile(r"(?:[^*?{/]*/)*")  # of a glob, those before its first wildcard


class OpenCode(Reader):
    def read_all(self) -> None:
        folders = self.place.from_repository_or_top
        self._scopes = {self.user.folder: self.user, self.place.home / ".opencode": self.user}
        self._scopes = {folder / ".opencode": project(folder) for folder in folders} | self._scopes
        self._seen: set[Path] = set()
        self._read_instructions(folders)
        settings = Fields()
        for folder in dict.fromkeys([self.user.folder, *folders, *self._scopes]):
            for path in (folder / name for name in _SETTINGS):
                own = self.settings(path)
                settings |= own
                for glob in own["instructions"].texts:
                    self._read_named(glob, path, folders)
        self._read_lists(folders, settings)
        self.add_servers(settings["mcp"])

    def _reads_claudes(self, part: str) -> bool:
        switches = ("OPENCODE_DISABLE_CLAUDE_CODE", f"OPENCODE_DISABLE_CLAUDE_CODE_{part}")
        return not any(self.place.env.get(switch) in ("1", "true") for switch in switches)

    def _read_instructions(self, folders: list[Path]) -> None:
        names = ["AGENTS.md", "CONTEXT.md"]
        users = [self.user.folder / "AGENTS.md"]
        if self._reads_claudes("PROMPT"):
            names.insert(1, "CLAUDE.md")
            users.append(self.place.home / ".claude/CLAUDE.md")
        self._load(self.first_of(users), self.user)
        # The first name that any folder has is the only one that counts.
        first = self.first_of(
            next((folder / name for folder in folders if self.place.is_file(folder / name)), folders[-1] / name)
            for name in names
        )
        for folder in reversed(folders):
            self._load(folder / first.name if first else None, project(folder))
        for folder in self.place.tree.holding(*names):
            self._load(self.first_of(folder / name for name in names), project(folder), self.on_reading_in(folder))

    def _read_named(self, glob: str, settings: Path, folders: list[Path]) -> None:
        if glob.startswith(("http://", "https://")):
            self.note(Trouble.UNREADABLE, settings, f"the host fetches {glob}, which is not counted here")
            return
        fixed = _FIXED_FOLDERS.findall(glob)[0]
        found = False
        for folder in reversed(folders):
            for path in self.place.find(self.place.resolve(fixed, folder), glob.removeprefix(fixed)):
                self._load(path, project(folder) if path.is_relative_to(folder) else self.user, kind=Kind.IMPORT)
                found = True
        if not found:
            self.note(Trouble.DEAD_IMPORT, settings, f"the instructions {glob} match no file")

    def _load(self, path: Path | None, scope: Scope, when: str = "", kind: Kind = Kind.INSTRUCTIONS) -> None:
        text = self.read(path) if path and path not in self._seen else None
        if path and text:
            self._seen.add(path)
            sent = "" if when else f"Instructions from: {path}\n{text}\n"
            self.setup.items.append(Item(path, kind, scope, text, sent, when))

    def _read_lists(self, folders: list[Path], settings: Fields) -> None:
        names = [".claude", ".agents"] if self._reads_claudes("SKILLS") else [".agents"]
        roots = {self.place.home / name / "skills": self.user for name in names}
        for folder in folders:
            roots |= {folder / name / "skills": project(folder) for name in names if folder != self.place.home}
        roots |= {folder / name: scope for folder, scope in self._scopes.items() for name in ("skill", "skills")}
        roots |= {self.place.resolve(name, self.place.folder): self.user for name in settings["skills"]["paths"].texts}
        skills = {}
        for root, scope in roots.items():
            for skill in self.described(root, "**/SKILL.md", scope):
                is_denied = settings["permission"]["skill"][skill.name].text == "deny"
                if skill.fields["name"].text and skill.description and not is_denied:
                    entry = tagged("skill", name=skill.name, description=skill.description, location=skill.path)
                    skills[skill.name] = skill.item(Kind.SKILL, entry)
        self.setup.items += skills.values()
        for folder, scope in self._scopes.items():
            for name in ("agent", "agents"):
                for agent in self.described(folder / name, "**/*.md", scope):
                    is_listed = agent.fields["mode"].text != "primary" and not agent.fields["disable"].is_on
                    entry = f"- {agent.name}: {agent.description}\n" if is_listed else ""
                    self.setup.items.append(agent.item(Kind.AGENT, entry))


READER = OpenCode
