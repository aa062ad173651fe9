"""What a format provides, and the wrappings of tool calls that several formats share."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tersely.runs.records import SHELL, Transcript, text_of

Row = dict[str, Any]

# Each agent's shell tools, with the arguments that may hold the command. A poll has none.
_SHELL_TOOLS = {
    *("bash", "shell", "exec", "terminal", "execute_bash", "run_shell_command", "bash_command"),
    *("shell_command", "exec_command", "local_shell", "write_stdin", "bashoutput"),
}
_POLLS = ("write_stdin", "bashoutput")
_COMMAND_FIELDS = ("command", "cmd", "keystrokes", "chars")

_CODEX_HEADER = re.compile(
    r"(?:(?:Chunk ID:|Wall time:|Exit code:|Process (?:exited|running)|Original token count:|Total output lines:).*\n)+"
    r"Output:\n?"
)
_CLAUDE_HEADER = re.compile(r"Exit code (-?\d{1,10})(?:\n|\Z)")
_TERMINUS_HEADER = re.compile(r"(?:New Terminal Output|Current Terminal Screen):\n")


class UnknownRow(ValueError):
    pass


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Row], bool]
    add: Callable[[Row, Transcript], None]  # raises for a row that it can't read
    whole: bool = False  # whether a row is a whole run, not one event
    thread: Callable[[Row], str] = lambda row: ""  # names the subagent, whose context is its own


def tool_call(name: str, arguments: Any) -> tuple[str, Any]:
    """(SHELL, the command) for a call to a shell tool; any other call as it is."""
    tool, fields = name.rpartition(".")[2].lower(), as_object(arguments)
    command = next((fields[field] for field in _COMMAND_FIELDS if field in fields), "" if tool in _POLLS else None)
    if tool not in _SHELL_TOOLS or command is None:
        return name, arguments
    return SHELL, command_line(command)


def command_line(command: str | list[str]) -> str:
    if not isinstance(command, list):
        return text_of(command)
    return command[2] if len(command) == 3 and command[1] in ("-c", "-lc") else shlex.join(command)


def as_object(value: Any) -> Row:
    """The JSON object that `value` is or spells, or else an empty one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def unwrap(text: str) -> tuple[str, int | None]:
    """A shell's output and exit code, out of the header or envelope that Codex, Claude Code or Terminus gave it."""
    if header := _CODEX_HEADER.match(text):
        code = re.search(r"(?:Exit code:|exited with code) (-?\d{1,10})", header[0])
        return text[header.end() :], int(code[1]) if code else None
    if header := _CLAUDE_HEADER.match(text):
        return text[header.end() :], int(header[1])
    if header := _TERMINUS_HEADER.match(text):
        return text[header.end() :], None
    envelope = as_object(text) if '"exit_code"' in text else {}
    if envelope.keys() == {"output", "metadata"}:
        return text_of(envelope["output"]), envelope["metadata"]["exit_code"]
    return text, None


def add_result(run: Transcript, key: object, content: Any) -> None:
    text = text_of(content)
    run.result(key, *(unwrap(text) if run.waiting(key) == SHELL else (text, None)))
