"""Rules that contradict each other or say nearly the same, within a file or across files. They are only reported."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile

from tersely.skills.checks import words as lexicon
from tersely.skills.checks.words import NOT, stem, words
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import plain
from tersely.skills.parse.scan import Block, Item, Kind
from tersely.skills.report import Note, NoteKind, Quote

_ALIKE = 0.7  # the share of words that likely duplicates have in common
_FEWEST_WORDS = 3
_MOST_COMPARED = 40  # more look-alikes than this are a table of cases, and comparing all would take quadratic time
# Opposites that one rule can't ask for both of. "Before" and "after", or "read" and "write", it can.
_EXCLUSIVE = "enable/disable include/exclude allow/deny accept/reject under/over most/least highest/lowest true/false"
_CLASS_OF = {stem(word): pair for pair in _EXCLUSIVE.split() for word in pair.split("/")}
_SPECIAL = re.compile(
    r"^\W*(?:if|when|for|on|in|during|unless)\b|\b(?:anti|bad|wrong|mistakes?|flags|don'?ts?|examples?)\b"
)


@dataclass(frozen=True, eq=False)
class _Rule:
    quote: Quote
    block: Block
    words: tuple[str, ...]
    conditions: tuple[str, ...]  # its lead-ins, and the sentences before it in its block


def find_notes(files: Mapping[str, Contract]) -> list[Note]:
    """Conflicts first, then likely duplicates. The keys become the quotes' paths."""
    rules = [rule for path, contract in files.items() for rule in _rules(path, contract)]
    conflicts = list(_conflicts(rules))
    opposed = {(note.first, note.second) for note in conflicts}
    return conflicts + [note for note in _duplicates(rules) if (note.first, note.second) not in opposed]


def find_conflicts(files: Mapping[str, Contract]) -> list[Note]:
    return list(_conflicts([rule for path, contract in files.items() for rule in _rules(path, contract)]))


def _rules(path: str, contract: Contract) -> Iterator[_Rule]:
    for block, units in contract.of_block.items():
        if block.kind is not Kind.TEXT or block.quoted:
            continue
        # A paragraph that only describes its list sets no condition.
        lead_ins = [above.text for above in block.ancestors() if above.item or _sets_condition(above.text)]
        conditions = [plain(text) for text in lead_ins]
        for unit in units:
            essentials = tuple(word for word in words(unit.text) if not lexicon.is_empty(word))
            if not unit.text.rstrip("*_").endswith(("?", "？", ":", "：")):  # questions and lead-ins are no rules
                yield _Rule(Quote(unit.line, unit.text, path), block, essentials, tuple(conditions))
            if any(map(lexicon.is_limiter, essentials)) or ":" in unit.text:
                conditions.append(plain(unit.text))


def _sets_condition(text: str) -> bool:
    is_label = not text.endswith((".", "。")) and len(words(text)) < _FEWEST_WORDS
    return is_label or is_special(text)


def is_special(title: str) -> bool:
    """Whether what stands under this heading or lead-in is for one case only, or shows what not to do."""
    return NOT in words(title) or bool(_SPECIAL.search(title.lower()))


def _conflicts(rules: Sequence[_Rule]) -> Iterator[Note]:
    groups: dict[tuple[str, ...], list[_Rule]] = defaultdict(list)
    for rule in rules:
        skeleton = ["#" if lexicon.is_number(word) else _CLASS_OF.get(word, word) for word in rule.words if word != NOT]
        if len(skeleton) >= 2:
            groups[(*sorted(skeleton), *rule.conditions)].append(rule)
    for group in groups.values():
        for first, second in combinations(group[:_MOST_COMPARED], 2):
            detail = _contradiction(first, second) if first.block is not second.block or not first.block.item else None
            if detail:
                yield Note(NoteKind.CONFLICT, first.quote, second.quote, detail)


def _contradiction(first: _Rule, second: _Rule) -> str | None:
    same_section = first.block.titles[-1:] == second.block.titles[-1:]
    if first.quote.path == second.quote.path:
        same_section = first.block.titles == second.block.titles
    apart = set(first.block.titles) ^ set(second.block.titles)
    if any(map(is_special, apart)):
        return None
    if Item.STEP in (first.block.item, second.block.item):  # a later step may undo an earlier one
        return None
    ours = [word for word in first.words if word != NOT]
    theirs = [word for word in second.words if word != NOT]
    differences = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    if first.words.count(NOT) != second.words.count(NOT):
        return None if differences else "one forbids what the other asks for"
    if len(differences) == 2 and NOT in first.words and differences[0] == differences[1][::-1]:
        return "each chooses what the other rejects"
    if len(differences) != 1 or not same_section or NOT in first.words:
        return None
    one, other = differences[0]
    if len(ours) < _FEWEST_WORDS or one not in _demand(first.quote.text):
        return None
    return f"number {one} against number {other}" if lexicon.is_number(one) else "opposite words"


def _demand(text: str) -> list[str]:
    """The words of a rule less its label and its conditions. Rules that differ only there are two cases."""
    opens_with_condition = any(map(lexicon.is_limiter, words(text)[:1]))
    rest = re.split("[:,]" if opens_with_condition else ":", text, maxsplit=1)[-1]
    return list(takewhile(lambda word: not lexicon.is_limiter(word), words(rest)))


def _duplicates(rules: Sequence[_Rule]) -> Iterator[Note]:
    """Each rule with the earlier one that is most like it. Rules that alike share one of their rarest words."""
    vocabulary = {rule: set(rule.words) for rule in rules}
    frequency = Counter(word for own in vocabulary.values() for word in own)
    holders: dict[str, list[_Rule]] = defaultdict(list)
    for rule, own in vocabulary.items():
        if len(own) <= _FEWEST_WORDS:
            continue
        rarest = sorted(own, key=lambda word: (frequency[word], word))[: int(len(own) * (1 - _ALIKE)) + 1]
        candidates = dict.fromkeys(other for word in rarest for other in holders[word][-_MOST_COMPARED:])
        likeness = {other: _likeness(own, vocabulary[other]) for other in candidates}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best and likeness[best] >= _ALIKE:
            detail = "the same words" if plain(best.quote.text) == plain(rule.quote.text) else "nearly the same words"
            yield Note(NoteKind.DUPLICATE, best.quote, rule.quote, detail)
        for word in rarest:
            holders[word].append(rule)


def _likeness(ours: set[str], theirs: set[str]) -> float:
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared)
