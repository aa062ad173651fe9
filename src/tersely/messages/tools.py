"""What a call does, and how its result is wrapped, by the table in tools.toml."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace

from tersely.messages import code_mode, table
from tersely.messages.arguments import Arguments, from_command_line
from tersely.messages.parts import Call
from tersely.messages.table import Row, Wrapper
from tersely.output.source import OTHER, ToolKind

_LABEL_CHARS = 200
_TAIL_CHARS = 2000  # a tail is looked for only this far from the end
_EXIT_CODE_CHARS = 12
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)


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
    never_ages: bool = False  # the result holds instructions or a person's words

    @property
    def path(self) -> str:
        """The first of its paths, if it has any."""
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
    row = table.TABLE.row(call.name)
    if row.style == "poll":
        return _poll(call, row.kind)
    if row.style == "editor":
        return _editor(call, row)
    if row.style == "patch":
        return _patch(call, row.kind)
    if row.style == "script" and not Arguments(call.arguments).value("command"):
        return _script(call)
    if row.kind.runs_commands:
        return _shell(call, row.kind)
    return _plain(call, row.kind)


def unwrap(call: Call, text: str) -> Wrapped:
    """Take the host's frame off a result. A text in no known frame is all body."""
    for wrapper in table.TABLE.row(call.name).wrappers:
        if wrapped := _unwrap(wrapper, text):
            return wrapped
    return Wrapped("", text, "")


def is_instruction_file(path: str) -> bool:
    """Whether a file tells an agent how to work."""
    return bool(table.TABLE.instruction_file.search(path))


def is_user_answer(text: str) -> bool:
    """Whether a result is a person's answer to the call, in place of the tool's."""
    return bool(table.TABLE.user_answer.match(text))


def reminders_in(text: str) -> str:
    """The instructions that the host has put behind a result, if any."""
    if "<system-" not in text:  # far quicker than the pattern
        return ""
    found = table.TABLE.reminder.search(text)
    return text[found.start() :].strip() if found else ""


def _label(*words: str) -> str:
    """The words that aren't empty, as one short line."""
    return " ".join(filter(None, words))[:_LABEL_CHARS]


def _plain(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that works on a path, or on a subject such as a pattern or an address."""
    arguments = Arguments(call.arguments)
    path = arguments.text("path")
    tool = Tool(kind, _label(call.name, path), paths=(path,) if path else (), never_ages=kind.lasting)
    if kind.reads_file:
        lines = arguments.line_range()
        lasting = kind.lasting or is_instruction_file(path)
        return replace(tool, first_line=lines.first, last_line=lines.last, never_ages=lasting)
    if kind.changes_file:
        return replace(tool, quoted=arguments.texts_of_edits("quoted"), written=arguments.texts_of_edits("written"))
    return replace(tool, label=_label(call.name, arguments.text("subject"), path))


def _shell(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that runs a command line."""
    command = Arguments(call.arguments).command_line()
    if command is None:
        return _plain(call, OTHER)
    return Tool(kind, _label(command), command, never_ages=kind.lasting)


def _poll(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that waits for a running command, and may send it keys."""
    arguments = Arguments(call.arguments)
    process = arguments.value("process")
    if process is None:
        return _plain(call, OTHER)
    keys = arguments.text("command")
    return Tool(kind, _label(call.name, str(process)), keys, polls=str(process), never_ages=kind.lasting)


def _script(call: Call) -> Tool:
    """Describe a script. One that only prints a shell call's result is that call, and any other is unknown."""
    inner = code_mode.only_call(call)
    if inner:
        row = table.TABLE.row(inner.name)
        if row.kind.runs_commands and row.style != "script":
            return describe(inner)
    called = dict.fromkeys(code_mode.tools_called(call))
    return Tool(OTHER, _label(call.name, *called))


def _editor(call: Call, row: Row) -> Tool:
    """Describe a call of a tool whose `command` says whether it views a file or edits it."""
    command = Arguments(call.arguments).text("command")
    if command.startswith(call.name + " "):
        call = replace(call, arguments=from_command_line(command))
    arguments = Arguments(call.arguments)
    is_view = arguments.text("command") in ("", "view")  # recorded views of OpenHands have no command
    if not is_view:
        return _plain(call, row.kind)
    return _plain(call, row.view_kind if arguments.text("path") else OTHER)


def _patch(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that applies a patch in Codex's format."""
    patch = Arguments(call.arguments).text("patch")
    paths = tuple(_PATCHED_FILE.findall(patch)) or _plain(call, OTHER).paths
    quoted = _side_of(patch, "-")
    written = _side_of(patch, "+")
    return Tool(kind, _label(call.name, *paths), paths=paths, quoted=quoted, written=written, never_ages=kind.lasting)


def _side_of(patch: str, sign: str) -> tuple[str, ...]:
    """The text before a patch ("-") or after it ("+"), as one string, or none if it is empty."""
    text = "\n".join(line[1:] for line in patch.splitlines() if line.startswith((" ", sign)))
    return (text,) if text else ()


def _unwrap(wrapper: Wrapper, text: str) -> Wrapped | None:
    """Part a result into head, body and tail. None if it is not in this frame."""
    head = wrapper.head.match(text)
    if not head:
        return None
    near_the_end = max(head.end(), len(text) - _TAIL_CHARS)
    tail = wrapper.tail.search(text, near_the_end)
    if not tail:
        return None
    body = text[head.end() : tail.start()]
    if wrapper.json:
        try:
            body = json.loads(f'"{body}"')
        except ValueError:
            return None
    found = head.groupdict() | tail.groupdict()
    exit_code = int(found["exit"][:_EXIT_CODE_CHARS]) if found.get("exit") else None
    return Wrapped(head[0], body, tail[0], exit_code, process=found.get("process") or "", escaped=wrapper.json)
