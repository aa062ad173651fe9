"""Rewrite a text that is too long for one answer, part by part."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from tersely.skills.assisted.audit import Panel, ask_each
from tersely.skills.assisted.rewrite import Rewrite, rewrite
from tersely.skills.options import Options
from tersely.skills.parse.links import links
from tersely.skills.parse.scan import Block, Document, Kind, scan
from tersely.skills.report import Moved, in_review_order
from tersely.support.tokens import count

PART_TOKENS = 30_000  # a third of this, with its numbering, is about the longest answer that models give


def rewrite_in_parts(text: str, panel: Panel, options: Options) -> Rewrite:
    document = scan(text)
    cuts = _cuts(document)
    if not cuts:
        return rewrite(text, panel, options)
    options = replace(options, linked=[*options.linked, *(link.anchor for link in links(text) if not link.path)])
    starts = [0, *(block.start for block in cuts)]

    def rewrite_part(number: int) -> Rewrite:
        start, end = list(pairwise([*starts, len(document.lines)]))[number]
        # Blank lines stand in for the earlier parts, so that line numbers are those of the whole file.
        lines = [""] * start + document.lines[start:end]
        if number:
            for above in cuts[number - 1].context():
                lines[above.start : above.end] = document.lines[above.start : above.end]
        return rewrite("\n".join(lines), panel, replace(options, prefix=f"{options.prefix}part{number + 1}-"))

    parts = ask_each(rewrite_part, range(len(starts)))
    moved: dict[str, list[str]] = {}
    for part in parts:
        for file in part.moved:
            moved.setdefault(file.name, []).append(file.text)
    return Rewrite(
        "\n".join(part.text for part in parts),
        [Moved(name, "\n".join(texts)) for name, texts in moved.items()],
        in_review_order([change for part in parts for change in part.review]),
        [note for part in parts for note in part.conflicts],
    )


def _cuts(document: Document) -> list[Block]:
    """The blocks that start a new part: the highest heading in the part's second half, or else any free block."""
    cuts = []
    size = 0
    candidates: list[tuple[Block, int]] = []  # each with the size of the part before it
    for block in document.blocks:
        is_free = not block.pinned and block.kind is not Kind.DIVIDER and not (block.nested and len(block.prefix) > 3)
        if is_free and size > PART_TOKENS // 2:
            candidates.append((block, size))
        size += count(document.source(block))
        if size > PART_TOKENS and candidates:
            cut, before = min(reversed(candidates), key=lambda candidate: candidate[0].level or 7)
            cuts.append(cut)
            size -= before
            candidates = []
    return cuts
