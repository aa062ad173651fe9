"""mini-swe-agent: version 1 has commands in code fences, version 2 lists them under `extra.actions`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.runs.builder import RunBuilder, as_object, text_of
from tersely.runs.formats.base import Row, parse_time, start_call_from_response

_OPENING_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")


@dataclass(frozen=True)
class _Observation:
    """A command's result, as the model read it."""

    output: str  # only its head and tail, if the agent truncated it
    exit_code: int | None


def recognises(row: Row) -> bool:
    """Return whether the row is a trajectory. Early versions don't name their format, but have an exit status."""
    is_named = str(row.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in row and (is_named or "exit_status" in as_object(row.get("info")))


def add_row(row: Row, builder: RunBuilder) -> None:
    """Add a whole trajectory to the run."""
    builder.add_rows(_add_message, row["messages"])


def _add_message(message: Row, builder: RunBuilder) -> None:
    """Add one message: a reply from the model, or input to it."""
    extra = message.get("extra") or {}
    body = message.get("content", message.get("output"))
    is_model_reply = extra.get("actions") or message.get("role") == "assistant"
    if is_model_reply:
        builder.time = parse_time(extra.get("timestamp"))
        raw_response = extra.get("response") or message  # with the Responses API, the message is the response
        start_call_from_response(raw_response, builder)
        _add_reply(body, extra, builder)
    else:
        _add_input(message, text_of(body), extra, builder)


def _add_input(message: Row, text: str, extra: Row, builder: RunBuilder) -> None:
    """Add a message that was sent to the model: a command's output, the user's text or the agent's instructions."""
    tool_call_id = message.get("tool_call_id") or message.get("call_id")  # version 1 has no ids, and pairs by None
    observation = _parse_observation(text)
    if observation is None and "raw_output" in extra:  # a command's output in a custom template
        observation = _Observation(text, exit_code=None)
    if observation and builder.is_pending(tool_call_id):
        exit_code = extra.get("returncode", observation.exit_code)
        builder.add_tool_result(tool_call_id, observation.output, exit_code=exit_code)
    elif message.get("role") == "user":
        builder.add_user_text(text)
    else:
        builder.add_input_text(text)


def _add_reply(body: object, extra: Row, builder: RunBuilder) -> None:
    """Add the model's text and its commands. Version 2 lists the commands; version 1 has one in a code fence."""
    text = _reply_text(body)
    fenced_actions = []
    if fence := _OPENING_FENCE.search(text):
        before_fence = text[: fence.start()]
        command, _, after_fence = text[fence.end() :].partition("\n```")
        fenced_actions.append({"command": command.strip()})
        text = before_fence + after_fence
    builder.add_model_text(text.strip())
    for action in extra.get("actions", fenced_actions):
        builder.add_shell_call(action.get("tool_call_id"), action["command"])


def _reply_text(body: object) -> str:
    """Return the text of a reply's body, which is a string, a block or a list of blocks."""
    blocks = body if isinstance(body, list) else [body]
    contents = []
    for block in blocks:
        if isinstance(block, dict) and "content" in block:  # the Responses API nests the text one level deeper
            contents.append(block["content"])
        else:
            contents.append(block)
    return text_of(contents)


def _parse_observation(text: str) -> _Observation | None:
    """Parse a command's result from the agent's default JSON or XML template. Return None for any other text."""
    json_fields = as_object(text)
    if "returncode" in json_fields:
        pieces = [json_fields.get(name) for name in ("output", "output_head", "output_tail")]
        return _Observation(text_of(pieces), json_fields["returncode"])
    if return_code_tag := _RETURN_CODE.search(text):
        after_tag = text[return_code_tag.end() :]
        return _Observation(_output_in_xml(after_tag), int(return_code_tag[1]))
    return None


def _output_in_xml(text: str) -> str:
    """Return the command output inside the XML template's tags, or `text` itself if it has no such tags.

    The template has either the whole output, or only its head and tail.
    """
    if text.lstrip().startswith("<output>"):
        return _between(text, "<output>\n", "</output>")
    head = _between(text, "<output_head>\n", "\n</output_head>")
    tail = _between(text, "<output_tail>\n", "\n</output_tail>")
    return text_of([head, tail]) or text


def _between(text: str, opening: str, closing: str) -> str:
    """Return the text between the first `opening` and the last `closing`, or "" if either is missing."""
    _, _, rest = text.partition(opening)
    inside, _, _ = rest.rpartition(closing)
    return inside
