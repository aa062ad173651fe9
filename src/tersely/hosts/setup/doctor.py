"""Check each installation by running the hook that is registered, as its host would."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tersely.hosts.hooks.enrolled import enrolled
from tersely.hosts.hooks.events import read_text
from tersely.hosts.hooks.hook import FAULT_FILE, starts_hook
from tersely.hosts.setup import changes, launch
from tersely.hosts.setup.caveats import Finding, caveats
from tersely.hosts.setup.plan import NAMES, SIGNATURE, Plan, argv_in, plan_for
from tersely.hosts.setup.probe import probe, program_in
from tersely.store import Store, database
from tersely.support.errors import HostError, TerselyError
from tersely.support.settings import Settings


def examine(hosts: list[str]) -> Iterator[tuple[str, Finding]]:
    """Findings, each with its subject."""
    yield from (("tersely", finding) for finding in _own())
    found = False
    for host in hosts:
        user, project = plan_for(host, project=False), plan_for(host, project=True)
        for plan in [user] if user.folder.resolve() == project.folder.resolve() else [user, project]:
            if _present(plan):
                found = True
                subject = f"{NAMES[host]} ({'project' if plan.project else 'user'})"
                yield from ((subject, finding) for finding in _installation(plan))
    if not found:
        wanted = hosts[0] if len(hosts) == 1 else "HOST"
        yield "tersely", Finding("problem", f"not installed for this user or project; run `tersely init {wanted}`")


def _own() -> Iterator[Finding]:
    try:
        settings = Settings()
        skills = enrolled(settings.home)
    except TerselyError as error:
        yield Finding("problem", str(error))
        return
    nearest = next(folder for folder in (Path(settings.home), *Path(settings.home).parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        yield Finding("problem", f"{settings.home} can't be written, so every result passes through unchanged")
    if settings.off:
        yield Finding("warning", "the `off` setting is on, so every result passes through unchanged")
    if fault := read_text(os.path.join(settings.home, FAULT_FILE)).strip():
        yield Finding("warning", f"a hook met a fault and left the host's result as it was: {fault}")
    yield from _store(settings)
    for skill in skills:
        yield Finding("ok", f"{skill} is enrolled") if os.path.isfile(skill) else Finding("warning", f"{skill} is gone")


def _store(settings: Settings) -> Iterator[Finding]:
    if not os.path.isfile(os.path.join(settings.home, database.FILE)):
        return
    try:
        with closing(Store(settings.home, settings.pool)) as store:
            waiting, (when, fault) = store.outbox.waiting(), store.outbox.latest()
    except TerselyError as error:
        yield Finding("problem", f"every result passes through unchanged: {error}")
        return
    if settings.pool and fault:
        yield Finding("warning", f"the shared pool could not be reached, and {waiting} write-backs wait: {fault}")
    elif settings.pool and when:
        yield Finding("ok", f"the shared pool was last reached on {datetime.fromtimestamp(when):%Y-%m-%d at %H:%M}")


def _present(plan: Plan) -> bool:
    hooked = starts_hook(read_text(str(plan.settings or "")), plan.host)
    return hooked or any(SIGNATURE in read_text(str(path)) for path in plan.files)


def _installation(plan: Plan) -> Iterator[Finding]:
    again = f"run `tersely init {plan.host}{' --project' * plan.project}` again"
    try:
        hooks = _registered(plan)
        for hook in hooks:
            # A cloned repository can register anything, so of a project's hooks we run only what we would write.
            if plan.project and hook not in _possible(plan):
                raise HostError("the hook is not the one that this tersely would register, so it was not run")
            probe(plan.host, hook)
    except HostError as error:
        yield Finding("problem", f"{error}; {again}")
        return
    yield Finding("ok", "the registered hook compressed a sample, kept its error and recalled the original")
    current = plan_for(plan.host, project=plan.project, program=program_in(hooks[0]))
    stale = any(changes.read(path) not in (text, None) for path, text in current.files.items())
    if stale and current.argv[0] in str(hooks[0]):
        yield Finding("warning", f"the plugin or the skill is not this release's; {again}")
    if current.settings and current.rule and current.rule not in changes.rules(current, changes.read(current.settings)):
        yield Finding("warning", f"without the allow rule {current.rule}, each recall may ask for permission")
    if plan.policy and not plan.policy.is_file():
        yield Finding("warning", f"without {plan.policy}, each recall may ask for permission")
    yield from caveats(plan)


def _registered(plan: Plan) -> list[str | list[str]]:
    by_event = changes.registered(plan)
    missing = [f"the hook for {event}" for event in plan.hooks if event not in by_event]
    if missing := missing + [str(path) for path in plan.files if not path.is_file() and path != plan.policy]:
        raise HostError(f"missing: {', '.join(missing)}")
    scripts = [argv_in(read_text(str(path))) for path in plan.files if path.suffix == ".js"]
    if not all(scripts):
        raise HostError("the plugin is damaged")
    return [*{hook["command"] for hooks in by_event.values() for hook in hooks}, *scripts]


def _possible(plan: Plan) -> list[str | list[str]]:
    plans = [plan_for(plan.host, project=True, program=program) for program in ("tersely", launch.full_program())]
    return [*(plan.command for plan in plans), *(plan.argv for plan in plans)]
