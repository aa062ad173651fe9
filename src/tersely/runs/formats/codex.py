"""Codex: a rollout file. Its `response_item` rows hold what the model saw."""

from __future__ import annotations

from tersely.runs.builder import Transcript, text_of
from tersely.runs.formats.base import Row, UnknownRow, seconds, tokens, usage_of_total

_OPENING_ROWS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_SERVER_SIDE = (
    *("web_search_call", "tool_search_call", "tool_search_output", "image_generation_call"),
    *("ghost_snapshot", "compaction", "additional_tools"),
)
_NOT_TYPED = ("<environment_context>", "<user_instructions>", "<permissions", "# AGENTS.md instructions", "<skill>")


def recognises(row: Row) -> bool:
    return row.get("type") in _OPENING_ROWS and isinstance(row.get("payload"), dict)


def add(row: Row, run: Transcript) -> None:
    """Read one row: an item of the conversation, a setting of the session, or an event."""
    payload = row["payload"]
    run.time = seconds(row.get("timestamp"))
    if row["type"] == "response_item":
        _add_item(payload, run)
    elif row["type"] == "session_meta":
        run.run.project = run.run.project or text_of(payload.get("cwd"))
    elif row["type"] == "turn_context":
        run.model = text_of(payload.get("model"))
    elif row["type"] == "compacted":
        run.compact(payload.get("message"))
    else:
        _add_event(payload, run)


def _add_event(event: Row, run: Transcript) -> None:
    """Read the two events that matter: the user's message, for the task, and a count of tokens."""
    if event.get("type") == "user_message":
        run.run.task = run.run.task or text_of(event["message"])
    elif event.get("type") == "token_count" and event.get("info"):
        _add_usage(event["info"], run)


def _add_usage(info: Row, run: Transcript) -> None:
    """Give a count of tokens to the latest call, or to a new one if that has its usage already.

    The count comes before a reply's items or after them, and again whenever the rate limits are refreshed.
    """
    total = info["total_token_usage"]
    last = info.get("last_token_usage")
    is_repeat = total == run.last_total
    if is_repeat or not tokens(last, "input_tokens"):
        return
    run.last_total = total
    calls = run.run.calls
    call = calls[-1] if calls and not calls[-1].usage else run.reply()
    # A fork repeats the rows with new times, but with the same running total.
    call.id = f"{tokens(total, 'input_tokens')}+{tokens(total, 'output_tokens')}"
    run.used(
        usage_of_total(
            total=tokens(last, "input_tokens"),
            read=tokens(last, "cached_input_tokens"),
            written=tokens(last, "cache_write_input_tokens"),
            output=tokens(last, "output_tokens"),
        )
    )


def _add_item(item: Row, run: Transcript) -> None:
    """Read one item of the conversation. Those that the server handles by itself are passed over."""
    kind = item["type"]
    if kind == "message":
        _add_message(item["role"], text_of(item["content"]), run)
    elif kind == "reasoning":
        run.think(item.get("summary"))
    elif kind in ("function_call", "custom_tool_call"):
        run.call(item["call_id"], _tool_name(item), item.get("arguments", item.get("input")))
    elif kind == "local_shell_call":
        run.call(item["call_id"], "local_shell", item["action"])
    elif kind in ("function_call_output", "custom_tool_call_output"):
        run.result(item["call_id"], item["output"])
    elif kind not in _SERVER_SIDE:
        raise UnknownRow


def _tool_name(call: Row) -> str:
    """The name of a call's tool. That of an MCP tool begins with its server's, as in mcp__docs__fetch."""
    namespace = text_of(call.get("namespace"))
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{text_of(call['name'])}"
    return text_of(call["name"])


def _add_message(role: str, text: str, run: Transcript) -> None:
    """Read a message as the model's words, a person's, or the host's."""
    if role == "assistant":
        run.agent(text)
    elif role == "user" and not text.startswith(_NOT_TYPED):
        run.user(text)
    else:
        run.context(text)
