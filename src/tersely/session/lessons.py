"""Learn rules in a background thread, so that no request waits for a model."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from importlib import import_module
from typing import TYPE_CHECKING

from tersely.rules.learning.notes import Proposals
from tersely.rules.learning.study import Study
from tersely.session.task import Task
from tersely.store.events import MODEL
from tersely.support.settings import Settings

if TYPE_CHECKING:
    from tersely.models import Model
    from tersely.rules.learning.adviser import ModelAdviser

_HEAD_START_SECONDS = 0.01  # a study waits this long, so as not to compete with the reply for the GIL


def adviser_for(model: Model | str, settings: Settings) -> ModelAdviser | None:
    """Return an adviser that asks this model for rules, or None if no model is named."""
    if not model or model == "none":
        return None
    # Import it late: few sessions have a model, and its libraries would be a third of the resident's memory.
    adviser: ModelAdviser = import_module("tersely.rules.learning.adviser").ModelAdviser(model, settings.home)
    return adviser


class BackgroundLearner:
    """Runs one task's studies, one at a time. Call each method under the session's lock.

    A study looks at the outputs and complaints that the task has queued, and proposes changes to its rules.
    """

    def __init__(self, adviser: ModelAdviser | None) -> None:
        self.adviser = adviser
        self._running: Future[Proposals] | None = None
        self._result_wanted = threading.Event()

    def start_learning(self, task: Task) -> None:
        """Start a thread that learns rules from the task's queued notes, unless one is running or there are none."""
        if self._running is not None:
            return
        study = task.rules.take_study()
        if study is None:
            return
        self._running = Future()
        self._result_wanted.clear()
        # Not a daemon thread: one that is inside RE2 when Python exits aborts the process.
        threading.Thread(target=self._run_study, args=(study, self._running), daemon=False).start()

    def adopt_proposals(self, task: Task, *, wait: bool = False) -> None:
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
        self._result_wanted.set()  # ends the study's initial pause
        proposals = running.result()
        has_proposals = proposals != Proposals()
        if self.adviser or has_proposals:  # without a model, most studies find nothing and need no commit
            task.rules.adopt(proposals)
            self._record_model_tokens(task)
            task.save()

    def finish(self, task: Task, *, closing: bool = False) -> None:
        """Wait for the running study, then study the remaining notes in this thread."""
        self.adopt_proposals(task, wait=True)
        task.rules.learn(self.adviser, closing=closing)
        self._record_model_tokens(task)

    def _run_study(self, study: Study, result: Future[Proposals]) -> None:
        """Run a study in the background thread, and put its proposals or its exception into `result`.

        It first pauses briefly, so that the reply to the agent goes out undisturbed.
        """
        self._result_wanted.wait(_HEAD_START_SECONDS)
        try:
            result.set_result(study.propose(self.adviser))
        except Exception as fault:
            result.set_exception(fault)

    def _record_model_tokens(self, task: Task) -> None:
        """Write the tokens that the model has used since the last call to the ledger."""
        if self.adviser and (tokens := self.adviser.take_tokens()):
            task.store.events.add(task.agent.project, "", MODEL, 0, tokens, session=task.agent.key)
