"""Compress one file, a skill with its references, or a library of skills."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tersely.models import Model
from tersely.skills.checks.pairs import find_notes
from tersely.skills.files import normalise
from tersely.skills.history import FileWrite
from tersely.skills.library.layout import Library
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import anchors, comparable, links
from tersely.skills.pipeline import zip_skill
from tersely.skills.report import Note, Report, Zipped
from tersely.support.errors import AnswerPending
from tersely.support.secrets import has_secret
from tersely.support.tokens import count
from tersely.support.workers import Workers


@dataclass(frozen=True)
class File:
    path: Path
    always_loaded: bool
    source: str
    zipped: Zipped

    def writes(self) -> list[FileWrite]:
        """The file's new text, after the files that were split off it."""
        created = [FileWrite(self.path.parent / moved.name, None, moved.text) for moved in self.zipped.moved]
        return [*created, FileWrite(self.path, self.source, self.zipped.text)]


@dataclass(frozen=True)
class Tokens:
    before: int
    after: int


@dataclass(frozen=True)
class Folder:
    root: Path
    files: list[File]
    notes: list[Note]  # repeats and conflicts between a skill's files
    skipped: list[str]  # why a file could not be read

    def writes(self) -> list[FileWrite]:
        return [write for file in self.files for write in file.writes() if write.after != write.before]

    @property
    def always_loaded(self) -> Tokens:
        reports = [file.zipped.report for file in self.files if file.always_loaded]
        return Tokens(sum(report.before for report in reports), sum(report.after for report in reports))

    @property
    def total(self) -> Tokens:
        reports = [file.zipped.report for file in self.files]
        moved = sum(count(moved.text) for file in self.files for moved in file.zipped.moved)
        return Tokens(sum(report.before for report in reports), moved + sum(report.after for report in reports))


@dataclass(frozen=True)
class _Job:
    path: Path
    always_loaded: bool
    text: str
    options: Options


def zip_folder(
    library: Library,
    *,
    model: Model | None = None,
    audit_model: Model | None = None,
    split: bool = False,
    workers: Workers | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Folder:
    """The new text of each skill and reference. Nothing is written; see `history.write_together`."""
    workers = workers or Workers()
    jobs = list(_jobs(library, split))
    work = partial(_zip_one, model=model, audit_model=audit_model)
    # A skill must come back whole, so its secrets can't be masked; a file that has one stays on this machine.
    private = [job for job in jobs if workers.remote and has_secret(job.text)]
    shared = [job for job in jobs if job not in private]
    results: dict[Path, Zipped | str] = {job.path: work(job) for job in private}
    for job, result in zip(shared, workers.map(work, shared), strict=True):
        results[job.path] = result
        progress(len(results), len(jobs))
    done = {path: result for path, result in results.items() if isinstance(result, Zipped)}
    if len(done) < len(jobs):
        raise AnswerPending("\n".join(result for result in results.values() if isinstance(result, str)))
    files = [File(job.path, job.always_loaded, job.text, _with_links_intact(job, done[job.path])) for job in jobs]
    wanted = {path for skill in library.skills for path in [skill.entry, *skill.references]}
    skipped = [why for path, why in library.unreadable.items() if path in wanted]
    return Folder(library.root, files, list(_notes_between_files(library)), skipped)


def _jobs(library: Library, split: bool) -> Iterator[_Job]:
    linked: dict[Path, set[str]] = defaultdict(set)
    for source, text in library.texts.items():
        for link in links(text):
            if link.anchor and link.path:
                linked[link.target(source)].add(link.anchor)
    entries = [skill.entry for skill in library.skills]
    for skill in library.skills:
        folder = skill.entry.parent
        taken = sorted(f"{REFERENCES}/{path.name.lower()}" for path in (folder / REFERENCES).glob("*"))
        # AGENTS.md and CLAUDE.md side by side must not both make references/testing.md.
        shares_folder = sum(entry.parent == folder for entry in entries) > 1
        prefix = f"{entries.index(skill.entry) + 1}-" if shares_folder else ""
        for path in [skill.entry, *skill.references]:
            if path in library.texts:
                is_entry = path == skill.entry
                options = Options(split and is_entry, {}, taken, path.name, sorted(linked[path]), prefix=prefix)
                yield _Job(path, is_entry, library.texts[path], options)


def _zip_one(job: _Job, model: Model | None, audit_model: Model | None) -> Zipped | str:
    """The result, or which requests wait, so that those of all files can be answered together."""
    try:
        return zip_skill(job.text, model=model, audit_model=audit_model, options=job.options)
    except AnswerPending as pending:
        return str(pending)


def _with_links_intact(job: _Job, zipped: Zipped) -> Zipped:
    """The result, or the source if a link from another file would no longer lead anywhere."""
    wanted = set(map(comparable, job.options.linked))
    if not wanted or wanted & anchors(job.text) <= anchors(zipped.text):
        return zipped
    size = zipped.report.before
    return Zipped(job.text, Report(size, size, notes=zipped.report.notes, calls=zipped.report.calls))


def _notes_between_files(library: Library) -> Iterator[Note]:
    for skill in library.skills:
        paths = [path for path in [skill.entry, *skill.references] if path in library.texts]
        if len(paths) > 1:
            notes = find_notes({str(path): Contract(normalise(library.texts[path])) for path in paths})
            yield from (note for note in notes if note.first.path != note.second.path)
