"""Who loads a file: which hosts, and whether teammates do. That decides where the file's rules may move."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import ItemKind, Owner, Setup, SetupItem
from tersely.context.zipping.sharing import Git, GitStatus
from tersely.skills.library.layout import GENERATED, is_entry
from tersely.skills.parse.links import MARKDOWN, links

_HOST_FOLDERS = {".agents", *(host.project_folder for host in HOSTS.values())}
_NOTICE_WITHIN = 300  # characters; a generated file says so near its start
_MAY_LINK_TO_ANCHOR = re.compile(r"[^\s#(]#")  # far quicker than parsing the file


@dataclass(frozen=True, eq=False)
class LoadedFile:
    """An always-loaded file, and which hosts load it."""

    item: SetupItem  # as the host that is being compressed loads it
    items_by_host: dict[str, SetupItem]  # for every host that would load it, here or in a fresh clone
    active_hosts: frozenset[str]  # those of the hosts that are in use
    sure_hosts: frozenset[str]  # those that put all of it into every call here
    sure_hosts_in_clone: frozenset[str]  # and those that do so for a teammate

    @property
    def path(self) -> Path:
        """The file's real path, with symbolic links followed."""
        return self.item.real_path

    @property
    def is_folders_entry(self) -> bool:
        """Whether it is an instruction file, such as AGENTS.md, of the very folder that it configures."""
        return is_entry(self.path) and self.path.parent == self.item.scope.folder


class Audience:
    """The files that one host always loads, and who else loads them."""

    def __init__(self, host: str, workspace: Workspace) -> None:
        """Read every host's set-up, here and in a fresh clone, and list in `files` those that `host` always loads."""
        self.workspace = workspace
        self.git = Git(workspace.env)
        self.hosts_in_use = frozenset({host, *hosts_in_use(workspace)})
        # A teammate has neither the user's home folder nor the files that git doesn't track.
        self._clone = replace(workspace, env={"HOME": os.devnull}, is_hidden=self._is_missing_from_clone)
        self.setups = _read_setups(workspace)
        self.clone_setups = _read_setups(self._clone)
        self.all_items = list(chain.from_iterable(setup.items for setup in self.setups.values()))
        self.files = [self._loaded_file(item) for item in self.setups[host].always_loaded_files.values()]

    @cached_property
    def linked_anchors(self) -> Mapping[Path, set[str]]:
        """The anchors in each file that any host's files link to, such as `setup` for `AGENTS.md#setup`."""
        anchors = defaultdict(set)
        texts = {item.real_path: item.text for item in self.all_items if _MAY_LINK_TO_ANCHOR.search(item.text)}
        for path, text in texts.items():
            for link in links(text):
                if link.path and link.anchor:
                    anchors[link.target(path)].add(link.anchor)
        return anchors

    def setups_with(self, planned: Mapping[Path, str]) -> dict[str, Setup]:
        """Return what each host would load here if these texts were written."""
        return _read_setups(self.workspace.with_planned(planned))

    def clone_setups_with(self, planned: Mapping[Path, str]) -> dict[str, Setup]:
        """Return what each host would load in a fresh clone if these texts were written. New files are left out."""
        return _read_setups(self._clone.with_planned(planned))

    def reason_not_to_rewrite(self, file: LoadedFile) -> str | None:
        """Return why the file's whole text may not be rewritten, or None if it may."""
        reason = self.reason_not_to_edit(file.item)
        if reason:
            return reason
        if not _is_only_for_this_setup(file):
            return "people or programs may read it too; `tersely skill zip` compresses it by itself"
        return None

    def reason_not_to_edit(self, item: SetupItem) -> str | None:
        """Return why no part of the file may be changed, or None if it may."""
        if item.kind is ItemKind.MEMORY or item.scope.owner in (Owner.MANAGED, Owner.PLUGIN):
            return "the host, a plugin or an organisation keeps it"
        if item.scope.owner is not Owner.USER and not self._is_in_project(item.real_path):
            return "it lies outside this project"
        if _is_users_outside_import(item):
            return "it lies outside your folder for this host, so others may use it too"
        if GENERATED.search(item.text[:_NOTICE_WITHIN]):
            return "it is generated"
        if not os.access(item.real_path, os.W_OK):
            return "it is read-only"
        if item.real_path.stat().st_nlink > 1:
            return "it has a hard link, so others may load it under another name"
        return None

    def is_always_loaded_with(self, companion: LoadedFile, file: LoadedFile) -> bool:
        """Return whether everyone who loads `file`, with any host and in any folder, also loads all of `companion`."""
        if not companion.sure_hosts.issuperset(file.items_by_host):
            return False
        if self._is_shared(file) and not companion.sure_hosts_in_clone.issuperset(file.items_by_host):
            return False
        file_owner = file.item.scope.owner
        companion_owner = companion.item.scope.owner
        if file_owner is Owner.USER:  # it is also loaded in other projects, and may be linked from a repository
            return companion_owner is Owner.USER and self.git.may_copy(companion.path, file.path)
        if companion_owner is Owner.USER:
            return file_owner is Owner.LOCAL
        if not self._is_loaded_from_folder_of(companion, file):
            return False
        return companion_owner is Owner.PROJECT or companion_owner is file_owner

    def may_move_to(self, path: Path, file: LoadedFile) -> bool:
        """Return whether a new file at `path` would reach the same people as `file`."""
        is_behind_symlink = Path(os.path.realpath(path)) != path
        if is_behind_symlink and file.item.scope.owner is not Owner.USER:
            return False  # teammates may not have the link
        return self.git.may_copy(file.path, path)

    def _loaded_file(self, item: SetupItem) -> LoadedFile:
        """Return the file of this item, with the hosts that load it."""
        here = _items_by_host(item.real_path, self.setups)
        in_clone = _items_by_host(item.real_path, self.clone_setups)
        items_by_host = in_clone | here
        active_hosts = self.hosts_in_use.intersection(items_by_host)
        return LoadedFile(item, items_by_host, active_hosts, _sure_hosts(here), _sure_hosts(in_clone))

    def _is_missing_from_clone(self, path: Path) -> bool:
        """Return whether a teammate would lack this file. Without a repository, they have the whole folder."""
        if not self.workspace.repository:
            return not path.is_relative_to(self.workspace.root)
        return not self.git.is_in_clone(path, self.workspace.repository)

    def _is_in_project(self, path: Path) -> bool:
        """Return whether the file is this project's own, and not that of a submodule or a nested clone."""
        is_in_same_repository = self.git.sharing(path).repository == self.workspace.repository
        return is_in_same_repository and path.is_relative_to(self.workspace.root)

    def _is_shared(self, file: LoadedFile) -> bool:
        """Return whether teammates may have the file. That holds for a tracked file, whoever imports it."""
        owner = file.item.scope.owner
        sharing = self.git.sharing(file.path)
        is_local_import = owner is Owner.LOCAL and file.item.kind is ItemKind.IMPORT
        if owner is Owner.PROJECT or is_local_import:
            return sharing.status is not GitStatus.IGNORED
        is_in_this_repository = sharing.repository is not None and sharing.repository == self.workspace.repository
        return is_in_this_repository and sharing.status in (GitStatus.TRACKED, GitStatus.UNKNOWN)

    def _is_loaded_from_folder_of(self, companion: LoadedFile, file: LoadedFile) -> bool:
        """Return whether `companion` is in this project, and is loaded by a host that starts in `file`'s folder."""
        if not companion.path.is_relative_to(self.workspace.root):
            return False
        file_folder = file.item.scope.folder
        if file_folder != self.workspace.folder:
            return False  # a parent folder's file may have readers there that it doesn't have here
        companion_folder = companion.item.scope.folder
        if companion.item.kind is ItemKind.IMPORT:  # a host that starts in a subfolder may refuse the import
            return file_folder == companion_folder
        return file_folder.is_relative_to(companion_folder)


