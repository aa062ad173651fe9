"""A call's arguments by what they are for, whatever its host names them."""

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
    """A `role` is a key of `[arguments]` in tools.toml, such as "path"."""

    given: Mapping[str, Any]

    def value(self, role: str) -> Any:
        """The first argument that has this role, or None."""
        for name in table.TABLE.argument_names[role]:
            if self.given.get(name) is not None:
                return self.given[name]
        return None

    def text(self, role: str) -> str:
        """The argument that has this role. It is empty if that is missing or is no string."""
        value = self.value(role)
        return value if isinstance(value, str) else ""

    def command_line(self) -> str | None:
        """A shell call's command as one line, even if it came as a list of words. None if it has none."""
        command = self.value("command")
        if not isinstance(command, list):
            return command if isinstance(command, str) else None
        match [str(word) for word in command]:
            case [_shell, option, line] if option.lower() in _COMMAND_OPTIONS:
                return line
            case words:
                return shlex.join(words)

    def line_range(self) -> LineRange:
        """The lines that a read asks for: as a pair, as a start and a count, or as a start and an end."""
        pair = self.value("line_range")
        if isinstance(pair, list) and len(pair) == 2:
            return LineRange(_positive(pair[0]), _positive(pair[1]))
        first = _positive(self.value("first_line"))
        count = _positive(self.value("line_count"))
        if count:
            first = first or 1
            return LineRange(first, first + count - 1)
        return LineRange(first, _positive(self.value("last_line")))

    def texts_of_edits(self, role: str) -> tuple[str, ...]:
        """The text that has this role in an edit, and in each further edit that it lists under `edits`."""
        edits = [self]
        listed = self.given.get("edits")
        if isinstance(listed, list):
            edits += [Arguments(edit) for edit in listed if isinstance(edit, dict)]
        return tuple(edit.text(role) for edit in edits if edit.text(role))


def from_command_line(line: str) -> Json:
    """The arguments of a call that SWE-agent spells as `str_replace_editor ACTION PATH --name VALUE…`."""
    try:
        words = shlex.split(line)[1:]
    except ValueError:
        return {}
    arguments: Json = dict(zip(("command", "path"), words, strict=False))
    for value_at, option in enumerate(words[:-1], start=1):
        if option == "--view_range":
            arguments["view_range"] = words[value_at : value_at + 2]
        elif option in ("--old_str", "--new_str", "--file_text"):
            arguments[option.removeprefix("--")] = words[value_at]
    return arguments


def _positive(value: Any) -> int | None:
    """A number above zero, which models also send as a string. None for anything else."""
    return int(str(value)) if _POSITIVE_NUMBER.fullmatch(str(value)) else None
