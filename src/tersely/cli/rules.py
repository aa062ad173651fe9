"""`tersely rules`."""

from __future__ import annotations

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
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
    """Add the subcommands of `tersely rules`, each with its arguments."""
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, handler: Callable[[Namespace], int], summary: str, *, has_json: bool = False) -> ArgumentParser:
        """Add one subcommand, with --json if it can print that."""
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(handler=handler)
        if has_json:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    add("list", _list, "list the rules by rank, with their scores and origin", has_json=True)

    show = add("show", _show, "print a rule and its lineage", has_json=True)
    show.add_argument("name", metavar="NAME")

    test = add("test", _test, "show which lines of a sample a rule would remove; changes nothing", has_json=True)
    test.add_argument("rule", metavar="RULE", help="a rule's name, or a file of rules")
    test.add_argument(
        "sample", metavar="SAMPLE", nargs="?", type=Path, help="a file of output (default: standard input)"
    )
    test.add_argument("--command", metavar="C", default="", help="the command that printed it, to test triggers too")

    disable = add("disable", _disable, "stop using a rule and its replacements")
    disable.add_argument("name", metavar="NAME")

    enable = add("enable", _enable, "use a disabled or replaced rule again")
    enable.add_argument("name", metavar="NAME")

    reset = add("reset", _reset, "undo what complaints and learning did")
    reset.add_argument("name", metavar="NAME", nargs="?", help="default: every rule")

    export = add("export", _export, "write the learned and imported rules that are in use")
    export.add_argument("file", metavar="FILE", nargs="?", type=Path, help="default: standard output")
    export.add_argument("--format", choices=("toml", "json", "taco"), help="default: json for a .json file, else toml")

    import_ = add("import", _import, "add the rules of a file that pass the gate", has_json=True)
    import_.add_argument("file", metavar="FILE", type=Path)

    add("sync", _sync, "exchange rules and counts with the shared pool now")


def _open_pool() -> Pool:
    return Pool(Store(Settings().home))


def _status_suffix(rule: Rule) -> str:
    """Return why the rule is not in use, as a remark to follow its label; empty if it is in use."""
    if rule.disabled:
        return " (disabled)"
    return f" (replaced by {rule.replaced_by})" if rule.replaced_by else ""


def _rule_json(rule: Rule) -> dict[str, Any]:
    """Return the rule's definition and scores, as JSON data."""
    scores = {name: getattr(rule, name) for name in ("confidence", "uses", "rank", "replaced_by", "disabled")}
    return rule.definition() | scores


def _print_rules(rules: list[Rule]) -> None:
    """Print a table with a row for each rule."""
    names = [rule.name for rule in rules]
    width = max(map(len, ["rule", *names]))
    print(f"{'rule':{width}}  origin    confidence    uses  removes")
    for rule in rules:
        scores = f"{rule.confidence:10.2f}  {rule.uses:6}"
        print(f"{rule.name:{width}}  {rule.origin:8}  {scores}  {rule.label}{_status_suffix(rule)}")


def _print_back_offs(back_offs: list[BackOff]) -> None:
    """Print each back-off: the rule, the project, its last day, and an example of the lines that it keeps."""
    if back_offs:
        print("\nGiven back after complaints (`tersely rules reset NAME` ends that):")
    for back_off in back_offs:
        until = time.strftime("%Y-%m-%d", time.localtime(back_off.until))
        print(f"  {back_off.rule}, in {visible(back_off.project)} until {until}: {back_off.example}")


def _list(args: Namespace) -> int:
    """Print every rule by rank, and then the active back-offs."""
    pool = _open_pool()
    if args.json:
        print(json.dumps([_rule_json(rule) for rule in pool.all()]))
    else:
        _print_rules(pool.all())
        _print_back_offs(pool.back_offs())
    return 0


def _show(args: Namespace) -> int:
    """Print one rule's definition, the rules that it replaced or that replaced it, and its back-offs."""
    pool = _open_pool()
    rule = curation.find_rule(pool, args.name)
    chain = curation.replacement_chain(pool, rule)
    back_offs = [back_off for back_off in pool.back_offs() if stem_of(back_off.rule) == rule.stem]
    if args.json:
        history = {"lineage": [_rule_json(member) for member in chain], "back_offs": list(map(asdict, back_offs))}
        print(json.dumps(_rule_json(rule) | history))
    else:
        # Clear `parent`, or `write_rules` would leave out the removing patterns of a bundled rule's replacement.
        print(write_rules([rule.changed(parent="")], "toml"))
        _print_rules(chain)
        _print_back_offs(back_offs)
    return 0


