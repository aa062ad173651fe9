"""pi: a session file."""

from __future__ import annotations

from tersely.runs.formats.base import HOUR, Row, UnknownRow, seconds, tokens
from tersely.runs.transcript import Transcript, text_of
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    kind = row.get("type")
    return (kind == "session" and "id" in row) or (kind == "message" and isinstance(row.get("message"), dict))


def add(row: Row, run: Transcript) -> None:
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
    if message["role"] == "user":
        run.user(message["content"])
    elif message["role"] == "assistant":
        _add_reply(message, run)
    elif message["role"] == "toolResult":
        run.result(message["toolCallId"], message["content"], is_error=message.get("isError"))
    else:  # such as a command that the user ran
        run.context([message.get(field) for field in ("content", "command", "output")])


def _add_reply(message: Row, run: Transcript) -> None:
    counts = message.get("usage")
    usage = Usage(*(tokens(counts, name) for name in ("input", "cacheRead", "cacheWrite", "output")))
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
