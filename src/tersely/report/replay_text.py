"""What `tersely replay` prints, from the same report that `--json` gives."""

from __future__ import annotations

from typing import Any

from tersely.report.tables import print_prose, print_table
from tersely.report.words import counted, dollars, percent, price_note

Report = dict[str, Any]

_MAX_TOOL_ROWS = 6
_MAX_RUN_NAME_CHARS = 45
_MIN_NOTABLE_SHARE = 0.01  # of the bill


def print_replay(report: Report, *, details: bool) -> None:
    """Print what the runs cost, where that went, and what tersely would have saved in each host."""
    bill = report["bill"]
    calls = counted(bill["calls"], "model call")
    print(f"{counted(bill['runs'], 'run')} with {calls} cost {dollars(bill['dollars'])}.")
    _print_breakdown(report["parts"], bill["dollars"])
    print_prose("What tersely would have saved, net of recalls and cache rebuilds:")
    rows = [_savings_row(host["title"], host) for host in report["hosts"]]
    if len(rows) > 1:
        rows.append(_savings_row("all", report))
    print_table(("host", "bill", "saved", "with ageing", "recalls"), rows)
    print()
    for host in report["hosts"]:
        print(f"{host['title']}: through `{host['route']}`; ageing: {host['ageing']}.")
    print_prose(" ".join([*_accuracy_notes(bill), price_note(report["prices"])]))
    if details:
        _print_details(report)


def _print_breakdown(parts: Report, total_dollars: float) -> None:
    """Print a table of what the bill paid for. The most expensive tools get a row each, and the rest share one."""
    tools = list(parts["tools"].items())  # most expensive first
    top_tools = {f"tool: {name}": amount for name, amount in tools[:_MAX_TOOL_ROWS]}
    other_tool_amounts = [amount for _, amount in tools[_MAX_TOOL_ROWS:]]
    amounts = {
        "fixed prefix (see `tersely context`)": parts["fixed_prefix"],
        **top_tools,
        counted(len(other_tool_amounts), "other tool"): sum(other_tool_amounts),
        "messages, thinking and the host's notes": parts["conversation"],
        "cache rebuilds after pauses": parts["pause_rebuilds"],
        "other cache misses": parts["other_rebuilds"],
        "the model's output": parts["output"],
    }
    rows = [(label, dollars(amount), percent(amount, total_dollars)) for label, amount in amounts.items() if amount]
    print_table(("where it went", "dollars", "share"), rows)


def _savings_row(title: str, figures: Report) -> list[str]:
    """Return one row of the hosts table: the bill, the savings without and with ageing, and the recalls in each."""
    total_dollars = figures["bill"]["dollars"]
    without_age = figures["without_age"]
    with_age = figures["with_age"]
    recalls = f"{without_age['recalls']:,} / {with_age['recalls']:,}"
    return [
        title,
        dollars(total_dollars),
        _format_saving(without_age, total_dollars),
        _format_saving(with_age, total_dollars),
        recalls,
    ]


def _format_saving(outcome: Report, total_dollars: float) -> str:
    """Format a saving as dollars and as a share of the bill, such as "$1.20 (8.5%)"."""
    return f"{dollars(outcome['dollars_saved'])} ({percent(outcome['dollars_saved'], total_dollars)})"


def _accuracy_notes(bill: Report) -> list[str]:
    """Return sentences that say which figures of the report are measured, and which are modelled."""
    if not bill["recorded_calls"]:
        notes = ["No usage was recorded, so the bill is modelled from the texts."]
    elif bill["recorded_calls"] < bill["calls"]:
        notes = [f"Usage was recorded for {counted(bill['recorded_calls'], 'call')}; the rest is modelled from texts."]
    else:
        notes = ["The bill is from the recorded usage."]
    if bill["repriced_calls"]:
        notes.append("Under the chosen plan, cache hits are modelled from the pauses.")
    if bill["unrecorded_output"] > _MIN_NOTABLE_SHARE * bill["dollars"]:
        notes.append(f"The record leaves out about {dollars(bill['unrecorded_output'])} of output.")
    return [*notes, "Its parts and the savings are modelled, for an agent that takes the same steps."]


def _print_details(report: Report) -> None:
    """Print the savings by program, the long outputs that were barely compressed, and what would have been recalled."""
    if report["programs"]:
        print_prose("Results at first sight:")
        rows = [_program_row(program) for program in report["programs"]]
        print_table(("program or tool", "results", "tokens", "saved", "share"), rows)
    if report["uncovered"]:
        print_prose("The largest shell outputs that stayed nearly whole:")
        rows = [[output["characters"], output["command"], _run_and_step(output)] for output in report["uncovered"]]
        print_table(("characters", "command", "run"), rows, text_columns=(1, 2))
    if report["losses"]:
        print_prose(f"Text that the agent would have had to recall ({len(report['losses'])} of {report['lost']:,}):")
        rows = [[loss["name"], loss["command"], _run_and_step(loss)] for loss in report["losses"]]
        print_table(("text", "from", "run"), rows, text_columns=(0, 1, 2))


def _program_row(totals: Report) -> list[str | int]:
    """Return the table row for one program: its number of results, their tokens, and the tokens saved."""
    saved = totals["before"] - totals["after"]
    return [totals["program"], totals["outputs"], totals["before"], saved, percent(saved, totals["before"])]


def _run_and_step(item: Report) -> str:
    """Return where an item occurred, such as "run.jsonl, step 4". A long run name is cut from the left."""
    run = item["run"]
    if len(run) > _MAX_RUN_NAME_CHARS:
        run = "…" + run[-_MAX_RUN_NAME_CHARS:]
    return f"{run}, step {item['step']}"
