"""Change some blocks of a document, and leave every other byte as it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tersely.skills.parse.scan import Block, Document


def edited(document: Document, edits: Mapping[Block, str | None]) -> str:
    """The text with each block's lines replaced, or for None removed along with the gap that they leave."""
    lines = list(document.lines)
    for block in sorted(edits, key=lambda block: block.start, reverse=True):
        text = edits[block]
        if text is not None:
            lines[block.start : block.end] = text.split("\n")
            continue
        start = block.start
        if not "".join(lines[block.end : block.end + 1]).strip():
            while start > 0 and not lines[start - 1].strip():
                start -= 1
        del lines[start : block.end]
    return "\n".join(lines)


def with_ids(document: Document, block: Block, ids: Sequence[str]) -> str:
    """The block's lines with these entry ids in place of its own."""
    first, *rest = document.lines[block.start : block.end]
    body = first[len(block.prefix) :]
    for own in block.ids:
        body = body.removeprefix(own).lstrip(" ")
    return "\n".join([block.prefix + " ".join([*dict.fromkeys(ids), body]), *rest])


def rewritten(block: Block, text: str, ids: Sequence[str]) -> str:
    """The lines that put `text` and these entry ids in the block's place."""
    continuation = "".join(char if char in ">\t" else " " for char in block.prefix)
    return block.prefix + " ".join([*dict.fromkeys(ids), text.replace("\n", "\n" + continuation)])
