"""What a folder's own files add to every call, whoever works there. `skill zip` and `skill check` ask this."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Setup
from tersely.skills.library.check import Check, Problem
from tersely.skills.library.folder import Folder, Tokens


def project_setups(folder: Path, planned: Mapping[Path, str] | None = None) -> list[Setup]:
    """For each host that the project serves, what it loads from within the folder, the largest first."""
    without_user_files = {"HOME": os.devnull}
    place = Place.at(folder, without_user_files).after(planned or {})
    hosts = hosts_in_use(place)
    has_common_files = any(os.path.exists(place.folder / name) for name in ("AGENTS.md", ".agents"))
    if has_common_files and "codex" not in hosts:
        hosts.append("codex")  # stands for all the hosts that read these
    setups = []
    for host in hosts:
        sent = [item for item in read_setup(host, place).items if item.sent]
        own = [item for item in sent if item.path.is_relative_to(place.folder)]
        if own:
            setups.append(Setup(host, own))
    return sorted(setups, key=lambda setup: -setup.always_loaded)


def loaded_by_hosts(folder: Folder) -> dict[str, Tokens]:
    """What each host always loads of a compressed folder, the largest first. Empty if it is no project."""
    if not folder.root.is_dir():
        return {}
    planned = {write.path: write.after for write in folder.writes()}
    after = {setup.host: setup.always_loaded for setup in project_setups(folder.root, planned)}
    return {setup.host: Tokens(setup.always_loaded, after.get(setup.host, 0)) for setup in project_setups(folder.root)}


def over_budget(paths: Iterable[Path], budget: int) -> Iterator[Problem]:
    """A problem for each host that loads more than the budget from one of these folders, in several files."""
    for folder in filter(Path.is_dir, paths):
        for setup in project_setups(folder):
            if setup.always_loaded > budget and len(setup.items) > 1:  # one file alone has its own check
                largest = max(setup.items, key=lambda item: item.tokens)
                loads = f"{HOSTS[setup.host].title} loads {setup.always_loaded:,} tokens from {len(setup.items)} files"
                message = f"{loads} into every call, most from this one; the budget is {budget:,}"
                yield Problem(largest.path, 1, Check.BUDGET, message)
