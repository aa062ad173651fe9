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

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from tersely.cli.arguments import positive
from tersely.cli.options import add_model_options, add_worker_options, model_from
from tersely.messages.prices import prices_for
from tersely.report.replay_text import print_replay
from tersely.report.tables import print_rounds
from tersely.report.words import counted, visible
from tersely.runs import Run, Skipped, read_runs
from tersely.runs.files import read_transcripts
from tersely.runs.homes import find_transcripts
from tersely.runs.learn import MAX_ROUNDS, Lesson, learn
from tersely.runs.metering import Terms
from tersely.runs.replay import replay
from tersely.runs.routes import ROUTES
from tersely.runs.spending import DAYS
from tersely.runs.trial import BATCH
from tersely.store import Store, existing_store
from tersely.support.errors import RunFormatError
from tersely.support.secrets import mask
from tersely.support.settings import Settings
from tersely.support.workers import open_workers

_CACHE_LIVES = {"key": 300.0, "login": 3600.0}


def add_replay(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    parser.add_argument("--route", choices=ROUTES, help="play every run by this host's route, not by its own")
    parser.add_argument("--price-as", metavar="MODEL", type=_priced_model, help="price every call as this model's")
    parser.add_argument(
        "--plan", choices=_CACHE_LIVES, help="model the cache of an API key (5 minutes) or of a Claude login (1 hour)"
    )
    parser.add_argument("--details", action="store_true", help="also list savings by program, and what was recalled")
    parser.add_argument("--age", action="store_true", help="give the details and the JSON's top figures with ageing")
    parser.set_defaults(handler=_replay)


def add_learn(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    parser.add_argument(
        "--rounds", metavar="N", type=positive, default=MAX_ROUNDS, help="stop after N rounds at most (%(default)s)"
    )
    parser.add_argument(
        "--batch", metavar="N", type=positive, default=BATCH, help="runs played at once against one pool (%(default)s)"
    )
    add_model_options(parser)
    parser.set_defaults(handler=_learn)


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="a recorded run, or a folder of them (default: your agents' own)"
    )
    parser.add_argument(
        "--days", metavar="N", type=positive, help=f"with no PATH, the sessions used in the last N days ({DAYS})"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_worker_options(parser)


def _priced_model(name: str) -> str:
    if not prices_for(name).known:
        raise argparse.ArgumentTypeError(f"no price is known for {name!r}; try a name such as claude-opus-5-5")
    return name


class _NoHistory(RunFormatError):
    """The user's agents have recorded no session lately."""


def _replay(args: argparse.Namespace) -> int:
    try:
        _print_replay(args)
    except _NoHistory as finding:
        if args.json:
            raise
        print(f"tersely {finding}.")  # as on a new machine, where that is no fault
    return 0


def _print_replay(args: argparse.Namespace) -> None:
    settings = Settings()
    skipped = Skipped()
    terms = Terms(args.route, args.price_as, _CACHE_LIVES.get(args.plan), settings.cache_prices)
    age = args.age or settings.ages_warm
    with (
        existing_store(settings.home) as store,
        open_workers(args.cluster, args.jobs) as workers,
        _progress() as progress,
    ):
        bar = progress.add_task("replaying", total=None)
        runs = _runs(args, skipped)
        tally = replay(runs, store, settings, workers, terms=terms, age=age, advance=lambda: progress.advance(bar))
    _warn(skipped, tally.faults)
    report = tally.to_dict(age=age)
    if args.json:
        print(json.dumps({**report, "skipped": {"rows": skipped.rows, "files": skipped.files}}, indent=2))
    else:
        print_replay(report, details=args.details)


def _learn(args: argparse.Namespace) -> int:
    settings = Settings()
    skipped = Skipped()
    model = model_from(args)
    with closing(Store(settings.home)) as store, open_workers(args.cluster, args.jobs) as workers, _progress() as bars:
        bar = _RoundsBar(bars)
        runs = bar.reading(_runs(args, skipped))
        lesson = learn(
            runs, store, settings, workers, model=model, batch=args.batch, max_rounds=args.rounds, advance=bar.advance
        )
    _warn(skipped, lesson.faults)
    if args.json:
        extra = {"settled": lesson.settled, "skipped": {"rows": skipped.rows, "files": skipped.files}}
        print(json.dumps({**asdict(lesson), **extra}, indent=2))
    else:
        print_rounds(lesson.runs, lesson.rounds, lesson.model_tokens)
    return 0


class _RoundsBar:
    """The progress of `learn`."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bar = progress.add_task("reading", total=None)
        self._played = 0

    def reading(self, runs: Iterator[Run]) -> Iterator[Run]:
        for run in runs:
            self._progress.advance(self._bar)
            yield run

    def advance(self, lesson: Lesson) -> None:
        self._played += 1
        text = f"round {len(lesson.rounds) + 1}"
        if lesson.rounds:
            last = lesson.rounds[-1]
            text += f", after Retention {last.retention_10:.2f} / {last.retention_30:.2f}"
        done = self._played - lesson.runs * len(lesson.rounds)
        self._progress.update(self._bar, description=text, completed=done, total=lesson.runs)
        if done == lesson.runs and not self._progress.console.is_terminal:  # a log gets a line a round
            print(f"{text}: played {counted(done, 'run')}", file=sys.stderr)


def _runs(args: argparse.Namespace, skipped: Skipped) -> Iterator[Run]:
    """The runs at the given paths, or else the user's own. Raises RunFormatError if there are none."""
    if args.paths and args.days:
        raise RunFormatError("--days chooses among your agents' own transcripts; leave it out, or leave out PATH")
    if args.paths:
        runs = read_runs(args.paths, skipped)
        lack = f"{', '.join(args.paths)}: no run has a step"
    else:
        days = args.days or DAYS
        since = time.time() - min(days, 36500) * 86400
        runs = read_transcripts(find_transcripts(os.environ, since), skipped, since)
        lack = (
            f"found no session of Claude Code, Codex, Gemini CLI, OpenCode or pi from the last {counted(days, 'day')}; "
            "name a PATH, or look further back with --days"
        )
    first = next(runs, None)
    if first is None:
        _warn(skipped, [])
        raise RunFormatError(lack) if args.paths else _NoHistory(lack)
    yield first
    yield from runs


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), "runs"
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _warn(skipped: Skipped, faults: list[str]) -> None:
    lines = []
    if skipped.notes:
        lines += [f"tersely: skipped {counted(skipped.rows, 'row')} and {counted(skipped.files, 'file')}:"]
        lines += [f"  {note}" for note in skipped.notes]
    if faults:
        lines += ["tersely: went on after these faults:", *(f"  {fault}" for fault in faults)]
    for line in lines:
        print(visible(mask(line)), file=sys.stderr)
