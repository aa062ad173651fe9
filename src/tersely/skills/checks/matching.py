"""Which unit of a skill's new version stands for which unit of the old."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from tersely.skills.checks import exact
from tersely.skills.checks.repeats import find_repeats
from tersely.skills.checks.words import overlap, words
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import plain, without_cell_padding
from tersely.skills.parse.scan import Block, Kind

_REWRITE_SHARE = 0.3  # with more of its units changed, a file was written anew, and text may have gone anywhere
_REWRITE_UNITS = 4
_MOST_COMPARED = 50  # new units for each word
_MOST_CANDIDATES = 5  # for each unit that is gone


@dataclass(frozen=True)
class Matching:
    """The units of two versions, sorted by what became of them. Each dict leads from an old unit to a new one."""

    in_place: dict[Unit, Unit]  # the same text under the same headings and lead-ins
    moved: dict[Unit, Unit]  # the same text under others
    gone: list[Unit]  # old units whose text the new version lacks
    fresh: list[Unit]  # new units whose text the old version lacks
    reworded: dict[Unit, Unit]  # gone units, each with the fresh one that is most like it
    is_rewrite: bool  # so much is gone that the file was written anew


@dataclass(frozen=True)
class _Candidate:
    old: Unit
    new: Unit

    def rank(self) -> tuple[float, int]:
        """Return what sorts the most alike first, and of those the nearest."""
        return -overlap(self.old.text, self.new.text), abs(self.old.number - self.new.number)


def match_units(old: Contract, new: Contract) -> Matching:
    """Pair the units of two versions. An exact repeat in the old one needs no partner."""
    repeats = find_repeats(old.document)
    needed = [unit for unit in old.units if unit.block not in repeats]
    in_place = _pair_equal(needed, new.units, text_and_place)
    old_left = _without(needed, in_place)
    new_left = _without(new.units, in_place.values())
    moved = _pair_equal(old_left, new_left, _comparable_text)
    gone = _without(old_left, moved)
    known = set(map(text_and_place, old.units))
    fresh = [unit for unit in _without(new_left, moved.values()) if text_and_place(unit) not in known]
    is_rewrite = len(gone) >= max(_REWRITE_UNITS, _REWRITE_SHARE * len(needed))
    return Matching(in_place, moved, gone, fresh, _pair_alike(gone, fresh), is_rewrite)


def text_and_place(unit: Unit) -> tuple[str, ...]:
    """Return what is equal for two units that say the same under the same headings and lead-ins."""
    return (_comparable_text(unit), *place_of(unit.block))


def place_of(block: Block) -> tuple[str, ...]:
    """Return the headings and lead-ins above a block, less what a formatter may change, and `>` if it is quoted."""
    place = list(block.titles)
    place += [without_cell_padding(plain(above.text)) for above in block.ancestors()]
    if block.quoted:
        place.append(">")
    return tuple(place)


def _comparable_text(unit: Unit) -> str:
    """Return the unit's text, less what a formatter may change."""
    block = unit.block
    if block.pinned or block.kind is Kind.FRONT_MATTER:
        return unit.text
    if block.kind is Kind.CODE:
        return "```" + block.text
    if block.kind is Kind.ROW:
        return "|".join(plain(cell) for cell in block.text.strip("|").split("|"))
    if block.kind is Kind.HEADING:
        return "#" + plain(block.text).casefold()
    text = block.text if unit.locked else unit.text
    return "\n".join([plain(text), *exact.commands(unit)])  # between commands, a line break counts


def _pair_equal(old: Sequence[Unit], new: Sequence[Unit], key: Callable[[Unit], Hashable]) -> dict[Unit, Unit]:
    """Pair each old unit with the first free new one that has the same key."""
    free: dict[Hashable, deque[Unit]] = defaultdict(deque)
    for unit in new:
        free[key(unit)].append(unit)
    pairs = {}
    for unit in old:
        equals = free[key(unit)]
        if equals:
            pairs[unit] = equals.popleft()
    return pairs


def _pair_alike(old: Sequence[Unit], new: Sequence[Unit]) -> dict[Unit, Unit]:
    """Pair old and new units by the words that they share, the most alike first. Each unit serves once."""
    pairs: dict[Unit, Unit] = {}
    taken: set[Unit] = set()
    for candidate in sorted(_candidates(old, new), key=_Candidate.rank):
        if candidate.old not in pairs and candidate.new not in taken:
            pairs[candidate.old] = candidate.new
            taken.add(candidate.new)
    return pairs


def _candidates(old: Sequence[Unit], new: Sequence[Unit]) -> list[_Candidate]:
    """For each old unit, the few new ones that share the most words with it."""
    new_with: dict[str, list[Unit]] = defaultdict(list)  # by each of their words
    for unit in new:
        for word in set(words(unit.text)):
            new_with[word].append(unit)
    candidates = []
    for unit in old:
        shared_words: Counter[Unit] = Counter()
        for word in dict.fromkeys(words(unit.text)):
            shared_words.update(new_with[word][:_MOST_COMPARED])
        candidates += [_Candidate(unit, other) for other, _ in shared_words.most_common(_MOST_CANDIDATES)]
    return candidates


def _without(units: Sequence[Unit], taken: Iterable[Unit]) -> list[Unit]:
    left_out = set(taken)
    return [unit for unit in units if unit not in left_out]
