"""Changes of meaning that code can show between two wordings of one sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from tersely.skills.checks import words as lexicon
from tersely.skills.checks.words import NOT, Strength, strength, words

_EDGE = ""  # stands before a sentence's first word and after its last
_LIGHT_VERBS = (("keep",), ("use",), ("make",))  # "Keep names short" says what "Names must be short" does
_LONGEST = 400  # words; aligning more takes quadratic time, and is no single sentence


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
    """How `new` says something else than `old` in nearly the same words, if it does."""
    return (
        _negation(old, new)
        or _strength(old, new)
        or substitution([old], [new])
        or _swap(old, new)
        or _swap_of_literals(old, new)
    )


def substitution(old: Sequence[str], new: Sequence[str]) -> str | None:
    """A word that gave way to its opposite, or to another number, unit or literal, between the same two neighbours."""
    before = _between_neighbours(old)
    after = _between_neighbours(new)
    for (left, right), now in after.items():
        earlier = before.get((left, right), set())
        for was in sorted(earlier - now):
            for word in sorted(now - earlier):
                if _is_other_value(was, word, after_number=bool(left) and lexicon.is_number(left)):
                    return f"{_spelled(was, old)} became {_spelled(word, new)}"
    return None


def dropped_words(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """The words that `new` lacks, if it is otherwise `old`. Those in `elsewhere` may have moved there."""
    edits = _edits(words(old), words(new))
    if any(edit.is_rewording for edit in edits):
        return None
    if edits and edits[0].removed in _LIGHT_VERBS and len(edits) == 1 and words(old)[0] == edits[0].removed[0]:
        return None
    gone = [word for edit in edits for word in edit.removed if not lexicon.is_empty(word)]
    gone = [word for word in gone if word not in elsewhere and word not in words(new)]
    return " ".join(_spelled(word, [old]) for word in gone) or None


def dropped_qualifier(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """As `dropped_words`, but only for a condition or one modifier, since a rewrite may drop reasons and examples."""
    edits = _edits(words(old), words(new))
    if len(edits) != 1 or not edits[0].removed:
        return None
    edit = edits[0]
    is_modifier = len(edit.removed) == 1 and not edit.at_end
    if is_modifier or lexicon.is_limiter(edit.removed[0]):
        return dropped_words(old, new, elsewhere)
    return None


def lost_value(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """A literal that is gone, or a number that gave way to another."""
    kept = {*words(new), *elsewhere}
    has_new_number = any(lexicon.is_number(word) and word not in words(old) for word in words(new))
    for word in words(old):
        if word in kept:
            continue
        if lexicon.is_literal(word) and word.strip("`") not in new:
            return f"{word} is gone"
        if lexicon.is_number(word) and has_new_number and _same_but_numbers(old, new):
            return f"the number {word} changed"
    return None


def new_limit(old: str, new: str, elsewhere: Collection[str] = ()) -> str | None:
    """A condition or exception that `new` adds to `old`, and whose words do not come from `elsewhere`."""
    edits = _edits(words(old), words(new))
    if len(edits) != 1 or edits[0].removed or not lexicon.is_limiter(edits[0].added[0]):
        return None
    condition = edits[0].added[1:]
    if any(word in elsewhere and not lexicon.is_empty(word) for word in condition) or not condition:
        return None
    return f'"{" ".join(_spelled(word, [new]) for word in edits[0].added)}" was added'


def _same_but_numbers(old: str, new: str) -> bool:
    def rest(text: str) -> set[str]:
        return {word for word in words(text) if not lexicon.is_number(word)}

    return rest(old) == rest(new)


def _negation(old: str, new: str) -> str | None:
    before = _essentials(old)
    after = _essentials(new)
    same_otherwise = [word for word in before if word != NOT] == [word for word in after if word != NOT]
    if same_otherwise and len(before) + len(after) > 1 and before.count(NOT) != after.count(NOT):
        return "a negation is gone" if before.count(NOT) > after.count(NOT) else "a negation was added"
    return None


def _strength(old: str, new: str) -> str | None:
    if _essentials(old) != _essentials(new) or abs(strength(old) - strength(new)) < Strength.PLAIN:
        return None
    return "the rule is weaker" if strength(new) < strength(old) else "the rule is stronger"


def _swap(old: str, new: str) -> str | None:
    """Two words that changed places while all else stayed, unless they are items of one list."""
    before = words(old)
    after = words(new)
    if Counter(before) != Counter(after):
        return None
    moved = [position for position, word in enumerate(before) if word != after[position]]
    if len(moved) != 2 or moved[1] - moved[0] == 1:
        return None
    first = before[moved[0]]
    second = before[moved[1]]
    between = before[moved[0] + 1 : moved[1]]
    if "and" in between or "or" in between or (old.count(",") > 1 and NOT not in between):
        return None
    return f"{_spelled(first, [old])} and {_spelled(second, [old])} changed places"


def _swap_of_literals(old: str, new: str) -> str | None:
    """Two literals or numbers that changed places around the same word, as in "`a` before `b`"."""
    before = _value_pairs(old)
    for first, link, second in _value_pairs(new):
        if (second, link, first) in before and (first, link, second) not in before:
            return f"{first} and {second} changed places"
    return None


def _value_pairs(text: str) -> list[tuple[str, str, str]]:
    found = words(text)
    return [
        (first, link, second)
        for first, link, second in zip(found, found[1:], found[2:], strict=False)
        if _is_value(first) and _is_value(second) and (link == NOT or lexicon.is_limiter(link))
    ]


def _is_value(word: str) -> bool:
    return lexicon.is_literal(word) or lexicon.is_number(word)


def _is_other_value(was: str, word: str, *, after_number: bool) -> bool:
    if lexicon.is_number(was) and lexicon.is_number(word):
        return True
    if lexicon.is_literal(was) and lexicon.is_literal(word):
        return was.strip("`") not in word and word.strip("`") not in was
    return lexicon.are_opposed(was, word) or (after_number and lexicon.are_other_units(was, word))


def _between_neighbours(texts: Sequence[str]) -> dict[tuple[str, str], set[str]]:
    found: dict[tuple[str, str], set[str]] = {}
    for text in texts:
        padded = (_EDGE, *words(text), _EDGE)
        for left, word, right in zip(padded, padded[1:], padded[2:], strict=False):
            if left or right:
                found.setdefault((left, right), set()).add(word)
    return found


def _essentials(text: str) -> list[str]:
    return [word for word in words(text) if not lexicon.is_empty(word)]


def _edits(before: Sequence[str], after: Sequence[str]) -> list[_Edit]:
    if max(len(before), len(after)) > _LONGEST:
        return [_Edit(tuple(before), tuple(after), at_end=True)]
    return [
        _Edit(tuple(before[start:end]), tuple(after[new_start:new_end]), at_end=end == len(before))
        for action, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes()
        if action != "equal"
    ]


def _spelled(word: str, texts: Sequence[str]) -> str:
    """A stem as one of the texts writes it."""
    for text in texts:
        for written in re.findall(r"\w+", text):
            if words(written) == (word,):
                return str(written)
    return {"atmost": "at most", "atleast": "at least"}.get(word, word)
