"""The OpenHands SDK: `TerseAgent` takes the place of `Agent`, with the same arguments."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

from openhands.sdk import Agent, Observation, TextContent
from openhands.sdk.context.condenser import CondenserBase, NoOpCondenser, PipelineCondenser, RollingCondenser
from openhands.sdk.event import ActionEvent, MessageEvent, ObservationEvent
from openhands.tools.terminal import TerminalObservation
from openhands.tools.terminal.constants import MAX_CMD_OUTPUT_SIZE
from pydantic import Field, PrivateAttr

from tersely.hosts import turns
from tersely.hosts.turns import Answered, Said, Turn
from tersely.messages.codecs.base import arguments_of
from tersely.messages.parts import Call
from tersely.session import Session
from tersely.session.prepare import Options


class TerseAgent(Agent):  # type: ignore[misc, unused-ignore]
    age: bool = Field(default=False, description="Replace old tool results with digests that can be recalled.")
    _links: dict[Any, _Link] = PrivateAttr(default_factory=dict)  # by conversation

    @property
    def prompt_dir(self) -> str:
        """The SDK looks for prompts beside an agent's class, and ours are its own."""
        return os.path.join(os.path.dirname(inspect.getfile(Agent)), "prompts")

    def step(self, conversation: Any, on_event: Any, on_token: Any = None) -> None:
        agent, emit = self._prepare(conversation.state, on_event)
        Agent.step(agent, conversation, emit, on_token)

    async def astep(self, conversation: Any, on_event: Any, on_token: Any = None) -> None:
        agent, emit = self._prepare(conversation.state, on_event)
        await Agent.astep(agent, conversation, emit, on_token)

    def close(self) -> None:
        while self._links:
            self._links.popitem()[1].session.close()
        super().close()

    def _prepare(self, state: Any, on_event: Any) -> tuple[Any, Callable[[Any], None]]:
        if state.id not in self._links:
            self._links[state.id] = _Link(state.workspace.working_dir, pointers=_signals(self.condenser))
        link = self._links[state.id]
        link.catch_up(state.view.events)
        ours = TersePreparing(session=link.session, options=Options(self.llm.model, age=self.age, unattended=True))
        # On a copy, so that the stored conversation names only the user's own condenser.
        condensers = [self.condenser, ours] if self.condenser else [ours]
        agent = self.model_copy(update={"condenser": PipelineCondenser(condensers=condensers)})
        return agent, lambda event: on_event(link.compress(event))


def _signals(condenser: Any) -> bool:
    """Whether all that the condenser hides from the model also leaves the conversation's view."""
    if isinstance(condenser, PipelineCondenser):
        return all(map(_signals, condenser.condensers))
    return condenser is None or isinstance(condenser, RollingCondenser | NoOpCondenser)


class _Link:
    """Keeps one session in step with one conversation."""

    def __init__(self, folder: str, *, pointers: bool) -> None:
        self.session = Session(project=folder, limit=MAX_CMD_OUTPUT_SIZE, pointers=pointers)
        self._known: set[str] = set()

    def catch_up(self, events: list[Any]) -> None:
        present = {event.id for event in events}
        if self._known - present:  # condensed or rewound
            self.session.forget()
        for event in events:
            if event.id not in self._known and isinstance(event, MessageEvent) and event.source == "user":
                self.session.task = self.session.task or _text(event)
        self._known = present

    def compress(self, event: Any) -> Any:
        """Events come here in order, and after the SDK has masked the conversation's secrets."""
        if not isinstance(event, ObservationEvent):
            return event
        self._known.add(event.id)
        old = event.observation
        if not isinstance(old, TerminalObservation) or old.is_error:
            return event  # it gets its first sight on the way to the model
        status = None if old.exit_code == -1 else old.exit_code  # -1: still running
        shown = _text(event)
        seen = self.session.observe(old.command or "", old.text, status, baseline=None if old.text in shown else shown)
        text = f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
        changes: dict[str, Any] = {"content": [TextContent(text=text)]}
        if turns.answered_recall(seen, old.text):
            changes |= {"exit_code": 0, "metadata": old.metadata.model_copy(update={"exit_code": 0, "suffix": ""})}
        return event.model_copy(update={"observation": old.model_copy(update=changes)})


class TerseResult(Observation):  # type: ignore[misc, unused-ignore]
    """Stands for a shortened or aged result in what is sent to the model. It is never stored."""


class TersePreparing(CondenserBase):  # type: ignore[misc, unused-ignore]
    session: Any = Field(exclude=True)
    options: Any = Field(exclude=True)

    def condense(self, view: Any, agent_llm: Any = None) -> Any:
        revised = turns.revise(self.session, _turns(view.events), self.options)
        return view.model_copy(update={"events": [_revised(event, revised) for event in view.events]})


def _revised(event: Any, revised: turns.Revised) -> Any:
    if event.id in revised.texts:
        return event.model_copy(update={"observation": TerseResult.from_text(revised.texts[event.id])})
    if _signature(event) not in revised.dropped_thinking:
        return event
    nothing: dict[str, Any] = {"thinking_blocks": [], "reasoning_content": None}
    if isinstance(event, MessageEvent):
        return event.model_copy(update={"llm_message": event.llm_message.model_copy(update=nothing)})
    return event.model_copy(update=nothing)


def _signature(event: Any) -> str:
    blocks = getattr(event, "thinking_blocks", ())
    return "".join(getattr(block, "signature", None) or getattr(block, "data", "") for block in blocks)


def _turns(events: list[Any]) -> Iterator[Turn]:
    calls = {event.id: event.tool_call for event in events if isinstance(event, ActionEvent)}
    for event in events:
        call = calls.get(event.action_id) if isinstance(event, ObservationEvent) else None
        if call and all(isinstance(part, TextContent) for part in event.observation.content):
            text = _joined(event.observation.to_llm_content)
            yield Answered(Call(event.id, call.name, arguments_of(call.arguments)), text)
        else:
            from_model = isinstance(event, ActionEvent | MessageEvent) and event.source == "agent"
            yield Said(_text(event), from_model, _signature(event))


def _text(event: Any) -> str:
    return _joined(event.to_llm_message().content)


def _joined(content: Any) -> str:
    return "\n".join(part.text for part in content if isinstance(part, TextContent))
