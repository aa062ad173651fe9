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


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str | int]], words: Sequence[int] = (0,)) -> None:
    """The columns at `words` hold text, which wraps. The others hold numbers, which are never cut."""
    columns = [
        Column(head, overflow="fold") if i in words else Column(head, justify="right", no_wrap=True)
        for i, head in enumerate(heads)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows[:_ROWS]:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else visible(cell)) for cell in row))
    console = Console()
    console.width = max(console.width, 70) if console.is_terminal else 160
    with console.capture() as drawn:
        console.print("", table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))
    if len(rows) > _ROWS:
        print(f"and {len(rows) - _ROWS:,} more; --json lists them all")


def print_prose(text: str) -> None:
    """A paragraph, wrapped for the terminal."""
    print("\n" + textwrap.fill(text, min(max(Console().width, 70), 110), break_on_hyphens=False))


def print_rounds(runs: int, rounds: list[Round], model_tokens: int) -> None:
    last = rounds[-1]
    if not last.rules:
        print(f"No rule was learned from {counted(runs, 'run')}: no long output had routine lines left to remove.")
        return
    ending = "settled" if last.settled else "had not settled"
    print(f"Retention {ending} after {counted(last.number, 'round')} over {counted(runs, 'run')}.")
    print(f"The pool has {counted(last.rules, 'learned rule')} in use; `tersely rules list` shows them.")
    if model_tokens:
        print(f"The model used {counted(model_tokens, 'token')}, which `tersely stats` charges against the savings.")
    rows = []
    for r in rounds:
        shares = f"{r.retention_10:.2f}", f"{r.retention_30:.2f}"
        rows.append((r.number, *shares, r.rules, r.new_rules, r.complaints, f"{r.characters_saved:.1f}%"))
    print_table(("round", "top 10", "top 30", "rules", "new", "complaints", "characters saved"), rows, words=())
