"""Markdown in, blocks out. Each block knows its source lines and what governs it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from tersely.skills.parse.inline import ENTRY_ID, plain

_FRONT_MATTER = re.compile(r"\s*?(---|\+\+\+)[ \t]*\n(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.S)
_TAG_LINE = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w:.-]*)(?:\s[^<>]*?)?(?<!/)>\s*$")
_RAW_START = re.compile(r"<(?P<element>pre|script|style|code|textarea|table|svg)[\s>]|<!--|\$\$\s*$|\\\[\s*$")
_RAW_END = {"<": "-->", "$": "$$", "\\": "\\]"}
_IDS = re.compile(rf"(?:{ENTRY_ID}(?: +|$))+")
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
        """All that governs it: headings and tags, then lead-ins."""
        return [*self.scope, *self.ancestors()]


@dataclass
class Document:
    text: str
    lines: list[str]
    blocks: list[Block] = field(default_factory=list)  # in order; only blank lines lie between them

    def source(self, block: Block) -> str:
        return "\n".join(self.lines[block.start : block.end])

    def under(self, block: Block) -> list[Block]:
        """The blocks that this heading, tag, lead-in or item governs."""
        governed = []
        for position in range(bisect_right(self.blocks, block.start, key=lambda other: other.start), len(self.blocks)):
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
        length = front[0].count("\n") + 1
        scanner.add(Block(Kind.FRONT_MATTER, 0, length, front[0]))
        text = "\n" * (length - 1) + text[front.end() :]
    for token, following in pairwise([*_PARSER.parse(text), Token("end", "", 0)]):
        scanner.take(token, following.content)
    scanner.claim_lines_before(len(document.lines))
    _mark_pins(document)
    return document


def _mark_pins(document: Document) -> None:
    """Pin the blocks from each pin comment to its unpin comment, or else to the end of the file."""
    pinning = False
    for block in document.blocks:
        comments = block.text if block.kind is Kind.RAW else re.sub("`[^`]*`", "", block.text)
        can_mark = block.kind not in (Kind.CODE, Kind.FRONT_MATTER)
        if can_mark and _PIN.search(comments):
            pinning = True
        block.pinned = pinning
        if can_mark and _UNPIN.search(_PIN.split(comments)[-1]):
            pinning = False


def _markup_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Take a line that is one tag, or a comment, raw element or display formula up to its end.

    CommonMark would take all that follows a tag as HTML, but skills put ordinary Markdown between tags.
    """

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    first = line(start)
    raw = _RAW_START.match(first)
    if not (raw or _TAG_LINE.match(first)) or state.is_code_block(start):
        return False
    if silent:
        return True
    last = start
    if raw:
        closer = f"</{raw['element']}>" if raw["element"] else _RAW_END[first[0]]
        if closer not in first[2:]:
            last = next((number for number in range(start + 1, end) if closer in line(number)), end - 1)
    state.line = last + 1
    token = state.push("raw" if raw else "tag", "", 0)
    token.map = [start, state.line]
    token.content = first
    return True


_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])
_PARSER.block.ruler.before("table", "markup", _markup_rule, {"alt": ["paragraph", "reference", "blockquote"]})


