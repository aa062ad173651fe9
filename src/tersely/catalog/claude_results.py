"""Claude Code's tool results. A command hook gets each tool's own record, and replaces one field of it."""

import re
from dataclasses import replace

from tersely.catalog.events import Agent, ToolResult, never
from tersely.catalog.payloads import text_of
from tersely.messages.parts import Call, Json

_SHELLS = ("Bash", "PowerShell")
_TEXT_FIELDS = {"Grep": "content", "WebFetch": "result"}
_PREVIEW_CHARS = 2000
_SAVED_PAST = 20_000  # characters; the host may save a longer search or MCP result, after the hook, and show a preview
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_EXITED = re.compile(r"\[exited with code (\d+)\]\s*\Z")


def from_hook(agent: Agent, fields: Json) -> ToolResult | None:
    """The result in a PostToolUse payload, or None if we can't tell what the model will see of it."""
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    response = fields["tool_response"]
    if call.name in _SHELLS:
        return _shell(agent, call, response)
    if call.name == "Read":
        return _read(agent, call, response)
    text = _text(call.name, response)
    if text is None:
        return ToolResult(agent=agent, call=call, text="", fits=never)  # the call may still have written a file
    return ToolResult(agent=agent, call=call, text=text) if len(text) <= _SAVED_PAST else None


def _text(tool: str, response: Json) -> str | None:
    if tool.startswith("mcp__"):
        return text_of(response)
    return response.get(_TEXT_FIELDS[tool]) if tool in _TEXT_FIELDS else None


def _shell(agent: Agent, call: Call, response: Json) -> ToolResult:
    # Some statuses, such as 1 from grep, count as success and come with an interpretation.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    result = ToolResult(agent=agent, call=call, text=response["stdout"], exit_code=exit_code)
    if path := response.get("persistedOutputPath"):
        result.text = _preview(result.text, path, response.get("persistedOutputSize", 0))
        result = result.widened(path)
    if any(response.get(special) for special in ("isImage", "interrupted", "backgroundTaskId")):
        result.fits = never
    return result


def _preview(output: str, path: str, size: int) -> str:
    """What Claude Code shows of an output that it has saved to a file."""
    end = output.rfind("\n", _PREVIEW_CHARS // 2, _PREVIEW_CHARS)
    amount = f"{size / 1024:.1f}KB" if size < 1024**2 else f"{size / 1024**2:.1f}MB"
    return (
        f"<persisted-output>\nOutput too large ({amount}). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{output[: end if end > 0 else _PREVIEW_CHARS]}\n...\n</persisted-output>"
    )


def _read(agent: Agent, call: Call, response: Json) -> ToolResult | None:
    if response.get("type") != "text":
        return None
    start = response["file"]["startLine"]
    lines = enumerate(response["file"]["content"].removesuffix("\n").split("\n"), start)
    text = "\n".join(f"{number}\t{line}" for number, line in lines)
    return ToolResult(agent=agent, call=call, text=text, fits=lambda replacement: _keeps_numbers(replacement, start))


def _keeps_numbers(replacement: str, start: int) -> bool:
    """The host numbers a replacement's lines afresh, so no line of the file may come after a marker."""
    lines = enumerate(replacement.split("\n"), start)
    return all(line.startswith(f"{number}\t") for number, line in lines if _LINE_NUMBER.match(line))


def response_with(fields: Json, replacement: str) -> object:
    """The tool's record, with `replacement` in the place of its text."""
    tool = fields["tool_name"]
    response = fields["tool_response"]
    if tool in _SHELLS:
        # With the `persisted` keys the host would frame the replacement as its own preview.
        kept = {key: value for key, value in response.items() if not key.startswith("persisted")}
        return kept | {"stdout": replacement}
    if tool == "Read":
        return response | {"file": response["file"] | {"content": _LINE_NUMBER.sub("", replacement)}}
    if tool in _TEXT_FIELDS:
        return response | {_TEXT_FIELDS[tool]: replacement}
    return [{"type": "text", "text": replacement}]


def as_background_output(read: ToolResult, command: str) -> ToolResult:
    """A read of the file to which a background command prints, as that command's output."""
    if read.is_error:
        return read
    output = _LINE_NUMBER.sub("", read.text) if read.call.name == "Read" else read.text
    exited = _EXITED.search(output)
    return replace(
        read,
        call=Call(read.call.id, "Bash", {"command": command}),
        text=output,
        exit_code=int(exited[1]) if exited else None,
    )
