"""Which lines become a table: those that recur close together, where the table is clearly shorter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tersely.output.odd import odd_among
from tersely.output.recurring import MIN_LINES, Family, Recurrence, messages
from tersely.output.tables import notation, ranges
from tersely.output.tables.forms import Form, evenly_spaced, form_of, log_clock, usual_rows
from tersely.support.tokens import estimate

_MAX_GAP = 3  # other lines between two rows; any further and the reader has lost sight of the form
_MAX_FORMS = 8
_MIN_DENSITY = 0.6  # rows among the lines of a table; with fewer, it no longer reads at a glance
_MIN_TOKENS = 20
_MIN_SHARE = 0.15  # of the tokens of its lines, that a table must save to be worth the reader's trouble


@dataclass(frozen=True)
class Table:
    """`text` stands for `lines[start:end]`."""

    start: int
    end: int
    text: list[str]
    lossy: bool  # a clock or a bar has shrunk, so the original can't be rebuilt from the text


def tabulate(lines: Sequence[str], whole: Container[int] = ()) -> list[Table]:
    """The tables that save tokens, in order. Odd lines, and those whose index is in `whole`, stay as they are."""
    if len(lines) < MIN_LINES or any(line.startswith(notation.ROWS) for line in lines):
        return []
    recurrence = Recurrence(lines)
    families = _candidates(recurrence, lines, whole)
    counters = {family.rows[0].punctuation: ranges.counters(family.columns) for family in recurrence.families}
    tables: list[Table] = []
    for family in families:
        tables += _counted_runs(family, lines, counters[family.rows[0].punctuation])
    taken = {number for table in tables for number in range(table.start, table.end)}
    for stretch in _stretches(families, taken):
        table = _listed(stretch, lines)
        if table:
            tables.append(table)
    return sorted(tables, key=lambda table: table.start)


def _candidates(recurrence: Recurrence, lines: Sequence[str], whole: Container[int]) -> list[Family]:
    """The recurring messages that have enough in common, without the lines that must stay whole."""
    found = [part for family in recurrence.families for one in messages(family) for part in evenly_spaced(one)]
    odd = odd_among(recurrence) if found else {}
    candidates = []
    for family in found:
        clock = log_clock(family, lines)
        paused = set() if clock is None else ranges.pauses(family.columns[clock])
        places = [
            place
            for place in usual_rows(family)
            if place not in paused and family.numbers[place] not in odd and family.numbers[place] not in whole
        ]
        if len(places) >= MIN_LINES:
            candidates.append(family.only(places))
    return candidates


def _counted_runs(family: Family, lines: Sequence[str], counters: set[int]) -> Iterator[Table]:
    """One-line tables for unbroken runs in which only clocks and counters move."""
    for _, run in groupby(range(len(family.numbers)), lambda place: family.numbers[place] - place):
        places = list(run)
        if len(places) < MIN_LINES:
            continue
        form = form_of(family.only(places), lines, counters)
        if not form:
            continue
        if notation.RANGE in form.template:
            text = notation.heading(len(places), [form.template], lettered=False)
        else:
            text = [notation.repeated(len(places), form.template)]
        start = family.numbers[places[0]]
        table = Table(start, start + len(places), text, form.lossy)
        if _pays(table, [form], lines):
            yield table


def _stretches(families: list[Family], taken: set[int]) -> Iterator[list[Family]]:
    """The families of each stretch of the output in which rows follow one another closely."""
    rows = sorted(
        (number, which, place) for which, family in enumerate(families) for place, number in enumerate(family.numbers)
    )
    stretches: list[dict[int, list[int]]] = []
    previous = None
    for number, which, place in rows:
        if number in taken:
            previous = None
            continue
        if previous is None or number - previous > _MAX_GAP + 1:
            stretches.append(defaultdict(list))
        stretches[-1][which].append(place)
        previous = number
    for stretch in stretches:
        yield [families[which].only(places) for which, places in stretch.items() if len(places) >= MIN_LINES]


def _listed(families: list[Family], lines: Sequence[str]) -> Table | None:
    """The table of the forms that save most in one stretch."""
    forms = [form for family in families if (form := form_of(family, lines))]
    savings = {form.template: _saving(form, lines) for form in forms}
    forms.sort(key=lambda form: -savings[form.template])
    forms = [form for form in forms[:_MAX_FORMS] if savings[form.template] > 0]
    if not forms:
        return None
    table = _written(sorted(forms, key=lambda form: min(form.rows)), lines)
    return table if _pays(table, forms, lines) else None


def _saving(form: Form, lines: Sequence[str]) -> float:
    """The tokens that a form saves beyond the least that is worth it."""
    before = _tokens([lines[number] for number in form.rows])
    after = _tokens([form.template, *notation.packed([f"{notation.LETTERS[0]} {row}" for row in form.rows.values()])])
    return before * (1 - _MIN_SHARE) - after


def _written(forms: list[Form], lines: Sequence[str]) -> Table:
    lettered = len(forms) > 1 or not forms[0].has_values
    rows: dict[int, str] = {}
    for letter, form in zip(notation.LETTERS, forms, strict=False):
        rows.update({number: f"{letter} {row}".rstrip(" ") if lettered else row for number, row in form.rows.items()})
    text = notation.heading(len(rows), [form.template for form in forms], lettered=lettered)
    start = min(rows)
    end = max(rows) + 1
    for are_rows, numbers in groupby(range(start, end), rows.__contains__):
        if are_rows:
            text += notation.packed([rows[number] for number in numbers])
        else:
            text += [lines[number] for number in numbers]
    return Table(start, end, text, any(form.lossy for form in forms))


def _pays(table: Table, forms: list[Form], lines: Sequence[str]) -> bool:
    tabled = [lines[number] for form in forms for number in form.rows]
    original = lines[table.start : table.end]
    if len(tabled) < _MIN_DENSITY * len([line for line in original if line]):
        return False
    saved = _tokens(original) - _tokens(table.text)
    return saved >= max(_MIN_TOKENS, _MIN_SHARE * _tokens(tabled))


def _tokens(lines: Sequence[str]) -> int:
    return estimate("\n".join(lines) + "\n")
