"""Compress one file, a skill with its references, or a library of skills."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from tersely.models import Model
from tersely.skills.checks.pairs import find_notes
from tersely.skills.files import normalise
from tersely.skills.history import FileWrite
from tersely.skills.library.layout import Library
from tersely.skills.options import REFERENCES, Options
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.links import anchors, links, normalised_anchor
from tersely.skills.pipeline import zip_skill
from tersely.skills.report import Note, Report, Zipped
from tersely.support.errors import AnswerPending
from tersely.support.secrets import has_secret
from tersely.support.tokens import count
from tersely.support.workers import Workers


@dataclass(frozen=True)
class File:
    """One file of a skill, before and after."""

    path: Path
    always_loaded: bool
    source: str
    zipped: Zipped

    def writes(self) -> list[FileWrite]:
        """Return the writes for this file: first the new files that were split off it, then its own new text."""
        folder = self.path.parent
        created = [FileWrite(folder / moved.name, None, moved.text, source=self.path) for moved in self.zipped.moved]
        return [*created, FileWrite(self.path, self.source, self.zipped.text)]


@dataclass(frozen=True)
class Tokens:
    before: int
    after: int


@dataclass(frozen=True)
class Folder:
    """The result of compressing a folder, or one file by itself."""

    root: Path
    files: list[File]
    notes: list[Note]  # repeats and conflicts between a skill's files
    skipped: list[str]  # why a file could not be read

    def writes(self) -> list[FileWrite]:
        """Return what there is to write: the new files, and the old ones that changed."""
        writes = chain.from_iterable(file.writes() for file in self.files)
        return [write for write in writes if write.after != write.before]

    @property
    def always_loaded(self) -> Tokens:
        """The tokens in the skills' entries, without their references."""
        reports = [file.zipped.report for file in self.files if file.always_loaded]
        return Tokens(sum(report.before for report in reports), sum(report.after for report in reports))

    @property
    def total(self) -> Tokens:
        """The tokens in all files, counting those that were split off."""
        before = 0
        after = 0
        for file in self.files:
            before += file.zipped.report.before
            after += file.zipped.report.after + sum(count(moved.text) for moved in file.zipped.moved)
        return Tokens(before, after)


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
    """Return the new text of each skill and reference. Nothing is written; see `history.write_together`."""
    jobs = list(_jobs(library, split))
    work = partial(_zip_one, model=model, audit_model=audit_model)
    zipped = _run_jobs(jobs, work, workers or Workers(), progress)
    files = []
    for job in jobs:
        result = _with_links_intact(job, zipped[job.path])
        files.append(File(job.path, job.always_loaded, source=job.text, zipped=result))
    notes = list(_notes_between_files(library))
    return Folder(library.root, files, notes, skipped=list(library.skipped().values()))


def _jobs(library: Library, split: bool) -> Iterator[_Job]:
    """Yield a job for each readable file of each skill. `split` applies only to the file that is always loaded."""
    linked = _linked_anchors(library)
    entries_per_folder = Counter(skill.entry.parent for skill in library.skills)
    for number, skill in enumerate(library.skills, start=1):
        folder = skill.entry.parent
        existing_references = sorted(f"{REFERENCES}/{path.name.lower()}" for path in (folder / REFERENCES).glob("*"))
        # AGENTS.md and CLAUDE.md side by side must not both make references/testing.md.
        prefix = f"{number}-" if entries_per_folder[folder] > 1 else ""
        for path in library.readable_files(skill):
            is_entry = path == skill.entry
            options = Options(
                split=split and is_entry,
                taken=existing_references,
                name=path.name,
                linked=sorted(linked[path]),
                prefix=prefix,
            )
            yield _Job(path, is_entry, library.texts[path], options)


def _linked_anchors(library: Library) -> dict[Path, set[str]]:
    """Map each file to the anchors in it that are linked to with a path, as in `api.md#errors`."""
    linked: dict[Path, set[str]] = defaultdict(set)
    for source, text in library.texts.items():
        for link in links(text):
            if link.anchor and link.path:
                linked[link.target(source)].add(link.anchor)
    return linked


def _run_jobs(
    jobs: list[_Job],
    work: Callable[[_Job], Zipped | AnswerPending],
    workers: Workers,
    progress: Callable[[int, int], None],
) -> dict[Path, Zipped]:
    """Run `work` on each job, and return the results by path.

    If any jobs are waiting for `--ask` answers, raise one AnswerPending that lists all their requests.
    """
    # A skill must come back whole, so its secrets can't be masked; a file that has one stays on this machine.
    local_only = [job for job in jobs if workers.remote and has_secret(job.text)]
    for_workers = [job for job in jobs if job not in local_only]
    results = {job.path: work(job) for job in local_only}
    for job, result in zip(for_workers, workers.map(work, for_workers), strict=True):
        results[job.path] = result
        progress(len(results), len(jobs))
    pending = [str(result) for result in results.values() if isinstance(result, AnswerPending)]
    if pending:
        raise AnswerPending("\n".join(pending))
    return {path: result for path, result in results.items() if isinstance(result, Zipped)}


def _zip_one(job: _Job, model: Model | None, audit_model: Model | None) -> Zipped | AnswerPending:
    """Compress one file. AnswerPending is returned, not raised, so that the other files still get their turn."""
    try:
        return zip_skill(job.text, model=model, audit_model=audit_model, options=job.options)
    except AnswerPending as pending:
        return pending


def _with_links_intact(job: _Job, zipped: Zipped) -> Zipped:
    """Return `zipped`, unless it lost an anchor that another file links to. Then return the file unchanged."""
    if not job.options.linked:
        return zipped
    needed_anchors = set(map(normalised_anchor, job.options.linked)) & anchors(job.text)
    if needed_anchors <= anchors(zipped.text):
        return zipped
    size = zipped.report.before
    return Zipped(job.text, Report(size, size, notes=zipped.report.notes, calls=zipped.report.calls))


def _notes_between_files(library: Library) -> Iterator[Note]:
    """Yield the conflicts and likely duplicates whose two rules are in different files of one skill."""
    for skill in library.skills:
        paths = library.readable_files(skill)
        if len(paths) > 1:
            contracts = {str(path): Contract(normalise(library.texts[path])) for path in paths}
            yield from find_notes(contracts, is_wanted=lambda note: note.first.path != note.second.path)
