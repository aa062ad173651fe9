"""Exact repeats: the only text that can be shown, without a model, to add nothing."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise

from tersely.skills.checks.words import Strength, prohibits, strength
from tersely.skills.parse.inline import LIST_MARKER, plain, without_code
from tersely.skills.parse.links import links, slug
from tersely.skills.parse.scan import Block, Document, Item, Kind

# A rule that holds at all times, unlike an action such as "Run the tests", which a list may ask for twice.
_HOLDS_ALWAYS = re.compile(
    r"(?i)^\W*(?:prefer|keep|use|when(?:ever)?|before|after)\b"  # by its first word
    r"|\b(?:each|every)\b"
    r"|始终|务必|常に|항상"  # "always" in Chinese, Japanese and Korean
)
# A sentence that leans on the one before it.
_LEANS = re.compile(
    r"(?i)\W{0,8}(?:"
    # One of its first five words points back, as in "If it fails".
    r"(?:\S{1,80} ){0,4}(?:it|its|this|that|these|those|they|them|so|not|done|fails?|failure|success)\b(?<!do not)"
    # Or its first word carries on.
    r"|(?:then|next|finally|otherwise|else|but|however|or|and|except|exception|unless|only|again|afterwards?)\b"
    # The same in Chinese, Japanese and Korean.
    r"|如果|否则|否則|然后|然後|但|这|這|此|その|これ|それ|ただし|次に|그|단,)"
)
# A sentence whose meaning depends on where it stands.
_POINTS = re.compile(r"(?i)\b(?:above|below|following|previous|next|again)\b")
_WORD = re.compile(r"[A-Za-z]+|[^\W\d]")  # in other scripts, each character counts as one
_FEWEST_WORDS = 4  # "Press Enter" twice may mean twice


@dataclass(frozen=True)
class _Setting:
    """Blocks with the same setting hold under the same conditions."""

    titles: tuple[str, ...]
    lead_in: Block | None
    subject: Block | None  # the latest tag, break or statement that may have changed the subject


def find_repeats(document: Document, among: Container[Block] | None = None) -> dict[Block, Block]:
    """Map each block that can be removed to the earlier block that it repeats. `among` limits which may be removed."""
    repeats: dict[Block, Block] = {}
    first_seen: dict[tuple[_Setting, str], Block] = {}
    next_block = dict(pairwise(document.blocks))
    last_kept: Block | None = None
    for block, setting in _settings(document):
        if is_one_rule(block):
            rule = (setting, plain(block.text))
            original = first_seen.get(rule)
            may_be_removed = among is None or block in among
            is_adjacent = last_kept is original
            if original is None:
                first_seen[rule] = block
            elif may_be_removed and _adds_nothing(block, is_adjacent=is_adjacent, following=next_block.get(block)):
                repeats[block] = original
                continue
        last_kept = block
    return _with_emptied_headings(document, repeats)


def is_standing(block: Block) -> bool:
    """Return whether the block is a rule that holds wherever it stands in its list."""
    if block.ids:
        return True
    text = without_code(block.text)
    if _LEANS.match(text) or _POINTS.search(text):
        return False
    return prohibits(text) or strength(text) in (Strength.FIRM, Strength.ADVICE) or bool(_HOLDS_ALWAYS.search(text))


def _settings(document: Document) -> Iterator[tuple[Block, _Setting]]:
    """Yield each block, with the conditions under which it holds."""
    subject: Block | None = None
    for block in document.blocks:
        tags = [opener for opener in block.scope if opener.kind is Kind.TAG]
        innermost_tag = tags[-1] if tags else None
        yield block, _Setting(block.titles, block.parent, subject or innermost_tag)
        if block.kind is Kind.HEADING:
            subject = None
        elif _may_change_subject(block):
            subject = block


def _may_change_subject(block: Block) -> bool:
    """Return whether what follows the block may be about something else: after a statement, a tag, a break or code."""
    is_statement = block.kind is Kind.TEXT and not block.nested and not is_standing(block)
    return is_statement or block.kind in (Kind.TAG, Kind.BREAK, Kind.CODE)


def is_one_rule(block: Block) -> bool:
    """Return whether the block is a bullet or paragraph that could go without taking anything else with it."""
    is_bullet = block.item is Item.BULLET and bool(LIST_MARKER.fullmatch(block.prefix))
    is_paragraph = not block.nested and not block.prefix
    is_free = not (block.pinned or block.quoted or block.leads or "<!--" in block.text)
    return block.kind is Kind.TEXT and (is_bullet or is_paragraph) and is_free


def _adds_nothing(repeat: Block, *, is_adjacent: bool, following: Block | None) -> bool:
    """Return whether saying the block again means no more than saying it once. `is_adjacent` is to its original."""
    if not is_adjacent:
        return is_standing(repeat) and not leans_back(following)
    is_sentence = len(_WORD.findall(repeat.text)) >= _FEWEST_WORDS
    if repeat.item and (is_sentence or strength(repeat.text) is Strength.FIRM):
        return True
    return is_standing(repeat)


def leans_back(block: Block | None) -> bool:
    """Return whether the block needs the one before it to be understood. A playbook entry never does."""
    if block is None or block.kind is not Kind.TEXT or block.ids:
        return False
    return bool(_LEANS.match(block.text))


def _with_emptied_headings(document: Document, repeats: dict[Block, Block]) -> dict[Block, Block]:
    """Return the repeats, and each repeated heading that has nothing else under it.

    A section that a link names stays.
    """
    for heading in {block.scope[-1] for block in repeats if block.scope}:
        body = document.under(heading)
        if not all(block in repeats for block in body):
            continue
        numbered_anchor = slug(heading.text) + "-"  # the second "Rules" is #rules-1
        if any(link.anchor.startswith(numbered_anchor) for link in links(document.text)):
            repeats = {block: original for block, original in repeats.items() if block not in body}
        else:
            original = repeats[body[0]]
            repeats[heading] = original.scope[-1]
    return repeats
