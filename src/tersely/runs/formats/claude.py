"""Claude Code: a session's transcript, or what `--output-format stream-json` printed."""

from __future__ import annotations

from tersely.runs.formats.base import HOUR, Row, UnknownRow, seconds, tokens
from tersely.runs.transcript import Transcript, text_of
from tersely.store.events import Usage

_NOT_TYPED = ("<command-", "<local-command-", "<system-reminder>", "<ide_")
_NO_MODEL = "<synthetic>"  # a reply that the host made up, such as an error message
_FIVE_MINUTES = 300.0


def recognises(row: Row) -> bool:
    if row.get("type") in ("user", "assistant"):
        return isinstance(row.get("message"), dict)
    return "type" in row and bool(row.keys() & {"sessionId", "leafUuid", "snapshot"})


def thread(row: Row) -> str:
    return str(row.get("agentId", "subagent") if row.get("isSidechain") else row.get("parent_tool_use_id") or "")


def add(row: Row, run: Transcript) -> None:
    run.run.project = run.run.project or text_of(row.get("cwd"))
    if row["type"] == "assistant":
        _add_reply(row, run)
    elif row["type"] == "user":
        for block in _blocks(row["message"]):
            _add_input(block, row, run)
    elif row.get("subtype") == "compact_boundary":
        run.compact()
    elif "message" in row and "parentUuid" in row:  # each release adds kinds of row, but only these are conversation
        raise UnknownRow


def _blocks(message: Row) -> list[Row]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _add_reply(row: Row, run: Transcript) -> None:
    """A reply has one row for each block. They share its id, and each repeats its usage so far."""
    message = row["message"]
    if message.get("model") == _NO_MODEL:
        return
    run.time = seconds(row.get("timestamp"))
    run.model = text_of(message.get("model"))
    call = run.reply(message["id"]) if message.get("id") else run.replying()
    for block in _blocks(message):
        if block["type"] == "tool_use":
            run.call(block["id"], block["name"], block["input"])
        elif block["type"] == "thinking":
            run.think(block)
        else:
            run.agent(block)
    usage = message.get("usage") or {}
    run.used(
        Usage(
            fresh=tokens(usage, "input_tokens"),
            read=tokens(usage, "cache_read_input_tokens"),
            written=tokens(usage, "cache_creation_input_tokens"),
            output=tokens(usage, "output_tokens"),
        )
    )
    if tokens(usage.get("cache_creation"), "ephemeral_1h_input_tokens"):
        call.cache_ttl = HOUR
    elif tokens(usage.get("cache_creation"), "ephemeral_5m_input_tokens"):
        call.cache_ttl = _FIVE_MINUTES


def _add_input(block: Row, row: Row, run: Transcript) -> None:
    if block["type"] == "tool_result":
        run.result(block["tool_use_id"], block.get("content"), is_error=block.get("is_error"))
    elif row.get("isMeta") or row.get("isCompactSummary") or text_of(block).startswith(_NOT_TYPED):
        run.context(block)
    else:
        run.user(block)
