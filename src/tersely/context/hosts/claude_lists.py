"""Claude Code's lists of skills, commands and agents: the user's, the project's and those of plugins."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tersely.context.fields import Fields, body
from tersely.context.hosts.reader import Definition, Reader, project_scope
from tersely.context.records import ItemKind, Owner, Scope, SetupItem

_LONGEST_DESCRIPTION = 1536  # characters
_LONGEST_FIRST_LINE = 100  # characters; the first line is used if there is no description
_LIST_SHARE = 0.01  # of the context window, unless a setting says otherwise
_WINDOW_CHARACTERS = 3_000_000  # of the default model
_BUILT_IN_CHARACTERS = 6_500  # that the host's own skills take of the list
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")  # commas part globs, except in braces


@dataclass(frozen=True)
class _Source:
    """A folder that may hold `skills/`, `commands/` and `agents/`."""

    folder: Path
    scope: Scope
    prefix: str = ""  # of a plugin's names


class Lists:
    def __init__(self, reader: Reader, settings: Fields) -> None:
        self._reader = reader
        self._settings = settings

    def read_all(self) -> None:
        """Add the skills, commands and agents of every source to the reader's set-up.

        Of two with the same name the first wins, except that the user's agent gives way to a later one.
        """
        skills: dict[str, SetupItem] = {}
        agents: dict[str, SetupItem] = {}
        for source in self._sources():
            for skill in self._skills(source):
                skills.setdefault(skill.name, skill)
            for agent in self._agents(source):
                earlier = agents.get(agent.name)
                if not earlier or earlier.scope.owner is Owner.USER:
                    agents[agent.name] = agent
        self._reader.setup.items += self._fit_to_budget(list(skills.values()))
        self._reader.setup.items += agents.values()

    def _sources(self) -> Iterator[_Source]:
        """Yield the user's folder, then the project's folders from the nearest upwards, then those of plugins."""
        reader = self._reader
        yield _Source(reader.user.folder, reader.user)
        for folder in reversed(reader.workspace.folders_from_repository_or_top):
            yield _Source(folder / ".claude", project_scope(folder))
        yield from self._plugins()

    def _plugins(self) -> Iterator[_Source]:
        """Yield the folder of each plugin that is installed and switched on."""
        registry = self._reader.read_settings(self._reader.user.folder / "plugins/installed_plugins.json")
        for name in registry["plugins"].names:  # as in "plugin@marketplace"
            installations = registry["plugins"][name].each
            paths = [installation["installPath"].text for installation in installations]
            folders = [Path(path) for path in paths if path]
            if folders and self._settings["enabledPlugins"][name].is_on:
                plugin, _, _marketplace = name.partition("@")
                yield _Source(folders[0], Scope(Owner.PLUGIN, folders[0]), prefix=f"{plugin}:")

    def _skills(self, source: _Source) -> Iterator[SetupItem]:
        """Yield the skills and then the commands of one source."""
        for skill in self._reader.read_definitions(source.folder / "skills", "*/SKILL.md", source.scope):
            yield self._skill_item(skill, ItemKind.SKILL, source.prefix + skill.path.parent.name)
        commands = source.folder / "commands"
        for command in self._reader.read_definitions(commands, "**/*.md", source.scope):
            name = ":".join(command.path.relative_to(commands).with_suffix("").parts)  # git/push.md is git:push
            yield self._skill_item(command, ItemKind.COMMAND, source.prefix + name)

    def _skill_item(self, skill: Definition, kind: ItemKind, name: str) -> SetupItem:
        """Return the item for a skill or command, with its line in the host's list unless it is left out."""
        description = _description(skill)
        override = self._settings["skillOverrides"][name].text
        is_hidden = skill.fields["disable-model-invocation"].is_on or override in ("off", "user-invocable-only")
        is_only_for_some_files = bool(path_globs(skill.fields))
        if is_hidden or is_only_for_some_files or not description:
            return skill.as_item(kind, list_entry="", name=name)
        if override == "name-only":
            return skill.as_item(kind, _name_only(name), name=name)
        is_long = len(description) > _LONGEST_DESCRIPTION
        truncation = f"its description, after {_LONGEST_DESCRIPTION:,} characters" if is_long else ""
        list_entry = f"- {name}: {description[:_LONGEST_DESCRIPTION]}\n"
        return skill.as_item(kind, list_entry, name=name, truncation=truncation)

    def _fit_to_budget(self, skills: list[SetupItem]) -> Iterator[SetupItem]:
        """Yield the skills as the host lists them. One whose description no longer fits is listed by name only."""
        share = self._settings["skillListingBudgetFraction"].number(_LIST_SHARE)
        characters_left = share * _WINDOW_CHARACTERS - _BUILT_IN_CHARACTERS
        characters_left -= sum(len(_name_only(skill.name)) for skill in skills if skill.sent_text)  # names always fit
        for skill in skills:
            name_line = _name_only(skill.name)
            description_length = max(0, len(skill.sent_text) - len(name_line))
            if description_length > 0 and description_length > characters_left:
                truncation = "its whole description, as the list of skills is full"
                yield replace(skill, sent_text=name_line, truncation=truncation)
            else:
                characters_left -= description_length
                yield skill

    def _agents(self, source: _Source) -> Iterator[SetupItem]:
        """Yield the agents of one source, each with its line in the host's list."""
        for agent in self._reader.read_definitions(source.folder / "agents", "**/*.md", source.scope):
            if agent.description:
                name = source.prefix + agent.name
                tools = ", ".join(agent.fields["tools"].texts) or "All tools"
                yield agent.as_item(ItemKind.AGENT, f"- {name}: {agent.description} (Tools: {tools})\n", name=name)


def _description(skill: Definition) -> str:
    """Return a skill's text in the list: its description (or else its first line), then its `when_to_use`."""
    description = skill.description
    if not description and skill.scope.owner is not Owner.PLUGIN:
        first_line, _, _ = body(skill.text).strip().partition("\n")
        description = first_line.lstrip("# ")[:_LONGEST_FIRST_LINE]
    parts = [description, skill.fields["when_to_use"].text]
    return " - ".join(part for part in parts if part)


def _name_only(name: str) -> str:
    """Return a skill's line in the list when it has no description."""
    return f"- {name}\n"


def path_globs(fields: Fields) -> list[str]:
    """Return the globs in a rule's or skill's `paths` field. The list is empty if it applies to every file."""
    globs: list[str] = []
    for text in fields["paths"].texts:
        globs += [glob.strip() for glob in _GLOB.findall(text)]
    match_everything = all(glob == "**" for glob in globs)
    return [] if match_everything else globs
