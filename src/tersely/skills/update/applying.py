"""Apply one update to a skill's text and its sidecar, in memory."""

from __future__ import annotations

import hashlib
from pathlib import Path

from tersely.skills.checks.kept import repeats_within_sections
from tersely.skills.checks.pairs import find_conflicts
from tersely.skills.files import check_text, normalise, with_line_endings_of
from tersely.skills.parse.blocks import Block, Document
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.scan import scan
from tersely.skills.report import Note
from tersely.skills.update import integrate
from tersely.skills.update.patching import Placed, insert_patch
from tersely.skills.update.report import Action, Outcome, Updated, UpdateReport
from tersely.skills.update.request import Request, validate_patch
from tersely.skills.update.retire import change_rule
from tersely.skills.update.sidecar import Edits, Sidecar, content_blocks
from tersely.support.errors import ModelError
from tersely.support.tokens import count

# A model's repack costs money and changes every line, so the skill must have grown by this share and this many tokens.
_GROWTH_SHARE = 0.5
_GROWTH_TOKENS = 1000
_REMEMBERED_PATCHES = 1000


class Update:
    """One update, in memory. Afterwards `sidecar` describes the new text."""

    def __init__(self, source: str, folder: Path, request: Request) -> None:
        """Prepare to update the text `source`. `folder` holds its sidecar, if it has one."""
        self.source = source
        self.request = request
        self.skill = scan(normalise(source))
        stored = Sidecar.load(folder, self.skill)
        self.sidecar = stored or Sidecar(blocks=[], packed=count(source)).updated_for(self.skill)
        self.report = UpdateReport(created=stored is None)

    def run(self) -> Updated:
        """Replace and retire the named rules, insert the patch, and compress what the patch or a person added."""
        requested_changes = self._change_rules()
        edits = self._record_manual_edits()
        self.report.units += requested_changes + _outcomes_of_rewording(edits.changed, requested_changes)
        placed = self._place_patch()

        # Inserting the patch made a new document, so look up the blocks that a person edited in that one.
        added_by_hand = [placed.kept[block] for block in edits.added]
        changed_by_hand = [placed.kept[block] for block in edits.changed]
        added = {*placed.added, *added_by_hand}
        new_rules = [block for block in content_blocks(placed.document.blocks) if block in added]

        result = self._compress(placed.document, new_rules, added)
        text = self._text_to_write(result.text)
        self.sidecar = self.sidecar.updated_for(scan(result.text))

        self.report.notes = placed.conflicts + _notes_involving(new_rules + changed_by_hand, result)
        self.report.units += result.outcomes
        self.report.review = result.review
        self.report.before += count(placed.document.text)
        self.report.after = count(text)
        return Updated(text, self.report, self.source)

    def _change_rules(self) -> list[Outcome]:
        """Replace or retire each rule that the request names, and return the report's entry for each."""
        outcomes = []
        for rule_text_or_id, new_text in self.request.changes.items():
            texts_before = {block.text for block in self.skill.blocks}
            changed = change_rule(self.skill, rule_text_or_id, validate_patch(new_text))
            self.skill = scan(changed.text)
            outcomes.append(changed.outcome)
            # The user typed the new wording, so record it as known and never to be reworded.
            typed = [block.text for block in content_blocks(self.skill.blocks) if block.text not in texts_before]
            self.sidecar.blocks += typed
            self.sidecar.typed += typed
        return outcomes

    def _record_manual_edits(self) -> Edits:
        """Find what a person did to the file since the last update, note it in the sidecar, and return those edits."""
        edits = self.sidecar.find_edits(self.skill)
        if edits.has_removals:
            # The removed text may have come from a patch. Forget which patches were applied, so any can be sent again.
            self.sidecar.applied = []
        # Compression never rewords a text that is listed in `typed`, so the person's own wording stays.
        self.sidecar.typed += [block.text for block in edits.changed]
        return edits

    def _place_patch(self) -> Placed:
        """Put the patch into the skill, unless it was applied before. Report the rules that were there already."""
        patch = scan(self.request.patch)
        digest = _digest_of(patch)
        was_applied = digest in self.sidecar.applied
        if was_applied or not patch.blocks:
            unchanged = {block: block for block in self.skill.blocks}
            placed = Placed(self.skill, added=[], kept=unchanged, already_there=patch.blocks)
        else:
            placed = insert_patch(self.skill, patch)
            self.sidecar.applied = [*self.sidecar.applied, digest][-_REMEMBERED_PATCHES:]
        self._report_absorbed(placed.already_there)
        return placed

    def _report_absorbed(self, blocks: list[Block]) -> None:
        """Report the rules of the patch that the skill had already, and count what adding them would have cost."""
        for block in content_blocks(blocks):
            if not block.has_children:  # a lead-in is no rule
                self.report.units.append(Outcome.of(Action.ABSORB, block))
                self.report.before += count(block.text + "\n")

    def _compress(self, document: Document, new: list[Block], added: set[Block]) -> integrate.Integrated:
        """Compress the whole skill if that is due, or else merge its new rules with similar ones.

        `new` holds the added rules, and `added` also their headings. If the model fails, only exact repeats are
        removed.
        """
        panel = self.request.panel
        self.report.repacked = self._reason_to_repack(document, new)
        offline = integrate.absorb_repeats(document, new, added)
        has_new_rules = any(outcome.action is Action.EXTEND for outcome in offline.outcomes)
        try:
            if self.report.repacked:
                return self._repack(document, new)
            if panel and has_new_rules:
                return integrate.merge_with_neighbours(document, new, self.sidecar.typed, panel)
        except ModelError as error:
            self.report.faults.append(str(error))
            self.report.repacked = ""
        finally:
            self.report.calls = panel.calls if panel else 0
        return offline

    def _reason_to_repack(self, document: Document, new: list[Block]) -> str:
        """Return why the whole skill is to be compressed now; empty if it is not."""
        if self.request.repack:
            return "asked for"
        growth = count(document.text) - self.sidecar.packed
        is_due = growth >= max(_GROWTH_TOKENS, _GROWTH_SHARE * self.sidecar.packed)
        if is_due and new and self.request.panel:
            return f"it grew by {growth:,} tokens"
        return ""

    def _repack(self, document: Document, new: list[Block]) -> integrate.Integrated:
        """Compress the whole skill, and note the size from which its growth is counted."""
        panel = self.request.panel
        result = integrate.repack(document, new, self.sidecar.typed, panel)
        size = count(result.text)
        # A repack without a model must not put off the next one with a model.
        self.sidecar.packed = size if panel else min(self.sidecar.packed, size)
        return result

    def _text_to_write(self, text: str) -> str:
        """Return the new text with the file's own line endings. If only blank lines changed, return the old text."""
        if _filled_lines(text) == _filled_lines(normalise(self.source)):
            return self.source
        text = with_line_endings_of(self.source, text)
        check_text(text, "the updated skill")
        return text


