"""Evolve the pool from recorded runs, round after round, until its best rules stay the same."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

from pydantic import BaseModel

from tersely.messages.tools import describe
from tersely.models import Model
from tersely.rules.pool import Outcome, Pool
from tersely.runs.records import Run, Step
from tersely.runs.tally import LISTED, saved
from tersely.runs.trial import BATCH, Attempt, Stage, Trial, fault_note, masked_runs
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
_ALL = 2**62  # as a number of rules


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
        """Whether the last round left the best rules in place. An empty pool has nothing that could settle."""
        if not self.rounds:
            return False
        last = self.rounds[-1]
        return last.rules > 0 and last.settled

    def add(self, played: _Played) -> None:
        """Count one run's use of the model, and keep its faults. Raises ModelError if the model has never replied."""
        self.model_answers += played.model_answers
        self.model_tokens += played.model_tokens
        has_replied = self.model_answers or self.model_tokens
        if played.model_faults and not has_replied:
            raise ModelError(played.model_faults[0])  # its name or key is likely wrong
        self.faults = list(dict.fromkeys(self.faults + played.model_faults + played.faults))[:LISTED]


@dataclass
class _Played:
    """What one run came to in one round."""

    before: int = 0  # characters of shell output
    after: int = 0
    model_answers: int = 0
    model_tokens: int = 0
    model_faults: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)  # requests to the model that wait for their answers
    faults: list[str] = field(default_factory=list)


def retention(before: list[str], after: list[str]) -> float:
    """The share of the top rules that a round left in place. A top that is still filling up has not settled."""
    size = max(len(before), len(after))
    stayed = set(before) & set(after)
    return len(stayed) / size if size else 1.0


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
    """Play the runs round after round until the best rules settle, and put what was learned into the store's pool.

    That pool changes only at the end, so a command that is run again asks a model the same questions.
    `advance` is called after each run of each round.
    """
    if model and workers.remote:
        raise WorkerError("a model's key and files stay on this machine; leave out --cluster, or add --model none")
    with closing(Trial(store, settings, workers)) as trial, closing(_Rounds(trial, model, batch, advance)) as rounds:
        lesson = rounds.lesson
        rounds.read(masked_runs(runs, workers))
        with _charging_the_model(store, lesson):
            rounds.play_until_settled(max_rounds)
        pool = Pool(store)
        for outcomes in rounds.outcomes:  # as tasks, not as a new pool, so that what live agents wrote meanwhile stays
            pool.write_back(outcomes)
    save_curve(store, lesson.runs, lesson.rounds)
    upkeep.sync_briefly(store)
    upkeep.release(store)
    return lesson


@contextmanager
def _charging_the_model(store: Store, lesson: Lesson) -> Iterator[None]:
    """Book the model's tokens at the end, even after a fault, unless the command stopped to wait for an answer."""
    try:
        yield
    except AnswerPending:
        lesson.model_tokens = 0  # the next call reads the same answers, and is charged for them
        raise
    finally:
        if lesson.model_tokens:
            store.events.add(project_of(), "", MODEL, 0, lesson.model_tokens)


class _Rounds:
    """Plays the same runs again and again against a trial's pool."""

    def __init__(self, trial: Trial, model: Model | None, batch_size: int, advance: Callable[[Lesson], None]) -> None:
        trial.settings.evolve = "full"
        self._trial = trial
        self._model = model
        self._batch_size = batch_size
        self._advance = advance
        self._runs = _Spool[Run]()
        self.outcomes = _Spool[list[Outcome]]()  # of each run in each round
        self.lesson = Lesson()

    def close(self) -> None:
        self._runs.close()
        self.outcomes.close()

    def read(self, runs: Iterable[Run]) -> None:
        """Keep the runs for all rounds. A pipe can't be read twice, and a live transcript would grow."""
        for run in runs:
            self._runs.add(run)
            self.lesson.runs += 1

    def play_until_settled(self, max_rounds: int) -> None:
        """Add rounds to the lesson, until one settles or there are `max_rounds`."""
        for number in range(1, max_rounds + 1):
            latest = self._play_round(number)
            self.lesson.rounds.append(latest)
            if latest.settled:
                return

    def _play_round(self, number: int) -> Round:
        """Play every run once, and compare the pool's ranking before and after."""
        old = self._ranking()
        before = 0
        after = 0
        complaints = 0
        for attempt in self._attempts():
            before += attempt.result.before
            after += attempt.result.after
            complaints += len([outcome for outcome in attempt.outcomes if outcome.replaced_by])
        new = self._ranking()
        return Round(
            number=number,
            retention_10=round(retention(old[:10], new[:10]), 3),
            retention_30=round(retention(old[:30], new[:30]), 3),
            rules=len(new),
            new_rules=len(set(new) - set(old)),
            complaints=complaints,
            characters_saved=saved(before, after) or 0.0,
        )

    def _attempts(self) -> Iterator[Attempt[_Played]]:
        """Play and record each run. Raises AnswerPending after a batch in which a request waits for its answer."""
        for batch in self._trial.batches(partial(_play, self._model), self._runs, lambda _: self._batch_size):
            pending: list[str] = []
            for attempt in batch:
                self.outcomes.add(attempt.outcomes)
                self.lesson.add(attempt.result)
                self._advance(self.lesson)
                pending += attempt.result.pending
                yield attempt
            if pending:
                raise AnswerPending("\n".join(dict.fromkeys(pending)))

    def _ranking(self) -> list[str]:
        """The names of the pool's learned rules, best first."""
        return [rule.name for rule in self._trial.pool.top(_ALL)]


def _play(model: Model | None, stage: Stage, run: Run) -> Attempt[_Played]:
    """Show one run to a new session, and return what that saved and learned."""
    played = _Played()
    watched_model = _Watched(model, played) if model else None
    with stage.session(run, watched_model) as session:
        for step, shown in _show_steps(run, session):
            if describe(step.call).kind.runs_commands:
                played.before += len(step.text)
                played.after += len(shown)
    if session.fault:
        played.faults.append(fault_note(run, session.fault))
    return Attempt(played, session.outcomes)


def _show_steps(run: Run, session: Session) -> Iterator[tuple[Step, str]]:
    """Tell the session of all that happened, as a host would. Yields each step with the text that it would show."""
    for number, call in enumerate(run.calls):
        if call.is_copy:
            continue
        if call.compacted_before:
            session.forget()
        if said := "\n".join([*call.input_texts, *call.thinking, *call.text]):
            session.note(said)
        for index, step in enumerate(call.steps):
            unique = replace(step.call, id=f"{number}.{index}")  # recorded ids may repeat, or be missing
            seen = session.see(unique, step.text, is_error=step.is_error, exit_code=step.exit_code)
            yield step, seen.text


class _Watched(Model):
    """A model whose every answer, fault and waiting request is noted. A session would keep only the last fault."""

    def __init__(self, model: Model, played: _Played) -> None:
        self._model = model
        self._played = played
        self.usage = model.usage

    def ask(self, prompt: str, schema: type[Answer]) -> Answer:
        """Ask the real model, and note how that went and what it cost."""
        tokens_before = self.usage.tokens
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
            self._played.model_tokens += self.usage.tokens - tokens_before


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
