"""`tersely context`: what a host loads into every call, and `--zip` to make it less."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tersely.cli.options import add_audit_model_option, add_model_options, audit_model_from, model_from
from tersely.cli.skill_output import describe_notes, print_diff, print_json, print_review, summary_line
from tersely.context import HOSTS, Workspace, hosts_in_use, read_setup
from tersely.context.overview import overviews
from tersely.context.zipping import ZippedSet, zip_setup
from tersely.report.context_text import print_overview
from tersely.report.words import percent, visible
from tersely.runs.homes import find_transcripts
from tersely.runs.spending import read_spending
from tersely.skills.library.writing import write_in_place
from tersely.skills.page import review_page
from tersely.store import Store, existing_store
from tersely.support.errors import SkillError
from tersely.support.files import check_writable, write_atomic
from tersely.support.settings import Settings

_WORTH_A_STORE = 20_000_000  # bytes of transcripts; less is quick to reread, so no store is created to cache it
_ONLY_WITH_ZIP = ("write", "html", "model", "ask", "audit_model")


def add_context(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    option = parser.add_argument
    option("host", metavar="HOST", nargs="?", choices=HOSTS, help=f"{', '.join(HOSTS)} (default: those in use)")
    option("--json", action="store_true", help="print the report as JSON")
    option("--zip", action="store_true", help="compress what is always loaded, and show the review")
    option("--write", action="store_true", help="apply the result of --zip; `tersely skill undo .` reverses it")
    option("--html", metavar="FILE", help="also write the review of --zip as an HTML page")
    add_model_options(parser)
    add_audit_model_option(parser)
    parser.set_defaults(handler=partial(_context, parser))


def _context(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    """Show what the hosts load here, or with `--zip` compress it."""
    for name in _ONLY_WITH_ZIP:
        if getattr(args, name) and not args.zip:
            parser.error(f"--{name.replace('_', '-')} needs --zip")
    workspace = Workspace.at(os.getcwd(), os.environ)
    hosts = [args.host] if args.host else _default_hosts(workspace)
    if args.zip:
        _zip(_host_that_loads_most(hosts, workspace), workspace, args)
    else:
        _show(hosts, workspace, as_json=args.json)
    return 0


def _default_hosts(workspace: Workspace) -> list[str]:
    """Return the hosts in use here, or if there are none, the one that would load the most."""
    return hosts_in_use(workspace) or [_host_that_loads_most(list(HOSTS), workspace)]


def _host_that_loads_most(hosts: list[str], workspace: Workspace) -> str:
    """Return the one of these hosts that loads the most tokens into every call."""
    return max(hosts, key=lambda host: read_setup(host, workspace).always_loaded_tokens)


def _show(hosts: list[str], workspace: Workspace, *, as_json: bool) -> None:
    """Print each host's files, their price and the findings."""
    settings = Settings()
    is_worth_a_store = sum(_transcript_bytes(host, workspace) for host in hosts) > _WORTH_A_STORE
    # The store caches what is read from transcripts. Create one only if there is a lot to read.
    opened_store = closing(Store(settings.home)) if is_worth_a_store else existing_store(settings.home)
    with opened_store as store:
        first, *others = overviews(hosts, workspace, partial(read_spending, store, settings, workspace.env))
    if as_json:
        print_json(first.to_dict() | {"others": [other.to_dict() for other in others]})
        return
    print_overview(first)
    for other in others:
        print("\n")
        print_overview(other)
    if first.setup.always_loaded_files:
        print(f"\nTo load less: tersely context {first.setup.host} --zip")


def _transcript_bytes(host: str, workspace: Workspace) -> int:
    return sum(path.stat().st_size for path in find_transcripts(workspace.env, host=host))


def _zip(host: str, workspace: Workspace, args: argparse.Namespace) -> None:
    """Compress what the host loads and show the review. Only `--write` changes the files."""
    if args.html:
        check_writable(args.html)
        loaded_paths = [str(item.real_path) for item in read_setup(host, workspace).items]
        if os.path.realpath(args.html) in loaded_paths:
            raise SkillError(f"{args.html} is loaded by the host; give --html another name")
    model = model_from(args)
    zipped = zip_setup(host, workspace, model, audit_model_from(args, model))
    if args.html:
        reports = {visible(workspace.display_path(path)): report for path, report in zipped.reports.items()}
        write_atomic(args.html, review_page(reports))
    if args.write:
        write_in_place(workspace.folder, zipped.writes)
    if args.json:
        print_json({"host": host, "written": args.write and bool(zipped.writes), **_json_fields(zipped)})
    else:
        _print_zipped(host, zipped, workspace, written=args.write, with_model=model is not None)


def _print_zipped(host: str, zipped: ZippedSet, workspace: Workspace, *, written: bool, with_model: bool) -> None:
    """Print the reviews and new files on standard output, and the summary on standard error."""
    for path, report in zipped.reports.items():
        print_review(workspace.display_path(path), report)
    for write in zipped.writes:
        is_new_file = write.before is None
        if is_new_file:
            print_diff(workspace.display_path(write.path), "", write.after)
    sys.stdout.flush()
    lines = list(_summary_lines(host, zipped, workspace))
    if zipped.writes:
        lines.append("Written; `tersely skill undo .` reverses it." if written else "Nothing written; add --write.")
    if not with_model:
        lines.append("Without a model only exact repeats go. To rewrite and move, add --model claude, codex or gemini.")
    print("\n".join(map(visible, lines)), file=sys.stderr)


def _summary_lines(host: str, zipped: ZippedSet, workspace: Workspace) -> Iterator[str]:
    """Yield the summary: each file's saving, why each other file was skipped, and the total."""
    written_paths = {write.path for write in zipped.writes}
    for path, report in zipped.reports.items():
        yield from describe_notes(report.notes, 0)
        name = workspace.display_path(path)
        if report.after >= report.before and path in written_paths:
            yield f"{name}: {report.before:,} -> {report.after:,} tokens, so that other files load less"
        else:
            yield summary_line(name, report)
    for path, why in zipped.skipped.items():
        yield f"{workspace.display_path(path)}: left as it is: {why}"
    saved = percent(zipped.before - zipped.after, zipped.before)
    yield f"Always loaded by {HOSTS[host].title}: {zipped.before:,} -> {zipped.after:,} tokens, {saved} saved"


def _json_fields(zipped: ZippedSet) -> dict[str, object]:
    """Return the result as `--json` prints it."""
    return {
        "always_loaded": {"before": zipped.before, "after": zipped.after},
        "files": [
            {"path": str(write.path), "new": write.before is None, "text": write.after} for write in zipped.writes
        ],
        "reviews": [{"path": str(path), **report.to_dict()} for path, report in zipped.reports.items()],
        "left": [{"path": str(path), "why": why} for path, why in zipped.skipped.items()],
    }
