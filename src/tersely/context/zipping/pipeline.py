"""Compress all of a host's always-loaded files together, without writing anything.

The steps are: plan where text may move, drop exact repeats, rewrite each file, and add an index of what has moved.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import read_setup
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.descriptions import shorten_descriptions
from tersely.context.zipping.destinations import destinations_for, may_move, planning_limits
from tersely.context.zipping.documents import Deferral, Document, audit_deferral, find_documents
from tersely.context.zipping.jobs import Job, JobResult
from tersely.context.zipping.loading import acceptable_texts, new_files
from tersely.context.zipping.repeats import assign_companions, drop_exact_repeats
from tersely.context.zipping.topics import DocumentUse, Plan, ask_plan
from tersely.context.zipping.triggers import TriggerAudit
from tersely.models import Model
from tersely.skills import Options, Report, Zipped, zip_skill
from tersely.skills.assisted.audit import Panel, run_all
from tersely.skills.files import normalise, read_skill, with_line_endings_of
from tersely.skills.history import FileWrite
from tersely.support.errors import ModelError, SkillError
from tersely.support.tokens import count

_WORTH_A_MODEL = 150  # tokens


@dataclass(frozen=True)
class ZippedSet:
    """The proposed changes to a set-up, and what they save."""

    before: int  # always-loaded tokens
    after: int
    reports: dict[Path, Report]
    writes: list[FileWrite]
    skipped: dict[Path, str]  # each file that stays as it is, with the reason


@dataclass
class _Changes:
    """The changes proposed for either the instruction files or the descriptions."""

    reports: dict[Path, Report] = field(default_factory=dict)
    writes: list[FileWrite] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)


def zip_setup(
    host: str, workspace: Workspace, model: Model | None = None, audit_model: Model | None = None
) -> ZippedSet:
    """Work out the changes that make the host load fewer tokens here. Without a model, only exact repeats go."""
    audience = Audience(host, workspace)
    panel = Panel(model, audit_model) if model else None
    # The two steps are independent, so with `--ask` their requests are written together.
    steps: list[Callable[[], _Changes]] = [
        partial(_zip_instructions, audience, panel),
        partial(_zip_descriptions, host, audience, panel),
    ]
    instructions, descriptions = run_all(lambda step: step(), steps)
    writes = instructions.writes + descriptions.writes

    before = audience.setups[host].always_loaded_tokens
    planned = workspace.with_planned({write.path: write.after for write in writes})
    after = read_setup(host, planned).always_loaded_tokens
    if after >= before:
        return ZippedSet(before, before, reports={}, writes=[], skipped=instructions.skipped)
    return ZippedSet(before, after, instructions.reports | descriptions.reports, writes, instructions.skipped)


def _zip_descriptions(host: str, audience: Audience, panel: Panel | None) -> _Changes:
    """Shorten the descriptions of skills, commands and agents. Without a model, nothing changes."""
    if not panel:
        return _Changes()
    shortened = shorten_descriptions(audience.setups[host].items, audience, panel)
    reports = {file.write.path: file.report for file in shortened}
    return _Changes(reports, writes=[file.write for file in shortened])


def _zip_instructions(audience: Audience, panel: Panel | None) -> _Changes:
    """Compress the files whose text is in every call."""
    jobs, skipped = _create_jobs(audience)
    if panel:
        _plan_moves(jobs, audience, panel)
    drop_exact_repeats(jobs, audience)
    if panel:
        assign_companions(jobs, audience)
    results = run_all(lambda job: _compress(job, len(jobs), audience, panel), jobs)
    texts, problems = acceptable_texts(results, audience)

    reports = {result.job.file.path: result.report(text) for result, text in texts.items()}
    edits = [FileWrite(result.job.file.path, result.job.source, text) for result, text in texts.items()]
    writes = new_files(list(texts)) + [edit for edit in edits if edit.after != edit.before]
    skipped |= _explain_unchanged(texts, has_model=panel is not None)
    return _Changes(reports, writes, skipped | problems)


def _explain_unchanged(texts: dict[JobResult, str], *, has_model: bool) -> dict[Path, str]:
    """Return a reason for each file that was too short to rewrite, and each document that is no longer imported."""
    reasons = {}
    for result, text in texts.items():
        job = result.job
        if has_model and text == job.source and not _is_worth_a_model(job):
            reasons[job.file.path] = f"at under {_WORTH_A_MODEL} tokens it is too short to be worth asking a model"
        for document in job.deferred_documents:
            reasons[document.path] = "it is now read on demand, not imported"
    return reasons


def _create_jobs(audience: Audience) -> tuple[list[Job], dict[Path, str]]:
    """Return a job for each file that may be rewritten, and the reason for skipping each other file."""
    jobs = []
    skipped = {}
    for file in audience.files:
        reason = audience.reason_not_to_rewrite(file)
        if reason:
            skipped[file.path] = reason
            continue
        try:
            source = read_skill(file.path)
        except SkillError as error:
            skipped[file.path] = str(error)
        else:
            jobs.append(Job(file, source, text=normalise(source)))
    return jobs, skipped


def _plan_moves(jobs: list[Job], audience: Audience, panel: Panel) -> None:
    """Ask the model what could be loaded on demand, then set the jobs' destinations and remove needless imports."""
    workspace = audience.workspace
    documents = {workspace.display_path(document.file.path): document for document in find_documents(jobs, audience)}
    groups = _groups_to_plan(jobs, documents.values(), audience)
    plans = run_all(lambda group: _ask_group_plan(group, documents, audience, panel.writer), groups)
    _assign_destinations(groups, plans, audience)

    def audit(proposal: DocumentUse) -> Deferral | None:
        return audit_deferral(documents[proposal.file], proposal.description, workspace, panel.auditor)

    proposals = chain.from_iterable(plan.documents for plan in plans)
    for deferral in run_all(audit, proposals):
        if deferral:
            deferral.apply(workspace)


