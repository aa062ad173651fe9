"""Which headings and paragraphs limit the rules that follow them. In doubt, one does."""

from __future__ import annotations

import re
from dataclasses import replace

from tersely.skills.contract import Words, holds, key, row_text
from tersely.skills.local import is_condition, is_neutral
from tersely.skills.scan import Block
from tersely.skills.scopes import is_portable

_POINTS_ON = re.compile(
    r"(?i)\b(?:the following|what follows|below|from here|the rest of this|this section|now for)\b"
    r"|\b(?:these|they)(?: \w+)? (?:only )?(?:apply|hold|are (?:only|for))\b|以下|下列|다음|아래"
)
_INTRODUCES = re.compile(r"(?i)this (?:skill|file|document|guide|project|repo\w*) |you are an? ")
_POINTS = re.compile(r"(?i)\b(?:these|those|such|here)\b")
_LIMITS = re.compile(
    r"(?i)^\W*(?:for|in|with|before|after|during)\b|\b(?:only|appl(?:y|ies)|if|when|unless|on|no|banned|\w+n['’]t)\b"
)


def turns_meaning(title: str) -> bool:
    """Whether a line under this title is shown as wrong, or as one choice among others."""
    return not is_portable(Block("text", 0, 0, "Always", scope=(title,)))


def names_a_case(text: str) -> bool:
    return holds(_LIMITS, text) or turns_meaning(text)


def is_paragraph(block: Block) -> bool:
    return block.kind == "text" and not block.prefix and not block.ids


def sets_scope(block: Block) -> bool:
    """Whether a sentence speaks of all that follows it, as `The rules below are for Windows.` does."""
    sentence = is_paragraph(block) and not block.text.rstrip("*_ ").endswith((":", "："))
    return sentence and holds(_POINTS_ON, block.text) and not is_neutral(block.text)


def may_govern(lead: Block) -> bool:
    """Any paragraph may limit the list under it, colon or not, unless it only says what the skill is."""
    introduction = _INTRODUCES.match(lead.text) and not (holds(_POINTS, lead.text) or names_a_case(lead.text))
    return is_condition(lead) or sets_scope(lead) or not (introduction or is_neutral(lead.text))


def conditions(block: Block) -> tuple[Words, ...]:
    return tuple(key(row_text(lead)) for lead in block.ancestors() if block.kind == "code" or may_govern(lead))


def reading(block: Block) -> tuple[tuple[str, ...], str, str, tuple[Words, ...]]:
    """A block with all that governs it, scope first."""
    return block.scope, block.kind, block.text.rstrip(), conditions(block) if block.kind != "code" else ()


def holds_anywhere(block: Block) -> bool:
    """Whether a rule means the same under another heading."""
    return not conditions(block) and is_portable(replace(block, parent=None))
