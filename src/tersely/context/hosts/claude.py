"""Claude Code: CLAUDE.md files up the tree with their imports, rules folders, memory, and the lists of skills."""

from __future__ import annotations

import mimetypes
import os
import re
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from markdown_it import MarkdownIt

from tersely.context.disk import glob_pattern
from tersely.context.fields import Fields, body, front_matter
from tersely.context.hosts.claude_lists import Lists, path_globs
from tersely.context.hosts.reader import MOST_BYTES, Reader, line_of, looks_like_a_file, project_scope
from tersely.context.records import ALWAYS, ItemKind, Owner, Scope, SetupItem, Trouble
from tersely.support.projects import project_of

_DEEPEST_IMPORT = 4
_MEMORY_LINES = 200
_MEMORY_CHARACTERS = 25_000
_MOST_CACHED = 256  # texts; parsing is slow, and `--zip` reads a set-up several times
_MANAGED = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
_OWN_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md")
_FALLBACK_NAMES = ("AGENTS.md", ".claude/AGENTS.md")
_LOCAL_NAME = "CLAUDE.local.md"
_LABELS = {
    Owner.MANAGED: "organization-managed instructions",
    Owner.USER: "user's private global instructions for all projects",
    Owner.PROJECT: "project instructions, checked into the codebase",
    Owner.LOCAL: "user's private project instructions, not checked in",
}
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\#]|\\ )+)")  # a space is escaped, and a #fragment is ignored
_NOT_TEXT = re.compile(r"(?:image|audio|font)/(?!svg)|video/mp4|application/(?:pdf|zip|octet-stream|x-tar)")
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_MARKDOWN = MarkdownIt("commonmark")


@dataclass(frozen=True)
class _Obstacle:
    """Why the host doesn't follow an import."""

    kind: Trouble
    reason: str


@dataclass(frozen=True)
class _Origin:
    """How the host comes to load a file."""

    scope: Scope
    when: str = ALWAYS  # or the occasion on which it is loaded
    importers: tuple[str, ...] = ()  # the real paths of the files whose imports led to it


