"""Rules that two files both state.

A file need not repeat the rules of its companions: the files that are always loaded with it. Exact repeats are removed
here. To find reworded ones, the writer is shown the companions.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tersely.context.records import ItemKind
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.destinations import with_links_moved
from tersely.context.zipping.documents import import_names, import_names_in
from tersely.context.zipping.jobs import Job
from tersely.skills.checks.repeats import find_repeats, is_removable_alone, is_standing_rule
from tersely.skills.library.layout import is_entry
from tersely.skills.parse.edit import edited
from tersely.skills.parse.inline import plain
from tersely.skills.parse.links import MARKDOWN
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.skills.report import Change, Quote, Status
from tersely.support.tokens import count

_COMMON_TITLE = "# Instructions"
_MOST_COMPANION_TOKENS = 12_000  # that one writer is shown
# A rule that may be about the folder whose file states it, and so means something else in another folder's file.
_MAY_BE_ABOUT_ITS_FOLDER = re.compile(
    r"/|\w\.[A-Za-z]"  # a path, or a file's name
    r"|(?i:\b(?:this|these|here|current)\b)"
    r"|[此这這本]|当前|この|ここ|여기"  # the same in Chinese, Japanese and Korean
)


@dataclass(frozen=True)
class _Wording:
    """A block's words and the headings above it. A block can only repeat one with the same wording."""

    titles: tuple[str, ...]
    text: str


class _Version:
    """An always-loaded file with its text as edited so far, and what is worked out from that text only once."""

    def __init__(self, file: LoadedFile, text: str) -> None:
        self.file = file
        self.text = text

    @cached_property
    def tokens(self) -> int:
        return count(self.text)

    @cached_property
    def wordings(self) -> set[_Wording]:
        """The wordings of the blocks that another file could repeat."""
        return set(_wordings(scan(self.text), keep_title=self.title_limits_rules).values())

    @property
    def title_limits_rules(self) -> bool:
        """The title of a file like AGENTS.md is only a name, but another's may limit its rules, as "# Python" does."""
        return not is_entry(self.file.path)

    def text_seen_from(self, other: LoadedFile) -> str:
        """Return the text with its links as the other file would have to write them."""
        return with_links_moved(self.text, self.file.path, other.path)


def drop_exact_repeats(jobs: Sequence[Job], audience: Audience) -> None:
    """Remove from each job's text the blocks that one of its companions has word for word."""
    versions = _current_versions(jobs, audience)
    for job in reversed(jobs):  # so that if two files are each other's companions, the earlier one keeps the rule
        document = scan(job.text)
        repeats = _find_repeats(document, job.file, versions.values(), audience)
        without_repeats = edited(document, dict.fromkeys(repeats, None))
        if repeats and without_repeats.strip():  # never empty a file
            job.text = without_repeats
            if job.file in versions:
                versions[job.file] = _Version(job.file, without_repeats)
            for block, companion in repeats.items():
                name = audience.workspace.display_path(companion.path)
                job.changes.append(Change(Status.MERGED, [Quote(block.line, block.text)], block.text, name))


def assign_companions(jobs: Sequence[Job], audience: Audience) -> None:
    """Set each job's `companions`: the files that its writer is shown, and whose rules it may leave out.

    If two files relied on each other, both could drop the same rule. So the jobs are put in order, those with the
    fewest companions first, and a job may not rely on a later one.
    """
    versions = _current_versions(jobs, audience).values()
    companions = {job: [other for other in versions if _is_companion(other.file, job.file, audience)] for job in jobs}
    later_files = {job.file for job in jobs}
    for job in sorted(jobs, key=lambda job: len(companions[job])):
        later_files.remove(job.file)
        usable = [companion for companion in companions[job] if companion.file not in later_files]
        for companion in _fit_for_prompt(usable):
            name = audience.workspace.display_path(companion.file.path)
            job.companions[name] = companion.text_seen_from(job.file)


def _fit_for_prompt(companions: list[_Version]) -> list[_Version]:
    """Return the Markdown files among these, as many as one writer can be shown."""
    shown = []
    tokens_left = _MOST_COMPANION_TOKENS
    for companion in companions:
        if companion.file.path.suffix.lower() in MARKDOWN and companion.tokens <= tokens_left:
            shown.append(companion)
            tokens_left -= companion.tokens
    return shown


