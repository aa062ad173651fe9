"""A start that has no end: a name that is never mentioned again, where nearly all others are."""

from __future__ import annotations

from tersely.output.odd.shares import END_MARKS, MAX_USUAL_WORDS, USUAL_COUNT
from tersely.output.recurring import MIN_LINES, Family, Fields

_MAX_UNFINISHED = 0.2  # of the starts


class Mentions:
    """The first and the last line on which each word stands."""

    def __init__(self, fields: Fields) -> None:
        self._first: dict[str, int] = {}
        self._last: dict[str, int] = {}
        for number, values in enumerate(fields.values):
            for value in values:
                if value not in self._first:
                    self._first[value] = number
                self._last[value] = number
        # `job7.` is a mention of `job7`.
        for value in [value for value in self._first if value[-1] in END_MARKS]:
            word = value.rstrip(END_MARKS)
            self._first[word] = min(self._first[value], self._first.get(word, len(fields.values)))
            self._last[word] = max(self._last[value], self._last.get(word, 0))

    def unfinished(self, family: Family, column_index: int) -> list[int]:
        """Return the lines that start something which never ends, as `started job7` with no `done job7`.

        Such a line brings in a name in this column that no later line mentions, while nearly all other names recur.
        """
        # Where a few values come round again and again, as timings do, a new one starts nothing.
        least_starts = max(MIN_LINES, len(family.line_numbers) // 4)
        if len(family.counts[column_index]) < least_starts:
            return []
        ends = self._ends_by_start(family, column_index)
        open_ended = [start for start, end in ends.items() if end == start]
        if len(ends) < least_starts or not 0 < len(open_ended) <= len(ends) * _MAX_UNFINISHED:
            return []
        # Nor is it an end when a value returns in one more line of the same message.
        members = set(family.line_numbers)
        ends_elsewhere = [end for end in ends.values() if end not in members]
        return open_ended if len(ends_elsewhere) > len(ends) / 2 or _has_phases(family) else []

    def _ends_by_start(self, family: Family, column_index: int) -> dict[int, int]:
        """Map each line that first mentions its word in this column to the last line that mentions the word."""
        ends = {}
        for number, value in zip(family.line_numbers, family.columns[column_index], strict=True):
            word = value.rstrip(END_MARKS)
            if self._first[word] == number:
                ends[number] = self._last[word]
        return ends


def _has_phases(family: Family) -> bool:
    """Return whether a column takes turns among a few words, such as `started` and `done`."""
    for counts in family.counts:
        usual_words = [word for word, count in counts.items() if count >= USUAL_COUNT]
        if len(counts) <= MAX_USUAL_WORDS and len(usual_words) > 1:
            return True
    return False
