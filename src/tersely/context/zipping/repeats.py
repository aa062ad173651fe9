"""Rules that two files both state.

A file need not repeat the rules of its companions: the files that are always loaded with it. Exact repeats are removed
here. To find reworded ones, the writer is shown the companions.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.jobs import Job
from tersely.skills.checks.repeats import find_repeats
from tersely.skills.library.layout import is_entry
from tersely.skills.parse.edit import edited
from tersely.skills.parse.links import MARKDOWN
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.skills.report import Change, Quote, Status
from tersely.support.tokens import count

_COMMON_TITLE = "# Instructions"
_MOST_COMPANION_TOKENS = 12_000  # that one writer is shown


def drop_exact_repeats(jobs: Sequence[Job], audience: Audience) -> None:
    """Remove from each job's text the blocks that one of its companions has word for word."""
    for job in reversed(jobs):  # so that if two files are each other's companions, the earlier one keeps the rule
        document = scan(job.text)
        repeats: dict[Block, str] = {}  # each repeated block, with the name of the companion that has it
        for companion, text in _companions(job, jobs, audience):
            # The title of a file like AGENTS.md is only a name, but another's may limit its rules, as "# Python" does.
            title_limits_rules = not is_entry(companion.path)
            for block in _repeated_blocks(document, text, keep_companion_title=title_limits_rules):
                repeats[block] = audience.workspace.display_path(companion.path)
        without_repeats = edited(document, dict.fromkeys(repeats, None))
        if repeats and without_repeats.strip():  # never empty a file
            job.text = without_repeats
            for block, name in repeats.items():
                job.changes.append(Change(Status.MERGED, [Quote(block.line, block.text)], block.text, name))


def assign_companions(jobs: Sequence[Job], audience: Audience) -> None:
    """Set each job's `companions`: the files that its writer is shown, and whose rules it may leave out.

    If two files relied on each other, both could drop the same rule. So the jobs are put in order, those with the
    fewest companions first, and a job may not rely on a later one.
    """
    companions = {job: _companions(job, jobs, audience) for job in jobs}
    later_files = {job.file.path for job in jobs}
    for job in sorted(jobs, key=lambda job: len(companions[job])):
        later_files.remove(job.file.path)
        tokens_left = _MOST_COMPANION_TOKENS
        for companion, text in companions[job]:
            is_markdown = companion.path.suffix.lower() in MARKDOWN
            if companion.path not in later_files and is_markdown and count(text) <= tokens_left:
                job.companions[audience.workspace.display_path(companion.path)] = text
                tokens_left -= count(text)


def _companions(job: Job, jobs: Sequence[Job], audience: Audience) -> list[tuple[LoadedFile, str]]:
    """Return the other files that will be loaded whenever the job's file is, each with its text as edited so far."""
    edited_texts = {other.file.path: other.text for other in jobs}
    no_longer_imported: set[Path] = set()
    for other in jobs:
        no_longer_imported.update(document.path for document in other.deferred_documents)
    companions = []
    for file in audience.files:
        text = edited_texts.get(file.path, file.item.text)
        is_binary = "\0" in text
        if file is job.file or file.path in no_longer_imported or is_binary:
            continue
        if audience.is_always_loaded_with(file, job.file):
            companions.append((file, text))
    return companions


def _repeated_blocks(document: Document, companion_text: str, *, keep_companion_title: bool) -> list[Block]:
    """Return the document's blocks that only repeat something in the companion's text.

    `find_repeats` works within one document, so the two texts are joined, with the companion first.
    """
    companion_lines = _under_common_title(scan(companion_text), keep_title=keep_companion_title)
    document_lines = _under_common_title(document, keep_title=False)
    joined = scan("\n".join(companion_lines + document_lines))

    # In the joined text, the document's own lines come after the companion's and one line for the common title.
    offset = len(companion_lines) + 1
    title = _title(document)
    removable = [block for block in document.blocks if not block.ids and block is not title]
    removable_by_joined_line = {block.start + offset: block for block in removable}
    candidates = {block for block in joined.blocks if block.start in removable_by_joined_line}

    repeated = []
    for repeat, original in find_repeats(joined, among=candidates).items():
        original_is_in_companion = original.start < len(companion_lines)
        if original_is_in_companion and repeat.start in removable_by_joined_line:
            repeated.append(removable_by_joined_line[repeat.start])
    return repeated


def _under_common_title(document: Document, *, keep_title: bool) -> list[str]:
    """Return the file's lines under a title that is the same for all files, so that their rules can be compared.

    Its front matter becomes blank lines, and so does its own title unless `keep_title` is set.
    """
    lines = list(document.lines)
    title_to_blank = None if keep_title else _title(document)
    for block in document.blocks:
        if block.kind is Kind.FRONT_MATTER or block is title_to_blank:
            lines[block.start : block.end] = [""] * (block.end - block.start)
    return [_COMMON_TITLE, *lines, ""]


def _title(document: Document) -> Block | None:
    """Return the file's top-level heading, or None unless it has exactly one."""
    titles = [block for block in document.blocks if block.level == 1]
    return titles[0] if len(titles) == 1 else None
