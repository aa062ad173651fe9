"""Gemini CLI. A hook replaces a result by having the host read a file in its place, which it calls a tail call."""

from __future__ import annotations

import os
import re

from tersely.hosts.hooks.events import Result, read_common, read_text, specific_output, strings, with_notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.hosts.hooks.events import Event, Json, Kind

FOLDER = ".gemini"
HOOKS = "settings.json"
POINTERS = False
EVENTS: dict[str, Kind] = {"BeforeAgent": "prompt", "AfterTool": "tool", "SessionEnd": "end"}

_CLOSE = "</untrusted_context>"
_TRAILERS = ("Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ")  # last first
_CUT = 40_000
_READ_LINES, _READ_WIDTH, _READ_BYTES = 2000, 2000, 65_536  # past these, read_file cuts
_OURS = "tersely-"


def user_folder() -> str:
    return os.path.join(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), FOLDER)


def read(payload: Json) -> Event | None:
    event = read_common(payload, EVENTS)
    if event is None or event.kind != "tool":
        return event
    tool, arguments, response = payload["tool_name"], payload["tool_input"], payload["tool_response"]
    if payload.get("original_request_name"):  # a tail call has ended
        folder, name = os.path.split(arguments.get("file_path", ""))
        if folder == _temp_folder(payload) and name.startswith(_OURS):
            os.unlink(arguments["file_path"])
        return None
    if tool == "run_shell_command" and not response.get("error"):
        event.result = _result(payload)
    elif tool in ("write_file", "replace") and not response.get("error"):
        event.written = [arguments["file_path"]]
    if event.result is None:
        event.text = strings([arguments, response.get("llmContent")])
    return event


def _result(payload: Json) -> Result | None:
    framed = payload["tool_response"]["llmContent"]
    opening, found, body = framed.partition(">\nOutput: ")
    if not found or "\n" in opening or not body.endswith("\n" + _CLOSE):
        return None  # cancelled, or moved to the background
    result = Result(payload["tool_input"]["command"], body.removesuffix("\n" + _CLOSE), 0)
    for label in _TRAILERS:
        rest, newline, last = result.output.rpartition("\n")
        if newline and last.startswith(label):
            result.output = rest
            if label in _TRAILERS[2:]:
                number = last.removeprefix(label)
                result.exit_code = int(number) if label == "Exit Code: " and number.isdecimal() else None
    result.head, result.tail = opening + found, body[len(result.output) :]
    result.status = f"\nExit Code: {result.exit_code}"
    if result.trivial:
        return result
    if not _temp_folder(payload) or _in_subagent(payload) or obstacle(payload["cwd"]):
        result.leave()
    else:
        result.fits = _readable
    if len(framed) > (cut := _threshold(payload["cwd"])) > 0:
        first, last = framed[len(result.head) : cut // 5], framed[cut // 5 - cut : -len(result.tail)]
        result.baseline = f"{first}\n\n... [{len(framed) - cut:,} characters omitted] ...\n\n{last}"
    return result


def _readable(text: str) -> bool:
    lines = text.split("\n")
    return (
        len(lines) <= _READ_LINES
        and all(len(line.encode("utf-16-le", "replace")) <= 2 * _READ_WIDTH for line in lines)  # as JavaScript counts
        and len(text.encode(errors="replace")) <= _READ_BYTES
        and text.count(_CLOSE) == 1
    )


def _settings(project: str) -> str:
    return "".join(read_text(os.path.join(folder, HOOKS)) for folder in (user_folder(), os.path.join(project, FOLDER)))


def _threshold(project: str) -> int:
    found = re.findall(r'(?m)^[^/\n]*"truncateToolOutputThreshold"\s*:\s*(-?\d+)', _settings(project))
    return int(found[-1]) if found else _CUT


def obstacle(project: str) -> str:
    """Why the tail call might fail here. Its error would take the result's place, so we don't try it."""
    if os.path.join(os.path.realpath(user_folder()), "").startswith(os.path.join(os.path.realpath(project), "")):
        return "the project holds Gemini's own folder, so its ignore files may hide a replacement"
    lists = re.findall(r'"(core|exclude|confirmationRequired)"\s*:\s*\[([^\]]*)', _settings(project))
    if any(bool(re.search(r'"(read_file|ReadFile\w*)"', names)) != (key == "core") for key, names in lists):
        return "the settings restrict the read_file tool, which delivers a replacement"
    for folder in user_folder(), os.path.join(project, FOLDER):
        for path in _files(os.path.join(folder, "policies")):
            for rule in read_text(path).split("[[rule]]"):
                if re.search(r"""["'](read_file|\*)["']""", rule) and re.search(r"""["'](deny|ask_user)["']""", rule):
                    return f"{path} restricts the read_file tool, which delivers a replacement"
    return ""


def _files(folder: str) -> list[str]:
    return [entry.path for entry in os.scandir(folder)] if os.path.isdir(folder) else []


def _in_subagent(payload: Json) -> bool:
    """A subagent may lack read_file. Its events look like its parent's, but its transcript is the newer one."""
    main = payload["transcript_path"]
    others = _files(os.path.join(os.path.dirname(main), payload["session_id"]))
    return any(os.path.getmtime(other) >= os.path.getmtime(main) for other in others)


def _temp_folder(payload: Json) -> str:
    """The one folder outside the project that read_file may read."""
    chats = os.path.dirname(payload.get("transcript_path") or "")
    return os.path.dirname(chats) if os.path.basename(chats) == "chats" else ""


def reply(payload: Json, replacement: str | None, notice: str) -> Json:
    if replacement is None:
        return specific_output("AfterTool", notice)
    path = os.path.join(_temp_folder(payload), f"{_OURS}{os.urandom(8).hex()}.txt")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        # The host drops the byte order mark, and never takes a file that has one for binary.
        file.write(with_notice(replacement, notice).encode("utf-8-sig", "replace"))
    return specific_output("AfterTool", "", tailToolCallRequest={"name": "read_file", "args": {"file_path": path}})
