"""The table of tools in tools.toml, as typed records."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib.resources import files
from typing import Any

from tersely.output.source import OTHER, SHELL, ToolKind

TRAITS = frozenset(field.name for field in fields(ToolKind)) - {"name"}


@dataclass(frozen=True)
class Wrapper:
    """Patterns for the frame that a host puts around a tool's output."""

    head: re.Pattern[str]
    tail: re.Pattern[str]  # it matches only at the end
    json: bool  # what stands between them is the inside of a JSON string


@dataclass(frozen=True)
class Row:
    """What the table says of one tool. The defaults describe a tool that it lacks."""

    kind: ToolKind = OTHER
    view_kind: ToolKind = OTHER  # an editor's kind while it only views
    style: str = ""
    wrappers: tuple[Wrapper, ...] = ()


class Table:
    def __init__(self, toml: str) -> None:
        data = tomllib.loads(toml)
        self.kinds = {kind.name: kind for kind in (SHELL, OTHER)}
        self.kinds |= {name: _kind(name, traits) for name, traits in data["kinds"].items()}
        self._wrappers = {name: _wrapper(patterns) for name, patterns in data["wrappers"].items()}
        self._rows: dict[str, Row] = {}
        for entry in data["tools"]:
            self._rows |= dict.fromkeys(entry["names"], self._row_from(entry))
        self.argument_names: Mapping[str, list[str]] = data["arguments"]  # by what the argument is for
        self.instruction_file = re.compile(data["lasting"]["files"])
        self.user_answer = re.compile(data["lasting"]["answers"])
        self.reminder = re.compile(data["lasting"]["reminders"])

    def row(self, tool_name: str) -> Row:
        """The row of a tool, however its host spells the name."""
        return self._rows.get(tool_name.lower().removeprefix("functions."), _UNKNOWN_TOOL)

    def _row_from(self, entry: Mapping[str, Any]) -> Row:
        """Make a row of one `[[tools]]` entry. A kind that nobody declared counts as `other`."""
        return Row(
            kind=self.kinds.get(entry["kind"], OTHER),
            view_kind=self.kinds.get(entry.get("view_kind", ""), OTHER),
            style=entry.get("style", ""),
            wrappers=tuple(self._wrappers[name] for name in entry.get("wrappers", ())),
        )


def _kind(name: str, declared: Mapping[str, Any]) -> ToolKind:
    """Make a kind of its declaration. It has only the traits that exist and are set to `true`."""
    return ToolKind(name, **{trait: declared.get(trait) is True for trait in TRAITS})


def _wrapper(declared: Mapping[str, Any]) -> Wrapper:
    """Make a wrapper of its declaration. A head or tail that is left out matches the empty text."""
    head = re.compile(declared.get("head", ""))
    tail = re.compile(declared.get("tail", "") + r"\Z")
    return Wrapper(head, tail, declared.get("json", False))


_UNKNOWN_TOOL = Row()
TOML = files("tersely.messages").joinpath("tools.toml").read_text(encoding="utf-8")
TABLE = Table(TOML)
