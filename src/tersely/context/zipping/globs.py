"""The globs of a rule that is loaded by path, held against the project's files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from tersely.context.disk import Place, glob_pattern
from tersely.skills.parse.inline import CODE_SPAN

_CHARACTERS = re.compile(r"(?:[\w.*/ @+-]|\{[\w.*,/-]+\})+")  # and choices such as {ts,tsx}
_LONGEST = 200  # characters
_MOST_STARS = 6  # more could be slow to match
_MOST_CHOICES = 2


def is_well_formed(glob: str) -> bool:
    """Whether hosts read the glob as we do, and it names part of the project: not all, and nothing outside."""
    is_simple = len(glob) <= _LONGEST and glob.count("*") <= _MOST_STARS and glob.count("{") <= _MOST_CHOICES
    is_inside = not glob.startswith(("/", "./")) and ".." not in glob
    return is_simple and is_inside and bool(_CHARACTERS.fullmatch(glob)) and bool(glob.strip("*/"))


def matches_a_file(glob: str, place: Place) -> bool:
    """Whether some file of the project matches the glob."""
    return bool(_matching_files(glob, place))


def named_but_missed(text: str, globs: Collection[str], place: Place) -> list[str]:
    """A glob for each file, folder or kind of file that the text names in backticks and `globs` don't wholly match."""
    patterns = [glob_pattern(glob) for glob in globs]

    def is_matched(path: str) -> bool:
        return any(pattern.fullmatch(path) for pattern in patterns)

    named = [_as_glob(span["code"], place) for span in CODE_SPAN.finditer(text)]
    return [glob for glob in filter(None, named) if not all(map(is_matched, _matching_files(glob, place)))]


def _as_glob(name: str, place: Place) -> str:
    """The glob for what a name stands for in the project, or "" if it stands for no files."""
    name = name.strip().removeprefix("./").removesuffix("/")
    if name == "." or not is_well_formed(name):
        return ""
    if "*" in name:
        return name if "/" in name else f"**/{name}"
    if os.path.isdir(place.folder / name):
        return f"{name}/**"
    if os.path.isfile(place.folder / name):
        return name
    is_ending = name.startswith(".") and "/" not in name  # such as .sql
    return f"**/*{name}" if is_ending else ""


def _matching_files(glob: str, place: Place) -> list[str]:
    """The project's files that match, as paths from its folder."""
    if "*" not in glob and "{" not in glob:
        return [glob] if place.is_file(place.folder / glob) else []
    if glob.startswith("."):  # the tree holds no hidden folders
        top, _, rest = glob.partition("/")
        if rest:
            return [path.relative_to(place.folder).as_posix() for path in place.find(place.folder / top, rest)]
    matching = filter(glob_pattern(glob).fullmatch, place.tree.paths())
    return [path for path in matching if f"{path}/" not in place.tree.names]
