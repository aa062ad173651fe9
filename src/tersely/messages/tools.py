"""What a call does, and how its result is wrapped, by the table in tools.toml."""

from __future__ import annotations

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from tersely.messages.parts import Call
from tersely.output.source import ToolKind

_TABLE = tomllib.loads(files("tersely.messages").joinpath("tools.toml").read_text(encoding="utf-8"))
_ROWS = {name: row for row in _TABLE["tools"] for name in row["names"]}
_LASTING_FILE = re.compile(_TABLE["lasting"]["files"])
_ANSWER = re.compile(_TABLE["lasting"]["answers"])
_REMINDER = re.compile(_TABLE["lasting"]["reminders"])

_LABEL_CHARS = 200
_TAIL_CHARS = 2000  # a tail is looked for only this far from the end
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)
_NESTED_CALL = re.compile(r"\btools\.(\w+)\(")
# In JavaScript, the key `cmd` or `command` with a plain double-quoted string as its whole value.
_NESTED_COMMAND = re.compile(r'\b(?:cmd|command)"?\s*:\s*("(?:[^"\\]|\\.)*+")\s*[,}]')
_NESTED_PROCESS = re.compile(r'\bsession_id"?\s*:\s*(\d+)')
# A script that only prints what one call returns: `text(await tools.f({…}))`, or the same through one variable.
_PRINTS_ONE_CALL = re.compile(
    r"""(?xs) \s* (?://[^\n]*\n\s*)?
    (?: text\( \(? await\ tools\.\w+\(\{.*\}\) (?:\)\.output)? \)
      | (?:const|let)\ (\w+)\ =\ await\ tools\.\w+\(\{.*\}\);?\s* text\( (?:\1(?:\.output)?|JSON\.stringify\(\1\)) \)
    ) ;?\s*"""
)


@dataclass(frozen=True)
class Tool:
    """One call, in the same terms for every host."""

    kind: ToolKind
    label: str  # how a marker names it: the command, or the tool and what it was aimed at
    command: str = ""  # for a poll, the keys that it sends
    polls: str = ""  # the running process that it waits for
    paths: tuple[str, ...] = ()
    first_line: int | None = None
    last_line: int | None = None
    quoted: tuple[str, ...] = ()  # text that an edit has to find in the file
    written: tuple[str, ...] = ()  # text that it puts there
    lasting: bool = False  # the result holds instructions or a person's words

    @property
    def path(self) -> str:
        return self.paths[0] if self.paths else ""


@dataclass(frozen=True)
class Wrapped:
    """A result, parted into the tool's own output and the host's frame around it."""

    head: str
    body: str
    tail: str
    exit_code: int | None = None
    process: str = ""  # set while the command is still running; a later call `polls` it
    escaped: bool = False  # the frame holds the body as a JSON string

    def wrap(self, body: str) -> str:
        """The result with another body in the same frame."""
        if self.escaped:
            body = json.dumps(body, ensure_ascii=False)[1:-1]
        return self.head + body + self.tail


def describe(call: Call) -> Tool:
    """Say what a call does. One that the table doesn't know, or whose arguments don't fit, is of the kind `other`."""
    row = _row(call)
    style = row.get("style")
    if style == "poll":
        return _poll(call)
    if style == "editor":
        return _editor(call)
    if style == "patch":
        return _patch(call)
    if style == "script" and not _argument(call.arguments, "command"):
        return _script(call)
    if row.get("kind") == ToolKind.SHELL:
        return _shell(call)
    tool = _aimed(call, ToolKind(row.get("kind", ToolKind.OTHER)))
    return replace(tool, lasting=True) if row.get("lasting") else tool


def unwrap(call: Call, text: str) -> Wrapped:
    """Take the host's frame off a result. A text in no known frame is all body."""
    for name in _row(call).get("wrappers", ()):
        if wrapped := _unwrap(_TABLE["wrappers"][name], text):
            return wrapped
    return Wrapped("", text, "")


def holds_instructions(path: str) -> bool:
    """Whether a file tells an agent how to work."""
    return bool(_LASTING_FILE.search(path))


def speaks_for_user(text: str) -> bool:
    """Whether a result is a person's answer to the call, in place of the tool's."""
    return bool(_ANSWER.match(text))


def reminders_in(text: str) -> str:
    """The instructions that the host has put behind a result, if any."""
    found = _REMINDER.search(text) if "<system-" in text else None
    return text[found.start() :].strip() if found else ""


def _row(call: Call) -> Mapping[str, Any]:
    row: Mapping[str, Any] = _ROWS.get(call.name.lower().removeprefix("functions."), {})
    return row


def _argument(arguments: Mapping[str, Any], role: str) -> Any:
    return next((arguments[key] for key in _TABLE["arguments"][role] if arguments.get(key) is not None), None)


def _string(arguments: Mapping[str, Any], role: str) -> str:
    value = _argument(arguments, role)
    return value if isinstance(value, str) else ""


def _label(*words: str) -> str:
    return " ".join(filter(None, words))[:_LABEL_CHARS]


def _shell(call: Call) -> Tool:
    command = _argument(call.arguments, "command")
    if isinstance(command, list):
        words = [str(word) for word in command]
        through_shell = len(words) == 3 and words[1].lower() in ("-c", "-lc", "-command")
        command = words[2] if through_shell else shlex.join(words)
    if not isinstance(command, str):
        return _aimed(call, ToolKind.OTHER)
    return Tool(ToolKind.SHELL, _label(command), command)