def _test(args: Namespace) -> int:
    """Try a rule, or a file of rules, on a sample. Exit 1 if the gate would refuse one from the file."""
    pool = _open_pool()
    if Path(args.rule).is_file():
        rules = _all_rules_in(Path(args.rule))
        refused = list(_refusals(pool, rules))
    else:
        rules = [curation.find_rule(pool, args.rule)]
        refused = []
    sample = args.sample.read_bytes() if args.sample else sys.stdin.buffer.read()
    trial = curation.try_rules(rules, args.command, sample.decode("utf-8-sig", "replace"))
    if args.json:
        print(json.dumps({**asdict(trial), "refused": refused}))
    else:
        _print_trial(trial, refused)
    return 1 if refused else 0


def _print_trial(trial: curation.Trial, refused: list[str]) -> None:
    """Print the sample with a minus before each line that would be removed, then the count and any objections."""
    for line in trial.lines:
        print("-" if line.removed_by else " ", visible(line.text))
    removed = [line for line in trial.lines if line.removed_by]
    print(f"{len(removed)} of {counted(len(trial.lines), 'line')} would go.")
    for name, reason in trial.not_applied.items():
        print(visible(f"{name} does not apply: {reason}"))
    for refusal in refused:
        print(refusal)


def _all_rules_in(path: Path) -> list[Rule]:
    """Return the rules of a file. Raises RuleError for the first that is malformed."""
    rules = []
    for rule in read_rules(path):
        if isinstance(rule, RuleError):
            raise rule
        rules.append(rule)
    return rules


def _refusals(pool: Pool, rules: list[Rule]) -> Iterator[str]:
    """Yield a sentence on each rule that the gate would refuse."""
    for rule in rules:
        reason = curation.gate_refusal(pool, rule)
        if reason:
            yield f"the gate would refuse {rule.name}: {reason}"


def _disable(args: Namespace) -> int:
    disabled = curation.set_disabled(_open_pool(), args.name, disabled=True)
    print(f"Disabled {', '.join(rule.name for rule in disabled)}.")
    return 0


def _enable(args: Namespace) -> int:
    """Enable a disabled rule. If it is not disabled, but was replaced or has back-offs, reset it instead."""
    pool = _open_pool()
    rule = curation.find_rule(pool, args.name)
    backed_off = any(back_off.rule == rule.name for back_off in pool.back_offs())
    if not rule.disabled and (rule.replaced_by or backed_off):
        return _reset(args)
    enabled = curation.set_disabled(pool, args.name, disabled=False)
    print(f"Enabled {', '.join(rule.name for rule in enabled)}.")
    return 0


def _reset(args: Namespace) -> int:
    """Reset one rule or all, and say what that undid."""
    undone = curation.reset(_open_pool(), args.name)
    sentences = []
    if undone.back_offs:
        sentences.append(f"Ended {counted(undone.back_offs, 'back-off')}.")
    if undone.restored:
        sentences.append(f"Brought back {', '.join(undone.restored)}.")
    if undone.forgotten:
        sentences.append(f"Forgot {counted(len(undone.forgotten), 'learned rule')}.")
    print(" ".join(sentences) or "There was nothing to undo.")
    return 0


def _export(args: Namespace) -> int:
    """Write the rules in use that did not come with tersely, replacements included, to a file or standard output."""
    in_use = [rule for rule in _open_pool().all() if rule.in_use]
    rules = [rule for rule in in_use if rule.parent or not rule.bundled]
    if not rules:
        raise RuleError("the pool has no learned or imported rules yet")
    default_format = "json" if args.file and args.file.suffix == ".json" else "toml"
    text = write_rules(rules, args.format or default_format)
    if args.file:
        args.file.write_text(text, encoding="utf-8")
        print(f"Wrote {counted(len(rules), 'rule')} to {args.file}.")
    else:
        print(text, end="")
    return 0


def _import(args: Namespace) -> int:
    """Add each rule of a file that is well formed and passes the gate. Exit 1 if any is not."""
    pool = _open_pool()
    added = []
    refused = []
    for rule in read_rules(args.file):
        if isinstance(rule, RuleError):
            refused.append(str(rule))
            continue
        reason = curation.import_rule(pool, rule)
        if reason:
            refused.append(f"{args.file}: rule {rule.name!r}: {reason}")
        else:
            added.append(rule.name)
    if args.json:
        print(json.dumps({"imported": added, "refused": refused}))
    else:
        print(f"Imported {counted(len(added), 'rule')}" + (f"; refused {len(refused)}." if refused else "."))
        for reason in refused:
            print(f"tersely: {reason}", file=sys.stderr)
    return 1 if refused else 0


def _sync(args: Namespace) -> int:
    settings = Settings()
    print(sync(Store(settings.home, settings.pool)))
    return 0
