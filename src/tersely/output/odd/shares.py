"""The ways in which a line can be odd, and how few have to differ for that."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from tersely.output.recurring import MIN_LINES

MINORITY_SHARE = 0.25  # the most of a column that can differ while the rest still agrees
MAX_USUAL_WORDS = 4  # GET, POST and PUT are all usual
MIN_USUAL_COUNT = MIN_LINES - 1  # what the smallest family has beside one odd line
END_MARKS = ".:!"


class Oddity(Enum):
    RARE_WORD = "a rare word where its neighbours agree"
    ZERO_OR_NEGATIVE = "a number that is zero or negative, unlike its neighbours'"
    FAR_NUMBER = "a number far from its neighbours'"
    UNFINISHED = "a start that has no end"


def max_weak_exceptions(total: int) -> int:
    """Return how many of `total` lines may differ in a minor way, such as a missing word, and still count as odd.

    That is 3, or one in 30 if that is more, but never over a quarter.
    """
    return min(max(3, total // 30), int(total * MINORITY_SHARE))


def max_exceptions(total: int) -> int:
    """Return how many of `total` lines may differ and still be exceptions, and not a second usual kind.

    That is 5, or one in 25 if that is more, but never over a quarter.
    """
    return min(max(5, total // 25), int(total * MINORITY_SHARE))


def rare_keys(counts: Mapping[str, int], max_usual: int = MAX_USUAL_WORDS) -> set[str]:
    """Return the keys with a low count: `{"ok": 50, "stale": 1}` gives `{"stale"}`.

    The set is empty if the rare keys add up to too many to be exceptions, or if over `max_usual` other keys remain.
    """
    allowed = max_exceptions(sum(counts.values()))
    highest = max(counts.values())
    if highest < MIN_USUAL_COUNT or len(counts) > allowed + max_usual:  # no key is usual, or there are too many keys
        return set()
    # A rare key is also a minority beside the commonest key alone.
    rare = {key for key, count in counts.items() if count <= allowed and count <= (count + highest) * MINORITY_SHARE}
    usual_keys = len(counts) - len(rare)
    rare_lines = sum(counts[key] for key in rare)
    return rare if usual_keys <= max_usual and rare_lines <= allowed else set()
