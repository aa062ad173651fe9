"""mini-swe-agent: `mini --agent-class tersely.hosts.mini.InteractiveAgent`, or `DefaultAgent` from Python."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from minisweagent.agents import default, interactive
from minisweagent.models.utils.cache_control import set_cache_control

from tersely.hosts import turns
from tersely.hosts.turns import ResultTurn, TextTurn, Turn
from tersely.messages import codecs
from tersely.messages.codecs.base import text_of
from tersely.messages.parts import Json, Thinking, strings
from tersely.session import Session
from tersely.session.prepare import Options
from tersely.session.prepare.request import without_thinking
from tersely.support import tokens

_SPARE_BREAKPOINTS = 2  # mini sets one of the four, at the end
_MAX_PROBE_CHARS = 2**20


class Terse:
    """Put this before any agent class of mini-swe-agent's. It works with every model and environment."""

    model: Any
    private = False  # whether a run may recall only its own outputs

    def __init__(self, *args: Any, age: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.age = age

    def run(self, task: str = "", **kwargs: Any) -> Json:
        """Run the task in a new session, with the model wrapped until the task ends."""
        agent: Any = super()  # the agent class that this mixin is combined with
        model = self.model
        limit = _template_limit(model, agent.get_template_vars(task=task, **kwargs))
        tokens.count("")  # load the vocabulary now, not while the store is locked
        with Session(task, limit=limit, private=self.private) as session:
            self.model = _CompressingModel(model, session, limit, age=self.age)
            try:
                result: Json = agent.run(task, **kwargs)
            finally:
                self.model = model
        return result


class DefaultAgent(Terse, default.DefaultAgent):  # type: ignore[misc, unused-ignore]
    pass


class InteractiveAgent(Terse, interactive.InteractiveAgent):  # type: ignore[misc, unused-ignore]
    pass


def _apply_template(model: Any, variables: Json | None, output: str) -> str:
    """Return an output as the model's observation template would show it, perhaps cut or escaped."""
    message = {"extra": {"actions": [{"command": "", "tool_call_id": "probe"}]}}
    result = {"output": output, "returncode": 0, "exception_info": ""}
    observations = model.format_observation_messages(message, [result], variables)
    return _message_text(observations[0])


def _template_limit(model: Any, variables: Json) -> int | None:
    """Return the longest output that the observation template shows whole, or None if it cuts nothing.

    Users write their own templates, so the length is found by trying.
    """

    def is_cut(length: int) -> bool:
        output = "~" * length
        return output not in _apply_template(model, variables, output)

    if not is_cut(_MAX_PROBE_CHARS):
        return None
    # Binary search for the first length at which `is_cut` becomes true.
    shortest_cut = bisect.bisect_left(range(_MAX_PROBE_CHARS), True, key=is_cut)
    return shortest_cut - 1


def _message_text(message: Json) -> str:
    """Return a message's text. In the Responses API it is under `output`, which may be a list of items."""
    content = message.get("content") or message.get("output")
    return text_of(content) or "\n".join(strings(content))


class _CompressingModel:
    """Wraps mini's model: it compresses each output as that is formatted, and ages the history at each query."""

    def __init__(self, model: Any, session: Session, limit: int | None, *, age: bool) -> None:
        self._model = model
        self._session = session
        self._limit = limit
        self._options = Options(model.config.model_name, age=age, unattended=True, first_sight=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def query(self, messages: list[Json], **kwargs: Any) -> Json:
        """Ask the model, with a revised copy of the history. The trajectory keeps each result as it was first read."""
        results = [message for message in messages if _is_result(message)]
        uses_tool_messages = all(result.get("role") == "tool" for result in results)
        if uses_tool_messages:
            reply = self._query_chat(messages, **kwargs)
        else:
            reply = self._model.query(self._revise_history(messages), **kwargs)
        self._record_usage(reply)
        return reply

    def _record_usage(self, reply: Json) -> None:
        """Record the provider's token counts, if the reply has them."""
        response = reply.get("extra", {}).get("response")
        if isinstance(response, dict):
            with suppress(TypeError):  # a model class may give its counts in any shape, which must not end the run
                self._session.record_usage(self._options.model or "", response.get("usage"))

    def _query_chat(self, messages: list[Json], **kwargs: Any) -> Json:
        """Revise a history whose results are tool messages, and query the model with it.

        mini's model clears all cache breakpoints before it sets its own. So set that one here, let the session add
        more, and turn the model's own handling off for this call.
        """
        config = self._model.config
        mode = getattr(config, "set_cache_control", None)  # None if mini sets no breakpoint
        bare = [_without_extra(message) for message in messages]
        options = replace(self._options, breakpoints=_SPARE_BREAKPOINTS if mode else 0)
        with_breakpoint = set_cache_control(bare, mode=mode)
        request = self._session.revise(with_breakpoint, options).messages
        if not mode:
            return dict(self._model.query(request, **kwargs))
        config.set_cache_control = None
        try:
            return dict(self._model.query(request, **kwargs))
        finally:
            config.set_cache_control = mode

    def _revise_history(self, messages: list[Json]) -> list[Json]:
        """Return the history with old results aged, for a model that uses plain text or the Responses API."""
        revised = turns.revise(self._session, _turns(messages, self._limit), self._options)
        changed = []
        for index, message in enumerate(messages):
            new_text = revised.texts.get(str(index))  # `_turns` uses a result's index as its call id
            changed.append(message if new_text is None else _with_text(message, new_text))
        return without_thinking(changed, revised.dropped_thinking).messages

    def format_observation_messages(self, message: Json, outputs: list[Json], variables: Json | None = None) -> Any:
        """Compress the outputs of a message's actions, and have the model format them."""
        actions = message.get("extra", {}).get("actions", [])
        framed = partial(_apply_template, self._model, variables)
        shown = [
            self._compress_result(action, output, framed) for action, output in zip(actions, outputs, strict=False)
        ]
        return self._model.format_observation_messages(message, shown, variables)

    def _compress_result(self, action: Json, result: Json, framed: Callable[[str], str]) -> Json:
        """Return one action's result with its output compressed.

        `framed` applies the observation template to a text.
        """
        command = action.get("command")
        output = result.get("output")
        status = result.get("returncode")
        if not isinstance(command, str) or not isinstance(output, str):  # a model may send any JSON as the command
            return result
        exit_code = None if result.get("exception_info") else status
        seen = self._session.observe(command, output, exit_code, framed=framed)
        if turns.has_answered_recall(seen, output):
            status = 0
        return {**result, "output": turns.shown_text(seen), "returncode": status}


def _turns(messages: list[Json], limit: int | None) -> Iterator[Turn]:
    """Convert each message to a turn. A result is paired with its action, and its index serves as the call's id."""
    unanswered: list[Json] = []
    for index, message in enumerate(messages):
        extra = message.get("extra", {})
        if extra.get("actions"):
            unanswered = list(extra["actions"])
        action = None
        if unanswered and _is_result(message):
            action = unanswered.pop(0)
        shown = message.get("content", message.get("output"))
        if action and isinstance(shown, str):  # not a picture
            call = turns.shell_call(index, str(action.get("command")))
            yield ResultTurn(call, _without_template(shown, extra, limit))
        else:
            yield TextTurn(_message_text(message), from_model="actions" in extra, signature=_signature(message))


def _is_result(message: Json) -> bool:
    """Return whether a message holds a command's output."""
    return "raw_output" in message.get("extra", {})


def _without_template(shown: str, extra: Json, limit: int | None) -> str:
    """Return a result's raw output, so that a recall isn't escaped twice.

    If the observation template cut the output or added an exception to it, return `shown`, the formatted text.
    """
    output: str = extra["raw_output"]
    was_cut = len(output) > (limit or _MAX_PROBE_CHARS)
    return shown if was_cut or extra.get("exception_info") else output


def _signature(message: Json) -> str:
    """Return the signature of a message's first block of thinking. Empty if it has none."""
    for part in codecs.decode(message).parts:
        if isinstance(part, Thinking):
            return part.signature
    return ""


def _without_extra(message: Json) -> Json:
    """Return the message without mini's own notes on it."""
    return {key: value for key, value in message.items() if key != "extra"}


def _with_text(message: Json, text: str) -> Json:
    """Return a copy of a result's message with another text."""
    key = "content" if "content" in message else "output"
    return {**message, key: text}
