"""Which lines become a table: those that recur close together, where the table is clearly shorter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from tersely.output.odd import odd_among
from tersely.output.recurring import MIN_LINES, Family, Recurrence
from tersely.output.tables import notation, ranges
from tersely.output.tables.forms import Form, counted_form, evenly_spaced, listed_form, log_clock, usual_rows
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
    """Find recurring lines, and return the tables for them that save tokens, in order.

    Odd lines, and those whose index is in `whole`, never become rows.
    """
    if len(lines) < MIN_LINES or any(line.startswith(notation.ROWS) for line in lines):
        return []
    recurrence = Recurrence(lines)
    families = _candidate_families(recurrence, lines, whole)
    tables = _counted_tables(recurrence, families, lines)
    taken: set[int] = set()
    for table in tables:
        taken.update(range(table.start, table.end))
    for stretch in _group_by_stretch(families, taken):
        if listed := _listed_table(stretch, lines):
            tables.append(listed)
    return sorted(tables, key=lambda table: table.start)


def _candidate_families(recurrence: Recurrence, lines: Sequence[str], whole: Container[int]) -> list[Family]:
    """Return the families of lines that could become tables.

    Each is one message, evenly spaced, without its odd lines, those in `whole` and those beside a long pause.
    """
    families = []
    for message in recurrence.messages:
        families += evenly_spaced(message)
    odd = odd_among(recurrence) if families else {}
    candidates = []
    for family in families:
        clock = log_clock(family, lines)
        paused = set() if clock is None else ranges.lines_around_pauses(family, clock)
        numbers = [
            number
            for number in usual_rows(family)
            if number not in odd and number not in whole and number not in paused
        ]
        if len(numbers) >= MIN_LINES:
            candidates.append(family.subset(numbers))
    return candidates


def _counted_tables(recurrence: Recurrence, families: list[Family], lines: Sequence[str]) -> list[Table]:
    """Return a one-line table for each unbroken run of a family in which only clocks and counters change."""
    counters = {family.punctuation: ranges.counters(family) for family in recurrence.families}
    tables = []
    for family in families:
        for run in _unbroken_runs(family.line_numbers):
            form = counted_form(family.subset(run), lines, counters[family.punctuation])
            if form and _is_worthwhile(table := _one_line_table(form), [form], lines):
                tables.append(table)
    return tables


def _unbroken_runs(numbers: list[int]) -> Iterator[list[int]]:
    """Yield each run of consecutive numbers that is long enough for a table."""
    breaks = [place for place in range(1, len(numbers)) if numbers[place] != numbers[place - 1] + 1]
    for start, end in pairwise([0, *breaks, len(numbers)]):
        if end - start >= MIN_LINES:
            yield numbers[start:end]


def _one_line_table(form: Form) -> Table:
    """Return the table of a form that has no values to list."""
    count = len(form.rows)
    if notation.RANGE in form.template:
        text = notation.heading(count, [form.template], lettered=False)
    else:
        text = [notation.repeated(count, form.template)]
    start = min(form.rows)
    return Table(start, start + count, text, form.lossy)


def _group_by_stretch(families: list[Family], taken: set[int]) -> Iterator[list[Family]]:
    """Split the families' lines into stretches of nearby lines, and yield the families of each stretch.

    A stretch ends at a gap of over `_MAX_GAP` lines, or at a line that another table has `taken`.
    """
    family_at: dict[int, Family] = {}
    for family in families:
        family_at |= dict.fromkeys(family.line_numbers, family)
    stretches: list[dict[Family, list[int]]] = []
    reach = -1  # the last line that would still join the stretch
    for number in sorted(family_at):
        if number in taken:
            reach = -1
            continue
        if number > reach:
            stretches.append(defaultdict(list))
        stretches[-1][family_at[number]].append(number)
        reach = number + _MAX_GAP + 1
    for stretch in stretches:
        yield [family.subset(numbers) for family, numbers in stretch.items() if len(numbers) >= MIN_LINES]


def _listed_table(families: list[Family], lines: Sequence[str]) -> Table | None:
    """Return one table for the families of a stretch that save most, or None if it would save too little."""
    forms = list(filter(None, [listed_form(family, lines) for family in families]))
    savings = {form.template: _net_saving(form, lines) for form in forms}
    forms.sort(key=lambda form: -savings[form.template])
    best = [form for form in forms[:_MAX_FORMS] if savings[form.template] > 0]
    if not best:
        return None
    in_order = sorted(best, key=lambda form: min(form.rows))
    table = _table_of_rows(in_order, lines)
    return table if _is_worthwhile(table, best, lines) else None


def _net_saving(form: Form, lines: Sequence[str]) -> float:
    """Return the tokens that a form saves, less the share that any table has to save."""
    before = _tokens([lines[number] for number in form.rows])
    lettered_rows = [f"{notation.LETTERS[0]} {row}" for row in form.rows.values()]
    after = _tokens([form.template, *notation.packed(lettered_rows)])
    return before * (1 - _MIN_SHARE) - after


def _table_of_rows(forms: list[Form], lines: Sequence[str]) -> Table:
    """Return the table of these forms: a heading, then their rows. Other lines between them stay as they are."""
    lettered = len(forms) > 1 or not forms[0].has_values
    rows = _lettered_rows(forms) if lettered else forms[0].rows
    text = notation.heading(len(rows), [form.template for form in forms], lettered=lettered)
    start = min(rows)
    end = max(rows) + 1
    for are_rows, numbers in groupby(range(start, end), rows.__contains__):
        if are_rows:
            text += notation.packed([rows[number] for number in numbers])
        else:
            text += [lines[number] for number in numbers]
    return Table(start, end, text, any(form.lossy for form in forms))


def _lettered_rows(forms: list[Form]) -> dict[int, str]:
    """Return the rows of all forms by line number, each prefixed with the letter of its form."""
    rows = {}
    for letter, form in zip(notation.LETTERS, forms, strict=False):
        for number, row in form.rows.items():
            rows[number] = f"{letter} {row}".rstrip(" ")
    return rows


def _is_worthwhile(table: Table, forms: list[Form], lines: Sequence[str]) -> bool:
    """Return whether a table is mostly rows, and saves enough tokens to be worth the reader's trouble."""
    tabled = []
    for form in forms:
        tabled += [lines[number] for number in form.rows]
    original = lines[table.start : table.end]
    filled_lines = len(original) - original.count("")
    if len(tabled) < _MIN_DENSITY * filled_lines:
        return False
    original_tokens = _tokens(original)
    tabled_tokens = original_tokens if tabled == original else _tokens(tabled)
    saved = original_tokens - _tokens(table.text)
    return saved >= max(_MIN_TOKENS, _MIN_SHARE * tabled_tokens)


def _tokens(lines: Sequence[str]) -> int:
    return estimate("\n".join(lines) + "\n")
