"""A run a line, as a list of steps or of model calls. Any other agent's records can be converted to this."""

from __future__ import annotations

from tersely.runs.builder import Transcript, text_of
from tersely.runs.formats.base import Row, seconds, tokens
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Whether the row is a task with a list of steps, or has a list of model calls."""
    has_steps = "task" in row and isinstance(row.get("steps"), list)
    return has_steps or isinstance(row.get("calls"), list)


def add(row: Row, run: Transcript) -> None:
    """Read a whole run."""
    run.run.id = str(row.get("id") or run.run.id)
    run.run.host = text_of(row.get("host"))
    run.run.task = text_of(row.get("task"))
    run.model = text_of(row.get("model"))
    run.context(row.get("prefix", run.run.task))
    if "steps" in row:
        run.parts(_add_step, row["steps"])
    else:
        run.parts(_add_call, row["calls"])


def _add_step(step: Row, run: Transcript) -> None:
    """Read a step, which is a model call with one tool call and its result."""
    output = text_of(step["output"])
    if step.get("compacted_before"):
        run.compact()
    run.agent(step.get("thought"))
    tool = step.get("tool") or "shell"
    if tool.strip().lower() in ("shell", "bash"):
        run.shell(None, step["command"])
    else:
        run.call(None, tool, step["command"])
    run.result(None, output, exit_code=step.get("exit_code"))


def _add_call(call: Row, run: Transcript) -> None:
    """Read a model call, with what came before it and the results of its tools."""
    if call.get("compacted"):
        run.compact()
    if call.get("user"):
        run.user(call["user"])
    run.time = seconds(call.get("at"))
    run.reply()
    billed = {name: tokens(call.get("billed"), name) for name in ("fresh", "read", "written", "output")}
    run.used(Usage(**billed))
    run.think(call.get("thinking"))
    run.agent(call.get("text"))
    tools = call.get("tools") or []
    for key, tool in enumerate(tools):
        run.call(key, tool["name"], tool["input"])
    for key, tool in enumerate(tools):
        run.result(key, tool["output"], is_error=tool.get("is_error"))
