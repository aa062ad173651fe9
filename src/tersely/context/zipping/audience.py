"""Who loads a file: which hosts, and whether teammates do. That decides where the file's rules may move."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import ItemKind, Owner, SetupItem
from tersely.skills.library.layout import GENERATED, is_entry
from tersely.skills.parse.links import MARKDOWN

_HOST_FOLDERS = {".agents", *(host.project_folder for host in HOSTS.values())}
_NOTICE_WITHIN = 300  # characters; a generated file says so near its start
_GIT_YES = 0  # the exit statuses with which git answers a question; any other is an error
_GIT_NO = 1


@dataclass(frozen=True)
class LoadedFile:
    """An always-loaded file, and which hosts load it."""

    item: SetupItem  # as the host that is being compressed loads it
    items_by_host: dict[str, SetupItem]  # for every host that would load it, in use here or not
    active_hosts: frozenset[str]  # those of the hosts that are in use

    @property
    def path(self) -> Path:
        """The file's real path, with symbolic links followed."""
        return self.item.real_path


class Audience:
    """The files that one host always loads, and who else loads them."""

    def __init__(self, host: str, workspace: Workspace) -> None:
        """Read every host's set-up, and list in `files` those that `host` always loads."""
        self.workspace = workspace
        self.setups = {name: read_setup(name, workspace) for name in HOSTS}
        self.all_items = list(chain.from_iterable(setup.items for setup in self.setups.values()))
        in_use = {host, *hosts_in_use(workspace)}
        self.files = []
        for item in self.setups[host].always_loaded_files.values():
            items_by_host = self._items_for(item.real_path)
            active_hosts = frozenset(items_by_host.keys() & in_use)
            self.files.append(LoadedFile(item, items_by_host, active_hosts))
        self._git_results: dict[tuple[str | Path, ...], int | None] = {}
        self._shared_paths_by_host: dict[str, set[Path]] = {}

    def reason_not_to_rewrite(self, file: LoadedFile) -> str | None:
        """Return why the file's whole text may not be rewritten, or None if it may."""
        reason = self.reason_not_to_edit(file.item)
        if reason:
            return reason
        if not self._is_only_for_agents(file):
            return "people or programs may read it too; `tersely skill zip` compresses it by itself"
        return None

    def reason_not_to_edit(self, item: SetupItem) -> str | None:
        """Return why no part of the file may be changed, or None if it may."""
        if item.kind is ItemKind.MEMORY or item.scope.owner in (Owner.MANAGED, Owner.PLUGIN):
            return "the host, a plugin or an organisation keeps it"
        if item.scope.owner is not Owner.USER and not item.real_path.is_relative_to(self.workspace.root):
            return "it lies outside this project"
        if _is_users_outside_import(item):
            return "it lies outside your folder for this host, so others may use it too"
        if GENERATED.search(item.text[:_NOTICE_WITHIN]):
            return "it is generated"
        if not os.access(item.real_path, os.W_OK):
            return "it is read-only"
        return None

    def is_always_loaded_with(self, companion: LoadedFile, file: LoadedFile) -> bool:
        """Return whether everyone who loads `file`, with any host and in any folder, also loads all of `companion`."""
        if not all(_is_surely_loaded(companion, host) for host in file.items_by_host):
            return False
        is_shared = self._is_shared(file)
        if is_shared and not all(companion.path in self._shared_paths(host) for host in file.items_by_host):
            return False
        file_owner = file.item.scope.owner
        companion_owner = companion.item.scope.owner
        if companion_owner is Owner.USER:
            is_private_local_file = file_owner is Owner.LOCAL and not is_shared
            return file_owner is Owner.USER or is_private_local_file  # teammates don't have this user's files
        if file_owner is Owner.USER:
            return False  # a user's file is also loaded in other projects
        if not self._is_loaded_from_folder_of(companion, file):
            return False
        if file_owner is Owner.LOCAL:
            return companion_owner in (Owner.PROJECT, Owner.LOCAL)
        return companion_owner is Owner.PROJECT

    def has_same_audience(self, path: Path, file: LoadedFile) -> bool:
        """Return whether a file at `path` would reach the same people as `file`: git ignores both or neither."""
        if file.item.scope.owner is Owner.USER:
            return True
        is_behind_symlink = Path(os.path.realpath(path)) != path
        return not is_behind_symlink and self.is_git_ignored(path) == self.is_git_ignored(file.path)

    def is_in_work_tree(self, path: Path) -> bool:
        """Return whether a new file at `path` would be this project's: not in `.git`, a submodule or a nested clone."""
        root = self.workspace.root
        folders = [folder for folder in path.parents if folder.is_relative_to(root) and folder != root]
        if any(folder.name.lower() == ".git" or os.path.lexists(folder / ".git") for folder in folders):
            return False
        if not self.workspace.repository:
            return True
        # A submodule that is not checked out has no `.git`, but git refuses to answer for a path in it.
        return self._git_status("check-ignore", "-q", "--", path) in (_GIT_YES, _GIT_NO)

    def _is_shared(self, file: LoadedFile) -> bool:
        """Return whether teammates may have the file. That holds for a tracked file, whoever imports it."""
        owner = file.item.scope.owner
        is_local_import = owner is Owner.LOCAL and file.item.kind is ItemKind.IMPORT
        if owner is Owner.PROJECT or is_local_import:
            return not self.is_git_ignored(file.path)
        return bool(self.workspace.repository) and self._is_tracked(file.path)

    def _shared_paths(self, host: str) -> set[Path]:
        """Return the real paths of the files that the host would always load in a fresh clone of the project."""
        if host not in self._shared_paths_by_host:
            items = [item for item in self.setups[host].items if not item.kind.is_listed]
            untracked = [item for item in items if not self._is_tracked_with_links(item)]
            shared = self._loaded_without(untracked, host)
            if self.workspace.repository:
                # An import that loads with no importer comes from a settings file, which teammates may not have.
                importers = [item for item in items if item.kind is not ItemKind.IMPORT]
                shared -= self._loaded_without(importers, host)
            self._shared_paths_by_host[host] = shared
        return self._shared_paths_by_host[host]

    def _loaded_without(self, items: Iterable[SetupItem], host: str) -> set[Path]:
        """Return the real paths of the other files that the host would always load if these items were empty."""
        emptied = {item.real_path: "" for item in items}
        setup = read_setup(host, self.workspace.with_planned(emptied))
        return setup.always_loaded_files.keys() - emptied.keys()

    def _is_tracked_with_links(self, item: SetupItem) -> bool:
        """Return whether git tracks the file, and each symbolic link through which the host reaches it."""
        links = [path for path in (item.path, *item.path.parents) if os.path.islink(path)]
        return all(self._is_tracked(path) for path in (item.real_path, *links))

    def _is_loaded_from_folder_of(self, companion: LoadedFile, file: LoadedFile) -> bool:
        """Return whether `companion` is in this project, and is loaded by a host that starts in `file`'s folder."""
        if not companion.path.is_relative_to(self.workspace.root):
            return False
        file_folder = file.item.scope.folder
        companion_folder = companion.item.scope.folder
        if companion.item.kind is ItemKind.IMPORT:  # a host that starts in a subfolder may refuse the import
            return file_folder == companion_folder
        return file_folder.is_relative_to(companion_folder)

    def _items_for(self, real_path: Path) -> dict[str, SetupItem]:
        """Return the file's item in the set-up of each host that loads it, by the host's name."""
        items_by_host = {}
        for host, setup in self.setups.items():
            for item in setup.items:
                if item.real_path == real_path:
                    items_by_host[host] = item
        return items_by_host

    def _is_only_for_agents(self, file: LoadedFile) -> bool:
        """Return whether the file is Markdown that only agents read.

        An imported file may be for people too, like a README. It counts only if it has an instruction file's name,
        such as AGENTS.md, or is in a host's folder, such as .claude/.
        """
        if file.path.suffix.lower() not in MARKDOWN:
            return False
        if file.item.kind is not ItemKind.IMPORT or is_entry(file.path):
            return True
        belongs_to_user = file.item.scope.owner is Owner.USER
        path = file.path if belongs_to_user else file.path.relative_to(self.workspace.root)
        return any(part in _HOST_FOLDERS for part in path.parts)

    def is_git_ignored(self, path: Path) -> bool:
        """Return whether git ignores the file. Outside a repository, nothing is ignored."""
        return bool(self.workspace.repository) and self._git_status("check-ignore", "-q", "--", path) == _GIT_YES

    def _is_tracked(self, path: Path) -> bool:
        """Return whether git tracks the file. Outside a repository, every file counts as tracked."""
        if not self.workspace.repository:
            return True
        return self._git_status("--literal-pathspecs", "ls-files", "--error-unmatch", "--", path) == _GIT_YES

    def _git_status(self, *arguments: str | Path) -> int | None:
        """Return this git command's exit status, or None if git can't be started. The result is cached."""
        if arguments not in self._git_results:
            self._git_results[arguments] = self._run_git(*arguments)
        return self._git_results[arguments]

    def _run_git(self, *arguments: str | Path) -> int | None:
        """Run git and return its exit status, or None if git can't be started."""
        # A repository's config can name any program as its fsmonitor, so that is switched off.
        argv = ["git", "-c", "core.fsmonitor=false", *map(str, arguments)]
        try:
            return subprocess.run(argv, cwd=self.workspace.root, env=self.workspace.env, capture_output=True).returncode
        except OSError:
            return None


def _is_users_outside_import(item: SetupItem) -> bool:
    """Return whether the user imports the file from outside their folder for the host, such as `~/.claude`."""
    if item.scope.owner is not Owner.USER or item.kind is not ItemKind.IMPORT:
        return False
    return not item.real_path.is_relative_to(os.path.realpath(item.scope.folder))


def _is_surely_loaded(file: LoadedFile, host: str) -> bool:
    """Return whether the host puts all of the file into every call, for every user."""
    item = file.items_by_host.get(host)
    if not item or not item.is_always_loaded or item.truncation or item.kind is ItemKind.MEMORY:
        return False
    # A fallback, such as AGENTS.md for Claude Code, stops loading for anyone who adds a CLAUDE.md.
    is_fallback = item.kind is ItemKind.INSTRUCTIONS and item.path.name in HOSTS[host].instructions.fallback_names
    return not is_fallback
