"""Rules are proposed beside the agent's loop, so that no request waits for a model."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from tersely.rules.learning.notes import Proposals
from tersely.rules.learning.study import Study
from tersely.session.task import Task
from tersely.store.events import MODEL

if TYPE_CHECKING:
    from tersely.rules.learning.adviser import ModelAdviser

_HEAD_START_SECONDS = 0.01  # of the reply over a study, which would take turns with it at the interpreter


class Lessons:
    """One task's studies, one at a time. Call each method under the session's lock."""

    def __init__(self, adviser: ModelAdviser | None) -> None:
        self.adviser = adviser
        self._running: Future[Proposals] | None = None
        self._awaited = threading.Event()

    def begin(self, task: Task) -> None:
        """Start a thread that learns rules from the task's notes, unless one is running or there are none."""
        if self._running is None and (study := task.rules.take_study()):
            self._running = Future()
            self._awaited.clear()
            # No daemon: one that is inside RE2 when Python exits aborts the process.
            threading.Thread(target=self._propose, args=(study, self._running), daemon=False).start()

    def adopt(self, task: Task, *, wait: bool = False) -> None:
        """Apply the proposals of the running study, if there is one.

        A study that asks a model is awaited only with `wait`. Any other always is, so that results don't depend on
        timing.
        """
        running = self._running
        if running is None:
            return
        model_is_thinking = self.adviser is not None and not running.done()
        if model_is_thinking and not wait:
            return
        self._running = None
        self._awaited.set()
        proposals = running.result()
        if self.adviser or proposals != Proposals():  # the miner mostly finds nothing, and that needs no commit
            task.rules.adopt(proposals)
            self._book_model_tokens(task)
            task.save()

    def finish(self, task: Task, *, closing: bool = False) -> None:
        """Wait for the running study, then study the remaining notes in this thread."""
        self.adopt(task, wait=True)
        task.rules.learn(self.adviser, closing=closing)
        self._book_model_tokens(task)

    def _propose(self, study: Study, result: Future[Proposals]) -> None:
        """Run a study, in its own thread, and put its proposals or its fault into `result`."""
        self._awaited.wait(_HEAD_START_SECONDS)
        try:
            result.set_result(study.propose(self.adviser))
        except Exception as fault:
            result.set_exception(fault)

    def _book_model_tokens(self, task: Task) -> None:
        """Write the tokens that the model has used since the last call to the ledger."""
        if self.adviser and (tokens := self.adviser.take_tokens()):
            task.store.events.add(task.agent.project, "", MODEL, 0, tokens, session=task.agent.key)
