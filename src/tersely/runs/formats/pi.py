"""pi: a session file."""

from __future__ import annotations

from tersely.runs.builder import Transcript, text_of
from tersely.runs.formats.base import HOUR, Row, UnknownRow, seconds, tokens
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Whether the row is the header of a session, or a message."""
    if row.get("type") == "session":
        return "id" in row
    return row.get("type") == "message" and isinstance(row.get("message"), dict)


def add(row: Row, run: Transcript) -> None:
    """Read one row: a message, the session's header, a summary, or an extension's text."""
    if row["type"] == "message":
        run.time = seconds(row.get("timestamp"))
        _add_message(row["message"], run)
    elif row["type"] == "session":
        run.run.project = text_of(row.get("cwd"))
    elif row["type"] in ("compaction", "branch_summary"):
        run.compact(row.get("summary"))
    elif row["type"] == "custom_message":
        run.context(row.get("content"))
    elif "message" in row:  # other kinds of row don't reach the model
        raise UnknownRow


def _add_message(message: Row, run: Transcript) -> None:
    """Read a message by its role."""
    if message["role"] == "user":
        run.user(message["content"])
    elif message["role"] == "assistant":
        _add_reply(message, run)
    elif message["role"] == "toolResult":
        run.result(message["toolCallId"], message["content"], is_error=message.get("isError"))
    else:  # such as a command that the user ran
        run.context([message.get(field) for field in ("content", "command", "output")])


def _add_reply(message: Row, run: Transcript) -> None:
    """Read a reply: its usage, its words, its thinking and its tool calls."""
    counts = message.get("usage")
    usage = Usage(
        fresh=tokens(counts, "input"),
        read=tokens(counts, "cacheRead"),
        written=tokens(counts, "cacheWrite"),
        output=tokens(counts, "output"),
    )
    if not message["content"] and not usage.input:  # it was aborted before it cost anything
        return
    run.model = text_of(message.get("model"))
    call = run.reply(message.get("responseId") or message.get("timestamp"))
    run.used(usage)
    if tokens(counts, "cacheWrite1h"):
        call.cache_ttl = HOUR
    for block in message["content"]:
        if block["type"] == "toolCall":
            run.call(block["id"], block["name"], block["arguments"])
        elif block["type"] == "thinking":
            run.think(block)
        else:
            run.agent(block)
