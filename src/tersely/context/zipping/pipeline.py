"""Compress a set-up as one: plan, drop repeats, rewrite each file, and move what few tasks need. Nothing is written."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import read_setup
from tersely.context.records import Owner
from tersely.context.zipping.audience import Audience
from tersely.context.zipping.descriptions import shorten_descriptions
from tersely.context.zipping.destinations import destinations, limits_on_topics, may_move
from tersely.context.zipping.documents import Document, audit_deferral, find_documents
from tersely.context.zipping.index import merged_destinations, texts_with_index
from tersely.context.zipping.jobs import Done, Job
from tersely.context.zipping.repeats import drop_exact_repeats, name_companions
from tersely.context.zipping.topics import Plan, ask_plan
from tersely.context.zipping.triggers import TriggerAudit
from tersely.models import Model
from tersely.skills import Options, Report, Zipped, zip_skill
from tersely.skills.assisted.audit import Panel, run_all
from tersely.skills.files import like, normalise, read_skill
from tersely.skills.history import FileWrite
from tersely.skills.parse.links import links, rebased
from tersely.support.errors import ModelError, SkillError
from tersely.support.tokens import count

_WORTH_A_MODEL = 150  # tokens


@dataclass(frozen=True)
class ZippedSet:
    before: int  # always-loaded tokens
    after: int
    reports: dict[Path, Report]
    writes: list[FileWrite]
    left: dict[Path, str]  # why a file stays as it is


@dataclass
class _Changes:
    """What one half of the work proposes: that on instruction files, or that on descriptions."""

    reports: dict[Path, Report] = field(default_factory=dict)
    writes: list[FileWrite] = field(default_factory=list)
    left: dict[Path, str] = field(default_factory=dict)


def zip_setup(host: str, place: Place, model: Model | None = None, audit_model: Model | None = None) -> ZippedSet:
    """The changes that make the host load less here. Without a model only exact repeats go."""
    audience = Audience(host, place)
    panel = Panel(model, audit_model) if model else None
    halves: list[Callable[[], _Changes]] = [
        partial(_zip_instructions, audience, panel),
        partial(_zip_descriptions, host, audience, panel),
    ]
    instructions, descriptions = run_all(lambda half: half(), halves)
    writes = instructions.writes + descriptions.writes
    before = audience.setups[host].always_loaded
    after = read_setup(host, place.after({write.path: write.after for write in writes})).always_loaded
    if after >= before:
        return ZippedSet(before, before, {}, [], instructions.left)
    return ZippedSet(before, after, instructions.reports | descriptions.reports, writes, instructions.left)


def _zip_descriptions(host: str, audience: Audience, panel: Panel | None) -> _Changes:
    """Shorten the descriptions that every call lists. That needs a model."""
    shortened = shorten_descriptions(audience.setups[host].items, audience, panel) if panel else []
    return _Changes({each.write.path: each.report for each in shortened}, [each.write for each in shortened])


def _zip_instructions(audience: Audience, panel: Panel | None) -> _Changes:
    """Rewrite the files whose text is in every call."""
    jobs, left = _open_jobs(audience)
    if panel:
        _plan(jobs, audience, panel)
    drop_exact_repeats(jobs, audience)
    if panel:
        name_companions(jobs, audience)
    results = run_all(lambda job: _compress(job, len(jobs), audience, panel), jobs)
    texts, objections = _acceptable_texts(results, audience)
    for done, text in texts.items():
        if panel and text == done.job.source and not _is_worth_a_model(done.job):
            left[done.job.file.path] = f"at under {_WORTH_A_MODEL} tokens it is too short to be worth asking a model"
        left |= {document.path: "it is now read on demand, not imported" for document in done.job.documents}
    reports = {done.job.file.path: done.report(text) for done, text in texts.items()}
    edits = [FileWrite(done.job.file.path, done.job.source, text) for done, text in texts.items()]
    writes = _new_files(list(texts)) + [edit for edit in edits if edit.after != edit.before]
    return _Changes(reports, writes, left | objections)


def _open_jobs(audience: Audience) -> tuple[list[Job], dict[Path, str]]:
    """A job for each file that may be rewritten, and why each other one may not."""
    jobs = []
    left = {}
    for file in audience.files:
        reason = audience.why_left(file)
        if reason:
            left[file.path] = reason
            continue
        try:
            source = read_skill(file.path)
        except SkillError as error:
            left[file.path] = str(error)
        else:
            jobs.append(Job(file, source, normalise(source)))
    return jobs, left


def _plan(jobs: list[Job], audience: Audience, panel: Panel) -> None:
    """Give each job the places that its text may move to, and end the imports that can be read on demand."""
    place = audience.place
    documents = {place.shown(document.file.path): document for document in find_documents(jobs, audience)}
    groups = _groups_to_plan(jobs, documents.values(), place)
    plans = run_all(lambda group: _ask_group_plan(group, documents, audience, panel.writer), groups)
    _assign_places(groups, plans, audience)
    uses = chain.from_iterable(plan.documents for plan in plans)
    deferrals = run_all(lambda use: audit_deferral(documents[use.file], use.description, place, panel.auditor), uses)
    for deferral in filter(None, deferrals):
        deferral.apply(place)


def _groups_to_plan(jobs: list[Job], documents: Collection[Document], place: Place) -> list[list[Job]]:
    """The jobs that have something to move, by owner, so that nothing of the user's shows in the project."""
    groups: dict[Owner, list[Job]] = defaultdict(list)
    for job in jobs:
        imports_a_document = any(job in document.importers for document in documents)
        if may_move(job.file, place) and (imports_a_document or _is_worth_a_model(job)):
            groups[job.file.item.scope.owner].append(job)
    return list(groups.values())


