"""pi: a session file."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder, text_of
from tersely.runs.formats.base import HOUR, Row, UnknownRow, parse_time, token_count
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Return whether the row is a pi session header or message."""
    if row.get("type") == "session":
        return "id" in row
    return row.get("type") == "message" and isinstance(row.get("message"), dict)


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add one row to the run: a message, the session header, a compaction, or text from an extension."""
    if row["type"] == "message":
        builder.time = parse_time(row.get("timestamp"))
        _add_message(row["message"], builder)
    elif row["type"] == "session":
        builder.run.project = text_of(row.get("cwd"))
    elif row["type"] in ("compaction", "branch_summary"):
        builder.add_compaction(row.get("summary"))
    elif row["type"] == "custom_message":
        builder.add_input_text(row.get("content"))
    elif "message" in row:  # an unknown row matters only if it holds a message for the model
        raise UnknownRow


def _add_message(message: Row, builder: RunBuilder) -> None:
    """Add a message according to its role."""
    if message["role"] == "user":
        builder.add_user_text(message["content"])
    elif message["role"] == "assistant":
        _add_reply(message, builder)
    elif message["role"] == "toolResult":
        builder.add_tool_result(message["toolCallId"], message["content"], is_error=message.get("isError"))
    else:  # such as a command that the user ran
        builder.add_input_text([message.get(field) for field in ("content", "command", "output")])


def _add_reply(message: Row, builder: RunBuilder) -> None:
    """Add a model reply with its usage, text, thinking and tool calls."""
    counts = message.get("usage")
    usage = Usage(
        fresh=token_count(counts, "input"),
        read=token_count(counts, "cacheRead"),
        written=token_count(counts, "cacheWrite"),
        output=token_count(counts, "output"),
    )
    was_aborted_unbilled = not message["content"] and not usage.input
    if was_aborted_unbilled:
        return
    builder.model = text_of(message.get("model"))
    call = builder.start_call(message.get("responseId") or message.get("timestamp"))
    call.set_usage(usage)
    if token_count(counts, "cacheWrite1h"):
        call.cache_ttl = HOUR
    for block in message["content"]:
        if block["type"] == "toolCall":
            builder.add_tool_call(block["id"], block["name"], block["arguments"])
        elif block["type"] == "thinking":
            builder.add_thinking(block)
        else:
            builder.add_model_text(block)
