"""mini-swe-agent: `mini --agent-class tersely.hosts.mini.InteractiveAgent`, or `DefaultAgent` from Python."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from minisweagent.agents import default, interactive
from minisweagent.models.utils.cache_control import set_cache_control

from tersely.hosts import turns
from tersely.hosts.turns import Answered, Said, Turn
from tersely.messages import codecs
from tersely.messages.codecs.base import text_of
from tersely.messages.parts import Json, Thinking, strings
from tersely.session import Session
from tersely.session.prepare import Options
from tersely.session.prepare.request import without_thinking
from tersely.support import tokens

_SPARE_BREAKPOINTS = 2  # mini sets one of the four, at the end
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
    """The words of a message. The Responses API says `output`, and gives a whole reply as a list of items."""
    content = message.get("content") or message.get("output")
    return text_of(content) or "\n".join(strings(content))


class _Model:
    """Every output reaches the history through the model's formatting, and the history reaches the API through it."""

    def __init__(self, model: Any, session: Session, limit: int | None, *, age: bool) -> None:
        self._model = model
        self._session = session
        self._limit = limit
        self._options = Options(model.config.model_name, age=age, unattended=True, first_sight=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def query(self, messages: list[Json], **kwargs: Any) -> Json:
        """The trajectory keeps each result as the model first read it."""
        if all(message.get("role") == "tool" for message in messages if "raw_output" in message.get("extra", {})):
            reply = self._query_chat(messages, **kwargs)
        else:
            reply = self._model.query(self._revised(messages), **kwargs)
        response = reply.get("extra", {}).get("response")
        if isinstance(response, dict) and (usage := turns.usage_of(response.get("usage") or {})):
            self._session.record_usage(self._options.model or "", usage)
        return reply

    def _query_chat(self, messages: list[Json], **kwargs: Any) -> Json:
        """The model would clear every cache mark but its own, so we set that for it, before we add ours."""
        config = self._model.config
        mode = getattr(config, "set_cache_control", None)
        bare = [{key: value for key, value in message.items() if key != "extra"} for message in messages]
        options = replace(self._options, breakpoints=_SPARE_BREAKPOINTS if mode else 0)
        request = self._session.revise(set_cache_control(bare, mode=mode), options).messages
        if not mode:
            return dict(self._model.query(request, **kwargs))
        config.set_cache_control = None
        try:
            return dict(self._model.query(request, **kwargs))
        finally:
            config.set_cache_control = mode

    def _revised(self, messages: list[Json]) -> list[Json]:
        """For replies in plain text, and the Responses API."""
        revised = turns.revise(self._session, _turns(messages, self._limit), self._options)
        texts = revised.texts
        messages = [_with_text(old, texts[str(n)]) if str(n) in texts else old for n, old in enumerate(messages)]
        return without_thinking(messages, revised.dropped_thinking).messages

    def format_observation_messages(self, message: Json, outputs: list[Json], variables: Json | None = None) -> Any:
        actions = message.get("extra", {}).get("actions", [])
        framed = partial(_framed, self._model, variables)
        shown = [self._observe(action, output, framed) for action, output in zip(actions, outputs, strict=False)]
        return self._model.format_observation_messages(message, shown, variables)

    def _observe(self, action: Json, result: Json, framed: Callable[[str], str]) -> Json:
        command = action.get("command")
        output = result.get("output")
        status = result.get("returncode")
        if not isinstance(command, str) or not isinstance(output, str):  # a model may send any JSON as the command
            return result
        seen = self._session.observe(command, output, None if result.get("exception_info") else status, framed=framed)
        text = f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
        return {**result, "output": text, "returncode": 0 if turns.answered_recall(seen, output) else status}


def _turns(messages: list[Json], limit: int | None) -> Iterator[Turn]:
    waiting: list[Json] = []
    for n, message in enumerate(messages):
        extra = message.get("extra", {})
        waiting = list(extra.get("actions") or waiting)
        action = waiting.pop(0) if waiting and "raw_output" in extra else None
        if action and isinstance(text := message.get("content", message.get("output")), str):  # not a picture
            # Without the template, or a recall would be escaped twice. One that cut or added to the output stays.
            bare = not extra.get("exception_info") and len(extra["raw_output"]) <= (limit or _LONGEST_CUT)
            yield Answered(turns.shell_call(n, str(action.get("command"))), extra["raw_output"] if bare else text)
        else:
            thinking = (part for part in codecs.decode(message).parts if isinstance(part, Thinking))
            yield Said(_text(message), "actions" in extra, next(thinking, Thinking()).signature)


def _with_text(message: Json, text: str) -> Json:
    return {**message, "content" if "content" in message else "output": text}
