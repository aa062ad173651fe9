"""Prints `tersely context`: what a host loads into every model call."""

from __future__ import annotations

from collections import Counter

from tersely.context.overview import Overview
from tersely.context.records import Trouble
from tersely.report.tables import print_prose, print_table
from tersely.report.words import counted, dollars, percent, visible

_MAX_FINDINGS_PER_KIND = 5


def print_overview(overview: Overview) -> None:
    """Print what one host loads always and on demand, what that costs, and the problems found in it."""
    total = overview.setup.always_loaded_tokens
    print(f"{overview.title} loads {counted(total, 'token')} of yours into every call in this folder.")
    if overview.always_loaded_items:
        _print_always_loaded(overview)
    for item in overview.always_loaded_items:
        if item.truncation:
            print(visible(f"Cut short: {overview.workspace.display_path(item.path)}, {item.truncation}."))
    _print_bill(overview)
    _print_unused(overview)
    _print_on_demand(overview)
    _print_findings(overview)


def _print_always_loaded(overview: Overview) -> None:
    """Print a table of the items that are loaded into every call, with their cost if the project has recent calls."""
    bill = overview.project_spending
    headers = ["always loaded", "kind", "tokens"]
    if bill.calls:
        headers += ["of a call", f"{bill.days} days", "of the bill"]
    else:
        headers += ["share"]
    rows = []
    for item in overview.always_loaded_items:
        if item.kind.is_listed:  # of a skill or a command, only its entry in the host's list is always loaded
            name = item.name
            kind = f"{item.kind}'s entry"
        else:
            name = overview.workspace.display_path(item.path)
            kind = item.kind
        share_of_call = percent(item.tokens, overview.call_tokens)
        row: list[str | int] = [name, kind, item.tokens, share_of_call]
        if bill.calls:
            cost = overview.cost_of(item.tokens)
            row += [dollars(cost), percent(cost, bill.dollars)]
        rows.append(row)
    print_table(headers, rows, text_columns=(0, 1))


def _print_bill(overview: Overview) -> None:
    """Print the project's recent bill, and how much of it is due to the user's files and to the host's prompt."""
    bill = overview.project_spending
    if not bill.calls:
        print_prose(
            f"The host has no transcripts of this project from the last {bill.days} days, so there is no price."
        )
        return
    files_cost = overview.cost_of(overview.setup.always_loaded_tokens)
    print_prose(
        f"In the last {bill.days} days {counted(bill.calls, 'call')} here cost {dollars(bill.dollars)} at list"
        f" prices. At their present size your files make {dollars(files_cost)} of that"
        f" ({percent(files_cost, bill.dollars)})."
        f" The host's prompt, its tools and your first message add {counted(overview.host_tokens, 'token')} to a"
        f" call, and {dollars(overview.host_dollars)} ({percent(overview.host_dollars, bill.dollars)})."
    )


def _print_unused(overview: Overview) -> None:
    """Print the names of the skills and MCP servers that no recent session used."""
    days = overview.project_spending.days
    skills = overview.unused_skills
    if skills:
        size = counted(sum(item.tokens for item in skills), "token")
        names = ", ".join(item.name for item in skills)
        print_prose(visible(f"Skills and commands not used in {days} days, in any project ({size}): {names}."))
    if overview.unused_servers:
        print_prose(visible(f"MCP servers not used in {days} days: {', '.join(overview.unused_servers)}."))


def _print_on_demand(overview: Overview) -> None:
    """Print what is loaded only when it is needed: one row for all skills and commands, and one for each file."""
    skills_and_commands = [item for item in overview.on_demand_items if item.kind.is_listed]
    files = [item for item in overview.on_demand_items if not item.kind.is_listed]
    rows: list[list[str | int]] = []
    if skills_and_commands:
        count_by_kind = Counter(item.kind for item in skills_and_commands)
        kinds = ", ".join(counted(number, kind) for kind, number in count_by_kind.items())
        total_tokens = sum(item.on_demand_tokens for item in skills_and_commands)
        rows.append([f"the text of {kinds}", "one is used", total_tokens])
    rows += [[overview.workspace.display_path(item.path), item.when, item.on_demand_tokens] for item in files]
    if rows:
        print_table(["on demand", "when", "tokens"], rows, text_columns=(0, 1))


def _print_findings(overview: Overview) -> None:
    """Print the first few findings of each kind, and say how many more there are."""
    if overview.findings:
        print()
    for kind in Trouble:
        findings = [finding for finding in overview.findings if finding.kind is kind]
        for finding in findings[:_MAX_FINDINGS_PER_KIND]:
            location = overview.workspace.display_path(finding.path)
            if finding.line:
                location += f":{finding.line}"
            print(visible(f"{location}: {kind}: {finding.message}"))
        if len(findings) > _MAX_FINDINGS_PER_KIND:
            print(f"and {len(findings) - _MAX_FINDINGS_PER_KIND:,} more of this kind; --json lists them all")
