"""`tersely rules`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tersely.report.words import counted, visible
from tersely.rules import curation
from tersely.rules.files import read_rules, write_rules
from tersely.rules.schema import Rule
from tersely.store import Store
from tersely.store.pool import Pool
from tersely.support.errors import RuleError
from tersely.support.settings import Settings


def add_rules(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, handler: Callable[[Namespace], int], summary: str, reports: bool = False) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(handler=handler, disabled=name == "disable")
        if reports:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    add("list", _list, "list the rules by rank, with their scores and origin", True)
    add("show", _show, "print a rule and its lineage", True).add_argument("name", metavar="NAME")
    test = add("test", _test, "show which lines of a sample a rule would remove; changes nothing", True)
    test.add_argument("rule", metavar="RULE", help="a rule's name, or a file of rules")
    test.add_argument(
        "sample", metavar="SAMPLE", nargs="?", type=Path, help="a file of output (default: standard input)"
    )
    test.add_argument("--command", metavar="C", default="", help="the command that printed it, to test triggers too")
    add("disable", _switch, "stop using a rule and its replacements").add_argument("name", metavar="NAME")
    add("enable", _switch, "use a disabled rule again").add_argument("name", metavar="NAME")
    export = add("export", _export, "write the learned and imported rules that are in use")
    export.add_argument("file", metavar="FILE", nargs="?", type=Path, help="default: standard output")
    export.add_argument("--format", choices=("toml", "json", "taco"), help="default: json for a .json file, else toml")
    add("import", _import, "add the rules of a file that pass the gate", True).add_argument(
        "file", metavar="FILE", type=Path
    )
    add("sync", _sync, "exchange rules and counts with the shared pool now")


def _pool() -> Pool:
    pool = Store(Settings().home).pool
    pool.seed()
    return pool


def _state(rule: Rule) -> str:
    return "disabled" if rule.disabled else f"replaced by {rule.replaced_by}" if rule.replaced_by else ""


def _data(rule: Rule) -> dict[str, Any]:
    scores = {name: getattr(rule, name) for name in ("confidence", "uses", "rank", "replaced_by", "disabled")}
    return rule.definition() | scores


def _print_rules(rules: list[Rule]) -> None:
    width = max([4, *(len(rule.name) for rule in rules)])
    print(f"{'rule':{width}}  origin    confidence    uses  removes")
    for rule in rules:
        state = _state(rule) and f" ({_state(rule)})"
        print(f"{rule.name:{width}}  {rule.origin:8}  {rule.confidence:10.2f}  {rule.uses:6}  {rule.label}{state}")


def _list(args: Namespace) -> int:
    rules = _pool().all()
    if args.json:
        print(json.dumps([_data(rule) for rule in rules]))
    else:
        _print_rules(rules)
    return 0


def _show(args: Namespace) -> int:
    pool = _pool()
    line = curation.lineage(pool, rule := curation.named(pool, args.name))
    if args.json:
        print(json.dumps({**_data(rule), "lineage": [_data(member) for member in line]}))
    else:
        print(write_rules([rule.changed(parent="")], "toml"))
        _print_rules(line)
    return 0


def _test(args: Namespace) -> int:
    pool, rules, refused = _pool(), [], []
    if not Path(args.rule).is_file():
        rules.append(curation.named(pool, args.rule))
    else:
        for rule in read_rules(Path(args.rule)):
            if isinstance(rule, RuleError):
                raise rule
            rules.append(rule)
            if reason := curation.objection(pool, rule):
                refused.append(f"the gate would refuse {rule.name}: {reason}")
    sample = args.sample.read_bytes() if args.sample else sys.stdin.buffer.read()
    lines = curation.trial(rules, args.command, sample.decode("utf-8-sig", "replace"))
    if args.json:
        print(json.dumps({"lines": [{"text": text, "removed_by": name} for name, text in lines], "refused": refused}))
    else:
        for name, text in lines:
            print("-" if name else " ", visible(text))
        print(f"{sum(bool(name) for name, _ in lines)} of {counted(len(lines), 'line')} would go.", *refused, sep="\n")
    return int(bool(refused))


def _switch(args: Namespace) -> int:
    names = ", ".join(rule.name for rule in curation.switch(_pool(), args.name, disabled=args.disabled))
    print(f"{'Disabled' if args.disabled else 'Enabled'} {names}.")
    return 0


def _export(args: Namespace) -> int:
    rules = [rule for rule in _pool().all() if (rule.parent or not rule.bundled) and not _state(rule)]
    if not rules:
        raise RuleError("the pool has no learned or imported rules yet")
    text = write_rules(rules, args.format or ("json" if args.file and args.file.suffix == ".json" else "toml"))
    if args.file:
        args.file.write_text(text, encoding="utf-8")
        print(f"Wrote {counted(len(rules), 'rule')} to {args.file}.")
    else:
        print(text, end="")
    return 0


def _import(args: Namespace) -> int:
    pool, added, refused = _pool(), [], []
    for rule in read_rules(args.file):
        if isinstance(rule, RuleError):
            refused.append(str(rule))
        elif reason := curation.adopt(pool, rule):
            refused.append(f"{args.file}: rule {rule.name!r}: {reason}")
        else:
            added.append(rule.name)
    if args.json:
        print(json.dumps({"imported": added, "refused": refused}))
    else:
        print(f"Imported {counted(len(added), 'rule')}" + (f"; refused {len(refused)}." if refused else "."))
        for reason in refused:
            print(f"tersely: {reason}", file=sys.stderr)
    return int(bool(refused))


def _sync(args: Namespace) -> int:
    from tersely.team.sync import sync

    settings = Settings()
    print(sync(Store(settings.home, settings.pool)))
    return 0
