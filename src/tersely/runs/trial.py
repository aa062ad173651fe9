"""Play recorded runs against a private copy of the pool, in batches, with one result wherever they are played."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from tersely.models import Model
from tersely.rules.pool import Outcome, Pool
from tersely.runs.records import ModelCall, Run, Step
from tersely.session import Session
from tersely.store import Store
from tersely.store.rounds import freeze, thaw
from tersely.support.secrets import mask
from tersely.support.settings import Settings
from tersely.support.workers import Workers

BATCH = 4
_FAULT_CHARS = 400

Result = TypeVar("Result")


@dataclass(frozen=True)
class Attempt(Generic[Result]):
    """What playing one run gave, and what its session learned."""

    result: Result
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Stage:
    """All that a worker needs beside the run."""

    pool: bytes
    settings: Settings

    @contextmanager
    def session(self, run: Run, model: Model | None = None) -> Iterator[Session]:
        """A session for one run, on its own copy of the pool in memory."""
        store = thaw(self.pool)
        with closing(store), Session(run.task, settings=self.settings, store=store, model=model) as session:
            yield session


class Trial:
    """A copy of the user's pool that runs may change, with settings that reach no model and no shared pool."""

    def __init__(self, store: Store, settings: Settings, workers: Workers) -> None:
        self._workers = workers
        self.settings = copy.copy(settings)
        self.settings.off = False
        self.settings.model = ""
        self.settings.pool = ""
        self._store = Store(None)
        self.pool = Pool(self._store)
        for rule in Pool(store).all():
            self.pool.put(rule)

    def close(self) -> None:
        self._store.close()

    def batches(
        self, play: Callable[[Stage, Run], Attempt[Result]], runs: Iterable[Run], size: Callable[[int], int]
    ) -> Iterator[Iterator[Attempt[Result]]]:
        """Play the runs in batches, and yield each batch's attempts. Read a batch to its end before taking the next.

        Each batch meets the pool as the one before left it. `size` gets the number of runs played so far.
        """
        runs = iter(runs)
        played = 0
        for first in runs:
            count = size(played)
            batch = chain([first], islice(runs, count - 1))
            stage = Stage(freeze(self._store), self.settings)
            yield self._writing_back(self._workers.map(partial(play, stage), batch))
            played += count

    def _writing_back(self, attempts: Iterator[Attempt[Result]]) -> Iterator[Attempt[Result]]:
        """Pass on each attempt, after putting what it learned into the pool."""
        for attempt in attempts:
            self.pool.write_back(attempt.outcomes)
            yield attempt


def fault_note(run: Run, fault: BaseException) -> str:
    """A line that tells the user of a fault in a run."""
    return f"{run.id}: {fault!r}"[:_FAULT_CHARS]


def masked_runs(runs: Iterable[Run], workers: Workers) -> Iterator[Run]:
    """Mask the runs' secrets, before they can reach a cluster. Local cores mask them too, for the same result."""
    return map(_masked_run, runs) if workers.remote else workers.map(_masked_run, runs)


def _masked_run(run: Run) -> Run:
    calls = [_masked_call(call) for call in run.calls]
    return replace(run, id=mask(run.id), project=mask(run.project), task=mask(run.task), calls=calls)


def _masked_call(call: ModelCall) -> ModelCall:
    steps = [_masked_step(step) for step in call.steps]
    return replace(
        call,
        input_texts=_masked(call.input_texts),
        thinking=_masked(call.thinking),
        text=_masked(call.text),
        steps=steps,
    )


def _masked_step(step: Step) -> Step:
    return replace(step, call=replace(step.call, arguments=_masked(step.call.arguments)), text=mask(step.text))


def _masked(value: Any, key: str = "") -> Any:
    """A JSON value with its strings masked. Each is read behind its key, which may be what marks it as a secret."""
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, key) for item in value]
    if not isinstance(value, str):
        return value
    text = mask(value)
    if not key:
        return text
    label = f"{key}: "
    return mask(label + text).removeprefix(label)
