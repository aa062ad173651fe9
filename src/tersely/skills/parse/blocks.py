"""A parsed Markdown file: its blocks, each with its source lines and what it stands under."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from enum import Enum, auto

from tersely.skills.parse.inline import plain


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
    """One paragraph, list item, heading, table row or code block.

    A block stands under its `scope` and its `parent`, which may limit what it means. A paragraph that is the parent of
    the list, table or code after it, as `Never:` or `On Windows, run:` is, is called a lead-in.
    """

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
    managed: bool = False  # pinned because another program may replace it
    has_children: bool = False

    @property
    def line(self) -> int:
        """The number of its first line, counting from 1."""
        return self.start + 1

    @property
    def titles(self) -> tuple[str, ...]:
        """Its headings and tags, in a form that ignores case and emphasis."""
        return tuple(plain(heading_or_tag.text).casefold() for heading_or_tag in self.scope)

    def ancestors(self) -> list[Block]:
        """Return the lead-ins and list items that it stands under, outermost first."""
        return [*self.parent.ancestors(), self.parent] if self.parent else []

    def context(self) -> list[Block]:
        """Return every block that it stands under: headings and tags, then lead-ins and list items."""
        return [*self.scope, *self.ancestors()]


@dataclass
class Document:
    """A text, as its lines and as its blocks."""

    text: str
    lines: list[str]
    blocks: list[Block] = field(default_factory=list)  # in order; only blank lines lie between them

    def source(self, block: Block) -> str:
        """Return the block's lines as they are written, with any list marker, entry ids or fences."""
        return "\n".join(self.lines[block.start : block.end])

    def under(self, block: Block) -> list[Block]:
        """Return all blocks that stand under this heading, tag, lead-in or list item, at any depth."""
        next_position = bisect_right(self.blocks, block.start, key=lambda other: other.start)  # of the block after it
        descendants = []
        for position in range(next_position, len(self.blocks)):
            other = self.blocks[position]
            if block in other.context():
                descendants.append(other)
            elif other.kind is Kind.HEADING:  # another section starts
                break
        return descendants
