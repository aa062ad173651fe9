"""pi: a session file."""

from __future__ import annotations

import re

from tersely.runs.formats.base import Row, UnknownRow, tool_call
from tersely.runs.records import SHELL, Transcript, text_of

_BOOKKEEPING = ("session", "session_info", "model_change", "thinking_level_change", "label", "custom")
_FAILED = re.compile(r"(?:\n\n|\A)Command exited with code (-?\d{1,10})\Z")


def recognises(row: Row) -> bool:
    kind = row.get("type")
    return (kind == "session" and "id" in row) or (kind == "message" and isinstance(row.get("message"), dict))


def add(row: Row, run: Transcript) -> None:
    if row["type"] == "message":
        _add_message(row["message"], run)
    elif row["type"] in ("compaction", "branch_summary"):
        run.compact(row.get("summary"))
    elif row["type"] == "custom_message":
        run.context(row.get("content"))
    elif row["type"] not in _BOOKKEEPING:
        raise UnknownRow


def _add_message(message: Row, run: Transcript) -> None:
    if message["role"] == "user":
        run.user(message["content"])
    elif message["role"] == "assistant":
        for block in message["content"]:
            if block["type"] == "toolCall":
                run.call(block["id"], *tool_call(block["name"], block["arguments"]))
            else:
                run.agent(block)
    elif message["role"] == "toolResult":
        key, text = message["toolCallId"], text_of(message["content"])
        if not message.get("isError"):
            run.result(key, text, (message.get("details") or {}).get("exitCode", 0))
        elif run.waiting(key) == SHELL and (failed := _FAILED.search(text)):
            run.result(key, text[: failed.start()], int(failed[1]))
        else:
            run.result(key, text)
    else:  # such as a command that the user ran
        run.context([message.get(field) for field in ("content", "command", "output")])
