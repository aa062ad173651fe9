"""Gemini CLI: a chat file. It is a header and a row for each message, or in older versions one document."""

from __future__ import annotations

import json

from tersely.runs.formats.base import Row, seconds, tokens, usage_of_total
from tersely.runs.transcript import Transcript, text_of


def recognises(row: Row) -> bool:
    return "sessionId" in row and "projectHash" in row


def add(row: Row, run: Transcript) -> None:
    if "messages" in row:
        run.parts(add, row["messages"])
    elif row.get("type") == "gemini":
        _add_reply(row, run)
    elif row.get("type") == "user":
        text = text_of(row["content"])  # a tool's result has none, and is read from the row of its call
        if text.startswith("<session_context>"):
            run.context(text)
        elif text:
            run.user(text)


def _add_reply(row: Row, run: Transcript) -> None:
    """A reply is written again, whole, each time that it changes."""
    run.time = seconds(row.get("timestamp"))
    run.model = text_of(row.get("model"))
    if any(call.id == row["id"] for call in run.run.calls[:-1]):
        return
    call = run.reply(row["id"])
    for earlier in (call.thinking, call.text, call.steps):
        earlier.clear()
    run.think([thought.get("description") for thought in row.get("thoughts") or []])
    run.agent(row.get("content"))
    counts = row.get("tokens")
    output = tokens(counts, "output") + tokens(counts, "thoughts")
    run.used(usage_of_total(tokens(counts, "input"), tokens(counts, "cached"), 0, output))
    finished = [tool for tool in row.get("toolCalls") or [] if tool.get("result")]
    for tool in finished:
        run.call(tool["id"], tool["name"], tool["args"])
    for tool in finished:
        run.result(tool["id"], [_text(part) for part in tool["result"]], is_error=tool.get("status") == "error")


def _text(part: Row) -> str:
    if "functionResponse" not in part:
        return text_of(part)
    response = part["functionResponse"]["response"]
    text = response.get("output", response.get("error"))
    return text if isinstance(text, str) else json.dumps(response, ensure_ascii=False)
