"""Imported documents, such as a README: never rewritten, but read on demand where that is enough."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import read_setup
from tersely.context.hosts.reader import line_of
from tersely.context.records import Kind, Owner
from tersely.context.zipping.audience import Audience, Loaded
from tersely.context.zipping.destinations import Destination, Form, may_move
from tersely.context.zipping.jobs import Job
from tersely.context.zipping.triggers import TriggerAudit
from tersely.models import Model
from tersely.skills.assisted import excerpts
from tersely.skills.checks.words import prohibits
from tersely.skills.files import normalise
from tersely.skills.options import Placement
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.edit import edited
from tersely.skills.parse.inline import CODE_SPAN
from tersely.skills.parse.links import MARKDOWN, rebased
from tersely.skills.parse.scan import Block, scan
from tersely.skills.parse.scan import Kind as BlockKind
from tersely.skills.report import Change, Quote, Status
from tersely.support.secrets import has_secret
from tersely.support.tokens import count

_FEWEST_TOKENS = 150  # reading a file costs the agent a turn, which less does not pay for
_MOST_TOKENS = 30_000  # that one audit can read with care
# A code span, or an import less its #fragment and the punctuation of its sentence.
_CODE_OR_IMPORT = re.compile(rf"{CODE_SPAN.pattern}|(?<!\S)@(?P<name>[^\s#]*[^\s#.,;:!?)])", re.S)


@dataclass(frozen=True)
class Document:
    file: Loaded
    importers: list[Job]


@dataclass(frozen=True)
class Deferral:
    """A document that the audit allows to be read on demand."""

    document: Document
    destination: Destination
    excerpt: str  # the part that must stay always loaded

    def apply(self, place: Place) -> None:
        """In each importer's text, take the import out and add the excerpt."""
        path = self.document.file.path
        name = place.shown(path)
        for job in self.document.importers:
            line = line_of(job.source, path.name)
            pointer = f"`{name}`: {self.destination.description}"
            job.changes.append(Change(Status.MOVED, [Quote(line, f"@{name}")], pointer, note="no longer imported"))
            job.documents.append(self.destination)
            job.text = _without_import(job, path, place)
            if self.excerpt:
                way = Path(os.path.relpath(path.parent, job.file.path.parent)).as_posix() + "/"
                job.text = f"{job.text.rstrip()}\n\n# From `{name}`\n\n{rebased(self.excerpt, way, path.name)}\n"


def find_documents(jobs: Sequence[Job], audience: Audience) -> list[Document]:
    """The imported files that are not rewritten, and whose import these jobs could end with no other effect."""
    rewritten = {job.file.path for job in jobs}
    documents = []
    for file in audience.files:
        is_imported_text = file.item.kind is Kind.IMPORT and "\0" not in file.item.text
        if file.path in rewritten or not is_imported_text or not _FEWEST_TOKENS <= file.item.tokens <= _MOST_TOKENS:
            continue
        importers = [job for job in jobs if _without_import(job, file.path, audience.place) != job.text]
        document = Document(file, importers)
        if importers and _is_shared_alike(document, audience) and _only_it_would_go(document, audience):
            documents.append(document)
    return documents


def audit_deferral(document: Document, description: str, place: Place, auditor: Model) -> Deferral | None:
    """Audit reading the document on demand. None if its bans and what the description misses are over half of it."""
    path = document.file.path
    name = place.shown(path)
    contract = Contract(_as_markdown(document.file))
    bans = {unit.number for unit in contract.units if unit.block.kind is not BlockKind.CODE and prohibits(unit.text)}
    others = [unit for unit in contract.units if unit.number not in bans and unit.block.kind is not BlockKind.HEADING]
    audit = TriggerAudit({name: Destination(path, Form.DOCUMENT, (description,))}, place, auditor)
    gaps = audit.judge(contract, [Placement(name, unit.number) for unit in others], _excerpt(contract, bans))
    missed = {placement.unit for placement, gap in gaps.items() if gap}
    excerpt = _excerpt(contract, bans | missed)
    if count(excerpt) > count(document.file.item.text) / 2 or has_secret(excerpt):
        return None
    return Deferral(document, audit.places[name], excerpt)


def _is_shared_alike(document: Document, audience: Audience) -> bool:
    """Whether all who load an importer can read the document at the same path, and may see an excerpt of it."""
    place = audience.place
    in_project = document.file.path.is_relative_to(place.root)
    for job in document.importers:
        is_users = job.file.item.scope.owner is Owner.USER
        is_in_own_space = not in_project if is_users else in_project
        if not (is_in_own_space and may_move(job.file, place)):
            return False
        if not audience.is_shared_alike(document.file.path, job.file):
            return False
    return True


def _only_it_would_go(document: Document, audience: Audience) -> bool:
    """Whether each host would stop loading the document and nothing else, such as a file that it imports."""
    path = document.file.path
    place = audience.place
    # The index will keep an importer from being empty.
    planned = place.after({job.file.path: _without_import(job, path, place) + "\n\n." for job in document.importers})
    for host in document.file.views:
        still_loaded = read_setup(host, planned).always_read.keys()
        if still_loaded != audience.setups[host].always_read.keys() - {path}:
            return False
    return True


def _without_import(job: Job, target: Path, place: Place) -> str:
    """The job's text with each import of `target` as a plain mention. A block that is only the import goes."""
    mention = f"`{place.shown(target)}`"

    def unlink(match: re.Match[str]) -> str:
        if not match["name"]:  # a code span
            return match[0]
        imported = place.resolve(match["name"], job.file.path.parent)
        return mention if os.path.realpath(imported) == str(target) else match[0]

    document = scan(job.text)
    edits: dict[Block, str | None] = {}
    for block in document.blocks:
        if block.kind not in (BlockKind.TEXT, BlockKind.ROW) or block.pinned or "@" not in block.text:
            continue
        old = document.source(block)
        new = _CODE_OR_IMPORT.sub(unlink, old)
        if new != old:
            edits[block] = None if new.strip() == mention else new
    return edited(document, edits)


def _as_markdown(file: Loaded) -> str:
    """The file's text. Any other format becomes one block of code, which stays imported or goes as a whole."""
    text = normalise(file.item.text)
    if file.path.suffix.lower() in MARKDOWN:
        return text
    fence = "```" + max(re.findall("`+", text), key=len, default="")  # longer than any run of backticks within
    return f"{fence}\n{text.rstrip()}\n{fence}\n"


def _excerpt(contract: Contract, numbers: Collection[int]) -> str:
    """The whole blocks of these units, since a next sentence may hold an exception, and all that they introduce."""
    wanted: set[int] = set()
    for number in numbers:
        block = contract[number].block
        introduced = contract.document.under(block) if block.leads or block.level else []
        for each in [block, *introduced]:
            wanted.update(unit.number for unit in contract.of_block[each])
    return excerpts.as_one_passage(contract, wanted, [])
