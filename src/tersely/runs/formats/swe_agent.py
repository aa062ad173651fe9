"""SWE-agent: a `.traj` file. Its own tools are typed like shell commands, so they are told apart by name."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder
from tersely.runs.formats.base import Row

_BUILT_IN_TOOLS = {
    *("open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "str_replace_editor"),
    *("find_file", "search_dir", "search_file", "filemap", "submit", "exit_forfeit"),
}


def recognises(row: Row) -> bool:
    """Return whether the row is a SWE-agent trajectory."""
    return isinstance(row.get("trajectory"), list) and bool(row.keys() & {"history", "environment", "info"})


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add a whole run: the prompt from `history`, and then the steps from `trajectory`."""
    for message in row.get("history") or []:
        if message.get("is_demo") or message["role"] == "system":
            builder.add_input_text(message["content"])
        elif message["role"] == "user":
            builder.add_user_text(message["content"])
        else:  # the model's first reply; `trajectory` has everything from here on
            break
    builder.add_rows(_add_step, row["trajectory"])


def _add_step(step: Row, builder: RunBuilder) -> None:
    """Add one model reply, with its action and the result. There is one action at a time, so it needs no id."""
    builder.start_call()
    builder.add_model_text(step.get("thought"))
    action = step["action"].strip()
    if not action:
        return
    first_word = action.split(maxsplit=1)[0]
    if first_word in _BUILT_IN_TOOLS:
        builder.add_tool_call(None, first_word, action)
    else:
        builder.add_shell_call(None, action)
    builder.add_tool_result(None, step["observation"])
