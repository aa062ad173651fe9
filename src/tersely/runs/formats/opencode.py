"""OpenCode 1 and 2: a session from its database, in the shape that `opencode export` prints."""

from __future__ import annotations

from tersely.runs.builder import Transcript, as_object, text_of
from tersely.runs.formats.base import Row, tokens
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    return "messages" in row and "directory" in as_object(row.get("info"))


def add(row: Row, run: Transcript) -> None:
    """Read a whole session."""
    run.run.project = text_of(row["info"]["directory"])
    run.parts(_add_message, row["messages"])


def _add_message(message: Row, run: Transcript) -> None:
    """Read one message. Version 1 has `info` and `parts`; version 2 has those fields side by side, with `content`."""
    info = message.get("info", message)
    parts = message.get("parts") or message.get("content") or []
    role = info.get("role") or info["type"]
    if role == "assistant":
        _add_reply(info, parts, run)
    elif role == "user":
        run.user([info.get("text"), *parts])
    elif role == "compaction":
        run.compact(info.get("summary"))


def _add_reply(info: Row, parts: list[Row], run: Transcript) -> None:
    """Read a reply with its tools' results. One that is marked as a summary replaces the history."""
    created = int(info["time"]["created"])  # in milliseconds
    run.time = created / 1000
    run.model = text_of(info.get("modelID") or info["model"]["id"])
    run.reply(created)  # a fork gives its copies new ids, and keeps their times
    run.used(_usage(as_object(info.get("tokens"))))
    run.think([part for part in parts if part["type"] == "reasoning"])
    words = [part for part in parts if part["type"] == "text"]
    run.agent(words)
    _add_tools([part for part in parts if part["type"] == "tool"], run)
    if info.get("summary") is True:
        run.compact(words)


def _usage(counts: Row) -> Usage:
    return Usage(
        fresh=tokens(counts, "input"),
        read=tokens(counts.get("cache"), "read"),
        written=tokens(counts.get("cache"), "write"),
        output=tokens(counts, "output") + tokens(counts, "reasoning"),
    )


def _add_tools(parts: list[Row], run: Transcript) -> None:
    """Read a reply's tool calls. All come before the first result, since that ends the reply."""
    tools = {part.get("callID") or part["id"]: part for part in parts}
    for key, part in tools.items():
        run.call(key, part.get("tool") or part["name"], part["state"].get("input"))
    for key, part in tools.items():
        _add_result(key, part["state"], run)


def _add_result(key: str, state: Row, run: Transcript) -> None:
    """Read a tool's output or its error. A call that is still running has neither."""
    if state["status"] == "completed":
        code = as_object(state.get("metadata")).get("exit")
        run.result(key, state.get("output", state.get("content")), exit_code=code)
    elif state["status"] == "error":
        error = state["error"]
        run.result(key, error.get("message") if isinstance(error, dict) else error, is_error=True)
