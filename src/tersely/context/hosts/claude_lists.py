"""Claude Code's lists of skills, commands and agents: the user's, the project's and those of plugins."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tersely.context.fields import Fields, body
from tersely.context.hosts.reader import Described, Reader, project
from tersely.context.records import Item, Kind, Owner, Scope

_LONGEST_DESCRIPTION = 1536  # characters
_LONGEST_FIRST_LINE = 100  # which stands in for a missing description
_LIST_SHARE = 0.01  # of the context window, unless a setting says otherwise
_WINDOW_CHARACTERS = 3_000_000  # of the default model
_BUILT_IN_CHARACTERS = 6_500  # that the host's own skills take of the list
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")  # commas part globs, except in braces


@dataclass(frozen=True)
class _Source:
    folder: Path
    scope: Scope
    prefix: str = ""  # of a plugin's names


class Lists:
    def __init__(self, reader: Reader, settings: Fields) -> None:
        self._reader = reader
        self._settings = settings

    def read_all(self) -> None:
        reader = self._reader
        projects = [_Source(folder / ".claude", project(folder)) for folder in reader.place.from_repository_or_top]
        sources = [_Source(reader.user.folder, reader.user), *reversed(projects), *self._plugins()]
        skills: dict[str, Item] = {}
        agents: dict[str, Item] = {}
        for source in sources:
            for item in self._skills(source):
                skills.setdefault(item.name, item)
            for item in self._agents(source):
                if item.name not in agents or agents[item.name].scope.owner is Owner.USER:
                    agents[item.name] = item
        reader.setup.items += [*self._within_budget(list(skills.values())), *agents.values()]

    def _plugins(self) -> Iterator[_Source]:
        installed = self._reader.settings(self._reader.user.folder / "plugins/installed_plugins.json")["plugins"]
        for name in installed.names:
            folders = [Path(copy["installPath"].text) for copy in installed[name].each if copy["installPath"].text]
            if folders and self._settings["enabledPlugins"][name].is_on:
                yield _Source(folders[0], Scope(Owner.PLUGIN, folders[0]), name.partition("@")[0] + ":")

    def _skills(self, source: _Source) -> Iterator[Item]:
        for skill in self._reader.described(source.folder / "skills", "*/SKILL.md", source.scope):
            yield self._entry(skill, Kind.SKILL, source.prefix + skill.path.parent.name)
        commands = source.folder / "commands"
        for command in self._reader.described(commands, "**/*.md", source.scope):
            name = ":".join(command.path.relative_to(commands).with_suffix("").parts)
            yield self._entry(command, Kind.COMMAND, source.prefix + name)

    def _entry(self, skill: Described, kind: Kind, name: str) -> Item:
        description = skill.description
        if not description and skill.scope.owner is not Owner.PLUGIN:
            description = body(skill.text).strip().partition("\n")[0].lstrip("# ")[:_LONGEST_FIRST_LINE]
        description = " - ".join(filter(None, [description, skill.fields["when_to_use"].text]))
        override = self._settings["skillOverrides"][name].text
        is_hidden = skill.fields["disable-model-invocation"].is_on or override in ("off", "user-invocable-only")
        if is_hidden or not description or path_globs(skill.fields):
            return skill.item(kind, "", name=name)
        if override == "name-only":
            return skill.item(kind, f"- {name}\n", name=name)
        is_long = len(description) > _LONGEST_DESCRIPTION
        cut = f"its description, after {_LONGEST_DESCRIPTION:,} characters" if is_long else ""
        return skill.item(kind, f"- {name}: {description[:_LONGEST_DESCRIPTION]}\n", name=name, cut=cut)

    def _within_budget(self, skills: list[Item]) -> Iterator[Item]:
        """Once the list is full, a skill has only its name there."""
        share = self._settings["skillListingBudgetFraction"].number(_LIST_SHARE)
        room = share * _WINDOW_CHARACTERS - _BUILT_IN_CHARACTERS
        room -= sum(len(f"- {skill.name}\n") for skill in skills if skill.sent)
        for skill in skills:
            bare = f"- {skill.name}\n"
            needed = max(0, len(skill.sent) - len(bare))
            if needed and needed > room:
                yield replace(skill, sent=bare, cut="its whole description, as the list of skills is full")
            else:
                room -= needed
                yield skill

    def _agents(self, source: _Source) -> Iterator[Item]:
        for agent in self._reader.described(source.folder / "agents", "**/*.md", source.scope):
            if agent.description:
                name = source.prefix + agent.name
                tools = ", ".join(agent.fields["tools"].texts) or "All tools"
                yield agent.item(Kind.AGENT, f"- {name}: {agent.description} (Tools: {tools})\n", name=name)


def path_globs(fields: Fields) -> list[str]:
    """The files that a rule or skill waits for. Empty if it waits for none."""
    globs = [glob.strip() for text in fields["paths"].texts for glob in _GLOB.findall(text)]
    return [] if set(globs) <= {"**"} else globs
