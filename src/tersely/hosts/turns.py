"""A simple form of a history that the Python adapters share, and its conversion to messages for the session."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tersely.messages.parts import Call, Json
from tersely.session import Session
from tersely.session.observation import Observation
from tersely.session.prepare import Options


@dataclass(frozen=True)
class TextTurn:
    """A message of the user's or the model's."""

    text: str
    from_model: bool = False
    signature: str = ""  # of its thinking


@dataclass(frozen=True)
class ResultTurn:
    """A tool's result. The id of its call has to be the same at every step."""

    call: Call
    text: str


Turn = TextTurn | ResultTurn


@dataclass(frozen=True)
class Revision:
    texts: Mapping[str, str]  # the new text of each changed result, by call id
    dropped_thinking: frozenset[str]  # signatures


def shell_call(id: object, command: str) -> Call:
    """Return a call of the shell with this id and command."""
    return Call(str(id), "bash", {"command": command})


def revise(session: Session, turns: Iterable[Turn], options: Options) -> Revision:
    """Return the new result texts and the thinking to drop for a host's history.

    No call is removed and no cache breakpoint is added, since the host's history has its own format.
    """
    prepared = session.revise(_to_anthropic_messages(turns), replace(options, fold=False, breakpoints=0))
    texts = {change.call_id: change.text for change in prepared.changes}
    return Revision(texts, frozenset(prepared.dropped_thinking))


def _to_anthropic_messages(turns: Iterable[Turn]) -> list[Json]:
    """Return the turns as Anthropic messages."""
    messages: list[Json] = []
    # The content of the latest assistant message. Turns list no calls, so each result appends its own call here.
    reply: list[Json] = []
    for turn in turns:
        if isinstance(turn, ResultTurn):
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


def has_answered_recall(seen: Observation, output: str) -> bool:
    """Return whether the session answered a `tersely show` that failed in the agent's shell.

    The shell's exit status must then be replaced by 0.
    """
    is_recall = seen.program == "tersely" and bool(seen.id)
    was_output_replaced = output.strip() not in seen.text
    return is_recall and was_output_replaced


def shown_text(seen: Observation) -> str:
    """Return the text for the model: the compressed output, followed by any notice."""
    return f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
