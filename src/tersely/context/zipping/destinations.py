"""The files that text may move to, so that it is loaded only on demand.

A model proposes topics, and this module picks a file for each: a rule with globs, a subfolder's instruction file, or a
skill. A file's trigger (its globs, or its description) decides when it is loaded.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS
from tersely.context.records import ItemKind, Owner
from tersely.context.zipping.audience import Audience, LoadedFile
from tersely.context.zipping.topics import Topic
from tersely.skills.parse.links import with_links_from_subfolder

_COMMON_NAME = "AGENTS.md"  # a file of this name is meant for every host
_COMMON_SKILLS = ".agents/skills"
_ONE_FOLDER = re.compile(r"([^*{]+)/\*\*(?:/\*)?")  # api/** or api/**/*


class Form(Enum):
    """The ways in which a file can be loaded on demand."""

    RULE = auto()  # a file in a rules folder, with globs
    NESTED = auto()  # a subfolder's instruction file
    SKILL = auto()
    DOCUMENT = auto()  # a file that was imported, and stays as it is


@dataclass(frozen=True)
class Destination:
    """A file that is loaded on demand, and its trigger."""

    path: Path
    form: Form
    occasions: tuple[str, ...]  # phrases that say when it is needed
    globs: tuple[str, ...] = ()
    hosts: frozenset[str] = frozenset()  # for a skill, the hosts that offer it to the agent
    takes_bans: bool = False  # whether prohibitions may move to it

    @property
    def description(self) -> str:
        """All the occasions as one line, separated by semicolons. Only the last keeps its full stop."""
        *earlier, last = self.occasions
        phrases = [occasion.rstrip(".") for occasion in earlier]
        return "; ".join([*phrases, last])

    @property
    def front_matter(self) -> str:
        """The start of the new file, which tells the host when to load it."""
        if self.form is Form.RULE:
            return f"---\npaths: {json.dumps(self.globs, ensure_ascii=False)}\n---\n"
        if self.form is Form.SKILL:
            name = json.dumps(self.path.parent.name)  # unquoted, `null` or `404` would not be text in YAML
            description = json.dumps(self.description, ensure_ascii=False)
            return f"---\nname: {name}\ndescription: {description}\n---\n"
        return ""

    @property
    def loading_description(self) -> str:
        """A sentence for prompts that says when the file is loaded."""
        if self.form is Form.SKILL:
            return f'the agent always sees its description, "{self.description}", and reads it when a task fits that.'
        if self.form is Form.DOCUMENT:
            return f'an always-loaded line tells the agent to read it: "{self.description}"'
        if self.takes_bans:
            bans = "It takes bans, and safety rules, on what is written in such files."
        else:
            bans = "It takes no bans."
        globs = in_backticks(self.globs)
        return (
            f"the host loads it once the agent reads a file that matches {globs}, as it does before an "
            f"edit. An always-loaded line also tells the agent to read it before it plans, creates, edits or runs: "
            f'"{self.description}". {bans}'
        )

    def widened(self, globs: Iterable[str] = (), occasions: Iterable[str] = ()) -> Destination:
        """Return a copy with these globs and occasions added. Duplicates and empty occasions are dropped."""
        all_globs = dict.fromkeys([*self.globs, *globs])
        all_occasions = dict.fromkeys(filter(None, [*self.occasions, *occasions]))
        return replace(self, globs=tuple(all_globs), occasions=tuple(all_occasions))


def in_backticks(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def with_links_moved(text: str, source: Path, target: Path) -> str:
    """Adjust the relative links of text from the file `source`, so that they still work in the file `target`."""
    if source.parent == target.parent:
        return text
    source_folder = Path(os.path.relpath(source.parent, target.parent)).as_posix() + "/"
    return with_links_from_subfolder(text, source_folder, source.name)


def may_move(file: LoadedFile, workspace: Workspace) -> bool:
    """Return whether text may move out of this file: true for the user's files and this folder's project files.

    A local file has no private place to move text to, and a file in a parent folder serves other folders too.
    """
    scope = file.item.scope
    return scope.owner is Owner.USER or (scope.owner is Owner.PROJECT and scope.folder == workspace.folder)


def planning_limits(files: Sequence[LoadedFile], audience: Audience) -> Iterator[str]:
    """Yield the planning prompt's sentences on which destinations these files can have, and which names are taken."""
    can_use_rules = any(_rules_folder(file) for file in files)
    can_use_subfolders = any(_nested_file_name(file) for file in files)
    if not can_use_rules:
        if can_use_subfolders:
            yield "Here `paths` can only be one whole folder, as in `api/**`. Use a skill for all else."
        else:
            yield "Here nothing is loaded by `paths`. Plan skills only, also for the rules of one folder."
    if not any(_may_move_bans(file) for file in files):
        yield "Here no place takes bans, though their reasons, examples and how-to may move."
    owner = files[0].item.scope.owner  # files are planned together only if they have the same owner
    taken = _listed_names(audience, owner)
    if taken:
        yield f"These names are taken: {', '.join(sorted(taken))}."


def destinations_for(file: LoadedFile, topics: Sequence[Topic], audience: Audience) -> Iterator[Destination]:
    """Yield a destination for each topic that can have one which reaches the same people as `file` does."""
    for topic in topics:
        if topic.paths:
            destination = _destination_by_path(file, topic, audience.workspace)
        else:
            destination = _skill_destination(file, topic, audience)
        if destination and audience.may_move_to(destination.path, file):
            yield destination


