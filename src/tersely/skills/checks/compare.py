"""Changes of meaning that code can show between two wordings of one sentence.

Each check says in words what changed, or gives None.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

from tersely.skills.checks import words as lexicon
from tersely.skills.checks.words import NOT, essential_words, strength, words

_EDGE = ""  # stands before a sentence's first word and after its last
_LIGHT_VERBS = ("keep", "use", "make")  # "Keep names short" says what "Names must be short" does
_MOST_WORDS_ALIGNED = 400  # words; aligning more takes quadratic time, and is no single sentence
_CLEAR_CHANGE_OF_STRENGTH = 2  # in strength: from a hedge to a plain rule, or from advice to a firm one
_SPELLINGS = {"atmost": "at most", "atleast": "at least"}


@dataclass(frozen=True)
class _Edit:
    """One stretch where two lists of words differ."""

    removed: tuple[str, ...]
    added: tuple[str, ...]
    at_end: bool

    @property
    def is_rewording(self) -> bool:
        """Whether it adds words, and changes more than words of tone such as "carefully"."""
        return bool(self.added) and not all(map(lexicon.is_tone_word, self.removed + self.added))


def reversal(old: str, new: str) -> str | None:
    """Describe how `new` contradicts `old` in nearly the same words, as in "a negation is gone"; None if not."""
    return (
        _changed_negation(old, new)
        or _changed_strength(old, new)
        or substitution([old], [new])
        or _swapped_words(old, new)
        or _swapped_values(old, new)
    )


def substitution(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Describe a word that was replaced by its opposite, or by another number, unit or literal: "3 became 5".

    `old` and `new` are sentences. A replacement must stand between the same two words. Return None if there is none.
    """
    old_by_neighbours = _words_by_neighbours(old)
    for (left, right), new_words in _words_by_neighbours(new).items():
        old_words = old_by_neighbours.get((left, right), set())
        after_number = left != _EDGE and lexicon.is_number(left)
        for removed, added in product(sorted(old_words - new_words), sorted(new_words - old_words)):
            if _are_different_values(removed, added, after_number=after_number):
                return f"{_original_spelling(removed, old)} became {_original_spelling(added, new)}"
    return None


