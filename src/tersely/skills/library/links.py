"""The links in a Markdown file, and whether each leads somewhere."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

from tersely.skills.files import normalise
from tersely.skills.scan import scan

MARKDOWN = (".md", ".mdc", ".markdown")
_INLINE = MarkdownIt("commonmark")
_NOT_A_FILE = re.compile(r"[A-Za-z][\w+.-]*:|[/~$]|.*(?:[{}<>*]|\.\.\.|…)")  # an address, or a placeholder


@dataclass(frozen=True)
class Link:
    line: int
    path: str  # empty for a link within the file
    anchor: str

    def __str__(self) -> str:
        return self.path + ("#" + self.anchor if self.anchor else "")

    def target(self, source: Path) -> Path:
        return Path(os.path.normpath(source.parent / self.path)) if self.path else source


@lru_cache(maxsize=512)
def links(text: str) -> tuple[Link, ...]:
    """Relative links, images and link definitions, outside code and comments."""
    found = []
    for block in scan(normalise(text)).blocks:
        targets = []
        if block.kind == "verbatim" and (defined := re.match(r"\[[^\]^][^\]]*\]:\s*(?:<([^>]+)>|(\S+))", block.text)):
            targets = [defined[1] or defined[2]]
        elif block.kind in ("text", "row", "heading") and "](" in block.text:
            tokens = _INLINE.parseInline(block.text)[0].children or []
            targets = [str(token.attrs.get("href") or token.attrs.get("src") or "") for token in tokens]
        for target in filter(None, targets):
            path, _, anchor = target.partition("#")
            if not _NOT_A_FILE.match(unquote(target)):
                found.append(Link(block.line, unquote(path.partition("?")[0]), unquote(anchor)))
    return tuple(found)


def slug(title: str) -> str:
    """A heading's anchor, as GitHub makes it."""
    tokens = _INLINE.parseInline(title)[0].children or []
    plain = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
    return re.sub(r"[^\w\- ]", "", plain.lower()).replace(" ", "-")


@lru_cache(maxsize=512)
def anchors(text: str) -> frozenset[str]:
    titles = Counter(slug(block.text) for block in scan(normalise(text)).blocks if block.kind == "heading")
    numbered = [f"{title}-{number}" for title, copies in titles.items() for number in range(1, copies)]
    named = re.findall(r"""(?:\b(?:id|name)=["']?|\{#)([\w.:-]+)""", text.lower())
    return frozenset([*titles, *numbered, *named, "top"])


def broken(source: Path, text: str, read: Callable[[Path], str | None]) -> Iterator[Link]:
    """`read` gives the text of a Markdown file, which need not be on disk yet."""
    for link in links(text):
        target = link.target(source)
        content = text if target == source else read(target) if target.suffix.lower() in MARKDOWN else None
        if content is None:
            if not os.path.exists(target):
                yield link
        elif link.anchor and link.anchor.lower() not in anchors(content) and not re.match(r"L\d", link.anchor):
            yield link
