"""Which project a folder belongs to. Recall ids, back-offs and statistics go by it."""

from __future__ import annotations

import os
import re
import stat

# In a linked worktree, `.git` is a file that names a folder inside the repository's own `.git`.
_WORKTREE = re.compile(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\][^/\\]+\s*")


def project_of(folder: str | os.PathLike[str] | None = None) -> str:
    """Return the repository that the folder is in, whichever of its worktrees that is, or else the folder itself."""
    start = os.path.realpath(folder or os.getcwd())
    root = _repository_around(start)
    project = _main_worktree(root) if root else start
    return project.encode(errors="replace").decode()


def is_within(project: str, outer: str) -> bool:
    """Return whether a project is `outer` or lies in it. The user's home holds every project, so it doesn't count."""
    return project == outer or (project.startswith(outer + os.sep) and outer != os.path.expanduser("~"))


def _repository_around(folder: str) -> str | None:
    """Return the nearest folder that is a repository, from this one upwards.

    It runs for each result, so it spares `Path`.
    """
    while not _is_repository(folder):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def _is_repository(folder: str) -> bool:
    """Return whether the folder holds a `.git` folder with a HEAD, or a `.git` file that names one elsewhere.

    While Codex runs a command, its sandbox puts an empty `.git` in each folder that the command may write to.
    """
    git = os.path.join(folder, ".git")
    try:
        status = os.stat(git)
    except OSError:
        return False
    if stat.S_ISDIR(status.st_mode):
        return os.path.lexists(os.path.join(git, "HEAD"))
    return status.st_size > 0


def _main_worktree(root: str) -> str:
    """Return the repository of which `root` is a linked worktree, or else `root` itself."""
    try:
        with open(os.path.join(root, ".git"), "rb") as file:
            link = _WORKTREE.fullmatch(os.fsdecode(file.read()))
    except OSError:  # a folder, as in most repositories
        return root
    return os.path.realpath(os.path.join(root, link[1])) if link else root