def dropped_words(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Return the words that were deleted from `old` to give `new`; None if there are none, or `new` was reworded.

    Words in `elsewhere` are not reported, as they may only have moved to another sentence.
    """
    edits = _edits(old, new)
    if any(edit.is_rewording for edit in edits) or _only_drops_light_verb(old, edits):
        return None
    gone = []
    for edit in edits:
        for word in edit.removed:
            is_still_said = word in elsewhere or word in words(new)
            if not is_still_said and not lexicon.is_tone_word(word):
                gone.append(word)
    return _original_phrase(gone, old) or None


def dropped_qualifier(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Return the condition ("unless asked") or single modifier ("large") that was deleted from `old`, or None.

    This is a narrower `dropped_words`, for a rewrite, which is free to drop reasons and examples.
    """
    edit = _single_edit(old, new)
    if edit is None or not edit.removed:
        return None
    is_modifier = len(edit.removed) == 1 and not edit.at_end
    is_condition = lexicon.is_condition_word(edit.removed[0])
    return dropped_words(old, new, elsewhere) if is_modifier or is_condition else None


def lost_value(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Describe a literal that is gone or a number that changed, or return None. Words in `elsewhere` only moved."""
    for word in words(old):
        if word in words(new) or word in elsewhere:
            continue
        if lexicon.is_literal(word) and word.strip("`") not in new:
            return f"{word} is gone"
        if lexicon.is_number(word) and _differs_only_by_new_numbers(old, new):
            return f"the number {word} changed"
    return None


def new_limit(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Describe a condition or exception that `new` adds, or return None. Words in `elsewhere` only moved here."""
    edit = _single_edit(old, new)
    if edit is None or edit.removed:
        return None
    first_word, *condition = edit.added  # "unless", and "the user asks"
    if not lexicon.is_condition_word(first_word) or not condition:
        return None
    was_moved_here = any(word in elsewhere and not lexicon.is_tone_word(word) for word in condition)
    if was_moved_here:
        return None
    return f'"{_original_phrase(edit.added, new)}" was added'


def _only_drops_light_verb(old: str, edits: list[_Edit]) -> bool:
    """Return whether the one edit takes a verb such as "keep" from the start of the sentence."""
    if len(edits) != 1 or len(edits[0].removed) != 1:
        return False
    (removed,) = edits[0].removed
    return removed in _LIGHT_VERBS and removed == words(old)[0]


def _differs_only_by_new_numbers(old: str, new: str) -> bool:
    """Return whether `new` has a number that `old` lacks, and the same words otherwise."""
    before = set(words(old))
    after = set(words(new))
    added = after - before
    removed = before - after
    return bool(added) and all(lexicon.is_number(word) for word in added | removed)


def _changed_negation(old: str, new: str) -> str | None:
    """Describe a negation that was removed or added while the other words stayed, or return None."""
    before = essential_words(old)
    after = essential_words(new)
    same_otherwise = lexicon.without_negations(before) == lexicon.without_negations(after)
    is_lone_word = len(before) + len(after) <= 1
    if not same_otherwise or is_lone_word or before.count(NOT) == after.count(NOT):
        return None
    return "a negation is gone" if before.count(NOT) > after.count(NOT) else "a negation was added"


def _changed_strength(old: str, new: str) -> str | None:
    """Say whether the same rule became much stronger or much weaker, or return None."""
    if essential_words(old) != essential_words(new):
        return None
    rise = strength(new) - strength(old)
    if abs(rise) < _CLEAR_CHANGE_OF_STRENGTH:
        return None
    return "the rule is stronger" if rise > 0 else "the rule is weaker"


def _swapped_words(old: str, new: str) -> str | None:
    """Describe two words that changed places, or return None. Neighbours and items of one list don't count."""
    before = words(old)
    after = words(new)
    if Counter(before) != Counter(after):
        return None
    moved = [position for position, word in enumerate(before) if word != after[position]]
    if len(moved) != 2:
        return None
    first, second = moved
    between = before[first + 1 : second]
    is_comma_list = old.count(",") > 1 and NOT not in between
    are_list_items = "and" in between or "or" in between or is_comma_list
    if not between or are_list_items:
        return None
    return f"{_original_spelling(before[first], [old])} and {_original_spelling(before[second], [old])} changed places"


def _swapped_values(old: str, new: str) -> str | None:
    """Describe two literals or numbers that changed places, as in "`a` before `b`", or return None."""
    old_triples = set(_triples(words(old)))
    for first, middle, second in _triples(words(new)):
        order_matters = middle == NOT or lexicon.is_condition_word(middle)
        is_swapped = (second, middle, first) in old_triples and (first, middle, second) not in old_triples
        if order_matters and is_swapped and _is_value(first) and _is_value(second):
            return f"{first} and {second} changed places"
    return None


def _is_value(word: str) -> bool:
    return lexicon.is_literal(word) or lexicon.is_number(word)


def _are_different_values(old: str, new: str, *, after_number: bool) -> bool:
    """Return whether two different words surely differ in meaning: as numbers, literals, opposites or units.

    `after_number` says that they follow a number, and so may be units such as "seconds" and "minutes".
    """
    if lexicon.is_number(old) and lexicon.is_number(new):
        return True
    if lexicon.is_literal(old) and lexicon.is_literal(new):
        # If one contains the other, as `git push` and `git push origin` do, they may mean the same.
        return old.strip("`") not in new and new.strip("`") not in old
    return lexicon.are_opposites(old, new) or (after_number and lexicon.are_different_units(old, new))


def _words_by_neighbours(texts: Sequence[str]) -> dict[tuple[str, str], set[str]]:
    """Map each (left, right) pair of words in the texts to the words that stand between the two."""
    found: dict[tuple[str, str], set[str]] = {}
    for text in texts:
        for left, word, right in _triples([_EDGE, *words(text), _EDGE]):
            has_neighbour = left != _EDGE or right != _EDGE
            if has_neighbour:
                found.setdefault((left, right), set()).add(word)
    return found


def _triples(stems: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each three words in a row."""
    return zip(stems, stems[1:], stems[2:], strict=False)


def _edits(old: str, new: str) -> list[_Edit]:
    """Return the stretches where the words of two texts differ. Very long texts count as replaced whole."""
    before = words(old)
    after = words(new)
    if max(len(before), len(after)) > _MOST_WORDS_ALIGNED:
        return [_Edit(before, after, at_end=True)]
    edits = []
    for action, start, end, new_start, new_end in SequenceMatcher(a=before, b=after, autojunk=False).get_opcodes():
        if action != "equal":
            edits.append(_Edit(before[start:end], after[new_start:new_end], at_end=end == len(before)))
    return edits


def _single_edit(old: str, new: str) -> _Edit | None:
    """Return the stretch where two texts differ, if there is just one."""
    edits = _edits(old, new)
    return edits[0] if len(edits) == 1 else None


def _original_phrase(stems: Iterable[str], text: str) -> str:
    """Return the words of the text that have these stems, joined by spaces."""
    return " ".join(_original_spelling(stem, [text]) for stem in stems)


def _original_spelling(stem: str, texts: Sequence[str]) -> str:
    """Return the word in the texts that has this stem, as it is spelled there: "retries" for "retr"."""
    for text in texts:
        for written in re.findall(r"\w+", text):
            if words(written) == (stem,):
                return str(written)
    return _SPELLINGS.get(stem, stem)
