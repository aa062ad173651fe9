"""Gemini CLI: a chat file. It is a header and a row for each message, or in older versions one document."""

from __future__ import annotations

import json

from tersely.runs.builder import Transcript, text_of
from tersely.runs.formats.base import Row, seconds, tokens, usage_of_total


def recognises(row: Row) -> bool:
    return "sessionId" in row and "projectHash" in row


def add(row: Row, run: Transcript) -> None:
    """Read one message, or all those of an older version's document."""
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
    """Read a reply. It is written again, whole, each time that it changes, so a later row replaces an earlier."""
    run.time = seconds(row.get("timestamp"))
    run.model = text_of(row.get("model"))
    repeats_an_old_reply = any(call.id == row["id"] for call in run.run.calls[:-1])
    if repeats_an_old_reply:
        return
    call = run.reply(row["id"])
    call.thinking.clear()
    call.text.clear()
    call.steps.clear()
    run.think([thought.get("description") for thought in row.get("thoughts") or []])
    run.agent(row.get("content"))
    counts = row.get("tokens")
    output = tokens(counts, "output") + tokens(counts, "thoughts")
    run.used(usage_of_total(total=tokens(counts, "input"), read=tokens(counts, "cached"), written=0, output=output))
    _add_tools(row.get("toolCalls") or [], run)


def _add_tools(tools: list[Row], run: Transcript) -> None:
    """Read the tool calls that have finished. All come before the first result, since that ends the reply."""
    finished = [tool for tool in tools if tool.get("result")]
    for tool in finished:
        run.call(tool["id"], tool["name"], tool["args"])
    for tool in finished:
        run.result(tool["id"], [_text(part) for part in tool["result"]], is_error=tool.get("status") == "error")


def _text(part: Row) -> str:
    """The text in one part of a tool's result. A response with no plain output or error is given as JSON."""
    if "functionResponse" not in part:
        return text_of(part)
    response = part["functionResponse"]["response"]
    text = response.get("output", response.get("error"))
    return text if isinstance(text, str) else json.dumps(response, ensure_ascii=False)
