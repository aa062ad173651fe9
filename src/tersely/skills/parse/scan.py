"""Markdown in, blocks out. Each block knows its source lines and what governs it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from markdown_it.token import Token

from tersely.skills.parse.inline import ENTRY_ID, ends_in_colon, plain
from tersely.skills.parse.markup import TAG_LINE, tokens_of

# From a first line of --- or +++ to the next line of the same, or of three dots.
_FRONT_MATTER = re.compile(r"\s*?(---|\+\+\+)[ \t]*\n(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.S)
_CLOSING_TAG_LINE = re.compile(r"(?m)^[^\S\n]*</([\w:.-]+)>[^\S\n]*$")  # </steps>
_IDS = re.compile(rf"(?:{ENTRY_ID}(?: +|$))+")  # [shr-00140] [api-00007]
_PIN = re.compile(r"<!--\s*tersely:\s*pin\s*-->", re.I)
_UNPIN = re.compile(r"<!--\s*tersely:\s*unpin\s*-->", re.I)
_DEEPEST_SCOPE = 30


class Kind(Enum):
    FRONT_MATTER = auto()
    HEADING = auto()
    TAG = auto()  # a line such as <steps> or </steps>, which skills use as headings
    TEXT = auto()  # a paragraph, a playbook entry, or the text of a list item
    ROW = auto()
    DIVIDER = auto()  # the line under a table's header
    BREAK = auto()
    CODE = auto()
    RAW = auto()  # a comment, raw HTML, a display formula or a link definition


class Item(Enum):
    BULLET = auto()
    STEP = auto()


@dataclass(eq=False)
class Block:
    kind: Kind
    start: int  # its source lines are lines[start:end]
    end: int
    text: str = ""  # without prefix and ids; of code, without the fences
    prefix: str = ""  # indentation and list marker
    ids: tuple[str, ...] = ()
    scope: tuple[Block, ...] = field(default=(), repr=False)  # the headings and tags above it, outermost first
    parent: Block | None = field(default=None, repr=False)  # the list item, lead-in or table header above it
    item: Item | None = None  # set on the first block of a list item
    level: int = 0  # of a heading
    language: str = ""  # of a fenced code block
    nested: bool = False  # within a list item
    quoted: bool = False
    pinned: bool = False
    leads: bool = False  # other blocks stand under it

    @property
    def line(self) -> int:
        return self.start + 1

    @property
    def titles(self) -> tuple[str, ...]:
        """Its headings and tags, in a form that ignores case and emphasis."""
        return tuple(plain(opener.text).casefold() for opener in self.scope)

    def ancestors(self) -> list[Block]:
        """Its lead-ins and enclosing items, outermost first."""
        return [*self.parent.ancestors(), self.parent] if self.parent else []

    def context(self) -> list[Block]:
        """Return all that governs it: headings and tags, then lead-ins."""
        return [*self.scope, *self.ancestors()]


@dataclass
class Document:
    text: str
    lines: list[str]
    blocks: list[Block] = field(default_factory=list)  # in order; only blank lines lie between them

    def source(self, block: Block) -> str:
        return "\n".join(self.lines[block.start : block.end])

    def under(self, block: Block) -> list[Block]:
        """Return the blocks that this heading, tag, lead-in or item governs."""
        after = bisect_right(self.blocks, block.start, key=lambda other: other.start)
        governed = []
        for position in range(after, len(self.blocks)):
            other = self.blocks[position]
            if block in other.context():
                governed.append(other)
            elif other.kind is Kind.HEADING:
                break
        return governed


def scan(text: str) -> Document:
    """Parse a text that has `\\n` line endings and no byte order mark (see `files.normalise`)."""
    document = Document(text, text.split("\n"))
    scanner = _Scanner(document)
    front = _FRONT_MATTER.match(text)
    if front:
        line_breaks = front[0].count("\n")
        scanner.add(Block(Kind.FRONT_MATTER, 0, line_breaks + 1, front[0]))
        text = "\n" * line_breaks + text[front.end() :]  # blanked, so that the other lines keep their numbers
    # The text of a heading or paragraph is in the token after the one that opens it.
    for token, following in pairwise([*tokens_of(text), Token("end", "", 0)]):
        scanner.track_nesting(token)
        scanner.take(token, following.content)
    scanner.add_unclaimed_lines(len(document.lines))
    _mark_pins(document)
    return document


def _mark_pins(document: Document) -> None:
    """Pin the blocks from each pin comment to its unpin comment, or else to the end of the file."""
    pinning = False
    for block in document.blocks:
        text = _text_outside_code(block)
        if _PIN.search(text):
            pinning = True
        block.pinned = pinning
        after_last_pin = _PIN.split(text)[-1]
        if _UNPIN.search(after_last_pin):
            pinning = False


def _text_outside_code(block: Block) -> str:
    """Return the part of a block in which a comment counts as one, and is not merely quoted."""
    if block.kind in (Kind.CODE, Kind.FRONT_MATTER):
        return ""
    return block.text if block.kind is Kind.RAW else re.sub("`[^`]*`", "", block.text)


class _Scanner:
    """Turns the parser's tokens into blocks, and tracks what is open around each."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.claimed = 0  # lines before this one belong to a block
        self.scope: list[Block] = []  # the open headings and tags, outermost first
        self.lead_in: Block | None = None  # the section's latest paragraph outside lists
        self.items: list[Block | None] = []  # each open item's first paragraph
        self.new_item: Item | None = None  # an item has opened and has no block yet
        self.table_header: Block | None = None
        self.quote_depth = 0
        self.closing_tags_ahead = Counter(_CLOSING_TAG_LINE.findall(document.text))

    def track_nesting(self, token: Token) -> None:
        """Note a list item, quotation or table that the token opens or closes."""
        match token.type:
            case "list_item_open":
                self.items.append(None)
                self.new_item = Item.STEP if token.info else Item.BULLET  # `info` is the item's number
            case "list_item_close":
                self.items.pop()
                self.new_item = None
            case "blockquote_open" | "blockquote_close":
                self.quote_depth += token.nesting
            case "table_open":
                self.table_header = None

    def take(self, token: Token, inline_text: str) -> None:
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
                self.add(Block(Kind.CODE, start, end, token.content, parent=self._above(), language=token.info.strip()))
            case "hr":
                self.add(Block(Kind.BREAK, start, end))
                self.lead_in = None
            case "raw":
                self.add(Block(Kind.RAW, start, end, "\n".join(self.document.lines[start:end]).strip()))
            case "tag":
                self._add_tag(Block(Kind.TAG, start, end, token.content.strip()))

    def add(self, block: Block) -> None:
        """Append the block to the document, marked with all that is open around it."""
        self.add_unclaimed_lines(block.start)
        block.scope = tuple(self.scope)
        block.quoted = self.quote_depth > 0
        block.nested = bool(self.items)
        if block.parent:
            block.parent.leads = True
        self.document.blocks.append(block)
        self.claimed = block.end

    def add_unclaimed_lines(self, end: int) -> None:
        """Make a raw block of each line before `end` that has no token, such as a link definition."""
        for number in range(self.claimed, end):
            line = self.document.lines[number].strip()
            if line:
                self.claimed = number
                self.add(Block(Kind.RAW, number, number + 1, line))

    def _above(self) -> Block | None:
        """Return the innermost open item, or else the lead-in: what a block that starts here stands under."""
        return next((item for item in reversed(self.items) if item), self.lead_in)

    def _add_heading(self, heading: Block) -> None:
        """Close the sections of the heading's level and deeper, and open its own."""
        self.add_unclaimed_lines(heading.start)
        while self.scope and self.scope[-1].level >= heading.level:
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
        elif self.closing_tags_ahead[tag["name"]] > 0 and len(self.scope) < _DEEPEST_SCOPE:
            self.scope.append(block)

    def _close_tag(self, name: str) -> None:
        """Close the innermost open tag of this name, and all that was opened within it."""
        self.closing_tags_ahead[name] -= 1
        opening = re.compile(rf"<{re.escape(name)}[\s>]")
        depths = [depth for depth, opener in enumerate(self.scope) if opening.match(opener.text)]
        if depths:
            del self.scope[depths[-1] :]

    def _add_row(self, start: int) -> None:
        """Add a table's row. The first is its header, and brings the divider under it."""
        lines = self.document.lines
        row = Block(Kind.ROW, start, start + 1, lines[start].strip(), parent=self.table_header or self._above())
        self.add(row)
        if not self.table_header:
            self.table_header = row
            self.add(Block(Kind.DIVIDER, row.end, row.end + 1, lines[row.end].strip(), parent=row))

    def _add_paragraph(self, start: int, end: int, content: str) -> None:
        """Add the paragraph as one block, or as one for each playbook entry in it."""
        lines = [line.strip() for line in content.split("\n")]
        if len(lines) != end - start:  # a line of nothing but Unicode spaces; the lines become raw blocks
            return
        cuts = [offset for offset, line in enumerate(lines) if offset == 0 or _IDS.match(line)]
        for cut, next_cut in pairwise([*cuts, len(lines)]):
            self._add_text(self._text_block(start + cut, lines[cut:next_cut]))

    def _text_block(self, start: int, lines: list[str]) -> Block:
        """Return a block of these stripped lines, with its prefix and its entry ids set apart from the text."""
        block = Block(Kind.TEXT, start, start + len(lines), "\n".join(lines))
        as_written = self.document.lines[start].rstrip()
        block.prefix = as_written[: len(as_written) - len(lines[0])]
        ids = _IDS.match(block.text)
        if ids and ids.end() < len(block.text):
            block.ids = tuple(ids[0].split())
            block.text = block.text[ids.end() :]
        return block

    def _add_text(self, block: Block) -> None:
        """Add a text block under what governs it. A paragraph outside lists becomes the next lead-in."""
        is_free_paragraph = not self.items and not block.ids
        answers_lead_in = self._follows_colon() and not ends_in_colon(block.text)
        if answers_lead_in or not is_free_paragraph:
            block.parent = self._above()
        if self.new_item:
            block.item = self.new_item
            self.new_item = None
            self.items[-1] = block
        elif is_free_paragraph:
            self.lead_in = block
        self.add(block)

    def _follows_colon(self) -> bool:
        """Return whether the latest block is a lead-in that ends in a colon."""
        lead_in = self.lead_in
        return lead_in is not None and lead_in is self.document.blocks[-1] and ends_in_colon(lead_in.text)
