"""One agent's task: observe, recall, feedback, close."""

from __future__ import annotations

import os
from _thread import RLock

from tersely.output.command import command_of
from tersely.output.context import keys_of_note
from tersely.session.feedback import Latest
from tersely.session.observation import Arrival, Observation, compress
from tersely.session.recall import Request, parse_request, project_of, ran, removals, request_in
from tersely.session.task import Agent, Task, is_too_long
from tersely.store import Store
from tersely.store.events import RECALL
from tersely.support.errors import RecallError, TerselyError
from tersely.support.settings import Settings
from tersely.support.tokens import count, estimate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Self, TypeVar

    from tersely.models import Model
    from tersely.rules.learning.adviser import ModelAdviser
    from tersely.session.ageing import Ageing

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
        """`key` names a session that goes on in other processes, and `limit` is the length at which the host cuts.

        A `private` session recalls only its own outputs, so that parallel trials can't read each other's.
        """
        self.settings = settings or Settings(home)
        self.outcomes: list[dict[str, Any]] = []  # what `close` wrote back
        self.fault: Exception | None = None  # the last one that made an output pass through
        name = key or f"api:{os.urandom(8).hex()}"
        self._agent = Agent(name, bool(key), project_of(project), program, limit, pointers)
        self._description, self._given_store, self._private, self._lock = task, store, private, RLock()
        self._task: Task | None = None
        self._ageing: Ageing | None = None
        # A hook can't wait for a model, so a keyed session consults the configured one only when it closes.
        self._adviser = self._adviser_for(model or ("" if key else self.settings.model))

    @property
    def model_error(self) -> TerselyError | None:
        """Why the model last gave no answer. The built-in methods did its work then."""
        return self._adviser.error if self._adviser else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def task(self) -> str:
        return self._description or self._safely(lambda task: task.description) or ""

    @task.setter
    def task(self, description: str) -> None:
        self._description = description
        self._safely(lambda task: setattr(task.rules, "planned", False))

    def observe(
        self,
        command: str,
        output: str,
        exit_code: int | None = None,
        *,
        baseline: str | None = None,
        fits: Callable[[str], bool] | None = None,
        after: Observation | None = None,
        framed: Callable[[str], str] | None = None,
    ) -> Observation:
        """What the agent should read in place of `output`; on any fault, `output` itself.

        `baseline` is what the host would show, where that is less than the output. `fits` says whether the host can
        take a given replacement. `after` is the previous piece, for an output that arrives in pieces.
        `framed` gives the message that the host makes of a text; savings are then counted on that, exactly.
        """
        if not isinstance(command, str) or not isinstance(output, str):
            raise TypeError("observe takes the command and its output as str")

        def work(task: Task) -> Observation:
            new = Arrival(command_of(command), output, exit_code, baseline, fits, after, framed)
            arguments = None if after else request_in(new.command)
            return self._answer(task, new, arguments) if arguments else compress(task, new)

        return (None if self.settings.off or is_too_long(output) else self._safely(work)) or Observation(output)

    def note(self, text: str, *, tool: bool = False) -> None:
        """Other text that entered the context. `tool` says that it comes of other work, not of reasoning."""

        def work(task: Task) -> None:
            task.latest.notes += 1 + tool
            task.remember(text, id="tool" * tool, keys=None if tool or "```" not in text else keys_of_note(text))

        if not self.settings.off:
            self._safely(work)

    def recall(self, id: str | None, lines: str | None = None, grep: str | None = None) -> str:
        """The original, or the part asked for. It counts as a complaint about the rules that removed those lines."""
        return "".join(self.recalling(Request(str(id), lines, grep)))

    def recalling(self, request: Request, *, counts: bool = True) -> Iterator[str]:
        """A recall, piece by piece."""
        with self._lock:
            originals = self._open().store.originals
            output = originals.get(request.id, self._agent.project)
            if self._private and output.session != self._agent.key:
                raise RecallError(f"output {request.id} belongs to another session")
            tokens = 0
            for text in request.read(originals.parts(request.id)):
                tokens += estimate(text)
                yield text

        def record(task: Task) -> None:
            if self._ageing:
                self._ageing.recalled(request.id)
            for blame in request.blamed():
                task.rules.complain(*blame)
            if counts:
                task.store.events.add(self._agent.project, output.program, RECALL, 0, tokens)
            task.save()

        self._safely(record)  # a read-only store still gives the text

    def omitted(self, id: str) -> Iterator[str]:
        """The lines that rules removed from an output. Asking is no complaint."""
        return (text + "\n" for _, _, _, rule, text in removals(self._open().store.originals.parts(id)) if rule)

    def complain(self, id: str | None = None) -> str:
        """The agent asked for the full output: of `id`, or else of the last command."""
        if not (id := id or self._safely(lambda task: task.latest.id)):
            raise RecallError("this session has no output to bring back")
        return self.recall(id)

    def forget(self) -> None:
        """The host compacted its context, so earlier text can't be pointed to."""
        self._safely(Task.forget)

    def age(self, messages: list[Any]) -> list[Any]:
        """The history with old tool results as digests; the same list unless that pays for a new prompt cache."""

        def work(task: Task) -> list[Any]:
            if self._ageing is None:
                from tersely.session.ageing import Ageing

                where = {"project": task.agent.project, "session": task.agent.key, "program": task.agent.program}
                self._ageing = Ageing(task.store, prices=self.settings.cache_prices or (0.1, 1.25), **where)
            aged: list[Any] = self._ageing.age(messages)
            if self._ageing.rewrote:
                task.forget()
                task.save()
            return aged

        return (None if self.settings.off else self._safely(work)) or messages

    def suspend(self) -> None:
        """Save a keyed session for the next process, without ending its task."""
        if self._task:
            self._safely(Task.save)
            self._release()

    def close(self, *, wait: bool = True) -> None:
        """End the task, and write its proven rules back. A shared pool gets a few seconds, or with no `wait` none."""

        def work(task: Task) -> None:
            if task.uncovered and (adviser := self._adviser_for(self.settings.model)):
                task.adviser = adviser
                adviser.review(task.uncovered, task.store, task.rules)
            task.forget()
            task.save(open=False)
            self.outcomes = task.store.write_back(self._agent.key)
            if wait:
                task.store.sync_briefly()

        if self._task or (self._agent.persists and not self.settings.off):
            self._safely(work)
            self._release()

    def _open(self) -> Task:
        if self._task is None:
            store = self._given_store or Store(self.settings.home, self.settings.pool)
            self._task = Task(store, self._agent, self.settings, self._adviser)
            self._safely(lambda task: store.sweep())
        self._task.description = self._description or self._task.description
        return self._task

    def _release(self) -> None:
        with self._lock:
            if self._task and not self._given_store:
                self._task.store.close()
            self._task = self._ageing = None

    def _safely(self, work: Callable[[Task], T]) -> T | None:
        with self._lock:
            try:
                return work(self._open())
            except Exception as fault:
                self.fault = fault
                return None

    def _adviser_for(self, model: Model | str) -> ModelAdviser | None:
        if not model or model == "none":
            return None
        from tersely.rules.learning.adviser import ModelAdviser

        return ModelAdviser(model, self.settings.home)

    def _answer(self, task: Task, new: Arrival, arguments: list[str]) -> Observation:
        """Answer `tersely show`, as the agent's shell may be in a container without us."""
        has_run, id = ran(new.command, new.output, new.exit_code), None
        try:
            request = parse_request(arguments)
            text, id = "".join(self.recalling(request, counts=not (has_run or new.framed))), request.id
        except TerselyError as error:
            text = f"tersely: {error}\n"
        if has_run and (len(new.command.simples) > 1 or new.command.simples[0].silent or not id):
            text = new.output
        elif new.command.programs != ["tersely"]:
            text = f"{new.output.rstrip()}\n{text}"
        text = text if new.fits(text) else new.output
        if id and new.framed and not has_run:
            program = task.store.originals.get(id).program
            task.store.events.add(task.agent.project, program, RECALL, 0, count(new.framed(text)))
        task.latest = Latest()
        task.remember(new.baseline if text == new.output and new.baseline else text, new.command.text[:200])
        return Observation(text, id, "tersely")
