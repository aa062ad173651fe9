"""`tersely stats`, and the savings that it shares with `tersely report`."""

from __future__ import annotations

import argparse
import json

from tersely.cli.arguments import positive
from tersely.report.savings import Savings, Scope, read_savings
from tersely.report.stats_text import print_savings
from tersely.runs.intake import import_usage
from tersely.store import Store, existing_store
from tersely.support.projects import project_of
from tersely.support.settings import Settings


def add_stats(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely stats` to its parser."""
    add_scope_options(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(handler=_stats)


def add_scope_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that limit a report to recent days or to one project."""
    parser.add_argument("--days", metavar="N", type=positive, help="only the last N days, counting today")
    parser.add_argument(
        "--project", metavar="DIR", nargs="?", const=".", help="only the project that holds DIR (default: this folder)"
    )


def savings_in_scope(store: Store, settings: Settings, args: argparse.Namespace) -> Savings:
    """Import the hosts' latest usage, and return the savings for the days and the project that `args` select."""
    import_usage(store)
    project = None if args.project is None else project_of(args.project)
    return read_savings(store, Scope(args.days, project), settings.cache_prices)


def _stats(args: argparse.Namespace) -> int:
    """Print the savings as tables or as JSON."""
    settings = Settings()
    with existing_store(settings.home) as store:
        savings = savings_in_scope(store, settings, args)
    if args.json:
        print(json.dumps(savings.to_dict(), indent=2))
    else:
        print_savings(savings)
    return 0
