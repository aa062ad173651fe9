"""`init`, `uninstall`, `doctor`, `enrol` and `hook`."""

from __future__ import annotations

import argparse
import difflib
import json

from tersely.hosts.hooks import hook
from tersely.hosts.hooks.events import HOSTS
from tersely.hosts.setup import actions, doctor
from tersely.hosts.setup.caveats import caveats
from tersely.hosts.setup.changes import Change, backup_path
from tersely.hosts.setup.plan import NAMES, plan_for
from tersely.support.secrets import mask


def _add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", choices=HOSTS)
    parser.add_argument("--project", action="store_true", help="for the project in this folder, not for the user")
    parser.add_argument("--dry-run", action="store_true", help="show the changes and write nothing")


def add_init(parser: argparse.ArgumentParser) -> None:
    _add_target(parser)
    parser.add_argument("--no-allow-rule", action="store_true", help="don't let `tersely show` run without a prompt")
    parser.set_defaults(handler=_init)


def add_uninstall(parser: argparse.ArgumentParser) -> None:
    _add_target(parser)
    parser.set_defaults(handler=_uninstall)


def add_doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", choices=HOSTS, help="check this host only")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(handler=_doctor)


def add_enrol(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a Markdown file or a skill's folder; none to list")
    parser.add_argument("--remove", action="store_true", help="end the enrolment; the file stays as it is")
    parser.set_defaults(handler=_enrol)


def add_hook(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", choices=HOSTS)
    parser.set_defaults(handler=lambda args: hook.main(args.host))


def _init(args: argparse.Namespace) -> int:
    plan, name = plan_for(args.host, project=args.project), NAMES[args.host]
    changes = actions.install(plan, allow=not args.no_allow_rule, dry_run=args.dry_run)
    _print_changes(changes, dry_run=args.dry_run)
    if plan.settings and not args.dry_run and changes and (backup := backup_path(plan.settings)).exists():
        print(f"The settings as they were: {backup}")
    if (plan.rule or plan.policy) and not args.no_allow_rule:
        print(f"One allow rule, {plan.rule or 'for `tersely show`'}, lets the agent read an original without a prompt.")
        print("To do without it, run this command with --no-allow-rule.")
    if args.project:
        print(f"These files hold paths of this machine, so don't commit them. {name} must trust the project.")
    for finding in caveats(plan):
        print(f"Note: {finding.text}.")
    if not args.dry_run:
        print(f"tersely is registered with {name}; restart it." if changes else f"tersely was already in {name}.")
    return 0


def _uninstall(args: argparse.Namespace) -> int:
    changes = actions.uninstall(plan_for(args.host, project=args.project), dry_run=args.dry_run)
    _print_changes(changes, dry_run=args.dry_run)
    scope = "for this project" if args.project else "for this user"
    if not changes or not args.dry_run:
        print(f"tersely {'is out of' if changes else 'was not in'} {NAMES[args.host]} {scope}.")
    return 0


def _print_changes(changes: list[Change], *, dry_run: bool) -> None:
    for change in changes:
        if change.backup:
            continue
        verb = "remove" if change.new is None else "create" if change.old is None else "change"
        print(f"would {verb} {change.path}" if dry_run else f"{verb}d {change.path}")
        if dry_run and change.new is not None and change.path.suffix != ".md":
            diff = difflib.unified_diff((change.old or "").splitlines(), change.new.splitlines(), n=0, lineterm="")
            print(mask("\n".join(f"    {line}" for line in list(diff)[2:] if not line.startswith("@@"))))


def _doctor(args: argparse.Namespace) -> int:
    findings = list(doctor.examine([args.host] if args.host else list(HOSTS)))
    if args.json:
        print(json.dumps([{"subject": subject, **finding._asdict()} for subject, finding in findings], indent=2))
    else:
        for subject, finding in findings:
            print(f"{finding.status:8} {subject}: {finding.text}")
    return int(any(finding.status == "problem" for _, finding in findings))


def _enrol(args: argparse.Namespace) -> int:
    skills = actions.enrol(args.paths, remove=args.remove)
    print("".join(f"removed {path}\n" for path in args.paths if args.remove), end="")
    print("\n".join(f"enrolled {skill}" for skill in skills) or "No skill is enrolled.")
    return 0
