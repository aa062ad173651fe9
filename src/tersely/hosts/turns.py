"""A Python host's history, as the OpenAI-style messages that `Session.age` reads."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from tersely.session import Session


class Turn(NamedTuple):
    role: str  # system, user, assistant or tool
    text: str
    id: str = ""  # of a tool's result; it must be the same at every step
    tool: str = ""
    arguments: str = ""  # JSON


def shell_turn(id: object, command: str, text: str) -> Turn:
    return Turn("tool", text, str(id), "bash", json.dumps({"command": command}))


def digests(session: Session, turns: Iterable[Turn]) -> dict[str, str]:
    """The text that now stands for each aged result, by its id."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        if turn.role == "tool":
            call = {"id": turn.id, "type": "function", "function": {"name": turn.tool, "arguments": turn.arguments}}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": turn.id, "content": turn.text})
        else:
            messages.append({"role": turn.role, "content": turn.text})
    pairs = zip(messages, session.age(messages), strict=True)
    return {old["tool_call_id"]: new["content"] for old, new in pairs if new["content"] != old["content"]}
