"""`tersely skill update` and `check`: the commands that keep a library of skills in shape."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tersely.cli.arguments import positive
from tersely.cli.options import (
    add_audit_model_option,
    add_model_options,
    add_worker_options,
    audit_model_from,
    model_from,
)
from tersely.cli.skill_output import describe_notes, display_path, excerpt, print_diff, print_json, print_review
from tersely.context.shared import find_budget_problems
from tersely.report.words import counted
from tersely.skills.files import MAX_BYTES
from tersely.skills.library import check
from tersely.skills.update import Updated, UpdateReport, update_skill
from tersely.support.errors import SkillError
from tersely.support.workers import open_workers


def add_update(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely skill update`."""
    option = parser.add_argument
    option("path", metavar="SKILL")
    option("patch", metavar="PATCH", nargs="?", help="a file of Markdown to add; - is standard input")
    option("--replace", nargs=2, metavar=("RULE", "NEW"), action="append", default=[], help="put NEW in place of RULE")
    option("--retire", metavar="RULE", action="append", default=[], help="remove RULE: its text, or its entry id")
    option("--repack", action="store_true", help="compress the whole skill, whether or not that is due")
    option("--dry-run", action="store_true", help="show what would change, and write nothing")
    add_model_options(parser)
    add_audit_model_option(parser)
    parser.set_defaults(handler=_update)


def add_check(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely skill check`."""
    option = parser.add_argument
    option("paths", metavar="PATH", nargs="+", help="a skill file, or a folder of skills")
    budget_help = "the most in one skill, and in all that a host always loads (default: %(default)s)"
    option("--budget", metavar="TOKENS", type=positive, default=check.BUDGET, help=budget_help)
    redundancy_help = "the most of a file that may be exact repeats (default: %(default)s)"
    option("--redundancy", metavar="PERCENT", type=_percent, default=check.REDUNDANCY, help=redundancy_help)
    option("--allow-field", metavar="NAME", action="append", default=[], help="accept this front matter field too")
    option("--skip", choices=list(map(str, check.Check)), action="append", default=[], help="leave out this check")
    add_worker_options(parser)
    parser.set_defaults(handler=_check)


def _percent(text: str) -> float:
    """Return an argument as a number from 0 to 100, with at most one decimal point and no sign."""
    is_plain_number = text.replace(".", "", 1).isdecimal()
    if not is_plain_number or float(text) > 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 100")
    return float(text)


def _update(args: argparse.Namespace) -> int:
    """Update a skill as the arguments ask, and report what became of each new rule."""
    model = model_from(args)
    updated = update_skill(
        args.path,
        _read_patch(args),
        model=model,
        audit_model=audit_model_from(args, model),
        replace=dict(args.replace),
        retire=args.retire,
        repack=args.repack,
        dry_run=args.dry_run,
    )
    report = updated.report
    for fault in report.faults:
        print(f"tersely: the model was of no use, so the text went in as written: {fault}", file=sys.stderr)
    if args.json:
        print_json({"path": args.path, **report.to_dict(), "text": updated.text})
    else:
        _print_update(updated, args)
    return 0


def _print_update(updated: Updated, args: argparse.Namespace) -> None:
    """Print the review of a model's repack, or else each rule's outcome. Then print the notes and the totals."""
    report = updated.report
    if report.repacked and report.calls:
        print_review(args.path, report)
    else:
        if args.dry_run:
            print_diff(args.path, updated.source, updated.text)
        for line in _outcome_lines(report):
            print(line)
    print("\n".join([*describe_notes(report.notes), *_closing_lines(args, report)]))


def _outcome_lines(report: UpdateReport) -> Iterator[str]:
    """Yield a line for each rule with the action taken, followed by its new wording or why that was refused."""
    for unit in report.units:
        heading = f"{excerpt(unit.scope[-1], 30)}: " if unit.scope else ""
        yield f"{unit.action:<8}  {heading}{excerpt(unit.text, 80)}"
        if unit.result:
            yield f"{'':<8}  -> {excerpt(unit.result)}"
        if unit.refused:
            yield f"{'':<8}  added as written, since the model's wording failed: {excerpt(unit.refused)}"


def _closing_lines(args: argparse.Namespace, report: UpdateReport) -> Iterator[str]:
    """Yield the end of the report: whether the skill was repacked, its size now, and whether it was written."""
    if report.repacked:
        yield f"Repacked: {report.repacked}."
    if report.units or report.repacked:
        yield f"{args.path}: {_totals(report)}"
    elif report.created and not args.dry_run:
        yield f"{args.path}: {report.after:,} tokens; recorded; the next update integrates what is edited from now on"
    else:
        yield f"{args.path}: {report.after:,} tokens; nothing new"
    if args.dry_run:
        yield "Nothing written; leave out --dry-run."


def _totals(report: UpdateReport) -> str:
    """Return the skill's size after an update, the tokens that it spared, and how often each action was taken."""
    text = f"now {report.after:,} tokens"
    if report.after < report.before:
        text += f", {report.before - report.after:,} fewer than with the text merely added"
    actions = Counter(unit.action for unit in report.units)
    counts = ", ".join(f"{action} {number}" for action, number in actions.items())
    return f"{text} ({counts})" if counts else text


def _read_patch(args: argparse.Namespace) -> str | None:
    """Return the text of the patch, from its file or from standard input; None if there is none."""
    if args.patch is None:
        return None
    is_stdin = args.patch == "-"
    if not is_stdin and os.path.exists(args.path) and os.path.samefile(args.patch, args.path):
        raise SkillError("the patch is the skill itself; leave it out to integrate what was edited")
    source = sys.stdin.fileno() if is_stdin else args.patch
    with open(source, "rb", closefd=not is_stdin) as file:
        return file.read(MAX_BYTES + 1).decode(errors="surrogateescape")  # `update_skill` refuses what is not text


def _check(args: argparse.Namespace) -> int:
    """Check each skill, and the size of all that each host loads together. Print the problems, and exit 1 for any."""
    limits = check.Limits(args.budget, args.redundancy, args.allow_field)
    with open_workers(args.cluster, args.jobs) as workers:
        checked = check.check_skills(args.paths, limits, workers)
    all_problems = [*checked.problems, *find_budget_problems(map(Path, args.paths), args.budget)]
    problems = [problem for problem in all_problems if problem.kind not in args.skip]
    if args.json:
        listed = [asdict(problem) | {"path": display_path(problem.path)} for problem in problems]
        print_json({"ok": not problems, "files": list(map(display_path, checked.files)), "problems": listed})
    else:
        for problem in problems:
            print(f"{display_path(problem.path)}:{problem.line}: {problem.kind}: {excerpt(problem.message, 300)}")
        found = counted(len(problems), "problem") if problems else "No problems"
        print(f"{found} in {counted(len(checked.files), 'file')}")
    return 1 if problems else 0
