"""Rules that contradict each other or say nearly the same, within a file or across files. They are only reported."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

from tersely.skills.checks import words as lexicon
from tersely.skills.checks.words import NOT, essential_words, stem, without_negations, words
from tersely.skills.parse.blocks import Block, Item, Kind
from tersely.skills.parse.contract import Contract
from tersely.skills.parse.inline import plain
from tersely.skills.report import Note, NoteKind, Quote

_DUPLICATE_SIMILARITY = 0.7  # the share of words that likely duplicates have in common
_FEWEST_WORDS = 3
_MOST_COMPARED = 40  # more look-alikes than this are a table of cases, and comparing all would take quadratic time
_MOST_NUMBERS_SHOWN = 5  # in the note on a family of rules that differ only by a number
_ANY_NUMBER = "#"
# A number that the sentence explains, as in "Exit code 2 means", and that so names a case and sets no amount.
_EXPLAINED_NUMBER = re.compile(
    r"(?i)\d[`*_]* (?:means|indicates|signals|denotes|represents|stands for|refers to|corresponds to)\b"
)
# Opposites that one rule can't ask for both of. "Before" and "after", or "read" and "write", it can.
_EXCLUSIVE = "enable/disable include/exclude allow/deny accept/reject under/over most/least highest/lowest true/false"
_OPPOSITES_BY_WORD = {stem(word): pair for pair in _EXCLUSIVE.split() for word in pair.split("/")}
_CONDITION_OR_WARNING = re.compile(
    r"^\W*(?:if|when|for|on|in|during|unless)\b"  # "When deploying"
    r"|\b(?:anti|bad|wrong|mistakes?|flags|don'?ts?|examples?)\b"  # "Common mistakes"
)


@dataclass(frozen=True)
class _Likeness:
    """What rules must share before they are compared for a conflict."""

    key_words: tuple[str, ...]
    conditions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Rule:
    """One sentence, ready to be compared."""

    quote: Quote
    block: Block
    words: tuple[str, ...]
    conditions: tuple[str, ...]  # its lead-ins, and the sentences before it in its block


@dataclass(frozen=True)
class _Conflict:
    """Two rules that contradict each other, in the order in which they appear."""

    first: _Rule
    second: _Rule
    detail: str

    @property
    def note(self) -> Note:
        return Note(NoteKind.CONFLICT, self.first.quote, self.second.quote, self.detail)


@dataclass(frozen=True)
class _NumberFamily:
    """What rules that differ only by one number have in common, as "Retry 3 times" and "Retry 5 times" do."""

    template: tuple[str, ...]  # their words, with _ANY_NUMBER for the number
    conditions: tuple[str, ...]
    nearest_heading: tuple[str, ...]  # empty if there is no heading


def find_notes(files: Mapping[str, Contract], is_wanted: Callable[[Note], bool] = lambda note: True) -> list[Note]:
    """Return the conflicts in the files, then their likely duplicates. The arguments are as for `find_conflicts`."""
    rules = _rules_of_files(files)
    conflicts = [conflict for conflict in _conflicts(rules) if is_wanted(conflict.note)]
    conflicting_pairs = {(conflict.first.quote, conflict.second.quote) for conflict in conflicts}
    duplicates = [note for note in _duplicates(rules) if (note.first, note.second) not in conflicting_pairs]
    return _conflict_notes(conflicts) + list(filter(is_wanted, duplicates))


def find_conflicts(files: Mapping[str, Contract], is_wanted: Callable[[Note], bool] = lambda note: True) -> list[Note]:
    """Return notes on the rules that contradict each other, within a file or across files.

    `files` maps each path, which the notes will quote, to the parsed file. `is_wanted` selects pairs of rules. It is
    applied before the pairs of a family become one note, so filtering the result instead could lose a wanted pair.
    """
    conflicts = _conflicts(_rules_of_files(files))
    return _conflict_notes(conflict for conflict in conflicts if is_wanted(conflict.note))


def is_conditional_title(title: str) -> bool:
    """Return whether a heading or lead-in limits its text to one case ("When deploying") or marks it as wrong."""
    return NOT in words(title) or bool(_CONDITION_OR_WARNING.search(title.lower()))


def _rules_of_files(files: Mapping[str, Contract]) -> list[_Rule]:
    """Return a rule for each sentence of the files' prose. Quotations, tables and code are skipped."""
    rules: list[_Rule] = []
    for path, contract in files.items():
        for block, units in contract.of_block.items():
            if block.kind is Kind.TEXT and not block.quoted:
                rules += _rules_of_block(block, [Quote(unit.line, unit.text, path) for unit in units])
    return rules


