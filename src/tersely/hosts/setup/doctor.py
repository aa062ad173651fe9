"""Check each installation by running the hook that is registered, as its host would."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tersely.catalog.host import SIGNATURE, Finding, Host, Status
from tersely.catalog.reading import read_text
from tersely.hosts import residents
from tersely.hosts.hooks.enrolled import enrolled
from tersely.hosts.log import last_fault
from tersely.hosts.setup import changes, launch
from tersely.hosts.setup.actions import is_users_own
from tersely.hosts.setup.installed import version_of
from tersely.hosts.setup.launch import starts_hook
from tersely.hosts.setup.plan import Plan, argv_in, plan_for
from tersely.hosts.setup.probe import Probe
from tersely.messages.parts import Json
from tersely.store import Store, database
from tersely.support.errors import HostError, TerselyError
from tersely.support.settings import Settings


@dataclass(frozen=True)
class Section:
    subject: str
    findings: list[Finding]


@dataclass(frozen=True)
class Routes:
    """What an installation has registered: an entry for each command hook, and the command of each plugin."""

    entries: list[Json]
    plugins: list[list[str]]


def examine(hosts: list[str]) -> Iterator[Section]:
    yield Section("tersely", list(_own()))
    plans = [plan_for(host, project=project) for host in hosts for project in (False, True)]
    present = [plan for plan in plans if is_present(plan) and not is_users_own(plan)]
    for plan in present:
        scope = "project" if plan.site.for_project else "user"
        yield Section(f"{plan.host.title} ({scope})", list(_installation(plan)))
    if not present:
        command = f"tersely init {hosts[0]}" if len(hosts) == 1 else "tersely init"
        yield Section("tersely", [Finding(Status.PROBLEM, f"not installed for this user or project; run `{command}`")])


def is_present(plan: Plan) -> bool:
    hooked = plan.settings and starts_hook(read_text(plan.settings), plan.host.name)
    return bool(hooked) or any(SIGNATURE in read_text(path) for path in plan.files)


def prospects(plan: Plan) -> Iterator[Finding]:
    """What this host, in this version and with these settings, will and won't get."""
    yield from _version(plan.host)
    try:
        ageing = Settings().ages
    except TerselyError:  # reported with tersely's own findings
        ageing = False
    yield from plan.host.findings(plan.site, changes.registered(plan), ageing=ageing)


def _version(host: Host) -> Iterator[Finding]:
    version = version_of(host.name)
    tested = " and ".join(host.tested)
    if version in host.tested:
        yield Finding(Status.OK, f"version {version} is the one that tersely is tested with")
    elif version and _numbers(version) < _numbers(host.tested[0]):
        yield Finding(Status.WARNING, f"version {version} is older than {tested}, and may not offer all that follows")
    elif version:
        yield Finding(Status.OK, f"version {version} is installed; tersely is tested with {tested}")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.partition("-")[0].split(".") if part.isdecimal()]


def _own() -> Iterator[Finding]:
    try:
        settings = Settings()
        skills = enrolled(settings.home)
    except TerselyError as error:
        yield Finding(Status.PROBLEM, str(error))
        return
    home = Path(settings.home)
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        yield Finding(Status.PROBLEM, f"{home} can't be written, so every result passes through unchanged")
    if settings.off:
        yield Finding(Status.WARNING, "the `off` setting is on, so every result passes through unchanged")
    if fault := last_fault(settings.home):
        yield Finding(Status.WARNING, f"a hook met a fault and left the host's result as it was: {fault}")
    yield from _residents(settings.home)
    yield from _store(settings)
    for skill in skills:
        exists = os.path.isfile(skill)
        yield Finding(Status.OK, f"{skill} is enrolled") if exists else Finding(Status.WARNING, f"{skill} is gone")


def _residents(home: str) -> Iterator[Finding]:
    running = residents.running(home)
    if not running:
        yield Finding(Status.OK, "no resident is running; the next hook starts one")
    for resident in running:
        if resident.stuck:
            yield Finding(Status.WARNING, f"the resident (pid {resident.pid}) is stuck; the next hook replaces it")
        else:
            since = _when(resident.started)
            about = f"the resident (pid {resident.pid}, version {resident.version})"
            yield Finding(Status.OK, f"{about} has answered {resident.requests} requests since {since}")


