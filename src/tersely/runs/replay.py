"""What recorded runs cost, and what they would have cost with tersely in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from tersely.messages.tools import describe
from tersely.output import command as commands
from tersely.runs.breakdown import break_down, program_or_tool_name
from tersely.runs.metering import MeteredCall, Overrides, RunMeter
from tersely.runs.playback import Playback, PlaybackResult, ShownResult
from tersely.runs.records import Run
from tersely.runs.routes import Ageing, Route, route_for, route_name
from tersely.runs.tally import Bill, Comparison, Loss, Outcome, ResultSize, Tally, UncoveredOutput
from tersely.runs.trial import DEFAULT_BATCH_SIZE, PlayedRun, PoolSandbox, PoolSnapshot, fault_note, masked_runs
from tersely.store import Store
from tersely.support.settings import Settings
from tersely.support.workers import Workers

_MAX_CELL_CHARS = 70
_LONG_OUTPUT_CHARS = 3000
_BARELY_COMPRESSED_SHARE = 0.9
_MIN_RECORDED_OUTPUT_SHARE = 0.25  # recorded output below this share of a reply's size is incomplete


def replay(
    runs: Iterable[Run],
    store: Store,
    settings: Settings,
    workers: Workers,
    *,
    overrides: Overrides | None = None,
    age: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Tally:
    """Replay each run through tersely, with and without ageing, and return the totals.

    Rules evolve as they would have, in a copy of the store's pool. `age` chooses whether the listed losses are those
    with ageing. `advance` is called after each run, to show progress.
    """
    total = Tally()
    overrides = overrides or Overrides(cache_prices=settings.cache_prices)
    play = partial(_replay_run, overrides, age)
    with closing(PoolSandbox(store, settings, workers)) as sandbox:
        batches = sandbox.play_in_batches(play, masked_runs(runs, workers), _batch_size)
        for played in chain.from_iterable(batches):
            total.add(played.result)
            advance()
    return total


def _batch_size(runs_played: int) -> int:
    """Return the size of the next batch. The pool changes less over time, so later batches can be larger."""
    return max(DEFAULT_BATCH_SIZE, runs_played // 4)


def _replay_run(overrides: Overrides, age: bool, snapshot: PoolSnapshot, run: Run) -> PlayedRun[Tally]:
    """Play one run without ageing and then with it, and return its figures. Only the first play teaches the pool."""
    host = route_name(overrides.host or run.host)
    route = route_for(host, snapshot.settings)
    meter = RunMeter(run, overrides, route.prompt_tokens)

    with snapshot.open_session(run) as session:
        without_age = Playback(meter, route, session, age=False).play()
    faults = [session.fault]
    with_age = without_age
    if _has_chance_to_age(meter, route):
        with snapshot.open_session(run) as ageing_session:
            with_age = Playback(meter, route, ageing_session, age=True).play()
        faults.append(ageing_session.fault)
    fault_notes = [fault_note(run, fault) for fault in faults if fault]

    tally = Tally(
        routes={host: route},
        parts=break_down(meter),
        unpriced=_unpriced_models(meter, overrides),
        losses=_losses(with_age if age else without_age, run),
        faults=list(dict.fromkeys(fault_notes)),  # both plays may have hit the same fault
    )
    tally.hosts[host] = Comparison(_original_bill(meter, overrides), _outcome(without_age), _outcome(with_age))
    for result in without_age.shown_results:
        tally.add_result(_measure_result(result, meter, run))
    return PlayedRun(tally, session.outcomes)


def _has_chance_to_age(meter: RunMeter, route: Route) -> bool:
    """Return whether the route allows ageing before any call of the run. If not, a second play would change nothing."""
    cold_cache_calls = [metered.call for metered in meter.calls if metered.idle_seconds >= metered.tariff.prices.ttl]
    if route.ageing is Ageing.BETWEEN_TURNS:
        return any(call.starts_turn for call in cold_cache_calls)
    if route.cold_only:
        return bool(cold_cache_calls)
    return route.ageing is Ageing.ANY_CALL


def _unpriced_models(meter: RunMeter, overrides: Overrides) -> set[str]:
    """Return the run's models that were given the fallback prices. An unnamed model is an empty string."""
    unpriced = set()
    for metered in meter.calls:
        model = overrides.model or metered.call.model
        if metered.tariff.is_fallback or not model:
            unpriced.add(model)
    return unpriced


