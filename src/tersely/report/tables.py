"""Tables for a terminal, and the report of `learn`."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tersely.report.words import counted, visible
from tersely.store.rounds import Round

_ROWS = 14
_NARROWEST = 70  # columns; a narrower terminal wraps for itself
_WIDEST_PROSE = 110
_WIDTH_IN_A_FILE = 160


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str | int]], words: Sequence[int] = (0,)) -> None:
    """Print the first rows as a table, and say how many more there are.

    The columns at `words` hold text, which wraps. The others hold numbers, which are never cut.
    """
    columns = [_column(head, holds_text=index in words) for index, head in enumerate(heads)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows[:_ROWS]:
        table.add_row(*map(_cell, row))
    print(_drawn(table))
    if len(rows) > _ROWS:
        print(f"and {len(rows) - _ROWS:,} more; --json lists them all")


def _column(head: str, *, holds_text: bool) -> Column:
    return Column(head, overflow="fold") if holds_text else Column(head, justify="right", no_wrap=True)


def _cell(value: str | int) -> Text:
    """A value as plain text, so that nothing in it is taken for markup."""
    return Text(f"{value:,}" if isinstance(value, int) else visible(value))


def _drawn(table: Table) -> str:
    """The table's text after an empty line, with no spaces at the ends of its lines."""
    console = Console()
    console.width = max(console.width, _NARROWEST) if console.is_terminal else _WIDTH_IN_A_FILE
    with console.capture() as drawn:
        console.print("", table)
    return "\n".join(line.rstrip() for line in drawn.get().splitlines())


def print_prose(text: str) -> None:
    """Print a paragraph after an empty line, wrapped for the terminal."""
    terminal_width = max(Console().width, _NARROWEST)
    print("\n" + textwrap.fill(text, min(terminal_width, _WIDEST_PROSE), break_on_hyphens=False))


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
    heads = ("round", "top 10", "top 30", "rules", "new", "complaints", "characters saved")
    print_table(heads, [_round_row(round) for round in rounds], words=())


def _round_row(round: Round) -> list[str | int]:
    return [
        round.number,
        f"{round.retention_10:.2f}",
        f"{round.retention_30:.2f}",
        round.rules,
        round.new_rules,
        round.complaints,
        f"{round.characters_saved:.1f}%",
    ]
