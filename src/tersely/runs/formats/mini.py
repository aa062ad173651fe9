"""mini-swe-agent: version 1 has commands in code fences, version 2 lists them under `extra.actions`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tersely.runs.formats.base import Row, add_response, seconds
from tersely.runs.transcript import Transcript, as_object, text_of

_OPENING_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")


@dataclass(frozen=True)
class _Observation:
    output: str  # its head and tail, where the agent cut it
    code: int | None


def recognises(row: Row) -> bool:
    named = str(row.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in row and (named or "exit_status" in as_object(row.get("info")))


def add(row: Row, run: Transcript) -> None:
    run.parts(_add_message, row["messages"])


def _add_message(message: Row, run: Transcript) -> None:
    extra = message.get("extra") or {}
    body = message.get("content", message.get("output"))
    if extra.get("actions") or message.get("role") == "assistant":
        run.time = seconds(extra.get("timestamp"))
        add_response(extra.get("response") or message, run)
        _add_reply(body, extra, run)
        return
    text = text_of(body)
    key = message.get("tool_call_id") or message.get("call_id")
    seen = _observation(text)
    if run.waits_for(key) and (seen or "raw_output" in extra):
        seen = seen or _Observation(text, None)
        run.result(key, seen.output, exit_code=extra.get("returncode", seen.code))
    elif message.get("role") == "user":
        run.user(text)
    else:
        run.context(text)


def _add_reply(body: object, extra: Row, run: Transcript) -> None:
    # The Responses API nests the words one level deeper.
    blocks = body if isinstance(body, list) else [body]
    text = text_of([block.get("content", block) if isinstance(block, dict) else block for block in blocks])
    fenced = []
    if opening := _OPENING_FENCE.search(text):
        command, _, rest = text[opening.end() :].partition("\n```")
        fenced.append({"command": command.strip()})
        text = text[: opening.start()] + rest
    run.agent(text.strip())
    for action in extra.get("actions", fenced):
        run.shell(action.get("tool_call_id"), action["command"])


def _observation(text: str) -> _Observation | None:
    """The output that the model read, out of the agent's default templates."""
    fields = as_object(text)
    if "returncode" in fields:
        pieces = [fields.get(name) for name in ("output", "output_head", "output_tail")]
        return _Observation(text_of(pieces), fields["returncode"])
    code = _RETURN_CODE.search(text)
    if not code:
        return None
    rest = text[code.end() :]
    if rest.lstrip().startswith("<output>"):
        return _Observation(_between(rest, "<output>\n", "</output>"), int(code[1]))
    ends = [_between(rest, f"<output_{end}>\n", f"\n</output_{end}>") for end in ("head", "tail")]
    return _Observation(text_of(ends) or rest, int(code[1]))


def _between(text: str, opening: str, closing: str) -> str:
    return text.partition(opening)[2].rpartition(closing)[0]
