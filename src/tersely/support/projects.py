"""Which project a folder belongs to. Recall ids, back-offs and statistics go by it."""

from __future__ import annotations

import os
import re
from pathlib import Path

# In a linked worktree, `.git` is a file that names a folder inside the repository's own `.git`.
_WORKTREE = re.compile(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\][^/\\]+\s*")


def project_of(folder: str | os.PathLike[str] | None = None) -> str:
    """The repository that the folder is in, whichever of its worktrees that is, or else the folder itself."""
    start = Path(os.path.realpath(folder or os.getcwd()))
    root = next((each for each in (start, *start.parents) if os.path.exists(each / ".git")), start)
    project = os.path.realpath(root / _main_worktree(root))
    return project.encode(errors="replace").decode()  # the store takes only valid text


def is_within(project: str, outer: str) -> bool:
    """Whether a project is `outer` or lies in it. The user's home holds every project, so it doesn't count."""
    return project == outer or (project.startswith(outer + os.sep) and outer != os.path.expanduser("~"))


def _main_worktree(root: Path) -> str:
    try:
        link = _WORKTREE.fullmatch(os.fsdecode((root / ".git").read_bytes()))
    except OSError:  # a folder, as in most repositories
        return "."
    return link[1] if link else "."
