"""Drop what another file holds, rewrite each file, and move what few tasks need. Nothing is written here."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import read_setup
from tersely.context.records import Owner
from tersely.context.zipping.audience import Audience, Loaded
from tersely.context.zipping.places import Destination, Topic, ask_topics, destinations, may_move
from tersely.context.zipping.repeats import held_elsewhere
from tersely.models import Model
from tersely.skills import Options, Report, Zipped, zip_skill
from tersely.skills.assisted.audit import ask_each
from tersely.skills.files import like, normalise, read_skill
from tersely.skills.history import FileWrite
from tersely.skills.library.layout import is_entry
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import links, rebased
from tersely.skills.parse.scan import scan
from tersely.skills.report import Change, Quote, Status, in_review_order
from tersely.support.errors import ModelError, SkillError
from tersely.support.tokens import count

_WORTH_A_MODEL = 150  # tokens
_POINTERS = "Unless your host has loaded them for you, read these files when they apply:"


@dataclass(frozen=True)
class ZippedSet:
    before: int  # always-loaded tokens
    after: int
    reports: dict[Path, Report]
    writes: list[FileWrite]
    left: dict[Path, str]  # why a file stays as it is


@dataclass
class _Job:
    file: Loaded
    source: str  # as it is on disk
    text: str  # less the rules that another file holds
    dropped: list[Change] = field(default_factory=list)
    places: dict[str, Destination] = field(default_factory=dict)  # by the name that the model is given


def zip_setup(host: str, place: Place, model: Model | None = None, audit_model: Model | None = None) -> ZippedSet:
    """Without a model only exact repeats go, within a file or between files."""
    audience = Audience(host, place)
    left = {}
    jobs = []
    for file in audience.files:
        try:
            left[file.path] = audience.why_left(file)
            if not left[file.path]:
                source = read_skill(file.path)
                jobs.append(_Job(file, source, normalise(source)))
        except SkillError as error:
            left[file.path] = str(error)
    _drop_repeats(jobs, audience)
    if model:
        _plan(jobs, audience, model)
    results = ask_each(lambda job: _compress(job, audience, model, audit_model), jobs)
    done = []
    for job, zipped in zip(jobs, results, strict=True):
        result = _Done(job, zipped)
        left[job.file.path] = _objection(result, audience)
        if not left[job.file.path]:
            done.append(result)
    writes = _writes(done)
    after = read_setup(host, place.after({write.path: write.after for write in writes})).always_loaded
    before = audience.setups[host].always_loaded
    reasons = {path: why for path, why in left.items() if why}
    if after >= before:
        return ZippedSet(before, before, {}, [], reasons)
    return ZippedSet(before, after, {each.job.file.path: each.report() for each in done}, writes, reasons)


def _drop_repeats(jobs: list[_Job], audience: Audience) -> None:
    """Later files first, so that of two that always come together the earlier keeps the rule."""
    texts = {file.path: file.item.text for file in audience.files}
    for job in reversed(jobs):
        document = scan(job.text)
        gone = {}
        for holder in audience.files:
            if holder is job.file or "\0" in texts[holder.path] or not audience.is_always_beside(holder, job.file):
                continue
            for block in held_elsewhere(document, texts[holder.path], title_is_scope=not is_entry(holder.path)):
                gone[block] = audience.place.shown(holder.path)
        text = edited(document, dict.fromkeys(gone))
        if gone and text.strip():
            texts[job.file.path] = job.text = text
            job.dropped = [Change(Status.MERGED, [Quote(b.line, b.text)], b.text, name) for b, name in gone.items()]


def _plan(jobs: list[_Job], audience: Audience, model: Model) -> None:
    """The user's files are planned apart from the project's, so that nothing of one shows in the other."""
    place = audience.place
    groups: dict[Owner, list[_Job]] = defaultdict(list)
    for job in jobs:
        if may_move(job.file, place) and count(job.text) >= _WORTH_A_MODEL:
            groups[job.file.item.scope.owner].append(job)

    def ask(group: list[_Job]) -> list[Topic]:
        texts = {place.shown(job.file.path): job.text for job in group}
        return ask_topics(texts, [job.file for job in group], place, model)

    taken: set[str] = set()  # of two skills with one name, a host shows only one
    for group, proposed in zip(groups.values(), ask_each(ask, list(groups.values())), strict=True):
        topics = [topic for topic in proposed if topic.name not in taken]
        taken.update(topic.name for topic in topics)
        for job in group:
            job.places = {place.shown(each.path): each for each in destinations(job.file, topics, audience)}


def _compress(job: _Job, audience: Audience, model: Model | None, audit_model: Model | None) -> Zipped:
    path = job.file.path
    items = [item for setup in audience.setups.values() for item in setup.items if "#" in item.text]
    linked = {
        link.anchor for item in items for link in links(item.text) if link.path and link.target(item.real) == path
    }
    loading = {name: each.loading for name, each in job.places.items()}
    options = Options(destinations=loading, name=path.name, linked=sorted(linked - {""}))
    if count(job.text) < _WORTH_A_MODEL:
        model = None
    zipped = zip_skill(like(job.source, job.text), model=model, audit_model=audit_model, options=options)
    if zipped.report.faults:
        raise ModelError(zipped.report.faults[0])
    return zipped


@dataclass(frozen=True)
class _Done:
    job: _Job
    zipped: Zipped

    def text(self) -> str:
        """The new text, with a pointer to each new file that some host would not find by itself."""
        file = self.job.file
        filled = {moved.name: self.job.places[moved.name] for moved in self.zipped.moved}
        unknown = {name: each for name, each in filled.items() if not file.views.keys() <= each.hosts}
        if not unknown:
            return self.zipped.text
        lines = [_POINTERS, *(f"- `{Path(name).as_posix()}`: {each.occasion}" for name, each in unknown.items())]
        # Claude Code drops comments, so these cost it nothing. A teammate's other host keeps them.
        if "claude" in file.readers and all(file.readers <= each.hosts for each in unknown.values()):
            lines = ["<!--", *lines, "-->"]
        return like(self.job.source, "\n".join([normalise(self.zipped.text).rstrip("\n"), "", *lines, ""]))

    def report(self) -> Report:
        """The file's report, with the lines and the size of the file on disk."""
        lines = _source_lines(normalise(self.job.source), self.job.text)

        def moved_back(quote: Quote) -> Quote:
            return replace(quote, line=lines.get(quote.line, quote.line))

        report = self.zipped.report
        review = [replace(change, before=list(map(moved_back, change.before))) for change in report.review]
        notes = [replace(note, first=moved_back(note.first), second=moved_back(note.second)) for note in report.notes]
        review = in_review_order(review + self.job.dropped)
        return Report(count(self.job.source), count(self.text()), review, notes, calls=report.calls)


