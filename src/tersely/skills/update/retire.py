"""Replace or retire a rule that is named by its text or its entry id."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from tersely.skills.parse.blocks import Block, Document, Kind
from tersely.skills.parse.edit import edited, lacks_only, rewritten
from tersely.skills.parse.inline import LIST_MARKER, plain, sentences
from tersely.skills.update.report import Action, Outcome
from tersely.support.errors import SkillError


@dataclass(frozen=True)
class _RuleInBlock:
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


def change_rule(skill: Document, text_or_id: str, new: str | None) -> ChangedRule:
    """Replace the rule that has this text or entry id with `new`, or remove it if `new` is None or empty."""
    match = _find_rule(skill, text_or_id)
    block = match.block
    _refuse_pinned([block])
    new = _without_list_marker(new or "")
    remaining = match.replaced_by(new)
    if remaining:
        new_source = rewritten(block, remaining, block.ids)
        text = edited(skill, {block: new_source})
    else:
        text = _remove_block(skill, block)
    action = Action.REPLACE if new else Action.RETIRE
    scope = tuple(opener.text for opener in block.scope)
    return ChangedRule(text, Outcome(action, scope, text=match.rule.strip(), result=new))


def _remove_block(skill: Document, block: Block) -> str:
    """Return the skill without the block.

    A list item takes its subitems along; a lead-in with rules under it is refused.
    """
    if block.has_children and not block.item:
        raise SkillError(f"line {block.line} introduces other rules; retire those first, or edit the file")
    subitems = skill.under(block) if block.has_children else []
    _refuse_pinned(subitems)
    removed = dict.fromkeys([block, *subitems], None)
    # A blank line keeps step 2 out of the paragraph above it. A horizontal rule ends a lead-in that is left empty.
    for stand_in in (None, "", "---", "\n---"):
        text = edited(skill, {**removed, block: stand_in})
        if lacks_only(removed, skill, text):
            return text
    raise SkillError(f"without line {block.line}, the rules around it would read differently; edit the file")


def _refuse_pinned(blocks: list[Block]) -> None:
    """Raise SkillError if any of the blocks is pinned."""
    for block in blocks:
        if block.pinned:
            raise SkillError(f"the rule on line {block.line} is pinned; edit the file to change it")


def _find_rule(skill: Document, text_or_id: str) -> _RuleInBlock:
    """Return the one rule that has this entry id or text. Raises SkillError if there is none, or several."""
    blocks = [block for block in skill.blocks if block.kind in (Kind.TEXT, Kind.ROW)]
    matches = _find_by_id(blocks, text_or_id) or _find_by_text(blocks, text_or_id)
    if not matches:
        raise SkillError(f"the skill has no rule {text_or_id!r}; give an entry id, or one or more whole sentences")
    if len(matches) > 1:
        lines = ", ".join(str(match.block.line) for match in matches)
        raise SkillError(
            f"{text_or_id!r} stands on lines {lines}; quote more of the one that you mean, or edit the file"
        )
    return matches[0]


def _find_by_id(blocks: list[Block], text_or_id: str) -> list[_RuleInBlock]:
    """Return the blocks that have this entry id, which may be given without its brackets."""
    entry = f"[{text_or_id.strip().strip('[]')}]"
    found = [block for block in blocks if entry in block.ids]
    if found and len(found[0].ids) > 1:
        raise SkillError(f"{entry} shares line {found[0].line} with other entries; quote the rule instead")
    return [_RuleInBlock(block, before="", rule=block.text, after="") for block in found]


def _find_by_text(blocks: list[Block], text_or_id: str) -> list[_RuleInBlock]:
    """Return each run of whole sentences that reads as `text_or_id`, whatever its case and emphasis."""
    wanted = _comparable(_without_list_marker(text_or_id))
    matches = []
    for block in blocks:
        if wanted and wanted in _comparable(block.text):
            matches += [run for run in _runs_of_sentences(block) if _comparable(run.rule) == wanted]
    return matches


def _runs_of_sentences(block: Block) -> Iterator[_RuleInBlock]:
    """Yield each way to take one or more sentences in a row from the block."""
    pieces = sentences(block.text)
    for start, end in combinations(range(len(pieces) + 1), 2):
        before = "".join(pieces[:start])
        rule = "".join(pieces[start:end])
        after = "".join(pieces[end:])
        yield _RuleInBlock(block, before, rule, after)


def _comparable(text: str) -> str:
    return plain(text).casefold()


def _without_list_marker(text: str) -> str:
    """Return the text without a bullet or step number at its start."""
    marker = LIST_MARKER.match(text)
    return (text[marker.end() :] if marker else text).strip()
