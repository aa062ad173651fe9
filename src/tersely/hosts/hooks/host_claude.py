"""Claude Code. Its hooks can't replace a failure, so our plugin module sends those here as `ShellFailure`."""

from __future__ import annotations

import os

from tersely.hosts.hooks.events import Result, read_common, specific_output, strings, with_notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.hosts.hooks.events import Event, Json, Kind

FOLDER = ".claude"
HOOKS = "settings.json"
POINTERS = True
EVENTS: dict[str, Kind] = {
    "UserPromptSubmit": "prompt",
    "PostToolUse": "tool",
    "PreCompact": "compaction",
    "PostCompact": "compaction",
    "SubagentStop": "end",
    "SessionEnd": "end",
}
_PREVIEW = 2000


def user_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def read(payload: Json) -> Event | None:
    event = read_common(payload, {**EVENTS, "ShellFailure": "tool"})
    if event is None:
        return None
    event.project = payload.get("project") or os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd
    if event.kind != "tool":
        return event
    tool, arguments, response = payload["tool_name"], payload["tool_input"], payload.get("tool_response")
    if "error" in payload:
        event.result = _failure(arguments["command"], payload["error"])
    elif tool == "Bash":
        event.result = _success(arguments["command"], payload["tool_response"])
    elif tool in ("Write", "Edit", "MultiEdit"):
        event.written, event.text = [arguments["file_path"]], strings(arguments)  # the model never sees the response
    elif tool != "Read" or payload["tool_response"].get("type") == "text":
        event.text = strings([arguments, response])
    return event


def _failure(command: str, error: str) -> Result:
    status, _, output = error.partition("\n")
    result = Result(command, output, int(status.removeprefix("Exit code ")))
    result.head = result.status = status + "\n"
    return result


def _success(command: str, response: Json) -> Result:
    # Some statuses, such as 1 from grep, count as success and come with an interpretation.
    result = Result(command, response["stdout"], None if response.get("returnCodeInterpretation") else 0)
    if path := response.get("persistedOutputPath"):
        result.widen(path, _preview(result.output, path, response.get("persistedOutputSize", 0)))
    return result.leave() if any(map(response.get, ("isImage", "interrupted", "backgroundTaskId"))) else result


def _preview(output: str, path: str, size: int) -> str:
    """What Claude Code shows of an output that it has saved to a file."""
    end = output.rfind("\n", _PREVIEW // 2, _PREVIEW)
    amount = f"{size / 1024:.1f}KB" if size < 1024**2 else f"{size / 1024**2:.1f}MB"
    return (
        f"<persisted-output>\nOutput too large ({amount}). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{output[: end if end > 0 else _PREVIEW]}\n...\n</persisted-output>"
    )


def reply(payload: Json, replacement: str | None, notice: str) -> Json:
    if "error" in payload:
        return {"output": with_notice(replacement or payload["error"], notice)}
    if replacement is None:
        return specific_output("PostToolUse", notice)
    # With the `persisted` keys the host would frame the replacement as its own preview.
    kept = {key: value for key, value in payload["tool_response"].items() if not key.startswith("persisted")}
    return specific_output("PostToolUse", notice, updatedToolOutput={**kept, "stdout": replacement})
