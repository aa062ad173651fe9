"""Reports for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tersely.report.savings import Savings, Totals
from tersely.report.words import counted, percent, visible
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
            (
                key or "(no command)",
                t.outputs,
                t.before,
                t.recalls,
                t.charged,
                t.net_saved,
                percent(t.net_saved, t.before),
            )
            for key, t in group.items()
        ]
        print_table((name, "outputs", "tokens", "recalls", "charged", "net saved", "share"), rows)


def print_replay(report: dict[str, Any]) -> None:
    def share(key: str) -> str:
        return "–" if report[key] is None else f"{report[key]:.1f}%"

    print(f"{counted(report['runs'], 'run')} with {counted(report['outputs'], 'shell output')}\n")
    kept = f"{report['evidence'] - report['lost']:,} of {counted(report['evidence'], 'name')} that the agent used"
    for label, key, detail in (
        ("Shell output saved", "output_saved", f"{report['before']:,} → {report['after']:,} tokens"),
        ("All tokens saved", "total_saved", f"over all model calls, after {counted(report['recalls'], 'recall')}"),
        ("Cost saved", "cost_saved", "the same at prompt-cache prices"),
        ("Evidence kept", "evidence_kept", kept),
    ):
        print(f"{label:<19}{share(key):>7}  {detail}")
    rows = []
    for row in report["programs"]:
        saved = row["before"] - row["after"]
        rows.append(
            (row["program"] or "(no command)", row["outputs"], row["before"], saved, percent(saved, row["before"]))
        )
    if rows:
        print_table(("program", "outputs", "tokens", "saved", "share"), rows)
    if outputs := [(o["characters"], o["command"] or o["program"], _place(o)) for o in report["uncovered"]]:
        print("\nThe largest outputs that no rule covers:")
        print_table(("characters", "command", "run"), outputs, words=(1, 2))
    if losses := [(loss["name"], loss["command"], _place(loss)) for loss in report["losses"]]:
        print("\nNames that the agent would have had to recall" + ", in part" * (report["lost"] > len(losses)) + ":")
        print_table(("name", "printed by", "run"), losses, words=(0, 1, 2))


def _place(item: dict[str, Any]) -> str:
    return f"{'…' * (len(item['run']) > 45)}{item['run'][-45:]}, step {item['step']}"


def print_rounds(runs: int, rounds: list[Round], model_tokens: int) -> None:
    last = rounds[-1]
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
