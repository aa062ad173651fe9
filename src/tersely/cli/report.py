"""`tersely report`."""

from __future__ import annotations

import argparse
import os
from functools import partial

from tersely.cli.arguments import positive
from tersely.cli.stats import add_scope_options, savings_in_scope
from tersely.context import Workspace, hosts_in_use
from tersely.context.overview import overviews
from tersely.report.page import render_page
from tersely.runs.spending import read_spending
from tersely.store import existing_store
from tersely.support.settings import Settings


def add_report(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely report` to its parser."""
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the page to write; - is standard output")
    add_scope_options(parser)
    parser.add_argument(
        "--outputs",
        metavar="N",
        nargs="?",
        type=positive,
        const=20,
        default=0,
        help="also show the last N compressed outputs (20) beside their originals, with secrets masked",
    )
    parser.set_defaults(handler=_report)


def _report(args: argparse.Namespace) -> int:
    """Run `tersely report`: render the HTML page, and write it to a file or to standard output."""
    settings = Settings()
    with existing_store(settings.home) as store:
        workspace = Workspace.at(args.project or ".", os.environ)
        read_host_spending = partial(read_spending, store, settings, workspace.env)
        host_overviews = overviews(hosts_in_use(workspace), workspace, read_host_spending)
        savings = savings_in_scope(store, settings, args)
        page = render_page(store, savings, args.outputs, host_overviews)
    if args.output == "-":
        print(page, end="")
        return 0
    open_for_owner_only = partial(os.open, mode=0o600)
    with open(args.output, "w", encoding="utf-8", newline="\n", opener=open_for_owner_only) as file:
        file.write(page)
    warning = " It holds commands and their output; read it before you share it." if args.outputs else ""
    print(f"Wrote {args.output}.{warning}")
    return 0
