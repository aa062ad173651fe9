"""The base class of the hosts' readers, which safely reads instruction files, settings and skills."""

from __future__ import annotations

import os
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tersely.catalog.host import Host
from tersely.context.disk import Workspace
from tersely.context.fields import Fields, front_matter
from tersely.context.records import Finding, ItemKind, Owner, Scope, Setup, SetupItem, Trouble
from tersely.skills.files import normalise
from tersely.support import jsontext

MOST_BYTES = 4 * 2**20  # that are read of one file
_MOST_SETTINGS_BYTES = 64 * 2**20
_HUGE = 200_000  # characters: a quarter of a usual context window
# A string or comment, which stays, or a comma before a closing bracket, which OpenCode allows.
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"|//.*|/\*[\s\S]*?\*/)|,(?=(?:\s|//.*\n)*+[\]}])')
_LIKE_A_FILE = re.compile(r"(?:\.{1,2}|~)?/.+|.+\.[A-Za-z]\w{0,7}\W?")


@dataclass(frozen=True)
class Definition:
    """A skill, command or agent: a file that the host lists by name and description, and loads only on use."""

    path: Path
    scope: Scope
    text: str
    fields: Fields  # its front matter

    @property
    def name(self) -> str:
        """The name in its front matter, or else that of its folder or file."""
        by_path = self.path.parent.name if self.path.name == "SKILL.md" else self.path.stem
        return self.fields["name"].text or by_path

    @property
    def description(self) -> str:
        return self.fields["description"].text

    def as_item(self, kind: ItemKind, list_entry: str, *, name: str = "", truncation: str = "") -> SetupItem:
        """Return this file as an item of a set-up. `list_entry` is its line in the host's list, or empty if hidden."""
        return SetupItem(
            self.path,
            kind,
            self.scope,
            self.text,
            sent_text=list_entry,
            when="it is used",
            name=name or self.name,
            truncation=truncation,
        )


