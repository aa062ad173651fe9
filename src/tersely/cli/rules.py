"""`tersely rules`."""

from __future__ import annotations

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tersely.report.words import counted, visible
from tersely.rules import curation
from tersely.rules.files import read_rules, write_rules
from tersely.rules.pool import BackOff, Pool
from tersely.rules.schema import Rule, stem_of
from tersely.store import Store
from tersely.support.errors import RuleError
from tersely.support.settings import Settings
from tersely.team.sync import sync


def add_rules(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, handler: Callable[[Namespace], int], summary: str, reports: bool = False) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(handler=handler)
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
    add("disable", _disable, "stop using a rule and its replacements").add_argument("name", metavar="NAME")
    add("enable", _enable, "use a disabled or replaced rule again").add_argument("name", metavar="NAME")
    reset = add("reset", _reset, "undo what complaints and learning did")
    reset.add_argument("name", metavar="NAME", nargs="?", help="default: every rule")
    export = add("export", _export, "write the learned and imported rules that are in use")
    export.add_argument("file", metavar="FILE", nargs="?", type=Path, help="default: standard output")
    export.add_argument("--format", choices=("toml", "json", "taco"), help="default: json for a .json file, else toml")
    add("import", _import, "add the rules of a file that pass the gate", True).add_argument(
        "file", metavar="FILE", type=Path
    )
    add("sync", _sync, "exchange rules and counts with the shared pool now")


def _pool() -> Pool:
    return Pool(Store(Settings().home))


def _state(rule: Rule) -> str:
    if rule.disabled:
        return "disabled"
    return f"replaced by {rule.replaced_by}" if rule.replaced_by else ""


def _data(rule: Rule) -> dict[str, Any]:
    scores = {name: getattr(rule, name) for name in ("confidence", "uses", "rank", "replaced_by", "disabled")}
    return rule.definition() | scores


def _print_rules(rules: list[Rule]) -> None:
    width = max([4, *(len(rule.name) for rule in rules)])
    print(f"{'rule':{width}}  origin    confidence    uses  removes")
    for rule in rules:
        state = _state(rule) and f" ({_state(rule)})"
        print(f"{rule.name:{width}}  {rule.origin:8}  {rule.confidence:10.2f}  {rule.uses:6}  {rule.label}{state}")


def _print_back_offs(back_offs: list[BackOff]) -> None:
    if back_offs:
        print("\nGiven back after complaints (`tersely rules reset NAME` ends that):")
    for back_off in back_offs:
        until = time.strftime("%Y-%m-%d", time.localtime(back_off.until))
        print(f"  {back_off.rule}, in {visible(back_off.project)} until {until}: {back_off.example}")


def _list(args: Namespace) -> int:
    pool = _pool()
    if args.json:
        print(json.dumps([_data(rule) for rule in pool.all()]))
    else:
        _print_rules(pool.all())
        _print_back_offs(pool.back_offs())
    return 0


def _show(args: Namespace) -> int:
    pool = _pool()
    rule = curation.named(pool, args.name)
    line = curation.lineage(pool, rule)
    back_offs = [back_off for back_off in pool.back_offs() if stem_of(back_off.rule) == rule.stem]
    if args.json:
        history = {"lineage": [_data(member) for member in line], "back_offs": list(map(asdict, back_offs))}
        print(json.dumps(_data(rule) | history))
    else:
        print(write_rules([rule.changed(parent="")], "toml"))
        _print_rules(line)
        _print_back_offs(back_offs)
    return 0


def _test(args: Namespace) -> int:
    pool = _pool()
    rules = []
    refused = []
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
        print(json.dumps({"lines": list(map(asdict, lines)), "refused": refused}))
    else:
        for line in lines:
            print("-" if line.removed_by else " ", visible(line.text))
        going = [line for line in lines if line.removed_by]
        print(f"{len(going)} of {counted(len(lines), 'line')} would go.", *refused, sep="\n")
    return int(bool(refused))


def _disable(args: Namespace) -> int:
    print(f"Disabled {', '.join(rule.name for rule in curation.switch(_pool(), args.name, disabled=True))}.")
    return 0


def _enable(args: Namespace) -> int:
    pool = _pool()
    rule = curation.named(pool, args.name)
    backed_off = any(back_off.rule == rule.name for back_off in pool.back_offs())
    if not rule.disabled and (rule.replaced_by or backed_off):  # only complaints hold it back
        return _reset(args)
    print(f"Enabled {', '.join(rule.name for rule in curation.switch(pool, args.name, disabled=False))}.")
    return 0


def _reset(args: Namespace) -> int:
    done = curation.reset(_pool(), args.name)
    sentences = []
    if done.back_offs:
        sentences.append(f"Ended {counted(done.back_offs, 'back-off')}.")
    if done.restored:
        sentences.append(f"Brought back {', '.join(done.restored)}.")
    if done.forgotten:
        sentences.append(f"Forgot {counted(len(done.forgotten), 'learned rule')}.")
    print(" ".join(sentences) or "There was nothing to undo.")
    return 0


def _export(args: Namespace) -> int:
    rules = [rule for rule in _pool().all() if (rule.parent or not rule.bundled) and rule.in_use]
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
    pool = _pool()
    added = []
    refused = []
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
    settings = Settings()
    print(sync(Store(settings.home, settings.pool)))
    return 0
