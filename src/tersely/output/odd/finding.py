"""Run every test for odd lines on an output."""

from __future__ import annotations

from collections.abc import Sequence

from tersely.output.odd.numbers import lines_with_odd_numbers
from tersely.output.odd.shares import Oddity
from tersely.output.odd.strays import interrupting_lines, lines_with_rare_punctuation
from tersely.output.odd.unfinished import Mentions
from tersely.output.odd.words import lines_with_rare_words
from tersely.output.recurring import MIN_LINES, RecurringLines


def odd_lines(lines: Sequence[str]) -> dict[int, Oddity]:
    """Return the indexes of the lines that differ from others of their kind, each with the kind of oddity."""
    return odd_lines_in_families(RecurringLines(lines)) if len(lines) >= MIN_LINES else {}


def odd_lines_in_families(recurring_lines: RecurringLines) -> dict[int, Oddity]:
    """Return the lines that differ from similar lines, by index, each with the way in which it differs.

    A family is a group of lines with the same punctuation. Lines are compared within each family, and again within each
    log message that a family splits into.
    """
    if not recurring_lines.families:
        return {}
    families = list(dict.fromkeys(recurring_lines.families + recurring_lines.messages))  # without duplicates
    misfits = [*lines_with_rare_punctuation(recurring_lines.parsed, families), *interrupting_lines(recurring_lines)]
    odd = dict.fromkeys(misfits, Oddity.RARE_WORD)
    mentions = Mentions(recurring_lines.parsed)
    for family in families:
        odd |= dict.fromkeys(lines_with_rare_words(family), Oddity.RARE_WORD)
        for column_index in family.varying_columns:
            odd |= lines_with_odd_numbers(family, column_index)
            for index in mentions.unfinished_lines(family, column_index):
                odd.setdefault(index, Oddity.UNFINISHED)  # unless it is odd in another way
    return dict(sorted(odd.items()))
