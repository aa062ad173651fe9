"""What CI should refuse in a skill. It needs no model and writes nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tersely.skills.checks.pairs import find_conflicts
from tersely.skills.files import normalise
from tersely.skills.library.folder import File, zip_folder
from tersely.skills.library.frontmatter import format_faults
from tersely.skills.library.layout import Library, has_references, is_entry
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import broken
from tersely.support.errors import SkillError
from tersely.support.files import StrPath
from tersely.support.workers import Workers

BUDGET = 5000  # tokens; what the Agent Skills format recommends for a SKILL.md
REDUNDANCY = 5.0  # percent


class Check(StrEnum):
    BUDGET = "budget"
    REDUNDANCY = "redundancy"
    CONFLICT = "conflict"
    LINK = "link"
    FORMAT = "format"


@dataclass(frozen=True)
class Problem:
    path: Path
    line: int
    kind: Check
    message: str


@dataclass(frozen=True)
class Limits:
    budget: int = BUDGET  # for each always-loaded file
    redundancy: float = REDUNDANCY
    fields: Collection[str] = ()  # allowed in front matter beyond the format's own


@dataclass(frozen=True)
class Checked:
    files: list[Path]
    problems: list[Problem]


def check_skills(paths: Iterable[StrPath], limits: Limits | None = None, workers: Workers | None = None) -> Checked:
    """A SKILL.md, or a file within its skill, stands for the whole skill."""
    problems: dict[Path, list[Problem]] = {}
    texts: dict[Path, str] = {}
    for root in dict.fromkeys(_root(Path(os.path.abspath(path))) for path in paths):
        try:
            library = Library(root)
        except SkillError as error:
            if root.is_dir():
                raise
            problems[root] = [Problem(root, 1, Check.FORMAT, str(error))]
            continue
        for file in zip_folder(library, workers=workers).files:
            problems[file.path] = list(_problems(file, library, limits or Limits()))
            texts[file.path] = file.source
        for skill in library.skills:
            for path in library.unreadable.keys() & {skill.entry, *skill.references}:
                problems[path] = [Problem(path, 1, Check.FORMAT, library.unreadable[path])]
    for problem in _conflicts(texts):
        problems[problem.path].append(problem)
    return Checked(list(problems), [problem for own in problems.values() for problem in own])


def _root(path: Path) -> Path:
    if not path.exists():
        raise SkillError(f"{path} does not exist")
    if path.is_dir() or path.is_symlink():
        return path
    if is_entry(path):
        return path.parent if has_references(path) else path
    return next((folder for folder in path.parents[:3] if (folder / "SKILL.md").is_file()), path)


def _problems(file: File, library: Library, limits: Limits) -> Iterator[Problem]:
    path = file.path
    report = file.zipped.report
    if has_references(path):
        for fault in format_faults(file.source, path.parent.name, limits.fields):
            yield Problem(path, 1, Check.FORMAT, fault)
    if file.always_loaded and report.before > limits.budget:
        message = f"{report.before:,} tokens are loaded at once; the budget is {limits.budget:,}"
        yield Problem(path, 1, Check.BUDGET, message)
    if report.saved > limits.redundancy:
        removable = f"{report.before - report.after:,} tokens ({report.saved:.1f}%) are exact repeats"
        yield Problem(path, 1, Check.REDUNDANCY, f"{removable}; `tersely skill zip` removes them")
    for link in broken(path, file.source, library.read):
        yield Problem(path, link.line, Check.LINK, f"{link} leads nowhere")


def _conflicts(texts: dict[Path, str]) -> Iterator[Problem]:
    for note in find_conflicts({str(path): Contract(normalise(text)) for path, text in texts.items()}):
        path = Path(note.second.path)
        other = "" if note.first.path == note.second.path else f" of {os.path.relpath(note.first.path, path.parent)}"
        yield Problem(
            path, note.second.line, Check.CONFLICT, f"contradicts line {note.first.line}{other}: {note.detail}"
        )
