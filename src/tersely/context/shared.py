"""What a project's own files add to every call, without any user's files. Used by `skill zip` and `skill check`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Setup
from tersely.skills.library.check import Check, Problem
from tersely.skills.library.folder import Folder, Tokens


def project_setups(folder: Path, planned: Mapping[Path, str] | None = None) -> list[Setup]:
    """Return what each of the project's hosts always loads from within the folder, the largest set-up first.

    `planned` holds texts to treat as already written.
    """
    env_without_home = {"HOME": os.devnull}
    workspace = Workspace.at(folder, env_without_home).with_planned(planned or {})
    setups = []
    for host in _project_hosts(workspace):
        sent = [item for item in read_setup(host, workspace).items if item.sent_text]
        in_folder = [item for item in sent if item.path.is_relative_to(workspace.folder)]
        if in_folder:
            setups.append(Setup(host, in_folder))
    return sorted(setups, key=lambda setup: -setup.always_loaded_tokens)


def _project_hosts(workspace: Workspace) -> list[str]:
    """Return the hosts that the project has files for."""
    hosts = hosts_in_use(workspace)
    has_common_files = any(os.path.exists(workspace.folder / name) for name in ("AGENTS.md", ".agents"))
    if has_common_files and "codex" not in hosts:
        hosts.append("codex")  # as one example of the many hosts that read these files
    return hosts


def always_loaded_tokens_by_host(folder: Folder) -> dict[str, Tokens]:
    """Return each host's always-loaded tokens before and after the folder's compression, the largest first.

    The result is empty if the folder is not a project that some host loads files from.
    """
    if not folder.root.is_dir():
        return {}
    planned = {write.path: write.after for write in folder.writes()}
    before = {setup.host: setup.always_loaded_tokens for setup in project_setups(folder.root)}
    after = {setup.host: setup.always_loaded_tokens for setup in project_setups(folder.root, planned)}
    return {host: Tokens(before[host], after.get(host, 0)) for host in before}


def find_budget_problems(paths: Iterable[Path], budget: int) -> Iterator[Problem]:
    """Yield a problem for each host whose always-loaded files in one of these folders together exceed the budget."""
    for folder in filter(Path.is_dir, paths):
        for setup in project_setups(folder):
            if setup.always_loaded_tokens > budget and len(setup.items) > 1:  # a single file is checked elsewhere
                largest = max(setup.items, key=lambda item: item.tokens)
                host = HOSTS[setup.host].title
                loads = f"{host} loads {setup.always_loaded_tokens:,} tokens from {len(setup.items)} files"
                message = f"{loads} into every call, most from this one; the budget is {budget:,}"
                yield Problem(largest.path, 1, Check.BUDGET, message)
