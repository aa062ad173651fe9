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
    """The lines that differ from others of their kind, by index, each with the way in which it differs."""
    return odd_among(Recurrence(lines)) if len(lines) >= MIN_LINES else {}


def odd_among(recurrence: Recurrence) -> dict[int, Oddity]:
    """`odd_lines`, for lines that are already cut into fields."""
    if not recurrence.families:
        return {}
    families = list(dict.fromkeys(recurrence.families + recurrence.messages))  # one that didn't split is in both
    misfits = [*strays(recurrence.fields, families), *interruptions(recurrence)]
    odd = dict.fromkeys(misfits, Oddity.RARE_WORD)
    mentions = Mentions(recurrence.fields)
    for family in families:
        odd |= dict.fromkeys(lines_with_rare_words(family), Oddity.RARE_WORD)
        for at in family.varying:
            odd |= lines_with_odd_numbers(family, at)
            for number in mentions.unfinished(family, at):
                odd.setdefault(number, Oddity.UNFINISHED)
    return dict(sorted(odd.items()))
