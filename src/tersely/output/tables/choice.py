"""Which lines become a table: those that recur close together, where the table is clearly shorter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from tersely.output.odd import odd_lines_in_families
from tersely.output.recurring import MIN_LINES, Family, RecurringLines
from tersely.output.tables import notation, ranges
from tersely.output.tables.forms import (
    Form,
    form_with_listed_values,
    form_with_ranges,
    lines_of_usual_shape,
    split_by_spacing,
    timestamp_column,
)
from tersely.support.tokens import estimate

_MAX_GAP = 3  # other lines between two rows; any further and the reader has lost sight of the form
_MAX_FORMS = 8
_MIN_DENSITY = 0.6  # rows among the lines of a table; with fewer, it no longer reads at a glance
_MIN_TOKENS = 20
_MIN_SHARE = 0.15  # of the tokens of its lines, that a table must save to be worth the reader's trouble


@dataclass(frozen=True)
class Table:
    """The lines of `text` replace the original lines from index `start` up to `end`."""

    start: int
    end: int
    text: list[str]
    lossy: bool  # timestamps or progress bars were summarised, so the original can't be rebuilt from the text


def tabulate(lines: Sequence[str], whole: Container[int] = ()) -> list[Table]:
    """Find lines that recur with other values, and return tables that say their shared text once, in order.

    Only tables that save tokens are returned. Odd lines, and those whose index is in `whole`, never become rows.
    """
    if len(lines) < MIN_LINES:
        return []
    if any(line.startswith(notation.ROWS) for line in lines):  # it would be mistaken for a row of ours
        return []
    recurring_lines = RecurringLines(lines)
    families = _candidate_families(recurring_lines, lines, whole)
    # Lines that only count up shrink to a range. The rest get tables that list their values.
    tables = _range_tables(recurring_lines, families, lines)
    taken: set[int] = set()
    for table in tables:
        taken.update(range(table.start, table.end))
    for nearby_families in _group_nearby(families, taken):
        if listed_table := _listed_table(nearby_families, lines):
            tables.append(listed_table)
    return sorted(tables, key=lambda table: table.start)


def _candidate_families(recurring_lines: RecurringLines, lines: Sequence[str], whole: Container[int]) -> list[Family]:
    """Return the groups of similar lines that could become tables. Each is one log message with one spacing.

    Lines that should stay readable are left out: odd ones, those in `whole`, and those beside a long pause in the log.
    """
    families = []
    for message in recurring_lines.messages:
        families += split_by_spacing(message)
    if not families:
        return []
    odd = odd_lines_in_families(recurring_lines)
    candidates = []
    for family in families:
        time_column = timestamp_column(family, lines)
        beside_pauses = set() if time_column is None else ranges.lines_around_pauses(family, time_column)
        usual = lines_of_usual_shape(family)
        rows = [i for i in usual if i not in odd and i not in whole and i not in beside_pauses]
        if len(rows) >= MIN_LINES:
            candidates.append(family.subset(rows))
    return candidates


def _range_tables(recurring_lines: RecurringLines, families: list[Family], lines: Sequence[str]) -> list[Table]:
    """Return a one-line table, such as `step {1…9}`, for each run of lines that differ only in times and counters."""
    # A column is a counter only if it counts evenly through all lines of its punctuation, and not just in one run.
    counter_columns = {family.punctuation: ranges.counter_columns(family) for family in recurring_lines.families}
    tables = []
    for family in families:
        for run in _unbroken_runs(family.line_indexes):
            form = form_with_ranges(family.subset(run), lines, counter_columns[family.punctuation])
            if form is None:
                continue
            table = _one_line_table(form)
            if _is_worthwhile(table, [form], lines):
                tables.append(table)
    return tables


def _unbroken_runs(indexes: list[int]) -> Iterator[list[int]]:
    """Split ascending line indexes wherever one is skipped, and yield the runs that are long enough for a table."""
    run_starts = [n for n in range(1, len(indexes)) if indexes[n] != indexes[n - 1] + 1]
    for start, end in pairwise([0, *run_starts, len(indexes)]):
        if end - start >= MIN_LINES:
            yield indexes[start:end]


def _one_line_table(form: Form) -> Table:
    """Return the table for consecutive lines that have no values to list.

    It is `[9 lines of the form: step {1…9}]` if the template holds a range, or else `[9 times: waiting]`.
    """
    count = len(form.rows)
    if notation.RANGE in form.template:
        text = notation.format_heading(count, [form.template], lettered=False)
    else:
        text = [notation.format_repeated_line(count, form.template)]
    start = min(form.rows)
    return Table(start, start + count, text, form.lossy)


def _group_nearby(families: list[Family], taken: set[int]) -> Iterator[list[Family]]:
    """Cut the output into blocks of nearby table rows, and yield each block's families, reduced to their lines in it.

    A block ends at a gap of over `_MAX_GAP` other lines, or at a line that another table has `taken`.
    """
    family_of_line: dict[int, Family] = {}
    for family in families:
        family_of_line |= dict.fromkeys(family.line_indexes, family)
    blocks: list[dict[Family, list[int]]] = []  # each has its line indexes by family
    previous = None  # the last line of the current block; None if the next line starts a new one
    for index in sorted(family_of_line):
        if index in taken:
            previous = None
            continue
        if previous is None or index - previous - 1 > _MAX_GAP:
            blocks.append(defaultdict(list))
        blocks[-1][family_of_line[index]].append(index)
        previous = index
    for block in blocks:
        yield [family.subset(indexes) for family, indexes in block.items() if len(indexes) >= MIN_LINES]


def _listed_table(families: list[Family], lines: Sequence[str]) -> Table | None:
    """Return one table for these nearby families, or None if it would save too little.

    Each family becomes a form: a template and the values that fill it. Only the forms that save most are used.
    """
    forms = list(filter(None, [form_with_listed_values(family, lines) for family in families]))
    savings = {form.template: _net_saving(form, lines) for form in forms}
    forms.sort(key=lambda form: -savings[form.template])
    best = [form for form in forms[:_MAX_FORMS] if savings[form.template] > 0]
    if not best:
        return None
    in_order = sorted(best, key=lambda form: min(form.rows))
    table = _table_of_rows(in_order, lines)
    return table if _is_worthwhile(table, best, lines) else None


def _net_saving(form: Form, lines: Sequence[str]) -> float:
    """Return how many tokens a form saves beyond the minimum share that makes a table worthwhile."""
    before = _estimate_tokens([lines[index] for index in form.rows])
    lettered_rows = [f"{notation.LETTERS[0]} {row}" for row in form.rows.values()]
    after = _estimate_tokens([form.template, *notation.pack_rows(lettered_rows)])
    return before * (1 - _MIN_SHARE) - after


def _table_of_rows(forms: list[Form], lines: Sequence[str]) -> Table:
    """Return the table of these forms: a heading, then their rows. Other lines between them stay as they are."""
    # Letters tell several forms apart, and give a row with no values something to show.
    lettered = len(forms) > 1 or not forms[0].has_values
    rows = _lettered_rows(forms) if lettered else forms[0].rows
    text = notation.format_heading(len(rows), [form.template for form in forms], lettered=lettered)
    start = min(rows)
    end = max(rows) + 1
    # Go through runs of rows and runs of other lines in turn.
    for are_rows, indexes in groupby(range(start, end), rows.__contains__):
        if are_rows:
            text += notation.pack_rows([rows[index] for index in indexes])
        else:
            text += [lines[index] for index in indexes]
    return Table(start, end, text, any(form.lossy for form in forms))


def _lettered_rows(forms: list[Form]) -> dict[int, str]:
    """Return the rows of all forms by line number, each prefixed with the letter of its form."""
    rows = {}
    for letter, form in zip(notation.LETTERS, forms, strict=False):
        for index, row in form.rows.items():
            rows[index] = f"{letter} {row}".rstrip(" ")
    return rows


def _is_worthwhile(table: Table, forms: list[Form], lines: Sequence[str]) -> bool:
    """Return whether a table is mostly rows, and saves enough tokens to be worth the reader's trouble."""
    row_lines = []
    for form in forms:
        row_lines += [lines[index] for index in form.rows]
    original = lines[table.start : table.end]
    nonblank_lines = len(original) - original.count("")
    if len(row_lines) < _MIN_DENSITY * nonblank_lines:
        return False
    original_tokens = _estimate_tokens(original)
    row_tokens = original_tokens if row_lines == original else _estimate_tokens(row_lines)  # spare an estimate
    saved = original_tokens - _estimate_tokens(table.text)
    return saved >= max(_MIN_TOKENS, _MIN_SHARE * row_tokens)


def _estimate_tokens(lines: Sequence[str]) -> int:
    return estimate("\n".join(lines) + "\n")
