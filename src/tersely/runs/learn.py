"""Learn rules from recorded runs, by playing them round after round until the best rules stop changing."""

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
from tersely.runs.tally import MAX_EXAMPLES, percent_saved
from tersely.runs.trial import DEFAULT_BATCH_SIZE, PlayedRun, PoolSandbox, PoolSnapshot, fault_note, masked_runs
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
_NO_LIMIT = 2**62  # larger than any number of rules


@dataclass
class LearningReport:
    """The totals and the rounds of one `learn` command."""

    runs: int = 0
    rounds: list[Round] = field(default_factory=list)
    model_answers: int = 0
    model_tokens: int = 0
    faults: list[str] = field(default_factory=list)  # the first few errors, from the model or from tersely

    @property
    def settled(self) -> bool:
        """Return whether the pool has learned rules, and the last round left the best of them in place."""
        if not self.rounds:
            return False
        last_round = self.rounds[-1]
        return last_round.rules > 0 and last_round.settled

    def add_run(self, stats: _RunStats) -> None:
        """Add one run's model usage and faults. Raises ModelError if the model failed and has never replied."""
        self.model_answers += stats.model_answers
        self.model_tokens += stats.model_tokens
        has_replied = self.model_answers or self.model_tokens
        if stats.model_faults and not has_replied:
            raise ModelError(stats.model_faults[0])  # the model's name or API key is probably wrong
        all_faults = self.faults + stats.model_faults + stats.faults
        unique_faults = list(dict.fromkeys(all_faults))
        self.faults = unique_faults[:MAX_EXAMPLES]


@dataclass
class _RunStats:
    """The counts and errors from playing one run once."""

    chars_before: int = 0  # of shell output, before compression
    chars_after: int = 0
    model_answers: int = 0
    model_tokens: int = 0
    model_faults: list[str] = field(default_factory=list)
    pending_requests: list[str] = field(default_factory=list)  # questions to the model that have no answer yet
    faults: list[str] = field(default_factory=list)


def retention(before: list[str], after: list[str]) -> float:
    """Return the share of the top rules that are the same before and after a round, or 1 if there are none.

    The share is of the longer list, so a list that is still growing scores less than 1.
    """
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
    batch: int = DEFAULT_BATCH_SIZE,
    max_rounds: int = MAX_ROUNDS,
    advance: Callable[[LearningReport], None] = lambda report: None,
) -> LearningReport:
    """Play the runs round after round until the best rules stop changing, and save what was learned to the store.

    The store's pool changes only at the end, so an interrupted command asks the model the same questions when it is
    run again. `advance` is called after each run of each round, to show progress.
    """
    if model and workers.remote:
        raise WorkerError("a model's key and files stay on this machine; leave out --cluster, or add --model none")
    with (
        closing(PoolSandbox(store, settings, workers)) as sandbox,
        closing(_Learner(sandbox, model, batch, advance)) as learner,
    ):
        report = learner.report
        learner.load_runs(masked_runs(runs, workers))
        with _record_model_tokens_on_exit(store, report):
            learner.play_until_settled(max_rounds)
        # Copying the sandbox's pool over the real one would lose what live agents have learned meanwhile.
        real_pool = Pool(store)
        for outcomes in learner.rule_outcomes:
            real_pool.write_back(outcomes)
    save_curve(store, report.runs, report.rounds)
    # If there is a team pool, send it the new rules: first directly, and what remains in the background.
    upkeep.sync_briefly(store)
    upkeep.sync_if_needed(store)
    return report


@contextmanager
def _record_model_tokens_on_exit(store: Store, report: LearningReport) -> Iterator[None]:
    """Record the tokens that the model used when the block ends, even if it ends in an error."""
    try:
        yield
    except AnswerPending:
        # The user will supply the answer and run the command again, and that run is charged for all the answers.
        report.model_tokens = 0
        raise
    finally:
        if report.model_tokens:
            store.events.add(project_of(), "", MODEL, 0, report.model_tokens)


