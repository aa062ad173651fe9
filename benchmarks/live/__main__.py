"""Paired runs of real tasks with a live model, with and without tersely. It needs Linux, bubblewrap, ripgrep and uv."""

import argparse
import sys
from pathlib import Path

import agent
import report
import tasks

from tersely.models import open_model
from tersely.support.errors import AnswerPending, TerselyError


def make(chosen: list[tasks.Task], args: argparse.Namespace) -> int:
    for task in chosen:
        if not (args.folder / "tasks" / task.name / "made").exists():
            tasks.make(task, args.folder / "tasks" / task.name)
        print(f"made {task.name}")
    return 0


def run(chosen: list[tasks.Task], args: argparse.Namespace) -> int:
    status = 0
    for task in chosen:
        for arm in args.arm or agent.ARMS:
            folder = args.folder / "runs" / task.name / arm
            # Each run has its own answers, or the two arms would share their first replies.
            model = open_model(args.model or f"ask:{folder / 'ask'}", home=folder / "home")
            try:
                agent.play(task, args.folder / "tasks" / task.name, arm, folder, model)
            except AnswerPending as pending:
                print(pending)
                status = pending.exit_status
    return status


def show(chosen: list[tasks.Task], args: argparse.Namespace) -> int:
    pairs = []
    for task in chosen:
        runs = [agent.Run.load(args.folder / "runs" / task.name / arm) for arm in agent.ARMS]
        if any(each.solved is None for each in runs):
            raise SystemExit(f"{task.name} has not finished")
        pairs.append(report.Pair(task.name, *(report.figures(each, args.prefix) for each in runs)))
    print(f"{report.table(pairs)}\n\n{report.ratios(pairs)}")
    return 0


def main() -> int:
    steps = {"make": make, "run": run, "report": show}
    parser = argparse.ArgumentParser("python benchmarks/live", description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=lambda text: Path(text).absolute(), help="where tasks and runs are kept")
    parser.add_argument("names", nargs="*", default=["final"], help="tasks or sets of tasks.toml (final)")
    parser.add_argument("--model", help="any model spec; without it, requests wait in each run's ask/ folder")
    parser.add_argument("--arm", choices=agent.ARMS, action="append", help="run only this arm")
    parser.add_argument("--prefix", type=int, default=0, metavar="TOKENS", help="price a host's fixed prompt too")
    args = parser.parse_args()
    chosen = [task for task in tasks.load() if {task.name, task.set} & set(args.names)]
    if not chosen:
        parser.error("no task or set has such a name")
    try:
        return steps[args.step](chosen, args)
    except TerselyError as error:
        raise SystemExit(str(error)) from None


sys.exit(main())