def _rules_of_block(block: Block, sentences: list[Quote]) -> Iterator[_Rule]:
    """Yield a rule for each of the block's sentences, except questions and sentences that end in a colon.

    A sentence with a condition or a label ("If it fails, ...", "Windows: ...") also limits the sentences after it.
    """
    conditions = [plain(above.text) for above in block.ancestors() if _sets_condition(above)]
    for sentence in sentences:
        essentials = tuple(essential_words(sentence.text))
        is_question_or_lead_in = sentence.text.rstrip("*_").endswith(("?", "？", ":", "："))
        if not is_question_or_lead_in:
            yield _Rule(sentence, block, essentials, tuple(conditions))
        has_condition_or_label = any(map(lexicon.is_condition_word, essentials)) or ":" in sentence.text
        if has_condition_or_label:
            conditions.append(plain(sentence.text))


def _sets_condition(lead_in: Block) -> bool:
    """Return whether a lead-in limits the rules under it: a list item, a short label, or one like "When deploying"."""
    if lead_in.item:
        return True
    is_label = not lead_in.text.endswith((".", "。")) and len(words(lead_in.text)) < _FEWEST_WORDS
    return is_label or is_conditional_title(lead_in.text)


def _conflicts(rules: Sequence[_Rule]) -> Iterator[_Conflict]:
    """Yield the pairs of look-alike rules that contradict each other. A very large group is compared only in part."""
    for group in _look_alike_groups(rules):
        for first, second in combinations(group[:_MOST_COMPARED], 2):
            if not _apply_at_same_time(first.block, second.block):
                continue
            if _are_about_different_cases(first, second):
                continue
            detail = _contradiction(first, second)
            if detail:
                yield _Conflict(first, second, detail)


def _look_alike_groups(rules: Sequence[_Rule]) -> list[list[_Rule]]:
    """Group the rules that have the same key words and hold under the same conditions."""
    groups: dict[_Likeness, list[_Rule]] = defaultdict(list)
    for rule in rules:
        key_words = tuple(_look_alike_key(rule))
        if len(key_words) > 1:  # one shared word doesn't show that two rules have the same subject
            groups[_Likeness(key_words, rule.conditions)].append(rule)
    return list(groups.values())


def _conflict_notes(conflicts: Iterable[_Conflict]) -> list[Note]:
    """Return a note for each conflict, but only one for a whole family of rules that differ by a number."""
    groups: dict[_NumberFamily | _Conflict, list[_Conflict]] = defaultdict(list)
    for conflict in conflicts:
        groups[_family_of(conflict) or conflict].append(conflict)
    return [_family_note(group) if len(group) > 1 else group[0].note for group in groups.values()]


def _family_of(conflict: _Conflict) -> _NumberFamily | None:
    """Return the family of a conflict whose rules differ only by a number; None for any other conflict."""
    first = conflict.first
    second = conflict.second
    is_about_negation = NOT in first.words + second.words
    if is_about_negation or _numbers(first) == _numbers(second):
        return None
    aligned = zip(first.words, second.words, strict=True)
    template = tuple(word if word == other else _ANY_NUMBER for word, other in aligned)
    return _NumberFamily(template, first.conditions, first.block.titles[-1:])


def _family_note(conflicts: list[_Conflict]) -> Note:
    """Return one note for a family's conflicts. It quotes the first pair and lists the numbers of all."""
    numbers = []
    for conflict in conflicts:
        for word, other in zip(conflict.first.words, conflict.second.words, strict=True):
            if word != other:
                numbers += [word, other]
    first_number, *other_numbers = dict.fromkeys(numbers)
    if len(other_numbers) == 1:
        return conflicts[0].note
    listed = ", ".join(other_numbers[:_MOST_NUMBERS_SHOWN])
    if len(other_numbers) > _MOST_NUMBERS_SHOWN:
        listed += " and more"
    return replace(conflicts[0].note, detail=f"number {first_number} against numbers {listed}")


def _are_about_different_cases(first: _Rule, second: _Rule) -> bool:
    """Return whether two rules explain different numbers, as "Code 1 means..." and "Code 2 means..." do."""
    both_explain = all(_EXPLAINED_NUMBER.search(rule.quote.text) for rule in (first, second))
    return both_explain and _numbers(first) != _numbers(second)


def _numbers(rule: _Rule) -> tuple[str, ...]:
    return tuple(filter(lexicon.is_number, rule.words))


