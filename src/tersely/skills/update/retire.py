"""Replace or retire a rule that is named by its text or its entry id."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.skills.parse.edit import edited, rewritten
from tersely.skills.parse.inline import ENTRY_ID, LIST_MARKER, plain, sentences
from tersely.skills.parse.scan import Block, Document, Kind
from tersely.skills.update.report import Action, Outcome
from tersely.support.errors import SkillError


@dataclass(frozen=True)
class _Match:
    block: Block
    before: str  # the block's sentences before the rule
    rule: str
    after: str


def change_rule(skill: Document, named: str, new: str | None) -> tuple[str, Outcome]:
    """The skill with `new` in place of the rule, or for None without it. Nothing else changes."""
    match = _find(skill, named)
    block = match.block
    if block.pinned:
        raise SkillError(f"the rule on line {block.line} is pinned; edit the file to change it")
    new = _without_marker(new or "")
    spacing = match.rule[len(match.rule.rstrip()) :] if new else ""
    text = (match.before + new + spacing + match.after).strip()
    edits: dict[Block, str | None] = {block: rewritten(block, text, block.ids) if text else None}
    if not text and block.leads:
        if not block.item:
            raise SkillError(f"line {block.line} introduces other rules; retire those first, or edit the file")
        edits |= dict.fromkeys(skill.under(block))
    scope = tuple(opener.text for opener in block.scope)
    return edited(skill, edits), Outcome(Action.REPLACE if new else Action.RETIRE, scope, match.rule.strip(), new)


def _find(skill: Document, named: str) -> _Match:
    blocks = [block for block in skill.blocks if block.kind in (Kind.TEXT, Kind.ROW)]
    entry = f"[{named.strip().strip('[]')}]"
    if re.fullmatch(ENTRY_ID, entry) and any(entry in block.ids for block in blocks):
        matches = [_Match(block, "", block.text, "") for block in blocks if entry in block.ids]
        if len(matches[0].block.ids) > 1:
            raise SkillError(f"{entry} shares line {matches[0].block.line} with other entries; quote the rule instead")
    else:
        wanted = plain(_without_marker(named)).casefold()
        matches = [match for block in blocks for match in _matches(block, wanted)]
    if not matches:
        raise SkillError(f"the skill has no rule {named!r}; give an entry id, or one or more whole sentences")
    if len(matches) > 1:
        lines = ", ".join(str(match.block.line) for match in matches)
        raise SkillError(f"{named!r} stands on lines {lines}; quote more of the one that you mean, or edit the file")
    return matches[0]


def _matches(block: Block, wanted: str) -> list[_Match]:
    """Each run of the block's sentences that reads as `wanted`."""
    if not wanted or wanted not in plain(block.text).casefold():
        return []
    pieces = sentences(block.text)
    return [
        _Match(block, "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:]))
        for start in range(len(pieces))
        for end in range(start + 1, len(pieces) + 1)
        if plain("".join(pieces[start:end])).casefold() == wanted
    ]


def _without_marker(text: str) -> str:
    marker = LIST_MARKER.match(text)
    return text[marker.end() if marker else 0 :].strip()
