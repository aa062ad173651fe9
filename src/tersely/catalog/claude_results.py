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
# After the hook, the host may save a longer search or MCP result to a file and show only a preview.
_MAX_INLINE_CHARS = 20_000
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_EXITED = re.compile(r"\[exited with code (?P<code>\d+)\]\s*\Z")


def from_hook(agent: Agent, fields: Json) -> ToolResult | None:
    """Parse the tool result in a PostToolUse payload.

    Return None if it is not known what the model will see of the result.
    """
    call = Call(fields["tool_use_id"], fields["tool_name"], fields["tool_input"])
    response = fields["tool_response"]
    if call.name in _SHELLS:
        return _shell_result(agent, call, response)
    if call.name == "Read":
        return _read_result(agent, call, response)
    text = _text_in(call.name, response)
    if text is None:
        # There is nothing to compress, but the call may have edited a file that tersely tracks.
        return ToolResult(agent=agent, call=call, text="", fits=accept_none)
    if len(text) > _MAX_INLINE_CHARS:
        return None
    return ToolResult(agent=agent, call=call, text=text)


def _text_in(tool: str, response: Json) -> str | None:
    """Return the text in the response of a search, a web fetch or an MCP tool, or None for any other tool."""
    if tool.startswith("mcp__"):
        return text_of(response)
    return response.get(_TEXT_FIELDS[tool]) if tool in _TEXT_FIELDS else None


def _shell_result(agent: Agent, call: Call, response: Json) -> ToolResult:
    """Return the result of a command, with its whole output if the host has saved that to a file."""
    # Some statuses, such as 1 from grep, count as success and come with an interpretation.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    result = ToolResult(agent=agent, call=call, text=response["stdout"], exit_code=exit_code)

    saved_path = response.get("persistedOutputPath")
    if saved_path:  # the output was too long, so the host would show the model only a preview
        preview = _preview(response["stdout"], saved_path, response.get("persistedOutputSize", 0))
        result.load_saved_output(saved_path, preview=preview)

    is_image_or_unfinished = any(response.get(field) for field in _NOT_PLAIN_OUTPUT)
    if is_image_or_unfinished:
        result.forbid_replacement()
    return result


def _preview(output: str, path: str, size: int) -> str:
    """Rebuild the preview that Claude Code shows for an output of `size` bytes that it saved at `path`."""
    # The preview ends at the last line break in its second half, if there is one.
    last_break = output.rfind("\n", _PREVIEW_CHARS // 2, _PREVIEW_CHARS)
    end = last_break if last_break > 0 else _PREVIEW_CHARS
    amount = f"{size / _KB:.1f}KB" if size < _MB else f"{size / _MB:.1f}MB"
    return (
        f"<persisted-output>\nOutput too large ({amount}). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{output[:end]}\n...\n</persisted-output>"
    )


def _read_result(agent: Agent, call: Call, response: Json) -> ToolResult | None:
    """Return the result of reading a text file, with its lines numbered as the model will see them."""
    if response.get("type") != "text":
        return None
    start = response["file"]["startLine"]
    lines = response["file"]["content"].removesuffix("\n").split("\n")
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, start))
    return ToolResult(
        agent=agent, call=call, text=text, fits=lambda replacement: _keeps_line_numbers(replacement, start)
    )


def _keeps_line_numbers(replacement: str, start: int) -> bool:
    """Return whether the numbered lines in a replacement still count up from `start` with no gap.

    Claude Code renumbers a replacement from `start`, so after a gap the model would see wrong line numbers.
    """
    for number, line in enumerate(replacement.split("\n"), start):
        has_line_number = _LINE_NUMBER.match(line)
        if has_line_number and not line.startswith(f"{number}\t"):
            return False
    return True


def response_with(fields: Json, replacement: str) -> object:
    """Return the payload's `tool_response` with its text replaced by `replacement`."""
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
    return [{"type": "text", "text": replacement}]  # the format of an MCP tool's result


def as_background_output(read: ToolResult, command: str) -> ToolResult:
    """Convert a read of a background command's output file into a Bash result of that command."""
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
