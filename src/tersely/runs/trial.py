"""Play recorded runs against a private copy of the rule pool, with the same results on any number of workers."""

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

DEFAULT_BATCH_SIZE = 4
_MAX_FAULT_CHARS = 400

Result = TypeVar("Result")


@dataclass(frozen=True)
class PlayedRun(Generic[Result]):
    """The result of playing one run, and what its session learned about the rules that it used."""

    result: Result
    rule_outcomes: list[Outcome]


@dataclass(frozen=True)
class PoolSnapshot:
    """A serialised rule pool and the settings: all that a worker process needs to play a run."""

    serialised_store: bytes
    settings: Settings

    @contextmanager
    def open_session(self, run: Run, model: Model | None = None) -> Iterator[Session]:
        """Open a session for one run, with its own in-memory copy of the pool."""
        store = thaw(self.serialised_store)
        with closing(store), Session(run.task, settings=self.settings, store=store, model=model) as session:
            yield session


class PoolSandbox:
    """An in-memory copy of the user's rule pool, which runs can change without touching the real one."""

    def __init__(self, store: Store, settings: Settings, workers: Workers) -> None:
        """Copy the store's rules and the settings. Turn compression on, and the model and the shared pool off."""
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

    def play_in_batches(
        self,
        play: Callable[[PoolSnapshot, Run], PlayedRun[Result]],
        runs: Iterable[Run],
        batch_size: Callable[[int], int],
    ) -> Iterator[Iterator[PlayedRun[Result]]]:
        """Call `play` on each run in the workers, and yield an iterator over the results of each batch.

        All runs of a batch start from the same snapshot of the pool. Reading their results updates the pool, so
        finish one batch before taking the next. `batch_size` is called with the number of runs played so far.
        """
        remaining_runs = iter(runs)
        runs_played = 0
        # Each pass takes one run, to learn that there are more, and then the rest of its batch from the same iterator.
        for first_run in remaining_runs:
            size = batch_size(runs_played)
            batch = chain([first_run], islice(remaining_runs, size - 1))
            snapshot = PoolSnapshot(freeze(self._store), self.settings)
            results = self._workers.map(partial(play, snapshot), batch)
            yield self._update_pool_from(results)
            runs_played += size

    def _update_pool_from(self, played_runs: Iterator[PlayedRun[Result]]) -> Iterator[PlayedRun[Result]]:
        """Write what each run learned into the pool, and then yield that run."""
        for played in played_runs:
            self.pool.write_back(played.rule_outcomes)
            yield played


def fault_note(run: Run, fault: BaseException) -> str:
    """Return a short line that tells the user which run raised which exception."""
    return f"{run.id}: {fault!r}"[:_MAX_FAULT_CHARS]


def masked_runs(runs: Iterable[Run], workers: Workers) -> Iterator[Run]:
    """Yield copies of the runs with their secrets masked."""
    if workers.remote:  # mask in this process, so that no secret reaches the cluster
        return map(_masked_run, runs)
    return workers.map(_masked_run, runs)  # local workers need no masking, but must give the same results


def _masked_run(run: Run) -> Run:
    """Return a copy of the run with secrets masked in all of its text."""
    calls = [_masked_call(call) for call in run.calls]
    return replace(run, id=mask(run.id), project=mask(run.project), task=mask(run.task), calls=calls)


def _masked_call(call: ModelCall) -> ModelCall:
    """Return a copy of the model call with secrets masked in its input, its reply and its steps."""
    return replace(
        call,
        input_texts=_masked_json(call.input_texts),
        thinking=_masked_json(call.thinking),
        text=_masked_json(call.text),
        steps=[_masked_step(step) for step in call.steps],
    )


def _masked_step(step: Step) -> Step:
    """Return a copy of the step with secrets masked in the tool's arguments and its result."""
    call = replace(step.call, arguments=_masked_json(step.call.arguments))
    return replace(step, call=call, text=mask(step.text))


def _masked_json(value: Any, key: str = "") -> Any:
    """Return a copy of a JSON value with secrets masked in every string. `key` is the dict key that holds `value`."""
    if isinstance(value, dict):
        return {name: _masked_json(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked_json(item, key) for item in value]
    if not isinstance(value, str):
        return value
    text = mask(value)
    if not key:
        return text
    # Some secrets are recognisable only by their key, as in "password: hunter2", so mask again with the key in front.
    label = f"{key}: "
    return mask(label + text).removeprefix(label)
