"""Describes tool calls in host-independent terms, and separates a tool's output from the host's text around it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace

from tersely.messages import code_mode, table
from tersely.messages.arguments import Arguments, parse_editor_command
from tersely.messages.parts import Call
from tersely.messages.table import ToolRow, Wrapper
from tersely.output.source import OTHER, ToolKind

_LABEL_CHARS = 200
_TAIL_CHARS = 2000  # a tail is looked for only this far from the end
_EXIT_CODE_CHARS = 12  # `int` refuses a very long run of digits
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Tool:
    """What one tool call does, in the same terms for every host."""

    kind: ToolKind
    label: str  # how a marker names it: the command, or the tool and what it was aimed at
    command: str = ""  # for a poll, the keys that it sends
    polled_process: str = ""  # the id of the running process that it waits for, if any
    paths: tuple[str, ...] = ()
    first_line: int | None = None
    last_line: int | None = None
    old_texts: tuple[str, ...] = ()  # text that an edit has to find in the file
    new_texts: tuple[str, ...] = ()  # text that it puts there
    never_ages: bool = False  # the result holds instructions or a person's words

    @property
    def path(self) -> str:
        """The first path that the call works on, or "" if there is none."""
        return self.paths[0] if self.paths else ""


@dataclass(frozen=True)
class Wrapped:
    """A tool result, split into the tool's own output (`body`) and the host's frame around it (`head` and `tail`)."""

    head: str
    body: str
    tail: str
    exit_code: int | None = None
    process: str = ""  # set while the command is still running; a later call has it as `polled_process`
    escaped: bool = False  # the frame holds the body as a JSON string

    def wrap(self, body: str) -> str:
        """Return the full text of the result, with this body between the same head and tail."""
        if self.escaped:
            body = json.dumps(body, ensure_ascii=False)[1:-1]  # the quotes are part of the head and tail
        return self.head + body + self.tail


def describe(call: Call) -> Tool:
    """Describe what a tool call does. An unknown tool, or one with unexpected arguments, gets the kind `other`."""
    row = table.TABLE.row(call.name)
    if row.style == "poll":
        return _describe_poll(call, row.kind)
    if row.style == "editor":
        return _describe_editor(call, row)
    if row.style == "patch":
        return _describe_patch(call, row.kind)
    # Hosts use the same tool name for running JavaScript and for a plain shell, which has a `command` argument.
    if row.style == "script" and not Arguments(call.arguments).value("command"):
        return _describe_script(call)
    if row.kind.runs_commands:
        return _describe_shell(call, row.kind)
    return _describe_generic(call, row.kind)


def unwrap(call: Call, text: str) -> Wrapped:
    """Split a result into the tool's output and the host's text around it, such as "Exit code 1", if there is any."""
    for wrapper in table.TABLE.row(call.name).wrappers:
        wrapped = _match_wrapper(wrapper, text)
        if wrapped:
            return wrapped
    return Wrapped(head="", body=text, tail="")


def is_instruction_file(path: str) -> bool:
    """Return whether a file holds instructions for agents, like AGENTS.md or SKILL.md."""
    return bool(table.TABLE.instruction_file.search(path))


def is_user_answer(text: str) -> bool:
    """Return whether a tool result is really the user's response to the call, such as "The user rejected…"."""
    return bool(table.TABLE.user_answer.match(text))


def reminders_in(text: str) -> str:
    """Return the `<system-reminder>` text that the host has appended to a result, or "" if there is none."""
    if "<system-" not in text:  # far quicker than the pattern
        return ""
    found = table.TABLE.reminder.search(text)
    return text[found.start() :].strip() if found else ""


def _label(*words: str) -> str:
    """Join the non-empty words with spaces, and cut the text to the length of a label."""
    return " ".join(word for word in words if word)[:_LABEL_CHARS]


