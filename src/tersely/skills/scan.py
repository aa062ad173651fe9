"""Markdown in, blocks out. Each block knows its source lines and what governs it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from tersely.skills.prose import ENTRY_ID, IMPERATIVE, hide

Kind = Literal["front", "heading", "text", "row", "divider", "break", "code", "verbatim"]

_FRONT = re.compile(r"\s*?(---|\+\+\+)[ \t]*\n(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.S)
_TAG_LINE = re.compile(r"<(/?)([A-Za-z][\w:.-]*)(?:\s[^<>]*?)?(/?)>\s*$")
_RAW = re.compile(r"<(pre|script|style|code|textarea|table|svg)[\s>]|<!--|\$\$\s*$|\\\[\s*$")
_IDS = re.compile(rf"(?:{ENTRY_ID} +)+")
_OWN_LINE = re.compile(
    rf"{ENTRY_ID}|\*\*[^*]+(?::\*\*|\*\*:)|[^\s:]+(?: [^\s:]+){{0,2}}(?::\s|：)"
    r"|\(?\w{1,2}[.)] |[-+*•|<>#@\\=$!:]|[^\w\s`\"'“(\[]"
)
_SETS_SCOPE = re.compile(
    r"^(?:These|Now for|The rest|From here)\b|\b(?:[Tt]he following|(?:rules|steps|[Ee]verything|all) below)\b"
    r"|^(?:以下|下列|次の|다음은)"
)
_CJK_BREAK = re.compile(r"(?<=[\u3000-\u9fff，])\n(?=[\u3000-\u9fff])")
_DANGLING = re.compile(r" \**(?:an?|the|and|or|of|in|to|for|with|from|by|as|at|is|are|if|when|than|not|—|->|→)$")


@dataclass(eq=False)
class Block:
    kind: Kind
    start: int  # its source lines are lines[start:end]
    end: int
    text: str = ""  # without prefix and ids; wrapped prose is joined
    prefix: str = ""  # indentation and list marker
    ids: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()  # the headings and tags above it, outermost first
    section: Block | None = None  # the nearest heading
    opener: Block | None = None  # the nearest heading or tag
    parent: Block | None = None  # the list item, lead-in or table header that it stands under
    group: int = 0  # blocks of one group stand side by side under the same conditions
    item: Literal["", "bullet", "step"] = ""  # set on the first block of a list item
    number: int = 0  # a step's number or a heading's level
    quoted: bool = False
    leads: bool = False  # other blocks stand under it
    index: int = 0
    previous: Block | None = field(default=None, repr=False)

    @property
    def line(self) -> int:
        return self.start + 1

    def written(self, text: str, ids: tuple[str, ...] | None = None) -> str:
        """The source line that would put `text` in this block's place."""
        return self.prefix + " ".join([*(self.ids if ids is None else ids), text])

    def ancestors(self) -> list[Block]:
        return [*self.parent.ancestors(), self.parent] if self.parent else []


@dataclass
class Document:
    text: str
    lines: list[str]
    blocks: list[Block] = field(default_factory=list)  # in order; only blank lines lie between them

    def source(self, block: Block) -> str:
        return "\n".join(self.lines[block.start : block.end])


