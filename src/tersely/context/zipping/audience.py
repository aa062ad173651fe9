"""Who loads a file: which hosts, and whether teammates do. This decides where its rules may go."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Item, Kind, Owner
from tersely.skills.library.layout import GENERATED, is_entry
from tersely.skills.parse.links import MARKDOWN

_HOST_FOLDERS = {".agents", *(host.project_folder for host in HOSTS.values())}
_NOTICE_WITHIN = 300  # characters from its start, in which a generated file says that it is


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
    """The files that one host always loads, and who else loads them."""

    def __init__(self, host: str, place: Place) -> None:
        self.place = place
        self.setups = {name: read_setup(name, place) for name in HOSTS}
        self.all_items = list(chain.from_iterable(setup.items for setup in self.setups.values()))
        in_use = {host, *hosts_in_use(place)}
        self.files = []
        for item in self.setups[host].always_read.values():
            views = self._views_of(item.real)
            self.files.append(Loaded(item, views, frozenset(views.keys() & in_use)))
        self._git_answers: dict[tuple[str | Path, ...], bool] = {}

    def why_left(self, file: Loaded) -> str:
        """Why an always-loaded file may not be rewritten. Empty if it may."""
        reason = self.why_not_ours(file.item)
        if not reason and not self._is_for_agents(file):
            return "people or programs may read it too; `tersely skill zip` compresses it by itself"
        return reason

    def why_not_ours(self, item: Item) -> str:
        """Why no part of a file may be changed. Empty if it may."""
        if item.kind is Kind.MEMORY or item.scope.owner in (Owner.MANAGED, Owner.PLUGIN):
            return "the host, a plugin or an organisation keeps it"
        if item.scope.owner is not Owner.USER and not item.real.is_relative_to(self.place.root):
            return "it lies outside this project"
        if GENERATED.search(item.text[:_NOTICE_WITHIN]):
            return "it is generated"
        return "" if os.access(item.real, os.W_OK) else "it is read-only"

    def is_always_beside(self, holder: Loaded, file: Loaded) -> bool:
        """Whether everyone who loads `file`, with any host and in any folder, loads all of `holder` too."""
        if not all(_is_surely_loaded(holder, host) for host in file.views):
            return False
        own = file.item.scope
        other = holder.item.scope
        if Owner.USER in (own.owner, other.owner):
            return other.owner is Owner.USER and own.owner is not Owner.PROJECT
        if not self._is_loaded_from_folder_of(holder, file):
            return False
        if own.owner is Owner.LOCAL:
            return other.owner in (Owner.PROJECT, Owner.LOCAL)
        teammates_have_both = self._is_tracked(holder.path) or self._is_ignored(file.path)
        return other.owner is Owner.PROJECT and teammates_have_both

    def is_shared_alike(self, path: Path, file: Loaded) -> bool:
        """Whether the same people would have a file at `path` as have `file`."""
        if file.item.scope.owner is Owner.USER:
            return True
        leads_elsewhere = Path(os.path.realpath(path)) != path
        return not leads_elsewhere and self._is_ignored(path) == self._is_ignored(file.path)

    def _is_loaded_from_folder_of(self, holder: Loaded, file: Loaded) -> bool:
        """Whether a host that starts where `file` belongs loads `holder`, as a file of the same project."""
        if not holder.path.is_relative_to(self.place.root):
            return False
        if holder.item.kind is Kind.IMPORT:  # a host that starts lower down may refuse the import
            return file.item.scope.folder == holder.item.scope.folder
        return file.item.scope.folder.is_relative_to(holder.item.scope.folder)

    def _views_of(self, real: Path) -> dict[str, Item]:
        """Each host's item for a file, of the hosts that have one."""
        views = {}
        for name, setup in self.setups.items():
            for item in setup.items:
                if item.real == real:
                    views[name] = item
        return views

    def _is_for_agents(self, file: Loaded) -> bool:
        """Whether the file is Markdown that only agents read. An import is only if its name or its folder says so."""
        if file.path.suffix.lower() not in MARKDOWN:
            return False
        if file.item.kind is not Kind.IMPORT or is_entry(file.path):
            return True
        is_users = file.item.scope.owner is Owner.USER
        path = file.path if is_users else file.path.relative_to(self.place.root)
        return not _HOST_FOLDERS.isdisjoint(path.parts)

    def _is_ignored(self, path: Path) -> bool:
        """Whether git keeps the file from teammates."""
        return bool(self.place.repository) and self._git_agrees("check-ignore", "-q", "--", path)

    def _is_tracked(self, path: Path) -> bool:
        return not self.place.repository or self._git_agrees("ls-files", "--error-unmatch", "--", path)

    def _git_agrees(self, *words: str | Path) -> bool:
        """Whether the git command succeeds. Each is run only once."""
        if words not in self._git_answers:
            self._git_answers[words] = self._git(*words) == 0
        return self._git_answers[words]

    def _git(self, *words: str | Path) -> int | None:
        """Run git, and return its exit status, or None without git. The repository's monitor is not started."""
        argv = ["git", "-c", "core.fsmonitor=false", *map(str, words)]
        try:
            return subprocess.run(argv, cwd=self.place.root, env=self.place.env, capture_output=True).returncode
        except OSError:
            return None


def _is_surely_loaded(file: Loaded, host: str) -> bool:
    """Whether the host puts all of the file into every call, whatever files of their own its users add."""
    view = file.views.get(host)
    if not view or not view.is_always_read or view.cut or view.kind is Kind.MEMORY:
        return False
    is_fallback = view.kind is Kind.INSTRUCTIONS and view.path.name in HOSTS[host].instructions.fallback_names
    return not is_fallback  # anyone's local file of the host's own name would switch it off
