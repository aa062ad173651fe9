"""Claude Code: a session's transcript, or what `--output-format stream-json` printed."""

from __future__ import annotations

from tersely.runs.builder import Transcript, text_of
from tersely.runs.formats.base import HOUR, Row, UnknownRow, seconds, tokens
from tersely.runs.records import ModelCall
from tersely.store.events import Usage

_NOT_TYPED = ("<command-", "<local-command-", "<system-reminder>", "<ide_")
_NO_MODEL = "<synthetic>"  # a reply that the host made up, such as an error message
_FIVE_MINUTES = 300.0


def recognises(row: Row) -> bool:
    """Whether the row is a message of Claude Code's, or one of its rows of bookkeeping."""
    if row.get("type") in ("user", "assistant"):
        return isinstance(row.get("message"), dict)
    return "type" in row and bool(row.keys() & {"sessionId", "leafUuid", "snapshot"})


def thread(row: Row) -> str:
    """The subagent that a row belongs to. Empty for the main agent."""
    if row.get("isSidechain"):  # in a transcript
        return str(row.get("agentId", "subagent"))
    return str(row.get("parent_tool_use_id") or "")  # in a stream


def add(row: Row, run: Transcript) -> None:
    """Read one row: part of a reply, of what came before one, or the sign of a compaction."""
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
    """A message's content as blocks, even where it is a plain string."""
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _add_reply(row: Row, run: Transcript) -> None:
    """Read one row of a reply. It has a row for each block; they share its id, and each repeats its usage so far."""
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
    _add_usage(message.get("usage") or {}, call, run)


def _add_usage(usage: Row, call: ModelCall, run: Transcript) -> None:
    """Set the call's usage, and the life of its cache entry where the usage shows that."""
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
    """Read one block of a user's message: a tool's result, the host's own text, or what a person typed."""
    if block["type"] == "tool_result":
        run.result(block["tool_use_id"], block.get("content"), is_error=block.get("is_error"))
        return
    is_from_host = row.get("isMeta") or row.get("isCompactSummary") or text_of(block).startswith(_NOT_TYPED)
    if is_from_host:
        run.context(block)
    else:
        run.user(block)
