"""Claude Code: CLAUDE.md files up the tree with their imports, rules folders, memory, and the lists of skills."""

from __future__ import annotations

import mimetypes
import os
import re
import sys
from collections.abc import Iterator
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


class Claude(Reader):
    def read_all(self) -> None:
        place = self.place
        own = place.folder / ".claude"
        settings = self.settings(self.user.folder / "settings.json", own / "settings.json", own / "settings.local.json")
        state = self.settings(place.named_by("CLAUDE_CONFIG_DIR", place.home) / ".claude.json")
        project_state = state["projects"][project_of(place.folder)]
        self._may_import_outside = project_state["hasClaudeMdExternalIncludesApproved"].is_on
        self._excluded = [glob_pattern(glob) for glob in settings["claudeMdExcludes"].texts]
        self._seen: set[str] = set()
        self._read_instructions()
        self._read_memory(settings)
        Lists(self, settings).read_all()
        shared = [self.settings(folder / ".mcp.json") for folder in place.from_root]
        for source in (state, project_state, *shared):
            self.add_servers(source["mcpServers"])
        off = project_state["disabledMcpServers"].texts + (project_state | settings)["disabledMcpjsonServers"].texts
        self.setup.servers = [name for name in self.setup.servers if name not in off]

    def _read_instructions(self) -> None:
        managed = Scope(Owner.MANAGED, Path(_MANAGED.get(sys.platform, "/etc/claude-code")))
        self._load(managed.folder / "CLAUDE.md", Kind.INSTRUCTIONS, managed)
        self._load(self.user.folder / "CLAUDE.md", Kind.INSTRUCTIONS, self.user)
        self._load_rules(self.user.folder / "rules", self.user)
        folders = self.place.from_top
        own = {folder / name for folder in folders for name in (*_OWN_NAMES, _LOCAL_NAME)}
        has_own = any(map(self.place.is_file, own - {self.user.folder / "CLAUDE.md"}))
        names = _OWN_NAMES if has_own else (*_OWN_NAMES, *_FALLBACK_NAMES)
        for folder in folders:
            self._load_folder(folder, names, when="")
        for folder in self.place.tree.holding(".claude", _LOCAL_NAME, *names):
            self._load_folder(folder, names, when=self.on_reading_in(folder))
        for path in (folder / "AGENTS.md" for folder in self.place.from_root):
            if has_own and self.place.is_file(path) and os.path.realpath(path) not in self._seen:
                self.note(Trouble.NOT_LOADED, path, "the project has a CLAUDE.md, and none imports this file")

    def _load_folder(self, folder: Path, names: tuple[str, ...], when: str) -> None:
        for name in names:
            self._load(folder / name, Kind.INSTRUCTIONS, project(folder), when)
        self._load_rules(folder / ".claude/rules", project(folder), when)
        self._load(folder / _LOCAL_NAME, Kind.INSTRUCTIONS, Scope(Owner.LOCAL, folder), when)

    def _load_rules(self, folder: Path, scope: Scope, when: str = "") -> None:
        for path in self.place.find(folder, "**/*.md"):
            self._load(path, Kind.RULE, scope, when)

    def _load(self, path: Path, kind: Kind, scope: Scope, when: str = "", chain: tuple[str, ...] = ()) -> None:
        """`chain` holds the real paths of the files whose imports led here."""
        real = os.path.realpath(path)
        if real in self._seen or any(glob.fullmatch(path.as_posix()) for glob in self._excluded):
            return
        if os.path.isfile(path) and os.path.getsize(path) > MOST_BYTES:
            self.note(Trouble.HUGE, path, f"the host skips a file of over {MOST_BYTES:,} bytes")
            return
        text = self.read(path)
        if text is None:
            return
        self._seen.add(real)
        globs = path_globs(front_matter(text)) if kind is Kind.RULE else []
        shown = _without_comments(body(text)).strip()
        own_when = f"a file that matches {', '.join(globs)} is read" if globs else when
        sent = f"Contents of {path} ({_LABELS[scope.owner]}):\n\n{shown}\n\n" if shown and not own_when else ""
        self.setup.items.append(Item(path, kind, scope, text, sent, own_when))
        for name in dict.fromkeys(_imports(shown)):
            target = self.place.resolve(name, Path(real).parent)
            if not os.path.exists(target):  # the punctuation may be the sentence's
                target = self.place.resolve(name.rstrip(".,;:!?)") or name, Path(real).parent)
            trouble = self._obstacle(name, target, scope, (*chain, real))
            if trouble:
                self.note(trouble[0], path, f"@{name} {trouble[1]}", line_of(text, "@" + name.split()[0]))
            elif os.path.exists(target):
                # An import has no condition of its own, so it is loaded even where its rule is not.
                self._load(target, Kind.IMPORT, scope, when, (*chain, real))

    def _obstacle(self, name: str, target: Path, scope: Scope, chain: tuple[str, ...]) -> tuple[Trouble, str] | None:
        """Why an import is not followed."""
        if not os.path.exists(target):
            return (Trouble.DEAD_IMPORT, "leads to no file") if _LIKE_A_FILE.fullmatch(name) else None
        if os.path.realpath(target) in chain:
            return Trouble.CYCLE, "leads back to a file that imports this one; each is loaded once"
        if os.path.realpath(target) in self._seen:
            return None
        if len(chain) > _DEEPEST_IMPORT:
            return Trouble.NOT_LOADED, f"is more than {_DEEPEST_IMPORT} imports deep"
        if _NOT_TEXT.match(mimetypes.types_map.get(target.suffix.lower(), "")):
            return Trouble.BINARY, "is not a text file, so the host skips it"
        is_outside = not Path(os.path.realpath(target)).is_relative_to(self.place.folder)
        if is_outside and scope.owner is not Owner.USER and not self._may_import_outside:
            return Trouble.NOT_LOADED, "lies outside this folder, and such imports are not approved in the host"
        return None

    def _read_memory(self, settings: Fields) -> None:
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
                lines = text[:_MEMORY_CHARACTERS].split("\n")[:_MEMORY_LINES]
                total = text.count("\n") + 1
                cut = f"after line {len(lines)} of {total:,}" if "\n".join(lines) != text else ""
                sent = f"Contents of {path} (user's auto-memory, persists across conversations):\n\n"
                sent += "".join(f"> {line}\n" for line in lines)
                self.setup.items.append(Item(path, Kind.MEMORY, scope, text, sent, cut=cut))


def _without_comments(text: str) -> str:
    """The host leaves out the HTML comments that stand on lines of their own."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for token in reversed(_MARKDOWN.parse(text)):
        if token.type == "html_block" and token.map and not token.level and token.content.lstrip().startswith("<!--"):
            lines[slice(*token.map)] = _COMMENT.sub("", token.content).strip().splitlines()
    return "\n".join(lines)


def _imports(text: str) -> Iterator[str]:
    """The names after an @, outside code."""
    if "@" not in text:
        return
    for block in _MARKDOWN.parse(text):
        for token in block.children or []:
            if token.type == "text":
                yield from (name.replace("\\ ", " ") for name in _IMPORT.findall(token.content) if name.strip("\\ "))


READER = Claude
