"""Check a rule's globs against the project's files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from tersely.context.disk import Workspace, glob_pattern
from tersely.skills.parse.inline import CODE_SPAN

_CHARACTERS = re.compile(r"(?:[\w.*/ @+-]|\{[\w.*,/-]+\})+")  # and choices such as {ts,tsx}
_LONGEST = 200  # characters
_MOST_STARS = 6  # more could be slow to match
_MOST_CHOICES = 2


def is_well_formed(glob: str) -> bool:
    """Return whether the glob is simple enough for every host, and names only a part of the project."""
    is_simple = len(glob) <= _LONGEST and glob.count("*") <= _MOST_STARS and glob.count("{") <= _MOST_CHOICES
    has_safe_characters = bool(_CHARACTERS.fullmatch(glob))
    stays_in_project = not glob.startswith(("/", "./")) and ".." not in glob
    is_only_wildcards = not glob.strip("*/")
    return is_simple and has_safe_characters and stays_in_project and not is_only_wildcards


def matches_a_file(glob: str, workspace: Workspace) -> bool:
    """Return whether some file of the project matches the glob."""
    return bool(_matching_files(glob, workspace))


def globs_for_unmatched_names(text: str, globs: Collection[str], workspace: Workspace) -> list[str]:
    """Return a glob for each path or extension that the text names in backticks but `globs` don't fully cover.

    For example, if the text mentions `scripts/` and `globs` is just `api/**`, the result is `["scripts/**"]`.
    """
    patterns = [glob_pattern(glob) for glob in globs]

    def is_matched(path: str) -> bool:
        return any(pattern.fullmatch(path) for pattern in patterns)

    unmatched = []
    for span in CODE_SPAN.finditer(text):
        glob = _as_glob(span["code"], workspace)
        if glob and not all(is_matched(path) for path in _matching_files(glob, workspace)):
            unmatched.append(glob)
    return unmatched


def _as_glob(name: str, workspace: Workspace) -> str | None:
    """Turn a file, folder, pattern or extension into a glob. Return None if the name is none of these."""
    name = name.strip().removeprefix("./").removesuffix("/")
    if name == "." or not is_well_formed(name):
        return None
    if "*" in name:
        return name if "/" in name else f"**/{name}"
    if os.path.isdir(workspace.folder / name):
        return f"{name}/**"
    if os.path.isfile(workspace.folder / name):
        return name
    is_extension = name.startswith(".") and "/" not in name  # such as .sql
    return f"**/*{name}" if is_extension else None


def _matching_files(glob: str, workspace: Workspace) -> list[str]:
    """Return the project's files that match the glob, as paths relative to its folder."""
    is_plain_path = "*" not in glob and "{" not in glob
    if is_plain_path:
        return [glob] if workspace.is_file(workspace.folder / glob) else []
    first_folder, _, rest = glob.partition("/")
    if first_folder.startswith(".") and rest:  # the cached tree leaves out hidden folders, so search the disk
        paths = workspace.find(workspace.folder / first_folder, rest)
        return [path.relative_to(workspace.folder).as_posix() for path in paths]
    pattern = glob_pattern(glob)
    return [path for path in workspace.tree.paths() if pattern.fullmatch(path) and not workspace.tree.is_folder(path)]