class _Learner:
    """Plays the same runs round after round against a sandboxed rule pool."""

    def __init__(
        self, sandbox: PoolSandbox, model: Model | None, batch_size: int, on_progress: Callable[[LearningReport], None]
    ) -> None:
        sandbox.settings.evolve = "full"  # learn new rules, whatever the user's setting is
        self._sandbox = sandbox
        self._model = model
        self._batch_size = batch_size
        self._on_progress = on_progress
        self._runs = _DiskList[Run]()
        self.rule_outcomes = _DiskList[list[Outcome]]()  # one list for each run of each round
        self.report = LearningReport()

    def close(self) -> None:
        self._runs.close()
        self.rule_outcomes.close()

    def load_runs(self, runs: Iterable[Run]) -> None:
        """Save the runs so that every round plays the same ones. A pipe can't be read twice, and a live log grows."""
        for run in runs:
            self._runs.append(run)
            self.report.runs += 1

    def play_until_settled(self, max_rounds: int) -> None:
        """Play rounds and add them to the report, until the best rules stop changing or `max_rounds` is reached."""
        for number in range(1, max_rounds + 1):
            latest_round = self._play_round(number)
            self.report.rounds.append(latest_round)
            if latest_round.settled:
                return

    def _play_round(self, number: int) -> Round:
        """Play every run once, and return how much that saved and how the ranking of the rules changed."""
        old_ranking = self._ranked_rule_names()
        chars_before = 0
        chars_after = 0
        complaints = 0
        for played in self._play_all_runs():
            chars_before += played.result.chars_before
            chars_after += played.result.chars_after
            # A rule is replaced when the agent turns out to need a line that it removed.
            complaints += len([outcome for outcome in played.rule_outcomes if outcome.replaced_by])
        new_ranking = self._ranked_rule_names()
        return Round(
            number=number,
            retention_10=round(retention(old_ranking[:10], new_ranking[:10]), 3),
            retention_30=round(retention(old_ranking[:30], new_ranking[:30]), 3),
            rules=len(new_ranking),
            new_rules=len(set(new_ranking) - set(old_ranking)),
            complaints=complaints,
            characters_saved=percent_saved(chars_before, chars_after) or 0.0,
        )

    def _play_all_runs(self) -> Iterator[PlayedRun[_RunStats]]:
        """Play each run, add it to the report, and yield it.

        If questions to the model are still unanswered at the end of a batch, raise AnswerPending with all of them.
        """
        play = partial(_play_run, self._model)
        for batch in self._sandbox.play_in_batches(play, self._runs, batch_size=lambda _: self._batch_size):
            pending_requests: list[str] = []
            for played in batch:
                self.rule_outcomes.append(played.rule_outcomes)
                self.report.add_run(played.result)
                self._on_progress(self.report)
                pending_requests += played.result.pending_requests
                yield played
            if pending_requests:
                unique_requests = dict.fromkeys(pending_requests)
                raise AnswerPending("\n".join(unique_requests))

    def _ranked_rule_names(self) -> list[str]:
        """Return the names of the pool's learned rules, best first."""
        return [rule.name for rule in self._sandbox.pool.top(_NO_LIMIT)]


def _play_run(model: Model | None, snapshot: PoolSnapshot, run: Run) -> PlayedRun[_RunStats]:
    """Play one run through a new session, and return how much shell output it saved and what the session learned."""
    stats = _RunStats()
    tracked_model = _TrackedModel(model, stats) if model else None
    with snapshot.open_session(run, tracked_model) as session:
        for step, compressed_text in _compress_steps(run, session):
            if describe(step.call).kind.runs_commands:
                stats.chars_before += len(step.text)
                stats.chars_after += len(compressed_text)
    if session.fault:
        stats.faults.append(fault_note(run, session.fault))
    return PlayedRun(stats, session.outcomes)


def _compress_steps(run: Run, session: Session) -> Iterator[tuple[Step, str]]:
    """Feed a run's events to the session as a host would, and yield each step with its compressed result."""
    for call_index, call in enumerate(run.calls):
        if call.is_copy:
            continue
        if call.compacted_before:
            session.forget()
        conversation_text = "\n".join(call.input_texts + call.thinking + call.text)
        if conversation_text:
            session.note(conversation_text)
        for step_index, step in enumerate(call.steps):
            tool_call = replace(step.call, id=f"{call_index}.{step_index}")  # recorded ids may repeat, or be missing
            compressed = session.see(tool_call, step.text, is_error=step.is_error, exit_code=step.exit_code)
            yield step, compressed.text


class _TrackedModel(Model):
    """Wraps a model to record every answer, error and pending request. A session keeps only the last error."""

    def __init__(self, model: Model, stats: _RunStats) -> None:
        self._model = model
        self._stats = stats
        self.usage = model.usage

    def ask(self, prompt: str, schema: type[Answer]) -> Answer:
        """Ask the wrapped model, and record the outcome and the tokens used in the run's stats."""
        tokens_before = self.usage.tokens
        try:
            answer = self._model.ask(prompt, schema)
            self._stats.model_answers += 1
            return answer
        except AnswerPending as request:
            self._stats.pending_requests.append(str(request))
            raise
        except ModelError as error:
            self._stats.model_faults.append(str(error))
            raise
        finally:
            self._stats.model_tokens += self.usage.tokens - tokens_before


class _DiskList(Generic[Item]):
    """A list in a temporary file, to save memory. Append all items first; then iterate as often as needed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._count = 0

    def append(self, item: Item) -> None:
        """Write an item to the end of the file."""
        pickle.dump(item, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Item]:
        """Rewind the file, and load the items one at a time."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))

    def close(self) -> None:
        self._file.close()