class Claude(Reader):
    def read_all(self) -> None:
        """Add the instructions, the memory, the lists of skills and agents, and the MCP servers."""
        workspace = self.workspace
        settings = self.read_settings(
            self.user.folder / "settings.json",
            workspace.folder / ".claude/settings.json",
            workspace.folder / ".claude/settings.local.json",
        )
        # Claude Code keeps what the user has approved or switched off in a separate file, .claude.json.
        state_folder = workspace.path_from_env(self.host.folder.variable, workspace.home)
        state = self.read_settings(state_folder / ".claude.json")
        project_state = state["projects"][project_of(workspace.folder)]
        self._may_import_outside = project_state["hasClaudeMdExternalIncludesApproved"].is_on
        self._excluded = [glob_pattern(glob) for glob in settings["claudeMdExcludes"].texts]
        self._seen: set[str] = set()  # the real paths of the files loaded so far

        self._read_managed_and_user_files()
        self._read_project_files()
        self._read_memory(settings)
        Lists(self, settings).read_all()
        self._read_servers(settings, state, project_state)

    def _read_servers(self, settings: Fields, state: Fields, project_state: Fields) -> None:
        """Add the MCP servers of the user and the project, except those that are switched off here."""
        shared = [self.read_settings(folder / ".mcp.json") for folder in self.workspace.folders_from_root]
        for source in (state, project_state, *shared):
            self.add_servers(source["mcpServers"])
        disabled = project_state["disabledMcpServers"].texts
        disabled += (project_state | settings)["disabledMcpjsonServers"].texts
        self.setup.servers = [name for name in self.setup.servers if name not in disabled]

    def _read_managed_and_user_files(self) -> None:
        """Add the organisation's CLAUDE.md, and then the user's with the user's rules."""
        managed = Scope(Owner.MANAGED, Path(_MANAGED.get(sys.platform, "/etc/claude-code")))
        self._load(managed.folder / "CLAUDE.md", ItemKind.INSTRUCTIONS, _Origin(managed))
        self._load(self.user.folder / "CLAUDE.md", ItemKind.INSTRUCTIONS, _Origin(self.user))
        self._load_rules(self.user.folder / "rules", _Origin(self.user))

    def _read_project_files(self) -> None:
        """Add the files of each folder from the top down to this one, then those in subfolders, loaded on demand."""
        has_claude_md = self._has_claude_md()
        names = _OWN_NAMES if has_claude_md else (*_OWN_NAMES, *_FALLBACK_NAMES)
        for folder in self.workspace.folders_from_top:
            self._load_folder(folder, names, when=ALWAYS)
        for folder in self.workspace.tree.folders_containing(".claude", _LOCAL_NAME, *names):
            self._load_folder(folder, names, when=self.occasion_for_subfolder(folder))
        if has_claude_md:
            self._report_unloaded_agents_files()

    def _has_claude_md(self) -> bool:
        """Return whether this folder or a parent has a CLAUDE.md other than the user's. If so, AGENTS.md is ignored."""
        paths: set[Path] = set()
        for folder in self.workspace.folders_from_top:
            paths |= {folder / name for name in (*_OWN_NAMES, _LOCAL_NAME)}
        paths.discard(self.user.folder / "CLAUDE.md")
        return any(self.workspace.is_file(path) for path in paths)

    def _report_unloaded_agents_files(self) -> None:
        """Add a finding for each AGENTS.md of the project that no import has brought in."""
        for folder in self.workspace.folders_from_root:
            path = folder / "AGENTS.md"
            if self.workspace.is_file(path) and os.path.realpath(path) not in self._seen:
                self.add_finding(Trouble.NOT_LOADED, path, "the project has a CLAUDE.md, and none imports this file")

    def _load_folder(self, folder: Path, names: tuple[str, ...], when: str) -> None:
        """Add a folder's files with these names, its rules, and its CLAUDE.local.md, all loaded on occasion `when`."""
        shared = _Origin(project_scope(folder), when)
        for name in names:
            self._load(folder / name, ItemKind.INSTRUCTIONS, shared)
        self._load_rules(folder / ".claude/rules", shared)
        private = _Origin(Scope(Owner.LOCAL, folder), when)
        self._load(folder / _LOCAL_NAME, ItemKind.INSTRUCTIONS, private)

    def _load_rules(self, folder: Path, origin: _Origin) -> None:
        """Add each Markdown file under a folder of rules."""
        for path in self.workspace.find(folder, "**/*.md"):
            self._load(path, ItemKind.RULE, origin)

    def _load(self, path: Path, kind: ItemKind, origin: _Origin) -> None:
        """Add a file if the host would load it, and then the files that it imports."""
        text = self._read_if_new(path)
        if text is None:
            return
        globs = path_globs(front_matter(text)) if kind is ItemKind.RULE else []
        when = f"a file that matches {', '.join(globs)} is read" if globs else origin.when
        content = _without_comments(body(text)).strip()
        sent = ""
        if content and when == ALWAYS:
            sent = f"Contents of {path} ({_LABELS[origin.scope.owner]}):\n\n{content}\n\n"
        item = SetupItem(path, kind, origin.scope, text, sent_text=sent, when=when)
        self.setup.items.append(item)

        # A rule's globs don't apply to its imports, so they keep `origin.when`.
        origin_of_imports = replace(origin, importers=(*origin.importers, os.path.realpath(path)))
        for name in dict.fromkeys(_imported_names(content)):
            self._follow_import(name, item, origin_of_imports)

    def _read_if_new(self, path: Path) -> str | None:
        """Read a file and mark it as loaded. Return None if it is missing, already loaded, excluded or too large."""
        real = os.path.realpath(path)
        is_excluded = any(glob.fullmatch(path.as_posix()) for glob in self._excluded)
        if real in self._seen or is_excluded:
            return None
        if os.path.isfile(path) and os.path.getsize(path) > MOST_BYTES:
            self.add_finding(Trouble.HUGE, path, f"the host skips a file of over {MOST_BYTES:,} bytes")
            return None
        text = self.read(path)
        if text is not None:
            self._seen.add(real)
        return text

    def _follow_import(self, name: str, importer: SetupItem, origin: _Origin) -> None:
        """Add the file that `@name` imports, or a finding that says why the host doesn't load it."""
        folder = importer.real_path.parent
        target = self.workspace.resolve(name, folder)
        if not os.path.exists(target):  # try without the sentence's punctuation, as in "See @a.md."
            target = self.workspace.resolve(name.rstrip(".,;:!?)") or name, folder)
        obstacle = self._import_obstacle(name, target, origin)
        if obstacle:
            first_word = name.split()[0]
            line = line_of(importer.text, f"@{first_word}")
            self.add_finding(obstacle.kind, importer.path, f"@{name} {obstacle.reason}", line)
        elif os.path.exists(target):
            self._load(target, ItemKind.IMPORT, origin)

    def _import_obstacle(self, name: str, target: Path, origin: _Origin) -> _Obstacle | None:
        """Return why the import of `target` as `@name` is not followed, or None if there is nothing to report."""
        if not os.path.exists(target):
            return _Obstacle(Trouble.DEAD_IMPORT, "leads to no file") if looks_like_a_file(name) else None
        real = os.path.realpath(target)
        if real in origin.importers:
            return _Obstacle(Trouble.CYCLE, "leads back to a file that imports this one; each is loaded once")
        if real in self._seen:  # it is loaded already
            return None
        if len(origin.importers) > _DEEPEST_IMPORT:
            return _Obstacle(Trouble.NOT_LOADED, f"is more than {_DEEPEST_IMPORT} imports deep")
        media_type = mimetypes.types_map.get(target.suffix.lower(), "")
        if _NOT_TEXT.match(media_type):
            return _Obstacle(Trouble.BINARY, "is not a text file, so the host skips it")
        may_be_outside = origin.scope.owner is Owner.USER or self._may_import_outside
        if may_be_outside or Path(real).is_relative_to(self.workspace.folder):
            return None
        return _Obstacle(Trouble.NOT_LOADED, "lies outside this folder, and such imports are not approved in the host")

    def _read_memory(self, settings: Fields) -> None:
        """Add the notes that the agent keeps for this project. Only their index, MEMORY.md, is always loaded."""
        if settings["autoMemoryEnabled"].is_off or self.workspace.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY") == "1":
            return
        # The folder is named after the project's path: /home/me/app becomes -home-me-app.
        project_key = re.sub(r"[^A-Za-z0-9]", "-", project_of(self.workspace.folder))
        memory_folder = settings["autoMemoryDirectory"].text or f"projects/{project_key}/memory"
        folder = self.workspace.resolve(memory_folder, self.user.folder)
        scope = Scope(Owner.LOCAL, self.workspace.root)
        for path in self.workspace.find(folder, "*.md"):
            text = (self.read(path) or "").strip()
            if path.name != "MEMORY.md":
                self.setup.items.append(SetupItem(path, ItemKind.MEMORY, scope, text, when="the agent looks it up"))
            elif text:
                self.setup.items.append(_memory_index(path, scope, text))


