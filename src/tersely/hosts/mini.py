"""mini-swe-agent: `mini --agent-class tersely.hosts.mini.InteractiveAgent`, or `DefaultAgent` from Python."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from minisweagent.agents import default, interactive
from minisweagent.models.utils.content_string import get_content_string

from tersely.hosts.hooks.events import answered, strings
from tersely.hosts.turns import Turn, digests, shell_turn
from tersely.session import Session
from tersely.support import tokens

Json = dict[str, Any]

_LONGEST_CUT = 2**20


class Terse:
    """Put this before any agent class of mini-swe-agent's. It works with every model and environment."""

    model: Any
    private = False  # whether a run may recall only its own outputs

    def __init__(self, *args: Any, age: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.age = age

    def run(self, task: str = "", **kwargs: Any) -> Json:
        agent: Any = super()
        model = self.model
        limit = _limit(model, agent.get_template_vars(task=task, **kwargs))
        tokens.count("")  # load the vocabulary now, not while the store is locked
        with Session(task, limit=limit, private=self.private) as session:
            session.note(task)
            self.model = _Model(model, session, limit, age=self.age)
            try:
                result: Json = agent.run(task, **kwargs)
            finally:
                self.model = model
        return result


class DefaultAgent(Terse, default.DefaultAgent):  # type: ignore[misc, unused-ignore]
    pass


class InteractiveAgent(Terse, interactive.InteractiveAgent):  # type: ignore[misc, unused-ignore]
    pass


def _framed(model: Any, variables: Json | None, output: str) -> str:
    """An output as the observation template shows it: cut, and perhaps escaped."""
    message = {"extra": {"actions": [{"command": "", "tool_call_id": "probe"}]}}
    result = {"output": output, "returncode": 0, "exception_info": ""}
    return _text(model.format_observation_messages(message, [result], variables)[0])


def _limit(model: Any, variables: Json) -> int | None:
    """The longest output that the observation template shows whole. Users write their own, so it is tried."""

    def cut(length: int) -> bool:
        return "~" * length not in _framed(model, variables, "~" * length)

    return bisect.bisect_left(range(_LONGEST_CUT), True, key=cut) - 1 if cut(_LONGEST_CUT) else None


def _text(message: Json) -> str:
    return strings(message.get("content") or message.get("output"))


class _Model:
    """Every output reaches the history through the model's formatting, and the history reaches the API through it."""

    def __init__(self, model: Any, session: Session, limit: int | None, *, age: bool) -> None:
        self._model, self._session, self._limit, self._age = model, session, limit, age

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def query(self, messages: list[Json], **kwargs: Any) -> Json:
        if self._age:  # the trajectory keeps each result as the model first read it
            aged = digests(self._session, _turns(messages, self._limit))
            messages = [_with_text(old, aged[str(n)]) if str(n) in aged else old for n, old in enumerate(messages)]
        reply: Json = self._model.query(messages, **kwargs)
        self._session.note(get_content_string(reply))
        return reply

    def format_observation_messages(self, message: Json, outputs: list[Json], variables: Json | None = None) -> Any:
        actions = message.get("extra", {}).get("actions", [])
        framed = partial(_framed, self._model, variables)
        shown = [self._observe(action, output, framed) for action, output in zip(actions, outputs, strict=False)]
        return self._model.format_observation_messages(message, shown, variables)

    def _observe(self, action: Json, result: Json, framed: Callable[[str], str]) -> Json:
        command, output, status = action.get("command"), result.get("output"), result.get("returncode")
        if not isinstance(command, str) or not isinstance(output, str):  # a model may send any JSON as the command
            return result
        seen = self._session.observe(command, output, None if result.get("exception_info") else status, framed=framed)
        return {**result, "output": seen.text, "returncode": 0 if answered(seen, output) else status}


def _turns(messages: list[Json], limit: int | None) -> Iterator[Turn]:
    waiting: list[Json] = []
    for n, message in enumerate(messages):
        extra = message.get("extra", {})
        waiting = list(extra.get("actions") or waiting)
        action = waiting.pop(0) if waiting and "raw_output" in extra else None
        if action and isinstance(text := message.get("content", message.get("output")), str):  # not a picture
            # Without the template, or a recall would be escaped twice. One that cut or added to the output stays.
            bare = not extra.get("exception_info") and len(extra["raw_output"]) <= (limit or _LONGEST_CUT)
            yield shell_turn(n, str(action.get("command")), extra["raw_output"] if bare else text)
        else:
            yield Turn("assistant" if "actions" in extra else "user", _text(message))


def _with_text(message: Json, text: str) -> Json:
    return {**message, "content" if "content" in message else "output": text}  # the Responses API says `output`
