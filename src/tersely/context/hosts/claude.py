"""Claude Code: CLAUDE.md files up the tree with their imports, rules folders, memory, and the lists of skills."""

from __future__ import annotations

import mimetypes
import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

from tersely.context.disk import glob_pattern
from tersely.context.fields import Fields, body, front_matter
from tersely.context.hosts.claude_lists import Lists, path_globs
from tersely.context.hosts.reader import MOST_BYTES, Reader, line_of, project
from tersely.context.records import Item, Kind, Owner, Scope, Trouble
from tersely.support.projects import project_of

_DEEPEST_IMPORT = 4
_MEMORY_LINES = 200
_MEMORY_CHARACTERS = 25_000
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
_LIKE_A_FILE = re.compile(r"(?:\.{1,2}|~)?/.+|.+\.[A-Za-z]\w{0,7}\W?")  # unlike @someone or @scope/package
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
    when: str = ""  # the occasion, if it is not always loaded
    importers: tuple[str, ...] = ()  # the real paths of the files whose imports led to it


class Claude(Reader):
    def read_all(self) -> None:
        """Add the instructions, the memory, the lists of skills and agents, and the MCP servers."""
        place = self.place
        own = place.folder / ".claude"
        files = [self.user.folder / "settings.json", own / "settings.json", own / "settings.local.json"]
        settings = self.read_settings(*files)
        state = self.read_settings(place.named_by(self.host.folder.variable, place.home) / ".claude.json")
        project_state = state["projects"][project_of(place.folder)]
        self._may_import_outside = project_state["hasClaudeMdExternalIncludesApproved"].is_on
        self._excluded = [glob_pattern(glob) for glob in settings["claudeMdExcludes"].texts]
        self._seen: set[str] = set()  # real paths
        self._read_managed_and_user_files()
        self._read_project_files()
        self._read_memory(settings)
        Lists(self, settings).read_all()
        self._read_servers(settings, state, project_state)

    def _read_servers(self, settings: Fields, state: Fields, project_state: Fields) -> None:
        """Add the MCP servers of the user and the project, but for those that are switched off here."""
        shared = [self.read_settings(folder / ".mcp.json") for folder in self.place.from_root]
        for source in (state, project_state, *shared):
            self.add_servers(source["mcpServers"])
        disabled = project_state["disabledMcpServers"].texts
        disabled += (project_state | settings)["disabledMcpjsonServers"].texts
        self.setup.servers = [name for name in self.setup.servers if name not in disabled]

    def _read_managed_and_user_files(self) -> None:
        """Add the organisation's CLAUDE.md, and then the user's with the user's rules."""
        managed = Scope(Owner.MANAGED, Path(_MANAGED.get(sys.platform, "/etc/claude-code")))
        self._load(managed.folder / "CLAUDE.md", Kind.INSTRUCTIONS, _Origin(managed))
        self._load(self.user.folder / "CLAUDE.md", Kind.INSTRUCTIONS, _Origin(self.user))
        self._load_rules(self.user.folder / "rules", _Origin(self.user))

    def _read_project_files(self) -> None:
        """Add the files of each folder from the top down to this one, and then those that wait in subfolders."""
        has_claude_md = self._has_claude_md()
        names = _OWN_NAMES if has_claude_md else (*_OWN_NAMES, *_FALLBACK_NAMES)
        for folder in self.place.from_top:
            self._load_folder(folder, names, when="")
        for folder in self.place.tree.holding(".claude", _LOCAL_NAME, *names):
            self._load_folder(folder, names, when=self.on_reading_in(folder))
        if has_claude_md:
            self._note_unloaded_agents_files()

    def _has_claude_md(self) -> bool:
        """Whether this folder or one above has a CLAUDE.md other than the user's, which switches AGENTS.md off."""
        paths: set[Path] = set()
        for folder in self.place.from_top:
            paths |= {folder / name for name in (*_OWN_NAMES, _LOCAL_NAME)}
        paths.discard(self.user.folder / "CLAUDE.md")
        return any(self.place.is_file(path) for path in paths)

    def _note_unloaded_agents_files(self) -> None:
        """Add a finding for each AGENTS.md of the project that no import has brought in."""
        for folder in self.place.from_root:
            path = folder / "AGENTS.md"
            if self.place.is_file(path) and os.path.realpath(path) not in self._seen:
                self.add_finding(Trouble.NOT_LOADED, path, "the project has a CLAUDE.md, and none imports this file")

    def _load_folder(self, folder: Path, names: tuple[str, ...], when: str) -> None:
        """Add one folder's files of these names, its rules, and its private file."""
        shared = _Origin(project(folder), when)
        for name in names:
            self._load(folder / name, Kind.INSTRUCTIONS, shared)
        self._load_rules(folder / ".claude/rules", shared)
        private = _Origin(Scope(Owner.LOCAL, folder), when)
        self._load(folder / _LOCAL_NAME, Kind.INSTRUCTIONS, private)

    def _load_rules(self, folder: Path, origin: _Origin) -> None:
        """Add each Markdown file under a folder of rules."""
        for path in self.place.find(folder, "**/*.md"):
            self._load(path, Kind.RULE, origin)

    def _load(self, path: Path, kind: Kind, origin: _Origin) -> None:
        """Add a file if the host would load it, and then the files that it imports."""
        text = self._read_new(path)
        if text is None:
            return
        globs = path_globs(front_matter(text)) if kind is Kind.RULE else []
        when = f"a file that matches {', '.join(globs)} is read" if globs else origin.when
        shown = _without_comments(body(text)).strip()
        sent = ""
        if shown and not when:
            sent = f"Contents of {path} ({_LABELS[origin.scope.owner]}):\n\n{shown}\n\n"
        item = Item(path, kind, origin.scope, text, sent, when)
        self.setup.items.append(item)
        # A rule's `paths` don't hold for its imports, so those are loaded even where the rule is not.
        of_imports = replace(origin, importers=(*origin.importers, os.path.realpath(path)))
        for name in dict.fromkeys(_imports(shown)):
            self._follow_import(name, item, of_imports)

    def _read_new(self, path: Path) -> str | None:
        """The text of a file, or None if it is missing, already loaded, excluded by a setting, or too large."""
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

    def _follow_import(self, name: str, importer: Item, origin: _Origin) -> None:
        """Add the file that `@name` stands for, or a finding that says why the host doesn't load it."""
        folder = importer.real.parent
        target = self.place.resolve(name, folder)
        if not os.path.exists(target):  # the punctuation may be the sentence's
            target = self.place.resolve(name.rstrip(".,;:!?)") or name, folder)
        obstacle = self._obstacle(name, target, origin)
        if obstacle:
            first_word = name.split()[0]
            line = line_of(importer.text, f"@{first_word}")
            self.add_finding(obstacle.kind, importer.path, f"@{name} {obstacle.reason}", line)
        elif os.path.exists(target):
            self._load(target, Kind.IMPORT, origin)

    def _obstacle(self, name: str, target: Path, origin: _Origin) -> _Obstacle | None:
        """Why an import is not followed. None if it is, or if that is not worth a finding."""
        if not os.path.exists(target):
            return _Obstacle(Trouble.DEAD_IMPORT, "leads to no file") if _LIKE_A_FILE.fullmatch(name) else None
        real = os.path.realpath(target)
        if real in origin.importers:
            return _Obstacle(Trouble.CYCLE, "leads back to a file that imports this one; each is loaded once")
        if real in self._seen:
            return None
        if len(origin.importers) > _DEEPEST_IMPORT:
            return _Obstacle(Trouble.NOT_LOADED, f"is more than {_DEEPEST_IMPORT} imports deep")
        media_type = mimetypes.types_map.get(target.suffix.lower(), "")
        if _NOT_TEXT.match(media_type):
            return _Obstacle(Trouble.BINARY, "is not a text file, so the host skips it")
        may_be_outside = origin.scope.owner is Owner.USER or self._may_import_outside
        if may_be_outside or Path(real).is_relative_to(self.place.folder):
            return None
        return _Obstacle(Trouble.NOT_LOADED, "lies outside this folder, and such imports are not approved in the host")

    def _read_memory(self, settings: Fields) -> None:
        """Add the notes that the agent keeps for this project. Only their index, MEMORY.md, is always loaded."""
        if settings["autoMemoryEnabled"].is_off or self.place.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY") == "1":
            return
        key = re.sub(r"[^A-Za-z0-9]", "-", project_of(self.place.folder))
        folder = self.place.resolve(settings["autoMemoryDirectory"].text or f"projects/{key}/memory", self.user.folder)
        scope = Scope(Owner.LOCAL, self.place.root)
        for path in self.place.find(folder, "*.md"):
            text = (self.read(path) or "").strip()
            if path.name != "MEMORY.md":
                self.setup.items.append(Item(path, Kind.MEMORY, scope, text, when="the agent looks it up"))
            elif text:
                self.setup.items.append(_memory_index(path, scope, text))


