"""Play recorded runs against a private copy of the pool, in batches, with one result wherever they are played."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from tersely import Observation
from tersely.models import Model
from tersely.output.command import command_of
from tersely.rules.pool import Outcome, Pool
from tersely.runs.records import SHELL, Run, Step
from tersely.session import Session
from tersely.session.recall import request_in
from tersely.store import Store
from tersely.store.rounds import freeze, thaw
from tersely.support.secrets import mask
from tersely.support.settings import Settings
from tersely.support.workers import Workers

BATCH = 4

Outcomes = list[Outcome]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Stage:
    """All that a worker needs beside the run."""

    pool: bytes
    settings: Settings

    @contextmanager
    def session(self, run: Run, model: Model | None = None) -> Iterator[Session]:
        store = thaw(self.pool)
        with closing(store), Session(run.task, settings=self.settings, store=store, model=model) as session:
            yield session


class Trial:
    def __init__(self, store: Store, settings: Settings, workers: Workers) -> None:
        self._workers = workers
        self.settings = copy.copy(settings)
        self.settings.off, self.settings.model, self.settings.pool = False, "", ""
        self._store = Store(None)
        self.pool = Pool(self._store)
        for rule in Pool(store).all():
            self.pool.put(rule)

    def close(self) -> None:
        self._store.close()

    def batches(
        self, play: Callable[[Stage, Run], tuple[Result, Outcomes]], runs: Iterable[Run], size: Callable[[int], int]
    ) -> Iterator[Iterator[tuple[Result, Outcomes]]]:
        """Each batch meets the pool as the one before left it. `size` gets the number of runs played so far."""
        runs, played = iter(runs), 0
        for first in runs:
            count = size(played)
            stage = Stage(freeze(self._store), self.settings)
            yield self._written(self._workers.map(partial(play, stage), chain([first], islice(runs, count - 1))))
            played += count

    def _written(self, results: Iterator[tuple[Result, Outcomes]]) -> Iterator[tuple[Result, Outcomes]]:
        for result, outcomes in results:
            self.pool.write_back(outcomes)
            yield result, outcomes


def masked_runs(runs: Iterable[Run], workers: Workers) -> Iterator[Run]:
    """Secrets must not reach a cluster. They are masked for local cores too, so that the result is the same."""
    return map(_masked, runs) if workers.remote else workers.map(_masked, runs)


def _masked(run: Run) -> Run:
    steps = [replace(s, thought=mask(s.thought), command=mask(s.command), output=mask(s.output)) for s in run.steps]
    return Run(mask(run.id), mask(run.task), mask(run.prefix), steps)


def take_step(session: Session, step: Step) -> Observation | None:
    """Tell the session of the step, as a host would. None for a result that isn't ours to compress."""
    if step.compacted_before:
        session.forget()
    session.note(step.thought)
    # A run recorded with tersely in place may hold recalls, whose ids belong to another store.
    if step.tool == SHELL and not request_in(command_of(step.command)):
        return session.observe(step.command, step.output, step.exit_code)
    session.note(step.command)
    session.note(step.output, tool=True)
    return None