def _look_alike_key(rule: _Rule) -> list[str]:
    """Return a key that is equal for rules that might contradict each other.

    It is the rule's words, sorted and without negations. Each number becomes "#", and both "enable" and "disable"
    become "enable/disable".
    """
    key_words = []
    for word in without_negations(rule.words):
        if lexicon.is_number(word):
            key_words.append(_ANY_NUMBER)
        else:
            key_words.append(_OPPOSITES_BY_WORD.get(word, word))
    return sorted(key_words)


def _apply_at_same_time(first: Block, second: Block) -> bool:
    """Return whether the rules of two blocks are in force at the same time."""
    if first is second and first.item:  # within one list item, the second sentence may be an exception to the first
        return False
    if Item.STEP in (first.item, second.item):  # a later step may undo an earlier one
        return False
    titles_of_only_one = set(first.titles) ^ set(second.titles)
    return not any(is_conditional_title(title) for title in titles_of_only_one)


def _contradiction(first: _Rule, second: _Rule) -> str | None:
    """Describe how two rules with the same `_look_alike_key` contradict each other. Return None if they don't."""
    aligned = zip(without_negations(first.words), without_negations(second.words), strict=True)
    differences = [(one, other) for one, other in aligned if one != other]
    if first.words.count(NOT) != second.words.count(NOT):  # "Commit it" against "Never commit it"
        return None if differences else "one forbids what the other asks for"
    if NOT in first.words:  # "Use tabs, not spaces" against "Use spaces, not tabs"
        return "each chooses what the other rejects" if _are_swapped(differences) else None

    # What is left is one different value: "Retry 3 times" against "Retry 5 times", or "enable" against "disable".
    if len(differences) != 1 or len(first.words) < _FEWEST_WORDS or not _are_in_same_section(first, second):
        return None
    first_word, second_word = differences[0]
    if first_word not in _main_clause_words(first.quote.text):  # they differ in a condition, so both can hold
        return None
    return f"number {first_word} against number {second_word}" if lexicon.is_number(first_word) else "opposite words"


def _are_swapped(differences: list[tuple[str, str]]) -> bool:
    """Return whether the differences are two words that changed places."""
    if len(differences) != 2:
        return False
    first_word, second_word = differences[0]
    return differences[1] == (second_word, first_word)


def _are_in_same_section(first: _Rule, second: _Rule) -> bool:
    """Return whether two rules stand under the same headings. Across files, only the nearest heading counts."""
    if first.quote.path == second.quote.path:
        return first.block.titles == second.block.titles
    return first.block.titles[-1:] == second.block.titles[-1:]


def _main_clause_words(text: str) -> list[str]:
    """Return a rule's words without its label and conditions: "retry twice", of "If slow, retry twice unless busy"."""
    opens_with_condition = any(map(lexicon.is_condition_word, words(text)[:1]))
    end_of_opening = "[:,]" if opens_with_condition else ":"
    after_opening = re.split(end_of_opening, text, maxsplit=1)[-1]
    main_clause = []
    for word in words(after_opening):
        if lexicon.is_condition_word(word):
            break
        main_clause.append(word)
    return main_clause


def _duplicates(rules: Sequence[_Rule]) -> Iterator[Note]:
    """Yield a note for each rule that is much like an earlier one. Only rules that share a rare word are compared."""
    words_by_rule = {rule: set(rule.words) for rule in rules}
    frequency = Counter(chain.from_iterable(words_by_rule.values()))
    earlier_by_rare_word: dict[str, list[_Rule]] = defaultdict(list)
    for rule, own_words in words_by_rule.items():
        if len(own_words) <= _FEWEST_WORDS:
            continue
        candidates = []
        for word in _rarest_words(own_words, frequency):
            candidates += earlier_by_rare_word[word][-_MOST_COMPARED:]
            earlier_by_rare_word[word].append(rule)
        similarity = {other: _similarity(own_words, words_by_rule[other]) for other in dict.fromkeys(candidates)}
        best = max(similarity, key=lambda other: similarity[other], default=None)
        if best and similarity[best] >= _DUPLICATE_SIMILARITY:
            yield _duplicate_note(best.quote, rule.quote)


def _rarest_words(stems: set[str], frequency: Counter[str]) -> list[str]:
    """Return so many of a rule's rarest words that any duplicate of the rule must contain one of them."""
    may_lack = int(len(stems) * (1 - _DUPLICATE_SIMILARITY))
    return sorted(stems, key=lambda word: (frequency[word], word))[: may_lack + 1]


def _similarity(first: set[str], second: set[str]) -> float:
    """Return the share of their words that two rules have in common."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)


def _duplicate_note(first: Quote, second: Quote) -> Note:
    detail = "the same words" if plain(first.text) == plain(second.text) else "nearly the same words"
    return Note(NoteKind.DUPLICATE, first, second, detail)
