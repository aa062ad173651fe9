"""One agent's task, as its host sees it: results in, what to read out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tersely.messages.parts import Call
from tersely.messages.usage import usage_of
from tersely.output.context import Entry
from tersely.rules.pool import Outcome
from tersely.session import showing, sight
from tersely.session.keeper import TaskKeeper
from tersely.session.lessons import BackgroundLearner
from tersely.session.observation import MAX_CHARS, Observation, Sighting
from tersely.session.prepare import Options, Prepared, Preparer
from tersely.session.recall import RecallRequest, removals
from tersely.session.task import Agent, Task
from tersely.store import Store
from tersely.support.errors import RecallError, TerselyError
from tersely.support.projects import project_of
from tersely.support.settings import Settings
from tersely.support.tokens import estimate
from tersely.team import upkeep

if TYPE_CHECKING:
    from tersely.models import Model
    from tersely.rules.learning.adviser import ModelAdviser

T = TypeVar("T")


class Session:
    def __init__(
        self,
        task: str = "",
        home: str | os.PathLike[str] | None = None,
        *,
        key: str | None = None,
        project: str | os.PathLike[str] | None = None,
        limit: int | None = None,
        pointers: bool = True,
        settings: Settings | None = None,
        model: Model | str | None = None,
        program: str = "tersely",
        store: Store | None = None,
        private: bool = False,
    ) -> None:
        """Open a session. With a `key`, it goes on in other processes. `limit` is the length at which the host cuts.

        A `private` session recalls only its own outputs, so that parallel trials can't read each other's.
        """
        self.settings = settings or Settings(home)
        self.outcomes: list[Outcome] = []  # what `close` wrote back
        name = key or f"api:{os.urandom(8).hex()}"
        agent = Agent(
            name,
            project_of(project),
            persists=bool(key),
            program=program,
            limit=limit,
            pointers=pointers,
            private=private,
        )
        self._keeper = TaskKeeper(agent, self.settings, store)
        self._new_description = task  # held here until the task is next opened
        self._transcript = ""
        self._preparer = Preparer()
        # A keyed session's process may end at any time, so it consults the configured model only when it closes.
        configured_model = "" if key else self.settings.model
        self._learner = BackgroundLearner(self._adviser_for(model or configured_model))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def fault(self) -> Exception | None:
        """The last fault that made a text pass through."""
        return self._keeper.fault

    @fault.setter
    def fault(self, fault: Exception | None) -> None:
        self._keeper.fault = fault

    @property
    def model_error(self) -> TerselyError | None:
        """Why the model last gave no answer. The built-in methods did its work then."""
        adviser = self._learner.adviser
        return adviser.error if adviser else None

    @property
    def task(self) -> str:
        """The description of the agent's task."""
        return self._new_description or self._run_on_task(lambda task: task.state.description) or ""

    @task.setter
    def task(self, description: str) -> None:
        self._new_description = description
        self._run_on_task(Task.save)  # which first applies the new description

    def observe(
        self,
        command: str,
        output: str,
        exit_code: int | None = None,
        *,
        call_id: str | None = None,
        baseline: str | None = None,
        fits: Callable[[str], bool] | None = None,
        after: Observation | None = None,
        framed: Callable[[str], str] | None = None,
    ) -> Observation:
        """Return what the agent should read in place of a shell command's output; on any fault, the output itself.

        With a `call_id`, the same output gives the same result however often it is seen. `baseline` is what the host
        would show, where that is less than the output. `fits` says whether the host can take a given replacement.
        `after` is the previous piece, for an output that arrives in pieces. `framed` gives the message that the host
        makes of a text; savings are then counted on that, exactly.
        """
        if not isinstance(command, str) or not isinstance(output, str):
            raise TypeError("observe takes the command and its output as str")
        if not all(given is None or callable(given) for given in (fits, framed)):
            raise TypeError("fits and framed are functions of a text")
        sighting = Sighting.of_command(
            call_id or "",
            command,
            output,
            exit_code=exit_code,
            baseline=baseline,
            fits=fits,
            after=after,
            framed=framed,
            # Store even an unchanged output, except for a host with `fits`, which sees ids only in markers.
            wants_id=fits is None or after is not None,
        )
        return self._run_on_task(lambda task: sight.see(task, sighting)) or Observation(output)

    def see(
        self,
        call: Call,
        text: str,
        *,
        is_error: bool = False,
        exit_code: int | None = None,
        baseline: str | None = None,
        limit: int | None = None,
        fits: Callable[[str], bool] | None = None,
    ) -> Observation:
        """Return what the agent should read in place of any tool's result; on any fault, the text itself.

        `observe` explains the options. Here `text`, `baseline` and `limit` include any header or footer that the host
        puts around the tool's output.
        """

        def work(task: Task) -> Observation:
            sighting = Sighting.of(
                call, text, is_error=is_error, exit_code=exit_code, baseline=baseline, limit=limit, fits=fits
            )
            return sight.see(task, sighting)

        return self._run_on_task(work) or Observation(text)

    def note(self, text: str, *, tool: bool = False) -> None:
        """Record other text that entered the agent's context, so that later results can point to it.

        It is taken for the agent's reasoning, unless `tool` says that a tool produced it.
        """

        def work(task: Task) -> None:
            task.state.latest.record_note(tool=tool)
            longest = task.agent.limit or MAX_CHARS  # of a longer text we can't tell what the host kept
            if text and len(text) <= longest:
                task.add(Entry.note(text, tool=tool))
            if task.agent.persists:
                task.save()

        self._run_on_task(work)

    def forget(self, *, compacted: bool = True) -> None:
        """Stop pointing to earlier text, because it may have left the agent's context.

        With `compacted`, also record for `stats` that the host has compacted its history.
        """

        def work(task: Task) -> None:
            task.forget()
            if compacted:
                task.store.events.add_compaction(task.agent.project, task.agent.key)
            task.save()

        self._run_on_task(work)

    def prepare(self, messages: list[Any], **options: Any) -> list[Any]:
        """Return the messages to send: new results shortened, and old ones aged when that is free or pays.

        Call it before each model call. The options are the fields of `Options`.
        """
        return self.revise(messages, Options(**options)).messages

    def age(self, messages: list[Any], **options: Any) -> list[Any]:
        """Return the messages to send, with old results aged, for a history that `observe` or `see` has shortened."""
        return self.revise(messages, Options(**options, first_sight=False)).messages

    def revise(self, messages: list[Any], options: Options) -> Prepared:
        """Do what `prepare` does, and return the messages with a record of each change."""
        if not isinstance(messages, list):
            raise TypeError("the messages have to be a list")
        for seconds in (options.cache_ttl, options.idle):
            if not isinstance(seconds, Real | None):
                raise TypeError(f"cache_ttl and idle are numbers of seconds, not {seconds!r}")
        prepared = self._run_on_task(lambda task: self._preparer.prepare(task, messages, options))
        if prepared is None:
            return self._preparer.recover_from_fault(messages, options)
        if prepared.fault:
            self.fault = prepared.fault
        return prepared

    def recall(self, id: str | None, lines: str | None = None, grep: str | None = None) -> str:
        """Return the original of the output `id`, or only its `lines` (such as "10:20") or those that match `grep`.

        This counts as a complaint about the rules that removed those lines.
        """
        if not isinstance(lines, str | None):
            raise TypeError(f'lines is a text such as "10:20", not {lines!r}')
        return "".join(self.recalling(RecallRequest(str(id), lines, grep)))

    def recalling(self, request: RecallRequest, *, piped: bool = False) -> Iterator[str]:
        """Yield the requested original piece by piece, and then record the recall.

        That is a complaint about the rules that had removed the lines, and a cost in `stats`, unless the text is
        `piped` to another program and so not read by the agent.
        """
        tokens = 0
        for text in showing.read_original(self._keeper.task_for_reading(), request):
            tokens += estimate(text)
            yield text

        def work(task: Task) -> None:
            task.recalled.append(request.id)
            if not piped:
                showing.blame_rules(task, request)
                showing.log_recall_tokens(task, request.id, tokens)
            task.save()

        self._run_on_task(work)

    def complain(self, id: str | None = None) -> str:
        """Return the full output of `id`, or else of the last command, for an agent that has asked for it."""
        id = id or self._run_on_task(lambda task: task.state.latest.id)
        if not id:
            raise RecallError("this session has no output to bring back")
        return self.recall(id)

    def omitted(self, id: str) -> Iterator[str]:
        """Return the lines that rules removed from the output `id`. Unlike `recall`, this is not a complaint."""
        parts = self._keeper.task_for_reading().store.originals.parts(id)
        return (removal.text + "\n" for removal in removals(parts) if removal.rule)

    def record_usage(self, model: str, usage: object) -> None:
        """Record the token `usage` of the provider's last reply, for `stats`.

        Do nothing if the provider has counted nothing. Raise TypeError for counts that can't be read.
        """
        counts = usage_of(usage)
        if counts:
            self._run_on_task(
                lambda task: task.store.events.add_usage(task.agent.project, task.agent.key, model, counts)
            )

    def record_transcript(self, path: str) -> None:
        """Name the file in which the host records this agent's usage, for `stats`."""
        if path != self._transcript:
            self._transcript = path
            self._run_on_task(lambda task: task.store.events.link_transcript(task.agent.project, task.agent.key, path))

    def suspend(self) -> None:
        """Save a keyed session for the next process, without ending its task."""

        def work(task: Task) -> None:
            self._learner.finish(task)
            task.save()

        if self._keeper.is_open:
            self._run_on_task(work)
        self._keeper.release_task()

    def close(self, *, wait: bool = True) -> None:
        """End the task: learn from its remaining notes, and add its rules' scores to the pool.

        With `wait`, also spend up to a few seconds syncing with a shared pool.
        """

        def work(task: Task) -> None:
            if self._learner.adviser is None:
                self._learner.adviser = self._closing_adviser()
            self._learner.finish(task, closing=True)
            task.end()
            self.outcomes = upkeep.write_back_session(task.store, task.agent.key)
            if wait:
                upkeep.sync_briefly(task.store)

        if self._keeper.is_open or self._keeper.agent.persists:
            self._run_on_task(work)
        self._keeper.release_task()

    def _run_on_task(self, work: Callable[[Task], T]) -> T | None:
        """Lock the task, run `work` on it, and return the result.

        Return None if tersely is switched off, or after an exception, which `fault` then holds. Before the work, apply
        any new description and the rules learned in the background. After it, start learning from what the work has
        noted.
        """
        if self.settings.off:
            return None
        is_first_use = not self._keeper.is_open
        with suppress(Exception), self._keeper.locked_task() as task:  # the keeper records the exception
            if self._new_description:
                task.state.set_description(self._new_description)
                task.rules.plan(task.state.description)
                self._new_description = ""
            self._learner.adopt_proposals(task)
            result = work(task)
            self._learner.start_study(task)
            if is_first_use:
                self._keeper.sweep()
            return result
        return None

    def _adviser_for(self, model: Model | str) -> ModelAdviser | None:
        """Return an adviser that asks this model for rules, or None if no model is named."""
        if not model or model == "none":
            return None
        # Import it late: few sessions have a model, and its libraries would be a third of the resident's memory.
        adviser: ModelAdviser = import_module("tersely.rules.learning.adviser").ModelAdviser(model, self.settings.home)
        return adviser

    def _closing_adviser(self) -> ModelAdviser | None:
        """Return the adviser of a keyed session, which consults the configured model only as it closes."""
        return self._adviser_for(self.settings.model) if self._keeper.agent.persists else None
