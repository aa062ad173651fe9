"""Read the JavaScript in which Codex's and OpenCode's code mode call other tools. Nothing here runs it."""

from __future__ import annotations

import json
import re

from tersely.messages.parts import Call, Json

_CALLED_TOOL = re.compile(r"\btools\.(\w+)\(")
# The key `cmd` or `command`, with a plain double-quoted string as its whole value.
_COMMAND = re.compile(r'\b(?:cmd|command)"?\s*:\s*("(?:[^"\\]|\\.)*+")\s*[,}]')
_PROCESS = re.compile(r'\bsession_id"?\s*:\s*(\d+)')
# A script that only prints what one call returns: `text(await tools.f({…}))`, or the same through one variable.
_PRINTS_ONE_CALL = re.compile(
    r"""(?xs) \s* (?://[^\n]*\n\s*)?
    (?: text\( \(? await\ tools\.\w+\(\{.*\}\) (?:\)\.output)? \)
      | (?:const|let)\ (\w+)\ =\ await\ tools\.\w+\(\{.*\}\);?\s* text\( (?:\1(?:\.output)?|JSON\.stringify\(\1\)) \)
    ) ;?\s*"""
)


def tools_called(call: Call) -> list[str]:
    """Return the name in each `tools.NAME(...)` call of the JavaScript that this call runs."""
    return _CALLED_TOOL.findall(_script_of(call))


def single_inner_call(call: Call) -> Call | None:
    """Return the one tool call that a script makes, as in `text(await tools.exec_command({cmd: "ls"}))`.

    Returns None if the script does anything besides making one call and printing its result.
    """
    script = _script_of(call)
    names = tools_called(call)
    if len(names) != 1 or not _PRINTS_ONE_CALL.fullmatch(script):
        return None
    return Call(call.id, names[0], _shell_arguments(script))


def _script_of(call: Call) -> str:
    """Return the JavaScript source in a call's arguments, or "" if there is none."""
    return str(call.arguments.get("input") or call.arguments.get("code") or "")


def _shell_arguments(script: str) -> Json:
    """Extract a shell tool's arguments from JavaScript: its `cmd`, or else the `session_id` of the process to poll."""
    command = _COMMAND.search(script)
    if command:
        try:
            return {"cmd": json.loads(command[1])}  # decodes the quoted string
        except ValueError:  # JavaScript has escapes that JSON lacks
            return {}
    process = _PROCESS.search(script)
    return {"session_id": process[1]} if process else {}
