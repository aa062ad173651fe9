"""Lines that recur with other values, found by their punctuation and so in any language."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

MIN_LINES = 5  # fewer lines than this are a coincidence
CLOCK = r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"

_MAX_CHARS = 2000
_SEPARATORS = r"\s,;=()\[\]{}<>\"'|，；：（）、。「」【】"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han put no space around a word
_FIELD = re.compile(rf"({CLOCK}(?![^{_SEPARATORS}])|[^{_SEPARATORS}{_UNSPACED}]+|[{_UNSPACED}]+)")
_MAX_KINDS = 12  # of message that one run of punctuation may be split into
_SPLIT_COLUMNS = 8
_SPLIT_DEPTH = 2


@dataclass(slots=True)
class Fields:
    """A line cut into its words and values. There is a gap before each of them and one at the end."""

    values: list[str]
    gaps: list[str]
    punctuation: str  # the gaps without their padding


@dataclass
class Family:
    """Lines with the same punctuation and number of fields."""

    numbers: list[int]
    rows: list[Fields]

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*[row.values for row in self.rows], strict=True))

    @cached_property
    def counts(self) -> list[Counter[str]]:
        return [Counter(column) for column in self.columns]

    def only(self, places: Sequence[int]) -> Family:
        """The family of the rows at these places."""
        return Family([self.numbers[i] for i in places], [self.rows[i] for i in places])


class Recurrence:
    """The fields of each line of an output, and the families that they form."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.fields: list[Fields] = []
        by_punctuation: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(lines):
            parts = _FIELD.split(line) if len(line) <= _MAX_CHARS else [line]
            gaps = parts[::2]
            fields = Fields(parts[1::2], gaps, "x".join(gaps).replace(" ", ""))
            self.fields.append(fields)
            if fields.values:
                by_punctuation[fields.punctuation].append(number)
        self.families = [
            Family(numbers, [self.fields[number] for number in numbers])
            for numbers in by_punctuation.values()
            if len(numbers) >= MIN_LINES
        ]


def messages(family: Family, depth: int = _SPLIT_DEPTH) -> list[Family]:
    """Split a family into the messages that merely share its punctuation. Rows of no recurring message are left out.

    A column tells messages apart if fixing its word also fixes another column, for most rows.
    """
    if depth == 0:
        return [family]
    varying = [at for at, counts in enumerate(family.counts) if len(counts) > 1]
    for at in varying[:_SPLIT_COLUMNS]:
        kinds = [word for word, count in family.counts[at].items() if count >= MIN_LINES and not word[0].isdigit()]
        covered = sum(family.counts[at][word] for word in kinds)
        if not 0 < len(kinds) <= _MAX_KINDS or 2 * covered < len(family.rows):
            continue
        places = defaultdict(list)
        for place, word in enumerate(family.columns[at]):
            places[word].append(place)
        parts = [family.only(places[word]) for word in kinds]
        others = [other for other in varying if other != at]
        settled = [part for part in parts if any(len(part.counts[other]) == 1 for other in others)]
        if 2 * sum(len(part.rows) for part in settled) > covered:
            return [message for part in parts for message in messages(part, depth - 1)]
    return [family]