def _current_versions(jobs: Sequence[Job], audience: Audience) -> dict[LoadedFile, _Version]:
    """Return each text file whose rules will still hold in every call, with its text as edited so far."""
    edited_texts = {job.file: job.text for job in jobs}
    no_longer_imported = {document.path for job in jobs for document in job.deferred_documents}
    left_out = no_longer_imported | _imported_for_a_case(audience)
    files = [file for file in audience.files if file.path not in left_out and not file.item.is_binary]
    return {file: _Version(file, edited_texts.get(file, file.item.text)) for file in files}


def _imported_for_a_case(audience: Audience) -> set[Path]:
    """Return the files whose rules the words around their import may limit, as "On Windows: @win.md" does.

    The folder's own instruction file, such as AGENTS.md, holds for all of it however it is imported.
    """
    imports = [file for file in audience.files if file.item.kind is ItemKind.IMPORT]
    may_be_limited = {file.path for file in imports if not file.is_folders_entry}
    limited: set[Path] = set()
    for importer in audience.files:  # each comes before the files that it imports
        if "@" not in importer.item.text or importer.item.is_binary:
            continue
        names = import_names(importer.item.text) if importer.path in limited else _limited_import_names(importer)
        targets = [audience.workspace.resolve(name, importer.path.parent) for name in names]
        limited |= may_be_limited & {Path(os.path.realpath(target)) for target in targets}
    return limited


def _limited_import_names(importer: LoadedFile) -> set[str]:
    """Return the file's imports that stand under a heading or lead-in, or among other words."""
    document = scan(importer.item.text)
    mere_title = _title(document) if is_entry(importer.path) else None
    names = set()
    for block in document.blocks:
        has_context = any(above is not mere_title for above in block.context())
        has_other_words = any(not word.startswith("@") for word in block.text.split())
        if has_context or has_other_words:
            names |= import_names_in(block)
    return names


def _is_companion(other: LoadedFile, file: LoadedFile, audience: Audience) -> bool:
    return other is not file and audience.is_always_loaded_with(other, file)


def _find_repeats(
    document: Document, file: LoadedFile, others: Iterable[_Version], audience: Audience
) -> dict[Block, LoadedFile]:
    """Return the blocks of the file's text that only repeat a companion's, each with that companion."""
    repeats: dict[Block, LoadedFile] = {}
    wordings = _wordings(document, keep_title=False)
    for other in others:
        # Comparing two files is slow, so it is done only if they have the same words somewhere.
        unmatched = {wording for block, wording in wordings.items() if block not in repeats}
        if unmatched.isdisjoint(other.wordings) or not _is_companion(other.file, file, audience):
            continue
        is_same_folder = other.file.item.scope.folder == file.item.scope.folder
        removable = [block for block in document.blocks if _may_go(block, is_same_folder=is_same_folder)]
        for block in _repeated_blocks(document, removable, other, file):
            repeats.setdefault(block, other.file)
    return repeats


def _wordings(document: Document, *, keep_title: bool) -> dict[Block, _Wording]:
    """Return the wording of each standing rule, the only kind of block that can repeat another file's."""
    title = None if keep_title else _title(document)
    wordings = {}
    for block in document.blocks:
        if is_removable_alone(block) and is_standing_rule(block):
            titles = block.titles[1:] if title in block.scope else block.titles
            wordings[block] = _Wording(titles, plain(block.text))
    return wordings


def _may_go(block: Block, *, is_same_folder: bool) -> bool:
    """Return whether the block may give way to a copy. `is_same_folder` says whether both configure one folder."""
    if block.ids or import_names_in(block):  # each file's import is its own
        return False
    return is_same_folder or not _MAY_BE_ABOUT_ITS_FOLDER.search(block.text)


def _repeated_blocks(document: Document, removable: list[Block], companion: _Version, file: LoadedFile) -> list[Block]:
    """Return those of the document's removable blocks that only repeat something in the companion's text.

    `find_repeats` works within one document, so the two texts are joined, with the companion first.
    """
    companion_lines = _under_common_title(scan(companion.text_seen_from(file)), keep_title=companion.title_limits_rules)
    document_lines = _under_common_title(document, keep_title=False)
    joined = scan("\n".join(companion_lines + document_lines))

    # In the joined text, the document's own lines come after the companion's and one line for the common title.
    offset = len(companion_lines) + 1
    title = _title(document)
    removable_by_joined_line = {block.start + offset: block for block in removable if block is not title}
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
    """Return the file's only top-level heading if it stands over all the text, or else None."""
    titles = [block for block in document.blocks if block.level == 1]
    if len(titles) != 1:
        return None
    above = [block for block in document.blocks if block.start < titles[0].start]
    return titles[0] if all(block.kind in (Kind.FRONT_MATTER, Kind.RAW) for block in above) else None
