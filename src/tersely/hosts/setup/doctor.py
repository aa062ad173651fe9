"""Check each installation by running the hook and the plugin that are registered, as their host would."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from tersely.catalog.host import SIGNATURE, Diagnosis, Status
from tersely.catalog.reading import read_text
from tersely.hosts.setup import changes, launch, settings_text
from tersely.hosts.setup.actions import overlaps_user_settings
from tersely.hosts.setup.coverage import describe_coverage
from tersely.hosts.setup.health import check_tersely
from tersely.hosts.setup.installed import OLDEST_NODE, usable_node
from tersely.hosts.setup.plan import InstallPlan, argv_in, plan_for
from tersely.hosts.setup.probe import Probe
from tersely.messages.parts import Json
from tersely.report.words import error_text
from tersely.support.errors import HostError

_PASSED = "compressed a sample, kept its error and recalled the original"


@dataclass(frozen=True)
class Section:
    subject: str
    findings: list[Diagnosis]


@dataclass(frozen=True)
class InstalledHooks:
    """What an installation has registered: an entry for each command hook, and the command of each plugin."""

    entries: list[Json]
    plugins: list[list[str]]


def examine(hosts: list[str]) -> Iterator[Section]:
    """Check tersely itself, and then each of its installations in these hosts."""
    yield Section("tersely", list(check_tersely()))
    installations = list(_installations(hosts))
    for plan in installations:
        scope = "project" if plan.site.for_project else "user"
        try:
            findings = list(_check_installation(plan))
        except OSError as error:
            findings = [Diagnosis(Status.PROBLEM, error_text(error))]
        yield Section(f"{plan.host.title} ({scope})", findings)
    if not installations:
        command = f"tersely init {hosts[0]}" if len(hosts) == 1 else "tersely init"
        advice = f"not installed for this user or project; run `{command}`"
        yield Section("tersely", [Diagnosis(Status.PROBLEM, advice)])


def _installations(hosts: list[str]) -> Iterator[InstallPlan]:
    """Yield the plan of each installation that exists in these hosts, for the user or for this project."""
    for host in hosts:
        for project in (False, True):
            plan = plan_for(host, project=project)
            if is_present(plan) and not overlaps_user_settings(plan):
                yield plan


def is_present(plan: InstallPlan) -> bool:
    """Return whether any hook or file of this plan is installed."""
    if plan.settings and launch.starts_hook(read_text(plan.settings), plan.host.name):
        return True
    return any(SIGNATURE in read_text(path) for path in plan.files)


def _check_installation(plan: InstallPlan) -> Iterator[Diagnosis]:
    """Test one installation's hooks, then report outdated files, missing allow rules and what is covered."""
    option = " --project" if plan.site.for_project else ""
    remedy = f"run `tersely init {plan.host.name}{option}` again"
    try:
        installed = _read_installed_hooks(plan)
        matching = _find_matching_plan(installed, plan)
        # A cloned repository can register anything, so of a project's hooks we run only what we would write.
        if plan.site.for_project and not matching:
            raise HostError("the hook is not the one that this tersely would register, so it was not run")
        yield from _test_hooks(matching or plan, installed)
    except HostError as error:
        yield Diagnosis(Status.PROBLEM, f"{error}; {remedy}")
        return
    if not matching or _has_outdated_file(matching):
        yield Diagnosis(Status.WARNING, f"the hook, plugin or skill is from another release or installation; {remedy}")
    yield from _check_allow_rules(matching or plan)
    yield from describe_coverage(plan)


def _has_outdated_file(plan: InstallPlan) -> bool:
    """Return whether an installed file differs from what `init` would write now."""
    return any(path.exists() and changes.read(path) != text for path, text in plan.files.items())


