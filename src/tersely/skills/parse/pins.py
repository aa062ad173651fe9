"""Find the blocks that stand between `<!-- tersely: pin -->` and `<!-- tersely: unpin -->`."""

from __future__ import annotations

import re

from tersely.skills.parse.blocks import Block, Document, Kind

_PIN = re.compile(r"<!--\s*tersely:\s*pin\s*-->", re.I)
_UNPIN = re.compile(r"<!--\s*tersely:\s*unpin\s*-->", re.I)


def mark_pins(document: Document) -> None:
    """Pin the blocks from each pin comment to its unpin comment, or else to the end of the file."""
    pinning = False
    for block in document.blocks:
        text = _text_outside_code(block)
        if _PIN.search(text):
            pinning = True
        block.pinned = pinning
        # One block may hold both comments, and then the later one decides.
        after_last_pin = _PIN.split(text)[-1]
        if _UNPIN.search(after_last_pin):
            pinning = False


def _text_outside_code(block: Block) -> str:
    """Return the block's text without any code, where a pin comment would only be quoted."""
    if block.kind in (Kind.CODE, Kind.FRONT_MATTER):
        return ""
    return block.text if block.kind is Kind.RAW else re.sub("`[^`]*`", "", block.text)