def _memory_index(path: Path, scope: Scope, text: str) -> SetupItem:
    """Return the item for MEMORY.md. The host sends only its first lines, as a block quotation."""
    lines = text[:_MEMORY_CHARACTERS].split("\n")[:_MEMORY_LINES]
    is_cut = "\n".join(lines) != text
    total_lines = text.count("\n") + 1
    truncation = f"after line {len(lines)} of {total_lines:,}" if is_cut else ""
    heading = f"Contents of {path} (user's auto-memory, persists across conversations):\n\n"
    quotation = "".join(f"> {line}\n" for line in lines)
    return SetupItem(path, ItemKind.MEMORY, scope, text, sent_text=heading + quotation, truncation=truncation)


@lru_cache(_MOST_CACHED)
def _without_comments(text: str) -> str:
    """Remove the HTML comments that stand on lines of their own, as the host does."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for token in reversed(_MARKDOWN.parse(text)):  # from the end, so that the line numbers hold
        is_top_level_html = token.type == "html_block" and token.level == 0
        if is_top_level_html and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            lines[start:end] = _COMMENT.sub("", token.content).strip().splitlines()
    return "\n".join(lines)


@lru_cache(_MOST_CACHED)
def _imported_names(text: str) -> tuple[str, ...]:
    """Return the name after each `@` in the text, except in code."""
    if "@" not in text:
        return ()
    spellings: list[str] = []
    for block in _MARKDOWN.parse(text):
        for token in block.children or []:
            if token.type == "text":
                spellings += _IMPORT.findall(token.content)
    return tuple(spelling.replace("\\ ", " ") for spelling in spellings if spelling.strip("\\ "))


READER = Claude
