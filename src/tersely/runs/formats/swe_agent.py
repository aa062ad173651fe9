"""SWE-agent: a `.traj` file. Its own tools are typed like shell commands, so they are told apart by name."""

from __future__ import annotations

from itertools import takewhile

from tersely.runs.formats.base import Row
from tersely.runs.records import SHELL, Transcript

_OWN_TOOLS = {
    *("open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "str_replace_editor"),
    *("find_file", "search_dir", "search_file", "filemap", "submit", "exit_forfeit"),
}


def recognises(row: Row) -> bool:
    return isinstance(row.get("trajectory"), list) and bool(row.keys() & {"history", "environment", "info"})


def add(row: Row, run: Transcript) -> None:
    for message in takewhile(lambda m: m.get("is_demo") or m["role"] != "assistant", row.get("history") or []):
        typed = message["role"] == "user" and not message.get("is_demo")
        (run.user if typed else run.context)(message["content"])
    run.parts(_add_step, row["trajectory"])


def _add_step(step: Row, run: Transcript) -> None:
    run.agent(step.get("thought"))
    if action := step["action"].strip():
        name = action.split(maxsplit=1)[0]
        run.step(name if name in _OWN_TOOLS else SHELL, action, step["observation"])
