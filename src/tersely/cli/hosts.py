"""`init`, `uninstall`, `doctor` and `hook`."""

import argparse
import difflib
import json
from collections.abc import Callable, Iterator
from importlib import import_module

from tersely.catalog import HOSTS, host_named
from tersely.catalog.host import Status
from tersely.cli.errors import print_error
from tersely.hosts import client, residents
from tersely.hosts.setup import actions, doctor
from tersely.hosts.setup.changes import Change, backup_path
from tersely.hosts.setup.coverage import describe_coverage
from tersely.hosts.setup.installed import installed_hosts
from tersely.hosts.setup.plan import InstallPlan, plan_for
from tersely.support.errors import HostError, TerselyError
from tersely.support.secrets import mask


def _add_common_arguments(parser: argparse.ArgumentParser, *, default: str) -> None:
    """Add the arguments that `init` and `uninstall` share. `default` says what happens with no host."""
    parser.add_argument("host", nargs="?", choices=HOSTS, help=f"without one, {default}")
    parser.add_argument("--project", action="store_true", help="for the project in this folder, not for the user")
    parser.add_argument("--dry-run", action="store_true", help="show the changes and write nothing")


def add_init(parser: argparse.ArgumentParser) -> None:
    _add_common_arguments(parser, default="each host that is installed")
    parser.add_argument("--no-allow-rule", action="store_true", help="don't let `tersely show` run without a prompt")
    parser.set_defaults(handler=_init)


def add_uninstall(parser: argparse.ArgumentParser) -> None:
    _add_common_arguments(parser, default="each host that has tersely")
    parser.set_defaults(handler=_uninstall)


def add_doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", choices=HOSTS, help="check this host only")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(handler=_doctor)


def add_hook(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", choices=HOSTS)
    parser.set_defaults(handler=lambda args: client.hook(args.host))


def _init(args: argparse.Namespace) -> int:
    """Install into the named host, or into each that this machine has."""
    hosts = [args.host] if args.host else installed_hosts()
    if not hosts:
        raise HostError(f"found no agent host on this machine; name one of {', '.join(HOSTS)}")
    return _run_for_each_host(hosts, _init_one, args)


def _uninstall(args: argparse.Namespace) -> int:
    """Take tersely out of the named host, or of each that has it, and end the resident."""
    hosts = [args.host] if args.host else _hosts_with_tersely(project=args.project)
    if not hosts:
        print(f"tersely was in no host {_scope(args)}.")
    status = _run_for_each_host(hosts, _uninstall_one, args)
    if args.dry_run:
        return status
    stopped_count = residents.stop(client.home_folder())
    if stopped_count:
        print("The resident process has ended. Any hook that is left starts another.")
    return status


def _hosts_with_tersely(*, project: bool) -> list[str]:
    return [host for host in HOSTS if doctor.is_present(plan_for(host, project=project))]


def _run_for_each_host(
    hosts: list[str], action: Callable[[InstallPlan, argparse.Namespace], None], args: argparse.Namespace
) -> int:
    """Run `action` on each host's plan, and return the exit status. An error in one doesn't stop the others."""
    status = 0
    for host in hosts:
        try:
            action(plan_for(host, project=args.project), args)
        except BrokenPipeError:  # our reader has left, which is no fault of this host's
            raise
        except (TerselyError, OSError) as error:
            status = print_error(error)
    return status


def _init_one(plan: InstallPlan, args: argparse.Namespace) -> None:
    """Install into one host, and tell the user what has changed and what to expect."""
    title = plan.host.title
    allow = not args.no_allow_rule
    changes = actions.install(plan, allow=allow, dry_run=args.dry_run)
    _print_changes(changes, dry_run=args.dry_run)
    if changes and not args.dry_run:
        _print_backup(plan)
    if allow:
        _print_allow_rule(plan)
    if args.project:
        print(f"These files hold paths of this machine, so don't commit them. {title} must trust the project.")
    for finding in describe_coverage(plan):
        print(f"Note: {finding.text}.")
    if not args.dry_run:
        print(f"tersely is registered with {title}; restart it." if changes else f"tersely was already in {title}.")


def _print_backup(plan: InstallPlan) -> None:
    """Say where the copy of the earlier settings is, if there is one."""
    if plan.settings and backup_path(plan.settings).exists():
        print(f"The settings as they were: {backup_path(plan.settings)}")


def _print_allow_rule(plan: InstallPlan) -> None:
    """Tell the user of the allow rule for recalls, if this host gets one."""
    if plan.rules or plan.policy:
        rule = " and ".join(plan.rules) or "`tersely show`"
        print(f"An allow rule for {rule} lets the agent read an original without a prompt.")
        print("To do without it, run this command with --no-allow-rule.")


def _uninstall_one(plan: InstallPlan, args: argparse.Namespace) -> None:
    """Uninstall from one host, and tell the user what has changed."""
    changes = actions.uninstall(plan, dry_run=args.dry_run)
    _print_changes(changes, dry_run=args.dry_run)
    if not changes:
        print(f"tersely was not in {plan.host.title} {_scope(args)}.")
    elif not args.dry_run:
        print(f"tersely is out of {plan.host.title} {_scope(args)}.")


def _scope(args: argparse.Namespace) -> str:
    return "for this project" if args.project else "for this user"


def _print_changes(changes: list[Change], *, dry_run: bool) -> None:
    """Print a line for each changed file, and in a dry run the changed lines of settings."""
    for change in changes:
        if change.backup:
            continue
        print(f"would {change.verb} {change.path}" if dry_run else f"{change.verb}d {change.path}")
        is_settings = change.path.suffix not in (".md", ".js")
        if dry_run and is_settings and change.new is not None:
            _print_diff(change.old or "", change.new)


def _print_diff(old: str, new: str) -> None:
    """Print the removed and added lines, indented, with secrets masked."""
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")
    after_file_names = list(diff)[2:]  # skip the --- and +++ lines
    changed = [f"    {line}" for line in after_file_names if not line.startswith("@@")]
    print(mask("\n".join(changed)))


def _doctor(args: argparse.Namespace) -> int:
    """Print the findings as they come, since each host's checks take a while. Return 1 if any is a problem."""
    rows = []
    for section in _examine(args.host):
        for finding in section.findings:
            rows.append({"subject": section.subject, "status": finding.status, "text": finding.text})
            if not args.json:
                print(f"{finding.status:8} {section.subject}: {finding.text}", flush=True)
    if args.json:
        print(json.dumps(rows, indent=2))
    return 1 if any(row["status"] is Status.PROBLEM for row in rows) else 0


def _examine(only: str | None) -> Iterator[doctor.Section]:
    """Run doctor's checks on the host `only`, or on all if that is None. Test the proxy too if a host uses it."""
    yield from doctor.examine([only] if only else list(HOSTS))
    names = [only] if only else installed_hosts()
    for host in map(host_named, names):
        if host.reach.proxied:
            proxy_check = import_module("tersely.cli.proxy_check")  # its HTTP library would double the start-up
            yield doctor.Section(f"{host.title} (wrap)", [proxy_check.check_proxy()])
