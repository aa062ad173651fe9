"""Lines that stand out by not fitting the family beside them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tersely.output.odd.numbers import MEASURE
from tersely.output.odd.shares import MINORITY, max_weak_exceptions, rare_keys
from tersely.output.recurring import Family, Fields, Recurrence

_MAX_RARE_FORMS = 4  # with more, the lines end in free text, such as the names of tests
_LEAD_COLUMNS = 8
_MAX_INTERRUPTION = 2  # lines


def strays(fields: Fields, families: list[Family]) -> Iterator[int]:
    """Yield the lines that begin with a family's word but have other punctuation, as with a remark at the end."""
    for column_index, words in _leading_words(families).items():
        lines_by_word = defaultdict(list)
        for number, values in enumerate(fields.values):
            if column_index < len(values) and values[column_index] in words:
                lines_by_word[values[column_index]].append(number)
        for numbers in lines_by_word.values():
            yield from _with_rare_punctuation(fields, numbers)


def interruptions(recurrence: Recurrence) -> Iterator[int]:
    """Yield the lines that belong to no family and interrupt one that otherwise runs almost unbroken."""
    fields = recurrence.fields
    recurring = {family.punctuation for family in recurrence.families}
    for family in recurrence.families:
        for number in _lines_in_rare_breaks(family.line_numbers):
            if fields.values[number] and fields.punctuation[number] not in recurring:
                yield number


def _leading_words(families: list[Family]) -> dict[int, set[str]]:
    """Return the first word that most lines of each family share, such as `Compiling`, keyed by its column."""
    words = defaultdict(set)
    for family in families:
        for column_index, counts in enumerate(family.counts[:_LEAD_COLUMNS]):
            commonest = max(counts, key=counts.__getitem__)
            is_agreed = counts[commonest] >= len(family.line_numbers) * (1 - MINORITY)
            if is_agreed and not MEASURE.match(commonest):
                words[column_index].add(commonest)
                break
    return words


def _with_rare_punctuation(fields: Fields, numbers: list[int]) -> list[int]:
    """Return those of the lines whose punctuation is rare among them."""
    punctuations = [fields.punctuation[number] for number in numbers]
    rare = rare_keys(Counter(punctuations))
    if not rare or len(rare) > _MAX_RARE_FORMS:
        return []
    return [number for number in numbers if fields.punctuation[number] in rare]


def _lines_in_rare_breaks(numbers: list[int]) -> list[int]:
    """Return the line numbers that are skipped, one or two at a time, in the ascending list `numbers`.

    The result is empty if the list has more than a few breaks, since a break is then nothing unusual.
    """
    allowed_breaks = max_weak_exceptions(len(numbers))
    skipped: list[int] = []
    for above, below in pairwise(numbers):
        if below == above + 1:
            continue
        allowed_breaks -= 1
        if allowed_breaks < 0:
            return []
        between = range(above + 1, below)
        if len(between) <= _MAX_INTERRUPTION:
            skipped += between
    return skipped