def _memory_index(path: Path, scope: Scope, text: str) -> Item:
    """MEMORY.md as the host sends it: its first lines, as a quotation."""
    lines = text[:_MEMORY_CHARACTERS].split("\n")[:_MEMORY_LINES]
    is_cut = "\n".join(lines) != text
    total = text.count("\n") + 1
    cut = f"after line {len(lines)} of {total:,}" if is_cut else ""
    heading = f"Contents of {path} (user's auto-memory, persists across conversations):\n\n"
    quotation = "".join(f"> {line}\n" for line in lines)
    return Item(path, Kind.MEMORY, scope, text, heading + quotation, cut=cut)


def _without_comments(text: str) -> str:
    """The text without the HTML comments that stand on lines of their own, which the host leaves out."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for token in reversed(_MARKDOWN.parse(text)):  # from the end, so that the line numbers hold
        is_top_level_html = token.type == "html_block" and token.level == 0
        if is_top_level_html and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            lines[start:end] = _COMMENT.sub("", token.content).strip().splitlines()
    return "\n".join(lines)


def _imports(text: str) -> list[str]:
    """The names after an @, outside code."""
    if "@" not in text:
        return []
    spellings: list[str] = []
    for block in _MARKDOWN.parse(text):
        for token in block.children or []:
            if token.type == "text":
                spellings += _IMPORT.findall(token.content)
    return [spelling.replace("\\ ", " ") for spelling in spellings if spelling.strip("\\ ")]


READER = Claude
