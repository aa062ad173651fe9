"""Pair the units (sentences, headings, code blocks) of a skill's old version with those of its new one."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from tersely.skills.checks import exact
from tersely.skills.checks.repeats import find_repeats
from tersely.skills.checks.words import overlap, words
from tersely.skills.parse.blocks import Block, Kind
from tersely.skills.parse.contract import Contract, Unit
from tersely.skills.parse.inline import plain, without_cell_padding

_REWRITE_SHARE = 0.3  # with more of its units changed, a file was written anew, and text may have gone anywhere
_REWRITE_UNITS = 4
_MOST_COMPARED = 50  # new units for each word
_MOST_CANDIDATES = 5  # for each unit that is gone


@dataclass(frozen=True)
class Matching:
    """The units of two versions, sorted by what became of them. Each dict leads from an old unit to a new one."""

    in_place: dict[Unit, Unit]  # the same text under the same headings and lead-ins
    moved: dict[Unit, Unit]  # the same text under others
    removed: list[Unit]  # old units whose text the new version lacks
    inserted: list[Unit]  # new units whose text the old version lacks
    reworded: dict[Unit, Unit]  # removed units, each with the inserted one that is most like it
    is_rewrite: bool  # so much was removed that the file was written anew


@dataclass(frozen=True)
class _Candidate:
    old: Unit
    new: Unit

    def sort_key(self) -> tuple[float, int]:
        """Return a key that sorts the most similar pairs first, and among those the closest in position."""
        return -overlap(self.old.text, self.new.text), abs(self.old.number - self.new.number)


def match_units(old: Contract, new: Contract) -> Matching:
    """Pair the units of two versions: first equal text in the same place, then equal text anywhere, then similar text.

    An exact repeat in the old version needs no partner.
    """
    repeats = find_repeats(old.document)
    needed = [unit for unit in old.units if unit.block not in repeats]
    in_place = _pair_equal(needed, new.units, text_and_place)

    old_unpaired = _without(needed, in_place.keys())
    new_unpaired = _without(new.units, in_place.values())
    moved = _pair_equal(old_unpaired, new_unpaired, _comparable_text)

    removed = _without(old_unpaired, moved.keys())
    new_unpaired = _without(new_unpaired, moved.values())
    old_keys = {text_and_place(unit) for unit in old.units}
    inserted = [unit for unit in new_unpaired if text_and_place(unit) not in old_keys]  # a second copy is not new
    reworded = _pair_alike(removed, inserted)

    is_rewrite = len(removed) >= max(_REWRITE_UNITS, _REWRITE_SHARE * len(needed))
    return Matching(in_place, moved, removed, inserted, reworded, is_rewrite)


def text_and_place(unit: Unit) -> tuple[str, ...]:
    """Return a key that is equal for units with the same text under the same headings and lead-ins."""
    return (_comparable_text(unit), *place_of(unit.block))


def place_of(block: Block) -> tuple[str, ...]:
    """Return the headings and lead-ins above a block, without formatting. A quoted block also gets a last ">"."""
    place = list(block.titles)
    place += [without_cell_padding(plain(above.text)) for above in block.ancestors()]
    if block.quoted:
        place.append(">")
    return tuple(place)


def _comparable_text(unit: Unit) -> str:
    """Return the unit's text without formatting. Code, table rows and headings are marked, so as not to equal prose."""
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
    """Pair each old unit with the first new unit that has the same key and is not yet paired."""
    unpaired_new: dict[Hashable, deque[Unit]] = defaultdict(deque)
    for unit in new:
        unpaired_new[key(unit)].append(unit)
    pairs = {}
    for unit in old:
        same_key = unpaired_new[key(unit)]
        if same_key:
            pairs[unit] = same_key.popleft()
    return pairs


def _pair_alike(old: Sequence[Unit], new: Sequence[Unit]) -> dict[Unit, Unit]:
    """Pair old and new units by the words that they share, the most similar first. No unit is paired twice."""
    pairs: dict[Unit, Unit] = {}
    taken: set[Unit] = set()
    for candidate in sorted(_candidates(old, new), key=_Candidate.sort_key):
        if candidate.old not in pairs and candidate.new not in taken:
            pairs[candidate.old] = candidate.new
            taken.add(candidate.new)
    return pairs


def _candidates(old: Sequence[Unit], new: Sequence[Unit]) -> list[_Candidate]:
    """Return possible pairs: each old unit with the few new units that share the most words with it."""
    new_by_word: dict[str, list[Unit]] = defaultdict(list)  # by each of their words
    for unit in new:
        for word in set(words(unit.text)):
            new_by_word[word].append(unit)
    candidates = []
    for unit in old:
        shared_words: Counter[Unit] = Counter()
        for word in dict.fromkeys(words(unit.text)):
            shared_words.update(new_by_word[word][:_MOST_COMPARED])
        candidates += [_Candidate(unit, other) for other, _ in shared_words.most_common(_MOST_CANDIDATES)]
    return candidates


def _without(units: Sequence[Unit], taken: Iterable[Unit]) -> list[Unit]:
    left_out = set(taken)
    return [unit for unit in units if unit not in left_out]
