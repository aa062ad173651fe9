"""Find the blocks that must stay as they are: those that the user pinned, and those that another program manages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.inline import COMMENT

_PIN = re.compile(r"<!--\s*tersely:\s*pin\s*-->", re.I)
_UNPIN = re.compile(r"<!--\s*tersely:\s*unpin\s*-->", re.I)
_WORD = re.compile(r"[^\W_]+")
_CLOSING_SLASH = re.compile(r"<!--\s*/")  # as in <!-- /tools -->
_START_WORDS = frozenset({"begin", "start"})
_END_WORDS = frozenset({"end", "stop"})
_NO_PART_OF_A_NAME = _START_WORDS | _END_WORDS | {"of"}


@dataclass(frozen=True)
class _Comment:
    """An HTML comment, read as a possible edge of a managed region."""

    block_index: int
    name: str  # its first word that is not about the edge; empty for a bare <!-- end -->
    says_start: bool
    says_end: bool
    has_closing_slash: bool


class _Starts:
    """The comments so far that may start a region."""

    def __init__(self) -> None:
        self._by_name: dict[str, _Comment] = {}  # the latest of each name, whatever else it says
        self._unclosed: dict[str, _Comment] = {}  # by name, those that say that they start something
        self._closed: dict[str, _Comment] = {}  # the first of each name that has met an end

    def add(self, comment: _Comment) -> None:
        self._by_name[comment.name] = comment
        if comment.says_start:
            self._unclosed.setdefault(comment.name, comment)

    def closed_by(self, comment: _Comment) -> _Comment | None:
        """Return the start of the region that this comment ends, or None if it ends none."""
        if comment.has_closing_slash:
            return self._by_name.pop(comment.name, None)
        if not comment.says_end:
            return None
        if comment.name in self._unclosed:
            start = self._unclosed.pop(comment.name)
            self._closed.setdefault(comment.name, start)
            return start
        if comment.name in self._closed:  # the earlier end was only a part's, as `kit-header-end` is before `kit-end`
            return self._closed[comment.name]
        # The names differ, so this may not be the real end. The latest start stays open for that.
        return next(reversed(self._unclosed.values()), None)


def mark_pins(document: Document) -> None:
    """Set `pinned` on each block that the user pinned or that lies in a managed region."""
    _mark_users_pins(document.blocks)
    for region in _managed_regions(document.blocks):
        for index in region:
            document.blocks[index].pinned = True
            document.blocks[index].managed = True


def pinned_runs(document: Document) -> list[range]:
    """Return the lines of each stretch of pinned blocks."""
    runs = [list(blocks) for is_pinned, blocks in groupby(document.blocks, lambda block: block.pinned) if is_pinned]
    return [range(run[0].start, run[-1].end) for run in runs]


def _mark_users_pins(blocks: list[Block]) -> None:
    """Pin the blocks from each pin comment to its unpin comment, or else to the end of the file."""
    pinning = False
    for block in blocks:
        text = _text_outside_code(block)
        if _PIN.search(text):
            pinning = True
        block.pinned = pinning
        # One block may hold both comments, and then the later one decides.
        after_last_pin = _PIN.split(text)[-1]
        if _UNPIN.search(after_last_pin):
            pinning = False


def _managed_regions(blocks: list[Block]) -> list[range]:
    """Return the indexes of the blocks of each region such as `<!-- BEGIN tools -->` to `<!-- END tools -->`.

    A program replaces all that stands between such comments, so a rule that we moved in there would be lost.
    """
    regions: list[range] = []
    starts = _Starts()
    for comment in _comments(blocks):
        start = starts.closed_by(comment)
        if start is None:
            starts.add(comment)
            continue
        while regions and regions[-1].start >= start.block_index:  # it lies inside the new region
            regions.pop()
        regions.append(range(start.block_index, comment.block_index + 1))
    return regions


def _comments(blocks: list[Block]) -> Iterator[_Comment]:
    """Yield each comment that stands outside code."""
    for index, block in enumerate(blocks):
        if "<!--" not in block.text:
            continue
        for text in COMMENT.findall(_text_outside_code(block)):
            words = _WORD.findall(text.lower())
            yield _Comment(
                block_index=index,
                name=next((word for word in words if word not in _NO_PART_OF_A_NAME), ""),
                says_start=not _START_WORDS.isdisjoint(words),
                says_end=not _END_WORDS.isdisjoint(words),
                has_closing_slash=bool(_CLOSING_SLASH.match(text)),
            )


def _text_outside_code(block: Block) -> str:
    """Return the block's text without any code, where a comment would only be quoted."""
    if block.kind in (Kind.CODE, Kind.FRONT_MATTER):
        return ""
    return block.text if block.kind is Kind.RAW else re.sub("`[^`]*`", "", block.text)
