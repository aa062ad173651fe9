"""Codex: a rollout file. Its `response_item` rows hold what the model saw."""

from __future__ import annotations

import json

from tersely.runs.formats.base import Row, UnknownRow, add_result, command_line, tool_call
from tersely.runs.records import SHELL, Transcript, text_of

_ROWS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted", "world_state", "token_usage_record")
_SERVER_SIDE = (
    *("web_search_call", "tool_search_call", "tool_search_output", "image_generation_call"),
    *("ghost_snapshot", "compaction", "additional_tools"),
)
_NOT_TYPED = ("<environment_context>", "<user_instructions>", "<permissions", "# AGENTS.md instructions")
_SCRIPT = "exec"  # code mode's tool


def recognises(row: Row) -> bool:
    return row.get("type") in _ROWS and isinstance(row.get("payload"), dict)


def add(row: Row, run: Transcript) -> None:
    if row["type"] not in _ROWS:
        raise UnknownRow
    payload = row["payload"]
    if row["type"] == "response_item":
        _add_item(payload, run)
    elif row["type"] == "session_meta":
        run.context(payload.get("base_instructions") or payload.get("instructions"))
    elif row["type"] == "compacted":
        run.compact(payload.get("message"))
    elif payload.get("type") == "user_message":
        run.task = run.task or text_of(payload["message"])
    elif payload.get("type") == "item_completed" and "aggregated_output" in payload["item"]:
        run.nested.append(payload["item"])


def _add_item(item: Row, run: Transcript) -> None:
    kind = item["type"]
    if kind == "message":
        text = text_of(item["content"])
        if item["role"] == "assistant":
            run.agent(text)
        elif item["role"] == "user" and not text.startswith(_NOT_TYPED):
            run.user(text)
        else:
            run.context(text)
    elif kind == "reasoning":
        run.agent(item.get("summary"))
    elif kind in ("function_call", "custom_tool_call"):
        run.call(item["call_id"], *tool_call(item["name"], item.get("arguments", item.get("input", ""))))
    elif kind == "local_shell_call":
        run.call(item["call_id"], SHELL, command_line(item["action"]["command"]))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        if run.waiting(item["call_id"]) == _SCRIPT:
            _add_script_result(item["call_id"], text_of(item["output"]), run)
        else:
            run.nested.clear()
            add_result(run, item["call_id"], item["output"])
    elif kind not in _SERVER_SIDE:
        raise UnknownRow


def _add_script_result(key: str, printed: str, run: Transcript) -> None:
    """A script may call the shell many times. A call is a shell step if the script printed its output whole."""
    shown = []
    while run.nested:
        call = run.nested.pop(0)
        output = text_of(call["aggregated_output"])
        for spelling in output, json.dumps(output, ensure_ascii=False)[1:-1]:
            if output and spelling in printed:
                printed = printed.replace(spelling, "", 1)
                shown.append((command_line(call["command"]), output, call.get("exit_code")))
                break
    run.result(key, printed)
    for step in shown:
        run.step(SHELL, *step)
