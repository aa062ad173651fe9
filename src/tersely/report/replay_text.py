"""What `tersely replay` prints, from the same report that `--json` gives."""

from __future__ import annotations

from typing import Any

from tersely.report.tables import print_prose, print_table
from tersely.report.words import counted, dollars, percent, price_note

Report = dict[str, Any]

_TOOLS = 6
_PLACE_CHARS = 45
_WORTH_A_NOTE = 0.01  # of the bill


def print_replay(report: Report, *, details: bool) -> None:
    """Print what the runs cost, where that went, and what tersely would have saved in each host."""
    bill = report["bill"]
    calls = counted(bill["calls"], "model call")
    print(f"{counted(bill['runs'], 'run')} with {calls} cost {dollars(bill['dollars'])}.")
    _print_parts(report["parts"], bill["dollars"])
    print_prose("What tersely would have saved, net of recalls and cache rebuilds:")
    rows = [_saving(host["title"], host) for host in report["hosts"]]
    if len(rows) > 1:
        rows.append(_saving("all", report))
    print_table(("host", "bill", "saved", "with ageing", "recalls"), rows)
    print()
    for host in report["hosts"]:
        print(f"{host['title']}: through `{host['route']}`; ageing: {host['ageing']}.")
    print_prose(" ".join([*_sources(bill), price_note(report["prices"])]))
    if details:
        _print_details(report)


def _print_parts(parts: Report, whole: float) -> None:
    """Print where the bill went. The dearest tools have a row each, and the others share one."""
    tools = list(parts["tools"].items())
    dearest = tools[:_TOOLS]
    others = dict(tools[_TOOLS:])
    amounts = {
        "fixed prefix (see `tersely context`)": parts["fixed_prefix"],
        **{f"tool: {name}": amount for name, amount in dearest},
        counted(len(others), "other tool"): sum(others.values()),
        "messages, thinking and the host's notes": parts["conversation"],
        "cache rebuilds after pauses": parts["pause_rebuilds"],
        "other cache misses": parts["other_rebuilds"],
        "the model's output": parts["output"],
    }
    rows = [(name, dollars(amount), percent(amount, whole)) for name, amount in amounts.items() if amount]
    print_table(("where it went", "dollars", "share"), rows)


def _saving(title: str, account: Report) -> list[str]:
    """One row of the table of hosts: the bill, the saving without and with ageing, and the recalls in each case."""
    whole = account["bill"]["dollars"]
    plain = account["without_age"]
    aged = account["with_age"]
    recalls = f"{plain['recalls']:,} / {aged['recalls']:,}"
    return [title, dollars(whole), _saved(plain, whole), _saved(aged, whole), recalls]


def _saved(outcome: Report, whole: float) -> str:
    return f"{dollars(outcome['dollars_saved'])} ({percent(outcome['dollars_saved'], whole)})"


def _sources(bill: Report) -> list[str]:
    """Sentences that say what is measured and what is modelled."""
    if not bill["recorded_calls"]:
        notes = ["No usage was recorded, so the bill is modelled from the texts."]
    elif bill["recorded_calls"] < bill["calls"]:
        notes = [f"Usage was recorded for {counted(bill['recorded_calls'], 'call')}; the rest is modelled from texts."]
    else:
        notes = ["The bill is from the recorded usage."]
    if bill["repriced_calls"]:
        notes.append("Under the chosen plan, cache hits are modelled from the pauses.")
    if bill["unrecorded_output"] > _WORTH_A_NOTE * bill["dollars"]:
        notes.append(f"The record leaves out about {dollars(bill['unrecorded_output'])} of output.")
    return [*notes, "Its parts and the savings are modelled, for an agent that takes the same steps."]


def _print_details(report: Report) -> None:
    """Print the saving by program, the long outputs that stayed whole, and what would have been recalled."""
    rows = []
    for row in report["programs"]:
        saved = row["before"] - row["after"]
        rows.append((row["program"], row["outputs"], row["before"], saved, percent(saved, row["before"])))
    if rows:
        print_prose("Results at first sight:")
        print_table(("program or tool", "results", "tokens", "saved", "share"), rows)
    if report["uncovered"]:
        print_prose("The largest shell outputs that stayed nearly whole:")
        outputs = [(each["characters"], each["command"], _place(each)) for each in report["uncovered"]]
        print_table(("characters", "command", "run"), outputs, words=(1, 2))
    if report["losses"]:
        print_prose(f"Text that the agent would have had to recall ({len(report['losses'])} of {report['lost']:,}):")
        losses = [(loss["name"], loss["command"], _place(loss)) for loss in report["losses"]]
        print_table(("text", "from", "run"), losses, words=(0, 1, 2))


def _place(item: Report) -> str:
    """The run and the step of an item. Of a long name the end is kept."""
    run = item["run"] if len(item["run"]) <= _PLACE_CHARS else "…" + item["run"][-_PLACE_CHARS:]
    return f"{run}, step {item['step']}"
