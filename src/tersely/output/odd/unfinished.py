"""A start that has no end: a name that is never mentioned again, where nearly all others are."""

from __future__ import annotations

from tersely.output.odd.shares import END_MARKS, MAX_USUAL_WORDS, MIN_USUAL_COUNT
from tersely.output.recurring import MIN_LINES, Family, ParsedLines

_MAX_UNFINISHED = 0.2  # of the starts


class Mentions:
    """The first and the last line on which each word stands."""

    def __init__(self, parsed: ParsedLines) -> None:
        """Record the first and last line of every word in the output."""
        self._first_line: dict[str, int] = {}
        self._last_line: dict[str, int] = {}
        for index, values in enumerate(parsed.values):
            for value in values:
                if value not in self._first_line:
                    self._first_line[value] = index
                self._last_line[value] = index
        # `job7.` at the end of a sentence is also a mention of `job7`.
        punctuated = [value for value in self._first_line if value[-1] in END_MARKS]
        for value in punctuated:
            word = value.rstrip(END_MARKS)
            first = self._first_line[value]
            last = self._last_line[value]
            self._first_line[word] = min(first, self._first_line.get(word, first))
            self._last_line[word] = max(last, self._last_line.get(word, last))

    def unfinished_lines(self, family: Family, column_index: int) -> list[int]:
        """Return the family's lines that start something which never ends, as `started job7` with no `done job7`.

        A start is a line that first mentions a name in this column. Its end is the last line that mentions the name.
        """
        # Where a few values come round again and again, as timings do, they are no names.
        least_starts = max(MIN_LINES, len(family.line_indexes) // 4)
        if len(family.value_counts[column_index]) < least_starts:
            return []
        end_of_start = self._ends_by_start(family, column_index)
        unfinished = [start for start, end in end_of_start.items() if end == start]
        nearly_all_finish = len(unfinished) <= len(end_of_start) * _MAX_UNFINISHED
        if len(end_of_start) < least_starts or not unfinished or not nearly_all_finish:
            return []
        # A name that only returns in the same message has not ended. Real ends are other messages, or other statuses.
        family_lines = set(family.line_indexes)
        ends_in_other_messages = [end for end in end_of_start.values() if end not in family_lines]
        has_real_ends = len(ends_in_other_messages) > len(end_of_start) / 2 or _has_status_column(family)
        return unfinished if has_real_ends else []

    def _ends_by_start(self, family: Family, column_index: int) -> dict[int, int]:
        """Map each line that first mentions its word in this column to the last line that mentions the word."""
        ends = {}
        for index, value in zip(family.line_indexes, family.columns[column_index], strict=True):
            word = value.rstrip(END_MARKS)
            if self._first_line[word] == index:
                ends[index] = self._last_line[word]
        return ends


def _has_status_column(family: Family) -> bool:
    """Return whether a column takes turns among a few words, such as `started` and `done`."""
    for value_counts in family.value_counts:
        usual_words = [word for word, count in value_counts.items() if count >= MIN_USUAL_COUNT]
        if len(value_counts) <= MAX_USUAL_WORDS and len(usual_words) > 1:
            return True
    return False
