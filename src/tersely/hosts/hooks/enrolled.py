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
_RECENT_SECONDS = 60
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|<>()"'])+"""  # of a shell, with its quotes
_REDIRECTED = re.compile(rf"(?:>|\btee(?: +-\S+)* )[ \t]*({_WORD})")  # > FILE, >> FILE or tee -a FILE
_EDITED_IN_PLACE = re.compile(rf"\b(?:sed|perl)(?= [^\n]*?-\w*i)((?: +{_WORD})+)")  # all the arguments of sed -i
_CD_TARGET = re.compile(rf"\bcd +({_WORD})")
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Add File|Update File|Move to): (.+?)\s*$")  # apply_patch, run by a shell


def enrolled(home: str) -> list[str]:
    """Return the real path of each enrolled file."""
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
    """Run Zip-on-Write on each enrolled skill that this tool call wrote. Return a notice for the agent, or ""."""
    if not (tool.kind.changes_file or tool.kind.runs_commands):
        return ""
    try:
        skills = [skill for skill in enrolled(home) if os.path.isfile(skill)]
    except HostError:  # `doctor` reports it, and the result is still compressed
        return ""
    if tool.kind.changes_file:
        written = {os.path.realpath(os.path.join(cwd, path)) for path in tool.paths}
    else:
        # Parsing a command only guesses what it wrote, so also require that the file has just changed.
        skills = [skill for skill in skills if os.path.getmtime(skill) > time.time() - _RECENT_SECONDS]
        written = _paths_written_by(tool.command, cwd, env) if skills else set()
    notices = [_update_skill(skill, home) for skill in skills if skill in written]
    return "\n".join(notice for notice in notices if notice)


def _paths_written_by(command: str, cwd: str, env: Env) -> set[str]:
    """Return the real paths of the files that a shell command may write, from any folder that it enters."""
    entered = [os.path.join(cwd, _expand_word(word, env)) for word in _CD_TARGET.findall(command)]
    names = _names_written_by(command, env)
    written: set[str] = set()
    for folder in [cwd, *entered]:
        written |= {os.path.realpath(os.path.join(folder, name)) for name in names}
    return written


def _names_written_by(command: str, env: Env) -> list[str]:
    """Return the file names that a shell command redirects to, edits in place or patches."""
    words = _REDIRECTED.findall(command)
    for arguments in _EDITED_IN_PLACE.findall(command):
        words += re.findall(_WORD, arguments)
    return [_expand_word(word, env) for word in words] + _PATCHED.findall(command)


def _expand_word(word: str, env: Env) -> str:
    """Remove a shell word's quotes, and expand its variables and a leading `~/`."""
    unquoted = re.sub("[\"']", "", word)
    text = Template(unquoted).safe_substitute(env)
    if text.startswith("~/"):
        return str(user_home(env)) + text.removeprefix("~")
    return text


def _update_skill(skill: str, home: str) -> str:
    """Run Zip-on-Write on one file. Return a notice for the agent, or "" if the file needed no change."""
    # Imported late: it would double the resident's memory, and few users enrol a skill.
    skills = import_module("tersely.skills")
    try:
        written = skills.update_skill(skill, home=home).report.written
    except TerselyError as error:
        return f"[tersely left {skill} as you wrote it: {error}]"
    if not written:
        return ""
    return f"[tersely merged your edit into what {skill} already said. Read the file before you edit it again.]"
