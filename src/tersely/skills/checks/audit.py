"""Compare any two versions of a skill, without a model: what is provably lost, and what only a reader can judge."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tersely.skills.checks import compare, exact
from tersely.skills.checks.matching import match_units, place_of, text_and_place
from tersely.skills.checks.words import NOT, essential_words, overlap, words
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.scan import Block, Item, Kind

_CLOSE = 0.5  # the share of common words at which a new sentence clearly stands for an old one
_RELATED = 0.3  # the share at which it may bear on an old one
_SMALL_NUMBERS = ("0", "1", "2")  # a rewording may say "no", "a" or "both"
_STRIKING_MARKS = ("~~", "<!--")
_CODE_FORMATTING = re.compile(r"[\s\"';,()]")  # what a formatter may add to code, or remove
# A new sentence that may take back an old rule.
_TAKES_BACK = re.compile(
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
        self.old = old
        self.new = new
        self.new_text = exact.Text(new.document.text)
        self.units = match_units(old, new)
        rewordings = set(self.units.reworded.values())
        self.added = [unit for unit in self.units.fresh if unit not in rewordings]  # like no unit that is gone
        self.dropped = [unit for unit in self.units.gone if unit not in self.units.reworded]  # like no fresh unit
        self.fresh_unformatted = set(map(_unformatted, self.units.fresh))
        self.gone_blocks = {unit.block for unit in self.units.gone}
        self.fresh_blocks = {unit.block for unit in self.units.fresh}

    def findings(self) -> Iterator[Finding]:
        """Yield each finding: on ids, on units that went or moved, on their order, and on additions."""
        yield from self._lost_ids()
        yield from map(self._judge_gone, self.units.gone)
        yield from filter(None, map(self._judge_moved, self.units.moved))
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

    def _judge_gone(self, unit: Unit) -> Finding:
        """Return the finding on a unit whose text the new version lacks. The first check that finds a loss decides."""
        rewording = self.units.reworded.get(unit)
        finding = self._judge_exact_text(unit) or self._judge_meaning(unit, rewording)
        if not finding and not self.units.is_rewrite:
            finding = self._judge_small_edit(unit, rewording)
        now = f"now: {rewording.text}" if rewording else "no text has its words"
        return finding or _finding(FindingKind.REWORDED, unit, now)

    def _judge_exact_text(self, unit: Unit) -> Finding | None:
        """Report a change to what must stay exact: code, front matter, pinned text, links or commands."""
        block = unit.block
        if block.kind in (Kind.CODE, Kind.FRONT_MATTER) and _unformatted(unit) in self.fresh_unformatted:
            return _finding(FindingKind.REWORDED, unit, "its spacing or punctuation differs")
        literals = exact.missing_always(unit, self.new_text)
        if literals or block.kind is Kind.FRONT_MATTER or block.pinned:
            return _finding(FindingKind.CHANGED, unit, f"must stay exactly: {' ; '.join(literals) or 'all of it'}")
        return None

    def _judge_meaning(self, unit: Unit, rewording: Unit | None) -> Finding | None:
        """Report a rewording that is struck out, or that contradicts the unit in nearly the same words."""
        if rewording is None:
            return None
        is_struck_out = any(mark in rewording.text and mark not in unit.text for mark in _STRIKING_MARKS)
        if is_struck_out and not self.units.is_rewrite:
            is_close = overlap(unit.text, rewording.text) >= _CLOSE
            return _finding(FindingKind.CHANGED, unit, "it is struck out or commented out") if is_close else None
        reversal = compare.reversal(unit.text, rewording.text)
        if reversal and (not self.units.is_rewrite or self._surely_stands_for(unit, rewording)):
            return _finding(FindingKind.CHANGED, unit, reversal)
        return None

    def _surely_stands_for(self, unit: Unit, rewording: Unit) -> bool:
        """Return whether a sentence of a rewrite is certainly the unit's new form, and not like it by chance."""
        likeness = overlap(unit.text, rewording.text)
        if likeness < _CLOSE or Kind.TEXT not in (unit.block.kind, rewording.block.kind):
            return False
        context = [*unit.block.context(), *rewording.block.context()]
        if NOT in words(" ".join(above.text for above in context)):  # under "Never:", a rule changes its form
            return False
        others = [other for other in self.old.units if other is not unit]
        return all(overlap(other.text, rewording.text) < likeness for other in others)

    def _judge_small_edit(self, unit: Unit, rewording: Unit | None) -> Finding | None:
        """Report a loss that can be shown only because the rest of the file is much the same."""
        if unit.block.kind is Kind.CODE:
            return _finding(FindingKind.MISSING, unit, "the code block is gone or altered")
        if rewording:
            return self._judge_words(unit, rewording)
        values = [value for value in exact.missing_values(unit, self.new_text) if value not in _SMALL_NUMBERS]
        if values:
            return _finding(FindingKind.MISSING, unit, " ; ".join(values))
        if self._may_be_elsewhere(unit):
            return _finding(FindingKind.REWORDED, unit, "it may be covered by other text")
        return _finding(FindingKind.MISSING, unit, "nothing stands for it")

    def _judge_words(self, unit: Unit, rewording: Unit) -> Finding | None:
        """Report words that the rewording lost or gained, unless they only moved to or from other text."""
        may_have_gone_to = _words_around(rewording, self.added, unlike=unit)
        dropped = compare.dropped_words(unit.text, rewording.text, may_have_gone_to)
        if dropped:
            return _finding(FindingKind.MISSING, unit, f'"{dropped}" is gone')
        lost_value = compare.lost_value(unit.text, rewording.text, may_have_gone_to)
        if lost_value:
            return _finding(FindingKind.MISSING, unit, lost_value)
        may_have_come_from = _words_around(unit, self.dropped, unlike=rewording)
        added = compare.dropped_words(rewording.text, unit.text, may_have_come_from)
        if added:
            return _finding(FindingKind.ADDED, unit, f'"{added}" was added')
        if self._has_traded_words(unit, rewording):
            return _finding(FindingKind.CHANGED, unit, "it has traded words with another sentence")
        return None

    def _has_traded_words(self, unit: Unit, rewording: Unit) -> bool:
        """Return whether another sentence gained just the words that this one lost, and lost those that it gained."""
        lost = _words_only_in(unit, rewording)
        gained = _words_only_in(rewording, unit)
        if not lost or not gained:
            return False
        return any(
            _words_only_in(old, new) == gained and _words_only_in(new, old) == lost
            for old, new in self.units.reworded.items()
        )

    def _may_be_elsewhere(self, unit: Unit) -> bool:
        """Return whether other text may cover the unit: an addition, a rewording that gained its words, or its twin."""
        if self.added:
            return True
        own_words = set(essential_words(unit.text))
        if any(own_words & _words_only_in(new, old) for old, new in self.units.reworded.items()):
            return True
        is_step = unit.block.item is Item.STEP  # the same step twice means doing it twice
        return not is_step and text_and_place(unit) in map(text_and_place, self.new.units)

    def _judge_moved(self, unit: Unit) -> Finding | None:
        """Report a unit that stands under other headings or lead-ins now."""
        if unit.block.kind is Kind.HEADING or not self.gone_blocks.isdisjoint(unit.block.context()):
            return None  # the finding on its heading or lead-in covers it
        now = self.units.moved[unit].block
        is_certain = not self.units.is_rewrite and self.fresh_blocks.isdisjoint(now.context())
        kind = FindingKind.MOVED if is_certain else FindingKind.REWORDED
        place = " > ".join(place_of(now)) or "no heading"
        return _finding(kind, unit, f"now under {place}")

    def _out_of_order(self) -> Iterator[Finding]:
        """Yield a finding for each unit that now comes before the sibling that it followed.

        For a step, that is a loss.
        """
        in_place = self.units.in_place
        latest_under: dict[tuple[Block | None, ...], Unit] = {}
        for unit, now in in_place.items():
            above = (unit.block.parent, *unit.block.scope)
            previous = latest_under.get(above)
            latest_under[above] = unit
            if previous and in_place[previous].number > now.number:
                is_certain = unit.block.item is Item.STEP and not self.units.is_rewrite
                kind = FindingKind.ORDER if is_certain else FindingKind.REWORDED
                yield _finding(kind, unit, f"it no longer follows line {previous.line}")

    def _judge_added(self, unit: Unit) -> Finding | None:
        """Report a new unit, unless it stands by itself and has no bearing on the old text."""
        if self.units.is_rewrite or unit.block.kind is Kind.HEADING:
            return None
        joins_old_text = any(other not in self.units.fresh for other in self.new.of_block[unit.block])
        is_related = any(overlap(unit.text, old.text) >= _RELATED for old in self.old.units)
        if joins_old_text or is_related or _TAKES_BACK.search(unit.text):
            return Finding(FindingKind.REWORDED, 0, unit.text, "this is new, and may limit what was there")
        return None


def _finding(kind: FindingKind, unit: Unit, detail: str) -> Finding:
    return Finding(kind, unit.line, unit.text, detail)


def _unformatted(unit: Unit) -> str:
    """Return code less what a formatter may add or remove.

    Commands stay as they are, since there a line break counts.
    """
    return unit.text if exact.commands(unit) else _CODE_FORMATTING.sub("", unit.text)


def _words_only_in(unit: Unit, other: Unit) -> set[str]:
    """Return the words that `unit` has and `other` lacks."""
    return set(words(unit.text)) - set(words(other.text))


def _words_around(unit: Unit, unpaired: Iterable[Unit], *, unlike: Unit) -> set[str]:
    """Return the words of the unpaired units, and of the headings and lead-ins that `unit` has and `unlike` lacks."""
    texts = set(place_of(unit.block)) - set(place_of(unlike.block))
    texts.update(other.text for other in unpaired)
    found: set[str] = set()
    for text in texts:
        found.update(words(text))
    return found
