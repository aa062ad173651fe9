"""Imported documents, such as a README. They are never rewritten, but their import can be deferred.

A deferred document is no longer loaded with every call. An index line tells the agent when to read it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import read_setup
from tersely.context.hosts.reader import line_of
from tersely.context.records import ItemKind, Owner
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.destinations import Destination, Form, may_move, with_links_moved
from tersely.context.zipping.jobs import Job
from tersely.context.zipping.triggers import TriggerAudit
from tersely.models import Model
from tersely.skills.assisted import excerpts
from tersely.skills.checks.words import prohibits
from tersely.skills.files import normalise
from tersely.skills.options import NO_GAP, Placement
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.edit import edited
from tersely.skills.parse.inline import CODE_SPAN, squeezed
from tersely.skills.parse.links import MARKDOWN
from tersely.skills.parse.scan import Block, Kind, scan
from tersely.skills.report import Change, Quote, Status
from tersely.support.secrets import has_secret
from tersely.support.tokens import count

_FEWEST_TOKENS = 150  # reading a file costs the agent a turn, which less does not pay for
_MOST_TOKENS = 30_000  # that one audit can read with care
# A code span, or an import less its #fragment and the punctuation of its sentence.
_CODE_OR_IMPORT = re.compile(rf"{CODE_SPAN.pattern}|(?<!\S)@(?P<name>[^\s#]*[^\s#.,;:!?)])", re.S)


@dataclass(frozen=True)
class Document:
    """An imported file, and the jobs whose files import it."""

    file: LoadedFile
    importers: list[Job]


@dataclass(frozen=True)
class Deferral:
    """A document that the audit allows to be read on demand."""

    document: Document
    destination: Destination
    excerpt: str  # the part that must stay always loaded

    def apply(self, workspace: Workspace) -> None:
        """Update each job that imports the document: remove the import, append the excerpt, and note the change."""
        path = self.document.file.path
        name = workspace.display_path(path)
        for job in self.document.importers:
            old_import = Quote(line_of(job.source, path.name), f"@{name}")
            index_line = f"`{name}`: {self.destination.description}"
            job.changes.append(Change(Status.MOVED, [old_import], index_line, note="no longer imported"))
            job.deferred_documents.append(self.destination)
            job.text = _without_import(job, path, workspace)
            if self.excerpt:
                excerpt = with_links_moved(self.excerpt, path, job.file.path)
                job.text = f"{job.text.rstrip()}\n\n# From `{name}`\n\n{excerpt}\n"


def find_documents(jobs: Sequence[Job], audience: Audience) -> list[Document]:
    """Return the imported files that are not rewritten, and whose import these jobs could safely remove."""
    rewritten = {job.file.path for job in jobs}
    documents = []
    for file in audience.files:
        if file.path in rewritten or not _is_import_of_suitable_size(file):
            continue
        importers = [job for job in jobs if _imports(job, file.path, audience.workspace)]
        document = Document(file, importers)
        if importers and _reaches_same_people(document, audience) and _only_document_would_unload(document, audience):
            documents.append(document)
    return documents


def _is_import_of_suitable_size(file: LoadedFile) -> bool:
    is_imported_text = file.item.kind is ItemKind.IMPORT and not file.item.is_binary
    return is_imported_text and _FEWEST_TOKENS <= file.item.tokens <= _MOST_TOKENS


def audit_deferral(document: Document, description: str, workspace: Workspace, auditor: Model) -> Deferral | None:
    """Check that the document can be read on demand, on the occasions that `description` gives.

    Its prohibitions, and whatever the auditor finds is needed at other times, stay always loaded as an excerpt.
    Returns None if that excerpt is over half of the document, or holds a secret or an import. A file that is not
    Markdown can only be quoted whole, so any prohibition in it keeps it imported.
    """
    path = document.file.path
    name = workspace.display_path(path)
    contract = Contract(_as_markdown(document.file))
    bans = {unit.number for unit in contract.units if _holds_prohibition(unit)}
    others = [unit for unit in contract.units if unit.number not in bans and unit.block.kind is not Kind.HEADING]

    destination = Destination(path, Form.DOCUMENT, occasions=(description,))
    audit = TriggerAudit({name: destination}, workspace, auditor)
    placements = [Placement(name, unit.number) for unit in others]
    gaps = audit.judge(contract, placements, always_loaded=_excerpt(contract, bans))

    needed_at_other_times = {placement.unit for placement, gap in gaps.items() if gap != NO_GAP}
    excerpt = _excerpt(contract, bans | needed_at_other_times)
    saves_little = count(excerpt) > count(document.file.item.text) / 2
    if saves_little or has_secret(excerpt) or import_names(excerpt):
        return None
    return Deferral(document, audit.destinations[name], excerpt)


def import_names(text: str) -> set[str]:
    """Return the names that a host could take for imports, such as `docs/a.md` for "See @docs/a.md."."""
    names: set[str] = set()
    for block in scan(text).blocks:
        names |= import_names_in(block)
    return names


def import_names_in(block: Block) -> set[str]:
    """Return the names in one block that a host could take for imports. Code has none."""
    if block.kind is Kind.CODE:
        return set()
    return {match["name"] for match in _CODE_OR_IMPORT.finditer(block.text) if match["name"]}


def _holds_prohibition(unit: Unit) -> bool:
    """Return whether the unit forbids something. A code block is read as prose, since it may hold rules too."""
    if unit.block.kind is not Kind.CODE:
        return prohibits(unit.text)
    prose = unit.text.replace("`", " ")  # `prohibits` skips whatever is between backticks
    unwrapped = squeezed(prose)  # "must" and "not" may be on two lines
    return any(prohibits(text) for text in [unwrapped, *prose.splitlines()])


def _reaches_same_people(document: Document, audience: Audience) -> bool:
    """Return whether everyone who loads an importer has the document at the same path, and may see an excerpt."""
    path = document.file.path
    workspace = audience.workspace
    for job in document.importers:
        importer_is_in_project = job.file.item.scope.owner is not Owner.USER
        if importer_is_in_project != path.is_relative_to(workspace.root):
            return False
        if not may_move(job.file, workspace) or not audience.git.may_copy(path, job.file.path):
            return False
    return True


def _only_document_would_unload(document: Document, audience: Audience) -> bool:
    """Return whether removing the imports unloads the document and nothing else, such as a file that it imports."""
    path = document.file.path
    workspace = audience.workspace
    future_index = "\n\n."  # hosts skip an empty file, but the real importer will at least have its index
    new_texts = {job.file.path: _without_import(job, path, workspace) + future_index for job in document.importers}
    planned = workspace.with_planned(new_texts)
    for host in document.file.items_by_host:
        loaded_before = audience.setups[host].always_loaded_files.keys()
        loaded_after = read_setup(host, planned).always_loaded_files.keys()
        if loaded_after != loaded_before - {path}:
            return False
    return True


def _imports(job: Job, target: Path, workspace: Workspace) -> bool:
    """Return whether the job's text has an import of `target` that can be removed."""
    return "@" in job.text and _without_import(job, target, workspace) != job.text


