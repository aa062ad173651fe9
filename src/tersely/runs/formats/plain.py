"""Plain JSONL: one run per line, as a list of steps or of model calls. Any agent's log can be converted to this."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder, text_of
from tersely.runs.formats.base import Row, parse_time, token_count
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Return whether the row has a task and a list of steps, or a list of model calls."""
    has_steps = "task" in row and isinstance(row.get("steps"), list)
    return has_steps or isinstance(row.get("calls"), list)


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add a whole run, from its `steps` or its `calls`."""
    builder.run.id = str(row.get("id") or builder.run.id)
    builder.run.host = text_of(row.get("host"))
    builder.run.task = text_of(row.get("task"))
    builder.model = text_of(row.get("model"))
    builder.add_input_text(row.get("prefix", builder.run.task))  # `prefix` is the whole first prompt, if it is given
    if "steps" in row:
        builder.add_rows(_add_step, row["steps"])
    else:
        builder.add_rows(_add_call, row["calls"])


def _add_step(step: Row, builder: RunBuilder) -> None:
    """Add a step: one model call with a single tool call, which needs no id, and its result."""
    output = text_of(step["output"])
    if step.get("compacted_before"):
        builder.add_compaction()
    builder.add_model_text(step.get("thought"))
    tool = step.get("tool") or "shell"
    if tool.strip().lower() in ("shell", "bash"):
        builder.add_shell_call(None, step["command"])
    else:
        builder.add_tool_call(None, tool, step["command"])
    builder.add_tool_result(None, output, exit_code=step.get("exit_code"))


def _add_call(row: Row, builder: RunBuilder) -> None:
    """Add a model call, with the input that came before it and the results of its tool calls."""
    if row.get("compacted"):
        builder.add_compaction()
    if row.get("user"):
        builder.add_user_text(row["user"])
    builder.time = parse_time(row.get("at"))
    call = builder.start_call()
    counts = {name: token_count(row.get("billed"), name) for name in ("fresh", "read", "written", "output")}
    call.set_usage(Usage(**counts))
    builder.add_thinking(row.get("thinking"))
    builder.add_model_text(row.get("text"))
    tools = row.get("tools") or []
    # Add every call before any result, because a result ends the model's reply.
    for index, tool in enumerate(tools):
        builder.add_tool_call(index, tool["name"], tool["input"])
    for index, tool in enumerate(tools):
        builder.add_tool_result(index, tool["output"], is_error=tool.get("is_error"))