def _ask_group_plan(group: list[Job], documents: dict[str, Document], audience: Audience, model: Model) -> Plan:
    """Ask for the places of these files, and for when to read the documents that they import."""
    texts = {audience.place.shown(job.file.path): job.text for job in group}
    imported = {name: each.file.item.text for name, each in documents.items() if each.importers[0] in group}
    limits = list(limits_on_topics([job.file for job in group], audience))
    return ask_plan(texts, imported, limits, audience.place, model)


def _is_worth_a_model(job: Job) -> bool:
    return count(job.text) >= _WORTH_A_MODEL


def _assign_places(groups: list[list[Job]], plans: list[Plan], audience: Audience) -> None:
    """Give each job the destinations for the topics of its group's plan."""
    taken: set[str] = set()  # of two skills with one name, a host shows only one
    for group, plan in zip(groups, plans, strict=True):
        topics = [topic for topic in plan.places if topic.name not in taken]
        taken.update(topic.name for topic in topics)
        for job in group:
            job.places = {audience.place.shown(each.path): each for each in destinations(job.file, topics, audience)}


def _compress(job: Job, job_count: int, audience: Audience, panel: Panel | None) -> Done:
    """Rewrite and audit one file. Without a model, or in a short file, only its exact repeats go."""
    text = like(job.source, job.text)
    if not job.text.strip():  # it held only imports
        return Done(job, Zipped(text, Report()), {})
    if not panel or not _is_worth_a_model(job):
        return Done(job, zip_skill(text), {})
    triggers = TriggerAudit(job.places, audience.place, panel.auditor, sharers=job_count)
    options = Options(
        name=job.file.path.name,
        linked=_linked_anchors(job.file.path, audience),
        destinations={name: destination.loading for name, destination in job.places.items()},
        judge_placements=triggers.judge,
        open_to_bans=[name for name, destination in job.places.items() if destination.takes_bans],
        companions=job.companions,
    )
    zipped = zip_skill(text, model=panel.writer, audit_model=panel.auditor, options=options)
    if zipped.report.faults:
        raise ModelError(zipped.report.faults[0])
    zipped.report.calls += triggers.calls
    return Done(job, zipped, triggers.places)


def _linked_anchors(path: Path, audience: Audience) -> list[str]:
    """The headings of a file that any host's other files link to."""
    anchors = set()
    for item in audience.all_items:
        if "#" in item.text:
            anchors |= {link.anchor for link in links(item.text) if link.path and link.target(item.real) == path}
    return sorted(anchors - {""})


def _acceptable_texts(results: list[Done], audience: Audience) -> tuple[dict[Done, str], dict[Path, str]]:
    """The final texts that the hosts would take as they are meant, and what is wrong with each other one."""
    objections: dict[Path, str] = {}
    while True:  # a refused file may have held the index of the others, so they are made again
        texts = texts_with_index([done for done in results if done.job.file.path not in objections], audience)
        found = {done.job.file.path: _objection(done, text, audience) for done, text in texts.items()}
        if not any(found.values()):
            return texts, objections
        objections |= {path: why for path, why in found.items() if why}


def _objection(done: Done, text: str, audience: Audience) -> str:
    """Why the hosts would not take a new text as it is meant. Empty if they would."""
    file = done.job.file
    if text == done.job.source:
        return ""
    planned = audience.place.after({file.path: text})
    may_go = {file.path, *(document.path for document in done.job.documents)}
    has_index = text != done.zipped.text
    for host in file.views:
        loaded = read_setup(host, planned).always_read
        # Hosts are strict about the spelling of an import: a bracket before it is enough to switch it off.
        if audience.setups[host].always_read.keys() - loaded.keys() - may_go:
            return "its new text would switch off an import"
        if has_index and file.path in loaded and loaded[file.path].cut:
            return "a host would still cut it short, and miss the index at its end"
    return ""


def _new_files(results: Sequence[Done]) -> list[FileWrite]:
    """The rules and skills to create, each with the text that all the files have moved to it."""
    parts: dict[Path, list[str]] = defaultdict(list)
    for done in results:
        source = done.job.file.path
        for moved in done.zipped.moved:
            target = done.places[moved.name].path
            way_back = Path(os.path.relpath(source.parent, target.parent)).as_posix() + "/"
            text = rebased(normalise(moved.text), way_back, source.name)
            if parts[target] and not text.startswith("# "):  # or the last file's heading would govern it
                text = f"# From {source.name}\n\n{text}"
            parts[target].append(text)
    merged = merged_destinations(results)
    return [FileWrite(path, None, merged[path].front_matter + "\n".join(texts)) for path, texts in parts.items()]
