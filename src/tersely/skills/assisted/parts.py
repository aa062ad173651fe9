"""Rewrite a text that is too long for one answer, part by part."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

from tersely.skills.assisted.audit import Panel, ask_each
from tersely.skills.assisted.rewrite import Rewrite, rewrite
from tersely.skills.options import Options
from tersely.skills.parse.links import links
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.skills.report import Moved, in_review_order
from tersely.support.tokens import count

PART_TOKENS = 30_000  # a third of this, with its numbering, is about the longest answer that models give
_BELOW_ALL_HEADINGS = 7  # the level of a block that is no heading
_LONGEST_OUTER_MARKER = 3  # as in "1. "; the prefix of an item within another is longer


@dataclass(frozen=True)
class _Candidate:
    """A block at which a new part could start."""

    block: Block
    tokens_before: int  # in the part that it would end


def rewrite_in_parts(text: str, panel: Panel, options: Options) -> Rewrite:
    """Rewrite the text, in several parts if it is too long for one answer."""
    document = scan(text)
    cuts = _cuts(document)
    if not cuts:
        return rewrite(text, panel, options)
    own_anchors = [link.anchor for link in links(text) if not link.path]
    options = replace(options, linked=[*options.linked, *own_anchors])
    texts = {number: _part(document, *ends) for number, ends in enumerate(pairwise([None, *cuts, None]), 1)}

    def rewrite_part(number: int) -> Rewrite:
        return rewrite(texts[number], panel, replace(options, prefix=f"{options.prefix}part{number}-"))

    return _combined(ask_each(rewrite_part, texts))


def _part(document: Document, first: Block | None, following: Block | None) -> str:
    """The text from one block up to another, under the headings that govern it. None stands for an end of the file."""
    start = first.start if first else 0
    end = following.start if following else len(document.lines)
    # Blank lines stand in for the earlier parts, so that line numbers are those of the whole file.
    lines = [""] * start + document.lines[start:end]
    for above in first.context() if first else []:
        lines[above.start : above.end] = document.lines[above.start : above.end]
    return "\n".join(lines)


def _combined(parts: list[Rewrite]) -> Rewrite:
    """The parts' results as one. Texts that moved to the same file are joined."""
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


def _cuts(document: Document) -> list[Block]:
    """The blocks that start a new part: the last of the highest headings in a full part's second half."""
    cuts = []
    tokens = 0  # of the current part
    candidates: list[_Candidate] = []
    for block in document.blocks:
        if _can_start_a_part(block) and tokens > PART_TOKENS // 2:
            candidates.append(_Candidate(block, tokens))
        tokens += count(document.source(block))
        if tokens > PART_TOKENS and candidates:
            best = min(reversed(candidates), key=lambda candidate: candidate.block.level or _BELOW_ALL_HEADINGS)
            cuts.append(best.block)
            tokens -= best.tokens_before
            candidates = []
    return cuts


def _can_start_a_part(block: Block) -> bool:
    """Whether a cut before the block leaves pinned text, a table's header and a nested list whole."""
    is_inner_item = block.nested and len(block.prefix) > _LONGEST_OUTER_MARKER
    return not block.pinned and block.kind is not Kind.DIVIDER and not is_inner_item
