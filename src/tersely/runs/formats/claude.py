"""Claude Code: a session's transcript, or what `--output-format stream-json` printed."""

from __future__ import annotations

from tersely.runs.formats.base import Row, UnknownRow, add_result, tool_call
from tersely.runs.records import Transcript, text_of

_BOOKKEEPING = {
    *("system", "summary", "progress", "result", "attachment", "file-history-snapshot", "queue-operation"),
    *("last-prompt", "custom-title", "ai-title", "agent-name", "permission-mode", "mode", "pr-link", "tag"),
    *("stream_event", "rate_limit_event", "tools-used", "cost-state", "atis-latch"),
    *("api-request", "api-request-route", "api-request-shape", "api-request-blob"),
}
_NOT_TYPED = ("<command-", "<local-command-", "<system-reminder>", "<ide_")


def recognises(row: Row) -> bool:
    if row.get("type") in ("user", "assistant"):
        return isinstance(row.get("message"), dict)
    return "type" in row and bool(row.keys() & {"sessionId", "leafUuid", "snapshot"})


def thread(row: Row) -> str:
    return str(row.get("agentId", "subagent") if row.get("isSidechain") else row.get("parent_tool_use_id") or "")


def add(row: Row, run: Transcript) -> None:
    if row["type"] in ("user", "assistant"):
        content = row["message"]["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            _add_block(block, row, run)
    elif row.get("subtype") == "compact_boundary":
        run.compact()
    elif row["type"] not in _BOOKKEEPING:
        raise UnknownRow


def _add_block(block: Row, row: Row, run: Transcript) -> None:
    if block["type"] == "tool_use":
        run.call(block["id"], *tool_call(block["name"], block["input"]))
    elif block["type"] == "tool_result" and block.get("is_error"):
        add_result(run, block["tool_use_id"], block.get("content"))
    elif block["type"] == "tool_result":
        run.result(block["tool_use_id"], block.get("content"), 0)
    elif row["type"] == "assistant":
        run.agent(block)
    elif row.get("isMeta") or text_of(block).startswith(_NOT_TYPED):
        run.context(block)
    else:
        run.user(block)
