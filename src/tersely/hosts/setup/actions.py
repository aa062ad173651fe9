"""Install, uninstall and enrol."""

import json
import os
from pathlib import Path

from tersely.hosts.hooks import enrolled
from tersely.hosts.setup import changes
from tersely.hosts.setup.changes import Change
from tersely.hosts.setup.plan import Plan
from tersely.hosts.setup.probe import Probe
from tersely.skills import update_skill
from tersely.support.errors import HostError
from tersely.support.settings import Settings


def install(plan: Plan, *, allow: bool, dry_run: bool) -> list[Change]:
    """Put tersely into a host, once the hook has proved that it works."""
    _check_scope(plan)
    found = changes.installing(plan, allow=allow)
    if not dry_run:
        try:
            with Probe(plan.host, plan.site.program) as probe:
                if plan.hooks:
                    probe.command_hook(next(iter(plan.hooks.values())))
                else:
                    probe.plugin(plan.argv)
        except HostError as error:
            raise HostError(f"nothing was changed, because the hook would not work: {error}") from None
        changes.apply(found, plan)
    return found


def uninstall(plan: Plan, *, dry_run: bool) -> list[Change]:
    _check_scope(plan)
    found = changes.uninstalling(plan)
    if not dry_run:
        changes.apply(found, plan)
    return found


def _check_scope(plan: Plan) -> None:
    if is_users_own(plan):
        folder = plan.site.folder
        raise HostError(f"{folder} holds the user's own settings; run this in a project, or without --project")


def is_users_own(plan: Plan) -> bool:
    """Whether a project's plan would write where the user's settings are, as it would in the home folder."""
    return plan.site.for_project and plan.host.user_folder(plan.site.env).resolve() == plan.site.folder.resolve()


def enrol(paths: list[str], *, remove: bool = False) -> list[str]:
    """Enrol each file, or each folder's SKILL.md, and return all that are enrolled."""
    home = Settings().home
    skills = enrolled.enrolled(home)
    named = [os.path.realpath(Path(path, "SKILL.md") if os.path.isdir(path) else path) for path in paths]
    for skill in named:
        if remove and skill not in skills:
            raise HostError(f"{skill} is not enrolled")
        if not remove and skill not in skills:
            update_skill(skill)  # records the text that later edits are compared with
    skills = sorted({*skills} - {*named} if remove else {*skills, *named})
    if named:
        changes.write_at_home(Path(home, enrolled.FILE), json.dumps({"version": enrolled.VERSION, "skills": skills}))
    return skills
