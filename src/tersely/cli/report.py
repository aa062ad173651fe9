"""`tersely stats` and `tersely report`."""

from __future__ import annotations

import argparse
import json
import os
from contextlib import closing
from functools import partial

from tersely.cli.options import positive
from tersely.context import Place, hosts_in_use
from tersely.context.overview import overviews
from tersely.report.page import render_page
from tersely.report.savings import Savings, Scope, read_savings
from tersely.report.stats_text import print_savings
from tersely.runs.intake import take_in_usage
from tersely.runs.spending import read_spending
from tersely.store import Store
from tersely.store.database import FILE
from tersely.support.projects import project_of
from tersely.support.settings import Settings


def add_stats(parser: argparse.ArgumentParser) -> None:
    _add_scope(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(handler=_stats)


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the page to write; - is standard output")
    _add_scope(parser)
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


def _add_scope(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", metavar="N", type=positive, help="only the last N days, counting today")
    parser.add_argument(
        "--project", metavar="DIR", nargs="?", const=".", help="only the project that holds DIR (default: this folder)"
    )


def _savings(store: Store, settings: Settings, args: argparse.Namespace) -> Savings:
    take_in_usage(store)
    project = None if args.project is None else project_of(args.project)
    return read_savings(store, Scope(args.days, project), settings.cache_prices)


def existing_store(settings: Settings) -> closing[Store]:
    """For commands that only look: where there is no store yet, an empty one that leaves no file."""
    return closing(Store(settings.home if os.path.exists(os.path.join(settings.home, FILE)) else None))


def _stats(args: argparse.Namespace) -> int:
    settings = Settings()
    with existing_store(settings) as store:
        savings = _savings(store, settings, args)
    if args.json:
        print(json.dumps(savings.to_dict(), indent=2))
    else:
        print_savings(savings)
    return 0


def _report(args: argparse.Namespace) -> int:
    settings = Settings()
    with existing_store(settings) as store:
        place = Place.at(args.project or ".", os.environ)
        loaded = overviews(hosts_in_use(place), place, partial(read_spending, store, settings, place.env))
        page = render_page(store, _savings(store, settings, args), args.outputs, loaded)
    if args.output == "-":
        print(page, end="")
        return 0
    with open(args.output, "w", encoding="utf-8", newline="\n", opener=partial(os.open, mode=0o600)) as file:
        file.write(page)
    warning = " It holds commands and their output; read it before you share it." if args.outputs else ""
    print(f"Wrote {args.output}.{warning}")
    return 0
