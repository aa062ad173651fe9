"""`tersely skill`: its subcommands, and of those audit, inspect and undo."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tersely.cli.library import add_check, add_update
from tersely.cli.options import add_model_options, model_from
from tersely.cli.skill_output import describe_notes, excerpt, print_json, summary_line
from tersely.cli.skill_zip import add_zip
from tersely.skills import Finding, audit_skill, zip_skill
from tersely.skills.files import normalise, read_skill
from tersely.skills.library import writing
from tersely.skills.library.joining import with_split_files
from tersely.skills.parse.contract import Contract, Unit
from tersely.support.errors import ModelError

_EXIT_LOSS = 1
_EXIT_NEEDS_REVIEW = 3


def add_skill(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands of `tersely skill`. Each takes --json, and the arguments of its own."""
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, add_arguments, purpose in (
        ("zip", add_zip, "compress a skill or a folder of skills; without -o or --write, show what would change"),
        ("audit", _add_audit, "compare two versions; exit 1 for a loss, 3 for a rewording that a reader must judge"),
        ("inspect", _add_inspect, "show a skill's contract, its conflicts and all its likely duplicates"),
        ("update", add_update, "add to a skill, replace or retire a rule, or integrate edits, and keep it small"),
        ("check", add_check, "check size, redundancy, conflicts, links and format; exit 1 on a problem"),
        ("undo", _add_undo, "put back the text from before the last write"),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--json", action="store_true", help="print the report as JSON")
        add_arguments(command)


def _add_audit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    add_model_options(parser)
    parser.set_defaults(handler=_audit)


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH")
    add_model_options(parser)
    parser.set_defaults(handler=_inspect)


def _add_undo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--force", action="store_true", help="also discard edits made since that write")
    parser.set_defaults(handler=_undo)


def _audit(args: argparse.Namespace) -> int:
    """Compare two versions of a skill, and report what the new one may have lost."""
    old = read_skill(args.old)
    new = with_split_files(Path(args.new), Path(args.old))
    findings = audit_skill(old, new, model=model_from(args))
    if args.json:
        print_json({"ok": not findings, "findings": [asdict(finding) for finding in findings]})
    else:
        _print_findings(findings, args.old, args.new)
    return _exit_status(findings)


def _exit_status(findings: list[Finding]) -> int:
    if not findings:
        return 0
    return _EXIT_LOSS if any(finding.is_loss for finding in findings) else _EXIT_NEEDS_REVIEW


def _print_findings(findings: list[Finding], old_path: str, new_path: str) -> None:
    """Print each finding at its line, and then how many there are of each kind."""
    for finding in findings:
        place = f"{old_path}:{finding.line}" if finding.line else new_path
        print(f"{place}: {finding.kind}: {excerpt(finding.detail, 300)}\n    {excerpt(finding.text)}")
    kinds = Counter(finding.kind for finding in findings)
    if findings:
        print(", ".join(f"{number} {kind}" for kind, number in kinds.items()))
    else:
        print(f"{new_path} keeps all of {old_path}")
    if _exit_status(findings) == _EXIT_NEEDS_REVIEW:
        print("No loss can be shown. Read the reworded text, or let a model judge it with --model or --ask.")


def _inspect(args: argparse.Namespace) -> int:
    """Print a skill's numbered units, its notes, and what compressing it would save."""
    source = read_skill(args.path)
    report = zip_skill(source, model=model_from(args)).report
    if report.faults:
        raise ModelError(report.faults[0])
    units = Contract(normalise(source)).units
    if args.json:
        print_json({"path": args.path, "units": list(map(_unit_json, units)), **report.to_dict()})
        return 0
    print("unit   line")
    for unit in units:
        lock = "(locked) " if unit.locked else ""
        print(f"{unit.number:>4}  {unit.line:>5}  {lock}{excerpt(unit.text, 90)}")
    print("\n".join(["", *describe_notes(report.notes), summary_line(args.path, report)]))
    return 0


def _unit_json(unit: Unit) -> dict[str, object]:
    """Return a unit as JSON data."""
    return {
        "number": unit.number,
        "line": unit.line,
        "kind": unit.block.kind.name.lower(),
        "scope": [opener.text for opener in unit.block.scope],
        "locked": unit.locked,
        "text": unit.text,
    }


def _undo(args: argparse.Namespace) -> int:
    """Reverse the last write, and name the new files that stay."""
    undone = writing.undo(args.path, force=args.force)
    if args.json:
        print(json.dumps({"path": args.path, "restored": True}))
        return 0
    print(f"{args.path}: restored")
    for file in undone.kept:
        print(f"{file}: kept, as it may hold text that no other file has")
    return 0
