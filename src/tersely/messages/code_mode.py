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
    """The name of the tool in each call that the script makes."""
    return _CALLED_TOOL.findall(_script_of(call))


def only_call(call: Call) -> Call | None:
    """The call whose result the script prints, if it does nothing else."""
    script = _script_of(call)
    names = tools_called(call)
    if len(names) != 1 or not _PRINTS_ONE_CALL.fullmatch(script):
        return None
    return Call(call.id, names[0], _shell_arguments(script))


def _script_of(call: Call) -> str:
    """The JavaScript that a call carries."""
    return str(call.arguments.get("input") or call.arguments.get("code") or "")


def _shell_arguments(script: str) -> Json:
    """The command that the script passes to a shell tool, or else the process that it polls."""
    if command := _COMMAND.search(script):
        try:
            return {"cmd": json.loads(command[1])}
        except ValueError:  # JavaScript has escapes that JSON lacks
            return {}
    process = _PROCESS.search(script)
    return {"session_id": process[1]} if process else {}
