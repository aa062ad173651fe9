"""`tersely skill update` and `check`, and `zip` and `undo` for folders."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from tersely import skills
from tersely.cli.options import add_model_options, add_worker_options, model_from, positive
from tersely.cli.skill_output import describe_notes, excerpt, print_diff, print_json, summary
from tersely.report.words import counted
from tersely.skills.files import MAX_BYTES
from tersely.skills.library import check, writing
from tersely.skills.library.folder import Folder, zip_folder
from tersely.skills.similar import Neighbours
from tersely.support.errors import ModelError, SkillError
from tersely.support.workers import Workers, open_workers

_MODEL_CALLS = 4  # at once, unless --jobs says otherwise


def add_commands(command: Callable[[str, object, str], argparse.ArgumentParser], zip_: argparse.ArgumentParser) -> None:
    zip_.add_argument("--split", action="store_true", help="move long examples and rare cases into reference files")

    update = command("update", _update, "add a patch to a skill, or integrate what was edited in it, and keep it small")
    update.add_argument("path", metavar="SKILL")
    update.add_argument("patch", metavar="PATCH", nargs="?", help="a file of Markdown to add; - is standard input")
    update.add_argument("--repack", action="store_true", help="compress the whole skill, whether or not that is due")
    add_model_options(update)

    checking = command("check", _check, "check size, redundancy, conflicts, links and format; exit 1 on a problem")
    checking.add_argument("paths", metavar="PATH", nargs="+", help="a skill file, or a folder of skills")
    option = checking.add_argument
    budget = "the most that an always-loaded file may hold (default: %(default)s)"
    option("--budget", metavar="TOKENS", type=positive, default=check.BUDGET, help=budget)
    redundancy = "the most that `skill zip` may be able to remove from a file (default: %(default)s)"
    option("--redundancy", metavar="PERCENT", type=_percent, default=check.REDUNDANCY, help=redundancy)
    option("--allow-field", metavar="NAME", action="append", default=[], help="accept this front matter field too")
    option("--skip", choices=check.KINDS, action="append", default=[], help="leave out this check")
    for each in zip_, checking:
        add_worker_options(each)


def _percent(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 100")
    return float(text)


def _update(args: argparse.Namespace) -> int:
    updated = skills.update_skill(args.path, _patch(args), model=model_from(args), repack=args.repack)
    report = updated.report
    for fault in report.faults:
        print(f"tersely: the model was of no use, so the text went in as written: {fault}", file=sys.stderr)
    if args.json:
        print_json({"path": args.path, **report.to_dict()})
        return 0
    for unit in report.units:
        print(f"{unit.action:<8}  {excerpt(unit.scope[-1], 30) + ': ' if unit.scope else ''}{excerpt(unit.text, 80)}")
        if unit.action in ("absorb", "refine", "refactor") and unit.result:
            print(f"{'':<8}  -> {excerpt(unit.result)}")
    lines = describe_notes(report)
    if report.repacked:
        lines.append(f"Repacked: {report.repacked}.")
    done = ", ".join(f"{action} {number}" for action, number in Counter(u.action for u in report.units).items())
    if done or report.repacked:
        lines.append(f"{args.path}: {report.before:,} -> {report.after:,} tokens" + (f" ({done})" if done else ""))
    else:
        state = "recorded; the next update integrates what is edited from now on" if report.created else "nothing new"
        lines.append(f"{args.path}: {report.after:,} tokens; {state}")
    print("\n".join(lines))
    return 0


def _patch(args: argparse.Namespace) -> str | None:
    if args.patch is None:
        return None
    if args.patch != "-" and os.path.exists(args.path) and os.path.samefile(args.patch, args.path):
        raise SkillError("the patch is the skill itself; leave it out to integrate what was edited")
    with open(sys.stdin.fileno() if args.patch == "-" else args.patch, "rb", closefd=args.patch != "-") as file:
        return file.read(MAX_BYTES + 1).decode(errors="surrogateescape")  # `update_skill` refuses what is not text


def _check(args: argparse.Namespace) -> int:
    with open_workers(args.cluster, args.jobs) as workers:
        limits = check.Limits(args.budget, args.redundancy, args.allow_field)
        files, problems = check.check_skills(args.paths, limits, workers)
    problems = [problem for problem in problems if problem.kind not in args.skip]
    if args.json:
        listed = [asdict(problem) | {"path": _shown(problem.path)} for problem in problems]
        print_json({"ok": not problems, "files": [*map(_shown, files)], "problems": listed})
    else:
        for problem in problems:
            print(f"{_shown(problem.path)}:{problem.line}: {problem.kind}: {excerpt(problem.message, 300)}")
        print(f"{counted(len(problems), 'problem') if problems else 'No problems'} in {counted(len(files), 'file')}")
    return int(bool(problems))


def zip_many(args: argparse.Namespace, neighbours: Neighbours | None) -> int:
    """`skill zip` for a folder, or with --split."""
    if args.output == "-":
        raise SkillError("several files can't go to standard output; give -o a path")
    model = model_from(args)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with _workers(args, shared=bool(model or neighbours)) as workers, bar:
        task = bar.add_task("Compressing", total=None)
        folder = zip_folder(
            args.path,
            model=model,
            neighbours=neighbours,
            split=args.split,
            workers=workers,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    if faults := [fault for file in folder.files for fault in file.report.faults]:
        raise ModelError(faults[0])
    in_place = args.write or (args.output and os.path.exists(args.output) and os.path.samefile(args.path, args.output))
    if in_place:
        for path in writing.write_in_place(folder):
            skills.record_base(path)
    elif args.output:
        writing.write_copy(folder, args.output)
    for why in folder.skipped:
        print(f"tersely: left as it is: {why}", file=sys.stderr)
    if args.json:
        print_json(_folder_data(folder))
        return 0
    changed = [file for file in folder.files if file.text != file.source]
    for file in [] if in_place or args.output else changed:
        print_diff(_shown(file.path), file.source, file.text)
    sys.stdout.flush()
    lines = list(_folder_lines(folder))
    if changed and (in_place or not args.output):
        lines.append(
            "Written; `tersely skill undo` with this path reverses it." if in_place else "Nothing written; add --write."
        )
    print("\n".join(lines), file=sys.stderr)
    return 0


@contextmanager
def _workers(args: argparse.Namespace, *, shared: bool) -> Iterator[Workers]:
    """A model is `shared` by threads of this process, since its keys and its cache stay here."""
    if shared and args.cluster:
        raise SkillError("--cluster runs offline compression only; add --model none, and leave out --embeddings")
    if shared:
        with ThreadPoolExecutor(threads := args.jobs or _MODEL_CALLS) as pool:
            yield Workers(pool, threads)
    else:
        with open_workers(args.cluster, args.jobs) as workers:
            yield workers


def _folder_data(folder: Folder) -> dict[str, object]:
    files = [
        {
            "path": _shown(file.path),
            "always_loaded": file.always_loaded,
            "moved": [moved.name for moved in file.moved],
            **file.report.to_dict(),
            "text": file.text,
        }
        for file in folder.files
    ]
    always, total = (
        dict(zip(("before", "after"), folder.tokens(always_loaded=only), strict=True)) for only in (True, False)
    )
    return {"always_loaded": always, "total": total, "files": files, "skipped": folder.skipped}


def _folder_lines(folder: Folder) -> Iterator[str]:
    for file in folder.files:
        path, report = _shown(file.path), file.report
        if report.changes:
            yield summary(path, report)
        yield from (f"{path}: moved to {moved.name}" for moved in file.moved)
        for note in report.notes:
            if note.kind == "conflict":
                yield f"{path}: conflict, both kept ({excerpt(note.detail)}): lines {note.lines[0]} and {note.lines[1]}"
    for name, only in ("Always loaded", True), (f"Total in {counted(len(folder.files), 'file')}", False):
        before, after = folder.tokens(always_loaded=only)
        yield f"{name}: {before:,} -> {after:,} tokens ({100 * (after - before) / max(1, before):+.1f}%)"


def undo(path: str, *, force: bool) -> None:
    for restored in writing.undo_writes(path, force=force):
        skills.record_base(restored)


def _shown(path: Path) -> str:
    return str(path.relative_to(here) if path.is_relative_to(here := Path.cwd()) else path)
