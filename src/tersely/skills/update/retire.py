"""Replace or retire a rule that is named by its text or its entry id."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from tersely.skills.parse.edit import edited, rewritten
from tersely.skills.parse.inline import LIST_MARKER, plain, sentences
from tersely.skills.parse.scan import Block, Document, Kind
from tersely.skills.update.report import Action, Outcome
from tersely.support.errors import SkillError


@dataclass(frozen=True)
class _Match:
    """A rule, and the rest of the block in which it stands."""

    block: Block
    before: str
    rule: str  # with the white space after it
    after: str

    def replaced_by(self, new: str) -> str:
        """Return the block's text with `new` in place of the rule."""
        space_after = self.rule.removeprefix(self.rule.rstrip()) if new else ""
        return (self.before + new + space_after + self.after).strip()


@dataclass(frozen=True)
class ChangedRule:
    text: str  # of the whole skill
    outcome: Outcome


def change_rule(skill: Document, named: str, new: str | None) -> ChangedRule:
    """Return the skill with `new` in place of the rule, or for None without it. Nothing else changes."""
    match = _find(skill, named)
    block = match.block
    if block.pinned:
        raise SkillError(f"the rule on line {block.line} is pinned; edit the file to change it")
    new = _without_marker(new or "")
    remaining = match.replaced_by(new)
    text = edited(skill, {block: rewritten(block, remaining, block.ids)}) if remaining else _without(skill, block)
    scope = tuple(opener.text for opener in block.scope)
    return ChangedRule(text, Outcome(Action.REPLACE if new else Action.RETIRE, scope, match.rule.strip(), new))


def _without(skill: Document, block: Block) -> str:
    """Return the skill without the block.

    A list item takes its subitems along; a lead-in with rules under it is refused.
    """
    if block.leads and not block.item:
        raise SkillError(f"line {block.line} introduces other rules; retire those first, or edit the file")
    subitems = skill.under(block) if block.leads else []
    return edited(skill, dict.fromkeys([block, *subitems]))


def _find(skill: Document, named: str) -> _Match:
    """Return the one rule that has this entry id or text. Raises SkillError if there is none, or several."""
    blocks = [block for block in skill.blocks if block.kind in (Kind.TEXT, Kind.ROW)]
    matches = _find_by_id(blocks, named) or _find_by_text(blocks, named)
    if not matches:
        raise SkillError(f"the skill has no rule {named!r}; give an entry id, or one or more whole sentences")
    if len(matches) > 1:
        lines = ", ".join(str(match.block.line) for match in matches)
        raise SkillError(f"{named!r} stands on lines {lines}; quote more of the one that you mean, or edit the file")
    return matches[0]


def _find_by_id(blocks: list[Block], named: str) -> list[_Match]:
    """Return the blocks that have this entry id, which may be given without its brackets."""
    entry = f"[{named.strip().strip('[]')}]"
    found = [block for block in blocks if entry in block.ids]
    if found and len(found[0].ids) > 1:
        raise SkillError(f"{entry} shares line {found[0].line} with other entries; quote the rule instead")
    return [_Match(block, "", block.text, "") for block in found]


def _find_by_text(blocks: list[Block], named: str) -> list[_Match]:
    """Return each run of whole sentences that reads as `named`, whatever its case and emphasis."""
    wanted = _comparable(_without_marker(named))
    matches = []
    for block in blocks:
        if wanted and wanted in _comparable(block.text):
            matches += [run for run in _runs_of_sentences(block) if _comparable(run.rule) == wanted]
    return matches


def _runs_of_sentences(block: Block) -> Iterator[_Match]:
    """Yield each way to take one or more sentences in a row from the block."""
    pieces = sentences(block.text)
    for start, end in combinations(range(len(pieces) + 1), 2):
        yield _Match(block, "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:]))


def _comparable(text: str) -> str:
    return plain(text).casefold()


def _without_marker(text: str) -> str:
    """Return the text without a bullet or step number at its start."""
    marker = LIST_MARKER.match(text)
    return (text[marker.end() :] if marker else text).strip()
