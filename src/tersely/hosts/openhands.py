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
from tersely.hosts.turns import ResultTurn, TextTurn, Turn
from tersely.messages.codecs.base import arguments_of
from tersely.messages.parts import Call
from tersely.session import Session
from tersely.session.prepare import Options

_STILL_RUNNING = -1  # as an exit code


class TerseAgent(Agent):  # type: ignore[misc, unused-ignore]
    """An OpenHands agent whose tool results are compressed, and aged if `age` is set."""

    age: bool = Field(default=False, description="Replace old tool results with digests that can be recalled.")
    _conversation_sessions: dict[Any, _ConversationSession] = PrivateAttr(default_factory=dict)  # by id

    @property
    def prompt_dir(self) -> str:
        """The SDK's own folder of prompts. By default it would look beside this class."""
        return os.path.join(os.path.dirname(inspect.getfile(Agent)), "prompts")

    def step(self, conversation: Any, on_event: Any, on_token: Any = None) -> None:
        agent, emit = self._prepare(conversation.state, on_event)
        Agent.step(agent, conversation, emit, on_token)

    async def astep(self, conversation: Any, on_event: Any, on_token: Any = None) -> None:
        agent, emit = self._prepare(conversation.state, on_event)
        await Agent.astep(agent, conversation, emit, on_token)

    def close(self) -> None:
        """End the session of each conversation, and then close the agent."""
        while self._conversation_sessions:
            _, conversation_session = self._conversation_sessions.popitem()
            conversation_session.session.close()
        super().close()

    def _prepare(self, state: Any, on_event: Any) -> tuple[Any, Callable[[Any], None]]:
        """Return the agent that takes this step, with our condenser, and an `on_event` that compresses results."""
        if state.id not in self._conversation_sessions:
            pointers = _reports_removals(self.condenser)
            self._conversation_sessions[state.id] = _ConversationSession(state.workspace.working_dir, pointers=pointers)
        conversation_session = self._conversation_sessions[state.id]
        conversation_session.sync_with_view(state.view.events)
        options = Options(self.llm.model, age=self.age, unattended=True)
        tersely_condenser = TersePreparing(session=conversation_session.session, options=options)
        # On a copy, so that the stored conversation names only the user's own condenser.
        condensers = [self.condenser, tersely_condenser] if self.condenser else [tersely_condenser]
        agent = self.model_copy(update={"condenser": PipelineCondenser(condensers=condensers)})
        return agent, lambda event: on_event(conversation_session.compress(event))


def _reports_removals(condenser: Any) -> bool:
    """Return whether each event that this condenser hides from the model also leaves the conversation's view.

    Only then can tersely tell when a pointer's target has gone.
    """
    if isinstance(condenser, PipelineCondenser):
        return all(_reports_removals(each) for each in condenser.condensers)
    return condenser is None or isinstance(condenser, RollingCondenser | NoOpCondenser)


class _ConversationSession:
    """Keeps one session in step with one conversation."""

    def __init__(self, folder: str, *, pointers: bool) -> None:
        self.session = Session(project=folder, limit=MAX_CMD_OUTPUT_SIZE, pointers=pointers)
        self._known_event_ids: set[str] = set()

    def sync_with_view(self, events: list[Any]) -> None:
        """Tell the session if any event has left the model's view, and set its task from the first user message."""
        present = {event.id for event in events}
        removed = self._known_event_ids - present  # by a condenser or a rewind
        if removed:
            self.session.forget()
        for event in events:
            is_from_user = isinstance(event, MessageEvent) and event.source == "user"
            if is_from_user and event.id not in self._known_event_ids:
                self.session.task = self.session.task or _event_text(event)
        self._known_event_ids = present

    def compress(self, event: Any) -> Any:
        """Return the event with its terminal output compressed. Return any other event unchanged.

        Events come here in order, and after the SDK has masked the conversation's secrets.
        """
        if not isinstance(event, ObservationEvent):
            return event
        self._known_event_ids.add(event.id)
        observation = event.observation
        if not isinstance(observation, TerminalObservation) or observation.is_error:
            return event  # `TersePreparing` compresses it later, on the way to the model
        compressed = self._compress_observation(observation, shown=_event_text(event))
        return event.model_copy(update={"observation": compressed})

    def _compress_observation(self, observation: Any, shown: str) -> Any:
        """Return a copy of a terminal's observation with its output compressed.

        `shown` is what the SDK would send of it.
        """
        status = None if observation.exit_code == _STILL_RUNNING else observation.exit_code
        is_cut = observation.text not in shown
        baseline = shown if is_cut else None
        seen = self.session.observe(observation.command or "", observation.text, status, baseline=baseline)
        changes: dict[str, Any] = {"content": [TextContent(text=turns.shown_text(seen))]}
        if turns.has_answered_recall(seen, observation.text):
            changes["exit_code"] = 0
            changes["metadata"] = observation.metadata.model_copy(update={"exit_code": 0, "suffix": ""})
        return observation.model_copy(update=changes)


class TerseResult(Observation):  # type: ignore[misc, unused-ignore]
    """Stands for a shortened or aged result in what is sent to the model. It is never stored."""


class TersePreparing(CondenserBase):  # type: ignore[misc, unused-ignore]
    """The last condenser before the model: it shortens and ages the results in what is sent."""

    session: Any = Field(exclude=True)
    options: Any = Field(exclude=True)

    def condense(self, view: Any, agent_llm: Any = None) -> Any:
        """Return a copy of the view with its results compressed and aged."""
        revision = turns.revise(self.session, _turns(view.events), self.options)
        return view.model_copy(update={"events": [_apply_revision(event, revision) for event in view.events]})


def _apply_revision(event: Any, revision: turns.Revision) -> Any:
    """Return the event with its new result text, or without its thinking if the revision drops that."""
    if event.id in revision.texts:
        return event.model_copy(update={"observation": TerseResult.from_text(revision.texts[event.id])})
    if _signature(event) not in revision.dropped_thinking:
        return event
    no_thinking: dict[str, Any] = {"thinking_blocks": [], "reasoning_content": None}
    if isinstance(event, MessageEvent):
        return event.model_copy(update={"llm_message": event.llm_message.model_copy(update=no_thinking)})
    return event.model_copy(update=no_thinking)


def _signature(event: Any) -> str:
    """Return the signatures of an event's thinking blocks, joined. Empty if it has none."""
    blocks = getattr(event, "thinking_blocks", ())
    return "".join(getattr(block, "signature", None) or getattr(block, "data", "") for block in blocks)


def _turns(events: list[Any]) -> Iterator[Turn]:
    """Convert each event to a turn.

    A tool result becomes a ResultTurn, which may be rewritten, only if it is all text.
    """
    calls = {event.id: event.tool_call for event in events if isinstance(event, ActionEvent)}
    for event in events:
        call = calls.get(event.action_id) if isinstance(event, ObservationEvent) else None
        if call and all(isinstance(part, TextContent) for part in event.observation.content):
            text = _join_text_parts(event.observation.to_llm_content)
            yield ResultTurn(Call(event.id, call.name, arguments_of(call.arguments)), text)
        else:
            from_model = isinstance(event, ActionEvent | MessageEvent) and event.source == "agent"
            yield TextTurn(_event_text(event), from_model, _signature(event))


def _event_text(event: Any) -> str:
    """Return the text of an event, as the model would read it."""
    return _join_text_parts(event.to_llm_message().content)


def _join_text_parts(content: Any) -> str:
    return "\n".join(part.text for part in content if isinstance(part, TextContent))
