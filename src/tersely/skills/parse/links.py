"""The links in a Markdown file, and whether each leads somewhere."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

from tersely.skills.files import normalise
from tersely.skills.parse.inline import CODE_SPAN, COMMENT, without_code
from tersely.skills.parse.scan import Block, Kind, scan

MARKDOWN = (".md", ".mdc", ".markdown")
DEFINITION = re.compile(r"\[[^\]^][^\]]*\]:\s*<?(?P<target>(?<=<)[^>]+|\S+)")  # [name]: target
_ATTRIBUTE = re.compile(r"""<\w+\s[^<>]{0,500}?\b(?:src|href)=(["']?)(?P<target>[^"'<>]+?)\1(?=[\s>]|/>)""")
_NOT_A_FILE = re.compile(r"[A-Za-z][\w+.-]*:|[/~$]|.*(?:[{}<>*]|\.\.\.|…)")  # an address, or a placeholder
_CODE_OR_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?P<angle><?)(?P<target>[^()\s]+)", re.S)
_INLINE = MarkdownIt("commonmark")


@dataclass(frozen=True)
class Link:
    line: int
    path: str  # empty for a link within the file
    anchor: str

    def __str__(self) -> str:
        return f"{self.path}#{self.anchor}" if self.anchor else self.path

    def target(self, source: Path) -> Path:
        return Path(os.path.normpath(source.parent / self.path)) if self.path else source


def targets(block: Block) -> list[str]:
    """Where the block's links, images and link definitions point, outside code and comments."""
    if block.kind in (Kind.CODE, Kind.FRONT_MATTER):
        return []
    visible = COMMENT.sub("", block.text)
    found = [attribute["target"] for attribute in _ATTRIBUTE.finditer(without_code(visible))]
    definition = DEFINITION.match(visible)
    if definition and block.kind is Kind.RAW:
        found.append(definition["target"])
    if "](" in visible:
        tokens = _INLINE.parseInline(visible)[0].children or []
        found += [str(token.attrs.get("href") or token.attrs.get("src") or "") for token in tokens]
    return [target for target in found if target]


@lru_cache(maxsize=512)
def links(text: str) -> tuple[Link, ...]:
    """The relative links of a file."""
    found = []
    for block in scan(normalise(text)).blocks:
        for target in targets(block):
            path, _, anchor = target.partition("#")
            if not _NOT_A_FILE.match(unquote(target)):
                found.append(Link(block.line, unquote(path.partition("?")[0]), unquote(anchor)))
    return tuple(found)


def rebased(text: str, up: str, name: str) -> str:
    """The text of the file `name`, with its inline links as seen from a folder whose way back is `up`."""
    document = scan(text)

    def rebase(match: re.Match[str]) -> str:
        target = match["target"]
        if not target or _NOT_A_FILE.match(target.rstrip(">")):
            return match[0]
        return match["angle"] + up + (name + target if target.startswith("#") else target)

    lines = list(document.lines)
    for block in document.blocks:
        if block.kind is not Kind.CODE:
            lines[block.start : block.end] = _CODE_OR_TARGET.sub(rebase, document.source(block)).split("\n")
    return "\n".join(lines)


def slug(title: str) -> str:
    """A heading's anchor, as GitHub makes it: letters, their marks, digits, hyphens and underscores stay."""
    tokens = _INLINE.parseInline(title)[0].children or []
    words = "".join(token.content for token in tokens if token.type in ("text", "code_inline")).lower()
    kept = [char for char in words if char in "-_ " or unicodedata.category(char)[0] in "LMN"]
    return comparable("".join(kept).replace(" ", "-"))


def comparable(anchor: str) -> str:
    """The anchor without case, and without the invisible characters that an emoji leaves in it."""
    return re.sub("[\ufe0e\ufe0f\u200d]", "", unicodedata.normalize("NFC", anchor.lower()))


@lru_cache(maxsize=512)
def anchors(text: str) -> frozenset[str]:
    titles = Counter(slug(block.text) for block in scan(normalise(text)).blocks if block.kind is Kind.HEADING)
    numbered = [f"{title}-{number}" for title, copies in titles.items() for number in range(1, copies)]
    named = re.findall(r"""(?:\b(?:id|name)=["']?|\{#)([^\s"'<>}]+)""", text)  # <a id="x">, or {#x} after a heading
    return frozenset([*titles, *numbered, *map(comparable, named), "top"])


def broken(source: Path, text: str, read: Callable[[Path], str | None]) -> Iterator[Link]:
    """The links that lead nowhere. `read` gives the text of a Markdown file, which need not be on disk yet."""
    for link in links(text):
        target = link.target(source)
        content = None
        if target == source:
            content = text
        elif target.suffix.lower() in MARKDOWN:
            content = read(target)
        if content is None:
            if not os.path.exists(target):
                yield link
        elif link.anchor and comparable(link.anchor) not in anchors(content) and not re.match(r"L\d", link.anchor):
            yield link