def _describe_generic(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that reads a file, edits a file, or has another subject such as a search pattern or a URL."""
    arguments = Arguments(call.arguments)
    path = arguments.text("path")
    paths = (path,) if path else ()
    tool = Tool(kind, _label(call.name, path), paths=paths, never_ages=kind.lasting)
    if kind.reads_file:
        lines = arguments.line_range()
        never_ages = kind.lasting or is_instruction_file(path)
        return replace(tool, first_line=lines.first, last_line=lines.last, never_ages=never_ages)
    if kind.changes_file:
        return replace(
            tool, old_texts=arguments.texts_of_edits("quoted"), new_texts=arguments.texts_of_edits("written")
        )
    return replace(tool, label=_label(call.name, arguments.text("subject"), path))


def _describe_shell(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that runs a command line."""
    command = Arguments(call.arguments).command_line()
    if command is None:
        return _describe_generic(call, OTHER)
    return Tool(kind, _label(command), command=command, never_ages=kind.lasting)


def _describe_poll(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that waits for more output from a running process, and may send it keystrokes."""
    arguments = Arguments(call.arguments)
    process = arguments.value("process")
    if process is None:
        return _describe_generic(call, OTHER)
    process_id = str(process)
    keystrokes = arguments.text("command")
    return Tool(
        kind, _label(call.name, process_id), command=keystrokes, polled_process=process_id, never_ages=kind.lasting
    )


def _describe_script(call: Call) -> Tool:
    """Describe a call that runs JavaScript. If that only makes one shell call, describe the shell call instead."""
    inner = code_mode.single_inner_call(call)
    if inner:
        row = table.TABLE.row(inner.name)
        is_shell_call = row.kind.runs_commands and row.style != "script"
        if is_shell_call:
            return describe(inner)
    unique_tool_names = dict.fromkeys(code_mode.tools_called(call))
    return Tool(OTHER, _label(call.name, *unique_tool_names))


def _describe_editor(call: Call, row: ToolRow) -> Tool:
    """Describe a call of a tool like `str_replace_editor`, whose `command` says whether it views or edits a file."""
    command = Arguments(call.arguments).text("command")
    if command.startswith(call.name + " "):  # SWE-agent passes a whole command line instead of separate arguments
        call = replace(call, arguments=parse_editor_command(command))
    arguments = Arguments(call.arguments)
    is_view = arguments.text("command") in ("", "view")  # recorded views of OpenHands have no command
    if not is_view:
        return _describe_generic(call, row.kind)
    kind = row.view_kind if arguments.text("path") else OTHER
    return _describe_generic(call, kind)


def _describe_patch(call: Call, kind: ToolKind) -> Tool:
    """Describe a call that applies a patch in Codex's format."""
    patch = Arguments(call.arguments).text("patch")
    paths = tuple(_PATCHED_FILE.findall(patch))
    if not paths:  # the patch names no file, so use the call's path argument
        paths = _describe_generic(call, OTHER).paths
    old_text = _one_side_of_patch(patch, "-")
    new_text = _one_side_of_patch(patch, "+")
    return Tool(
        kind,
        _label(call.name, *paths),
        paths=paths,
        old_texts=(old_text,) if old_text else (),
        new_texts=(new_text,) if new_text else (),
        never_ages=kind.lasting,
    )


def _one_side_of_patch(patch: str, sign: str) -> str:
    """Return a patch's context lines with its removed ("-") or added ("+") lines, without their first character."""
    return "\n".join(line[1:] for line in patch.splitlines() if line.startswith((" ", sign)))


def _match_wrapper(wrapper: Wrapper, text: str) -> Wrapped | None:
    """Split a result into head, body and tail by one wrapper's patterns. Returns None if they don't match."""
    head = wrapper.head.match(text)
    if not head:
        return None
    search_from = max(head.end(), len(text) - _TAIL_CHARS)
    tail = wrapper.tail.search(text, search_from)
    if not tail:
        return None
    body = text[head.end() : tail.start()]
    if wrapper.json:  # the body is the inside of a JSON string, so unescape it
        try:
            body = json.loads(f'"{body}"')
        except ValueError:
            return None
    groups = head.groupdict() | tail.groupdict()  # either pattern may capture `exit` or `process`
    exit_code = int(groups["exit"][:_EXIT_CODE_CHARS]) if groups.get("exit") else None
    process = groups.get("process") or ""
    return Wrapped(head.group(), body, tail.group(), exit_code, process=process, escaped=wrapper.json)
