"""What recorded runs cost, and what they would have cost with tersely in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from tersely.messages.tools import describe
from tersely.output import command as commands
from tersely.runs.breakdown import break_down, name_of
from tersely.runs.metering import Meter, Terms
from tersely.runs.playback import Playback, Played, Sight
from tersely.runs.records import Run
from tersely.runs.routes import ROUTES, Ageing, route_name
from tersely.runs.tally import Account, Bill, Loss, Outcome, Results, Tally, Uncovered
from tersely.runs.trial import BATCH, Attempt, Stage, Trial, masked_runs
from tersely.store import Store
from tersely.support.settings import Settings
from tersely.support.workers import Workers

_COMMAND_CHARS = 70
_LONG_CHARS = 3000  # a shell output of this length that keeps nine tenths of it is listed as uncovered


def replay(
    runs: Iterable[Run],
    store: Store,
    settings: Settings,
    workers: Workers,
    *,
    terms: Terms | None = None,
    age: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Tally:
    """Play each run with and without ageing. `age` says whose losses to list; `advance` is called after each run.

    Rules evolve as they would have, in a copy of the store's pool.
    """
    total = Tally()
    play = partial(_play, terms or Terms(cache_prices=settings.cache_prices), age)
    with closing(Trial(store, settings, workers)) as trial:
        # The pool changes less and less, so later batches can be large enough to keep many workers busy.
        batches = trial.batches(play, masked_runs(runs, workers), lambda played: max(BATCH, played // 4))
        for attempt in chain.from_iterable(batches):
            total.add(attempt.result)
            advance()
    return total


def _play(terms: Terms, age: bool, stage: Stage, run: Run) -> Attempt[Tally]:
    host = route_name(terms.host or run.host)
    route = ROUTES[host]
    meter = Meter(run, terms, route.unrecorded_tokens)
    with stage.session(run) as session:
        plain = Playback(meter, route, session, age=False).play()
    aged = plain
    faults = [session.fault]
    if _may_age(meter, route.ageing):
        with stage.session(run) as second:
            aged = Playback(meter, route, second, age=True).play()
        faults.append(second.fault)

    tally = Tally(parts=break_down(meter))
    tally.hosts[host] = Account(_bill(meter, terms), _outcome(plain), _outcome(aged))
    tally.faults = list(dict.fromkeys(f"{run.id}: {fault!r}"[:400] for fault in faults if fault))
    tally.unpriced = {
        terms.model or each.call.model
        for each in meter.calls
        if each.tariff.assumed or not (terms.model or each.call.model)
    }
    for name, source in (aged if age else plain).lost:
        tally.losses.append(Loss(_short(name), _short(source.label), run.id, source.step))
    for sight in plain.sights:
        _count(sight, meter, run, tally)
    return Attempt(tally, session.outcomes)


def _may_age(meter: Meter, ageing: Ageing) -> bool:
    """Whether a second play could differ from the first."""
    if ageing is Ageing.BETWEEN_TURNS:
        return any(each.call.starts_turn and each.idle >= each.tariff.prices.ttl for each in meter.calls)
    return ageing is Ageing.ANY_CALL


def _bill(meter: Meter, terms: Terms) -> Bill:
    bill = Bill(runs=1)
    for each in meter.calls:
        if each.call.copied:
            continue
        bill.calls += 1
        bill.tokens += each.usage.input + each.usage.output
        bill.dollars += each.tariff.cost(each.usage)
        bill.dollars_by_clock += each.tariff.cost(each.by_clock)
        if each.call.usage:
            bill.recorded_calls += 1
        # Some versions of Claude Code record a reply's usage as it begins, when only a few tokens are written.
        written = meter.reply_size(each.call)
        if each.usage.output < written / 4:
            bill.unrecorded_output += each.tariff.output_cost(written - each.usage.output)
    if terms.cache_ttl is not None:
        bill.repriced_calls = bill.recorded_calls
    return bill


def _outcome(played: Played) -> Outcome:
    return Outcome(played.tokens, played.dollars, played.recalls, played.rewrites, played.evidence, len(played.lost))


def _count(sight: Sight, meter: Meter, run: Run, tally: Tally) -> None:
    original = sight.step.text
    tool = describe(sight.step.call)
    program = name_of(sight.step.call)
    results = Results(1, meter.count(original), meter.count(sight.shown))
    if tool.kind.runs_commands:
        stayed = len(original) >= _LONG_CHARS and len(sight.shown) > 0.9 * len(original)
        if stayed and commands.command_of(tool.command).kind is not commands.Kind.READ:
            results.uncovered = len(original)
            tally.uncovered.append(Uncovered(len(original), program, _short(tool.label), run.id, sight.number))
        tally.shell.add(results)
    tally.programs[program].add(results)


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _COMMAND_CHARS else line[:_COMMAND_CHARS] + "…"
