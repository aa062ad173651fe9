"""Change the list of skills on which the hook runs Zip-on-Write."""

import json
import os
from pathlib import Path

from tersely.hosts.hooks import enrolled
from tersely.hosts.setup import changes
from tersely.skills import update_skill
from tersely.support.errors import HostError
from tersely.support.settings import Settings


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
    """Return the real path of a file, or of a folder's SKILL.md."""
    return os.path.realpath(Path(path, "SKILL.md") if os.path.isdir(path) else path)


def _save_enrolled(skills: set[str]) -> None:
    text = json.dumps({"version": enrolled.VERSION, "skills": sorted(skills)})
    changes.write_private_file(Path(Settings().home, enrolled.FILE), text)
