"""Claude Code's tool results. A command hook gets each tool's own record, and replaces one field of it."""

import re
from dataclasses import replace

from tersely.catalog.events import Agent, ToolResult, accept_none
from tersely.catalog.payloads import text_of
from tersely.messages.parts import Call, Json

_SHELLS = ("Bash", "PowerShell")
_TEXT_FIELDS = {"Grep": "content", "WebFetch": "result"}
_NOT_PLAIN_OUTPUT = ("isImage", "interrupted", "backgroundTaskId")  # fields of a shell's record
_KB = 1024
_MB = 1024**2
_PREVIEW_CHARS = 2000
_SAVED_PAST = 20_000  # characters; the host may save a longer search or MCP result, after the hook, and show a preview
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_EXITED = re.compile(r"\[exited with code (?P<code>\d+)\]\s*\Z")


def from_hook(agent: Agent, fields: Json) -> ToolResult | None:
    """The result in a PostToolUse payload, or None if we can't tell what the model will see of it."""
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    response = fields["tool_response"]
    if call.name in _SHELLS:
        return _shell_result(agent, call, response)
    if call.name == "Read":
        return _read_result(agent, call, response)
    text = _text_in(call.name, response)
    if text is None:
        return ToolResult(agent=agent, call=call, text="", fits=accept_none)  # the call may still have written a file
    if len(text) > _SAVED_PAST:
        return None
    return ToolResult(agent=agent, call=call, text=text)


def _text_in(tool: str, response: Json) -> str | None:
    """The text in the record of a search, a fetched page or an MCP tool. None for any other tool."""
    if tool.startswith("mcp__"):
        return text_of(response)
    return response.get(_TEXT_FIELDS[tool]) if tool in _TEXT_FIELDS else None


def _shell_result(agent: Agent, call: Call, response: Json) -> ToolResult:
    """The result of a command, with its whole output if the host has saved that to a file."""
    # Some statuses, such as 1 from grep, count as success and come with an interpretation.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    result = ToolResult(agent=agent, call=call, text=response["stdout"], exit_code=exit_code)
    if path := response.get("persistedOutputPath"):
        result.text = _preview(result.text, path, response.get("persistedOutputSize", 0))
        result = result.load_saved_output(path)
    if any(response.get(field) for field in _NOT_PLAIN_OUTPUT):
        result.fits = accept_none
    return result


def _preview(output: str, path: str, size: int) -> str:
    """What Claude Code shows of an output that it has saved to a file."""
    last_break = output.rfind("\n", _PREVIEW_CHARS // 2, _PREVIEW_CHARS)
    end = last_break if last_break > 0 else _PREVIEW_CHARS
    amount = f"{size / _KB:.1f}KB" if size < _MB else f"{size / _MB:.1f}MB"
    return (
        f"<persisted-output>\nOutput too large ({amount}). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{output[:end]}\n...\n</persisted-output>"
    )


def _read_result(agent: Agent, call: Call, response: Json) -> ToolResult | None:
    """The result of reading a text file, with its lines numbered as the model will see them."""
    if response.get("type") != "text":
        return None
    start = response["file"]["startLine"]
    lines = response["file"]["content"].removesuffix("\n").split("\n")
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, start))
    return ToolResult(agent=agent, call=call, text=text, fits=lambda replacement: _keeps_numbers(replacement, start))


def _keeps_numbers(replacement: str, start: int) -> bool:
    """Whether each line of the file would keep its number, as the host numbers a replacement afresh from `start`."""
    for number, line in enumerate(replacement.split("\n"), start):
        is_of_file = _LINE_NUMBER.match(line)
        if is_of_file and not line.startswith(f"{number}\t"):
            return False
    return True


def response_with(fields: Json, replacement: str) -> object:
    """The tool's record, with `replacement` in the place of its text."""
    tool = fields["tool_name"]
    response = fields["tool_response"]
    if tool in _SHELLS:
        # With the `persisted` keys the host would frame the replacement as its own preview.
        kept = {key: value for key, value in response.items() if not key.startswith("persisted")}
        return kept | {"stdout": replacement}
    if tool == "Read":
        file = response["file"] | {"content": _LINE_NUMBER.sub("", replacement)}
        return response | {"file": file}
    if tool in _TEXT_FIELDS:
        return response | {_TEXT_FIELDS[tool]: replacement}
    return [{"type": "text", "text": replacement}]  # an MCP tool's


def as_background_output(read: ToolResult, command: str) -> ToolResult:
    """Turn a read of the file to which a background command prints into a result of that command."""
    if read.is_error:
        return read
    output = _LINE_NUMBER.sub("", read.text) if read.call.name == "Read" else read.text
    exited = _EXITED.search(output)
    return replace(
        read,
        call=Call(read.call.id, "Bash", {"command": command}),
        text=output,
        exit_code=int(exited["code"]) if exited else None,
    )
