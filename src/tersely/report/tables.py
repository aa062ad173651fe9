"""Reports for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tersely.report.savings import Savings, Totals
from tersely.report.words import counted, percent, visible

_ROWS = 14


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str | int]], words: Sequence[int] = (0,)) -> None:
    """The columns at `words` hold text, which wraps. The others hold numbers, which are never cut."""
    columns = [
        Column(head, overflow="fold") if i in words else Column(head, justify="right", no_wrap=True)
        for i, head in enumerate(heads)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else visible(cell)) for cell in row))
    console = Console()
    console.width = max(console.width, 70) if console.is_terminal else 160
    console.print("", table)


def print_savings(savings: Savings) -> None:
    total = savings.total
    if total == Totals():
        print("Nothing has been compressed" + (" here or in this time." if any(vars(savings.scope).values()) else "."))
        print("`tersely init HOST` puts tersely into your agent; `tersely replay PATH` tries it on recorded runs.")
        return
    print(f"Net saved: {counted(total.net_saved, 'token')} ({percent(total.net_saved, total.before)})")
    print(f"  {counted(total.outputs, 'output')} went from {total.before:,} to {total.after:,} tokens")
    print(f"  {counted(total.recalls, 'recall')} cost {counted(total.recall_tokens, 'token')}")
    if total.model_tokens:
        print(f"  the model that writes rules cost {counted(total.model_tokens, 'token')}")
    if savings.estimated:
        print(f"  estimated, not counted: {counted(savings.estimated, 'output')}")
    latest = dict(reversed(savings.days.items()))
    for name, group in ("day", latest), ("project", savings.projects), ("program", savings.programs):
        rows = [
            (key or "(none)", t.outputs, t.before, t.recalls, t.charged, t.net_saved, percent(t.net_saved, t.before))
            for key, t in group.items()
        ]
        print_table((name, "outputs", "tokens", "recalls", "charged", "net saved", "share"), rows[:_ROWS])
        if len(rows) > _ROWS:
            print(f"and {len(rows) - _ROWS:,} more; --json lists them all")
