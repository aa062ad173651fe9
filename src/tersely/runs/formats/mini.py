"""mini-swe-agent: version 1 has commands in code fences, version 2 lists them under `extra.actions`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.runs.builder import Transcript, as_object, text_of
from tersely.runs.formats.base import Row, add_response, seconds

_OPENING_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")


@dataclass(frozen=True)
class _Observation:
    output: str  # its head and tail, where the agent cut it
    code: int | None


def recognises(row: Row) -> bool:
    """Whether the row is a whole trajectory: one that names its format, or an early one with an exit status."""
    is_named = str(row.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in row and (is_named or "exit_status" in as_object(row.get("info")))


def add(row: Row, run: Transcript) -> None:
    """Read a whole trajectory."""
    run.parts(_add_message, row["messages"])


def _add_message(message: Row, run: Transcript) -> None:
    """Read one message: a reply of the model's, or something that it was told."""
    extra = message.get("extra") or {}
    body = message.get("content", message.get("output"))
    if extra.get("actions") or message.get("role") == "assistant":
        run.time = seconds(extra.get("timestamp"))
        add_response(extra.get("response") or message, run)
        _add_reply(body, extra, run)
    else:
        _add_input(message, text_of(body), extra, run)


def _add_input(message: Row, text: str, extra: Row, run: Transcript) -> None:
    """Read a message to the model: a command's output, a person's words, or the agent's own instructions."""
    key = message.get("tool_call_id") or message.get("call_id")
    observation = _observation(text)
    if observation is None and "raw_output" in extra:  # the user has a template of their own
        observation = _Observation(text, code=None)
    if observation and run.waits_for(key):
        run.result(key, observation.output, exit_code=extra.get("returncode", observation.code))
    elif message.get("role") == "user":
        run.user(text)
    else:
        run.context(text)


def _add_reply(body: object, extra: Row, run: Transcript) -> None:
    """Read the model's words and its commands: those that version 2 lists, or else the one in a code fence."""
    text = _words(body)
    fenced = []
    if opening := _OPENING_FENCE.search(text):
        command, _, after_fence = text[opening.end() :].partition("\n```")
        fenced.append({"command": command.strip()})
        text = text[: opening.start()] + after_fence
    run.agent(text.strip())
    for action in extra.get("actions", fenced):
        run.shell(action.get("tool_call_id"), action["command"])


def _words(body: object) -> str:
    """The text of a reply. The Responses API nests it one level deeper, under each block's `content`."""
    blocks = body if isinstance(body, list) else [body]
    return text_of([block.get("content", block) if isinstance(block, dict) else block for block in blocks])


def _observation(text: str) -> _Observation | None:
    """The output that the model read, out of the agent's default templates. None for any other text."""
    fields = as_object(text)
    if "returncode" in fields:
        pieces = [fields.get(name) for name in ("output", "output_head", "output_tail")]
        return _Observation(text_of(pieces), fields["returncode"])
    tag = _RETURN_CODE.search(text)
    if not tag:
        return None
    code = int(tag[1])
    rest = text[tag.end() :]
    if rest.lstrip().startswith("<output>"):
        return _Observation(_between(rest, "<output>\n", "</output>"), code)
    head = _between(rest, "<output_head>\n", "\n</output_head>")
    tail = _between(rest, "<output_tail>\n", "\n</output_tail>")
    return _Observation(text_of([head, tail]) or rest, code)


def _between(text: str, opening: str, closing: str) -> str:
    """The text between the first `opening` and the last `closing`. Empty if either is missing."""
    _, _, rest = text.partition(opening)
    inside, _, _ = rest.rpartition(closing)
    return inside
