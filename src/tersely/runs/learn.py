"""Evolve the pool from recorded runs, round after round, until its best rules stay the same."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

from pydantic import BaseModel

from tersely.messages.tools import describe
from tersely.models import Model
from tersely.rules.pool import Outcome, Pool
from tersely.runs.records import Run
from tersely.runs.tally import LISTED, saved
from tersely.runs.trial import BATCH, Attempt, Stage, Trial, masked_runs
from tersely.session import Session
from tersely.store import Store
from tersely.store.events import MODEL
from tersely.store.rounds import Round, save_curve
from tersely.support.errors import AnswerPending, ModelError
from tersely.support.projects import project_of
from tersely.support.settings import Settings
from tersely.support.workers import WorkerError, Workers
from tersely.team import upkeep

Item = TypeVar("Item")
Answer = TypeVar("Answer", bound=BaseModel)

MAX_ROUNDS = 10
_ALL = 2**62


@dataclass
class Lesson:
    """What `learn` did."""

    runs: int = 0
    rounds: list[Round] = field(default_factory=list)
    model_answers: int = 0
    model_tokens: int = 0
    faults: list[str] = field(default_factory=list)  # the first few, the model's and ours

    @property
    def settled(self) -> bool:
        """An empty pool stays the same from round to round, but has nothing that could settle."""
        return bool(self.rounds and self.rounds[-1].rules and self.rounds[-1].settled)

    def add(self, played: _Played) -> None:
        self.model_answers += played.model_answers
        self.model_tokens += played.model_tokens
        if played.model_faults and not (self.model_answers or self.model_tokens):
            raise ModelError(played.model_faults[0])  # it has never replied, so its name or key is likely wrong
        self.faults = list(dict.fromkeys(self.faults + played.model_faults + played.faults))[:LISTED]


@dataclass
class _Played:
    before: int = 0
    after: int = 0
    model_answers: int = 0
    model_tokens: int = 0
    model_faults: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def retention(before: list[str], after: list[str]) -> float:
    """The share of the top rules that a round left in place. A top that is still filling up has not settled."""
    return len(set(before) & set(after)) / max(len(before), len(after)) if before or after else 1.0


def learn(
    runs: Iterable[Run],
    store: Store,
    settings: Settings,
    workers: Workers,
    *,
    model: Model | None = None,
    batch: int = BATCH,
    max_rounds: int = MAX_ROUNDS,
    advance: Callable[[Lesson], None] = lambda lesson: None,
) -> Lesson:
    """The store's pool changes only at the end, so a command that is run again asks a model the same questions.

    `advance` is called after each run of each round.
    """
    if model and workers.remote:
        raise WorkerError("a model's key and files stay on this machine; leave out --cluster, or add --model none")
    lesson = Lesson()
    with (
        closing(Trial(store, settings, workers)) as trial,
        closing(_Spool[Run]()) as tasks,
        closing(_Spool[list[Outcome]]()) as results,
    ):
        trial.settings.evolve = "full"
        for run in masked_runs(runs, workers):  # read once: a pipe has no second pass, and a live transcript grows
            tasks.add(run)
            lesson.runs += 1
        try:
            while len(lesson.rounds) < max_rounds and not any(round.settled for round in lesson.rounds):
                lesson.rounds.append(_round(trial, tasks, results, lesson, model, batch, advance))
        except AnswerPending:
            lesson.model_tokens = 0  # the next call reads the same answers, and is charged for them
            raise
        finally:
            if lesson.model_tokens:
                store.events.add(project_of(), "", MODEL, 0, lesson.model_tokens)
        pool = Pool(store)
        for outcomes in results:  # as tasks, not as a new pool, so that what live agents wrote meanwhile stays
            pool.write_back(outcomes)
    save_curve(store, lesson.runs, lesson.rounds)
    upkeep.sync_briefly(store)
    upkeep.release(store)
    return lesson


def _round(
    trial: Trial,
    tasks: Iterable[Run],
    results: _Spool[list[Outcome]],
    lesson: Lesson,
    model: Model | None,
    size: int,
    advance: Callable[[Lesson], None],
) -> Round:
    old = [rule.name for rule in trial.pool.top(_ALL)]
    before = after = complaints = 0
    for batch in trial.batches(partial(_play, model), tasks, lambda _: size):
        pending: list[str] = []
        for attempt in batch:
            results.add(attempt.outcomes)
            before += attempt.result.before
            after += attempt.result.after
            complaints += len([outcome for outcome in attempt.outcomes if outcome.replaced_by])
            pending += attempt.result.pending
            lesson.add(attempt.result)
            advance(lesson)
        if pending:
            raise AnswerPending("\n".join(dict.fromkeys(pending)))
    new = [rule.name for rule in trial.pool.top(_ALL)]
    return Round(
        number=len(lesson.rounds) + 1,
        retention_10=round(retention(old[:10], new[:10]), 3),
        retention_30=round(retention(old[:30], new[:30]), 3),
        rules=len(new),
        new_rules=len(set(new) - set(old)),
        complaints=complaints,
        characters_saved=saved(before, after) or 0.0,
    )


def _play(model: Model | None, stage: Stage, run: Run) -> Attempt[_Played]:
    played = _Played()
    with stage.session(run, model and _Watched(model, played)) as session:
        _take_steps(run, session, played)
    if session.fault:
        played.faults.append(f"{run.id}: {session.fault!r}"[:400])
    return Attempt(played, session.outcomes)


def _take_steps(run: Run, session: Session, played: _Played) -> None:
    """Tell the session of each step, as a host would."""
    for number, call in enumerate(run.calls):
        if call.copied:
            continue
        if call.compacted_before:
            session.forget()
        if said := "\n".join([*call.told, *call.thinking, *call.text]):
            session.note(said)
        for index, step in enumerate(call.steps):
            unique = replace(step.call, id=f"{number}.{index}")  # recorded ids may repeat, or be missing
            seen = session.see(unique, step.text, is_error=step.is_error, exit_code=step.exit_code)
            if describe(step.call).kind.runs_commands:
                played.before += len(step.text)
                played.after += len(seen.text)


class _Watched(Model):
    """A session keeps only its model's last failure. Whoever runs `learn` needs each request that waits, too."""

    def __init__(self, model: Model, played: _Played) -> None:
        self._model = model
        self._played = played
        self.usage = model.usage

    def ask(self, prompt: str, schema: type[Answer]) -> Answer:
        spent = self.usage.tokens
        try:
            answer = self._model.ask(prompt, schema)
            self._played.model_answers += 1
            return answer
        except AnswerPending as request:
            self._played.pending.append(str(request))
            raise
        except ModelError as error:
            self._played.model_faults.append(str(error))
            raise
        finally:
            self._played.model_tokens += self.usage.tokens - spent


class _Spool(Generic[Item]):
    """A list in a private temporary file: first add to it, then read it as often as needed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._count = 0

    def add(self, item: Item) -> None:
        pickle.dump(item, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))

    def close(self) -> None:
        self._file.close()
