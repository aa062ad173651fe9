"""Lines that stand out by not fitting the family beside them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tersely.output.odd.numbers import MEASURE
from tersely.output.odd.shares import MINORITY, few, rare_keys
from tersely.output.recurring import Family, Fields, Recurrence

_MAX_RARE_FORMS = 4  # with more, the lines end in free text, such as the names of tests
_LEAD_COLUMNS = 8
_MAX_INTERRUPTION = 2  # lines


def strays(fields: Fields, families: list[Family]) -> Iterator[int]:
    """The lines that begin like a family's but go on differently, such as one with a remark at its end."""
    for at, words in _leading_words(families).items():
        lines_by_word = defaultdict(list)
        for number, values in enumerate(fields.values):
            if at < len(values) and values[at] in words:
                lines_by_word[values[at]].append(number)
        for numbers in lines_by_word.values():
            yield from _with_rare_punctuation(fields, numbers)


def interruptions(recurrence: Recurrence) -> Iterator[int]:
    """The lines of no family that stand in the midst of one, where hardly any other line does."""
    fields = recurrence.fields
    recurring = {family.punctuation for family in recurrence.families}
    for family in recurrence.families:
        for number in _lines_in_rare_breaks(family.numbers):
            if fields.values[number] and fields.punctuation[number] not in recurring:
                yield number


def _leading_words(families: list[Family]) -> dict[int, set[str]]:
    """The first word on which each family agrees, by the index of its column."""
    words = defaultdict(set)
    for family in families:
        for at, counts in enumerate(family.counts[:_LEAD_COLUMNS]):
            commonest = max(counts, key=counts.__getitem__)
            is_agreed = counts[commonest] >= len(family.numbers) * (1 - MINORITY)
            if is_agreed and not MEASURE.match(commonest):
                words[at].add(commonest)
                break
    return words


def _with_rare_punctuation(fields: Fields, numbers: list[int]) -> list[int]:
    """Those of the lines whose punctuation is rare among them."""
    punctuations = [fields.punctuation[number] for number in numbers]
    rare = rare_keys(Counter(punctuations))
    if not rare or len(rare) > _MAX_RARE_FORMS:
        return []
    return [number for number in numbers if fields.punctuation[number] in rare]


def _lines_in_rare_breaks(numbers: list[int]) -> list[int]:
    """The lines that rising `numbers` skip, one or two at a time. None, if they skip often."""
    allowed_breaks = few(len(numbers))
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
