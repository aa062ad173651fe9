"""Exact repeats: the only text that can be shown, without a model, to add nothing."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise

from tersely.skills.checks.words import Strength, prohibits, strength
from tersely.skills.parse.blocks import Block, Document, Item, Kind
from tersely.skills.parse.inline import LIST_MARKER, plain, without_code
from tersely.skills.parse.links import links, slug

# A rule that holds at all times, unlike an action such as "Run the tests", which a list may ask for twice.
_HOLDS_ALWAYS = re.compile(
    r"(?i)^\W*(?:prefer|keep|use|when(?:ever)?|before|after)\b"  # by its first word
    r"|\b(?:each|every)\b"
    r"|始终|务必|常に|항상"  # "always" in Chinese, Japanese and Korean
)
# A sentence that needs the one before it to be understood.
_REFERS_TO_PREVIOUS = re.compile(
    r"(?i)\W{0,8}(?:"
    # One of its first five words points back, as in "If it fails".
    r"(?:\S{1,80} ){0,4}(?:it|its|this|that|these|those|they|them|so|not|done|fails?|failure|success)\b(?<!do not)"
    # Or its first word carries on.
    r"|(?:then|next|finally|otherwise|else|but|however|or|and|except|exception|unless|only|again|afterwards?)\b"
    # The same in Chinese, Japanese and Korean.
    r"|如果|否则|否則|然后|然後|但|这|這|此|その|これ|それ|ただし|次に|그|단,)"
)
# A sentence whose meaning depends on where it stands.
_DEPENDS_ON_POSITION = re.compile(r"(?i)\b(?:above|below|following|previous|next|again)\b")
_WORD = re.compile(r"[A-Za-z]+|[^\W\d]")  # in other scripts, each character counts as one
_FEWEST_WORDS = 4  # "Press Enter" twice may mean twice


@dataclass(frozen=True)
class _Context:
    """What a block stands under. Blocks with the same context hold under the same conditions."""

    titles: tuple[str, ...]
    lead_in: Block | None
    subject: Block | None  # the latest tag, break or statement that may have changed the subject


def find_repeats(document: Document, among: Container[Block] | None = None) -> dict[Block, Block]:
    """Map each block that can be removed to the earlier block that it repeats.

    If `among` is given, only the blocks in it may be removed.
    """
    repeats: dict[Block, Block] = {}
    originals = _earlier_copies(document)
    next_block = dict(pairwise(document.blocks))
    last_kept: Block | None = None
    for block in document.blocks:
        original = originals.get(block)
        may_go = among is None or block in among
        following = next_block.get(block)
        if original and may_go and _is_redundant(block, follows_original=last_kept is original, following=following):
            repeats[block] = original
        else:
            last_kept = block
    return _with_emptied_headings(document, repeats)


def _earlier_copies(document: Document) -> dict[Block, Block]:
    """Map each removable block that repeats an earlier one, in the same context, to the first of those."""
    first_seen: dict[tuple[_Context, str], Block] = {}
    originals = {}
    for block, context in _blocks_with_context(document):
        if is_removable_alone(block):
            first = first_seen.setdefault((context, plain(block.text)), block)
            if first is not block:
                originals[block] = first
    return originals


def is_standing_rule(block: Block) -> bool:
    """Return whether the block is a rule that always holds ("Never push"), and not an action ("Run the tests")."""
    if block.ids:  # a playbook entry
        return True
    text = without_code(block.text)
    if _REFERS_TO_PREVIOUS.match(text) or _DEPENDS_ON_POSITION.search(text):
        return False
    return prohibits(text) or strength(text) in (Strength.FIRM, Strength.ADVICE) or bool(_HOLDS_ALWAYS.search(text))


def _blocks_with_context(document: Document) -> Iterator[tuple[Block, _Context]]:
    """Yield each block, with the conditions under which it holds."""
    subject: Block | None = None
    for block in document.blocks:
        tags = [opener for opener in block.scope if opener.kind is Kind.TAG]
        innermost_tag = tags[-1] if tags else None
        yield block, _Context(block.titles, block.parent, subject or innermost_tag)
        if block.kind is Kind.HEADING:
            subject = None
        elif _may_change_subject(block):
            subject = block


def _may_change_subject(block: Block) -> bool:
    """Return whether what follows the block may be about something else: after a statement, a tag, a break or code."""
    is_statement = block.kind is Kind.TEXT and not block.nested and not is_standing_rule(block)
    return is_statement or block.kind in (Kind.TAG, Kind.BREAK, Kind.CODE)


def is_removable_alone(block: Block) -> bool:
    """Return whether the block is a bullet or paragraph that can be removed without affecting other text."""
    is_bullet = block.item is Item.BULLET and bool(LIST_MARKER.fullmatch(block.prefix))
    is_paragraph = not block.nested and not block.prefix
    must_stay = block.pinned or block.quoted or block.has_children or "<!--" in block.text
    return block.kind is Kind.TEXT and (is_bullet or is_paragraph) and not must_stay


def _is_redundant(repeat: Block, *, follows_original: bool, following: Block | None) -> bool:
    """Return whether a repeated block can be removed without changing the meaning.

    `follows_original` says that it comes directly after the block that it repeats. `following` is the next block.
    """
    if not follows_original:
        return is_standing_rule(repeat) and not refers_to_previous(following)
    is_full_sentence = len(_WORD.findall(repeat.text)) >= _FEWEST_WORDS
    is_firm_rule = strength(repeat.text) is Strength.FIRM
    if repeat.item and (is_full_sentence or is_firm_rule):
        return True
    return is_standing_rule(repeat)


def refers_to_previous(block: Block | None) -> bool:
    """Return whether the block needs the one before it to be understood. A playbook entry never does."""
    if block is None or block.kind is not Kind.TEXT or block.ids:
        return False
    return bool(_REFERS_TO_PREVIOUS.match(block.text))


def _with_emptied_headings(document: Document, repeats: dict[Block, Block]) -> dict[Block, Block]:
    """Return `repeats`, extended by each heading whose section consists only of repeats.

    If a link points to such a section, the section stays whole: its blocks are taken out of the result instead.
    """
    repeats = dict(repeats)
    nearest_headings = {block.scope[-1] for block in repeats if block.scope}
    for heading in nearest_headings:
        body = document.under(heading)
        if not all(block in repeats for block in body):
            continue
        numbered_anchor = slug(heading.text) + "-"  # the second "Rules" is #rules-1
        is_linked = any(link.anchor.startswith(numbered_anchor) for link in links(document.text))
        if is_linked:
            for block in body:
                del repeats[block]
        else:
            original = repeats[body[0]]
            repeats[heading] = original.scope[-1]
    return repeats
