"""Tables for a terminal, and the report of `learn`."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tersely.report.words import counted, visible
from tersely.store.rounds import Round

_MAX_ROWS = 14
_MIN_WIDTH = 70  # columns; a narrower terminal wraps for itself
_MAX_PROSE_WIDTH = 110
_WIDTH_WHEN_PIPED = 160


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[str | int]], text_columns: Sequence[int] = (0,)
) -> None:
    """Print the first rows as a table, and say how many more there are.

    `text_columns` are the indexes of the columns that hold text. The others hold numbers.
    """
    columns = [_column(header, holds_text=index in text_columns) for index, header in enumerate(headers)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows[:_MAX_ROWS]:
        table.add_row(*map(_cell, row))
    print(_render(table))
    if len(rows) > _MAX_ROWS:
        print(f"and {len(rows) - _MAX_ROWS:,} more; --json lists them all")


def _column(header: str, *, holds_text: bool) -> Column:
    """Return a table column. Text may wrap; numbers are right-aligned and never wrap."""
    if holds_text:
        return Column(header, overflow="fold")
    return Column(header, justify="right", no_wrap=True)


def _cell(value: str | int) -> Text:
    """Format a value as a table cell. Wrapping it in `Text` stops rich from reading it as markup."""
    return Text(f"{value:,}" if isinstance(value, int) else visible(value))


def _render(table: Table) -> str:
    """Render a table as text, with an empty line before it and no trailing spaces."""
    sys.stdout.flush()  # rich would do this itself, and exit with status 1 if the reader has left
    console = Console()
    console.width = max(console.width, _MIN_WIDTH) if console.is_terminal else _WIDTH_WHEN_PIPED
    with console.capture() as captured:
        console.print("", table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def print_prose(text: str) -> None:
    """Print a paragraph after an empty line, wrapped for the terminal."""
    terminal_width = max(Console().width, _MIN_WIDTH)
    print("\n" + textwrap.fill(text, min(terminal_width, _MAX_PROSE_WIDTH), break_on_hyphens=False))


def print_rounds(runs: int, rounds: list[Round], model_tokens: int) -> None:
    """Print the report of `learn`: whether the pool settled, and a row for each round."""
    last = rounds[-1]
    if not last.rules:
        print(f"No rule was learned from {counted(runs, 'run')}: no long output had routine lines left to remove.")
        return
    ending = "settled" if last.settled else "had not settled"
    print(f"Retention {ending} after {counted(last.number, 'round')} over {counted(runs, 'run')}.")
    print(f"The pool has {counted(last.rules, 'learned rule')} in use; `tersely rules list` shows them.")
    if model_tokens:
        print(f"The model used {counted(model_tokens, 'token')}, which `tersely stats` charges against the savings.")
    headers = ("round", "top 10", "top 30", "rules", "new", "complaints", "characters saved")
    print_table(headers, [_round_row(each) for each in rounds], text_columns=())


def _round_row(learning_round: Round) -> list[str | int]:
    """Return the table row for one round of `learn`."""
    return [
        learning_round.number,
        f"{learning_round.retention_10:.2f}",
        f"{learning_round.retention_30:.2f}",
        learning_round.rules,
        learning_round.new_rules,
        learning_round.complaints,
        f"{learning_round.characters_saved:.1f}%",
    ]