def _store(settings: Settings) -> Iterator[Finding]:
    if not os.path.isfile(os.path.join(settings.home, database.FILE)):
        return
    try:
        with closing(Store(settings.home, settings.pool)) as store:
            waiting = store.outbox.waiting()
            reached, fault = store.outbox.latest()
    except TerselyError as error:
        yield Finding(Status.PROBLEM, f"every result passes through unchanged: {error}")
        return
    if settings.pool and fault:
        yield Finding(Status.WARNING, f"the shared pool could not be reached, and {waiting} write-backs wait: {fault}")
    elif settings.pool and reached:
        yield Finding(Status.OK, f"the shared pool was last reached on {_when(reached)}")


def _when(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d at %H:%M}"


def _installation(plan: Plan) -> Iterator[Finding]:
    option = " --project" if plan.site.for_project else ""
    again = f"run `tersely init {plan.host.name}{option}` again"
    try:
        routes = _registered(plan)
        current = _written_by_us(plan, routes)
        # A cloned repository can register anything, so of a project's hooks we run only what we would write.
        if plan.site.for_project and not current:
            raise HostError("the hook is not the one that this tersely would register, so it was not run")
        yield from _proofs(current or plan, routes)
    except HostError as error:
        yield Finding(Status.PROBLEM, f"{error}; {again}")
        return
    if not current or any(changes.read(path) not in (text, None) for path, text in current.files.items()):
        yield Finding(Status.WARNING, f"the hook, plugin or skill is from another release or installation; {again}")
    yield from _allowances(current or plan)
    yield from prospects(plan)


def _registered(plan: Plan) -> Routes:
    hooks = changes.registered(plan)
    missing = [f"the hook for {event}" for event in plan.hooks if all(hook.event != event for hook in hooks)]
    missing += [str(path) for path in plan.files if not path.is_file() and path != plan.policy]
    if missing:
        raise HostError(f"missing: {', '.join(missing)}")
    plugins = [argv_in(read_text(plan.site.folder / path)) for path in plan.host.scripts]
    if not all(plugins):
        raise HostError("the plugin is damaged")
    by_command = {_command(hook.entry): hook.entry for hook in hooks}
    return Routes(list(by_command.values()), plugins)


def _command(entry: Json) -> str:
    return repr([entry.get("command"), entry.get("args")])


def _written_by_us(plan: Plan, routes: Routes) -> Plan | None:
    """The plan of this installation that gives these routes, with either spelling of our command."""
    for program in ("tersely", launch.full_program()):
        ours = plan_for(plan.host.name, project=plan.site.for_project, program=program)
        commands = {_command(entry) for entry in ours.hooks.values()}
        same_hooks = all(_command(entry) in commands for entry in routes.entries)
        if same_hooks and all(argv == ours.argv for argv in routes.plugins):
            return ours
    return None


def _proofs(plan: Plan, routes: Routes) -> Iterator[Finding]:
    wanted = os.environ.get("TERSELY_RESIDENT") != "0"
    proof = "compressed a sample, kept its error and recalled the original"
    with Probe(plan.host, plan.site.program, with_resident=wanted) as probe:
        for entry in routes.entries:
            probe.command_hook(entry)
            yield Finding(Status.OK, f"the registered hook {proof}")
        for argv in routes.plugins:
            probe.plugin(argv)
            probe.ageing(argv)
            yield Finding(Status.OK, f"the plugin's command {proof}, and aged a made-up history")
        if wanted and not probe.resident_served():
            yield Finding(Status.WARNING, "no resident could be started, so each hook does the work itself, slowly")


def _allowances(plan: Plan) -> Iterator[Finding]:
    allowed = changes.rules(plan, changes.read(plan.settings)) if plan.settings else []
    missing = [f"the allow rule {rule}" for rule in plan.rules if rule not in allowed]
    if plan.policy and not plan.policy.is_file():
        missing.append(str(plan.policy))
    for name in missing:
        yield Finding(Status.WARNING, f"without {name}, each recall may ask for permission")