def _without_import(job: Job, target: Path, workspace: Workspace) -> str:
    """Return the job's text with each `@path` import of `target` turned into a plain mention in backticks.

    A block that holds nothing but the import is removed.
    """
    mention = f"`{workspace.display_path(target)}`"

    def import_to_mention(match: re.Match[str]) -> str:
        if not match["name"]:  # a code span, in which "@" imports nothing
            return match[0]
        imported = workspace.resolve(match["name"], job.file.path.parent)
        return mention if os.path.realpath(imported) == str(target) else match[0]

    document = scan(job.text)
    edits: dict[Block, str | None] = {}
    for block in document.blocks:
        if block.kind not in (Kind.TEXT, Kind.ROW) or block.pinned or "@" not in block.text:
            continue
        old = document.source(block)
        new = _CODE_OR_IMPORT.sub(import_to_mention, old)
        if new != old:
            held_only_the_import = new.strip() == mention
            edits[block] = None if held_only_the_import else new  # None removes the block
    return edited(document, edits)


def _as_markdown(file: LoadedFile) -> str:
    """Return the file's text as Markdown. Any other format becomes one code block, so that it is judged as a whole."""
    text = normalise(file.item.text)
    if file.path.suffix.lower() in MARKDOWN:
        return text
    longest_backtick_run = max(re.findall("`+", text), key=len, default="")
    fence = "```" + longest_backtick_run  # so that nothing in the text can close it
    return f"{fence}\n{text.rstrip()}\n{fence}\n"


def _excerpt(contract: Contract, unit_numbers: Collection[int]) -> str:
    """Quote these units from the document, with any text that they introduce.

    Whole blocks are quoted, since a rule's next sentence may hold an exception to it.
    """
    wanted: set[int] = set()
    for number in unit_numbers:
        block = contract[number].block
        introduces_others = block.has_children or block.kind is Kind.HEADING
        introduced = contract.document.under(block) if introduces_others else []
        for quoted_block in [block, *introduced]:
            wanted.update(unit.number for unit in contract.of_block[quoted_block])
    return excerpts.as_one_passage(contract, wanted, new_parents=[])
