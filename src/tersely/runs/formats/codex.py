"""Codex: a rollout file. Its `response_item` rows hold what the model saw."""

from __future__ import annotations

from tersely.messages.usage import usage_from_total
from tersely.runs.builder import RunBuilder, text_of
from tersely.runs.formats.base import Row, UnknownRow, parse_time, token_count

_ROW_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_SERVER_SIDE_ITEMS = (
    *("web_search_call", "tool_search_call", "tool_search_output", "image_generation_call"),
    *("ghost_snapshot", "compaction", "additional_tools"),
)
_HOST_TAGS = ("<environment_context>", "<user_instructions>", "<permissions", "# AGENTS.md instructions", "<skill>")


def recognises(row: Row) -> bool:
    """Return whether the row is from a Codex rollout file."""
    return row.get("type") in _ROW_TYPES and isinstance(row.get("payload"), dict)


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add one row to the run: a conversation item, the session's settings, a compaction or an event."""
    payload = row["payload"]
    builder.time = parse_time(row.get("timestamp"))
    if row["type"] == "response_item":
        _add_item(payload, builder)
    elif row["type"] == "session_meta":
        builder.run.project = builder.run.project or text_of(payload.get("cwd"))
    elif row["type"] == "turn_context":
        builder.model = text_of(payload.get("model"))
    elif row["type"] == "compacted":
        builder.add_compaction(payload.get("message"))
    else:
        _add_event(payload, builder)


def _add_event(event: Row, builder: RunBuilder) -> None:
    """Take the task from the first user message, and usage from each token count. Other events are ignored."""
    if event.get("type") == "user_message":
        builder.run.task = builder.run.task or text_of(event["message"])
    elif event.get("type") == "token_count" and event.get("info"):
        _add_usage(event["info"], builder)


def _add_usage(info: Row, builder: RunBuilder) -> None:
    """Set a model call's token usage from a `token_count` event."""
    session_total = info["total_token_usage"]
    call_counts = info.get("last_token_usage")
    # Codex repeats the event whenever it refreshes its rate limits.
    is_repeat = session_total == builder.last_total_usage
    if is_repeat or not token_count(call_counts, "input_tokens"):
        return
    builder.last_total_usage = session_total

    calls = builder.run.calls
    # The event may come before or after the reply that it counts. If the latest call has usage, it came before.
    if not calls or calls[-1].usage:
        builder.start_call()
    call = calls[-1]
    # Codex logs no id for a call. The running total serves as one, and stays the same when a session is forked.
    call.id = f"{token_count(session_total, 'input_tokens')}+{token_count(session_total, 'output_tokens')}"
    usage = usage_from_total(
        total_input=token_count(call_counts, "input_tokens"),
        read=token_count(call_counts, "cached_input_tokens"),
        written=token_count(call_counts, "cache_write_input_tokens"),
        output=token_count(call_counts, "output_tokens"),
    )
    call.set_usage(usage)


def _add_item(item: Row, builder: RunBuilder) -> None:
    """Add one conversation item. Items that the server handles itself, such as web searches, are ignored."""
    kind = item["type"]
    if kind == "message":
        _add_message(item["role"], text_of(item["content"]), builder)
    elif kind == "reasoning":
        builder.add_thinking(item.get("summary"))
    elif kind in ("function_call", "custom_tool_call"):
        builder.add_tool_call(item["call_id"], _tool_name(item), item.get("arguments", item.get("input")))
    elif kind == "local_shell_call":
        builder.add_tool_call(item["call_id"], "local_shell", item["action"])
    elif kind in ("function_call_output", "custom_tool_call_output"):
        builder.add_tool_result(item["call_id"], item["output"])
    elif kind not in _SERVER_SIDE_ITEMS:
        raise UnknownRow


def _tool_name(call: Row) -> str:
    """Return the name of the called tool. An MCP tool's name gets its server as a prefix, as in mcp__docs__fetch."""
    namespace = text_of(call.get("namespace"))
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{text_of(call['name'])}"
    return text_of(call["name"])


def _add_message(role: str, text: str, builder: RunBuilder) -> None:
    """Add a message as written by the model, typed by the user, or inserted by Codex."""
    is_inserted_by_codex = text.startswith(_HOST_TAGS)
    if role == "assistant":
        builder.add_model_text(text)
    elif role == "user" and not is_inserted_by_codex:
        builder.add_user_text(text)
    else:
        builder.add_input_text(text)