class Reader(ABC):
    """Finds what one host would load in one workspace, and gathers it in `setup`."""

    def __init__(self, host: Host, workspace: Workspace) -> None:
        """Start with an empty set-up, and locate the user's folder for this host, such as `~/.claude`."""
        self.host = host
        self.workspace = workspace
        self.setup = Setup(host.name)
        base = workspace.path_from_env(host.folder.variable, workspace.home / host.folder.default)
        self.user = Scope(Owner.USER, base / host.folder.subfolder)
        self._definitions_seen: set[str] = set()  # the real paths that `read_definitions` has met

    @abstractmethod
    def read_all(self) -> None:
        """Fill `setup`."""

    def is_in_use(self) -> bool:
        """Return whether the user has the host's folder, or the project has one of the host's files."""
        names = [self.host.project_folder, *self.host.instructions.traces]
        paths = [self.user.folder]
        for folder in self.workspace.folders_from_root:
            paths += [folder / name for name in names]
        return any(os.path.exists(path) for path in paths)

    def add_finding(self, kind: Trouble, path: Path, message: str, line: int = 0) -> None:
        """Add a finding, unless it is there already."""
        finding = Finding(kind, path, message, line)
        if finding not in self.setup.findings:
            self.setup.findings.append(finding)

    def read(self, path: Path) -> str | None:
        """Return a file's text, or None if it is missing or unreadable. Add a finding if it is binary or huge."""
        real = Path(os.path.realpath(path))
        if real in self.workspace.planned and not self.workspace.is_hidden(path):
            return normalise(self.workspace.planned[real])
        data = self._read_bytes(path, MOST_BYTES)
        if data is None:
            return None
        if b"\0" in data:
            self.add_finding(Trouble.BINARY, path, "it is not UTF-8 text, and the host sends it as if it were")
        elif len(data) > _HUGE:
            counted = f"; only the first {MOST_BYTES:,} are counted" if len(data) == MOST_BYTES else ""
            self.add_finding(Trouble.HUGE, path, f"it has {os.path.getsize(path):,} bytes{counted}")
        return normalise(data.decode(errors="replace"))

    def read_settings(self, *paths: Path) -> Fields:
        """Read and merge these JSON or TOML files. Later files win, and an invalid one becomes a finding."""
        merged = Fields()
        for path in paths:
            data = self._read_bytes(path, _MOST_SETTINGS_BYTES) or b""
            text = data.decode("utf-8-sig", errors="replace")
            if not text.strip():
                continue
            try:
                settings = tomllib.loads(text) if path.suffix == ".toml" else _parse_json(text)
                merged |= Fields(settings)
            except (ValueError, RecursionError) as error:
                self.add_finding(Trouble.UNREADABLE, path, f"its settings are left out: {error}")
        return merged

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        """Return the first of these files that exists. Add a finding for each later one, which the host ignores."""
        present = [path for path in paths if self._check_is_file(path)]
        if not present:
            return None
        first, *others = present
        for path in others:
            # Compared in lower case, since AGENTS.md and AGENTS.MD are one file on macOS and Windows.
            is_same_file = os.path.realpath(path).lower() == os.path.realpath(first).lower()
            if not is_same_file:
                message = f"{self.workspace.display_path(first)} is loaded in its place"
                self.add_finding(Trouble.NOT_LOADED, path, message)
        return first

    def read_definitions(self, folder: Path, pattern: str, scope: Scope) -> Iterator[Definition]:
        """Read the skills, commands or agents whose files match a glob, each once however many links lead to it."""
        for path in self.workspace.find(folder, pattern):
            real = os.path.realpath(path)
            if real in self._definitions_seen:
                continue
            self._definitions_seen.add(real)
            text = self.read(path)
            if text is not None:
                yield Definition(path, scope, text, front_matter(text))

    def add_servers(self, servers: Fields) -> None:
        """Add the names of the MCP servers that are switched on in this table of settings."""
        for name in servers.names:
            is_off = servers[name]["enabled"].is_off or servers[name]["disabled"].is_on
            if not is_off and name not in self.setup.servers:
                self.setup.servers.append(name)

    def occasion_for_subfolder(self, folder: Path) -> str:
        """Describe when a subfolder's instructions are loaded, as in `a file in api/ is read`."""
        return f"a file in {self.workspace.display_path(folder)}/ is read"

    def _check_is_file(self, path: Path) -> bool:
        """Return whether the path is a file. If it is something else, such as a broken link, add a finding."""
        if self.workspace.is_file(path):
            return True
        if os.path.lexists(path):
            what = "a symbolic link that leads to no file" if os.path.islink(path) else "not a file"
            self.add_finding(Trouble.UNREADABLE, path, f"it is {what}")
        return False

    def _read_bytes(self, path: Path, limit: int) -> bytes | None:
        """Return up to `limit` bytes of a file, or None if it is missing or unreadable."""
        if not self._check_is_file(path):
            return None
        try:
            with open(path, "rb") as file:
                return file.read(limit)
        except OSError as error:
            self.add_finding(Trouble.UNREADABLE, path, f"it can't be read: {error.strerror}")
            return None


def _parse_json(text: str) -> object:
    """Parse JSON that may have comments and trailing commas."""
    return jsontext.parse(_TRAILING_COMMA.sub(r"\1", text), comments=True)


def project_scope(folder: Path) -> Scope:
    """Return the scope of a project's files in this folder."""
    return Scope(Owner.PROJECT, folder)


def xml_entry(tag: str, **fields: object) -> str:
    """Format one entry of the XML lists in which most hosts name their skills, with an element for each field."""
    lines = "".join(f"    <{name}>{value}</{name}>\n" for name, value in fields.items())
    return f"  <{tag}>\n{lines}  </{tag}>\n"


def looks_like_a_file(name: str) -> bool:
    """Return whether `@name` is meant as an import, unlike `@someone` or `@scope/package`."""
    return bool(_LIKE_A_FILE.fullmatch(name))


def line_of(text: str, part: str) -> int:
    """Return the number of the line where `part` first occurs in the text, or 1 if it doesn't."""
    if part not in text:
        return 1
    return text.count("\n", 0, text.index(part)) + 1
