"""`tersely replay` and `tersely learn`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from tersely.cli.options import add_model_options, add_worker_options, model_from, positive
from tersely.cli.report import existing_store
from tersely.report.tables import print_replay, print_rounds
from tersely.report.words import counted, visible
from tersely.runs import Run, Skipped, read_runs
from tersely.runs.learn import MAX_ROUNDS, Lesson, learn
from tersely.runs.replay import replay
from tersely.runs.trial import BATCH
from tersely.store import Store
from tersely.support.errors import RunFormatError
from tersely.support.secrets import mask
from tersely.support.settings import Settings
from tersely.support.workers import open_workers


def add_replay(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    parser.add_argument("--age", action="store_true", help="also age old results, as an agent's own loop can")
    parser.set_defaults(handler=_replay)


def add_learn(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    rounds, batch = "stop after N rounds, settled or not", "runs played at once against one pool"
    parser.add_argument("--rounds", metavar="N", type=positive, default=MAX_ROUNDS, help=f"{rounds} (%(default)s)")
    parser.add_argument("--batch", metavar="N", type=positive, default=BATCH, help=f"{batch} (%(default)s)")
    add_model_options(parser)
    parser.set_defaults(handler=_learn)


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a recorded run, or a folder that holds some")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_worker_options(parser)


def _replay(args: argparse.Namespace) -> int:
    settings, skipped = Settings(), Skipped()
    with existing_store(settings) as store, open_workers(args.cluster, args.jobs) as workers, _progress() as progress:
        bar = progress.add_task("replaying", total=None)
        runs = _runs(args.paths, skipped)
        report = replay(runs, store, settings, workers, age=args.age, advance=lambda: progress.advance(bar)).to_dict()
    _warn(skipped, report["faults"])
    if args.json:
        print(json.dumps({**report, "skipped": {"rows": skipped.rows, "files": skipped.files}}, indent=2))
    else:
        print_replay(report)
    return 0


def _learn(args: argparse.Namespace) -> int:
    settings, skipped, model = Settings(), Skipped(), model_from(args)
    with closing(Store(settings.home)) as store, open_workers(args.cluster, args.jobs) as workers, _progress() as bars:
        bar, played = bars.add_task("reading", total=None), 0

        def advance(lesson: Lesson) -> None:
            nonlocal played
            played += 1
            text = f"round {len(lesson.rounds) + 1}"
            text += "".join(
                f", after Retention {r.retention_10:.2f} / {r.retention_30:.2f}" for r in lesson.rounds[-1:]
            )
            done = played - lesson.runs * len(lesson.rounds)
            bars.update(bar, description=text, completed=done, total=lesson.runs)
            if done == lesson.runs and not bars.console.is_terminal:  # a log gets a line a round
                print(f"{text}: played {counted(done, 'run')}", file=sys.stderr)

        def read() -> Iterator[Run]:
            for run in _runs(args.paths, skipped):
                bars.advance(bar)
                yield run

        options = {"batch": args.batch, "max_rounds": args.rounds}
        lesson = learn(read(), store, settings, workers, model=model, advance=advance, **options)
    _warn(skipped, lesson.faults)
    if args.json:
        extra = {"settled": lesson.rounds[-1].settled, "skipped": {"rows": skipped.rows, "files": skipped.files}}
        print(json.dumps({**asdict(lesson), **extra}, indent=2))
    else:
        print_rounds(lesson.runs, lesson.rounds, lesson.model_tokens)
    return 0


def _runs(paths: list[str], skipped: Skipped) -> Iterator[Run]:
    runs = read_runs(paths, skipped)
    if not (first := next(runs, None)):
        raise RunFormatError(f"{', '.join(paths)}: no run has a step with a tool's result")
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
