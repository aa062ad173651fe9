"""Claude Code: a session's transcript, or what `--output-format stream-json` printed."""

from __future__ import annotations

from tersely.runs.builder import RunBuilder, text_of
from tersely.runs.formats.base import HOUR, Row, UnknownRow, parse_time, token_count
from tersely.runs.records import ModelCall
from tersely.store.events import Usage

# Text in a user message that starts with one of these was inserted by Claude Code, not typed.
_HOST_TAGS = ("<command-", "<local-command-", "<system-reminder>", "<ide_")
_SYNTHETIC_MODEL = "<synthetic>"  # the model name on a reply that Claude Code wrote itself, such as an error message
_FIVE_MINUTES = 300.0


def recognises(row: Row) -> bool:
    """Return whether the row is one of Claude Code's messages or bookkeeping rows."""
    if row.get("type") in ("user", "assistant"):
        return isinstance(row.get("message"), dict)
    has_bookkeeping_key = any(key in row for key in ("sessionId", "leafUuid", "snapshot"))
    return "type" in row and has_bookkeeping_key


def subagent_of(row: Row) -> str:
    """Return the id of the subagent that a row belongs to, or "" for the main agent."""
    if row.get("isSidechain"):  # how a saved transcript marks a subagent
        return str(row.get("agentId", "subagent"))
    return str(row.get("parent_tool_use_id") or "")  # how stream-json output marks one


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add one row to the run: a part of a model reply, a user message, or a compaction."""
    builder.run.project = builder.run.project or text_of(row.get("cwd"))
    if row["type"] == "assistant":
        _add_reply(row, builder)
    elif row["type"] == "user":
        for block in _content_blocks(row["message"]):
            _add_user_block(block, row, builder)
    elif row.get("subtype") == "compact_boundary":
        builder.add_compaction()
    elif "message" in row and "parentUuid" in row:
        # Other unknown rows are bookkeeping and can be ignored, but this one looks like part of the conversation.
        raise UnknownRow


def _content_blocks(message: Row) -> list[Row]:
    """Return a message's content as a list of blocks. A plain string becomes one text block."""
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _add_reply(row: Row, builder: RunBuilder) -> None:
    """Add one row of a model reply. A reply may span several rows, which share a message id."""
    message = row["message"]
    if message.get("model") == _SYNTHETIC_MODEL:
        return
    builder.time = parse_time(row.get("timestamp"))
    builder.model = text_of(message.get("model"))
    if message.get("id"):  # noqa: SIM108
        call = builder.start_call(message["id"])  # continues the latest call if that has the same id
    else:
        call = builder.continue_or_start_call()
    for block in _content_blocks(message):
        if block["type"] == "tool_use":
            builder.add_tool_call(block["id"], block["name"], block["input"])
        elif block["type"] == "thinking":
            builder.add_thinking(block)
        else:
            builder.add_model_text(block)
    _set_usage_and_ttl(call, message.get("usage") or {})  # each row has the reply's usage so far, so the last one wins


def _set_usage_and_ttl(call: ModelCall, counts: Row) -> None:
    """Set a call's token usage from Anthropic's counts, and its cache lifetime if they show which cache it wrote to."""
    usage = Usage(
        fresh=token_count(counts, "input_tokens"),
        read=token_count(counts, "cache_read_input_tokens"),
        written=token_count(counts, "cache_creation_input_tokens"),
        output=token_count(counts, "output_tokens"),
    )
    call.set_usage(usage)
    cache_writes = counts.get("cache_creation")
    if token_count(cache_writes, "ephemeral_1h_input_tokens"):
        call.cache_ttl = HOUR
    elif token_count(cache_writes, "ephemeral_5m_input_tokens"):
        call.cache_ttl = _FIVE_MINUTES


def _add_user_block(block: Row, row: Row, builder: RunBuilder) -> None:
    """Add one block of a user message: a tool result, text that Claude Code inserted, or text that the user typed."""
    if block["type"] == "tool_result":
        builder.add_tool_result(block["tool_use_id"], block.get("content"), is_error=block.get("is_error"))
        return
    is_from_host = row.get("isMeta") or row.get("isCompactSummary") or text_of(block).startswith(_HOST_TAGS)
    if is_from_host:
        builder.add_input_text(block)
    else:
        builder.add_user_text(block)
