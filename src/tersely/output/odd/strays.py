"""Lines that stand out by not fitting the family beside them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tersely.output.odd.numbers import MEASUREMENT
from tersely.output.odd.shares import MINORITY_SHARE, max_weak_exceptions, rare_keys
from tersely.output.recurring import Family, ParsedLines, RecurringLines

_MAX_RARE_FORMS = 4  # with more, the lines end in free text, such as the names of tests
_LEAD_COLUMNS = 8
_MAX_INTERRUPTION = 2  # lines


def lines_with_rare_punctuation(parsed: ParsedLines, families: list[Family]) -> Iterator[int]:
    """Yield the indexes of lines that start like a group of similar lines, but have other punctuation.

    Among many lines like `Compiling foo v1.0`, that would be `Compiling bar v2.0 (retry)`.
    """
    for column_index, words in _leading_words(families).items():
        lines_by_word = defaultdict(list)
        for index, values in enumerate(parsed.values):
            if column_index < len(values) and values[column_index] in words:
                lines_by_word[values[column_index]].append(index)
        for indexes in lines_by_word.values():
            yield from _with_rare_punctuation(parsed, indexes)


def interrupting_lines(recurring_lines: RecurringLines) -> Iterator[int]:
    """Yield the indexes of one-off lines that interrupt a long, otherwise unbroken run of similar lines."""
    parsed = recurring_lines.parsed
    recurring_punctuation = {family.punctuation for family in recurring_lines.families}
    for family in recurring_lines.families:
        for index in _lines_in_rare_breaks(family.line_indexes):
            has_words = parsed.values[index]
            if has_words and parsed.punctuation[index] not in recurring_punctuation:
                yield index


def _leading_words(families: list[Family]) -> dict[int, set[str]]:
    """Find the first word that most lines of each family share, such as `Compiling`. Numbers don't count.

    Return those words grouped by the index of their column.
    """
    words = defaultdict(set)
    for family in families:
        for column_index, value_counts in enumerate(family.value_counts[:_LEAD_COLUMNS]):
            commonest = max(value_counts, key=value_counts.__getitem__)
            is_shared = value_counts[commonest] >= len(family.line_indexes) * (1 - MINORITY_SHARE)
            if is_shared and not MEASUREMENT.match(commonest):
                words[column_index].add(commonest)
                break
    return words


def _with_rare_punctuation(parsed: ParsedLines, indexes: list[int]) -> list[int]:
    """Return those of the lines whose punctuation is rare among them."""
    punctuations = [parsed.punctuation[index] for index in indexes]
    rare = rare_keys(Counter(punctuations))
    if not rare or len(rare) > _MAX_RARE_FORMS:
        return []
    return [index for index in indexes if parsed.punctuation[index] in rare]


def _lines_in_rare_breaks(indexes: list[int]) -> list[int]:
    """Return the indexes that are skipped, one or two at a time, in an ascending list: [1, 2, 4, 5] gives [3].

    The result is empty if the list has more than a few breaks, since a break is then nothing unusual.
    """
    allowed_breaks = max_weak_exceptions(len(indexes))
    skipped: list[int] = []
    for above, below in pairwise(indexes):
        if below == above + 1:
            continue
        allowed_breaks -= 1
        if allowed_breaks < 0:
            return []
        between = range(above + 1, below)
        if len(between) <= _MAX_INTERRUPTION:
            skipped += between
    return skipped