def _poll(call: Call) -> Tool:
    process = _argument(call.arguments, "process")
    if process is None:
        return _aimed(call, ToolKind.OTHER)
    return Tool(ToolKind.SHELL, _label(call.name, str(process)), _string(call.arguments, "command"), polls=str(process))


def _script(call: Call) -> Tool:
    """A script that prints one shell call's result is that call. Any other is an unknown program."""
    source = str(call.arguments.get("input") or call.arguments.get("code") or "")
    nested = _NESTED_CALL.findall(source)
    if len(nested) == 1 and _PRINTS_ONE_CALL.fullmatch(source):
        inner = Call(call.id, nested[0], _nested_arguments(source))
        if _row(inner).get("kind") == ToolKind.SHELL and _row(inner).get("style") != "script":
            return describe(inner)
    return Tool(ToolKind.OTHER, _label(call.name, *dict.fromkeys(nested)))


def _nested_arguments(source: str) -> dict[str, Any]:
    if command := _NESTED_COMMAND.search(source):
        return {"cmd": _json_string(command[1])}
    process = _NESTED_PROCESS.search(source)
    return {"session_id": process[1]} if process else {}


def _aimed(call: Call, kind: ToolKind) -> Tool:
    """A tool that works on a path, or on a subject such as a pattern or an address."""
    arguments = call.arguments
    path = _string(arguments, "path")
    paths = (path,) if path else ()
    if kind is ToolKind.READ:
        lines = _lines(arguments)
        lasting = holds_instructions(path)
        return Tool(
            kind, _label(call.name, path), paths=paths, first_line=lines[0], last_line=lines[1], lasting=lasting
        )
    if kind is ToolKind.EDIT:
        nested = arguments.get("edits")
        edits = (
            [arguments, *(edit for edit in nested if isinstance(edit, dict))]
            if isinstance(nested, list)
            else [arguments]
        )
        quoted = tuple(filter(None, (_string(edit, "quoted") for edit in edits)))
        written = tuple(filter(None, (_string(edit, "written") for edit in edits)))
        return Tool(kind, _label(call.name, path), paths=paths, quoted=quoted, written=written)
    return Tool(kind, _label(call.name, _string(arguments, "subject"), path), paths=paths)


def _lines(arguments: Mapping[str, Any]) -> list[int | None]:
    """The first and the last line that a read asks for, each None where it is left open."""
    pair = _argument(arguments, "line_range")
    if isinstance(pair, list) and len(pair) == 2:
        return [_positive(end) for end in pair]
    first = _positive(_argument(arguments, "first_line"))
    if count := _positive(_argument(arguments, "line_count")):
        return [first or 1, (first or 1) + count - 1]
    return [first, _positive(_argument(arguments, "last_line"))]


def _positive(value: Any) -> int | None:
    return int(str(value)) if re.fullmatch(r"[1-9][0-9]{0,11}", str(value)) else None


def _editor(call: Call) -> Tool:
    action = _string(call.arguments, "command")
    if action.startswith(call.name + " "):
        call = Call(call.id, call.name, _command_line_arguments(action))
        action = _string(call.arguments, "command")
    if action in ("", "view"):  # recorded views of OpenHands have no command
        return _aimed(call, ToolKind.READ if _string(call.arguments, "path") else ToolKind.OTHER)
    return _aimed(call, ToolKind.EDIT)


def _command_line_arguments(line: str) -> dict[str, Any]:
    """SWE-agent spells a call as `str_replace_editor ACTION PATH --name VALUE…`."""
    try:
        words = shlex.split(line)[1:]
    except ValueError:
        return {}
    arguments: dict[str, Any] = dict(zip(("command", "path"), words, strict=False))
    for n, word in enumerate(words[:-1]):
        if word == "--view_range":
            arguments["view_range"] = words[n + 1 : n + 3]
        elif word in ("--old_str", "--new_str", "--file_text"):
            arguments[word.removeprefix("--")] = words[n + 1]
    return arguments


def _patch(call: Call) -> Tool:
    patch = _string(call.arguments, "patch")
    paths = tuple(_PATCHED_FILE.findall(patch)) or _aimed(call, ToolKind.OTHER).paths
    lines = patch.splitlines()
    quoted = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
    written = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
    return Tool(
        ToolKind.EDIT,
        _label(call.name, *paths),
        paths=paths,
        quoted=(quoted,) if quoted else (),
        written=(written,) if written else (),
    )


def _unwrap(wrapper: Mapping[str, Any], text: str) -> Wrapped | None:
    head = re.match(wrapper.get("head", ""), text)
    if not head:
        return None
    tail = re.compile(wrapper.get("tail", "") + r"\Z").search(text, max(head.end(), len(text) - _TAIL_CHARS))
    if not tail:
        return None
    body = text[head.end() : tail.start()]
    escaped = bool(wrapper.get("json"))
    inside = _json_string(f'"{body}"') if escaped else body
    if inside is None:
        return None
    found = head.groupdict() | tail.groupdict()
    exit_code = int(found["exit"][:12]) if found.get("exit") else None
    return Wrapped(head[0], inside, tail[0], exit_code, found.get("process") or "", escaped)


def _json_string(literal: str) -> str | None:
    try:
        return str(json.loads(literal))
    except ValueError:
        return None
