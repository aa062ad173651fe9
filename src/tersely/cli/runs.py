"""`tersely replay` and `tersely learn`."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from tersely.catalog import all_hosts
from tersely.cli.arguments import positive
from tersely.cli.options import add_model_options, add_worker_options, model_from
from tersely.messages.prices import prices_for
from tersely.report.replay_text import print_replay
from tersely.report.tables import print_rounds
from tersely.report.words import counted, visible
from tersely.runs import Run, Skipped, read_runs
from tersely.runs.files import read_transcripts
from tersely.runs.homes import find_transcripts
from tersely.runs.learn import MAX_ROUNDS, LearningReport, learn
from tersely.runs.metering import Overrides
from tersely.runs.replay import replay
from tersely.runs.routes import ROUTES
from tersely.runs.spending import DAYS
from tersely.runs.trial import DEFAULT_BATCH_SIZE
from tersely.store import Store, existing_store
from tersely.store.events import DAY
from tersely.support.errors import RunFormatError
from tersely.support.secrets import mask
from tersely.support.settings import Settings
from tersely.support.workers import open_workers

_CACHE_TTL_BY_PLAN = {"key": 300.0, "login": 3600.0}  # seconds
_MAX_DAYS = 36500  # a larger --days means the same, and could overflow a float


def add_replay(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely replay` to its parser."""
    _add_common_arguments(parser)
    parser.add_argument("--route", choices=ROUTES, help="play every run by this host's route, not by its own")
    parser.add_argument("--price-as", metavar="MODEL", type=_priced_model, help="price every call as this model's")
    parser.add_argument(
        "--plan",
        choices=_CACHE_TTL_BY_PLAN,
        help="model the cache of an API key (5 minutes) or of a Claude login (1 hour)",
    )
    parser.add_argument("--details", action="store_true", help="also list savings by program, and what was recalled")
    parser.add_argument("--age", action="store_true", help="give the details and the JSON's top figures with ageing")
    parser.set_defaults(handler=_replay)


