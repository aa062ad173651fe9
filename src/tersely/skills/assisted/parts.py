"""Rewrite a text that is too long for one answer, part by part."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

from tersely.skills.assisted.audit import Panel, run_all
from tersely.skills.assisted.rewrite import CheckedDraft, Rewrite, finish_rewrite, write_checked_draft
from tersely.skills.assisted.sections import NumberedSections
from tersely.skills.options import Options
from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.links import links
from tersely.skills.parse.scan import scan
from tersely.skills.report import Moved, in_review_order
from tersely.support.tokens import count

PART_TOKENS = 30_000  # a third of this, with its numbering, is about the longest answer that models give
_NON_HEADING_LEVEL = 7  # ranks other blocks after headings, whose levels are 1 to 6
_LONGEST_OUTER_MARKER = 3  # as in "1. "; the prefix of an item within another is longer


@dataclass(frozen=True)
class _Candidate:
    """A block at which a new part could start."""

    block: Block
    tokens_before: int  # in the part that it would end


def rewrite_in_parts(text: str, panel: Panel, options: Options) -> Rewrite:
    """Rewrite the text, in several parts if it is too long for one answer.

    Front matter decides when a host loads the file, so if the rewrite would change it, the text is returned as it is.
    """
    panel.hide_secrets_of(text, *options.companions.values())
    document = scan(text)
    rewrite = _rewrite_document(document, panel, options)
    if _front_matter(scan(rewrite.text)) != _front_matter(document):
        return Rewrite(text, moved=[], review=[], conflicts=[])
    return rewrite


def _front_matter(document: Document) -> list[str]:
    """Return the text of the document's front matter, as a list that is empty if it has none."""
    return [block.text.strip() for block in document.blocks if block.kind is Kind.FRONT_MATTER]


def _rewrite_document(document: Document, panel: Panel, options: Options) -> Rewrite:
    """Cut the document into parts if it is long, rewrite each part, and join the results."""
    text = document.text
    cuts = _find_cuts(document)
    if not cuts:
        return _finish_parts([text], [write_checked_draft(text, panel, options)], options)
    # One part may link to a heading in another, so those headings must keep their wording.
    internal_anchors = [link.anchor for link in links(text) if not link.path]
    options = replace(options, linked=[*options.linked, *internal_anchors])
    boundaries = [None, *cuts, None]  # None is the start or the end of the file
    texts = [_part_text(document, first, following) for first, following in pairwise(boundaries)]
    text_by_number = dict(enumerate(texts, 1))

    def write_part(number: int) -> CheckedDraft | None:
        part_options = replace(options, prefix=f"{options.prefix}part{number}-")  # keeps new files' names apart
        return write_checked_draft(text_by_number[number], panel, part_options)

    return _finish_parts(texts, run_all(write_part, text_by_number), options)


def _finish_parts(texts: list[str], drafts: list[CheckedDraft | None], options: Options) -> Rewrite:
    """Turn the parts' drafts into one result. A part without a draft keeps its source text, from `texts`."""
    sections = NumberedSections([checked.draft for checked in drafts if checked])  # parts may refer to each other
    parts = []
    for text, checked in zip(texts, drafts, strict=True):
        if checked:
            parts.append(finish_rewrite(checked, sections, options))
        else:
            parts.append(Rewrite(text, moved=[], review=[], conflicts=[]))
    return _combine(parts)


def _part_text(document: Document, first: Block | None, following: Block | None) -> str:
    """Return the text from block `first` up to block `following`, with the headings that `first` stands under.

    None means the start or the end of the file.
    """
    start = first.start if first else 0
    end = following.start if following else len(document.lines)
    # Blank lines stand in for the earlier parts, so that line numbers are those of the whole file.
    lines = [""] * start + document.lines[start:end]
    headings = first.context() if first else []
    for heading in headings:
        lines[heading.start : heading.end] = document.lines[heading.start : heading.end]
    return "\n".join(lines)


def _combine(parts: list[Rewrite]) -> Rewrite:
    """Combine the parts' results into one. Texts that moved to the same file are joined."""
    moved: dict[str, list[str]] = defaultdict(list)
    review = []
    conflicts = []
    for part in parts:
        review += part.review
        conflicts += part.conflicts
        for file in part.moved:
            moved[file.name].append(file.text)
    files = [Moved(name, "\n".join(texts)) for name, texts in moved.items()]
    return Rewrite("\n".join(part.text for part in parts), files, in_review_order(review), conflicts)


def _find_cuts(document: Document) -> list[Block]:
    """Return the blocks at which new parts start.

    Whenever a part grows past PART_TOKENS, it is cut at the best candidate in its second half.
    """
    cuts = []
    tokens = 0  # of the current part
    candidates: list[_Candidate] = []
    for block in document.blocks:
        if _can_start_a_part(block) and tokens > PART_TOKENS // 2:
            candidates.append(_Candidate(block, tokens))
        tokens += count(document.source(block))
        if tokens > PART_TOKENS and candidates:
            best = _best_cut(candidates)
            cuts.append(best.block)
            tokens -= best.tokens_before
            candidates = []
    return cuts


def _best_cut(candidates: list[_Candidate]) -> _Candidate:
    """Return the most important heading (`#` before `##`, and so on). Among equals, the last one wins."""
    return min(reversed(candidates), key=lambda candidate: candidate.block.level or _NON_HEADING_LEVEL)


def _can_start_a_part(block: Block) -> bool:
    """Return whether a cut before this block would not split pinned text, a table's header or a nested list."""
    is_inner_item = block.nested and len(block.prefix) > _LONGEST_OUTER_MARKER
    return not block.pinned and block.kind is not Kind.DIVIDER and not is_inner_item
