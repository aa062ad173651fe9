"""A Python host's history in its own shape, as the messages that `Session.prepare` reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tersely.messages.parts import Call, Json
from tersely.session import Session
from tersely.session.observation import Observation
from tersely.session.prepare import Options


@dataclass(frozen=True)
class Said:
    """A message of the user's or the model's."""

    text: str
    from_model: bool = False
    signature: str = ""  # of its thinking


@dataclass(frozen=True)
class Answered:
    """A tool's result. The id of its call has to be the same at every step."""

    call: Call
    text: str


Turn = Said | Answered


@dataclass(frozen=True)
class Revised:
    texts: Mapping[str, str]  # for the results that are to read otherwise, by the id of their call
    dropped_thinking: frozenset[str]  # signatures


def shell_call(id: object, command: str) -> Call:
    """A call of the shell with this id and command."""
    return Call(str(id), "bash", {"command": command})


def revise(session: Session, turns: Iterable[Turn], options: Options) -> Revised:
    """Return the new result texts and the thinking to drop for a host's history.

    No call is removed and no cache breakpoint is added, since the host's history has its own format.
    """
    prepared = session.revise(_messages(turns), replace(options, fold=False, breakpoints=0))
    texts = {change.call_id: change.text for change in prepared.changes}
    return Revised(texts, frozenset(prepared.dropped_thinking))


def _messages(turns: Iterable[Turn]) -> list[Json]:
    """The turns as Anthropic messages."""
    messages: list[Json] = []
    reply: list[Json] = []  # the content of the model's latest message, to which each result adds its call
    for turn in turns:
        if isinstance(turn, Answered):
            call = turn.call
            reply.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments})
            result = {"type": "tool_result", "tool_use_id": call.id, "content": turn.text}
            messages.append({"role": "user", "content": [result]})
        elif turn.from_model:
            reply = [{"type": "thinking", "signature": turn.signature}, {"type": "text", "text": turn.text}]
            messages.append({"role": "assistant", "content": reply})
        else:
            messages.append({"role": "user", "content": turn.text})
    return messages


def answered_recall(seen: Observation, output: str) -> bool:
    """Return whether the session answered a `tersely show` that failed in the agent's shell.

    The shell's exit status must then be replaced by 0.
    """
    is_recall = seen.program == "tersely" and bool(seen.id)
    return is_recall and output.strip() not in seen.text


def shown_text(seen: Observation) -> str:
    """What the model is to read of an output: the compressed text, and below it any notice."""
    return f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
