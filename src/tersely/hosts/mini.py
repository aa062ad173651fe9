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
        """Run the task with a session of its own, and with the model wrapped for as long."""
        agent: Any = super()
        model = self.model
        limit = _template_limit(model, agent.get_template_vars(task=task, **kwargs))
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


def _apply_template(model: Any, variables: Json | None, output: str) -> str:
    """An output as the observation template shows it: cut, and perhaps escaped."""
    message = {"extra": {"actions": [{"command": "", "tool_call_id": "probe"}]}}
    result = {"output": output, "returncode": 0, "exception_info": ""}
    observations = model.format_observation_messages(message, [result], variables)
    return _text(observations[0])


def _template_limit(model: Any, variables: Json) -> int | None:
    """The longest output that the observation template shows whole, or None if it cuts nothing.

    Users write their own templates, so the length is found by trying.
    """

    def is_cut(length: int) -> bool:
        output = "~" * length
        return output not in _apply_template(model, variables, output)

    if not is_cut(_LONGEST_CUT):
        return None
    shortest_cut = bisect.bisect_left(range(_LONGEST_CUT), True, key=is_cut)
    return shortest_cut - 1


def _text(message: Json) -> str:
    """The words of a message. The Responses API says `output`, and gives a whole reply as a list of items."""
    content = message.get("content") or message.get("output")
    return text_of(content) or "\n".join(strings(content))


class _Model:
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
        if all(result.get("role") == "tool" for result in results):
            reply = self._query_chat(messages, **kwargs)
        else:
            reply = self._model.query(self._revised(messages), **kwargs)
        self._record_usage(reply)
        return reply

    def _record_usage(self, reply: Json) -> None:
        """Book the provider's counts, if the reply has them."""
        response = reply.get("extra", {}).get("response")
        if isinstance(response, dict):
            self._session.record_usage(self._options.model or "", response.get("usage"))

    def _query_chat(self, messages: list[Json], **kwargs: Any) -> Json:
        """Ask the model with a revised history whose results are tool messages.

        The model would clear every cache mark but its own. So we set that one for it, add ours, and turn its own off.
        """
        config = self._model.config
        mode = getattr(config, "set_cache_control", None)
        bare = [_without_extra(message) for message in messages]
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
        """The revised history, where replies are plain text or come from the Responses API."""
        revised = turns.revise(self._session, _turns(messages, self._limit), self._options)
        changed = []
        for place, message in enumerate(messages):
            new_text = revised.texts.get(str(place))  # a result's place is the id of its call
            changed.append(message if new_text is None else _with_text(message, new_text))
        return without_thinking(changed, revised.dropped_thinking).messages

    def format_observation_messages(self, message: Json, outputs: list[Json], variables: Json | None = None) -> Any:
        """Compress the outputs of a message's actions, and have the model format them."""
        actions = message.get("extra", {}).get("actions", [])
        framed = partial(_apply_template, self._model, variables)
        shown = [self._observe(action, output, framed) for action, output in zip(actions, outputs, strict=False)]
        return self._model.format_observation_messages(message, shown, variables)

    def _observe(self, action: Json, result: Json, framed: Callable[[str], str]) -> Json:
        """One action's result, with its output compressed. `framed` puts a text into the observation template."""
        command = action.get("command")
        output = result.get("output")
        status = result.get("returncode")
        if not isinstance(command, str) or not isinstance(output, str):  # a model may send any JSON as the command
            return result
        exit_code = None if result.get("exception_info") else status
        seen = self._session.observe(command, output, exit_code, framed=framed)
        if turns.answered_recall(seen, output):
            status = 0
        return {**result, "output": turns.shown_text(seen), "returncode": status}


def _turns(messages: list[Json], limit: int | None) -> Iterator[Turn]:
    """Each message as a turn. A result is paired with the action that it answers, and its place is the call's id."""
    unanswered: list[Json] = []
    for place, message in enumerate(messages):
        extra = message.get("extra", {})
        if extra.get("actions"):
            unanswered = list(extra["actions"])
        action = unanswered.pop(0) if unanswered and _is_result(message) else None
        shown = message.get("content", message.get("output"))
        if action and isinstance(shown, str):  # not a picture
            call = turns.shell_call(place, str(action.get("command")))
            yield Answered(call, _without_template(shown, extra, limit))
        else:
            yield Said(_text(message), from_model="actions" in extra, signature=_signature(message))


def _is_result(message: Json) -> bool:
    """Whether a message holds a command's output."""
    return "raw_output" in message.get("extra", {})


def _without_template(shown: str, extra: Json, limit: int | None) -> str:
    """Return a result's raw output, so that a recall isn't escaped twice.

    If the observation template cut the output or added an exception to it, return `shown`, the formatted text.
    """
    output: str = extra["raw_output"]
    was_cut = len(output) > (limit or _LONGEST_CUT)
    return shown if was_cut or extra.get("exception_info") else output


def _signature(message: Json) -> str:
    """The signature of a message's first block of thinking. Empty if it has none."""
    for part in codecs.decode(message).parts:
        if isinstance(part, Thinking):
            return part.signature
    return ""


def _without_extra(message: Json) -> Json:
    """The message without mini's own notes on it."""
    return {key: value for key, value in message.items() if key != "extra"}


def _with_text(message: Json, text: str) -> Json:
    """A copy of a result's message with another text."""
    key = "content" if "content" in message else "output"
    return {**message, key: text}
