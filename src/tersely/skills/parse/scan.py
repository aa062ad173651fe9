"""Markdown in, blocks out."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise

from markdown_it.token import Token

from tersely.skills.parse.blocks import Block, Document, Item, Kind
from tersely.skills.parse.inline import ENTRY_ID, ends_in_colon
from tersely.skills.parse.markup import TAG_LINE, tokens_of
from tersely.skills.parse.pins import mark_pins

__all__ = ["Block", "Document", "Item", "Kind", "scan"]

_FRONT_MATTER = re.compile(
    r"\s*?(?P<fence>---|\+\+\+)[ \t]*\n"  # a first line of --- or +++
    r"(?:.*?\n)??"  # as few lines as possible
    r"(?:(?P=fence)|\.\.\.)[ \t]*(?=\n|\Z)",  # a line of the same, or of three dots
    re.S,
)
_CLOSING_TAG_LINE = re.compile(r"(?m)^[^\S\n]*</([\w:.-]+)[^\S\n]*>[^\S\n]*$")  # </steps>
_IDS = re.compile(rf"(?:{ENTRY_ID}(?: +|$))+")  # [shr-00140] [api-00007]
_DEEPEST_SCOPE = 30  # open headings and tags; a tag within more opens no section


def scan(text: str) -> Document:
    """Parse a text that has `\\n` line endings and no byte order mark (see `files.normalise`)."""
    document = Document(text, text.split("\n"))
    scanner = _Scanner(document)
    front_matter = _FRONT_MATTER.match(text)
    if front_matter:
        line_breaks = front_matter[0].count("\n")
        scanner.add(Block(Kind.FRONT_MATTER, start=0, end=line_breaks + 1, text=front_matter[0]))
        text = "\n" * line_breaks + text[front_matter.end() :]  # blanked, so that the other lines keep their numbers
    # The text of a heading or paragraph is in the token after the one that opens it.
    end_marker = Token("end", tag="", nesting=0)
    for token, following in pairwise([*tokens_of(text), end_marker]):
        scanner.track_nesting(token)
        scanner.add_blocks_at(token, following.content)
    scanner.add_skipped_lines(len(document.lines))
    mark_pins(document)
    return document


class _Scanner:
    """Turns the parser's tokens into blocks, and tracks what is open around each."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.next_line = 0  # the first line that belongs to no block yet
        self.scope: list[Block] = []  # the open headings and tags, outermost first
        self.lead_in: Block | None = None  # the section's latest paragraph outside lists
        self.open_items: list[Block | None] = []  # each open item's first paragraph
        self.pending_item: Item | None = None  # an item has opened and has no block yet
        self.table_header: Block | None = None
        self.quote_depth = 0
        self.closing_tags_ahead = Counter(_CLOSING_TAG_LINE.findall(document.text))  # how many of each name

    def track_nesting(self, token: Token) -> None:
        """Note a list item, quotation or table that the token opens or closes."""
        match token.type:
            case "list_item_open":
                self.open_items.append(None)
                self.pending_item = Item.STEP if token.info else Item.BULLET  # `info` is the item's number
            case "list_item_close":
                self.open_items.pop()
                self.pending_item = None
            case "blockquote_open" | "blockquote_close":
                self.quote_depth += token.nesting  # 1 for open, -1 for close
            case "table_open":
                self.table_header = None

    def add_blocks_at(self, token: Token, inline_text: str) -> None:
        """Add the blocks that start at the token. `inline_text` is the text of a heading or paragraph."""
        start, end = token.map or (0, 0)
        match token.type:
            case "heading_open":
                level = int(token.tag.removeprefix("h"))
                self._add_heading(Block(Kind.HEADING, start, end, inline_text, level=level))
            case "paragraph_open":
                self._add_paragraph(start, end, inline_text)
            case "tr_open":
                self._add_row(start)
            case "fence" | "code_block":
                language = token.info.strip()
                self.add(Block(Kind.CODE, start, end, token.content, parent=self._current_parent(), language=language))
            case "hr":
                self.add(Block(Kind.BREAK, start, end))
                self.lead_in = None
            case "raw":
                source = "\n".join(self.document.lines[start:end])
                self.add(Block(Kind.RAW, start, end, source.strip()))
            case "tag":
                self._add_tag(Block(Kind.TAG, start, end, token.content.strip()))

    def add(self, block: Block) -> None:
        """Append the block to the document, and record the headings, quotation and list that it is in."""
        self.add_skipped_lines(block.start)
        block.scope = tuple(self.scope)
        block.quoted = self.quote_depth > 0
        block.nested = bool(self.open_items)
        if block.parent:
            block.parent.has_children = True
        self.document.blocks.append(block)
        self.next_line = block.end

    def add_skipped_lines(self, end: int) -> None:
        """Add a raw block for each line before `end` that the parser gave no token for, such as a link definition."""
        for number in range(self.next_line, end):
            line = self.document.lines[number].strip()
            if line:
                self.next_line = number  # so that `add` finds no skipped lines before this one
                self.add(Block(Kind.RAW, number, number + 1, line))

    def _current_parent(self) -> Block | None:
        """Return the parent for a block that starts here: the innermost open list item, or else the lead-in."""
        for item in reversed(self.open_items):
            if item:
                return item
        return self.lead_in

    def _add_heading(self, heading: Block) -> None:
        """Close the sections of the heading's level and deeper, and open its own."""
        self.add_skipped_lines(heading.start)  # first, since they belong to the sections that close here
        while self.scope and self.scope[-1].level >= heading.level:  # a tag has level 0, so no heading closes it
            self.scope.pop()
        self.add(heading)
        self.scope.append(heading)
        self.lead_in = None

    def _add_tag(self, block: Block) -> None:
        """Add a tag line, and open or close its section. A tag that is never closed opens none."""
        self.add(block)
        self.lead_in = None
        tag = TAG_LINE.match(block.text)
        if not tag:
            return
        if tag["closes"]:
            self._close_tag(tag["name"])
            return
        is_closed_later = self.closing_tags_ahead[tag["name"]] > 0
        if is_closed_later and len(self.scope) < _DEEPEST_SCOPE:
            self.scope.append(block)

    def _close_tag(self, name: str) -> None:
        """Close the innermost open tag of this name, and all that was opened within it."""
        self.closing_tags_ahead[name] -= 1
        opening = re.compile(rf"<{re.escape(name)}[\s>]")
        depths = [depth for depth, heading_or_tag in enumerate(self.scope) if opening.match(heading_or_tag.text)]
        if depths:
            innermost = depths[-1]
            del self.scope[innermost:]

    def _add_row(self, start: int) -> None:
        """Add the table row on line `start`. The first row is the header, and the divider below it is added too."""
        lines = self.document.lines
        parent = self.table_header or self._current_parent()
        row = Block(Kind.ROW, start, start + 1, lines[start].strip(), parent=parent)
        self.add(row)
        if not self.table_header:
            self.table_header = row
            divider_line = start + 1
            self.add(Block(Kind.DIVIDER, divider_line, divider_line + 1, lines[divider_line].strip(), parent=row))

    def _add_paragraph(self, start: int, end: int, content: str) -> None:
        """Add the paragraph as one block. A line that begins with a playbook entry's id starts another block."""
        lines = [line.strip() for line in content.split("\n")]
        if len(lines) != end - start:
            # The parser dropped a line of only Unicode spaces, so offsets are wrong. `add_skipped_lines` adds these.
            return
        block_starts = [offset for offset, line in enumerate(lines) if offset == 0 or _IDS.match(line)]
        for offset, next_offset in pairwise([*block_starts, len(lines)]):
            block = self._text_block(start + offset, lines[offset:next_offset])
            self._add_text(block)

    def _text_block(self, start: int, lines: list[str]) -> Block:
        """Return a block of these stripped lines, with its prefix and its entry ids set apart from the text."""
        block = Block(Kind.TEXT, start, start + len(lines), "\n".join(lines))
        as_written = self.document.lines[start].rstrip()
        prefix_length = len(as_written) - len(lines[0])
        block.prefix = as_written[:prefix_length]
        ids = _IDS.match(block.text)
        if ids and ids.end() < len(block.text):  # ids with nothing after them stay in the text
            block.ids = tuple(ids[0].split())
            block.text = block.text[ids.end() :]
        return block

    def _add_text(self, block: Block) -> None:
        """Give a text block its parent, and add it. A paragraph outside lists becomes the lead-in for what follows."""
        is_plain_paragraph = not self.open_items and not block.ids
        if not is_plain_paragraph or self._completes_lead_in(block):
            block.parent = self._current_parent()
        if self.pending_item:  # this is the first block of a list item
            block.item = self.pending_item
            self.pending_item = None
            self.open_items[-1] = block
        elif is_plain_paragraph:
            self.lead_in = block
        self.add(block)

    def _completes_lead_in(self, paragraph: Block) -> bool:
        """Return whether the paragraph directly follows one such as "Reply with:", and announces nothing itself."""
        if self.lead_in is None or self.lead_in is not self.document.blocks[-1]:
            return False
        return ends_in_colon(self.lead_in.text) and not ends_in_colon(paragraph.text)
