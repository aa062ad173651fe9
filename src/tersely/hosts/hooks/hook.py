"""Answer one request of an agent host. The resident calls this, and so does a hook that finds no resident."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tersely.catalog import host_named
from tersely.catalog.events import Agent, Answer, Compaction, End, Event, History, HookRequest, Prompt, ToolResult
from tersely.catalog.reading import read_text
from tersely.hosts.hooks.enrolled import update_edited
from tersely.hosts.setup.launch import PROBING, starts_hook
from tersely.messages.parts import Json
from tersely.messages.tools import describe
from tersely.session.prepare import Form, Options
from tersely.session.registry import Sessions
from tersely.session.session import Session
from tersely.support.detached import start_detached
from tersely.support.settings import Settings

__all__ = ["HookRequest", "answer", "undelivered"]

_MIN_TASK_CHARS = 20  # "go on" describes no task

log = logging.getLogger("tersely")


def answer(request: HookRequest, sessions: Sessions) -> Json:
    """Handle one request and return the host's reply. {} leaves the host's result unchanged."""
    blocking_reply = host_named(request.host).blocking_reply(request)
    if blocking_reply:
        return blocking_reply
    return _Hook(request, sessions).answer()


def undelivered(request: HookRequest, sessions: Sessions) -> None:
    """Undo a reply that the host stopped waiting for, so that no later marker points to text the agent never got."""
    _Hook(request, sessions).forget()


class _Hook:
    """One request, with its host and the settings of the user who made it."""

    def __init__(self, request: HookRequest, sessions: Sessions) -> None:
        self._request = request
        self._sessions = sessions
        self._host = host_named(request.host)
        self._settings = Settings(env=request.env)

    def answer(self) -> Json:
        """Handle each event, and reply with the answer to the last."""
        answer = Answer()
        for event in self._read_events():
            answer = self._handle(event)
        return self._host.reply(self._request, answer)

    def forget(self) -> None:
        """Make each tool result's session stop assuming that earlier results are in the agent's context."""
        for event in self._read_events():
            if isinstance(event, ToolResult):
                with self._open_session(event.agent) as session:
                    session.forget(compacted=False)

    def _read_events(self) -> list[Event]:
        """Translate the request into events. Return none if tersely is off or another of its hooks will answer."""
        if self._settings.off or self._is_duplicate_hook():
            return []
        events = list(self._host.read(self._request))
        for event in events:
            if isinstance(event, ToolResult):
                event.call = self._host.translate_call(event.call)
        return events

    def _is_duplicate_hook(self) -> bool:
        """Return whether this is a project's hook and the user has one too. Both would compress each result twice."""
        if "--project" not in self._request.options or PROBING in self._request.env:
            return False
        text = read_text(self._host.user_folder(self._request.env) / self._host.hook_file)
        is_registered_by_hand = f"tersely hook {self._host.name}" in text
        return starts_hook(text, self._host.name) or is_registered_by_hand

    def _handle(self, event: Event) -> Answer:
        """Pass an event to its session, and update any enrolled skill that its call has edited."""
        answer = Answer()
        if not self._host.is_proxied(self._request.env):
            with self._open_session(event.agent) as session:
                _record_event_details(session, event)
                answer = self._dispatch(session, event)
        notices = [answer.notice]
        if isinstance(event, ToolResult):
            tool = describe(event.call)
            notices.append(update_edited(self._settings.home, tool, event.agent.cwd, self._request.env))
        joined = "\n".join(notice for notice in notices if notice)
        return replace(answer, notice=joined, ageing=self._settings.ages)

    def _dispatch(self, session: Session, event: Event) -> Answer:
        """Apply the event to the session, according to its type."""
        match event:
            case ToolResult():
                return _compress(session, event)
            case History() if self._settings.ages:
                return _age_history(session, event)
            case Prompt():
                _record_prompt(session, event.text)
            case Compaction():
                session.forget()
            case End():
                self._close_session(session, event.agent)
        return Answer()

    def _close_session(self, session: Session, agent: Agent) -> None:
        """Close the session, in another process if that may be slow."""
        # Closing calls the model and the shared pool, if configured. Either may take longer than a host waits.
        if self._settings.model or self._settings.pool:
            session.suspend()
            start_detached("tersely.hosts.hooks.finish", self._session_key(agent), agent.project, env=self._request.env)
        else:
            session.close(wait=False)

    @contextmanager
    def _open_session(self, agent: Agent) -> Iterator[Session]:
        """Open the agent's session, and log any fault that it has met."""
        program = self._host.command_in_markers(self._program())
        key = self._session_key(agent)
        with self._sessions.open(key, settings=self._settings, project=agent.project, program=program) as session:
            yield session
            if session.fault:
                log.warning("%s", self._host.name, exc_info=session.fault)

    def _session_key(self, agent: Agent) -> str:
        """Return the name under which the agent's session is stored."""
        return f"{self._host.name}:{agent.session}:{agent.subagent}"

    def _program(self) -> str:
        """Return how recall markers spell the command: the `--program` option from `init`, or plain `tersely`."""
        for option in self._request.options:
            if option.startswith("--program="):
                return option.removeprefix("--program=")
        return "tersely"


def _record_event_details(session: Session, event: Event) -> None:
    """Record what any event may carry: a possible loss of context, the transcript's path and token usage."""
    if not event.in_step:  # the user may have rewound the conversation
        session.forget(compacted=False)
    if event.agent.transcript:
        session.record_transcript(event.agent.transcript)
    for call in event.model_calls:
        session.record_usage(call.model, call.usage)


def _record_prompt(session: Session, prompt: str) -> None:
    """Note a prompt, and make it the session's task unless it is too short to replace an earlier one."""
    if len(prompt) > _MIN_TASK_CHARS or not session.task:
        session.task = prompt
    session.note(prompt)


def _compress(session: Session, result: ToolResult) -> Answer:
    """Compress a result. The answer has no replacement if the model would read the same anyway."""
    seen = session.see(
        result.call,
        result.text,
        is_error=result.is_error,
        exit_code=result.exit_code,
        baseline=result.baseline,
        fits=result.fits,
    )
    unchanged = seen.text in (result.text, result.baseline)
    return Answer(replacement=None if unchanged else seen.text, notice=seen.notice)


def _age_history(session: Session, history: History) -> Answer:
    """Age a history, and return the digests that the host should put in place of old results."""
    options = Options(
        model=history.model,
        cache_ttl=history.cache_ttl,
        idle=history.idle,
        cold_only=history.cold_only or not session.settings.ages_warm,
        first_sight=False,  # the hook has already compressed each new result
        breakpoints=0,
    )
    prepared = session.revise(history.messages, options)
    digests = {change.call_id: change.text for change in prepared.changes}
    folded = [change.call_id for change in prepared.changes if change.kind is Form.FOLDED]
    return Answer(digests=digests, folded=folded, dropped_thinking=prepared.dropped_thinking)
