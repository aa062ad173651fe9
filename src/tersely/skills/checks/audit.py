"""Compare any two versions of a skill, without a model: what is provably lost, and what only a reader can judge."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tersely.skills.checks import compare, exact
from tersely.skills.checks.repeats import find_repeats
from tersely.skills.checks.words import NOT, is_empty, overlap, words
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Item, Kind

_REWRITE_SHARE = 0.3  # with more of its units changed, a file was written anew, and text may have gone anywhere
_REWRITE_UNITS = 4
_CLOSE = 0.5  # the share of common words at which a new sentence clearly stands for an old one
_RELATED = 0.3
_MOST_COMPARED = 50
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
    return sorted(_Audit(old, new).findings(), key=lambda finding: finding.line)


class _Audit:
    def __init__(self, old: Contract, new: Contract) -> None:
        self.old = old
        self.new = new
        self.new_text = exact.Text(new.document.text)
        repeats = find_repeats(old.document)
        units = [unit for unit in old.units if unit.block not in repeats]
        self.in_place = _match(units, new.units, with_context=True)
        self.elsewhere = _match(
            [unit for unit in units if unit not in self.in_place],
            _without(new.units, self.in_place),
            with_context=False,
        )
        self.gone = [unit for unit in units if unit not in self.in_place and unit not in self.elsewhere]
        old_keys = {(_key(unit), _context(unit.block)) for unit in old.units}
        unmatched = _without(new.units, self.in_place | self.elsewhere)
        self.fresh = [unit for unit in unmatched if (_key(unit), _context(unit.block)) not in old_keys]
        self.fresh_unformatted = {_unformatted(unit) for unit in self.fresh}
        self.is_rewrite = len(self.gone) >= max(_REWRITE_UNITS, _REWRITE_SHARE * len(units))

    def findings(self) -> Iterator[Finding]:
        kept_ids = {entry for block in self.new.document.blocks for entry in block.ids}
        for block in self.old.document.blocks:
            for entry in block.ids:
                if entry not in kept_ids and entry not in self.new_text.text:
                    yield Finding(FindingKind.CHANGED, block.line, block.text, f"the id {entry} is gone")
        yield from filter(None, map(self._judge_gone, self.gone))
        yield from filter(None, map(self._judge_moved, self.elsewhere))
        yield from self._out_of_order()
        paired = set(self.counterparts.values())
        yield from filter(None, (self._judge_added(unit) for unit in self.fresh if unit not in paired))

    @cached_property
    def counterparts(self) -> dict[Unit, Unit]:
        """For each unit that is gone, the new one with the most words in common. Each new one serves once."""
        holders: dict[str, list[Unit]] = defaultdict(list)
        for unit in self.fresh:
            for word in set(words(unit.text)):
                holders[word].append(unit)
        pairs = []
        for unit in self.gone:
            shared = Counter(
                other for word in dict.fromkeys(words(unit.text)) for other in holders[word][:_MOST_COMPARED]
            )
            pairs += [(overlap(unit.text, other.text), unit, other) for other, _ in shared.most_common(5)]
        found: dict[Unit, Unit] = {}
        used = set()
        for _, unit, other in sorted(pairs, key=lambda pair: (-pair[0], abs(pair[1].number - pair[2].number))):
            if unit not in found and other not in used:
                found[unit] = other
                used.add(other)
        return found

    def _judge_gone(self, unit: Unit) -> Finding:
        def finding(kind: FindingKind, detail: str) -> Finding:
            return Finding(kind, unit.line, unit.text, detail)

        if unit.block.kind in (Kind.CODE, Kind.FRONT_MATTER) and _unformatted(unit) in self.fresh_unformatted:
            return finding(FindingKind.REWORDED, "its spacing or punctuation differs")
        literals = exact.missing_always(unit, self.new_text)
        if literals or (unit.block.kind is Kind.FRONT_MATTER or unit.block.pinned):
            return finding(FindingKind.CHANGED, f"must stay exactly: {' ; '.join(literals) or 'all of it'}")
        other = self.counterparts.get(unit)
        reversal = self._reversal(unit, other) if other else None
        if reversal:
            return finding(FindingKind.CHANGED, reversal)
        now = f"now: {other.text}" if other else "no text has its words"
        if self.is_rewrite:
            return finding(FindingKind.REWORDED, now)
        literals = exact.missing_values(unit, self.new_text)
        literals = [literal for literal in literals if not literal[0].isdigit() or literal not in ("0", "1", "2")]
        if unit.block.kind is Kind.CODE or (literals and not other):
            return finding(FindingKind.MISSING, " ; ".join(literals) or "the code block is gone or altered")
        if other:
            return self._judge_pair(unit, other) or finding(FindingKind.REWORDED, now)
        if self._may_be_elsewhere(unit):
            return finding(FindingKind.REWORDED, "it may be covered by other text")
        return finding(FindingKind.MISSING, "nothing stands for it")

    def _reversal(self, unit: Unit, other: Unit) -> str | None:
        if any(mark in other.text and mark not in unit.text for mark in ("~~", "<!--")) and not self.is_rewrite:
            return "it is struck out or commented out" if overlap(unit.text, other.text) >= _CLOSE else None
        reversal = compare.reversal(unit.text, other.text)
        if reversal and self.is_rewrite and not self._surely_stands_for(unit, other):
            return None
        return reversal

    def _surely_stands_for(self, unit: Unit, other: Unit) -> bool:
        """In a rewrite, a sentence may be like another by chance, or change its form under a new lead-in."""
        likeness = overlap(unit.text, other.text)
        lead_ins = " ".join(above.text for block in (unit.block, other.block) for above in block.context())
        if likeness < _CLOSE or NOT in words(lead_ins) or Kind.TEXT not in (unit.block.kind, other.block.kind):
            return False
        return all(overlap(rival.text, other.text) < likeness for rival in self.old.units if rival is not unit)

    def _judge_pair(self, unit: Unit, other: Unit) -> Finding | None:
        """A loss in a sentence whose counterpart is known, in a file that is otherwise much the same."""
        near_new = [new.text for new in self.fresh if new is not other and new not in self.counterparts.values()]
        near_old = [old.text for old in self.gone if old is not unit and old not in self.counterparts]
        new_words = {word for text in [*near_new, *_new_context(unit.block, other.block)] for word in words(text)}
        old_words = {word for text in [*near_old, *_new_context(other.block, unit.block)] for word in words(text)}
        dropped = compare.dropped_words(unit.text, other.text, new_words)
        lost = f'"{dropped}" is gone' if dropped else compare.lost_value(unit.text, other.text, new_words)
        if lost:
            return Finding(FindingKind.MISSING, unit.line, unit.text, lost)
        added = compare.dropped_words(other.text, unit.text, old_words)
        if added:
            return Finding(FindingKind.ADDED, unit.line, unit.text, f'"{added}" was added')
        if self._trades_words(unit, other):
            return Finding(FindingKind.CHANGED, unit.line, unit.text, "it has traded words with another sentence")
        return None

    def _trades_words(self, unit: Unit, other: Unit) -> bool:
        def traded(old: Unit, new: Unit) -> tuple[set[str], set[str]]:
            return set(words(old.text)) - set(words(new.text)), set(words(new.text)) - set(words(old.text))

        given, taken = traded(unit, other)
        return bool(given and taken) and any(traded(*pair) == (taken, given) for pair in self.counterparts.items())

    def _may_be_elsewhere(self, unit: Unit) -> bool:
        """Whether some new text has no clear source, or holds most of the unit's words, or the unit had a twin."""
        sources = {new: old for old, new in self.counterparts.items()}
        if any(new not in sources for new in self.fresh):
            return True
        own = {word for word in words(unit.text) if not is_empty(word)}
        if any(own & set(words(new.text)) - set(words(sources[new].text)) for new in self.fresh):
            return True
        return unit.block.item is not Item.STEP and any(
            _key(new) == _key(unit) and _context(new.block) == _context(unit.block) for new in self.new.units
        )

    def _judge_moved(self, unit: Unit) -> Finding | None:
        other = self.elsewhere[unit]
        changed = {old.block for old in self.gone}
        if any(above in changed for above in unit.block.context()) or unit.block.kind is Kind.HEADING:
            return None  # the finding on its heading or lead-in covers it
        fresh = {new.block for new in self.fresh}
        is_certain = not self.is_rewrite and not any(above in fresh for above in other.block.context())
        place = " > ".join(_context(other.block)) or "no heading"
        kind = FindingKind.MOVED if is_certain else FindingKind.REWORDED
        return Finding(kind, unit.line, unit.text, f"now under {place}")

    def _out_of_order(self) -> Iterator[Finding]:
        latest: dict[tuple[Block | None, ...], Unit] = {}
        for unit, other in self.in_place.items():
            group = (unit.block.parent, *unit.block.scope)
            previous = latest.get(group)
            latest[group] = unit
            if previous and self.in_place[previous].number > other.number:
                is_certain = unit.block.item is Item.STEP and not self.is_rewrite
                kind = FindingKind.ORDER if is_certain else FindingKind.REWORDED
                yield Finding(kind, unit.line, unit.text, f"it no longer follows line {previous.line}")

    def _judge_added(self, unit: Unit) -> Finding | None:
        """An addition passes only if it stands by itself, and has no bearing on what was there."""
        if self.is_rewrite:
            return None
        joins_old_text = any(other not in self.fresh for other in self.new.of_block[unit.block])
        is_related = any(overlap(unit.text, old.text) >= _RELATED for old in self.old.units)
        if unit.block.kind is Kind.HEADING or not (joins_old_text or is_related or _TAKES_BACK.search(unit.text)):
            return None
        return Finding(FindingKind.REWORDED, 0, unit.text, "this is new, and may limit what was there")


