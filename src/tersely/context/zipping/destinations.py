"""Where text may go to be loaded on demand. A model proposes the topics, and code decides the files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS
from tersely.context.records import Kind, Owner
from tersely.context.zipping.audience import Audience, Loaded
from tersely.context.zipping.topics import Topic

_COMMON_NAME = "AGENTS.md"  # a file of this name is meant for every host
_COMMON_SKILLS = ".agents/skills"
_ONE_FOLDER = re.compile(r"([^*{]+)/\*\*(?:/\*)?")  # api/** or api/**/*


class Form(Enum):
    RULE = auto()  # a file in a rules folder, with globs
    NESTED = auto()  # a subfolder's instruction file
    SKILL = auto()
    DOCUMENT = auto()  # a file that was imported, and stays as it is


@dataclass(frozen=True)
class Destination:
    """A file that is loaded on demand, and its trigger."""

    path: Path
    form: Form
    occasions: tuple[str, ...]  # when it is needed, in words
    globs: tuple[str, ...] = ()
    hosts: frozenset[str] = frozenset()  # those that list it as a skill
    takes_bans: bool = False

    @property
    def description(self) -> str:
        """All the occasions as one line."""
        *earlier, last = self.occasions
        return "; ".join([*(occasion.rstrip(".") for occasion in earlier), last])

    @property
    def front_matter(self) -> str:
        """The start of the new file, which tells the host when to load it."""
        if self.form is Form.RULE:
            return f"---\npaths: {json.dumps(self.globs, ensure_ascii=False)}\n---\n"
        if self.form is Form.SKILL:
            description = json.dumps(self.description, ensure_ascii=False)
            return f"---\nname: {self.path.parent.name}\ndescription: {description}\n---\n"
        return ""

    @property
    def loading(self) -> str:
        """How it is loaded, as the writer and the audits are told."""
        bans = "It takes bans, and safety rules, on what is written in such files." if self.takes_bans else ""
        if self.form is Form.SKILL:
            return f'the agent always sees its description, "{self.description}", and reads it when a task fits that.'
        if self.form is Form.DOCUMENT:
            return f'an always-loaded line tells the agent to read it: "{self.description}"'
        return (
            f"the host loads it once the agent reads a file that matches {as_code(self.globs)}, as it does before an "
            f"edit. An always-loaded line also tells the agent to read it before it plans, creates, edits or runs: "
            f'"{self.description}". {bans or "It takes no bans."}'
        )

    def widened(self, globs: Iterable[str] = (), occasions: Iterable[str] = ()) -> Destination:
        """The same file, loaded for these globs and on these occasions too."""
        all_globs = dict.fromkeys([*self.globs, *globs])
        all_occasions = dict.fromkeys(filter(None, [*self.occasions, *occasions]))
        return replace(self, globs=tuple(all_globs), occasions=tuple(all_occasions))


def as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def may_move(file: Loaded, place: Place) -> bool:
    """Whether the file's text may move. Local text has no private place, and a file higher up serves other folders."""
    scope = file.item.scope
    return scope.owner is Owner.USER or (scope.owner is Owner.PROJECT and scope.folder == place.folder)


def limits_on_topics(files: Sequence[Loaded], audience: Audience) -> Iterator[str]:
    """What the planner must know: which kinds of place these files can have, and which names are taken."""
    if not any(map(_rules_folder, files)):
        if any(map(_nested_name, files)):
            yield "Here `paths` can only be one whole folder, as in `api/**`. Use a skill for all else."
        else:
            yield "Here nothing is loaded by `paths`. Plan skills only, also for the rules of one folder."
    if not any(map(_may_move_bans, files)):
        yield "Here no place takes bans, though their reasons, examples and how-to may move."
    taken = _listed_names(audience, files[0].item.scope.owner)
    if taken:
        yield f"These names are taken: {', '.join(sorted(taken))}."


def destinations(file: Loaded, topics: Sequence[Topic], audience: Audience) -> Iterator[Destination]:
    """The places for these topics that all who load the file have too."""
    for topic in topics:
        found = _by_paths(file, topic, audience.place) if topic.paths else _skill(file, topic, audience)
        if found and audience.is_shared_alike(found.path, file):
            yield found


