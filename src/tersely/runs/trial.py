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
        store = thaw(self.pool)
        with closing(store), Session(run.task, settings=self.settings, store=store, model=model) as session:
            yield session


class Trial:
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
        """Each batch meets the pool as the one before left it. `size` gets the number of runs played so far."""
        runs = iter(runs)
        played = 0
        for first in runs:
            count = size(played)
            stage = Stage(freeze(self._store), self.settings)
            yield self._written(self._workers.map(partial(play, stage), chain([first], islice(runs, count - 1))))
            played += count

    def _written(self, attempts: Iterator[Attempt[Result]]) -> Iterator[Attempt[Result]]:
        for attempt in attempts:
            self.pool.write_back(attempt.outcomes)
            yield attempt


def masked_runs(runs: Iterable[Run], workers: Workers) -> Iterator[Run]:
    """Secrets must not reach a cluster. They are masked for local cores too, so that the result is the same."""
    return map(_masked_run, runs) if workers.remote else workers.map(_masked_run, runs)


def _masked_run(run: Run) -> Run:
    calls = [_masked_call(call) for call in run.calls]
    return replace(run, id=mask(run.id), project=mask(run.project), task=mask(run.task), calls=calls)


def _masked_call(call: ModelCall) -> ModelCall:
    steps = [_masked_step(step) for step in call.steps]
    return replace(call, told=_masked(call.told), thinking=_masked(call.thinking), text=_masked(call.text), steps=steps)


def _masked_step(step: Step) -> Step:
    return replace(step, call=replace(step.call, arguments=_masked(step.call.arguments)), text=mask(step.text))


def _masked(value: Any, key: str = "") -> Any:
    """A JSON value with its strings masked. Each is read behind its key, which may be what marks it as a secret."""
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, key) for item in value]
    if isinstance(value, str):
        return mask(f"{key}: {mask(value)}").removeprefix(f"{key}: ") if key else mask(value)
    return value
