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


class Lessons:
    """One task's studies, one at a time. Call each method under the session's lock."""

    def __init__(self, adviser: ModelAdviser | None) -> None:
        self.adviser = adviser
        self._running: Future[Proposals] | None = None

    def begin(self, task: Task) -> None:
        """Start to study what the rules have noted, unless a study is under way."""
        if self._running is None and (study := task.rules.take_study()):
            self._running = Future()
            # No daemon: one that is inside RE2 when Python exits aborts the process.
            threading.Thread(target=self._propose, args=(study, self._running), daemon=False).start()

    def adopt(self, task: Task, *, wait: bool = False) -> None:
        """Put the study under way to use. The miner's is always awaited, so that results don't depend on timing."""
        running = self._running
        if running and (wait or running.done() or not self.adviser):
            self._running = None
            task.rules.adopt(running.result())
            self._book(task)
            task.save()

    def finish(self, task: Task, *, closing: bool = False) -> None:
        """Learn all that is left to learn, now."""
        self.adopt(task, wait=True)
        task.rules.learn(self.adviser, closing=closing)
        self._book(task)

    def _propose(self, study: Study, result: Future[Proposals]) -> None:
        try:
            result.set_result(study.propose(self.adviser))
        except Exception as fault:
            result.set_exception(fault)

    def _book(self, task: Task) -> None:
        if self.adviser and (tokens := self.adviser.take_tokens()):
            task.store.events.add(task.agent.project, "", MODEL, 0, tokens, session=task.agent.key)