def _by_paths(file: Loaded, topic: Topic, place: Place) -> Destination | None:
    """A rule with the topic's globs, or else the instruction file of its one folder."""
    occasions = (topic.description or as_code(topic.paths),)
    globs = tuple(topic.paths)
    rules_folder = _rules_folder(file)
    if rules_folder:
        paths = [place.folder / rules_folder / name for name in (f"{topic.name}.md", f"{topic.name}-by-path.md")]
        free = [path for path in paths if not os.path.lexists(path)]
        return Destination(free[0], Form.RULE, occasions, globs, takes_bans=_may_move_bans(file)) if free else None
    name = _nested_name(file)
    folder = _ONE_FOLDER.fullmatch(globs[0])
    if not name or not folder or len(globs) > 1:
        return None
    # A new file could take the place of one with another name.
    if any(os.path.lexists(place.folder / folder[1] / other) for other in _instruction_names()):
        return None
    return Destination(place.folder / folder[1] / name, Form.NESTED, occasions, globs)


def _skill(file: Loaded, topic: Topic, audience: Audience) -> Destination | None:
    """A new skill for the topic, unless its name is taken."""
    folder = _skill_folder(file, audience.place)
    if topic.name in _listed_names(audience) or os.path.lexists(folder.path / topic.name):
        return None
    return Destination(folder.path / topic.name / "SKILL.md", Form.SKILL, (topic.description,), hosts=folder.listed_by)


@dataclass(frozen=True)
class _SkillFolder:
    path: Path
    listed_by: frozenset[str]  # the hosts that offer the skills in it


def _skill_folder(file: Loaded, place: Place) -> _SkillFolder:
    """Where the file's new skills go: in the project or the user's home, as the file is."""
    relative = _folder_that_all_list(file.readers)
    listed_by = frozenset(name for name, host in HOSTS.items() if relative in host.instructions.skill_folders)
    if file.item.scope.owner is not Owner.USER:
        return _SkillFolder(place.folder / relative, listed_by)
    usual = place.home / relative
    for name in sorted(file.readers):
        actual = file.views[name].scope.folder / "skills"
        is_hosts_own = Path(relative).parts[0] == HOSTS[name].project_folder
        if is_hosts_own and actual != usual:  # the user has moved that host's folder
            return _SkillFolder(actual, frozenset({name}))
    return _SkillFolder(usual, listed_by)


def _folder_that_all_list(hosts: frozenset[str]) -> str:
    """A folder whose skills all these hosts offer, or else the common one. There the index alone costs tokens."""
    offered = [HOSTS[name].instructions.skill_folders for name in sorted(hosts)]
    for folder in offered[0]:
        if all(folder in folders for folders in offered):
            return folder
    return _COMMON_SKILLS


def _listed_names(audience: Audience, owner: Owner | None = None) -> set[str]:
    """The names of the skills, commands and agents that any host lists: all of them, or one owner's."""
    items = [item for item in audience.all_items if item.name]
    return {item.name for item in items if owner in (None, item.scope.owner)}


def _rules_folder(file: Loaded) -> str:
    """The folder from which all the file's readers load rules by path, if there is one."""
    folders = {HOSTS[name].instructions.rules_folder for name in file.readers}
    return folders.pop() if len(folders) == 1 and file.item.scope.owner is Owner.PROJECT else ""


def _may_move_bans(file: Loaded) -> bool:
    """Whether a rule with globs is sure to be loaded. A file meant for every host has readers that we can't see."""
    is_for_every_host = any(view.path.name == _COMMON_NAME for view in file.views.values())
    return bool(_rules_folder(file)) and not is_for_every_host


def _nested_name(file: Loaded) -> str:
    """The name under which all the file's readers load a subfolder's instructions on demand, if there is one."""
    name = file.item.path.name
    if file.item.scope.owner is not Owner.PROJECT or name not in _instruction_names():
        return ""
    for host in file.readers:
        view = file.views[host]
        if not HOSTS[host].instructions.loads_nested or view.kind is not Kind.INSTRUCTIONS or view.path.name != name:
            return ""
    return name


def _instruction_names() -> set[str]:
    """Every name that some host gives its instruction files."""
    names: set[str] = set()
    for host in HOSTS.values():
        names.update(host.instructions.names, host.instructions.fallback_names)
    return names
