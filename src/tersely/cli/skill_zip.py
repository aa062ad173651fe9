"""`tersely skill zip`, for a file or a folder."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from tersely.cli.options import (
    add_audit_model_option,
    add_model_options,
    add_worker_options,
    audit_model_from,
    model_from,
)
from tersely.cli.skill_output import describe_notes, print_diff, print_json, print_review, shown, summary
from tersely.context import HOSTS
from tersely.context.shared import loaded_by_hosts
from tersely.skills.library import writing
from tersely.skills.library.folder import File, Folder, Tokens, zip_folder
from tersely.skills.library.layout import Library
from tersely.skills.page import review_page
from tersely.support.errors import ModelError, SkillError
from tersely.support.files import check_writable, write_atomic
from tersely.support.workers import Workers, open_workers

_FILES_AT_ONCE = 4  # with a model, unless --jobs says otherwise
_SHOWN_DUPLICATES = 10


def add_zip(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH")
    target = parser.add_mutually_exclusive_group()
    target.add_argument("-o", "--output", metavar="OUT", help="write the result to OUT; - is standard output")
    target.add_argument("--write", action="store_true", help="replace the skill; `tersely skill undo` reverses it")
    parser.add_argument("--split", action="store_true", help="move what few tasks need into reference files")
    parser.add_argument("--html", metavar="FILE", help="also write the review as an HTML page")
    add_model_options(parser)
    add_audit_model_option(parser)
    add_worker_options(parser)
    parser.set_defaults(handler=_zip)


def _zip(args: argparse.Namespace) -> int:
    is_one_file = not os.path.isdir(args.path) and not args.split
    if args.output == "-" and not is_one_file:
        raise SkillError("several files can't go to standard output; give -o a path")
    library = Library(Path(args.path))
    if args.html:
        check_writable(args.html)
        if Path(os.path.abspath(args.html)) in library.texts:
            raise SkillError(f"{args.html} is a skill; give --html another name")
    folder = _compressed(library, args)
    loaded = loaded_by_hosts(folder)
    if args.html:
        write_atomic(args.html, review_page({shown(file.path): file.zipped.report for file in folder.files}))
    in_place = args.write or _is_same_file(args.path, args.output)
    if in_place:
        writing.write_in_place(folder.root, folder.writes())
    elif args.output not in (None, "-"):
        writing.write_copy(folder, args.output)
    for why in folder.skipped:
        print(f"tersely: left as it is: {why}", file=sys.stderr)
    if args.json:
        print_json(_file_data(folder.files[0]) | {"path": args.path} if is_one_file else _folder_data(folder, loaded))
        return 0
    if args.output == "-":
        sys.stdout.write(folder.files[0].zipped.text)
    elif not (in_place or args.output):
        _preview(folder)
    sys.stdout.flush()
    lines = list(_summary(folder, loaded, is_one_file=is_one_file))
    if folder.writes() and in_place:
        lines.append("Written; `tersely skill undo` with this path reverses it.")
    elif folder.writes() and not args.output:
        lines.append("Nothing written; add --write.")
    if not any(file.zipped.report.calls for file in folder.files):
        lines.append("Without a model only exact repeats go. For a rewrite, add --model claude, codex or gemini.")
    print("\n".join(lines), file=sys.stderr)
    return 0


def _compressed(library: Library, args: argparse.Namespace) -> Folder:
    model = model_from(args)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with _workers(args, library, has_model=model is not None) as workers, bar:
        task = bar.add_task("Compressing", total=None)
        folder = zip_folder(
            library,
            model=model,
            audit_model=audit_model_from(args, model),
            split=args.split,
            workers=workers,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    for file in folder.files:
        if file.zipped.report.faults:
            raise ModelError(file.zipped.report.faults[0])
    return folder


@contextmanager
def _workers(args: argparse.Namespace, library: Library, *, has_model: bool) -> Iterator[Workers]:
    """A model is shared by threads of this process, since its keys and its cache stay here."""
    if has_model and args.cluster:
        raise SkillError("--cluster runs offline compression only; add --model none")
    if len(library.texts) == 1:
        yield Workers()
    elif has_model:
        threads = args.jobs or _FILES_AT_ONCE
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(pool, threads)
    else:
        with open_workers(args.cluster, args.jobs) as workers:
            yield workers


def _is_same_file(path: str, output: str | None) -> bool:
    return output not in (None, "-") and os.path.exists(str(output)) and os.path.samefile(path, str(output))


def _preview(folder: Folder) -> None:
    """A review of each rewrite, whose diff would be useless, and a diff of each other change."""
    for file in folder.files:
        if file.zipped.report.calls:
            print_review(shown(file.path), file.zipped.report)
        else:
            for write in file.writes():
                print_diff(shown(write.path), write.before or "", write.after)


def _summary(folder: Folder, loaded: dict[str, Tokens], *, is_one_file: bool) -> Iterator[str]:
    for file in folder.files:
        report = file.zipped.report
        notes = describe_notes(report.notes, _SHOWN_DUPLICATES if is_one_file else 0)
        yield from notes if is_one_file else (f"{shown(file.path)}: {line}" for line in notes if line[0] != " ")
        if report.changes or is_one_file:
            yield summary(shown(file.path), report)
        for moved in file.zipped.moved:
            yield f"{shown(file.path)}: moved to {moved.name}"
    if not is_one_file:
        yield from describe_notes(folder.notes, _SHOWN_DUPLICATES)
        for host, tokens in loaded.items():
            yield f"Always loaded by {HOSTS[host].title}: {_change(tokens)}"
        if not loaded:
            yield f"Always loaded once a skill is used: {_change(folder.always_loaded)}"
        yield f"In all files: {_change(folder.total)}"


def _change(tokens: Tokens) -> str:
    return (
        f"{tokens.before:,} -> {tokens.after:,} tokens ({(tokens.after - tokens.before) / max(1, tokens.before):+.1%})"
    )


def _file_data(file: File) -> dict[str, object]:
    return {"path": shown(file.path), **file.zipped.report.to_dict(), "text": file.zipped.text}


def _folder_data(folder: Folder, loaded: dict[str, Tokens]) -> dict[str, object]:
    files: list[dict[str, object]] = []
    for file in folder.files:
        names = [moved.name for moved in file.zipped.moved]
        files.append(_file_data(file) | {"always_loaded": file.always_loaded, "moved": names})
        for moved in file.zipped.moved:
            path = shown(file.path.parent / moved.name)
            files.append({"path": path, "always_loaded": False, "moved": [], "text": moved.text})
    return {
        "always_loaded": asdict(next(iter(loaded.values()), folder.always_loaded)),
        "hosts": {host: asdict(tokens) for host, tokens in loaded.items()},
        "total": asdict(folder.total),
        "files": files,
        "notes": [asdict(note) for note in folder.notes],
        "skipped": folder.skipped,
    }
