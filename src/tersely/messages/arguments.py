"""Looks up a tool call's arguments by their purpose, since each host has its own names for them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tersely.messages import table
from tersely.messages.parts import Json

_POSITIVE_NUMBER = re.compile(r"[1-9][0-9]{0,11}")
_COMMAND_OPTIONS = ("-c", "-lc", "-command")  # with which a shell takes a command line


@dataclass(frozen=True)
class LineRange:
    """The lines that a read asks for. An end that it leaves open is None."""

    first: int | None
    last: int | None


@dataclass(frozen=True)
class Arguments:
    """A call's arguments, looked up by the roles in tools.toml: "path" covers `file_path`, `filePath` and more."""

    given: Mapping[str, Any]

    def value(self, role: str) -> Any:
        """Return the argument with this role, trying each name that hosts use for it. Returns None if there is none."""
        for name in table.TABLE.argument_names[role]:
            if self.given.get(name) is not None:
                return self.given[name]
        return None

    def text(self, role: str) -> str:
        """Return the argument with this role, such as "path", or "" if it is missing or isn't a string."""
        value = self.value(role)
        return value if isinstance(value, str) else ""

    def command_line(self) -> str | None:
        """Return a shell call's command as one string, even if it came as a list of words. None if it has none."""
        command = self.value("command")
        if not isinstance(command, list):
            return command if isinstance(command, str) else None
        match [str(word) for word in command]:
            case [_shell, option, line] if option.lower() in _COMMAND_OPTIONS:
                return line  # as in ["bash", "-c", "ls -l"]
            case words:
                return shlex.join(words)

    def line_range(self) -> LineRange:
        """Return the lines that a file read asks for, given as a pair, a start and a count, or a start and an end."""
        pair = self.value("line_range")
        if isinstance(pair, list) and len(pair) == 2:
            return LineRange(_positive_int(pair[0]), _positive_int(pair[1]))
        first = _positive_int(self.value("first_line"))
        count = _positive_int(self.value("line_count"))
        if count:
            first = first or 1
            return LineRange(first, first + count - 1)
        return LineRange(first, _positive_int(self.value("last_line")))

    def texts_of_edits(self, role: str) -> tuple[str, ...]:
        """Return the non-empty text with this role from an edit call, and from each item of its `edits` list, if any.

        The role "quoted" gives the texts to be replaced, and "written" gives their replacements.
        """
        edits = [self]
        listed = self.given.get("edits")
        if isinstance(listed, list):
            edits += [Arguments(edit) for edit in listed if isinstance(edit, dict)]
        return tuple(edit.text(role) for edit in edits if edit.text(role))


def parse_editor_command(line: str) -> Json:
    """Parse SWE-agent's `str_replace_editor ACTION PATH --name VALUE…` into the arguments of an ordinary call."""
    try:
        words = shlex.split(line)[1:]  # without the program's name
    except ValueError:  # unbalanced quotes
        return {}
    arguments: Json = dict(zip(("command", "path"), words, strict=False))
    for index, word in enumerate(words[:-1]):  # the last word can't be an option with a value
        value_index = index + 1
        if word == "--view_range":  # takes two values: the first and the last line
            arguments["view_range"] = words[value_index : value_index + 2]
        elif word in ("--old_str", "--new_str", "--file_text"):
            arguments[word.removeprefix("--")] = words[value_index]
    return arguments


def _positive_int(value: Any) -> int | None:
    """Return a positive integer given as a number or as a string, as models do both. Returns None for anything else."""
    return int(str(value)) if _POSITIVE_NUMBER.fullmatch(str(value)) else None
