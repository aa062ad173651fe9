"""Install, uninstall and enrol."""

import json
import os
from pathlib import Path

from tersely.hosts.hooks import enrolled
from tersely.hosts.setup import changes
from tersely.hosts.setup.changes import Change
from tersely.hosts.setup.plan import InstallPlan
from tersely.hosts.setup.probe import Probe
from tersely.skills import update_skill
from tersely.support.errors import HostError
from tersely.support.settings import Settings


def install(plan: InstallPlan, *, allow: bool, dry_run: bool) -> list[Change]:
    """Put tersely into a host, once the hook has proved that it works."""
    _check_scope(plan)
    found = changes.changes_to_install(plan, allow=allow)
    if not dry_run:
        _try_hook(plan)
        changes.apply(found, plan)
    return found


def _try_hook(plan: InstallPlan) -> None:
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
    found = changes.changes_to_uninstall(plan)
    if not dry_run:
        changes.apply(found, plan)
    return found


def _check_scope(plan: InstallPlan) -> None:
    """Raise HostError if `--project` was given where it would change the user's own settings."""
    if is_users_own(plan):
        folder = plan.site.folder
        raise HostError(f"{folder} holds the user's own settings; run this in a project, or without --project")


def is_users_own(plan: InstallPlan) -> bool:
    """Whether a project's plan would write where the user's settings are, as it would in the home folder."""
    return plan.site.for_project and plan.host.user_folder(plan.site.env).resolve() == plan.site.folder.resolve()


def enrol(paths: list[str]) -> list[str]:
    """Enrol each file, or each folder's SKILL.md, and return all that are enrolled."""
    skills = set(enrolled.enrolled(Settings().home))
    for skill in map(_skill_file, paths):
        if skill not in skills:
            update_skill(skill)  # records the text that later edits are compared with
            skills.add(skill)
    if paths:
        _save_enrolled(skills)
    return sorted(skills)


def unenrol(paths: list[str]) -> list[str]:
    """End the enrolment of each file, or each folder's SKILL.md, and return those that are still enrolled."""
    skills = set(enrolled.enrolled(Settings().home))
    named = [_skill_file(path) for path in paths]
    for skill in named:
        if skill not in skills:
            raise HostError(f"{skill} is not enrolled")
    skills -= set(named)
    _save_enrolled(skills)
    return sorted(skills)


def _skill_file(path: str) -> str:
    """The real path of a file, or of a folder's SKILL.md."""
    return os.path.realpath(Path(path, "SKILL.md") if os.path.isdir(path) else path)


def _save_enrolled(skills: set[str]) -> None:
    text = json.dumps({"version": enrolled.VERSION, "skills": sorted(skills)})
    changes.write_at_home(Path(Settings().home, enrolled.FILE), text)
