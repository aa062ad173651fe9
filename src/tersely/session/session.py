"""One agent's task, as its host sees it: results in, what to read out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tersely.messages.parts import Call
from tersely.messages.usage import usage_of
from tersely.rules.pool import Outcome
from tersely.session import showing, sight
from tersely.session.keeper import TaskKeeper
from tersely.session.lessons import BackgroundLearner, adviser_for
from tersely.session.observation import Observation, Sighting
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

T = TypeVar("T")


class Session:
    """The public face of one agent's task. A fault of ours never raises: the text passes through."""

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
        self._learner = BackgroundLearner(adviser_for(model or configured_model, self.settings))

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
        if not isinstance(call, Call) or not isinstance(text, str):
            raise TypeError("see takes a tersely.messages.parts.Call and its result as str")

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
        self._run_on_task(lambda task: sight.note(task, text, tool=tool))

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
        options.check_types()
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
        self._run_on_task(lambda task: showing.record_reading(task, request, tokens, piped=piped))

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

        Do nothing if it has no count of input tokens. Raise TypeError for counts that can't be read.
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
        if self._keeper.is_open or self._keeper.agent.persists:
            self._run_on_task(lambda task: self._end_task(task, wait=wait))
        self._keeper.release_task()

    def _end_task(self, task: Task, *, wait: bool) -> None:
        """Do the work of `close` on the locked task."""
        if task.agent.persists and self._learner.adviser is None:
            self._learner.adviser = adviser_for(self.settings.model, self.settings)
        self._learner.finish(task, closing=True)
        task.end()
        self.outcomes = upkeep.write_back_session(task.store, task.agent.key)
        if wait:
            upkeep.sync_briefly(task.store)

    def _run_on_task(self, work: Callable[[Task], T]) -> T | None:
        """Lock the task, run `work` on it, and return the result.

        Return None if tersely is switched off, or after an exception, which `fault` then holds.
        """
        if self.settings.off:
            return None
        is_first_use = not self._keeper.is_open
        try:
            with self._keeper.locked_task() as task:
                self._bring_up_to_date(task)
                result = work(task)
                self._learner.start_learning(task)
                if is_first_use:  # once in a session is often enough
                    self._keeper.delete_expired_data()
        except Exception:  # no fault of ours may end the agent's run; `locked_task` has recorded it
            return None
        return result

    def _bring_up_to_date(self, task: Task) -> None:
        """Give the task any new description, and the rules that were learned in the background."""
        if self._new_description:
            task.set_description(self._new_description)
            self._new_description = ""
        self._learner.adopt_proposals(task)
