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
_LONGEST = 400  # words; aligning more takes quadratic time, and is no single sentence
_CLEAR_STEP = 2  # in strength: from a hedge to a plain rule, or from advice to a firm one
_SPELLINGS = {"atmost": "at most", "atleast": "at least"}


@dataclass(frozen=True)
class _Edit:
    """One stretch where two lists of words differ."""

    removed: tuple[str, ...]
    added: tuple[str, ...]
    at_end: bool

    @property
    def is_rewording(self) -> bool:
        """Whether it brings words that count, or puts any in the place of such words."""
        return bool(self.added) and not all(map(lexicon.is_empty, self.removed + self.added))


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

    Only a word that still stands between the same two neighbours counts. Return None if there is none.
    """
    old_words = _by_neighbours(old)
    for (left, right), now in _by_neighbours(new).items():
        earlier = old_words.get((left, right), set())
        after_number = left != _EDGE and lexicon.is_number(left)
        for gone, come in product(sorted(earlier - now), sorted(now - earlier)):
            if _is_other_value(gone, come, after_number=after_number):
                return f"{_spelled(gone, old)} became {_spelled(come, new)}"
    return None


def dropped_words(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Return the words that `new` lacks, if it is otherwise `old`. Those in `elsewhere` may have moved there."""
    edits = _edits(old, new)
    if any(edit.is_rewording for edit in edits) or _only_drops_light_verb(old, edits):
        return None
    gone = []
    for edit in edits:
        for word in edit.removed:
            is_still_said = word in elsewhere or word in words(new)
            if not is_still_said and not lexicon.is_empty(word):
                gone.append(word)
    return _phrase(gone, old) or None


def dropped_qualifier(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Return the condition or the one modifier that `new` lacks, if it is otherwise `old`.

    This is `dropped_words` for a rewrite, which is free to drop reasons and examples.
    """
    edit = _only_edit(old, new)
    if edit is None or not edit.removed:
        return None
    is_modifier = len(edit.removed) == 1 and not edit.at_end
    is_condition = lexicon.is_limiter(edit.removed[0])
    return dropped_words(old, new, elsewhere) if is_modifier or is_condition else None


def lost_value(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Describe a literal that is gone or a number that changed, or return None. Words in `elsewhere` only moved."""
    for word in words(old):
        if word in words(new) or word in elsewhere:
            continue
        if lexicon.is_literal(word) and word.strip("`") not in new:
            return f"{word} is gone"
        if lexicon.is_number(word) and _only_brings_numbers(old, new):
            return f"the number {word} changed"
    return None


def new_limit(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """Describe a condition or exception that `new` adds, or return None. Words in `elsewhere` only moved here."""
    edit = _only_edit(old, new)
    if edit is None or edit.removed:
        return None
    opener, *condition = edit.added
    if not lexicon.is_limiter(opener) or not condition:
        return None
    if any(word in elsewhere and not lexicon.is_empty(word) for word in condition):
        return None
    return f'"{_phrase(edit.added, new)}" was added'


def _only_drops_light_verb(old: str, edits: list[_Edit]) -> bool:
    """Return whether the one edit takes a verb such as "keep" from the start of the sentence."""
    if len(edits) != 1 or len(edits[0].removed) != 1:
        return False
    (removed,) = edits[0].removed
    return removed in _LIGHT_VERBS and removed == words(old)[0]


def _only_brings_numbers(old: str, new: str) -> bool:
    """Return whether `new` has a number that `old` lacks, and the same words otherwise."""
    before = set(words(old))
    after = set(words(new))
    return bool(after - before) and all(map(lexicon.is_number, before ^ after))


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
    if abs(rise) < _CLEAR_STEP:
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
    if not between or "and" in between or "or" in between or is_comma_list:
        return None
    return f"{_spelled(before[first], [old])} and {_spelled(before[second], [old])} changed places"


def _swapped_values(old: str, new: str) -> str | None:
    """Describe two literals or numbers that changed places, as in "`a` before `b`", or return None."""
    before = set(_triples(words(old)))
    for first, link, second in _triples(words(new)):
        order_counts = link == NOT or lexicon.is_limiter(link)
        is_swapped = (second, link, first) in before and (first, link, second) not in before
        if order_counts and is_swapped and _is_value(first) and _is_value(second):
            return f"{first} and {second} changed places"
    return None


def _is_value(word: str) -> bool:
    return lexicon.is_literal(word) or lexicon.is_number(word)


def _is_other_value(old: str, new: str, *, after_number: bool) -> bool:
    """Return whether two different words must mean different things: as numbers, literals, opposites or units."""
    if lexicon.is_number(old) and lexicon.is_number(new):
        return True
    if lexicon.is_literal(old) and lexicon.is_literal(new):
        return old.strip("`") not in new and new.strip("`") not in old
    return lexicon.are_opposed(old, new) or (after_number and lexicon.are_other_units(old, new))


def _by_neighbours(texts: Sequence[str]) -> dict[tuple[str, str], set[str]]:
    """Return the words of the texts, by the word to their left and the one to their right."""
    found: dict[tuple[str, str], set[str]] = {}
    for text in texts:
        for left, word, right in _triples([_EDGE, *words(text), _EDGE]):
            if left != _EDGE or right != _EDGE:
                found.setdefault((left, right), set()).add(word)
    return found


def _triples(stems: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each three words in a row."""
    return zip(stems, stems[1:], stems[2:], strict=False)


def _edits(old: str, new: str) -> list[_Edit]:
    """Return the stretches where the words of two texts differ. Very long texts count as replaced whole."""
    before = words(old)
    after = words(new)
    if max(len(before), len(after)) > _LONGEST:
        return [_Edit(before, after, at_end=True)]
    edits = []
    for action, start, end, new_start, new_end in SequenceMatcher(a=before, b=after, autojunk=False).get_opcodes():
        if action != "equal":
            edits.append(_Edit(before[start:end], after[new_start:new_end], at_end=end == len(before)))
    return edits


def _only_edit(old: str, new: str) -> _Edit | None:
    """Return the stretch where two texts differ, if there is just one."""
    edits = _edits(old, new)
    return edits[0] if len(edits) == 1 else None


def _phrase(stems: Iterable[str], text: str) -> str:
    """Return the stems as the text writes them, with spaces between."""
    return " ".join(_spelled(stem, [text]) for stem in stems)


def _spelled(stem: str, texts: Sequence[str]) -> str:
    """Return a stem as one of the texts writes it."""
    for text in texts:
        for written in re.findall(r"\w+", text):
            if words(written) == (stem,):
                return str(written)
    return _SPELLINGS.get(stem, stem)