def _filled_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _digest_of(patch: Document) -> str:
    """Return the short hash by which the sidecar remembers a patch."""
    return hashlib.sha256(patch.text.strip().encode()).hexdigest()[:16]


def _outcomes_of_rewording(reworded: list[Block], requested_changes: list[Outcome]) -> list[Outcome]:
    """Return a "keep" entry for the report for each block that a person reworded.

    A block is left out if one of `requested_changes`, the rules replaced or retired on request, reports it already.
    """
    new_texts = {change.result for change in requested_changes if change.result}  # a retired rule has none
    outcomes = []
    for block in reworded:
        # A replaced rule may be just one sentence of its block, so look for the new text inside the block.
        is_reported = any(new_text in block.text for new_text in new_texts)
        if not is_reported:
            outcomes.append(Outcome.of(Action.KEEP, block))
    return outcomes


def _notes_involving(blocks: list[Block], result: integrate.Integrated) -> list[Note]:
    """Return the result's conflicts and remaining repeats that involve any of these blocks.

    If a model has reported conflicts, those are used and no others are looked for.
    """
    if not blocks:
        return result.conflicts
    text_of_blocks = "\n".join(block.text for block in blocks)

    def quotes_a_block(note: Note) -> bool:
        return note.first.text in text_of_blocks or note.second.text in text_of_blocks

    contract = Contract(result.text)
    conflicts = result.conflicts or find_conflicts({"": contract}, is_wanted=quotes_a_block)
    return conflicts + list(filter(quotes_a_block, repeats_within_sections(contract)))
