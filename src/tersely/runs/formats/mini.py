"""mini-swe-agent: version 1 has commands in code fences, version 2 lists them under `extra.actions`."""

from __future__ import annotations

import re

from tersely.runs.formats.base import Row, as_object
from tersely.runs.records import SHELL, Transcript, text_of


def recognises(row: Row) -> bool:
    named = str(row.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in row and (named or "exit_status" in as_object(row.get("info")))


def add(row: Row, run: Transcript) -> None:
    run.parts(_add_message, row["messages"])


def _add_message(message: Row, run: Transcript) -> None:
    extra, body = message.get("extra") or {}, message.get("content", message.get("output"))
    if extra.get("actions") or message.get("role") == "assistant":
        _add_turn(body, extra, run)
        return
    text, key = text_of(body), message.get("tool_call_id") or message.get("call_id")
    output, code = _observation(text)
    if run.waiting(key) and (output is not None or "raw_output" in extra):
        run.result(key, text if output is None else output, extra.get("returncode", code))
    elif message.get("role") == "user":
        run.user(text)
    else:
        run.context(text)


def _add_turn(body: object, extra: Row, run: Transcript) -> None:
    # The Responses API nests the words one level deeper.
    blocks = body if isinstance(body, list) else [body]
    text = text_of([block.get("content", block) if isinstance(block, dict) else block for block in blocks])
    before, fence, rest = _fenced(text)
    run.agent((before + rest).strip())
    for action in extra.get("actions", [{"command": fence}] if fence else []):
        run.call(action.get("tool_call_id"), SHELL, action["command"])


def _fenced(text: str) -> tuple[str, str, str]:
    if not (opening := re.search(r"```(?:bash|mswea_bash_command)[ \t\r]*\n", text)):
        return text, "", ""
    command, _, rest = text[opening.end() :].partition("\n```")
    return text[: opening.start()], command.strip(), rest


def _observation(text: str) -> tuple[str | None, int | None]:
    """The output that the model read, which is its head and tail where the agent cut it."""
    if "returncode" in (fields := as_object(text)):
        pieces = [fields.get(name) for name in ("output", "output_head", "output_tail")]
        return text_of(pieces), fields["returncode"]
    if not (code := re.search(r"<returncode>(-?\d{1,10})</returncode>", text)):
        return None, None
    if text[code.end() :].lstrip().startswith("<output>"):
        return _between(text, "<output>\n", "</output>"), int(code[1])
    head, tail = (_between(text, f"<output_{end}>\n", f"\n</output_{end}>") for end in ("head", "tail"))
    return text_of([head, tail]) or text[code.end() :], int(code[1])


def _between(text: str, opening: str, closing: str) -> str:
    return text.partition(opening)[2].rpartition(closing)[0]
