"""The skills on which the hook runs Zip-on-Write, and how it tells that an agent has edited one."""

import json
import os
import re
import time
from importlib import import_module
from string import Template

from tersely.catalog.facts import Env, user_home
from tersely.messages.tools import Tool
from tersely.support.errors import HostError, TerselyError

FILE = "enrolled.json"
VERSION = 1
_JUST_NOW = 60  # seconds
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|<>()"'])+"""  # of a shell, with its quotes
_REDIRECTED = re.compile(rf"(?:>|\btee(?: +-\S+)* )[ \t]*({_WORD})")  # > FILE, >> FILE or tee -a FILE
_EDITED_IN_PLACE = re.compile(rf"\b(?:sed|perl)(?= [^\n]*?-\w*i)((?: +{_WORD})+)")  # all the arguments of sed -i
_ENTERED = re.compile(rf"\bcd +({_WORD})")
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Add File|Update File|Move to): (.+?)\s*$")  # apply_patch, run by a shell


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


def update_edited(home: str, tool: Tool, cwd: str, env: Env) -> str:
    """Run Zip-on-Write on each enrolled file that a call wrote. Returns what the agent must be told."""
    if not (tool.kind.changes_file or tool.kind.runs_commands):
        return ""
    try:
        skills = [skill for skill in enrolled(home) if os.path.isfile(skill)]
    except HostError:  # `doctor` reports it, and the result is still compressed
        return ""
    if tool.kind.changes_file:
        written = {os.path.realpath(os.path.join(cwd, path)) for path in tool.paths}
    else:
        skills = [skill for skill in skills if os.path.getmtime(skill) > time.time() - _JUST_NOW]
        written = _written_by(tool.command, cwd, env) if skills else set()
    notices = [_update(skill, home) for skill in skills if skill in written]
    return "\n".join(filter(None, notices))


def _written_by(command: str, cwd: str, env: Env) -> set[str]:
    """The real paths of the files that a shell command may write, from any folder that it enters."""
    entered = [os.path.join(cwd, _expanded(word, env)) for word in _ENTERED.findall(command)]
    names = _names_written_by(command, env)
    written: set[str] = set()
    for folder in [cwd, *entered]:
        written |= {os.path.realpath(os.path.join(folder, name)) for name in names}
    return written


def _names_written_by(command: str, env: Env) -> list[str]:
    """The files that a command redirects to, edits in place or patches. `cat` and `git checkout` only name theirs."""
    words = _REDIRECTED.findall(command)
    for arguments in _EDITED_IN_PLACE.findall(command):
        words += re.findall(_WORD, arguments)
    return [_expanded(word, env) for word in words] + _PATCHED.findall(command)


def _expanded(word: str, env: Env) -> str:
    """A word as the shell would take it: with no quotes, and with its variables and `~/` filled in."""
    unquoted = re.sub("[\"']", "", word)
    text = Template(unquoted).safe_substitute(env)
    if text.startswith("~/"):
        return str(user_home(env)) + text.removeprefix("~")
    return text


def _update(skill: str, home: str) -> str:
    """Run Zip-on-Write on one file. Returns what the agent must be told, if anything."""
    skills = import_module("tersely.skills")  # it would double the resident's memory, and few users enrol a skill
    try:
        written = skills.update_skill(skill, home=home).report.written
    except TerselyError as error:
        return f"[tersely left {skill} as you wrote it: {error}]"
    if not written:
        return ""
    return f"[tersely merged your edit into what {skill} already said. Read the file before you edit it again.]"
