"""pi: one AGENTS.md or CLAUDE.md for each folder up to the top, and the files that shape its system prompt."""

from __future__ import annotations

from html import escape
from pathlib import Path

from tersely.context.fields import strict_front_matter
from tersely.context.hosts.reader import Reader, project, tagged
from tersely.context.records import Item, Kind, Owner, Scope, Trouble

_NAMES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


class Pi(Reader):
    def read_all(self) -> None:
        here = self.place.folder
        is_trusted = self._is_trusted()
        own = {here / ".pi": project(here)} if is_trusted else {}
        own[self.user.folder] = self.user
        for name in ("SYSTEM.md", "APPEND_SYSTEM.md"):
            path = self.first_of(folder / name for folder in own)
            if path:
                self._load(path, own[path.parent], frame="")
        for scope in (self.user, *map(project, self.place.from_top)):
            path = self.first_of(scope.folder / name for name in _NAMES)
            is_local = path and path.name == _NAMES[0] and scope is not self.user
            if path:
                frame = f'<project_instructions path="{path}">\n</project_instructions>\n\n'
                self._load(path, Scope(Owner.LOCAL, scope.folder) if is_local else scope, frame)
        self._read_skills(own, is_trusted=is_trusted)
        self.add_servers(self.settings(*(folder / "mcp.json" for folder in reversed(own)))["mcpServers"])

    def _is_trusted(self) -> bool:
        """The nearest decision holds. Without one the host asks, and most users agree."""
        decisions = self.settings(self.user.folder / "trust.json")
        made = [decisions[str(folder)] for folder in self.place.from_top if decisions[str(folder)].value is not None]
        return not made or made[-1].is_on

    def _load(self, path: Path, scope: Scope, frame: str) -> None:
        text = self.read(path)
        if text:
            self.setup.items.append(Item(path, Kind.INSTRUCTIONS, scope, text, frame + text))

    def _read_skills(self, own: dict[Path, Scope], *, is_trusted: bool) -> None:
        roots: dict[Path, Scope] = {}
        for folder, scope in own.items():
            named = self.settings(folder / "settings.json")["skills"].texts
            roots |= {self.place.resolve(name, folder): scope for name in ["skills", *named]}
        if is_trusted:
            roots |= {folder / ".agents/skills": project(folder) for folder in self.place.from_repository_or_top[::-1]}
        roots[self.place.home / ".agents/skills"] = self.user
        skills: dict[str, Item] = {}
        for root in sorted(roots, key=lambda root: roots[root] is self.user):  # the project's skill keeps a name
            for skill in self.described(root, "**/SKILL.md", roots[root]):
                entry = tagged("skill", name=skill.name, description=escape(skill.description), location=skill.path)
                is_hidden = skill.fields["disable-model-invocation"].is_on
                if strict_front_matter(skill.text) is None:
                    self.note(Trouble.NOT_LOADED, skill.path, "its front matter is not valid YAML")
                elif skill.description:
                    skills.setdefault(skill.name, skill.item(Kind.SKILL, "" if is_hidden else entry))
        self.setup.items += skills.values()


READER = Pi
