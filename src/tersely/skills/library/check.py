"""What CI should refuse in a skill. It needs no model and writes nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tersely.skills import similar
from tersely.skills.contract import Contract
from tersely.skills.files import StrPath, normalise
from tersely.skills.library.folder import File, zip_folder
from tersely.skills.library.frontmatter import format_faults
from tersely.skills.library.layout import Library, has_references, is_entry
from tersely.skills.library.links import broken
from tersely.support.errors import SkillError
from tersely.support.workers import Workers

Kind = Literal["budget", "redundancy", "conflict", "link", "format"]
KINDS: tuple[Kind, ...] = ("budget", "redundancy", "conflict", "link", "format")

BUDGET = 5000  # tokens; what the Agent Skills format recommends for a SKILL.md
REDUNDANCY = 5.0  # percent


@dataclass(frozen=True)
class Problem:
    path: Path
    line: int
    kind: Kind
    message: str


@dataclass(frozen=True)
class Limits:
    budget: int = BUDGET  # for each always-loaded file
    redundancy: float = REDUNDANCY
    fields: Collection[str] = ()  # allowed in front matter beyond the format's own


def check_skills(
    paths: Iterable[StrPath], limits: Limits | None = None, workers: Workers | None = None
) -> tuple[list[Path], list[Problem]]:
    """The files checked, and their problems. A SKILL.md, or a file within its skill, stands for the whole skill."""
    checked: dict[Path, list[Problem]] = {}
    roots = []
    for path in map(Path, map(os.path.abspath, paths)):
        if not path.exists():
            raise SkillError(f"{path} does not exist")
        roots.append(_root(path))
    for root in dict.fromkeys(roots):
        try:
            library = Library(root)
        except SkillError as error:
            if root.is_dir():
                raise
            checked[root] = [Problem(root, 1, "format", str(error))]
            continue
        for file in zip_folder(library, workers=workers).files:
            checked[file.path] = list(_problems(file, library, limits or Limits()))
        for path in (path for skill in library.skills for path in [skill.entry, *skill.references]):
            if path in library.unreadable:
                checked[path] = [Problem(path, 1, "format", library.unreadable[path])]
    return list(checked), [problem for problems in checked.values() for problem in problems]


def _root(path: Path) -> Path:
    if path.is_dir() or path.is_symlink() or (is_entry(path) and not has_references(path)):
        return path
    near = [path.parent] if has_references(path) else path.parents[:3]
    return next((folder for folder in near if has_references(path) or (folder / "SKILL.md").is_file()), path)


def _problems(file: File, library: Library, limits: Limits) -> Iterator[Problem]:
    path, report = file.path, file.report
    if has_references(path):
        yield from (
            Problem(path, 1, "format", fault) for fault in format_faults(file.source, path.parent.name, limits.fields)
        )
    if file.always_loaded and report.before > limits.budget:
        yield Problem(path, 1, "budget", f"{report.before:,} tokens are always loaded; the budget is {limits.budget:,}")
    if report.saved > limits.redundancy:
        removable = f"{report.before - report.after:,} tokens ({report.saved:.1f}%) can go with no loss"
        yield Problem(path, 1, "redundancy", f"{removable}; `tersely skill zip` shows how")
    for note in similar.notes(Contract(normalise(file.source))):
        if note.kind == "conflict":
            yield Problem(path, note.lines[1], "conflict", f"contradicts line {note.lines[0]}: {note.detail}")
    for link in broken(path, file.source, library.read):
        yield Problem(path, link.line, "link", f"{link} leads nowhere")
