"""What recorded runs cost, and what they would have cost with tersely in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from tersely.messages.tools import describe
from tersely.output import command as commands
from tersely.runs.breakdown import break_down, name_of
from tersely.runs.metering import Meter, Metered, Terms
from tersely.runs.playback import Playback, Played, Sight
from tersely.runs.records import Run
from tersely.runs.routes import Ageing, Route, route_for, route_name
from tersely.runs.tally import Account, Bill, FirstSight, Loss, Outcome, Tally, Uncovered
from tersely.runs.trial import BATCH, Attempt, Stage, Trial, fault_note, masked_runs
from tersely.store import Store
from tersely.support.settings import Settings
from tersely.support.workers import Workers

_COMMAND_CHARS = 70
_LONG_CHARS = 3000
_NEARLY_WHOLE = 0.9
_PLAUSIBLE_OUTPUT = 0.25  # the least share of a reply's size that a true record of its output has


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
        batches = trial.batches(play, masked_runs(runs, workers), _batch_size)
        for attempt in chain.from_iterable(batches):
            total.add(attempt.result)
            advance()
    return total


def _batch_size(runs_played: int) -> int:
    """The size of the next batch. The pool changes less and less, so later ones can keep many workers busy."""
    return max(BATCH, runs_played // 4)


def _play(terms: Terms, age: bool, stage: Stage, run: Run) -> Attempt[Tally]:
    """Play one run without ageing and with it, and return its figures. The pool learns from the first play only."""
    host = route_name(terms.host or run.host)
    route = route_for(host, stage.settings)
    meter = Meter(run, terms, route.unrecorded_tokens)
    with stage.session(run) as session:
        plain = Playback(meter, route, session, age=False).play()
    aged = plain
    faults = [session.fault]
    if _may_age(meter, route):
        with stage.session(run) as second:
            aged = Playback(meter, route, second, age=True).play()
        faults.append(second.fault)

    tally = Tally(routes={host: route}, parts=break_down(meter), unpriced=_unpriced_models(meter, terms))
    tally.hosts[host] = Account(_bill(meter, terms), without_age=_outcome(plain), with_age=_outcome(aged))
    tally.faults = list(dict.fromkeys(fault_note(run, fault) for fault in faults if fault))
    tally.losses = _losses(aged if age else plain, run)
    for sight in plain.sights:
        tally.add_result(_first_sight(sight, meter, run))
    return Attempt(tally, session.outcomes)


def _may_age(meter: Meter, route: Route) -> bool:
    """Whether a play with ageing could differ from one without."""
    cold_calls = [metered.call for metered in meter.calls if metered.idle >= metered.tariff.prices.ttl]
    if route.ageing is Ageing.BETWEEN_TURNS:
        return any(call.starts_turn for call in cold_calls)
    if route.cold_only:
        return bool(cold_calls)
    return route.ageing is Ageing.ANY_CALL


def _unpriced_models(meter: Meter, terms: Terms) -> set[str]:
    """The run's models that were priced as the stand-in. One that the record doesn't name is an empty string."""
    unpriced = set()
    for metered in meter.calls:
        model = terms.model or metered.call.model
        if metered.tariff.assumed or not model:
            unpriced.add(model)
    return unpriced


def _bill(meter: Meter, terms: Terms) -> Bill:
    """What the run cost as it was. Calls that a fork only repeats were paid for elsewhere."""
    bill = Bill(runs=1)
    for metered in meter.calls:
        if metered.call.is_copy:
            continue
        bill.calls += 1
        bill.tokens += metered.usage.input + metered.usage.output
        bill.dollars += metered.tariff.cost(metered.usage)
        bill.dollars_by_clock += metered.tariff.cost(metered.by_clock)
        bill.unrecorded_output += _unrecorded_output(metered, meter)
        if metered.call.usage:
            bill.recorded_calls += 1
    if terms.cache_ttl is not None:
        bill.repriced_calls = bill.recorded_calls
    return bill


def _unrecorded_output(metered: Metered, meter: Meter) -> float:
    """Dollars for the part of a reply that its usage leaves out.

    Some versions of Claude Code record a reply's usage as it begins, when only a few tokens are written.
    """
    written = meter.reply_size(metered.call)
    if metered.usage.output >= _PLAUSIBLE_OUTPUT * written:
        return 0.0
    return metered.tariff.output_cost(written - metered.usage.output)


def _outcome(played: Played) -> Outcome:
    return Outcome(
        tokens=played.tokens,
        dollars=played.dollars,
        recalls=played.recalls,
        rewrites=played.rewrites,
        evidence=played.evidence,
        lost=len(played.lost),
    )


def _losses(played: Played, run: Run) -> list[Loss]:
    """What the agent would have had to recall, cut short for a table."""
    return [Loss(_short(lost.text), _short(lost.source.label), run.id, lost.source.step) for lost in played.lost]


def _first_sight(sight: Sight, meter: Meter, run: Run) -> FirstSight:
    """Count one result's tokens before and after, and note it if it is a long shell output that stayed."""
    original = sight.step.text
    tool = describe(sight.step.call)
    program = name_of(sight.step.call)
    is_shell = tool.kind.runs_commands
    uncovered = None
    if is_shell and _is_uncovered(sight, tool.command):
        uncovered = Uncovered(len(original), program, _short(tool.label), run.id, sight.number)
    return FirstSight(program, is_shell, meter.count(original), meter.count(sight.shown), uncovered)


def _is_uncovered(sight: Sight, command: str) -> bool:
    """Whether a long output stayed nearly whole although the command was no read, whose output has to."""
    length = len(sight.step.text)
    stayed = length >= _LONG_CHARS and len(sight.shown) > _NEARLY_WHOLE * length
    return stayed and commands.command_of(command).kind is not commands.Kind.READ


def _short(text: str) -> str:
    """The text on one line, cut to fit a table."""
    line = " ".join(text.split())
    return line if len(line) <= _COMMAND_CHARS else line[:_COMMAND_CHARS] + "…"