def _objection(done: _Done, audience: Audience) -> str:
    """Why the hosts would not take a new text as it is meant. Empty if they would."""
    file = done.job.file
    if done.text() == done.job.source:
        return ""
    planned = audience.place.after({file.path: done.text()})
    for host in file.views:
        loaded = read_setup(host, planned).always_read
        # Hosts are strict about the spelling of an import: a bracket before it is enough to switch it off.
        if not audience.setups[host].always_read.keys() <= loaded.keys():
            return "its new text would switch off an import"
        if done.zipped.moved and file.path in loaded and loaded[file.path].cut:
            return "a host would still cut it short, and miss the pointers at its end"
    return ""


def _writes(done: Sequence[_Done]) -> list[FileWrite]:
    created: dict[Path, str] = {}
    changed = []
    for each in done:
        source = each.job.file.path
        for moved in each.zipped.moved:
            target = each.job.places[moved.name]
            up = Path(os.path.relpath(source.parent, target.path.parent)).as_posix() + "/"
            text = rebased(normalise(moved.text), up, source.name)
            created[target.path] = created[target.path] + "\n" + text if target.path in created else target.head + text
        if each.text() != each.job.source:
            changed.append(FileWrite(source, each.job.source, each.text()))
    return [*(FileWrite(path, None, text) for path, text in created.items()), *changed]


def _source_lines(source: str, shorter: str) -> dict[int, int]:
    """For each line of a text that has only lost lines, its number in the source."""
    remaining = enumerate(source.split("\n"), 1)
    return {
        number: next((old for old, text in remaining if text == line), number)
        for number, line in enumerate(shorter.split("\n"), 1)
    }
