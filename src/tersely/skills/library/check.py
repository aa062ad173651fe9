"""What CI should refuse in a skill. It needs no model and writes nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from pathlib import Path

from tersely.skills.checks.pairs import find_conflicts
from tersely.skills.files import normalise
from tersely.skills.library.folder import File, zip_folder
from tersely.skills.library.frontmatter import format_faults
from tersely.skills.library.layout import Library, is_entry, is_skill_md
from tersely.skills.options import REFERENCES
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import broken_links
from tersely.support.errors import SkillError
from tersely.support.files import StrPath
from tersely.support.workers import Workers

BUDGET = 5000  # tokens; what the Agent Skills format recommends for a SKILL.md
REDUNDANCY = 5.0  # percent
_DEEPEST_REFERENCE = 3  # folders between a SKILL.md and a file that counts as part of its skill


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
    """Return the problems in these files and folders. Naming any file of a skill checks the whole skill."""
    limits = limits or Limits()
    problems: dict[Path, list[Problem]] = {}
    texts: dict[Path, str] = {}
    roots = filter(None, map(_path_to_check, paths))
    for root in dict.fromkeys(roots):  # each once, in order
        try:
            library = Library(root)
        except SkillError as error:
            if root.is_dir():
                raise
            problems |= _problems_for_unreadable({root: str(error)})
            continue
        for file in zip_folder(library, workers=workers).files:
            problems[file.path] = list(_problems_in_file(file, library, limits))
            texts[file.path] = file.source
        problems |= _problems_for_unreadable(library.skipped())
    for problem in _conflict_problems(texts):
        problems[problem.path].append(problem)
    return Checked(list(problems), list(chain.from_iterable(problems.values())))


def _path_to_check(given: StrPath) -> Path | None:
    """Return what to check for a path: the folder of the skill that it is part of, or else the path itself.

    None for a file in a references/ folder that belongs to no skill, which a pre-commit hook can't tell by its name.
    """
    path = Path(os.path.abspath(given))
    if not path.exists():
        raise SkillError(f"{path} does not exist")
    if path.is_dir():
        return path
    if is_entry(path):
        is_own_skill_file = is_skill_md(path) and not path.is_symlink()
        return path.parent if is_own_skill_file else path
    skill_folders = [folder for folder in path.parents[:_DEEPEST_REFERENCE] if (folder / "SKILL.md").is_file()]
    if not skill_folders:
        return None if path.parent.name.lower() == REFERENCES else path
    return path if path.is_symlink() else skill_folders[0]


def _problems_for_unreadable(reasons: dict[Path, str]) -> dict[Path, list[Problem]]:
    """Turn the reason why each file could not be read into a format problem on its first line."""
    return {path: [Problem(path, 1, Check.FORMAT, why)] for path, why in reasons.items()}


def _problems_in_file(file: File, library: Library, limits: Limits) -> Iterator[Problem]:
    """Yield what is wrong with one file by itself: its front matter, its size, its repeats and its links."""
    path = file.path
    report = file.zipped.report
    if is_skill_md(path):
        for fault in format_faults(file.source, path.parent.name, limits.fields):
            yield Problem(path, 1, Check.FORMAT, fault)
    if file.always_loaded and report.before > limits.budget:
        message = f"{report.before:,} tokens are loaded at once; the budget is {limits.budget:,}"
        yield Problem(path, 1, Check.BUDGET, message)
    if report.saved > limits.redundancy:
        removable = f"{report.before - report.after:,} tokens ({report.saved:.1f}%) are exact repeats"
        yield Problem(path, 1, Check.REDUNDANCY, f"{removable}; `tersely skill zip` removes them")
    for link in broken_links(path, file.source, library.read):
        yield Problem(path, link.line, Check.LINK, f"{link} leads nowhere")


def _conflict_problems(texts: dict[Path, str]) -> Iterator[Problem]:
    """Yield a problem at each rule that contradicts an earlier one, in any of the files."""
    contracts = {str(path): Contract(normalise(text)) for path, text in texts.items()}
    for note in find_conflicts(contracts):
        path = Path(note.second.path)
        earlier = f"line {note.first.line}"
        if note.first.path != note.second.path:
            earlier += f" of {os.path.relpath(note.first.path, path.parent)}"
        elif note.first.line == note.second.line:
            earlier = "another statement in the paragraph or item that starts here"
        yield Problem(path, note.second.line, Check.CONFLICT, f"contradicts {earlier}: {note.detail}")
