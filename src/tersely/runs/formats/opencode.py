"""OpenCode 1 and 2: a session from its database, in the shape that `opencode export` prints."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder, as_object, text_of
from tersely.runs.formats.base import Row, token_count
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Return whether the row is an exported OpenCode session."""
    return "messages" in row and "directory" in as_object(row.get("info"))


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add a whole session to the run."""
    builder.run.project = text_of(row["info"]["directory"])
    builder.add_rows(_add_message, row["messages"])


def _add_message(message: Row, builder: RunBuilder) -> None:
    """Add one message: a model reply, the user's text or a compaction.

    OpenCode 1 splits a message into `info` and `parts`. OpenCode 2 has the fields at the top level, with `content`.
    """
    info = message.get("info", message)
    parts = message.get("parts") or message.get("content") or []
    role = info.get("role") or info["type"]
    if role == "assistant":
        _add_reply(info, parts, builder)
    elif role == "user":
        builder.add_user_text([info.get("text"), *parts])
    elif role == "compaction":
        builder.add_compaction(info.get("summary"))


def _add_reply(info: Row, parts: list[Row], builder: RunBuilder) -> None:
    """Add a model reply with its tool results. A reply that is marked as a summary also compacts the history."""
    created_ms = int(info["time"]["created"])
    builder.time = created_ms / 1000
    builder.model = text_of(info.get("modelID") or info["model"]["id"])
    # The time serves as the call's id, because forking a session changes its message ids but not its times.
    call = builder.start_call(created_ms)
    call.set_usage(_usage(as_object(info.get("tokens"))))
    builder.add_thinking([part for part in parts if part["type"] == "reasoning"])
    text_parts = [part for part in parts if part["type"] == "text"]
    builder.add_model_text(text_parts)
    _add_tools([part for part in parts if part["type"] == "tool"], builder)
    if info.get("summary") is True:
        builder.add_compaction(text_parts)


def _usage(counts: Row) -> Usage:
    """Convert OpenCode's token counts to a `Usage`. Reasoning is billed as output."""
    return Usage(
        fresh=token_count(counts, "input"),
        read=token_count(counts.get("cache"), "read"),
        written=token_count(counts.get("cache"), "write"),
        output=token_count(counts, "output") + token_count(counts, "reasoning"),
    )


def _add_tools(parts: list[Row], builder: RunBuilder) -> None:
    """Add a reply's tool calls with their results. The fields have different names in OpenCode 1 and 2."""
    parts_by_id = {part.get("callID") or part["id"]: part for part in parts}
    # Add every call before any result, because a result ends the model's reply.
    for call_id, part in parts_by_id.items():
        tool_name = part.get("tool") or part["name"]
        builder.add_tool_call(call_id, tool_name, part["state"].get("input"))
    for call_id, part in parts_by_id.items():
        _add_result(call_id, part["state"], builder)


def _add_result(call_id: str, state: Row, builder: RunBuilder) -> None:
    """Add a tool call's output or error. A call that is still running adds nothing."""
    if state["status"] == "completed":
        output = state.get("output", state.get("content"))
        exit_code = as_object(state.get("metadata")).get("exit")
        builder.add_tool_result(call_id, output, exit_code=exit_code)
    elif state["status"] == "error":
        error = state["error"]
        message = error.get("message") if isinstance(error, dict) else error
        builder.add_tool_result(call_id, message, is_error=True)
