"""Who can see a file, going by what git knows of it. Text may only be copied to a file that the same people see."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path

from tersely.context.disk import repository_of

_CHECK_IGNORE_YES = 0  # exit statuses; any other is an error
_CHECK_IGNORE_NO = 1


class GitStatus(Enum):
    TRACKED = auto()  # outside a repository, every file counts as tracked
    UNTRACKED = auto()  # it may be private, or about to be committed
    IGNORED = auto()
    UNKNOWN = auto()  # git is missing or refuses to answer, as for a submodule that is not checked out


@dataclass(frozen=True)
class Sharing:
    """Files for which this is equal are seen by the same people, unless their status is unknown."""

    repository: Path | None
    status: GitStatus


class Git:
    """Answers questions about files in any repository. A file need not exist, and links to it are followed."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.sharing = cache(self._find_sharing)
        self._tracked_names = cache(self._list_tracked_names)

    def may_copy(self, source: Path, target: Path) -> bool:
        """Return whether text from `source` may go into `target`: it would reach no more people, and no fewer."""
        old = self.sharing(source)
        new = self.sharing(target)
        if old.repository != new.repository or old.status is GitStatus.UNKNOWN:
            return False
        will_be_committed_together = old.status is GitStatus.TRACKED and new.status is GitStatus.UNTRACKED
        return old.status is new.status or will_be_committed_together

    def is_in_clone(self, path: Path, repository: Path) -> bool:
        """Return whether a fresh clone would have this file: git tracks it, and each link on the way to it."""
        reached = repository
        if not path.is_relative_to(repository):
            return False
        for name in path.relative_to(repository).parts:
            reached = reached / name
            if os.path.islink(reached):
                if not self._is_tracked(reached, repository):
                    return False
                reached = Path(os.path.realpath(reached))
        return self._is_tracked(reached, repository)

    def _find_sharing(self, path: Path) -> Sharing:
        real = Path(os.path.realpath(path))
        repository = repository_of(real.parent)
        return Sharing(repository, self._status(real, repository) if repository else GitStatus.TRACKED)

    def _status(self, path: Path, repository: Path) -> GitStatus:
        """Return what the repository does with this file."""
        if self._is_tracked(path, repository):
            return GitStatus.TRACKED
        is_gits_own = ".git" in map(str.lower, path.relative_to(repository).parts)
        answer = self._run(repository, "check-ignore", "-q", "--", str(path))
        if is_gits_own or answer is None:
            return GitStatus.UNKNOWN
        statuses = {_CHECK_IGNORE_YES: GitStatus.IGNORED, _CHECK_IGNORE_NO: GitStatus.UNTRACKED}
        return statuses.get(answer.returncode, GitStatus.UNKNOWN)

    def _is_tracked(self, path: Path, repository: Path) -> bool:
        if not path.is_relative_to(repository):
            return False
        return path.relative_to(repository).as_posix() in self._tracked_names(repository)

    def _list_tracked_names(self, repository: Path) -> set[str]:
        """Return the paths, relative to its root, of the files that the repository tracks."""
        listing = self._run(repository, "ls-files", "-z")
        return set(os.fsdecode(listing.stdout).split("\0")) if listing else set()

    def _run(self, repository: Path, *arguments: str) -> subprocess.CompletedProcess[bytes] | None:
        """Run git in the repository. Return None if git can't be started."""
        # A repository's config can name any program as its fsmonitor, so that is switched off.
        argv = ["git", "-c", "core.fsmonitor=false", *arguments]
        try:
            return subprocess.run(argv, cwd=repository, env=self._env, capture_output=True)
        except OSError:
            return None