def _original_bill(meter: RunMeter, overrides: Overrides) -> Bill:
    """Return what the run cost without tersely."""
    bill = Bill(runs=1)
    for metered in meter.calls:
        if metered.call.is_copy:  # a fork's copy of a call was paid for in the parent session
            continue
        bill.calls += 1
        bill.tokens += metered.usage.input + metered.usage.output
        bill.dollars += metered.tariff.cost(metered.usage)
        bill.dollars_by_clock += metered.tariff.cost(metered.predicted_usage)
        bill.unrecorded_output += _unrecorded_output_cost(metered, meter)
        if metered.call.usage:
            bill.recorded_calls += 1
    if overrides.cache_ttl is not None:  # another cache lifetime replaces the cache hits of every recorded call
        bill.repriced_calls = bill.recorded_calls
    return bill


def _unrecorded_output_cost(metered: MeteredCall, meter: RunMeter) -> float:
    """Return the dollars for the part of a reply that its recorded usage leaves out, or 0 if the usage is plausible.

    Some versions of Claude Code record a reply's usage when it begins, after only a few tokens.
    """
    reply_tokens = meter.reply_tokens(metered.call)
    if metered.usage.output >= _MIN_RECORDED_OUTPUT_SHARE * reply_tokens:
        return 0.0
    return metered.tariff.output_cost(reply_tokens - metered.usage.output)


def _outcome(played: PlaybackResult) -> Outcome:
    """Return the totals of a playback, in the form that can be added up over runs."""
    return Outcome(
        tokens=played.tokens,
        dollars=played.dollars,
        recalls=played.recalls,
        rewrites=played.rewrites,
        evidence=played.names_used,
        lost=len(played.lost),
    )


def _losses(played: PlaybackResult, run: Run) -> list[Loss]:
    """Return the texts that the agent would have had to recall, shortened to fit a table."""
    return [
        Loss(name=_shorten(lost.text), command=_shorten(lost.source.label), run=run.id, step=lost.source.step_number)
        for lost in played.lost
    ]


def _measure_result(result: ShownResult, meter: RunMeter, run: Run) -> ResultSize:
    """Count a tool result's tokens before and after compression, and flag a long shell output that barely shrank."""
    original_text = result.step.text
    tool = describe(result.step.call)
    program = program_or_tool_name(result.step.call)
    is_shell = tool.kind.runs_commands
    uncovered = None
    if is_shell and _is_missed_opportunity(result, tool.command):
        uncovered = UncoveredOutput(len(original_text), program, _shorten(tool.label), run.id, result.step_number)
    return ResultSize(
        program=program,
        is_shell=is_shell,
        before=meter.count_tokens(original_text),
        after=meter.count_tokens(result.shown_text),
        uncovered=uncovered,
    )


def _is_missed_opportunity(result: ShownResult, command: str) -> bool:
    """Return whether a long output was barely compressed. Commands such as `cat` are exempt, being kept whole."""
    original_length = len(result.step.text)
    is_long = original_length >= _LONG_OUTPUT_CHARS
    barely_compressed = len(result.shown_text) > _BARELY_COMPRESSED_SHARE * original_length
    return is_long and barely_compressed and commands.command_of(command).kind is not commands.CommandKind.READ


def _shorten(text: str) -> str:
    """Return the text on one line, truncated to fit a table cell."""
    line = " ".join(text.split())
    return line if len(line) <= _MAX_CELL_CHARS else line[:_MAX_CELL_CHARS] + "…"
