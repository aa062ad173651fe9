"""`tersely skill`: zip, audit, inspect and undo."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import Counter
from dataclasses import asdict

from tersely import skills
from tersely.cli import library
from tersely.cli.options import add_model_options, model_from
from tersely.cli.skill_output import describe_notes, excerpt, print_diff, print_json, summary
from tersely.skills import Report, audit_skill, zip_skill
from tersely.skills.contract import Contract
from tersely.skills.files import History, normalise, read_skill, write_atomic
from tersely.skills.similar import Neighbours
from tersely.support.errors import ModelError

_SHOWN_NOTES = 10


def add_skill(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: object, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose)
        added.add_argument("--json", action="store_true", help="print the report as JSON")
        added.set_defaults(handler=handler)
        return added

    zip_ = command("zip", _zip, "compress a skill or a folder of skills; without -o or --write, show the diff")
    zip_.add_argument("path", metavar="PATH")
    target = zip_.add_mutually_exclusive_group()
    target.add_argument("-o", "--output", metavar="OUT", help="write the result to OUT; - is standard output")
    target.add_argument("--write", action="store_true", help="replace the skill; `tersely skill undo` reverses it")

    audit = command("audit", _audit, "name what OLD requires and NEW does not; exit 1 if there is any")
    audit.add_argument("old", metavar="OLD")
    audit.add_argument("new", metavar="NEW")

    inspect = command("inspect", _inspect, "show a skill's contract, and what each operation would save")
    inspect.add_argument("path", metavar="PATH")

    undo = command("undo", _undo, "put back the text from before the last write")
    undo.add_argument("path", metavar="PATH")
    undo.add_argument("--force", action="store_true", help="also discard edits made since that write")

    for each in zip_, audit, inspect:
        add_model_options(each)
    for each in zip_, inspect:
        each.add_argument(
            "--embeddings",
            nargs="?",
            const="",
            metavar="DIR",
            help="also find duplicates by meaning, with the ONNX model in DIR (default: download all-MiniLM-L6-v2)",
        )
    library.add_commands(command, zip_)


def _neighbours(args: argparse.Namespace) -> Neighbours | None:
    if args.embeddings is None:
        return None
    from tersely.skills.embeddings import load

    return load(args.embeddings)


def _zipped(source: str, args: argparse.Namespace) -> tuple[str, Report]:
    result = zip_skill(source, model=model_from(args), neighbours=_neighbours(args))
    if result.report.faults:
        raise ModelError(result.report.faults[0])
    return result.text, result.report


def _zip(args: argparse.Namespace) -> int:
    if os.path.isdir(args.path) or args.split:
        return library.zip_many(args, _neighbours(args))
    source = read_skill(args.path)
    text, report = _zipped(source, args)
    to_file = args.output not in (None, "-")
    in_place = args.write or (to_file and os.path.exists(args.output) and os.path.samefile(args.path, args.output))
    if in_place:
        History(args.path).write(source, text)
        skills.record_base(args.path)
    elif replaces := to_file and os.path.isfile(args.output) and os.path.getsize(args.output) > 0:
        History(args.output).write(read_skill(args.output), text)
    elif to_file:
        write_atomic(args.output, text)
    if args.json:
        print_json({"path": args.path, **report.to_dict(), "text": text})
        return 0
    if args.output == "-":
        sys.stdout.write(text)
    elif not (in_place or to_file):
        print_diff(args.path, source, text)
    sys.stdout.flush()
    lines = [*describe_notes(report, _SHOWN_NOTES), summary(args.path, report)]
    if text != source and not args.output:
        lines.append("Written; `tersely skill undo` reverses it." if in_place else "Nothing written; add --write.")
    elif not in_place and replaces:
        lines.append(f"Replaced {args.output}; `tersely skill undo` reverses it.")
    print("\n".join(lines), file=sys.stderr)
    return 0


def _audit(args: argparse.Namespace) -> int:
    findings = audit_skill(read_skill(args.old), read_skill(args.new), model=model_from(args))
    if args.json:
        print_json({"ok": not findings, "findings": [asdict(finding) for finding in findings]})
        return int(bool(findings))
    for finding in findings:
        print(f"{args.old}:{finding.line}: {finding.kind}: {excerpt(finding.detail, 300)}\n    {excerpt(finding.text)}")
    kinds = Counter(finding.kind for finding in findings)
    print(", ".join(f"{number} {kind}" for kind, number in kinds.items()) or f"{args.new} keeps all of {args.old}")
    if kinds["reworded"]:
        print("Reworded text may mean the same. Read it, or let a model judge it with --model or --ask.")
    return int(bool(findings))


def _inspect(args: argparse.Namespace) -> int:
    source = read_skill(args.path)
    _, report = _zipped(source, args)
    units = [
        unit for unit in Contract(normalise(source)).units if unit.block.kind not in ("heading", "divider", "break")
    ]
    if args.json:
        print_json({"path": args.path, "units": [unit.to_dict() for unit in units], **report.to_dict()})
        return 0
    scope = None
    for unit in units:
        if unit.block.scope != scope:
            scope = unit.block.scope
            print(excerpt(" > ".join(scope), 200) or "(top)")
        marks = ", ".join(filter(None, ["locked" if unit.locked else "", unit.modality, unit.guard and "guarded"]))
        print(f"  {unit.block.line:>5}  {unit.type:<9}  {marks:<17}  {excerpt(unit.block.text, 70)}")
    print("\noperation   count  tokens saved")
    for name, total in report.operations.items():
        print(f"{name:<10}  {total['count']:>5}  {total['saved']:>12,}")
    for refusal in report.refused:
        print(f"refused: {excerpt(refusal.reason, 200)}\n    {excerpt(refusal.text)}")
    print("\n".join(["", *describe_notes(report), summary(args.path, report)]))
    return 0


def _undo(args: argparse.Namespace) -> int:
    library.undo(args.path, force=args.force)
    print(json.dumps({"path": args.path, "restored": True}) if args.json else f"{args.path}: restored")
    return 0