def _read_installed_hooks(plan: InstallPlan) -> InstalledHooks:
    """Read the hooks and plugin commands from the installed files. Raise HostError if one is missing or damaged."""
    hooks = changes.registered_hooks(plan)
    hooked_events = {hook.event for hook in hooks}
    missing = [f"the hook for {event}" for event in plan.hooks if event not in hooked_events]
    missing += [str(path) for path in plan.files if not path.is_file() and path != plan.policy]
    if missing:
        raise HostError(f"missing: {', '.join(missing)}")
    plugins = [argv_in(read_text(path)) for path in plan.scripts]
    if not all(plugins):
        raise HostError("the plugin is damaged")
    # Most events share one command, which needs testing only once.
    entry_by_command = {_command_key(hook.entry): hook.entry for hook in hooks}
    return InstalledHooks(list(entry_by_command.values()), plugins)


def _command_key(entry: Json) -> str:
    """Return a hook entry's command and arguments as one string, for comparing entries."""
    return repr([entry.get("command"), entry.get("args")])


def _find_matching_plan(installed: InstalledHooks, plan: InstallPlan) -> InstallPlan | None:
    """Return the plan that would register exactly these commands, or None if this installation didn't write them.

    `init` spells the program either `tersely` or with its full path, so both are tried.
    """
    for program in ("tersely", launch.full_program()):
        candidate = plan_for(plan.host.name, project=plan.site.for_project, program=program)
        commands = {_command_key(entry) for entry in candidate.hooks.values()}
        same_hooks = all(_command_key(entry) in commands for entry in installed.entries)
        same_plugins = all(argv == candidate.argv for argv in installed.plugins)
        if same_hooks and same_plugins:
            return candidate
    return None


def _test_hooks(plan: InstallPlan, installed: InstalledHooks) -> Iterator[Diagnosis]:
    """Run a sample through each installed hook and plugin. Raise HostError at the first that fails."""
    wants_resident = os.environ.get("TERSELY_RESIDENT") != "0"
    with Probe(plan.host, plan.site.program, with_resident=wants_resident) as probe:
        for entry in installed.entries:
            probe.check_command_hook(entry)
            yield Diagnosis(Status.OK, f"the registered hook {_PASSED}")
        for argv in installed.plugins:
            probe.check_plugin_command(argv)
            probe.check_ageing(argv)
            yield Diagnosis(Status.OK, f"the plugin's command {_PASSED}, and aged a made-up history")
        yield from _test_plugin_scripts(plan, probe)
        if wants_resident and not probe.has_started_resident():
            yield Diagnosis(Status.WARNING, "no resident could be started, so each hook does the work itself, slowly")


def _test_plugin_scripts(plan: InstallPlan, probe: Probe) -> Iterator[Diagnosis]:
    """Run a sample through each installed plugin's JavaScript, or say why that was not done."""
    not_run = "the plugin's JavaScript was not run"
    for path in plan.scripts:
        source = changes.read(path) or ""
        if plan.site.for_project and source != plan.files[path]:  # a cloned repository may have put anything there
            yield Diagnosis(Status.WARNING, f"{not_run}, because it is not what this tersely would write")
        elif node := usable_node():
            probe.check_plugin_script(node, source)
            yield Diagnosis(Status.OK, f"the plugin, loaded under Node by a stand-in for {plan.host.title}, {_PASSED}")
        else:
            yield Diagnosis(Status.WARNING, f"{not_run}, because the PATH has no Node {OLDEST_NODE} or later")


def _check_allow_rules(plan: InstallPlan) -> Iterator[Diagnosis]:
    """Warn of each missing rule or policy file that would let the agent recall without a prompt."""
    allowed = settings_text.allow_rules_in(plan, changes.read(plan.settings)) if plan.settings else []
    missing = [f"the allow rule {rule}" for rule in plan.rules if rule not in allowed]
    if plan.policy and not plan.policy.is_file():
        missing.append(str(plan.policy))
    for name in missing:
        yield Diagnosis(Status.WARNING, f"without {name}, each recall may ask for permission")
