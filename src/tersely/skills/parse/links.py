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
from markdown_it.token import Token

from tersely.skills.files import normalise
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.inline import CODE_SPAN, COMMENT, without_code
from tersely.skills.parse.scan import scan

MARKDOWN = (".md", ".mdc", ".markdown")
DEFINITION = re.compile(
    r"\[[^\]^][^\]]*\]:\s*"  # [name]: but not a footnote's [^name]:
    r"<?(?P<target>(?<=<)[^>]+|\S+)"  # between angle brackets, a target may hold spaces
)
_ATTRIBUTE = re.compile(
    r"<\w+\s[^<>]{0,500}?\b(?:src|href)="  # in an HTML tag
    r"""(["']?)(?P<target>[^"'<>]+?)\1"""  # quoted or not
    r"(?=[\s>]|/>)"
)
_NOT_A_FILE = re.compile(
    r"[A-Za-z][\w+.-]*:"  # an address, such as https: or mailto:
    r"|[/~$]"  # a path that starts elsewhere
    r"|.*(?:[{}<>*]|\.\.\.|…)"  # a placeholder, such as {name}.md
)
# What follows "](". Code spans match too, so that a link quoted in one is passed over.
_CODE_OR_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?P<angle><?)(?P<target>[^()\s]+)", re.S)
_NAMED_ANCHOR = re.compile(r"""(?:\b(?:id|name)=["']?|\{#)([^\s"'<>}]+)""")  # <a id="x">, or {#x} after a heading
_LINE_ANCHOR = re.compile(r"L\d")  # L12, which GitHub makes for every line
_EMOJI_JOINERS = re.compile("[\ufe0e\ufe0f\u200d]")
_INLINE = MarkdownIt("commonmark")


@dataclass(frozen=True)
class Link:
    line: int
    path: str  # empty for a link within the file
    anchor: str

    def __str__(self) -> str:
        return f"{self.path}#{self.anchor}" if self.anchor else self.path

    def target(self, source: Path) -> Path:
        """Return the file that the link leads to, from the file `source`."""
        return Path(os.path.normpath(source.parent / self.path)) if self.path else source


def link_targets(block: Block) -> list[str]:
    """Return where the block's links, images and link definitions point, outside code and comments."""
    if block.kind in (Kind.CODE, Kind.FRONT_MATTER):
        return []
    visible = COMMENT.sub("", block.text)
    found = [attribute["target"] for attribute in _ATTRIBUTE.finditer(without_code(visible))]
    definition = DEFINITION.match(visible)
    if definition and block.kind is Kind.RAW:
        found.append(definition["target"])
    if "](" in visible:
        for token in _inline_tokens(visible):
            target = token.attrs.get("href") or token.attrs.get("src")  # of a link, or of an image
            if target:
                found.append(str(target))
    return found


@lru_cache(maxsize=512)
def links(text: str) -> tuple[Link, ...]:
    """Return the relative links of a file."""
    found = []
    for block in scan(normalise(text)).blocks:
        for target in link_targets(block):
            if _NOT_A_FILE.match(unquote(target)):
                continue
            address, _, anchor = target.partition("#")
            path, _, _query = address.partition("?")
            found.append(Link(block.line, unquote(path), unquote(anchor)))
    return tuple(found)


def with_links_from_subfolder(text: str, up: str, name: str) -> str:
    """Return the text with its inline links rewritten, for moving it out of the file `name` into a subfolder.

    `up` is the way back from that folder, such as `../`.
    """
    return with_changed_targets(text, lambda target: up + name + target if target.startswith("#") else up + target)


def with_changed_targets(text: str, change: Callable[[str], str]) -> str:
    """Return the text with `change` applied to the target of each relative inline link."""
    document = scan(text)

    def new_target(match: re.Match[str]) -> str:
        """Return a link's new target. Code and addresses stay as they are."""
        target = match["target"]
        if not target or _NOT_A_FILE.match(target.rstrip(">")):
            return match[0]
        return match["angle"] + change(target)

    lines = list(document.lines)
    for block in document.blocks:
        if block.kind is not Kind.CODE:
            lines[block.start : block.end] = _CODE_OR_TARGET.sub(new_target, document.source(block)).split("\n")
    return "\n".join(lines)


def slug(title: str) -> str:
    """Return a heading's anchor, as GitHub makes it: letters, their marks, digits, hyphens and underscores stay."""
    visible_text = "".join(token.content for token in _inline_tokens(title) if token.type in ("text", "code_inline"))
    kept = [char for char in visible_text.lower() if char in "-_ " or _is_letter_mark_or_digit(char)]
    return normalised_anchor("".join(kept).replace(" ", "-"))


def normalised_anchor(anchor: str) -> str:
    """Return the anchor without case, and without the invisible characters that an emoji leaves in it."""
    return _EMOJI_JOINERS.sub("", unicodedata.normalize("NFC", anchor.lower()))


@lru_cache(maxsize=512)
def anchors(text: str) -> frozenset[str]:
    """Return all the anchors that a link into this file may name."""
    headings = [block for block in scan(normalise(text)).blocks if block.kind is Kind.HEADING]
    found = {"top", *map(normalised_anchor, _NAMED_ANCHOR.findall(text))}
    for title, copies in Counter(slug(heading.text) for heading in headings).items():
        found.add(title)
        found.update(f"{title}-{number}" for number in range(1, copies))  # a repeated heading is numbered
    return frozenset(found)


def broken_links(source: Path, text: str, read: Callable[[Path], str | None]) -> Iterator[Link]:
    """Yield the links that lead nowhere. `read` gives the text of a Markdown file, which need not be on disk yet."""
    for link in links(text):
        target = link.target(source)
        content = None
        if target == source:
            content = text
        elif target.suffix.lower() in MARKDOWN:
            content = read(target)
        # Without Markdown to look into, only the file's existence can be checked.
        is_valid = os.path.exists(target) if content is None else _is_valid_anchor(content, link.anchor)
        if not is_valid:
            yield link


def _is_valid_anchor(text: str, anchor: str) -> bool:
    """Return whether the text has this anchor. No anchor at all, and a line number such as `L12`, are always valid."""
    return not anchor or bool(_LINE_ANCHOR.match(anchor)) or normalised_anchor(anchor) in anchors(text)


def _inline_tokens(text: str) -> list[Token]:
    return _INLINE.parseInline(text)[0].children or []


def _is_letter_mark_or_digit(char: str) -> bool:
    return unicodedata.category(char).startswith(("L", "M", "N"))
