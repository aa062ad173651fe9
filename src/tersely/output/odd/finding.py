"""Put every sign of oddity to the lines of an output."""

from __future__ import annotations

from collections.abc import Sequence

from tersely.output.odd.numbers import lines_with_odd_numbers
from tersely.output.odd.shares import Oddity
from tersely.output.odd.strays import interruptions, strays
from tersely.output.odd.unfinished import Mentions
from tersely.output.odd.words import lines_with_rare_words
from tersely.output.recurring import MIN_LINES, Recurrence


def odd_lines(lines: Sequence[str]) -> dict[int, Oddity]:
    """Return the indexes of the lines that differ from others of their kind, each with the kind of oddity."""
    return odd_among(Recurrence(lines)) if len(lines) >= MIN_LINES else {}


def odd_among(recurrence: Recurrence) -> dict[int, Oddity]:
    """Return the odd lines, as `odd_lines` does, of an output that is already split into families."""
    if not recurrence.families:
        return {}
    families = list(dict.fromkeys(recurrence.families + recurrence.messages))  # one that didn't split is in both
    misfits = [*strays(recurrence.fields, families), *interruptions(recurrence)]
    odd = dict.fromkeys(misfits, Oddity.RARE_WORD)
    mentions = Mentions(recurrence.fields)
    for family in families:
        odd |= dict.fromkeys(lines_with_rare_words(family), Oddity.RARE_WORD)
        for column_index in family.varying:
            odd |= lines_with_odd_numbers(family, column_index)
            for number in mentions.unfinished(family, column_index):
                odd.setdefault(number, Oddity.UNFINISHED)  # unless it is odd in another way
    return dict(sorted(odd.items()))
