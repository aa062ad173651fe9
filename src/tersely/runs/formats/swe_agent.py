"""SWE-agent: a `.traj` file. Its own tools are typed like shell commands, so they are told apart by name."""

from __future__ import annotations

from tersely.runs.builder import Transcript
from tersely.runs.formats.base import Row

_OWN_TOOLS = {
    *("open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "str_replace_editor"),
    *("find_file", "search_dir", "search_file", "filemap", "submit", "exit_forfeit"),
}


def recognises(row: Row) -> bool:
    return isinstance(row.get("trajectory"), list) and bool(row.keys() & {"history", "environment", "info"})


def add(row: Row, run: Transcript) -> None:
    """Read a whole run: the messages before the model's first reply, and then its steps."""
    for message in row.get("history") or []:
        if message.get("is_demo") or message["role"] == "system":
            run.context(message["content"])
        elif message["role"] == "user":
            run.user(message["content"])
        else:
            break
    run.parts(_add_step, row["trajectory"])


def _add_step(step: Row, run: Transcript) -> None:
    """Read one reply, with its action and what the agent observed."""
    run.reply()
    run.agent(step.get("thought"))
    action = step["action"].strip()
    if not action:
        return
    name = action.split(maxsplit=1)[0]
    if name in _OWN_TOOLS:
        run.call(None, name, action)
    else:
        run.shell(None, action)
    run.result(None, step["observation"])
