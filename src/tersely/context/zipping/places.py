"""Where text may go to be loaded on demand. A model proposes the topics, and code decides the files."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tersely.context.disk import Place, glob_pattern
from tersely.context.records import Kind, Owner
from tersely.context.zipping.audience import Audience, Loaded
from tersely.models import Model, load_prompt
from tersely.skills.assisted.audit import joined, quoted

_MOST_TOPICS = 12
_MOST_FOLDERS_SHOWN = 150
_LONGEST_DESCRIPTION = 400  # characters
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+){0,5}")
_GLOB = re.compile(r"(?!/|.*\.\.|(?:.*\*){7})[\w.*/ @+-]{1,200}")  # within the project, and quick to match
_MARKUP = re.compile(r"[<>@`]")  # would end a comment or start an import
_ONE_FOLDER = re.compile(r"([^*]+)/\*\*(?:/\*)?")
_LOAD_NESTED_FILES = frozenset({"claude", "gemini", "opencode"})
_NESTED_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


class Topic(BaseModel):
    name: str
    paths: list[str]
    description: str


class Topics(BaseModel):
    places: list[Topic]


@dataclass(frozen=True)
class Destination:
    path: Path
    head: str  # its front matter
    occasion: str  # when it is needed, as a sentence
    loading: str  # how it is loaded, for the writer and the audit
    hosts: frozenset[str]  # those that bring it in with no pointer


def ask_topics(texts: Mapping[str, str], files: Sequence[Loaded], place: Place, model: Model) -> list[Topic]:
    """The usable topics among those that the model proposes for these texts."""
    if any(map(_takes_globs, files)):
        limit = ""
    elif any(map(_nested_name, files)):
        limit = "Here `paths` can only be one whole folder, as in `api/**`. Use a skill for all else."
    else:
        limit = "Here nothing is loaded by `paths`. Plan skills only, also for the rules of one folder."
    taken = sorted({path.parent.name for base in _skill_folders(place.folder) for path in place.find(base, "*/*.md")})
    parts = [load_prompt("context_plan"), limit, f"These names are taken: {', '.join(taken)}." if taken else ""]
    parts.append(quoted("folders", "\n".join(_folders(place))))
    parts += [quoted("source", f"File: {name}\n\n{text}") for name, text in texts.items()]
    topics = model.ask(joined([part for part in parts if part]), Topics).places[:_MOST_TOPICS]
    return list({topic.name: topic for topic in topics if _is_usable(topic, place)}.values())


def may_move(file: Loaded, place: Place) -> bool:
    """Private text has no private place to go, and a file higher up also serves other folders."""
    scope = file.item.scope
    return scope.owner is Owner.USER or (scope.owner is Owner.PROJECT and scope.folder == place.folder)


def destinations(file: Loaded, topics: Sequence[Topic], audience: Audience) -> Iterator[Destination]:
    """The places for these topics that all who load the file have too."""
    place = audience.place
    is_users = file.item.scope.owner is Owner.USER
    for topic in topics:
        found = _by_paths(file, topic, place) if topic.paths else _skill(file, topic, audience)
        if not found:
            continue
        if is_users:
            yield found
            continue
        stays_in_project = Path(os.path.realpath(found.path)) == found.path
        if stays_in_project and audience.is_ignored(found.path) == audience.is_ignored(file.path):
            yield found


def _by_paths(file: Loaded, topic: Topic, place: Place) -> Destination | None:
    globs = ", ".join(f"`{glob}`" for glob in topic.paths)
    occasion = f"Use when you work on {globs}."
    loading = f"the host loads it once the agent reads a file that matches {globs}, and not before."
    if _takes_globs(file):
        path = place.folder / ".claude/rules" / f"{topic.name}.md"
        head = f"---\npaths: {json.dumps(topic.paths, ensure_ascii=False)}\n---\n"
        return None if os.path.lexists(path) else Destination(path, head, occasion, loading, frozenset({"claude"}))
    name = _nested_name(file)
    folder = _ONE_FOLDER.fullmatch(topic.paths[0])
    if not name or not folder or len(topic.paths) > 1:
        return None
    # A new file could take the place of one with another name.
    if any(os.path.lexists(place.folder / folder[1] / other) for other in _NESTED_NAMES):
        return None
    return Destination(place.folder / folder[1] / name, "", occasion, loading, file.readers)


def _skill(file: Loaded, topic: Topic, audience: Audience) -> Destination | None:
    is_users = file.item.scope.owner is Owner.USER
    claudes, common = _skill_folders(audience.place.home if is_users else audience.place.folder)
    # Codex is shown no descriptions, and Gemini CLI no skills of the folders above the one that it starts in.
    if "claude" in file.readers:
        folder = file.views["claude"].scope.folder / "skills" if is_users else claudes
        hosts = frozenset({"claude", "opencode"} if folder == claudes else {"claude"})
    else:
        folder = common
        hosts = frozenset({"opencode", "pi"})
    names = {item.name for setup in audience.setups.values() for item in setup.items}
    if topic.name in names or os.path.lexists(folder / topic.name):
        return None
    description = " ".join(topic.description.split())
    head = f"---\nname: {topic.name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n"
    loading = f'the agent always sees its description, "{description}", and reads it when a task fits that.'
    return Destination(folder / topic.name / "SKILL.md", head, description, loading, hosts)


def _skill_folders(base: Path) -> list[Path]:
    return [base / ".claude/skills", base / ".agents/skills"]


def _takes_globs(file: Loaded) -> bool:
    return file.readers == {"claude"} and file.item.scope.owner is Owner.PROJECT


def _nested_name(file: Loaded) -> str:
    """The name under which all the file's readers load a subfolder's instructions on demand, if there is one."""
    views = [file.views[host] for host in file.readers]
    name = file.item.path.name
    is_common = all(view.kind is Kind.INSTRUCTIONS and view.path.name == name for view in views)
    is_possible = file.readers <= _LOAD_NESTED_FILES and file.item.scope.owner is Owner.PROJECT
    return name if is_common and is_possible and name in _NESTED_NAMES else ""


def _is_usable(topic: Topic, place: Place) -> bool:
    if not _NAME.fullmatch(topic.name) or len(topic.name) > 64:
        return False
    if not topic.paths:
        text = " ".join(topic.description.split())
        return 0 < len(text) <= _LONGEST_DESCRIPTION and text.isprintable() and not _MARKUP.search(text)
    return all(_matches_a_file(glob, place) for glob in topic.paths)


def _matches_a_file(glob: str, place: Place) -> bool:
    """A rule behind a glob that matches nothing would be lost."""
    if not _GLOB.fullmatch(glob) or not glob.strip("*/"):
        return False
    if glob.startswith("."):  # the tree holds no hidden folders
        top, _, rest = glob.partition("/")
        return bool(place.find(place.folder / top, rest)) if rest else place.is_file(place.folder / top)
    files = (path for path in place.tree.paths() if f"{path}/" not in place.tree.names)
    return any(map(glob_pattern(glob).fullmatch, files))


def _folders(place: Place) -> Iterator[str]:
    """The nearest folders, each with the commonest endings of its files."""
    for folder in sorted(list(place.tree.names)[:_MOST_FOLDERS_SHOWN]):
        endings = Counter(sorted(name.partition(".")[2] for name in place.tree.names[folder] if "." in name[1:]))
        yield " ".join([folder or "./", *(f"*.{ending}" for ending, _ in endings.most_common(4))])
