"""Codex: one AGENTS.md for each folder from the project's root down, within one budget of bytes."""

from __future__ import annotations

from pathlib import Path

from tersely.context.fields import Fields
from tersely.context.hosts.reader import Described, Reader, project
from tersely.context.records import Item, Kind, Owner, Scope

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_PROJECT_BYTES = 32_768
_LONGEST_DESCRIPTION = 1024


class Codex(Reader):
    def read_all(self) -> None:
        settings = self.settings(self.user.folder / "config.toml")
        folders = self._folders(settings)
        if any(settings["projects"][str(folder)]["trust_level"].text == "trusted" for folder in folders):
            settings |= self.settings(*(folder / ".codex/config.toml" for folder in folders))
        self._read_user_file()
        self._read_project_files(folders, settings)
        self._read_skills(folders, settings)
        self.add_servers(settings["mcp_servers"])

    def _folders(self, settings: Fields) -> list[Path]:
        markers = (Fields([".git"]) | settings["project_root_markers"]).texts
        folders = self.place.from_top
        roots = [depth for depth, folder in enumerate(folders) if any((folder / name).exists() for name in markers)]
        return folders[max(roots, default=-1) :]

    def _read_user_file(self) -> None:
        texts = {path: self.read(path) or "" for path in (self.user.folder / name for name in _NAMES)}
        path = self.first_of(path for path, text in texts.items() if text.strip())
        if path:
            self.setup.items.append(Item(path, Kind.INSTRUCTIONS, self.user, texts[path], texts[path].strip() + "\n\n"))

    def _read_project_files(self, folders: list[Path], settings: Fields) -> None:
        names = [*_NAMES, *settings["project_doc_fallback_filenames"].texts]
        budget = int(settings["project_doc_max_bytes"].number(_PROJECT_BYTES))
        room = budget
        for folder in folders:
            path = self.first_of(folder / name for name in names)
            text = self.read(path) if path else None
            if not path or not text or not text.strip():
                continue
            kept = text.encode()[:room]
            room -= len(kept)
            sent = kept.decode(errors="ignore")
            line = sent.count("\n") + 1
            cut = f"in line {line:,}, where the project's files reach {budget:,} bytes" if sent != text else ""
            scope = Scope(Owner.LOCAL if path.name == _NAMES[0] else Owner.PROJECT, folder)
            self.setup.items.append(Item(path, Kind.INSTRUCTIONS, scope, text, sent, cut=cut))

    def _read_skills(self, folders: list[Path], settings: Fields) -> None:
        roots = {self.user.folder / "skills": self.user, self.place.home / ".agents/skills": self.user}
        for folder in folders:
            roots = {folder / ".codex/skills": project(folder), folder / ".agents/skills": project(folder)} | roots
        off = [Path(entry["path"].text) for entry in settings["skills"]["config"].each if entry["enabled"].is_off]
        for root, scope in roots.items():
            alias = f"- `r0` = `{root}`\n"  # the list names each folder once, which goes to its first skill
            for skill in self.described(root, "**/SKILL.md", scope):
                short = skill.path.relative_to(root).as_posix()
                is_hosts_own = short.startswith(".")
                if skill.description and not is_hosts_own and skill.path not in off:
                    entry = self._entry(skill, short, settings)
                    self.setup.items.append(skill.item(Kind.SKILL, entry and alias + entry))
                    alias = "" if entry else alias

    def _entry(self, skill: Described, short: str, settings: Fields) -> str:
        policy = self.read(skill.path.parent / "agents/openai.yaml") or ""
        if "allow_implicit_invocation: false" in " ".join(policy.split()):
            return ""
        has_description = settings["features"]["omit_skill_descriptions"].is_off
        description = skill.description[:_LONGEST_DESCRIPTION] + " " if has_description else ""
        return f"- {skill.name}: {description}(file: r0/{short})\n"


READER = Codex
