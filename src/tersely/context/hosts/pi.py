"""pi: one AGENTS.md or CLAUDE.md for each folder up to the top, and the files that shape its system prompt."""

from __future__ import annotations

from html import escape
from pathlib import Path

from tersely.context.fields import strict_front_matter
from tersely.context.hosts.reader import Definition, Reader, project_scope, xml_entry
from tersely.context.records import ItemKind, Owner, Scope, SetupItem, Trouble

_PRIVATE_NAME = "AGENTS.override.md"
_NAMES = (_PRIVATE_NAME, "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


class Pi(Reader):
    def read_all(self) -> None:
        """Add the files of the system prompt, the instructions, the skills and the MCP servers."""
        here = self.workspace.folder
        is_trusted = self._is_trusted()
        pi_folders = {here / ".pi": project_scope(here)} if is_trusted else {}  # the project's first, as it wins
        pi_folders[self.user.folder] = self.user
        self._read_system_prompt(pi_folders)
        self._read_instructions(self.user)
        for folder in self.workspace.folders_from_top:
            self._read_instructions(project_scope(folder))
        self._read_skills(self._skill_folders(pi_folders, is_trusted=is_trusted))
        server_files = [folder / "mcp.json" for folder in reversed(pi_folders)]  # here the later file wins
        self.add_servers(self.read_settings(*server_files)["mcpServers"])

    def _is_trusted(self) -> bool:
        """Return whether the user trusts this folder, going by the decision for it or for its nearest parent.

        If there is no decision the host asks the user, and most agree, so the folder counts as trusted.
        """
        decisions = self.read_settings(self.user.folder / "trust.json")
        for folder in reversed(self.workspace.folders_from_top):
            decision = decisions[str(folder)]
            if decision.value is not None:
                return decision.is_on
        return True

    def _read_system_prompt(self, pi_folders: dict[Path, Scope]) -> None:
        """Add SYSTEM.md, which replaces the system prompt, and APPEND_SYSTEM.md, which extends it.

        Each is taken from the first of these folders that has it.
        """
        for name in ("SYSTEM.md", "APPEND_SYSTEM.md"):
            path = self.first_existing(folder / name for folder in pi_folders)
            if path:
                self._load(path, pi_folders[path.parent], wrapper="")

    def _read_instructions(self, scope: Scope) -> None:
        """Add the one file of instructions that the host takes from a folder."""
        path = self.first_existing(scope.folder / name for name in _NAMES)
        if not path:
            return
        if path.name == _PRIVATE_NAME and scope.owner is Owner.PROJECT:
            scope = Scope(Owner.LOCAL, scope.folder)
        self._load(path, scope, wrapper=f'<project_instructions path="{path}">\n</project_instructions>\n\n')

    def _load(self, path: Path, scope: Scope, wrapper: str) -> None:
        """Add a file unless it is empty. `wrapper` is the text that the host puts around it."""
        text = self.read(path)
        if text:
            self.setup.items.append(SetupItem(path, ItemKind.INSTRUCTIONS, scope, text, sent_text=wrapper + text))

    def _skill_folders(self, pi_folders: dict[Path, Scope], *, is_trusted: bool) -> dict[Path, Scope]:
        """Return each folder of skills with its scope. The project's count only if it is trusted."""
        roots: dict[Path, Scope] = {}
        for folder, scope in pi_folders.items():
            configured = self.read_settings(folder / "settings.json")["skills"].texts
            for name in ["skills", *configured]:
                roots[self.workspace.resolve(name, folder)] = scope
        if is_trusted:
            for folder in reversed(self.workspace.folders_from_repository_or_top):
                roots[folder / ".agents/skills"] = project_scope(folder)
        roots[self.workspace.home / ".agents/skills"] = self.user
        return roots

    def _read_skills(self, roots: dict[Path, Scope]) -> None:
        """Add the skills in these folders. Of two with one name, the project's is kept."""
        skills: dict[str, SetupItem] = {}
        users_last = sorted(roots, key=lambda root: roots[root].owner is Owner.USER)
        for root in users_last:
            for skill in self.read_definitions(root, "**/SKILL.md", roots[root]):
                if strict_front_matter(skill.text) is None:
                    self.add_finding(Trouble.NOT_LOADED, skill.path, "its front matter is not valid YAML")
                elif skill.description:
                    skills.setdefault(skill.name, skill.as_item(ItemKind.SKILL, _list_entry(skill)))
        self.setup.items += skills.values()


def _list_entry(skill: Definition) -> str:
    """Return a skill's entry in the host's list, or an empty string if it is hidden from the model."""
    if skill.fields["disable-model-invocation"].is_on:
        return ""
    return xml_entry("skill", name=skill.name, description=escape(skill.description), location=skill.path)


READER = Pi