def _groups_to_plan(jobs: list[Job], documents: Collection[Document], audience: Audience) -> list[list[Job]]:
    """Return the jobs that may have text to move, grouped by who can see their file.

    Each group is planned separately, so that text from the user's files or ignored ones can't leak into shared files.
    """
    groups: list[list[Job]] = []
    for job in jobs:
        imports_a_document = any(job in document.importers for document in documents)
        has_text_to_move = imports_a_document or _is_worth_a_model(job)
        if not has_text_to_move or not may_move(job.file, audience.workspace):
            continue
        for group in groups:
            if _have_same_readers(job.file, group[0].file, audience):
                group.append(job)
                break
        else:
            groups.append([job])
    return groups


def _have_same_readers(first: LoadedFile, second: LoadedFile, audience: Audience) -> bool:
    """Return whether the files have the same owner, and git treats them alike."""
    if first.item.scope.owner is not second.item.scope.owner:
        return False
    return audience.git.may_copy(first.path, second.path) and audience.git.may_copy(second.path, first.path)


def _ask_group_plan(group: list[Job], documents: dict[str, Document], audience: Audience, model: Model) -> Plan:
    """Ask the model which topics could move out of these files, and when their imported documents are needed."""
    texts = {audience.workspace.display_path(job.file.path): job.text for job in group}
    document_texts = {}
    for name, document in documents.items():
        if document.importers[0] in group:  # so that each document is planned only once
            document_texts[name] = document.file.item.text
    limits = list(planning_limits([job.file for job in group], audience))
    return ask_plan(texts, document_texts, limits, audience.workspace, model)


def _is_worth_a_model(job: Job) -> bool:
    return count(job.text) >= _WORTH_A_MODEL


def _assign_destinations(groups: list[list[Job]], plans: list[Plan], audience: Audience) -> None:
    """Set each job's destinations from the topics in its group's plan."""
    taken_names: set[str] = set()  # of two skills with one name, a host shows only one
    for group, plan in zip(groups, plans, strict=True):
        topics = [topic for topic in plan.places if topic.name not in taken_names]
        taken_names.update(topic.name for topic in topics)
        for job in group:
            for destination in destinations_for(job.file, topics, audience):
                job.destinations[audience.workspace.display_path(destination.path)] = destination


def _compress(job: Job, job_count: int, audience: Audience, panel: Panel | None) -> JobResult:
    """Rewrite and audit one file. Without a model, or if the file is short, only remove its exact repeats."""
    text = with_line_endings_of(job.source, job.text)
    if not job.text.strip():  # it held only imports
        return JobResult(job, Zipped(text, Report()), destinations={})
    if not panel or not _is_worth_a_model(job):
        return JobResult(job, zip_skill(text), destinations={})
    triggers = TriggerAudit(job.destinations, audience.workspace, panel.auditor, file_count=job_count)
    options = Options(
        name=job.file.path.name,
        linked=sorted(audience.linked_anchors[job.file.path]),
        destinations={name: destination.loading_description for name, destination in job.destinations.items()},
        judge_placements=triggers.judge,
        open_to_bans=[name for name, destination in job.destinations.items() if destination.takes_bans],
        companions=job.companions,
    )
    zipped = zip_skill(text, model=panel.writer, audit_model=panel.auditor, options=options)
    if zipped.report.faults:
        raise ModelError(zipped.report.faults[0])
    zipped.report.calls += triggers.calls
    return JobResult(job, zipped, triggers.destinations)
