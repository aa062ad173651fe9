"""OpenCode. Our plugin forwards its events, and puts back the `output` of a reply."""

from __future__ import annotations

import os

from tersely.hosts.hooks.events import Result, read_common, strings, with_notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.hosts.hooks.events import Event, Json, Kind

FOLDER = ".opencode"
HOOKS = os.path.join("plugins", "tersely.js")
POINTERS = True  # a subagent has a session of its own
EVENTS: dict[str, Kind] = {
    "chat.message": "prompt",
    "tool.execute.after": "tool",
    "session.compacted": "compaction",
    "session.idle": "end",  # OpenCode has no end of session, so each turn is a task
}


def user_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "opencode")


def read(payload: Json) -> Event | None:
    event = read_common(payload, EVENTS)
    if event is None or event.kind != "tool":
        return event
    tool, arguments = payload["tool"], payload["args"]
    if tool == "bash":
        event.result = _result(arguments["command"], payload["output"], payload["metadata"])
        return event
    event.text = strings([arguments, payload.get("output")])
    if tool in ("write", "edit", "multiedit"):
        event.written = [arguments["filePath"]]
    elif tool == "apply_patch":
        from tersely.hosts.hooks.enrolled import patched_files

        event.written = patched_files(strings(arguments))
    return event


def _result(command: str, shown: str, metadata: Json) -> Result:
    result = Result(command, shown, metadata.get("exit"))
    if shown.endswith("</shell_metadata>") and (start := shown.rfind("\n\n<shell_metadata>")) >= 0:
        result.output, result.tail = shown[:start], shown[start:]  # such as the news of a time-out
    if path := metadata.get("outputPath"):
        result.widen(path, result.output)
    return result


def reply(payload: Json, replacement: str | None, notice: str) -> Json:
    return {"output": with_notice(replacement or payload["output"], notice)}
