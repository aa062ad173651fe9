"""Compress a skill with its references, or a library of skills."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tersely.skills import similar
from tersely.skills.files import StrPath
from tersely.skills.library.layout import Library
from tersely.skills.library.links import broken, links
from tersely.skills.library.overlap import Loaded
from tersely.skills.library.split import Moved, split
from tersely.skills.pipeline import zip_skill
from tersely.skills.report import Refusal, Report, Zipped
from tersely.support.errors import AnswerPending
from tersely.support.secrets import has_secret
from tersely.support.tokens import count
from tersely.support.workers import Workers

if TYPE_CHECKING:
    from tersely.models import Model


@dataclass
class File:
    path: Path
    always_loaded: bool
    source: str  # empty for a file that a split creates
    text: str
    report: Report
    moved: list[Moved] = field(default_factory=list)


@dataclass
class Folder:
    root: Path
    files: list[File]
    skipped: list[str]  # why a file could not be read

    def tokens(self, *, always_loaded: bool = False) -> tuple[int, int]:
        """Before and after."""
        reports = [file.report for file in self.files if file.always_loaded or not always_loaded]
        return sum(report.before for report in reports), sum(report.after for report in reports)


def zip_folder(
    path: StrPath | Library,
    *,
    model: Model | None = None,
    neighbours: similar.Neighbours | None = None,
    split: bool = False,
    workers: Workers | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Folder:
    """The new text of each skill and reference under `path`. Nothing is written; see `writing`."""
    library = path if isinstance(path, Library) else Library(Path(path))
    linked: dict[Path, set[str]] = defaultdict(set)
    for source, text in library.texts.items():
        for link in links(text):
            linked[link.target(source)] |= {link.anchor.lower()} if link.anchor else set()
    files = list(_without_overlap(library, split))
    waiting = []
    for done, (file, zipped) in enumerate(_zip_each(files, model, neighbours, workers or Workers()), 1):
        progress(done, len(files))
        if isinstance(zipped, str):
            waiting.append(zipped)
            continue
        zipped.report.changes[:0] = file.report.changes
        zipped.report.before = file.report.before or zipped.report.before
        file.text, file.report = zipped.text, zipped.report
    if waiting:
        raise AnswerPending("\n".join(waiting))
    if split:
        _split_each(files, library, linked)
    _keep_links(files, library)
    wanted = {path for skill in library.skills for path in [skill.entry, *skill.references]}
    return Folder(library.root, files, [why for path, why in library.unreadable.items() if path in wanted])


def _without_overlap(library: Library, splitting: bool) -> Iterator[File]:
    for skill in library.skills:
        entry = library.texts.get(skill.entry, "")
        if splitting:  # what moves out is no longer always loaded
            entry = split(entry, skill.entry.name, (), lambda name, text: True)[0]
        loaded = Loaded(entry) if skill.dependent else None
        for path in filter(library.texts.__contains__, [skill.entry, *skill.references]):
            file = File(path, path == skill.entry, library.texts[path], library.texts[path], Report())
            if loaded and path in skill.dependent:
                file.text, file.report.changes = loaded.without_repeats(file.source)
                file.report.before = count(file.source) if file.report.changes else 0
            yield file


def _zip_one(text: str, model: Model | None, neighbours: similar.Neighbours | None) -> Zipped | str:
    try:
        return zip_skill(text, model=model, neighbours=neighbours)
    except AnswerPending as pending:  # go on, so that the requests of all files can be answered together
        return str(pending)


def _zip_each(
    files: list[File], model: Model | None, neighbours: similar.Neighbours | None, workers: Workers
) -> Iterator[tuple[File, Zipped | str]]:
    work = partial(_zip_one, model=model, neighbours=neighbours)
    # A skill must come back whole, so its secrets can't be masked; a file that has one stays on this machine.
    private = [workers.remote and has_secret(file.text) for file in files]
    sent, kept = ([file for file, stays in zip(files, private, strict=True) if stays == side] for side in (False, True))
    results = chain(workers.map(work, [file.text for file in sent]), (work(file.text) for file in kept))
    return zip(sent + kept, results, strict=True)


def _split_each(files: list[File], library: Library, linked: dict[Path, set[str]]) -> None:
    planned: set[Path] = set()

    def is_free(folder: Path, name: str, text: str) -> bool:
        return folder / name not in planned and (
            not os.path.lexists(folder / name) or library.read(folder / name) == text
        )

    for file in [file for file in files if file.always_loaded]:
        folder = file.path.parent
        file.text, file.moved = split(file.text, file.path.name, linked[file.path], partial(is_free, folder))
        file.report.after = count(file.text)
        for moved in file.moved:
            planned.add(path := folder / moved.name)
            if not path.exists():
                files.append(File(path, False, "", moved.text, Report(after=count(moved.text))))


def _keep_links(files: list[File], library: Library) -> None:
    """Restore a file if a link that led into it no longer would, as when a repeated heading has gone."""
    new = {file.path: file for file in files}

    def read(path: Path) -> str | None:
        return new[path].text if path in new else library.read(path)

    for source, text in library.texts.items():
        if any(link.anchor for link in links(text)):
            already = {str(link) for link in broken(source, text, library.read)}
            for link in list(broken(source, read(source) or text, read)):
                if str(link) not in already and (file := new.get(link.target(source))):
                    files[:] = [
                        f for f in files if f.source or f.path not in [file.path.parent / m.name for m in file.moved]
                    ]
                    size, refusal = file.report.before, Refusal("", f"the link {link} in {source.name} would break")
                    file.text, file.moved, file.report = file.source, [], Report(size, size, refused=[refusal])
