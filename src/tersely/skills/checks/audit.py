"""Compare any two versions of a skill, without a model: what is provably lost, and what only a reader can judge."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tersely.skills.checks import compare, exact
from tersely.skills.checks.matching import match_units, place_of, text_and_place
from tersely.skills.checks.words import NOT, essential_words, overlap, words
from tersely.skills.parse.blocks import Block, Item, Kind
from tersely.skills.parse.contract import Contract, Unit

_CLOSE_OVERLAP = 0.5  # the share of common words at which a new sentence clearly stands for an old one
_RELATED_OVERLAP = 0.3  # the share at which it may bear on an old one
_SMALL_NUMBERS = ("0", "1", "2")  # a rewording may say "no", "a" or "both"
_STRIKING_MARKS = ("~~", "<!--")
_CODE_FORMATTING = re.compile(r"[\s\"';,()]")  # what a formatter may add to code, or remove
# A new sentence that may take back an old rule.
_MAY_CANCEL_RULE = re.compile(
    r"(?i)\b(?:above|below|these|this|those|it|them|rules?|ignore|skip|optional|except\w*|unless|instead|longer|only)\b"
    r"|[^\x00-\u024f\u2000-\u2bff]"  # or is in a script whose words we can't tell
)


class FindingKind(StrEnum):
    CHANGED = "changed"
    MISSING = "missing"
    MOVED = "moved"
    ORDER = "order"
    ADDED = "added"
    REWORDED = "reworded"  # the only kind that is no loss for certain


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    line: int  # in the old file; 0 for text that only the new one has
    text: str
    detail: str

    @property
    def is_loss(self) -> bool:
        return self.kind is not FindingKind.REWORDED


def audit(old: Contract, new: Contract) -> list[Finding]:
    """Return all that the new version may have lost or changed, in the order of the old one's lines."""
    return sorted(_Audit(old, new).findings(), key=lambda finding: finding.line)


