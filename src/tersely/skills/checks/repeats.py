"""Exact repeats: the only text that can be shown, without a model, to add nothing."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from tersely.skills.checks.words import Strength, prohibits, strength
from tersely.skills.parse.inline import LIST_MARKER, plain, without_code
from tersely.skills.parse.links import links, slug
from tersely.skills.parse.scan import Block, Document, Item, Kind

# A rule that holds at all times, unlike an action such as "Run the tests", which a list may ask for twice.
_HOLDS_ALWAYS = re.compile(
    r"(?i)^\W*(?:prefer|keep|use|when(?:ever)?|before|after)\b|\b(?:each|every)\b|始终|务必|常に|항상"
)
# A sentence that leans on the one before it.
_LEANS = re.compile(
    r"(?i)\W{0,8}(?:(?:\S{1,80} ){0,4}"
    r"(?:it|its|this|that|these|those|they|them|so|not|done|fails?|failure|success)\b(?<!do not)"
    r"|(?:then|next|finally|otherwise|else|but|however|or|and|except|exception|unless|only|again|afterwards?)\b"
    r"|如果|否则|否則|然后|然後|但|这|這|此|その|これ|それ|ただし|次に|그|단,)"
)
_POINTS = re.compile(r"(?i)\b(?:above|below|following|previous|next|again)\b")
_FEWEST_WORDS = 4  # "Press Enter" twice may mean twice


@dataclass(frozen=True)
class _Setting:
    """Blocks with the same setting hold under the same conditions."""

    titles: tuple[str, ...]
    lead_in: Block | None
    stretch: Block | None  # the latest tag, break or statement that may have changed the subject


def find_repeats(document: Document, among: Container[Block] | None = None) -> dict[Block, Block]:
    """Each block that can go, with the one that says the same. `among` limits which may go."""
    repeats: dict[Block, Block] = {}
    first: dict[tuple[_Setting, str], Block] = {}
    previous: Block | None = None
    for position, (block, setting) in enumerate(_settings(document)):
        following = document.blocks[position + 1] if position + 1 < len(document.blocks) else None
        if _is_one_rule(block):
            original = first.setdefault((setting, plain(block.text)), block)
            may_go = original is not block and (among is None or block in among)
            if may_go and _adds_nothing(block, is_adjacent=previous is original, following=following):
                repeats[block] = original
                continue
        previous = block
    return _with_emptied_headings(document, repeats)


def is_standing(block: Block) -> bool:
    """Whether the block is a rule that holds wherever it stands in its list."""
    if block.ids:
        return True
    text = without_code(block.text)
    if _LEANS.match(text) or _POINTS.search(text):
        return False
    return prohibits(text) or strength(text) in (Strength.FIRM, Strength.ADVICE) or bool(_HOLDS_ALWAYS.search(text))


def _settings(document: Document) -> Iterator[tuple[Block, _Setting]]:
    stretch: Block | None = None
    for block in document.blocks:
        tag = next((opener for opener in reversed(block.scope) if opener.kind is Kind.TAG), None)
        yield block, _Setting(block.titles, block.parent, stretch or tag)
        is_statement = block.kind is Kind.TEXT and not block.nested and not is_standing(block)
        if block.kind is Kind.HEADING:
            stretch = None
        elif is_statement or block.kind in (Kind.TAG, Kind.BREAK, Kind.CODE):
            stretch = block


def _is_one_rule(block: Block) -> bool:
    is_bullet = block.item is Item.BULLET and bool(LIST_MARKER.fullmatch(block.prefix))
    is_paragraph = not block.nested and not block.prefix
    is_free = not (block.pinned or block.quoted or block.leads or "<!--" in block.text)
    return block.kind is Kind.TEXT and (is_bullet or is_paragraph) and is_free


def _adds_nothing(block: Block, *, is_adjacent: bool, following: Block | None) -> bool:
    is_sentence = len(re.findall(r"[A-Za-z]+|[^\W\d]", block.text)) >= _FEWEST_WORDS
    if is_adjacent and block.item and (is_sentence or strength(block.text) is Strength.FIRM):
        return True
    is_leaned_on = following and following.kind is Kind.TEXT and not following.ids and _LEANS.match(following.text)
    return is_standing(block) and (is_adjacent or not is_leaned_on)


def _with_emptied_headings(document: Document, repeats: dict[Block, Block]) -> dict[Block, Block]:
    """Add each repeated heading that has nothing left under it. If a link may lead there, its text stays."""
    for heading in {block.scope[-1] for block in repeats if block.scope}:
        body = document.under(heading)
        if not all(block in repeats for block in body):
            continue
        if any(link.anchor.startswith(slug(heading.text) + "-") for link in links(document.text)):
            repeats = {block: original for block, original in repeats.items() if block not in body}
        else:
            repeats[heading] = repeats[body[0]].scope[-1]
    return repeats
