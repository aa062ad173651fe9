"""Rules that two files state. Code drops the exact repeats, and the writer is shown where to look for the others."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from tersely.context.zipping.audience import Audience, Loaded
from tersely.context.zipping.jobs import Job
from tersely.skills.checks.repeats import find_repeats
from tersely.skills.library.layout import is_entry
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import MARKDOWN
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.skills.report import Change, Quote, Status
from tersely.support.tokens import count

_TITLE = "# Instructions"
_MOST_COMPANION_TOKENS = 12_000  # that one writer is shown


def drop_exact_repeats(jobs: Sequence[Job], audience: Audience) -> None:
    """Take out of each job's text the rules that a file which is always beside it has in the same words."""
    for job in reversed(jobs):  # so that of two files that always come together, the earlier keeps the rule
        document = scan(job.text)
        holders: dict[Block, str] = {}
        for holder, text in _holders(job, jobs, audience):
            for block in _held_elsewhere(document, text, title_is_scope=not is_entry(holder.path)):
                holders[block] = audience.place.shown(holder.path)
        shorter = edited(document, dict.fromkeys(holders))
        if holders and shorter.strip():
            job.text = shorter
            for block, name in holders.items():
                job.changes.append(Change(Status.MERGED, [Quote(block.line, block.text)], block.text, name))


def name_companions(jobs: Sequence[Job], audience: Audience) -> None:
    """Give each job the files whose rules it need not repeat. They are ranked, so that no two rely on each other."""
    holders = {job: _holders(job, jobs, audience) for job in jobs}
    unsettled: set[Path] = {job.file.path for job in jobs}
    for job in sorted(jobs, key=lambda job: len(holders[job])):  # first those that can rely on the fewest
        room = _MOST_COMPANION_TOKENS
        for holder, text in holders[job]:
            if holder.path not in unsettled and holder.path.suffix.lower() in MARKDOWN and count(text) <= room:
                job.companions[audience.place.shown(holder.path)] = text
                room -= count(text)
        unsettled.remove(job.file.path)


def _holders(job: Job, jobs: Sequence[Job], audience: Audience) -> list[tuple[Loaded, str]]:
    """The files that will be loaded whenever the job's file is, each with its present text."""
    edited_texts = {other.file.path: other.text for other in jobs}
    no_longer_imported = {document.path for document in chain.from_iterable(other.documents for other in jobs)}
    found = []
    for holder in audience.files:
        text = edited_texts.get(holder.path, holder.item.text)
        is_candidate = holder is not job.file and holder.path not in no_longer_imported and "\0" not in text
        if is_candidate and audience.is_always_beside(holder, job.file):
            found.append((holder, text))
    return found


def _held_elsewhere(document: Document, holder: str, *, title_is_scope: bool) -> list[Block]:
    """The blocks that add nothing to the text `holder`. Its title may limit its rules, as "# Python" does."""
    holder_lines = _under_common_title(scan(holder), keep_title=title_is_scope)
    both = scan("\n".join([*holder_lines, *_under_common_title(document, keep_title=False)]))
    offset = len(holder_lines) + 1  # and the second common title
    title = _title(document)
    removable = {block.start + offset: block for block in document.blocks if not block.ids and block is not title}
    repeats = find_repeats(both, among={block for block in both.blocks if block.start in removable})
    held = [repeat for repeat, first in repeats.items() if first.start < len(holder_lines)]
    return [removable[repeat.start] for repeat in held if repeat.start in removable]


def _under_common_title(document: Document, *, keep_title: bool) -> list[str]:
    """The file's lines after one title for all files, with its front matter and perhaps its own title blanked."""
    lines = list(document.lines)
    dropped = None if keep_title else _title(document)
    for block in document.blocks:
        if block.kind is Kind.FRONT_MATTER or block is dropped:
            lines[block.start : block.end] = [""] * (block.end - block.start)
    return [_TITLE, *lines, ""]


def _title(document: Document) -> Block | None:
    """The file's top-level heading, if it has exactly one."""
    titles = [block for block in document.blocks if block.level == 1]
    return titles[0] if len(titles) == 1 else None
