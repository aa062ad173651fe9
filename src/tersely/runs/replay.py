"""What recorded runs would have cost with tersely in place."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

from tersely.rules.task import UNCOVERED_CHARS
from tersely.runs.measures import Bill, Evidence
from tersely.runs.records import SHELL, Run, Step
from tersely.runs.tally import Loss, Tally, Uncovered
from tersely.runs.trial import BATCH, Outcomes, Stage, Trial, masked_runs, take_step
from tersely.session import Session
from tersely.store import Store
from tersely.support.settings import Settings
from tersely.support.tokens import count
from tersely.support.workers import Workers

_RECALL_TOKENS = 60  # what an agent writes to ask for an original
_COMMAND_CHARS = 70


def replay(
    runs: Iterable[Run],
    store: Store,
    settings: Settings,
    workers: Workers,
    *,
    age: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Tally:
    """Rules evolve as they would have, in a copy of the store's pool. `advance` is called after each run."""
    total = Tally()
    with closing(Trial(store, settings, workers)) as trial:
        # The pool changes less and less, so later batches can be large enough to keep many workers busy.
        batches = trial.batches(partial(_play, age), masked_runs(runs, workers), lambda played: max(BATCH, played // 4))
        for tally, _ in chain.from_iterable(batches):
            total.add(tally)
            advance()
    return total


def _play(age: bool, stage: Stage, run: Run) -> tuple[Tally, Outcomes]:
    with stage.session(run) as session:
        agent = _Agent(run, session, age)
        for number, step in enumerate(run.steps):
            agent.take(number, step)
    tally = agent.finish()
    if session.fault:
        tally.faults.append(f"{run.id}: {session.fault!r}"[:400])
    return tally, session.outcomes


class _Agent:
    """Takes the recorded steps, and pays for a recall wherever it needs a name that it was not shown."""

    def __init__(self, run: Run, session: Session, ages: bool) -> None:
        self._run, self._session, self._ages = run, session, ages
        self._tally, self._evidence = Tally(), Evidence()
        self._recorded, self._bill = (Bill(session.settings.cache_prices) for _ in range(2))
        self._messages: list[dict[str, Any]] = [{"role": "user", "content": run.prefix}]  # one for each size billed
        self._evidence.told(f"{run.prefix}\n{run.task}")
        size = count(run.prefix)
        self._recorded.add(size)
        self._bill.add(size)

    def take(self, number: int, step: Step) -> None:
        if step.compacted_before:
            del self._messages[1:]
            for each in self._recorded, self._bill, self._evidence:
                each.compact()
        if self._ages:
            self._age()
        self._recall_for(step)
        seen = take_step(self._session, step)
        shown = seen.text if seen else step.output
        written, before = count(step.thought + step.command), count(step.output)
        after = before if shown == step.output else count(shown)
        self._recorded.call(written)
        self._recorded.add(before)
        self._call(step, written, shown, after)
        if seen or self._ages:
            self._evidence.printed(number, step.output, shown)
        else:  # a result that we never change would only flatter the share that is kept
            self._evidence.told(shown)
        if seen:
            for counts in self._tally.counts, self._tally.programs[seen.program]:
                counts.update(outputs=1, before=before, after=after, uncovered=seen.uncovered)
            if seen.uncovered >= UNCOVERED_CHARS:
                self._tally.uncovered.append(Uncovered(seen.uncovered, seen.program, *self._place(number)))

    def finish(self) -> Tally:
        old, new = self._recorded, self._bill
        self._tally.counts.update(runs=1, total_before=old.tokens, total_after=new.tokens)
        self._tally.counts.update(price_before=round(old.price), price_after=round(new.price))
        return self._tally

    def _recall_for(self, step: Step) -> None:
        used, lost = self._evidence.typed(f"{step.thought}\n{step.command}")
        sources = sorted(set(lost.values()))
        self._tally.counts.update(evidence=used, lost=len(lost), recalls=len(sources))
        self._tally.losses += [Loss(name[:_COMMAND_CHARS], *self._place(source)) for name, source in lost.items()]
        for source in sources:
            original = self._run.steps[source].output
            self._call(Step(SHELL, "", "", original), _RECALL_TOKENS, original, count(original))
            self._evidence.printed(source, original, original)

    def _call(self, step: Step, written: int, shown: str, size: int) -> None:
        self._bill.call(written)
        self._bill.add(size)
        if self._ages:
            key, shell = f"call{len(self._messages)}", step.tool == SHELL
            arguments = json.dumps({"command": step.command}) if shell or step.command[:1] != "{" else step.command
            function = {"name": "bash" if shell else step.tool, "arguments": arguments}
            calls = [{"id": key, "type": "function", "function": function}]
            self._messages.append({"role": "assistant", "content": step.thought, "tool_calls": calls})
            self._messages.append({"role": "tool", "tool_call_id": key, "content": shown})

    def _age(self) -> None:
        aged = self._session.age(self._messages)
        if aged is not self._messages:
            for index, (old, new) in enumerate(zip(self._messages, aged, strict=True)):
                if old["content"] != new["content"]:
                    self._bill.change(index, count(new["content"]))
                    self._evidence.rewritten(old["content"], new["content"])
            self._messages = aged

    def _place(self, number: int) -> tuple[str, str, int]:
        command = " ".join(self._run.steps[number].command.split())
        return command[:_COMMAND_CHARS] + "…" * (len(command) > _COMMAND_CHARS), self._run.id, number + 1
