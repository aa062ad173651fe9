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
from tersely.cli.skill_output import describe_notes, display_path, print_diff, print_json, print_review, summary_line
from tersely.context import HOSTS
from tersely.context.shared import always_loaded_tokens_by_host
from tersely.skills.library import writing
from tersely.skills.library.folder import File, Folder, Tokens, zip_folder
from tersely.skills.library.layout import Library
from tersely.skills.page import review_page
from tersely.support.errors import ModelError, SkillError
from tersely.support.files import check_writable, write_atomic
from tersely.support.workers import Workers, open_workers

_FILES_AT_ONCE = 4  # with a model, unless --jobs says otherwise
_SHOWN_DUPLICATES = 10
_STDOUT = "-"


def add_zip(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `tersely skill zip`."""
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
    """Compress a file or folder, write the result where the arguments ask, and report on it."""
    if args.output == _STDOUT and not _is_one_file(args):
        raise SkillError("several files can't go to standard output; give -o a path")
    library = Library(Path(args.path))
    if _is_same_file(args.path, args.output):  # treat it as --write, so that it can be undone
        args.write = True
    if args.html:
        _check_page_path(args.html, library)
    folder = _compress(library, args)
    tokens_by_host = always_loaded_tokens_by_host(folder)  # before the files change
    _write_outputs(folder, args)
    for why in folder.skipped:
        print(f"tersely: left as it is: {why}", file=sys.stderr)
    if not args.json:
        _print_result(folder, tokens_by_host, args)
    elif _is_one_file(args):
        print_json(_file_json(folder.files[0]) | {"path": args.path})
    else:
        print_json(_folder_json(folder, tokens_by_host))
    return 0


def _is_one_file(args: argparse.Namespace) -> bool:
    """Return whether the result is a single text: a file is compressed, and nothing is split off it."""
    return not os.path.isdir(args.path) and not args.split


def _is_same_file(path: str, output: str | None) -> bool:
    """Return whether -o names the source itself."""
    if output is None or output == _STDOUT:
        return False
    return os.path.exists(output) and os.path.samefile(path, output)


def _check_page_path(path: str, library: Library) -> None:
    """Raise an error if the HTML page can't be written or would replace a skill. Call it before paying a model."""
    check_writable(path)
    if Path(os.path.abspath(path)) in library.texts:
        raise SkillError(f"{path} is a skill; give --html another name")


def _compress(library: Library, args: argparse.Namespace) -> Folder:
    """Compress the library, with a progress bar on a terminal. Raises ModelError if the model failed on any file."""
    model = model_from(args)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with _open_workers(args, library, has_model=model is not None) as workers, bar:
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
def _open_workers(args: argparse.Namespace, library: Library, *, has_model: bool) -> Iterator[Workers]:
    """Yield the workers that compress the files: threads with a model, and otherwise processes or a cluster.

    A model needs threads because its keys and its cache stay in this process. One file needs no parallel workers.
    """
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


def _write_outputs(folder: Folder, args: argparse.Namespace) -> None:
    """Write the files that the arguments ask for: the HTML page, and the result in place or as a copy."""
    if args.html:
        write_atomic(args.html, review_page({display_path(file.path): file.zipped.report for file in folder.files}))
    if args.write:
        writing.write_in_place(folder.root, folder.writes())
    elif args.output not in (None, _STDOUT):
        writing.write_copy(folder, args.output)


def _print_result(folder: Folder, tokens_by_host: dict[str, Tokens], args: argparse.Namespace) -> None:
    """Print the new text or a preview, unless it was written. The summary goes to standard error."""
    if args.output == _STDOUT:
        sys.stdout.write(folder.files[0].zipped.text)
    elif not args.write and not args.output:
        _print_preview(folder)
    sys.stdout.flush()
    lines = _file_summary(folder.files[0]) if _is_one_file(args) else _folder_summary(folder, tokens_by_host)
    print("\n".join([*lines, *_next_steps(folder, args)]), file=sys.stderr)


def _print_preview(folder: Folder) -> None:
    """Print a diff of each change. A model's rewrite, whose diff would be useless, gets a review."""
    for file in folder.files:
        if file.zipped.report.calls:
            print_review(display_path(file.path), file.zipped.report)
        else:
            for write in file.writes():
                print_diff(display_path(write.path), write.before or "", write.after)


def _file_summary(file: File) -> Iterator[str]:
    """Yield the lines on a single file: its notes with their quotations, and what was saved."""
    yield from describe_notes(file.zipped.report.notes, _SHOWN_DUPLICATES)
    yield summary_line(display_path(file.path), file.zipped.report)


def _folder_summary(folder: Folder, tokens_by_host: dict[str, Tokens]) -> Iterator[str]:
    """Yield the lines on a folder: each file in brief, the notes between files, and the totals."""
    for file in folder.files:
        yield from _brief_file_summary(file)
    yield from describe_notes(folder.notes, _SHOWN_DUPLICATES)
    for host, tokens in tokens_by_host.items():
        yield f"Always loaded by {HOSTS[host].title}: {_format_token_change(tokens)}"
    if not tokens_by_host:
        yield f"Always loaded once a skill is used: {_format_token_change(folder.always_loaded)}"
    yield f"In all files: {_format_token_change(folder.total)}"


def _brief_file_summary(file: File) -> Iterator[str]:
    """Yield the lines on one of several files: where its conflicts are, what was saved, and what was split off."""
    name = display_path(file.path)
    report = file.zipped.report
    for line in describe_notes(report.notes, limit=0, with_quotes=False):
        yield f"{name}: {line}"
    if report.changes:
        yield summary_line(name, report)
    for moved in file.zipped.moved:
        yield f"{name}: moved to {moved.name}"


def _next_steps(folder: Folder, args: argparse.Namespace) -> Iterator[str]:
    """Yield what the user may want to do next."""
    if folder.writes() and args.write:
        yield "Written; `tersely skill undo` with this path reverses it."
    elif folder.writes() and not args.output:
        yield "Nothing written; add --write."
    if not any(file.zipped.report.calls for file in folder.files):
        yield "Without a model only exact repeats go. For a rewrite, add --model claude, codex or gemini."


def _format_token_change(tokens: Tokens) -> str:
    """Return the counts as in `1,200 -> 900 tokens (-25.0%)`."""
    growth = (tokens.after - tokens.before) / max(1, tokens.before)
    return f"{tokens.before:,} -> {tokens.after:,} tokens ({growth:+.1%})"


def _file_json(file: File) -> dict[str, object]:
    return {"path": display_path(file.path), **file.zipped.report.to_dict(), "text": file.zipped.text}


def _folder_json(folder: Folder, tokens_by_host: dict[str, Tokens]) -> dict[str, object]:
    """Return the report on a folder as JSON data.

    Files that were split off are listed after the one that they came from.
    """
    # The headline figure is the first host's, or the skills' own if no host loads this folder.
    always_loaded = next(iter(tokens_by_host.values()), folder.always_loaded)
    files: list[dict[str, object]] = []
    for file in folder.files:
        names = [moved.name for moved in file.zipped.moved]
        files.append(_file_json(file) | {"always_loaded": file.always_loaded, "moved": names})
        for moved in file.zipped.moved:
            path = display_path(file.path.parent / moved.name)
            files.append({"path": path, "always_loaded": False, "moved": [], "text": moved.text})
    return {
        "always_loaded": asdict(always_loaded),
        "hosts": {host: asdict(tokens) for host, tokens in tokens_by_host.items()},
        "total": asdict(folder.total),
        "files": files,
        "notes": [asdict(note) for note in folder.notes],
        "skipped": folder.skipped,
    }
