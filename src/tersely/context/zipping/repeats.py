"""Rules of one file that another states in the same words and under the same headings."""

from __future__ import annotations

from tersely.skills.checks.repeats import find_repeats
from tersely.skills.parse.scan import Block, Document, Kind, scan

_TITLE = "# Instructions"


def held_elsewhere(document: Document, holder: str, *, title_is_scope: bool) -> list[Block]:
    """The blocks that add nothing to the text `holder`. Its title may limit its rules, as "# Python" does."""
    above = _lines(scan(holder), keep_title=title_is_scope)
    joined = scan("\n".join([*above, *_lines(document, keep_title=False)]))
    offset = len(above) + 1
    title = _title(document)
    own = {block.start + offset: block for block in document.blocks if not block.ids and block is not title}
    repeats = find_repeats(joined, {block for block in joined.blocks if block.start in own})
    return [own[block.start] for block, first in repeats.items() if block.start in own and first.start < len(above)]


def _lines(document: Document, *, keep_title: bool) -> list[str]:
    """The lines under one title for all files. Each is one further down than it was."""
    lines = list(document.lines)
    dropped = None if keep_title else _title(document)
    for block in document.blocks:
        if block.kind is Kind.FRONT_MATTER or block is dropped:
            lines[block.start : block.end] = [""] * (block.end - block.start)
    return [_TITLE, *lines, ""]


def _title(document: Document) -> Block | None:
    titles = [block for block in document.blocks if block.level == 1]
    return titles[0] if len(titles) == 1 else None
