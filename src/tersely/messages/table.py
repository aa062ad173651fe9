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
    """Patterns for the text that a host puts before and after a tool's output, such as "Exit code 1"."""

    head: re.Pattern[str]
    tail: re.Pattern[str]  # it matches only at the end
    json: bool  # whether the output between them is escaped as in a JSON string


@dataclass(frozen=True)
class ToolRow:
    """What the table says of one tool. The defaults describe a tool that it lacks."""

    kind: ToolKind = OTHER
    view_kind: ToolKind = OTHER  # an editor's kind while it only views
    style: str = ""  # "poll", "editor", "patch" or "script" if its arguments need special reading
    wrappers: tuple[Wrapper, ...] = ()


class Table:
    def __init__(self, toml: str) -> None:
        """Parse the text of tools.toml."""
        data = tomllib.loads(toml)
        self.kinds = {SHELL.name: SHELL, OTHER.name: OTHER}  # these two are built in
        for name, traits in data["kinds"].items():
            self.kinds[name] = _parse_kind(name, traits)
        self._wrappers = {name: _parse_wrapper(patterns) for name, patterns in data["wrappers"].items()}
        self._rows: dict[str, ToolRow] = {}
        for entry in data["tools"]:
            row = self._parse_row(entry)
            for tool_name in entry["names"]:
                self._rows[tool_name] = row
        self.argument_names: Mapping[str, list[str]] = data["arguments"]  # by what the argument is for
        # Patterns for text that must never be aged away.
        self.instruction_file = re.compile(data["lasting"]["files"])
        self.user_answer = re.compile(data["lasting"]["answers"])
        self.reminder = re.compile(data["lasting"]["reminders"])

    def row(self, tool_name: str) -> ToolRow:
        """Return a tool's row, ignoring case and a "functions." prefix. An unknown tool gets the default row."""
        return self._rows.get(tool_name.lower().removeprefix("functions."), _UNKNOWN_TOOL)

    def _parse_row(self, entry: Mapping[str, Any]) -> ToolRow:
        """Convert one `[[tools]]` entry of tools.toml to a row. An undeclared kind counts as `other`."""
        return ToolRow(
            kind=self.kinds.get(entry["kind"], OTHER),
            view_kind=self.kinds.get(entry.get("view_kind", ""), OTHER),
            style=entry.get("style", ""),
            wrappers=tuple(self._wrappers[name] for name in entry.get("wrappers", ())),
        )


def _parse_kind(name: str, declared: Mapping[str, Any]) -> ToolKind:
    """Convert a `[kinds.NAME]` table of tools.toml. Unknown traits are ignored, and missing ones are false."""
    traits = {trait: declared.get(trait) is True for trait in TRAITS}
    return ToolKind(name, **traits)


def _parse_wrapper(declared: Mapping[str, Any]) -> Wrapper:
    """Compile a `[wrappers.NAME]` table of tools.toml. A head or tail that is left out matches the empty string."""
    head = re.compile(declared.get("head", ""))
    tail = re.compile(declared.get("tail", "") + r"\Z")
    return Wrapper(head, tail, declared.get("json", False))


_UNKNOWN_TOOL = ToolRow()
TOML = files("tersely.messages").joinpath("tools.toml").read_text(encoding="utf-8")
TABLE = Table(TOML)
