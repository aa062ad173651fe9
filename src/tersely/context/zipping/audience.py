"""Who loads a file: which hosts, and whether teammates do. This decides where its rules may go."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Item, Kind, Owner
from tersely.skills.library.layout import GENERATED, is_entry
from tersely.skills.parse.links import MARKDOWN

_HOST_FOLDERS = {".claude", ".codex", ".gemini", ".opencode", ".agents", ".pi"}


@dataclass(frozen=True)
class Loaded:
    """A file of the set, with each host's view of it."""

    item: Item
    views: dict[str, Item]  # of every host that would load it, in use here or not
    readers: frozenset[str]  # the hosts among them that are in use

    @property
    def path(self) -> Path:
        return self.item.real


class Audience:
    def __init__(self, host: str, place: Place) -> None:
        self.place = place
        self.setups = {name: read_setup(name, place) for name in HOSTS}
        in_use = {host, *hosts_in_use(place)}
        self.files = []
        for real, item in self.setups[host].always_read.items():
            views = {name: view for name, setup in self.setups.items() for view in setup.items if view.real == real}
            self.files.append(Loaded(item, views, frozenset(views.keys() & in_use)))

    def why_left(self, file: Loaded) -> str:
        """Why a file may not be rewritten. Empty if it may."""
        item = file.item
        if item.kind is Kind.MEMORY or item.scope.owner in (Owner.MANAGED, Owner.PLUGIN):
            return "the host, a plugin or an organisation keeps it"
        if item.scope.owner is not Owner.USER and not file.path.is_relative_to(self.place.root):
            return "it lies outside this project"
        folders = file.path.parts if item.scope.owner is Owner.USER else file.path.relative_to(self.place.root).parts
        is_for_agents = item.kind is not Kind.IMPORT or is_entry(file.path) or _HOST_FOLDERS.intersection(folders)
        if not is_for_agents or file.path.suffix.lower() not in MARKDOWN:
            return "people or programs may read it too; `tersely skill zip` compresses it by itself"
        if GENERATED.search(item.text[:300]):
            return "it is generated"
        return "" if os.access(file.path, os.W_OK) else "it is read-only"

    def is_always_beside(self, holder: Loaded, file: Loaded) -> bool:
        """Whether everyone who loads `file`, with any host and in any folder, loads all of `holder` too."""
        for host in file.views:
            view = holder.views.get(host)
            if not view or not view.is_always_read or view.cut or view.kind is Kind.MEMORY:
                return False
            if host == "claude" and view.kind is Kind.INSTRUCTIONS and view.path.name == "AGENTS.md":
                return False  # anyone's CLAUDE.local.md switches it off
        own = file.item.scope
        other = holder.item.scope
        if own.owner is Owner.USER or other.owner is Owner.USER:
            return other.owner is Owner.USER and own.owner is not Owner.PROJECT
        if not holder.path.is_relative_to(self.place.root) or not own.folder.is_relative_to(other.folder):
            return False
        if holder.item.kind is Kind.IMPORT and own.folder != other.folder:
            return False  # a host that starts lower down may refuse the import
        if own.owner is Owner.LOCAL:
            return other.owner in (Owner.PROJECT, Owner.LOCAL)
        return other.owner is Owner.PROJECT and (self._is_tracked(holder.path) or self.is_ignored(file.path))

    def is_ignored(self, path: Path) -> bool:
        """Whether git keeps the file from teammates."""
        return bool(self.place.repository) and self._git("check-ignore", "-q", "--", path) == 0

    def _is_tracked(self, path: Path) -> bool:
        return not self.place.repository or self._git("ls-files", "--error-unmatch", "--", path) == 0

    def _git(self, *words: str | Path) -> int | None:
        """The exit status, or None without git. The repository's own monitor program is not started."""
        argv = ["git", "-c", "core.fsmonitor=false", *map(str, words)]
        try:
            return subprocess.run(argv, cwd=self.place.root, env=self.place.env, capture_output=True).returncode
        except OSError:
            return None
