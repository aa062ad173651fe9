"""What `tersely stats` prints."""

from __future__ import annotations

from tersely.report.bill import Bill
from tersely.report.savings import Savings, Totals
from tersely.report.tables import print_prose, print_table
from tersely.report.words import counted, dollars, percent, price_note

_MAX_TOOL_ROWS = 8


def print_savings(savings: Savings) -> None:
    """Print the bill, the tokens saved, and the rules that have backed off."""
    is_ledger_empty = savings.total == Totals() and not savings.bill.calls
    if is_ledger_empty:
        is_filtered = savings.scope.days or savings.scope.project
        print("Nothing has been compressed here or in this time." if is_filtered else "Nothing has been compressed.")
        print("`tersely init` puts tersely into your agent; `tersely replay` tries it on your past sessions.")
        return
    if savings.bill.calls:
        _print_bill(savings.bill)
        print()
    _print_tokens(savings)
    if not savings.bill.calls:
        print_prose("No model calls of the last 31 days are booked, so there is no bill to show.")
    if savings.back_offs:
        _print_back_offs(savings)


def _print_back_offs(savings: Savings) -> None:
    """Print a table of the rules that keep more lines for now, because an agent asked for lines that they removed."""
    print_prose("These rules keep lines that an agent asked for; `tersely rules reset NAME` undoes that.")
    rows = [(row["rule"], row["project"], row["times"], row["until"]) for row in savings.to_dict()["back_offs"]]
    print_table(("rule", "project", "times", "until"), rows, text_columns=(0, 1))


def _print_bill(bill: Bill) -> None:
    """Print the bill without tersely, each saving and cost, and the bill as paid. Then list the costliest tools."""
    money = bill.money
    calls = f"{counted(bill.calls, 'model call')} in {counted(bill.sessions, 'session')}"
    print(f"Saved on the bill: {dollars(money.saved)} ({percent(money.saved, money.without)}), over {calls}")
    rows = [("without tersely", dollars(money.without), "modelled")]
    for label, saving in money.savings_by_label().items():
        if saving:
            rows.append((f"  {label}", dollars(-saving), "modelled"))  # a saving is subtracted from the bill
    rows.append(("with tersely", dollars(money.paid + money.rule_model), _source_label(bill)))
    print_table(("", "dollars", "source"), rows, text_columns=(0, 2))
    print_prose(" ".join(_bill_notes(bill)))
    if bill.tools:
        _print_costliest_tools(bill)


def _bill_notes(bill: Bill) -> list[str]:
    """Return sentences about the tokens behind the bill, and about what the bill leaves out."""
    direction = "fewer" if bill.tokens_saved >= 0 else "more"
    notes = [f"That is {counted(abs(bill.tokens_saved), 'token')} {direction} over all calls."]
    if bill.recorded_calls:
        used = bill.recorded
        notes.append(
            f"The hosts recorded {counted(used['read'], 'token')} read from the cache, "
            f"{used['written']:,} written to it, {used['fresh']:,} uncached and {used['output']:,} of output."
        )
    if bill.unbilled_outputs:
        notes.append(f"Left out, as their model calls are unknown: {counted(bill.unbilled_outputs, 'result')}.")
    return [*notes, "The bill goes back 31 days at most.", price_note(bill.to_dict()["prices"])]


def _print_costliest_tools(bill: Bill) -> None:
    """Print a table of the tools whose results cost most, with what compression saved on each."""
    rows = [
        (name or "(no command)", dollars(cost.paid), percent(cost.paid, bill.money.paid), dollars(cost.saved))
        for name, cost in bill.tools_by_cost().items()
    ]
    print_table(("tools that cost most", "still costs", "of the bill", "saved"), rows[:_MAX_TOOL_ROWS])


def _source_label(bill: Bill) -> str:
    """Return a label that says how much of the paid bill is measured, and how much is modelled."""
    if not bill.recorded_calls:
        return "modelled"
    if bill.recorded_calls == bill.calls:
        return "measured: the hosts' own usage"
    return f"{dollars(bill.recorded_dollars)} measured, the rest modelled"


def _print_tokens(savings: Savings) -> None:
    """Print the tokens saved, the tokens that tersely itself cost, and tables by day, project and program."""
    total = savings.total
    share = percent(total.net_saved, total.before)
    print(f"Net saved, counting each once: {counted(total.net_saved, 'token')} ({share})")
    print(f"  {counted(total.outputs, 'result')} went from {total.before:,} to {total.after:,} tokens")
    print(f"  {counted(total.recalls, 'recall')} cost {counted(total.recall_tokens, 'token')}")
    if total.model_tokens:
        print(f"  the model that writes rules cost {counted(total.model_tokens, 'token')}")
    if savings.rewrites:
        print(f"  besides, ageing took out {savings.aged_tokens:,} in {counted(savings.rewrites, 'rewrite')}")
    if savings.estimated:
        print(f"  estimated, not counted: {counted(savings.estimated, 'result')}")
    newest_day_first = dict(reversed(savings.days.items()))
    _print_totals("day", newest_day_first)
    _print_totals("project", savings.projects)
    _print_totals("program", savings.programs)


def _print_totals(heading: str, totals_by_name: dict[str, Totals]) -> None:
    """Print a table with a row of token totals for each name. `heading` is the title of the names' column."""
    rows = [_totals_row(name, totals) for name, totals in totals_by_name.items()]
    print_table((heading, "results", "tokens", "recalls", "charged", "net saved", "share"), rows)


def _totals_row(name: str, totals: Totals) -> list[str | int]:
    """Return the table row for one day, project or program."""
    counts = [totals.outputs, totals.before, totals.recalls, totals.charged, totals.net_saved]
    return [name or "(no command)", *counts, percent(totals.net_saved, totals.before)]
