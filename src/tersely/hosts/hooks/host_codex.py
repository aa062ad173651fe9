"""Codex. In code mode a script reads each result, so only a direct tool's result is ever replaced."""

from __future__ import annotations

import json
import os
import time

from tersely.hosts.hooks import host_claude as claude
from tersely.hosts.hooks.events import Result, read_common, specific_output, strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.hosts.hooks.events import Event, Json

FOLDER = ".codex"
HOOKS = "hooks.json"
POINTERS = True
EVENTS = claude.EVENTS
_REPLACEMENT_BYTES = 10_000  # Codex cuts a longer replacement, though it shows four times as much of an original
_TRANSCRIPT_TAIL = 2_000_000
_PAUSES = (0, 0.01, 0.05, 0.2, 0.5)  # the transcript is written beside the hook, not before it


def user_folder() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def read(payload: Json) -> Event | None:
    event = read_common(payload, EVENTS)
    if event is None or event.kind != "tool":
        return event
    if payload["tool_name"] == "apply_patch":
        from tersely.hosts.hooks.enrolled import patched_files

        event.written = patched_files(strings(payload["tool_input"]))
    if payload.get("tool_use_id", "").startswith("exec-"):  # called by a script, in code mode
        return event
    if payload["tool_name"] == "Bash":
        event.result = _result(payload)
    else:
        event.text = strings([payload["tool_input"], payload.get("tool_response")])
    return event


def _result(payload: Json) -> Result:
    result = Result(payload["tool_input"]["command"], payload["tool_response"])
    # A replacement erases the host's header, and only the transcript has the exit status to restore it with.
    item = None if result.trivial else _completed(payload.get("transcript_path") or "", payload["tool_use_id"])
    if item is None or not isinstance(item.get("exit_code"), int):
        return result.leave()
    result.exit_code = item["exit_code"]
    result.status = f"Process exited with code {result.exit_code}\n"
    result.head = f"{result.status}Output:\n"
    if took := item.get("duration"):
        result.head = f"Wall time: {took['secs'] + took['nanos'] / 1e9:.4f} seconds\n{result.head}"
    result.fits = lambda replacement: len(replacement.encode(errors="replace")) <= _REPLACEMENT_BYTES
    return result


def _completed(transcript: str, call: str) -> Json | None:
    if not os.path.isfile(transcript):
        return None
    wanted = json.dumps(call).encode()
    for pause in _PAUSES:
        time.sleep(pause)
        with open(transcript, "rb") as file:
            start = file.seek(max(0, os.path.getsize(transcript) - _TRANSCRIPT_TAIL))
            rows = file.read().split(b"\n")[1 if start else 0 : -1]  # whole rows only
        for row in reversed(rows):
            if wanted in row and b'"item_completed"' in row:
                item: Json = json.loads(row)["payload"].get("item", {})
                if item.get("id") == call:
                    return item
    return None


def reply(payload: Json, replacement: str | None, notice: str) -> Json:
    # After a tool, `continue: false` only sets the tool's result aside for `reason`. The turn goes on.
    replace = {} if replacement is None else {"continue": False, "stopReason": "compressed", "reason": replacement}
    return {**replace, **specific_output("PostToolUse", notice)}
