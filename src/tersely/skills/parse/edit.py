"""Change some blocks of a document, and leave every other byte as it is."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.scan import scan


def edited(document: Document, edits: Mapping[Block, str | None]) -> str:
    """Return the document's text, edited. `edits` maps each block to its new source, or to None to remove it."""
    lines = list(document.lines)
    # From the end, so that the line numbers of the blocks still to be edited stay true.
    for block in sorted(edits, key=lambda block: block.start, reverse=True):
        text = edits[block]
        if text is None:
            del lines[_start_of_removal(lines, block) : block.end]
        else:
            lines[block.start : block.end] = text.split("\n")
    return "\n".join(lines)


def _start_of_removal(lines: list[str], block: Block) -> int:
    """Return the first line to remove with the block. The blank lines above it go too, unless text follows at once."""
    start = block.start
    text_follows = block.end < len(lines) and lines[block.end].strip()
    if not text_follows:
        while start > 0 and not lines[start - 1].strip():
            start -= 1
    return start


def lacks_only(removed: Container[Block], document: Document, text: str) -> bool:
    """Return whether `text` reads as the document without these blocks. Removing one can change its neighbours."""
    others = [block for block in document.blocks if block not in removed]
    return _meanings(others) == _meanings(scan(text).blocks)


def _meanings(blocks: list[Block]) -> list[tuple[str, ...]]:
    """Return what decides each block's meaning: its kind, text, headings and lead-ins. A horizontal rule has none."""
    meanings = []
    for block in blocks:
        if block.kind is not Kind.BREAK:
            lead_ins = [above.text for above in block.ancestors()]
            meanings.append((block.kind.name, block.text, *block.titles, *lead_ins))
    return meanings


def with_ids(document: Document, block: Block, ids: Sequence[str]) -> str:
    """Return the block's lines with these entry ids in place of its own."""
    first, *rest = document.lines[block.start : block.end]
    body = first[len(block.prefix) :]
    for old_id in block.ids:
        body = body.removeprefix(old_id).lstrip(" ")
    return "\n".join([block.prefix + _prepend_ids(ids, body), *rest])


def rewritten(block: Block, text: str, ids: Sequence[str]) -> str:
    """Return new source for the block: its indentation and list marker, then the entry ids, then `text`."""
    # Later lines line up with the first, and repeat its quote marks but not its list marker.
    indent = "".join(char if char in ">\t" else " " for char in block.prefix)
    return block.prefix + _prepend_ids(ids, text.replace("\n", "\n" + indent))


def _prepend_ids(ids: Sequence[str], text: str) -> str:
    """Return the text with the entry ids in front of it, leaving out duplicate ids."""
    return " ".join([*dict.fromkeys(ids), text])