def _match(old: Sequence[Unit], new: Sequence[Unit], *, with_context: bool) -> dict[Unit, Unit]:
    """Pair units of the same text, in order."""

    def identity(unit: Unit) -> tuple[str, ...]:
        return (_key(unit), *(_context(unit.block) if with_context else ()))

    waiting: dict[tuple[str, ...], deque[Unit]] = defaultdict(deque)
    for unit in new:
        waiting[identity(unit)].append(unit)
    return {unit: waiting[identity(unit)].popleft() for unit in old if waiting[identity(unit)]}


def _without(units: Sequence[Unit], matched: dict[Unit, Unit]) -> list[Unit]:
    used = set(matched.values())
    return [unit for unit in units if unit not in used]


def _key(unit: Unit) -> str:
    """The unit's text, less what a formatter may change."""
    block = unit.block
    if block.pinned or block.kind is Kind.FRONT_MATTER:
        return unit.text
    if block.kind is Kind.CODE:
        return "```" + block.text
    if block.kind is Kind.ROW:
        return "|".join(plain(cell) for cell in block.text.strip("|").split("|"))
    if block.kind is Kind.HEADING:
        return "#" + plain(block.text).casefold()
    return "\n".join([plain(block.text if unit.locked else unit.text), *exact.commands(unit)])


def _unformatted(unit: Unit) -> str:
    """Code less what a formatter may add or remove. Commands stay as they are, since there a line break counts."""
    return unit.text if exact.commands(unit) else re.sub(r"[\s\"';,()]", "", unit.text)


def _context(block: Block) -> tuple[str, ...]:
    lead_ins = [re.sub(r" *\| *", "|", plain(above.text)) for above in block.ancestors()]
    return (*block.titles, *lead_ins, *([">"] if block.quoted else []))


def _new_context(old: Block, new: Block) -> set[str]:
    return set(_context(new)) - set(_context(old))