def _read_setups(workspace: Workspace) -> dict[str, Setup]:
    return {host: read_setup(host, workspace) for host in HOSTS}


def _items_by_host(real_path: Path, setups: Mapping[str, Setup]) -> dict[str, SetupItem]:
    """Return the file's item in the set-up of each host that loads it, by the host's name."""
    return {host: setup.files[real_path] for host, setup in setups.items() if real_path in setup.files}


def _sure_hosts(items_by_host: Mapping[str, SetupItem]) -> frozenset[str]:
    """Return the hosts that put all of the file into every call, for every user."""
    return frozenset(host for host, item in items_by_host.items() if _is_surely_loaded(item, host))


def _is_surely_loaded(item: SetupItem, host: str) -> bool:
    if not item.is_always_loaded or item.truncation or item.kind is ItemKind.MEMORY:
        return False
    # A fallback, such as AGENTS.md for Claude Code, stops loading for anyone who adds a CLAUDE.md.
    is_fallback = item.kind is ItemKind.INSTRUCTIONS and item.path.name in HOSTS[host].instructions.fallback_names
    return not is_fallback


def _is_only_for_this_setup(file: LoadedFile) -> bool:
    """Return whether the file is Markdown that only agents read, and only as a part of this set-up.

    An import or a link may lead to a file that is also read by itself: a README, a skill, another tool's rule or a
    subfolder's AGENTS.md. Such a file counts only if it is this folder's instruction file or is in a host's folder.
    """
    item = file.item
    is_also_listed = any(other.kind.is_listed for other in file.items_by_host.values())
    if is_also_listed or file.path.suffix.lower() not in MARKDOWN:
        return False
    is_imported = item.kind is ItemKind.IMPORT
    if item.scope.owner is Owner.USER:
        is_in_some_hosts_folder = any(part in _HOST_FOLDERS for part in file.path.parts)
        return not is_imported or is_entry(file.path) or is_in_some_hosts_folder
    is_linked = file.path != item.path
    if not is_imported and not is_linked:
        return True
    is_in_hosts_folder = any(file.path.is_relative_to(item.scope.folder / name) for name in _HOST_FOLDERS)
    return file.is_folders_entry or is_in_hosts_folder


def _is_users_outside_import(item: SetupItem) -> bool:
    """Return whether the user imports the file from outside their folder for the host, such as `~/.claude`."""
    if item.scope.owner is not Owner.USER or item.kind is not ItemKind.IMPORT:
        return False
    return not item.real_path.is_relative_to(os.path.realpath(item.scope.folder))