def _destination_by_path(file: LoadedFile, topic: Topic, workspace: Workspace) -> Destination | None:
    """Return a new file that is loaded for the topic's globs, or None if the file's hosts offer no way to do that."""
    occasions = (topic.description or in_backticks(topic.paths),)
    globs = tuple(topic.paths)
    rules_folder = _rules_folder(file)
    if rules_folder:
        path = _unused_rule_path(workspace.folder / rules_folder, topic.name)
        return Destination(path, Form.RULE, occasions, globs, takes_bans=_may_move_bans(file)) if path else None
    path = _nested_file_path(file, globs, workspace)
    return Destination(path, Form.NESTED, occasions, globs) if path else None


def _unused_rule_path(folder: Path, topic_name: str) -> Path | None:
    """Return a path for a new rule in this folder, or None if both of the names that are tried exist."""
    for name in (f"{topic_name}.md", f"{topic_name}-by-path.md"):
        if not os.path.lexists(folder / name):
            return folder / name
    return None


def _nested_file_path(file: LoadedFile, globs: tuple[str, ...], workspace: Workspace) -> Path | None:
    """Return the path of a new instruction file in a subfolder, such as `api/AGENTS.md` for the glob `api/**`.

    Returns None unless the globs name exactly one whole folder, and the file's hosts load such files.
    """
    name = _nested_file_name(file)
    match = _ONE_FOLDER.fullmatch(globs[0])
    if not name or not match or len(globs) > 1:
        return None
    subfolder = workspace.folder / match[1]
    # A host might load the new file instead of an instruction file that is already there under another name.
    if any(os.path.lexists(subfolder / other) for other in _instruction_names()):
        return None
    return subfolder / name


def _skill_destination(file: LoadedFile, topic: Topic, audience: Audience) -> Destination | None:
    """Return a new skill for the topic, or None if its name is taken."""
    folder = _skill_folder(file, audience.workspace)
    if topic.name in _listed_names(audience) or os.path.lexists(folder.path / topic.name):
        return None
    return Destination(folder.path / topic.name / "SKILL.md", Form.SKILL, (topic.description,), hosts=folder.listed_by)


@dataclass(frozen=True)
class _SkillFolder:
    path: Path
    listed_by: frozenset[str]  # the hosts that offer the skills in it


def _skill_folder(file: LoadedFile, workspace: Workspace) -> _SkillFolder:
    """Return the folder for skills made from this file: in the project, or for a user's file in the user's home."""
    relative = _shared_skill_folder(file.active_hosts)  # such as ".claude/skills"
    listed_by = frozenset(name for name, host in HOSTS.items() if relative in host.instructions.skill_folders)
    if file.item.scope.owner is not Owner.USER:
        # A host that starts higher up may load a subfolder's instructions without listing its skills.
        is_subfolder = workspace.folder != workspace.root
        return _SkillFolder(workspace.folder / relative, frozenset() if is_subfolder else listed_by)
    default = workspace.home / relative
    for host in sorted(file.active_hosts):
        # The user may have moved the host's folder, as with CLAUDE_CONFIG_DIR. Then only that host looks there.
        belongs_to_host = Path(relative).parts[0] == HOSTS[host].project_folder
        configured = file.items_by_host[host].scope.folder / "skills"
        if belongs_to_host and configured != default:
            return _SkillFolder(configured, frozenset({host}))
    return _SkillFolder(default, listed_by)


def _shared_skill_folder(hosts: frozenset[str]) -> str:
    """Return a folder from which all these hosts offer skills, or `.agents/skills` if there is none.

    A host that doesn't look in the returned folder still finds the skill through the always-loaded index.
    """
    first_hosts_folders, *others = [HOSTS[name].instructions.skill_folders for name in sorted(hosts)]
    for folder in first_hosts_folders:
        if all(folder in folders for folders in others):
            return folder
    return _COMMON_SKILLS


def _listed_names(audience: Audience, owner: Owner | None = None) -> set[str]:
    """Return the names of the skills, commands and agents that any host lists. With `owner`, only that owner's."""
    named = [item for item in audience.all_items if item.name]
    return {item.name for item in named if owner is None or item.scope.owner is owner}


def _rules_folder(file: LoadedFile) -> str | None:
    """Return the project folder, such as `.claude/rules`, from which all the file's hosts load rules by glob.

    Returns None if they have no such folder in common, or if the file is not the project's.
    """
    if file.item.scope.owner is not Owner.PROJECT:
        return None
    folders = [HOSTS[host].instructions.rules_folder for host in file.active_hosts]
    all_hosts_agree = len(set(folders)) == 1
    return folders[0] if all_hosts_agree and folders[0] else None


def _may_move_bans(file: LoadedFile) -> bool:
    """Return whether prohibitions may move from this file to a rule with globs.

    That is safe only if every host that reads the file loads such rules, and AGENTS.md may be read by unknown hosts.
    """
    is_for_every_host = any(item.path.name == _COMMON_NAME for item in file.items_by_host.values())
    return bool(_rules_folder(file)) and not is_for_every_host


def _nested_file_name(file: LoadedFile) -> str | None:
    """Return the file's name if all its hosts also load files of that name from subfolders on demand, else None."""
    name = file.item.path.name
    if file.item.scope.owner is not Owner.PROJECT or name not in _instruction_names():
        return None
    for host in file.active_hosts:
        item = file.items_by_host[host]
        is_loaded_by_this_name = item.kind is ItemKind.INSTRUCTIONS and item.path.name == name  # not by import or link
        if not is_loaded_by_this_name or not HOSTS[host].instructions.loads_nested:
            return None
    return name


def _instruction_names() -> set[str]:
    """Return every name that some host uses for its instruction files."""
    names: set[str] = set()
    for host in HOSTS.values():
        names.update(host.instructions.names, host.instructions.fallback_names)
    return names
