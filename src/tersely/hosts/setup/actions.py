"""Install and uninstall."""

from tersely.hosts.setup import changes
from tersely.hosts.setup.changes import Change
from tersely.hosts.setup.plan import InstallPlan
from tersely.hosts.setup.probe import Probe
from tersely.support.errors import HostError


def install(plan: InstallPlan, *, allow: bool, dry_run: bool) -> list[Change]:
    """Install tersely into a host after testing the hook, and return the changes. `allow` adds the allow rules."""
    _check_scope(plan)
    planned = changes.changes_to_install(plan, allow=allow)
    if not dry_run:
        _check_hook_works(plan)
        changes.apply(planned, plan)
    return planned


def _check_hook_works(plan: InstallPlan) -> None:
    """Raise HostError unless the hook that is about to be registered compresses a sample."""
    try:
        with Probe(plan.host, plan.site.program) as probe:
            if plan.hooks:
                any_entry = next(iter(plan.hooks.values()))
                probe.check_command_hook(any_entry)
            else:
                probe.check_plugin_command(plan.argv)
    except HostError as error:
        raise HostError(f"nothing was changed, because the hook would not work: {error}") from None


def uninstall(plan: InstallPlan, *, dry_run: bool) -> list[Change]:
    """Take tersely out of a host, and return the changes."""
    _check_scope(plan)
    planned = changes.changes_to_uninstall(plan)
    if not dry_run:
        changes.apply(planned, plan)
    return planned


def _check_scope(plan: InstallPlan) -> None:
    """Raise HostError if `--project` was given where it would change the user's own settings."""
    if overlaps_user_settings(plan):
        folder = plan.site.folder
        raise HostError(f"{folder} holds the user's own settings; run this in a project, or without --project")


def overlaps_user_settings(plan: InstallPlan) -> bool:
    """Return whether a project installation would write to the user's settings, as it does in the home folder."""
    return plan.site.for_project and plan.host.user_folder(plan.site.env).resolve() == plan.site.folder.resolve()
