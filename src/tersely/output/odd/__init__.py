"""The odd one out among recurring lines. It is found by comparison, so no list of trouble words is needed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from tersely.output.recurring import MIN_LINES, Family, Recurrence, messages


class Oddity(Enum):
    RARE_WORD = "a rare word where its neighbours agree"
    ZERO_OR_NEGATIVE = "a number that is zero or negative, unlike its neighbours'"
    FAR_NUMBER = "a number far from its neighbours'"
    UNFINISHED = "a start that has no end"


_MINORITY = 0.25  # the most of a column that can differ while the rest still agrees
_MAX_UNFINISHED = 0.2
_MAX_USUAL_WORDS = 4  # GET, POST and PUT are all usual
_MAX_STATUSES = 6  # where so few words fill a column, in whatever shares, one that is seldom seen is odd
_MAX_RARE_FORMS = 4  # with more, the lines end in free text, such as the names of tests
_LEAD_FIELDS = 8
_MAX_INTERRUPTION = 2  # lines
_FAR = 6  # times the spread of the usual numbers
_MEASURE = re.compile(
    r"(?:[$€£¥₹]|[^\d:]{1,40}:)?"  # a currency or a key
    r"([-+]?\d{1,18}(?:\.(\d{1,18}))?(?:[eE][-+]?\d{1,2})?)"  # the number, and its decimals
    r"(?:[^\d.]\D{0,7}|\.)?"  # a unit, or the end of a sentence
)
_BYTES = re.compile(r"(?:[kKMGT]i?)?B(?:/s)?|bytes")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)*(?:[eE][-+]\d+)?")
_WORD = re.compile(r"[^\W\d_]+")
_PUNCTUATION = ".:!"


def odd_lines(lines: Sequence[str]) -> dict[int, Oddity]:
    """The lines that differ from others of their kind, by index, each with the way in which it differs."""
    return odd_among(Recurrence(lines)) if len(lines) >= MIN_LINES else {}


def odd_among(recurrence: Recurrence) -> dict[int, Oddity]:
    """`odd_lines`, for lines that are already cut into fields."""
    if not recurrence.families:
        return {}
    families = list(recurrence.families)
    for family in recurrence.families:
        families += [message for message in messages(family) if message is not family]
    odd = dict.fromkeys(_strays(recurrence, families), Oddity.RARE_WORD)
    odd.update(dict.fromkeys(_interruptions(recurrence), Oddity.RARE_WORD))
    mentions = _Mentions(recurrence)
    for family in families:
        odd.update(dict.fromkeys(_with_rare_words(family), Oddity.RARE_WORD))
        for column, counts in zip(family.columns, family.counts, strict=True):
            if len(counts) == 1:
                continue
            if numbers := _odd_numbers(counts):
                rows = zip(family.numbers, column, strict=True)
                odd.update({number: numbers[value] for number, value in rows if value in numbers})
            if len(counts) >= MIN_LINES:
                for number in mentions.unfinished(family, column):
                    odd.setdefault(number, Oddity.UNFINISHED)
    return dict(sorted(odd.items()))


def _rare(total: int) -> int:
    """How many of so many lines can differ and still be exceptions, not a second usual kind."""
    return min(max(5, total // 25), int(total * _MINORITY))


def _few(total: int) -> int:
    """Like `_rare`, for a sign that is too weak to trust for so large a share."""
    return min(max(3, total // 30), int(total * _MINORITY))


def _with_rare_words(family: Family) -> Iterator[int]:
    """Lines with a rare word. One that shares no word with its family must at least stand in the midst of it."""
    differences: Counter[int] = Counter()
    agreeing = 0
    for at, (column, counts) in enumerate(zip(family.columns, family.counts, strict=True)):
        if len(counts) == 1:
            agreeing += 1
        elif not _scales_a_size(family, at) and (rare := _rare_values(counts)):
            agreeing += 1
            differences.update(number for number, value in zip(family.numbers, column, strict=True) if value in rare)
    members = set(family.numbers) if differences else set()
    for number, count in differences.items():
        if agreeing == 1 or count < agreeing or {number - 1, number + 1} <= members:
            yield number


def _scales_a_size(family: Family, at: int) -> bool:
    """Whether a column holds the units of sizes that range so widely that another unit is no surprise."""
    if at == 0 or not all(map(_BYTES.fullmatch, family.counts[at])):
        return False
    sizes = sorted(float(found[1]) for value in family.columns[at - 1] if (found := _MEASURE.fullmatch(value)))
    margin = len(sizes) // 10 + 1
    return len(sizes) >= MIN_LINES and sizes[-1 - margin] > _FAR * sizes[margin]


def _rare_values(counts: Counter[str]) -> set[str]:
    """Values that are rare as they stand, or else in their form or in a part."""
    total = counts.total()
    commonest = max(counts, key=counts.__getitem__)
    measure = _MEASURE.fullmatch(commonest)
    # A bare integer may be a status. Times and sizes always jitter, and are judged as numbers.
    is_word = not measure or commonest.strip(_PUNCTUATION).isdecimal()
    if is_word and (rare := _minority(counts, _rare(total), _MAX_USUAL_WORDS)):
        return rare
    seldom = {value for value, count in counts.items() if count < MIN_LINES - 1}
    if is_word and seldom and len(counts) - len(seldom) <= _MAX_STATUSES and len(seldom) <= _few(total) // 2:
        return seldom
    rare = _with_rare_forms(counts)
    return rare if measure else rare | _lacking_a_word(counts)


def _with_rare_forms(counts: Counter[str]) -> set[str]:
    """Values that are rare apart from their numbers, as `41s` is among `12ms` and `9ms`."""
    forms = dict(zip(counts, _NUMBER.sub("0", "\n".join(counts)).split("\n"), strict=True))
    seen: Counter[str] = Counter()
    for value, form in forms.items():
        seen[form] += counts[value]
    rare = _minority(seen, _rare(counts.total()), usual=1)
    return {value for value, form in forms.items() if form in rare}


def _lacking_a_word(counts: Counter[str]) -> set[str]:
    """Values without a word that nearly all others hold, such as their folder or their extension."""
    total = counts.total()
    words = {value: _words_in(value) for value in counts}
    holders = Counter(word for value in counts.elements() for word in words[value])
    usual = {word for word, count in holders.items() if count >= total - _few(total)}
    return {value for value in counts if not usual <= words[value]}


def _words_in(value: str) -> set[str]:
    """Its words. Where a script may put no space between them, any two letters in a row count as one."""
    if value.isascii():
        return set(_WORD.findall(value))
    return {word[at : at + 2] for word in _WORD.findall(value) for at in range(max(1, len(word) - 1))}


def _minority(counts: Counter[str], allowed: int, usual: int) -> set[str]:
    """The rare words, if they add up to no more than `allowed` beside at most so many `usual` ones."""
    top = max(counts.values())
    if top < MIN_LINES - 1:
        return set()
    rare = {word for word, count in counts.items() if count <= min(allowed, (count + top) * _MINORITY)}
    if len(counts) - len(rare) > usual or sum(counts[word] for word in rare) > allowed:
        return set()
    return rare


def _odd_numbers(counts: Counter[str]) -> dict[str, Oddity]:
    """The values of a column of numbers that are zero, negative or far off, while the others are not."""
    total = counts.total()
    measures = {value: found for value in counts if (found := _MEASURE.fullmatch(value))}
    sizes = {value: float(found[1]) for value, found in measures.items()}
    ordered = sorted(size for value, size in sizes.items() for _ in range(counts[value]))
    if len(ordered) < max(MIN_LINES, total * (1 - _MINORITY)):
        return {}
    margin = max(1, len(ordered) // 10)
    low = ordered[margin]
    high = ordered[-1 - margin]
    last_digit = 10.0 ** -max(len(found[2] or "") for found in measures.values())
    reach = _FAR * max(high - low, 5 * last_digit)
    odd = {value: Oddity.FAR_NUMBER for value, size in sizes.items() if not low - reach <= size <= high + reach}
    if ordered[0] >= 0 and list(sizes.values()) == sorted(sizes.values()) and len(sizes) >= MIN_LINES:
        return odd  # a count has to start somewhere
    odd.update({value: Oddity.FAR_NUMBER for value, size in sizes.items() if 0 < size * _FAR**2 < low})
    negative = [value for value, size in sizes.items() if size < 0]
    zero = [value for value, size in sizes.items() if size == 0]
    for below in (negative, negative + zero):
        if sum(counts[value] for value in below) <= total * _MINORITY:
            odd.update(dict.fromkeys(below, Oddity.ZERO_OR_NEGATIVE))
    return odd


def _strays(recurrence: Recurrence, families: list[Family]) -> Iterator[int]:
    """Lines that begin like a family's but go on differently, such as one with a remark at its end."""
    leads = {lead for family in families if (lead := _lead(family))}
    by_lead: dict[_Lead, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    words_at: dict[int, dict[str, _Lead]] = defaultdict(dict)
    for lead in leads:
        words_at[lead.place][lead.word] = lead
    for place, words in words_at.items():
        for number, fields in enumerate(recurrence.fields):
            if place < len(fields.values) and fields.values[place] in words:
                by_lead[words[fields.values[place]]][fields.punctuation].append(number)
    for forms in by_lead.values():
        sizes = Counter({form: len(numbers) for form, numbers in forms.items()})
        rare = _minority(sizes, _rare(sizes.total()), _MAX_USUAL_WORDS)
        if len(rare) <= _MAX_RARE_FORMS:
            yield from (number for form in rare for number in forms[form])


def _interruptions(recurrence: Recurrence) -> Iterator[int]:
    """Lines of no family that stand in the midst of one, where hardly any other line does."""
    members = {number for family in recurrence.families for number in family.numbers}
    for family in recurrence.families:
        gaps = [range(above + 1, below) for above, below in pairwise(family.numbers) if below > above + 1]
        if len(gaps) <= _few(len(family.numbers)):
            between = [number for gap in gaps if len(gap) <= _MAX_INTERRUPTION for number in gap]
            yield from (number for number in between if number not in members and recurrence.fields[number].values)


class _Lead(NamedTuple):
    place: int
    word: str


def _lead(family: Family) -> _Lead | None:
    """The first word that a family agrees on."""
    for place, counts in enumerate(family.counts[:_LEAD_FIELDS]):
        word = max(counts, key=counts.__getitem__)
        if counts[word] >= len(family.rows) * (1 - _MINORITY) and not _MEASURE.match(word):
            return _Lead(place, word)
    return None


class _Mentions:
    """The first and the last line on which each word stands."""

    def __init__(self, recurrence: Recurrence) -> None:
        lines = list(enumerate(recurrence.fields))
        self._first = {value: number for number, fields in reversed(lines) for value in fields.values}
        self._last = {value: number for number, fields in lines for value in fields.values}
        for value in [value for value in self._first if value[-1] in _PUNCTUATION]:
            word = value.rstrip(_PUNCTUATION)
            self._first[word] = min(self._first[value], self._first.get(word, len(lines)))
            self._last[word] = max(self._last[value], self._last.get(word, 0))

    def unfinished(self, family: Family, column: Sequence[str]) -> list[int]:
        """The lines that bring in a name that never returns, in a column whose names nearly all do."""
        words = [value.rstrip(_PUNCTUATION) for value in column]
        rows = zip(family.numbers, words, strict=True)
        starts = {number: word for number, word in rows if self._first[word] == number}
        open_ended = [number for number, word in starts.items() if self._last[word] == number]
        # Where a few values come round again and again, as timings do, a new one starts nothing.
        names_things = len(starts) >= max(MIN_LINES, len(words) // 4)
        if not names_things or not 0 < len(open_ended) <= len(starts) * _MAX_UNFINISHED:
            return []
        # Nor is it an end when a value returns in one more line of the same message.
        members = set(family.numbers)
        ends_elsewhere = [word for word in starts.values() if self._last[word] not in members]
        return open_ended if 2 * len(ends_elsewhere) > len(starts) or _has_phases(family) else []


def _has_phases(family: Family) -> bool:
    """Whether a column takes turns among a few words, such as `started` and `done`."""
    columns = [counts for counts in family.counts if 1 < len(counts) <= _MAX_USUAL_WORDS]
    return any(sorted(counts.values())[-2] >= MIN_LINES - 1 for counts in columns)