def add_learn(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely learn` to its parser."""
    _add_common_arguments(parser)
    parser.add_argument(
        "--rounds", metavar="N", type=positive, default=MAX_ROUNDS, help="stop after N rounds at most (%(default)s)"
    )
    parser.add_argument(
        "--batch",
        metavar="N",
        type=positive,
        default=DEFAULT_BATCH_SIZE,
        help="update the rule pool after every N runs (%(default)s)",
    )
    add_model_options(parser)
    parser.set_defaults(handler=_learn)


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `replay` and `learn` share."""
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="a recorded run, or a folder of them (default: your agents' own)"
    )
    parser.add_argument(
        "--days", metavar="N", type=positive, help=f"with no PATH, the sessions used in the last N days ({DAYS})"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_worker_options(parser)


def _priced_model(name: str) -> str:
    """Validate a model name from the command line: return it if its prices are known."""
    if not prices_for(name).known:
        raise argparse.ArgumentTypeError(f"no price is known for {name!r}; try a name such as claude-opus-5-5")
    return name


class _NoRecentSessions(RunFormatError):
    """The user's agents have recorded no session lately."""


def _replay(args: argparse.Namespace) -> int:
    """Run `tersely replay`. A new machine has no sessions to replay, so that is an error only with --json."""
    try:
        _replay_and_print(args)
    except _NoRecentSessions as error:
        if args.json:
            raise
        print(f"tersely {error}.")
    return 0


def _replay_and_print(args: argparse.Namespace) -> None:
    """Replay the selected runs with a progress bar, and print the report as text or as JSON."""
    settings = Settings()
    skipped = Skipped()
    overrides = Overrides(
        host=args.route,
        model=args.price_as,
        cache_ttl=_CACHE_TTL_BY_PLAN.get(args.plan),
        cache_prices=settings.cache_prices,
    )
    age = args.age or settings.ages_warm
    with (
        existing_store(settings.home) as store,
        open_workers(args.cluster, args.jobs) as workers,
        _progress_display() as progress,
    ):
        bar = progress.add_task("replaying", total=None)
        advance_bar = partial(progress.advance, bar)
        runs = _selected_runs(args, skipped)
        tally = replay(runs, store, settings, workers, overrides=overrides, age=age, advance=advance_bar)
    _print_warnings(skipped, tally.faults)
    report = tally.to_dict(age=age)
    if args.json:
        report["skipped"] = {"rows": skipped.rows, "files": skipped.files}
        print(json.dumps(report, indent=2))
    else:
        print_replay(report, details=args.details)


def _learn(args: argparse.Namespace) -> int:
    """Run `tersely learn`: learn rules from the selected runs, and print the report as text or as JSON."""
    settings = Settings()
    skipped = Skipped()
    model = model_from(args)
    with (
        closing(Store(settings.home)) as store,
        open_workers(args.cluster, args.jobs) as workers,
        _progress_display() as progress,
    ):
        bar = _LearnProgress(progress)
        runs = bar.track_reading(_selected_runs(args, skipped))
        report = learn(
            runs, store, settings, workers, model=model, batch=args.batch, max_rounds=args.rounds, advance=bar.advance
        )
    _print_warnings(skipped, report.faults)
    if args.json:
        extra = {"settled": report.settled, "skipped": {"rows": skipped.rows, "files": skipped.files}}
        print(json.dumps(asdict(report) | extra, indent=2))
    else:
        print_rounds(report.runs, report.rounds, report.model_tokens)
    return 0


class _LearnProgress:
    """The progress bar of `learn`, which first counts the runs as they are read, and then follows each round."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bar = progress.add_task("reading", total=None)
        self._runs_played = 0  # in all rounds

    def track_reading(self, runs: Iterator[Run]) -> Iterator[Run]:
        """Yield the runs, advancing the bar for each."""
        for run in runs:
            self._progress.advance(self._bar)
            yield run

    def advance(self, report: LearningReport) -> None:
        """Count one more played run, and show the progress of the current round."""
        self._runs_played += 1
        finished_rounds = len(report.rounds)
        played_this_round = self._runs_played - report.runs * finished_rounds
        label = f"round {finished_rounds + 1}"
        if report.rounds:
            last_round = report.rounds[-1]
            label += f", after Retention {last_round.retention_10:.2f} / {last_round.retention_30:.2f}"
        self._progress.update(self._bar, description=label, completed=played_this_round, total=report.runs)

        # Without a terminal there is no bar, so print a line at the end of each round.
        if played_this_round == report.runs and not self._progress.console.is_terminal:
            print(f"{label}: played {counted(played_this_round, 'run')}", file=sys.stderr)


def _selected_runs(args: argparse.Namespace, skipped: Skipped) -> Iterator[Run]:
    """Yield the runs at the given paths, or with no paths the user's recent sessions. Raises if there are none."""
    if args.paths and args.days:
        raise RunFormatError("--days chooses among your agents' own transcripts; leave it out, or leave out PATH")
    if args.paths:
        runs = read_runs(args.paths, skipped)
        error_if_empty = RunFormatError(f"{', '.join(args.paths)}: no run has a step")
    else:
        days = args.days or DAYS
        since = time.time() - min(days, _MAX_DAYS) * DAY
        runs = read_transcripts(find_transcripts(os.environ, since), skipped, since)
        error_if_empty = _NoRecentSessions(
            f"found no session of {_host_titles()} from the last {counted(days, 'day')}; "
            "name a PATH, or look further back with --days"
        )
    first_run = next(runs, None)
    if first_run is None:
        _print_warnings(skipped, faults=[])
        raise error_if_empty
    yield first_run
    yield from runs


def _host_titles() -> str:
    """Name the hosts whose transcripts are read, as in "Claude Code, Codex or pi"."""
    *others, last = [host.title for host in all_hosts() if host.transcripts.patterns]
    return f"{', '.join(others)} or {last}"


def _progress_display() -> Progress:
    """Return a progress display on standard error, which is hidden unless that is a terminal."""
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), "runs"
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _print_warnings(skipped: Skipped, faults: list[str]) -> None:
    """Print to standard error what could not be read and which faults occurred, with secrets masked."""
    lines = []
    if skipped.notes:
        counts = {"row": skipped.rows, "file": skipped.files}
        amounts = [counted(count, noun) for noun, count in counts.items() if count]
        lines.append(f"tersely: skipped {' and '.join(amounts)}:")
        lines.extend(f"  {note}" for note in skipped.notes)
    if faults:
        lines.append("tersely: went on after these faults:")
        lines.extend(f"  {fault}" for fault in faults)
    for line in lines:
        print(visible(mask(line)), file=sys.stderr)
