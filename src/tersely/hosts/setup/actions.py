"""Install, uninstall and enrol."""

from __future__ import annotations

import json
import os
from pathlib import Path

from tersely.hosts.hooks import enrolled
from tersely.hosts.setup import changes
from tersely.hosts.setup.changes import Change
from tersely.hosts.setup.plan import Plan, plan_for
from tersely.hosts.setup.probe import probe
from tersely.support.errors import HostError
from tersely.support.settings import Settings


def install(plan: Plan, *, allow: bool, dry_run: bool) -> list[Change]:
    _check_scope(plan)
    found = changes.installing(plan, allow=allow)
    if not dry_run:
        try:
            probe(plan.host, plan.command if plan.settings else plan.argv)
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
    if plan.project and plan.folder.resolve() == plan_for(plan.host, project=False).folder.resolve():
        raise HostError(f"{plan.folder} holds the user's own settings; run this in a project, or without --project")


def enrol(paths: list[str], *, remove: bool = False) -> list[str]:
    """Enrol each file, or each folder's SKILL.md, and return all that are enrolled."""
    home = Settings().home
    skills = enrolled.enrolled(home)
    named = [os.path.realpath(Path(path, "SKILL.md") if os.path.isdir(path) else path) for path in paths]
    for skill in named:
        if remove and skill not in skills:
            raise HostError(f"{skill} is not enrolled")
        if not remove and skill not in skills:
            _record_base(skill)
    skills = sorted({*skills} - {*named} if remove else {*skills, *named})
    if named:
        changes.write_at_home(Path(home, enrolled.FILE), json.dumps({"version": enrolled.VERSION, "skills": skills}))
    return skills


def _record_base(skill: str) -> None:
    from tersely.skills import update_skill

    update_skill(skill)
