"""Gemini CLI: a chat file. It is a header and a row for each message, or in older versions one document."""

from __future__ import annotations

import json

from tersely.messages.usage import usage_from_total
from tersely.runs.builder import RunBuilder, text_of
from tersely.runs.formats.base import Row, parse_time, token_count
from tersely.store.events import Usage


def recognises(row: Row) -> bool:
    """Return whether the row is the header of a Gemini CLI chat."""
    return "sessionId" in row and "projectHash" in row


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add one message to the run. Older versions save the whole chat as one row, with a list of messages."""
    if "messages" in row:
        builder.add_rows(add_row, row["messages"])
    elif row.get("type") == "gemini":
        _add_reply(row, builder)
    elif row.get("type") == "user":
        text = text_of(row["content"])  # empty for a tool result, which is read from the reply that called it
        if text.startswith("<session_context>"):
            builder.add_input_text(text)
        elif text:
            builder.add_user_text(text)


def _add_reply(row: Row, builder: RunBuilder) -> None:
    """Add a model reply. Gemini CLI logs the whole reply again, under the same id, each time that it changes."""
    builder.time = parse_time(row.get("timestamp"))
    builder.model = text_of(row.get("model"))
    finished_calls = builder.run.calls[:-1]
    if any(call.id == row["id"] for call in finished_calls):
        return
    call = builder.start_call(row["id"])
    # If this is a new version of the latest reply, discard what the previous version added.
    call.thinking.clear()
    call.text.clear()
    call.steps.clear()
    thoughts = row.get("thoughts") or []
    builder.add_thinking([thought.get("description") for thought in thoughts])
    builder.add_model_text(row.get("content"))
    call.set_usage(_usage(row.get("tokens")))
    _add_tools(row.get("toolCalls") or [], builder)


def _usage(counts: object) -> Usage:
    """Convert Gemini's token counts to a `Usage`. Thinking is billed as output."""
    return usage_from_total(
        total_input=token_count(counts, "input"),
        read=token_count(counts, "cached"),
        written=0,
        output=token_count(counts, "output") + token_count(counts, "thoughts"),
    )


def _add_tools(tool_calls: list[Row], builder: RunBuilder) -> None:
    """Add the tool calls that have finished, with their results."""
    finished_calls = [call for call in tool_calls if call.get("result")]
    # Add every call before any result, because a result ends the model's reply.
    for call in finished_calls:
        builder.add_tool_call(call["id"], call["name"], call["args"])
    for call in finished_calls:
        texts = [_result_text(part) for part in call["result"]]
        builder.add_tool_result(call["id"], texts, is_error=call.get("status") == "error")


def _result_text(part: Row) -> str:
    """Return the text of one part of a tool result. A response with no output or error string is dumped as JSON."""
    if "functionResponse" not in part:
        return text_of(part)
    response = part["functionResponse"]["response"]
    text = response.get("output", response.get("error"))
    return text if isinstance(text, str) else json.dumps(response, ensure_ascii=False)