class _Scanner:
    """Turns the parser's tokens into blocks, and tracks what is open around each."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.claimed = 0  # lines before this one belong to a block
        self.scope: list[Block] = []
        self.lead_in: Block | None = None  # the section's latest paragraph outside lists
        self.items: list[Block | None] = []  # each open item's first paragraph
        self.new_item: Item | None = None  # an item has opened and has no block yet
        self.table_header: Block | None = None
        self.quotes = 0
        self.closing_tags = Counter(re.findall(r"(?m)^[^\S\n]*</([\w:.-]+)>[^\S\n]*$", document.text))

    def take(self, token: Token, inline_text: str) -> None:
        start, end = token.map or (0, 0)
        match token.type:
            case "heading_open":
                self.heading(Block(Kind.HEADING, start, end, inline_text, level=int(token.tag[1])))
            case "list_item_open":
                self.items.append(None)
                self.new_item = Item.STEP if token.info else Item.BULLET
            case "list_item_close":
                self.items.pop()
                self.new_item = None
            case "blockquote_open" | "blockquote_close":
                self.quotes += token.nesting
            case "paragraph_open":
                self.paragraph(start, end, inline_text)
            case "table_open":
                self.table_header = None
            case "tr_open":
                self.row(start)
            case "fence" | "code_block":
                self.add(Block(Kind.CODE, start, end, token.content, parent=self.above(), language=token.info.strip()))
            case "hr":
                self.add(Block(Kind.BREAK, start, end))
                self.lead_in = None
            case "raw":
                self.add(Block(Kind.RAW, start, end, "\n".join(self.document.lines[start:end]).strip()))
            case "tag":
                self.tag(Block(Kind.TAG, start, end, token.content.strip()))

    def add(self, block: Block) -> None:
        self.claim_lines_before(block.start)
        block.scope = tuple(self.scope)
        block.quoted = self.quotes > 0
        block.nested = bool(self.items)
        if block.parent:
            block.parent.leads = True
        self.document.blocks.append(block)
        self.claimed = block.end

    def claim_lines_before(self, end: int) -> None:
        """Make a raw block of each line that no token claims, such as a link definition."""
        for number in range(self.claimed, end):
            line = self.document.lines[number].strip()
            if line:
                self.claimed = number
                self.add(Block(Kind.RAW, number, number + 1, line))

    def above(self) -> Block | None:
        """What an item, table or code block that starts here stands under."""
        return next((item for item in reversed(self.items) if item), self.lead_in)

    def heading(self, block: Block) -> None:
        self.claim_lines_before(block.start)
        while self.scope and self.scope[-1].level >= block.level:
            self.scope.pop()
        self.add(block)
        self.scope.append(block)
        self.lead_in = None

    def tag(self, block: Block) -> None:
        self.add(block)
        self.lead_in = None
        tag = _TAG_LINE.match(block.text)
        if not tag:
            return
        name = tag["name"]
        if tag["closes"]:
            self.closing_tags[name] -= 1
            opened = [n for n, opener in enumerate(self.scope) if re.match(rf"<{re.escape(name)}[\s>]", opener.text)]
            if opened:
                del self.scope[opened[-1] :]
        elif self.closing_tags[name] > 0 and len(self.scope) < _DEEPEST_SCOPE:
            self.scope.append(block)

    def row(self, start: int) -> None:
        lines = self.document.lines
        block = Block(Kind.ROW, start, start + 1, lines[start].strip(), parent=self.table_header or self.above())
        self.add(block)
        if not self.table_header:
            self.table_header = block
            self.add(Block(Kind.DIVIDER, start + 1, start + 2, lines[start + 1].strip(), parent=block))

    def paragraph(self, start: int, end: int, content: str) -> None:
        """Add the paragraph as one block, or as one for each playbook entry in it."""
        lines = [line.strip() for line in content.split("\n")]
        if len(lines) != end - start:  # a line of nothing but Unicode spaces; the lines become raw blocks
            return
        cuts = [number for number, line in enumerate(lines) if number == 0 or _IDS.match(line)]
        for first, last in pairwise([*cuts, len(lines)]):
            written = self.document.lines[start + first].rstrip()
            block = Block(Kind.TEXT, start + first, start + last, "\n".join(lines[first:last]))
            block.prefix = written[: len(written) - len(lines[first])]
            ids = _IDS.match(block.text)
            if ids and ids.end() < len(block.text):
                block.ids = tuple(ids[0].split())
                block.text = block.text[ids.end() :]
            self.place(block)

    def place(self, block: Block) -> None:
        if self.items or block.ids or self.announced():
            block.parent = self.above()
        if self.new_item:
            block.item = self.new_item
            self.new_item = None
            self.items[-1] = block
        elif not self.items and not block.ids:
            if block.text.rstrip("*_").endswith((":", "：")):
                block.parent = None
            self.lead_in = block
        self.add(block)

    def announced(self) -> bool:
        """Whether the paragraph just above ends in a colon."""
        lead_in = self.lead_in
        if lead_in is None or lead_in is not self.document.blocks[-1]:
            return False
        return lead_in.text.rstrip("*_").endswith((":", "："))
