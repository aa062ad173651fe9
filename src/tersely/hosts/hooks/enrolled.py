"""The skills on which the hook runs Zip-on-Write, and how it tells that an agent has edited one."""

from __future__ import annotations

import json
import os
import re
import time

from tersely.support.errors import HostError, TerselyError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.hosts.hooks.events import Event

FILE = "enrolled.json"
VERSION = 1
_JUST_NOW = 60  # seconds


def enrolled(home: str) -> list[str]:
    """The real path of each enrolled file."""
    path = os.path.join(home, FILE)
    try:
        with open(path, encoding="utf-8-sig") as file:
            stored = json.load(file)
        if stored["version"] > VERSION:
            raise HostError(f"{path} was written by a later release of tersely")
        return [os.fspath(skill) for skill in stored["skills"]]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError):
        raise HostError(f"{path} is damaged; delete it and enrol the skills again") from None


def patched_files(patch: str) -> list[str]:
    """The files that an `apply_patch` call leaves changed."""
    return [name.strip() for name in re.findall(r"(?m)^\*\*\* (?:Add File|Update File|Move to): (.+)$", patch)]


def update_edited(home: str, event: Event) -> str:
    """Run Zip-on-Write on each enrolled file that the event wrote. Returns what the agent must be told."""
    try:
        skills = enrolled(home)
    except HostError:  # `doctor` reports it, and the result of the command is still compressed
        return ""
    written = {os.path.realpath(os.path.join(event.cwd, name)) for name in event.written}
    command = event.result.command if event.result else ""
    edited = [
        skill for skill in skills if os.path.isfile(skill) and (skill in written or _wrote(command, skill, event))
    ]
    return "\n".join(filter(None, map(_update, edited)))


def _wrote(command: str, skill: str, event: Event) -> bool:
    """Whether a shell command wrote the file. One that only names it, such as `cat` or `git checkout`, did not."""
    if not command or os.path.getmtime(skill) < time.time() - _JUST_NOW:
        return False
    word = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|<>()"'])+"""
    names = re.findall(rf"(?:>|\btee(?: +-\S+)* )[ \t]*({word})", command)
    for arguments in re.findall(rf"\b(?:sed|perl)(?= [^\n]*?-\w*i)((?: +{word})+)", command):
        names += re.findall(word, arguments)
    folders = [event.cwd, *(os.path.join(event.cwd, _plain(name)) for name in re.findall(rf"\bcd +({word})", command))]
    paths = [*map(_plain, names), *patched_files(command)]
    return any(os.path.realpath(os.path.join(folder, path)) == skill for folder in folders for path in paths)


def _plain(word: str) -> str:
    return os.path.expanduser(os.path.expandvars(re.sub("[\"']", "", word)))


def _update(skill: str) -> str:
    from tersely.skills import update_skill

    try:
        written = update_skill(skill).report.written
    except TerselyError as error:
        return f"[tersely left {skill} as you wrote it: {error}]"
    if not written:
        return ""
    return f"[tersely merged your edit into what {skill} already said. Read the file before you edit it again.]"