class _Audit:
    """Judges each unit that the new version does not have word for word in its old place."""

    def __init__(self, old: Contract, new: Contract) -> None:
        """Match the units of the two versions, and index the differences for the checks."""
        self.old = old
        self.new = new
        self.new_text = exact.Text(new.document.text)
        self.matching = match_units(old, new)
        rewordings = set(self.matching.reworded.values())
        # The inserted and removed units that have no similar partner in the other version.
        self.added = [unit for unit in self.matching.inserted if unit not in rewordings]
        self.dropped = [unit for unit in self.matching.removed if unit not in self.matching.reworded]
        self.inserted_unformatted = set(map(_unformatted, self.matching.inserted))
        self.removed_blocks = {unit.block for unit in self.matching.removed}
        self.inserted_blocks = {unit.block for unit in self.matching.inserted}

    def findings(self) -> Iterator[Finding]:
        """Yield each finding: on ids, on units that went or moved, on their order, and on additions."""
        yield from self._lost_ids()
        yield from map(self._judge_removed, self.matching.removed)
        yield from filter(None, map(self._judge_moved, self.matching.moved))
        yield from self._out_of_order()
        yield from filter(None, map(self._judge_added, self.added))

    def _lost_ids(self) -> Iterator[Finding]:
        """Yield a finding for each playbook entry's id that the new version has nowhere."""
        kept: set[str] = set()
        for block in self.new.document.blocks:
            kept.update(block.ids)
        for block in self.old.document.blocks:
            for entry in block.ids:
                if entry not in kept and entry not in self.new_text.text:
                    yield Finding(FindingKind.CHANGED, block.line, block.text, f"the id {entry} is gone")

    def _judge_removed(self, unit: Unit) -> Finding:
        """Return the finding on a unit whose text the new version lacks. The first check that finds a loss decides."""
        rewording = self.matching.reworded.get(unit)
        finding = self._judge_exact_text(unit) or self._judge_meaning(unit, rewording)
        if not finding and not self.matching.is_rewrite:
            finding = self._judge_small_edit(unit, rewording)
        if finding:
            return finding
        detail = f"now: {rewording.text}" if rewording else "no text has its words"
        return _finding(FindingKind.REWORDED, unit, detail)

    def _judge_exact_text(self, unit: Unit) -> Finding | None:
        """Report a change to what must stay exact: code, front matter, pinned text, links or commands."""
        block = unit.block
        if block.kind in (Kind.CODE, Kind.FRONT_MATTER) and _unformatted(unit) in self.inserted_unformatted:
            return _finding(FindingKind.REWORDED, unit, "its spacing or punctuation differs")
        missing_literals = exact.missing_always(unit, self.new_text)
        must_stay_whole = block.kind is Kind.FRONT_MATTER or block.pinned
        if missing_literals or must_stay_whole:
            what = " ; ".join(missing_literals) or "all of it"
            return _finding(FindingKind.CHANGED, unit, f"must stay exactly: {what}")
        return None

    def _judge_meaning(self, unit: Unit, rewording: Unit | None) -> Finding | None:
        """Report a rewording that is struck out, or that contradicts the unit in nearly the same words."""
        if rewording is None:
            return None
        is_struck_out = any(mark in rewording.text and mark not in unit.text for mark in _STRIKING_MARKS)
        if is_struck_out and not self.matching.is_rewrite:
            is_close = overlap(unit.text, rewording.text) >= _CLOSE_OVERLAP
            return _finding(FindingKind.CHANGED, unit, "it is struck out or commented out") if is_close else None
        reversal = compare.reversal(unit.text, rewording.text)
        if not reversal:
            return None
        if self.matching.is_rewrite and not self._is_surely_its_rewording(unit, rewording):
            return None  # in a file that was written anew, two sentences may be similar by chance
        return _finding(FindingKind.CHANGED, unit, reversal)

    def _is_surely_its_rewording(self, unit: Unit, rewording: Unit) -> bool:
        """Return whether `rewording` is certainly the new form of `unit`: very similar, and closer to no other unit."""
        similarity = overlap(unit.text, rewording.text)
        either_is_prose = Kind.TEXT in (unit.block.kind, rewording.block.kind)
        if similarity < _CLOSE_OVERLAP or not either_is_prose:
            return False
        context = [*unit.block.context(), *rewording.block.context()]
        if NOT in words(" ".join(above.text for above in context)):  # under "Never:", a rule changes its form
            return False
        others = [other for other in self.old.units if other is not unit]
        return all(overlap(other.text, rewording.text) < similarity for other in others)

    def _judge_small_edit(self, unit: Unit, rewording: Unit | None) -> Finding | None:
        """Judge a removed unit in a file that is otherwise much the same, where missing text is really lost.

        `rewording` is the most similar new unit, or None if there is none.
        """
        if unit.block.kind is Kind.CODE:
            return _finding(FindingKind.MISSING, unit, "the code block is gone or altered")
        if rewording:
            return self._judge_words(unit, rewording)
        values = [value for value in exact.missing_values(unit, self.new_text) if value not in _SMALL_NUMBERS]
        if values:
            return _finding(FindingKind.MISSING, unit, " ; ".join(values))
        if self._may_be_covered_elsewhere(unit):
            return _finding(FindingKind.REWORDED, unit, "it may be covered by other text")
        return _finding(FindingKind.MISSING, unit, "nothing stands for it")

    def _judge_words(self, unit: Unit, rewording: Unit) -> Finding | None:
        """Report words that the rewording lost or gained, unless they only moved to or from other text."""
        may_have_gone_to = _words_around(rewording, self.added, counterpart=unit)
        dropped = compare.dropped_words(unit.text, rewording.text, may_have_gone_to)
        if dropped:
            return _finding(FindingKind.MISSING, unit, f'"{dropped}" is gone')
        lost_value = compare.lost_value(unit.text, rewording.text, may_have_gone_to)
        if lost_value:
            return _finding(FindingKind.MISSING, unit, lost_value)
        may_have_come_from = _words_around(unit, self.dropped, counterpart=rewording)
        added = compare.dropped_words(rewording.text, unit.text, may_have_come_from)
        if added:
            return _finding(FindingKind.ADDED, unit, f'"{added}" was added')
        if self._has_swapped_words_with_other(unit, rewording):
            return _finding(FindingKind.CHANGED, unit, "it has traded words with another sentence")
        return None

    def _has_swapped_words_with_other(self, unit: Unit, rewording: Unit) -> bool:
        """Return whether another sentence gained just the words that this one lost, and lost those that it gained."""
        lost = _words_only_in(unit, rewording)
        gained = _words_only_in(rewording, unit)
        if not lost or not gained:
            return False
        return any(
            _words_only_in(old, new) == gained and _words_only_in(new, old) == lost
            for old, new in self.matching.reworded.items()
        )

    def _may_be_covered_elsewhere(self, unit: Unit) -> bool:
        """Return whether other text may cover a dropped unit: an addition, a rewording with its words, or a copy."""
        if self.added:
            return True
        own_words = set(essential_words(unit.text))
        for old, new in self.matching.reworded.items():
            gained_words = _words_only_in(new, old)
            if own_words & gained_words:
                return True
        if unit.block.item is Item.STEP:  # the same step twice means doing it twice, so a copy doesn't cover it
            return False
        return any(text_and_place(other) == text_and_place(unit) for other in self.new.units)

    def _judge_moved(self, unit: Unit) -> Finding | None:
        """Report a unit that has kept its text, but stands under other headings or lead-ins now."""
        old_context_changed = any(above in self.removed_blocks for above in unit.block.context())
        if unit.block.kind is Kind.HEADING or old_context_changed:
            return None  # the finding on its heading or lead-in covers it
        new_block = self.matching.moved[unit].block
        # A newly written heading or lead-in may mean the same as the old one, so a reader must judge that.
        is_under_new_text = any(above in self.inserted_blocks for above in new_block.context())
        kind = FindingKind.REWORDED if self.matching.is_rewrite or is_under_new_text else FindingKind.MOVED
        place = " > ".join(place_of(new_block)) or "no heading"
        return _finding(kind, unit, f"now under {place}")

    def _out_of_order(self) -> Iterator[Finding]:
        """Yield a finding for each unit that now comes before the sibling that it followed.

        For a step, that is a loss.
        """
        in_place = self.matching.in_place
        last_sibling: dict[tuple[Block | None, ...], Unit] = {}
        for unit, new_unit in in_place.items():
            context = (unit.block.parent, *unit.block.scope)
            previous = last_sibling.get(context)
            last_sibling[context] = unit
            if previous and in_place[previous].number > new_unit.number:
                is_certain = unit.block.item is Item.STEP and not self.matching.is_rewrite
                kind = FindingKind.ORDER if is_certain else FindingKind.REWORDED
                yield _finding(kind, unit, f"it no longer follows line {previous.line}")

    def _judge_added(self, unit: Unit) -> Finding | None:
        """Report a new unit that may limit the old text, for a reader to judge. Return None for an unrelated one."""
        if self.matching.is_rewrite or unit.block.kind is Kind.HEADING:
            return None
        joins_old_text = any(other not in self.matching.inserted for other in self.new.of_block[unit.block])
        is_related = any(overlap(unit.text, old.text) >= _RELATED_OVERLAP for old in self.old.units)
        if joins_old_text or is_related or _MAY_CANCEL_RULE.search(unit.text):
            return Finding(FindingKind.REWORDED, 0, unit.text, "this is new, and may limit what was there")
        return None


def _finding(kind: FindingKind, unit: Unit, detail: str) -> Finding:
    return Finding(kind, unit.line, unit.text, detail)


def _unformatted(unit: Unit) -> str:
    """Return code without the spacing and punctuation that a formatter may change. Shell commands stay as typed."""
    return unit.text if exact.commands(unit) else _CODE_FORMATTING.sub("", unit.text)


def _words_only_in(unit: Unit, other: Unit) -> set[str]:
    """Return the words that `unit` has and `other` lacks."""
    return set(words(unit.text)) - set(words(other.text))


def _words_around(unit: Unit, unpaired: Iterable[Unit], *, counterpart: Unit) -> set[str]:
    """Return the words outside `unit` that may account for its differences from `counterpart` in the other version.

    They are the words of the `unpaired` units, and of the headings and lead-ins that only `unit` stands under.
    """
    texts = set(place_of(unit.block)) - set(place_of(counterpart.block))
    texts.update(other.text for other in unpaired)
    found: set[str] = set()
    for text in texts:
        found.update(words(text))
    return found