def _markup(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line that is one tag, or a comment, raw element or display formula up to its end.

    CommonMark would take all that follows a tag as HTML, but skills use tags as headings around ordinary Markdown.
    """

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    first = line(start)
    if first[:1] not in "<$\\" or state.is_code_block(start):
        return False
    last = start
    if raw := _RAW.match(first):
        closer = f"</{raw[1]}>" if raw[1] else {"<": "-->", "$": "$$", "\\": "\\]"}[first[0]]
        if not silent and closer not in first[2:]:
            last = next((n for n in range(start + 1, end) if closer in line(n)), end - 1)
    elif not _TAG_LINE.match(first):
        return False
    if not silent:
        state.line = last + 1
        token = state.push("markup", "", 0)
        token.map, token.content = [start, state.line], "" if raw else first
    return True


_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])
_PARSER.block.ruler.before("table", "markup", _markup, {"alt": ["paragraph", "reference", "blockquote"]})


def scan(text: str) -> Document:
    """`text` has `\\n` line endings and no byte order mark (see `files.normalise`)."""
    document = Document(text, text.split("\n"))
    scanner = _Scanner(document)
    if front := _FRONT.match(text):
        end = front[0].count("\n") + 1
        scanner.add(Block("front", 0, end, front[0]))
        text = "\n" * (end - 1) + text[front.end() :]
    tokens = _PARSER.parse(text)
    for position, token in enumerate(tokens):
        scanner.take(token, tokens[position + 1].content if position + 1 < len(tokens) else "")
    scanner.fill(len(document.lines))
    return document


def is_label(text: str) -> bool:
    """Whether a paragraph introduces what follows it, as `Never do this:`, `These apply to CI.` or a title does."""
    bare = text.replace("*", "").rstrip("_ ")
    if _SETS_SCOPE.search(bare[:200]):
        return True
    return bare.endswith((":", "：")) or (len(bare) < 60 and not bare.endswith((".", "。", "!", "！")))


def _wraps(before: str, line: str, wrapped: bool) -> bool:
    """Whether `line` only continues `before`, which ran out of room."""
    if before.endswith(("  ", "\\")):
        return False
    width = len(before.encode("gb18030", "replace"))  # two columns for a wide character
    before, line = before.strip(), line.strip()
    if width + len(line.split()[0] if line else "") < 56 or before[:1] in "|<@":
        return False
    if line.lstrip("*_")[:1].islower() and before[-1] not in ".:" and not re.match(r"\w\)|\S+ ?[:=] ", line):
        return True
    if _DANGLING.search(before[-12:]) and not re.match(rf"{ENTRY_ID}|\(?\w{{1,2}}[.)] |[-+*•|<>#] ", line):
        return True
    if before.rstrip("*")[-1:].islower() and re.match(r"\((?!\w{1,2}\))", line):
        return True
    if _OWN_LINE.match(line):
        return False
    return width <= 110 and (wrapped or before[-1] == ",") and before[-1] not in ":："


class _Scanner:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.done = 0
        self.scopes: list[tuple[int, str, Block]] = []  # level (0 for a tag), title, block
        self.label: Block | None = None
        self.group = self.groups = self.quotes = 0
        self.lists: list[tuple[Block | None, int]] = []  # each open list's parent and group
        self.items: list[Block | None] = []  # each open item's latest paragraph
        self.opening: Token | None = None
        self.header: Block | None = None
        self.closers = Counter(re.findall(r"(?m)^[^\S\n]*</([\w:.-]+)>[^\S\n]*$", document.text))

    def take(self, token: Token, content: str) -> None:
        start, end = token.map or (0, 0)
        match token.type:
            case "heading_open":
                self.heading(Block("heading", start, end, content, number=int(token.tag[1])))
            case "bullet_list_open" | "ordered_list_open":
                self.open_list(token.type == "ordered_list_open")
            case "bullet_list_close" | "ordered_list_close":
                self.lists.pop()
            case "list_item_open":
                self.items.append(None)
                self.opening = token
            case "list_item_close":
                self.items.pop()
                self.opening = None
            case "blockquote_open" | "blockquote_close":
                self.quotes += token.nesting
            case "paragraph_open":
                self.paragraph(start, end, content)
            case "table_open":
                self.header = None
            case "tr_open":
                self.row(start)
            case "fence" | "code_block":
                self.barrier(Block("code", start, end, token.info.strip() + "\n" + token.content))
            case "hr":
                self.barrier(Block("break", start, end))
                self.label = None
            case "markup":
                self.markup(Block("verbatim", start, end, "\n".join(self.document.lines[start:end]).strip()), token)

    def add(self, block: Block) -> Block:
        self.fill(block.start)
        blocks = self.document.blocks
        block.index, block.quoted = len(blocks), self.quotes > 0
        block.previous = blocks[-1] if blocks else None
        block.scope = tuple(title for _, title, _ in self.scopes)
        block.section = next((opener for level, _, opener in reversed(self.scopes) if level), None)
        block.opener = self.scopes[-1][2] if self.scopes else None
        if block.parent:
            block.parent.leads = True
        blocks.append(block)
        self.done = block.end
        return block

    def fill(self, end: int) -> None:
        """Lines that no token claims, such as link definitions, stay as they are."""
        for number in range(self.done, end):
            if line := self.document.lines[number].strip():
                self.done = number
                self.add(Block("verbatim", number, number + 1, line))

    def fresh_group(self) -> int:
        self.groups += 1
        return self.groups

    def above(self) -> Block | None:
        """What a list, table or code block that starts here stands under."""
        if self.items:
            return self.items[-1]
        last = self.document.blocks[-1] if self.document.blocks else None
        if last and last.kind == "text" and not last.ids and not last.prefix:
            return last
        return self.label

    def barrier(self, block: Block) -> None:
        block.parent = self.above() if block.kind == "code" else None
        self.add(block)
        self.group = self.fresh_group()

    def heading(self, block: Block) -> None:
        while self.scopes and self.scopes[-1][0] >= block.number:
            self.scopes.pop()
        self.barrier(block)
        self.scopes.append((block.number, block.text, block))
        self.label = None

    def markup(self, block: Block, token: Token) -> None:
        self.barrier(block)
        if not (tag := _TAG_LINE.match(token.content)) or tag[3]:
            return
        self.label = None
        if tag[1]:
            opened = [n for n, scope in enumerate(self.scopes) if re.match(rf"<{re.escape(tag[2])}[\s>]", scope[1])]
            del self.scopes[opened[-1] if opened else len(self.scopes) :]
            self.closers[tag[2]] -= 1
        elif self.closers[tag[2]] > 0 and len(self.scopes) < 30:
            self.scopes.append((0, block.text, block))

    def open_list(self, ordered: bool) -> None:
        parent = self.above()
        self.lists.append((parent, self.fresh_group() if ordered or parent or self.items else self.group))

    def row(self, start: int) -> None:
        line = self.document.lines[start]
        block = Block("row", start, start + 1, line.strip(), line[: len(line) - len(line.lstrip())])
        block.parent = self.header or self.above()
        self.add(block)
        if not self.header:
            self.header, block.leads = block, True
            self.barrier(Block("divider", start + 1, start + 2, self.document.lines[start + 1].strip(), block.prefix))

    def paragraph(self, start: int, end: int, content: str) -> None:
        lines = self.document.lines
        contents = content.split("\n")
        if len(contents) != end - start:  # a line of nothing but Unicode spaces; `fill` keeps the paragraph
            return
        offset, cuts = 0, [0]
        free = {n for n in range(1, len(contents)) if not _IDS.match(contents[n])}  # an id always starts a block
        wrapped = any(_wraps(lines[start + n - 1], contents[n], False) for n in free)
        hidden = hide(content) if free else ""
        for n, line in enumerate(contents[:-1], 1):
            offset += len(line) + 1
            if n not in free or (hidden[offset - 1] == "\n" and not _wraps(lines[start + n - 1], contents[n], wrapped)):
                cuts.append(n)
        for first, last in zip(cuts, [*cuts[1:], len(contents)], strict=True):
            parts = [part.strip() for part in contents[first:last]]
            line = lines[start + first].rstrip()
            block = Block("text", start + first, start + last, prefix=line[: len(line) - len(parts[0])])
            block.text = _CJK_BREAK.sub("", "\n".join(parts)).replace("\n", " ") if parts[1:] else parts[0]
            if ids := _IDS.match(block.text):
                block.ids, block.text = tuple(ids[0].split()), block.text[ids.end() :]
            self.place(block, follows=first > 0)

    def introduced(self, block: Block) -> bool:
        """Whether the paragraph is what a colon just above it announced, and so no lead-in itself."""
        label = self.label
        follows = label and label is self.document.blocks[-1] and label.text.rstrip("*").endswith((":", "："))
        return bool(follows) and not block.text.rstrip("*").endswith((":", "："))

    def place(self, block: Block, follows: bool) -> None:
        if self.items and self.opening:
            block.item = "step" if self.opening.info else "bullet"
            block.number = int(self.opening.info or 0)
            block.parent, block.group = self.lists[-1]
            self.items[-1], self.opening = block, None
        elif self.items:
            owner = self.items[-1]
            block.parent = owner.parent if owner and not owner.item else owner
            block.group = self.fresh_group()
            if is_label(block.text):
                self.items[-1] = block
        elif is_label(block.text) and not block.ids and not self.introduced(block):
            self.label, block.group, self.group = block, self.fresh_group(), self.fresh_group()
        else:
            if follows and not block.ids:  # lines of one paragraph belong together
                self.document.blocks[-1].leads = True
            if not (block.ids or follows or IMPERATIVE.match(block.text)):  # a statement may change the subject
                self.group = self.fresh_group()
            block.parent, block.group = self.label, self.fresh_group() if follows and not block.ids else self.group
        self.add(block)
