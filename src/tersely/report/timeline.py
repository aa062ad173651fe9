"""One session in the ledger, as model calls with what tersely did before each."""

from __future__ import annotations

import statistics
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tersely.report.pricing import MIN_SAMPLE_TOKENS, InputGrowth, Tariff, tariff_for, usual_token_scale
from tersely.store.events import AGED, CACHE_BROKEN, COMPACTED, OUTPUT, RECALL, RECOUNTED, Usage
from tersely.store.ledger import Event, LedgerCall

_TINY_TOKENS = 100  # what a step with so small a result adds to the input is mostly the host's framing


@dataclass
class Changes:
    """What happened between two model calls, in our tokens."""

    arrived: Counter[str] = field(default_factory=Counter)  # results as they were delivered, by program
    trimmed: Counter[str] = field(default_factory=Counter)  # what first sight took from them
    recalled: int = 0
    recalls: int = 0
    aged: int = 0
    broke_cache: bool = False
    still_cached: int = 0  # of the history, after that
    compacted: bool = False

    @property
    def added(self) -> int:
        """The tokens of the results and recalls that entered the history."""
        return self.arrived.total() + self.recalled

    @property
    def rewrote_history(self) -> bool:
        return bool(self.aged) or self.compacted

    def add(self, event: Event) -> None:
        """Count one event of the ledger. A compaction wipes out the results that came before it."""
        if event.kind == OUTPUT:
            self.arrived[event.program] += event.after
            self.trimmed[event.program] += event.before - event.after
        elif event.kind == RECALL:
            self.recalled += event.after - event.before
            self.recalls += 1
        elif event.kind == AGED:
            self.aged += event.before - event.after
        elif event.kind == CACHE_BROKEN:
            self.broke_cache = True
            self.still_cached = event.after
        elif event.kind == COMPACTED:
            self.compacted = True
            self.arrived.clear()
            self.trimmed.clear()
            self.recalled = 0


@dataclass(frozen=True)
class Step:
    """A model call, with what happened since the one before."""

    call: LedgerCall
    changes: Changes


@dataclass(frozen=True)
class Moment(Step):
    """A step with its prices and its usage."""

    tariff: Tariff
    usage: Usage  # the host's, or else modelled


@dataclass(frozen=True)
class Timeline:
    moments: list[Moment]
    scale: float  # the provider's tokens for one of ours


def timeline_of(calls: list[LedgerCall], events: list[Event], cache_prices: tuple[float, float] | None) -> Timeline:
    """Pair a session's calls with its events, and give each call a tariff and a usage."""
    correction = _estimate_correction(events)
    steps = _steps(
        [_corrected_call(call, correction) for call in calls],
        [_corrected_event(event, correction) for event in events],
    )
    scale = _measured_scale(steps) or usual_token_scale(calls[0].model)
    moments: list[Moment] = []
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        tariff = tariff_for(step.call.model, step.call.cache_ttl, cache_prices)
        usage = step.call.usage
        if usage is None:
            last = moments[-1] if moments else None
            output = round(scale * _reply_tokens(step, following))
            usage = replace(_modelled_input(step, last, tariff, scale), output=output)
        moments.append(Moment(step.call, step.changes, tariff, usage))
    return Timeline(moments, scale)


def _estimate_correction(events: list[Event]) -> float:
    """Exact tokens for one estimated token, on those of the session's texts that were counted both ways."""
    recounts = [event for event in events if event.kind == RECOUNTED]
    estimated = sum(event.before for event in recounts)
    exact = sum(event.after for event in recounts)
    return exact / estimated if estimated >= MIN_SAMPLE_TOKENS else 1.0


def _corrected_call(call: LedgerCall, correction: float) -> LedgerCall:
    """The call, with our estimate of its history turned into exact tokens."""
    return replace(call, tokens=round(correction * call.tokens)) if call.tokens else call


def _corrected_event(event: Event, correction: float) -> Event:
    """The event in exact tokens. Ageing, and a result that passed unchanged, are only ever booked as estimates."""
    passed_unchanged = event.kind == OUTPUT and event.before == event.after
    if passed_unchanged or event.kind in (AGED, CACHE_BROKEN):
        return replace(event, before=round(correction * event.before), after=round(correction * event.after))
    return event


def _steps(calls: list[LedgerCall], events: list[Event]) -> list[Step]:
    """Give each call the events since the one before. Those after the last call have cost and saved nothing yet."""
    steps = [Step(call, Changes()) for call in calls]
    times = [call.time for call in calls]
    for event in events:
        next_call = bisect_left(times, event.time)
        if next_call < len(steps):
            steps[next_call].changes.add(event)
    return steps


def _measured_scale(steps: list[Step]) -> float | None:
    """The provider's tokens for one of ours, from how its count of the input grew. None if no step is large enough.

    Each step also adds text that we never counted. The usual amount is taken off, and a median ignores the rest.
    """
    growths = _growths(steps)
    framing = _usual_framing(growths)
    unframed = [InputGrowth(growth.billed - framing, growth.counted) for growth in growths]
    return _median_ratio([growth for growth in unframed if growth.is_good_sample])


def _growths(steps: list[Step]) -> list[InputGrowth]:
    """How the input grew at each step that has recorded usage and left the older history alone."""
    growths = []
    for last, step in pairwise(steps):
        if not last.call.usage or not step.call.usage or step.changes.rewrote_history:
            continue
        billed = step.call.usage.input - last.call.usage.input
        if last.call.tokens and step.call.tokens:  # we saw both histories whole
            growths.append(InputGrowth(billed, step.call.tokens - last.call.tokens))
        else:  # we saw only the results, so the model's reply is taken off
            growths.append(InputGrowth(billed - last.call.usage.output, step.changes.added))
    return growths


def _usual_framing(growths: list[InputGrowth]) -> int:
    """The tokens that a step usually adds beyond those that we count."""
    extras = [growth.billed - growth.counted for growth in growths if growth.counted < _TINY_TOKENS]
    return max(round(statistics.median(extras)), 0) if extras else 0


def _median_ratio(growths: list[InputGrowth]) -> float | None:
    """The median of the steps' ratios, with each step weighed by its size. None if there are no steps."""
    half = sum(growth.counted for growth in growths) / 2
    passed = 0
    for growth in sorted(growths, key=lambda growth: growth.ratio):
        passed += growth.counted
        if passed >= half:
            return growth.ratio
    return None


def _reply_tokens(step: Step, following: Step | None) -> int:
    """The size of a call's reply: what the history then grew by, other than results. The last one is unknown."""
    if following is None:
        return 0
    growth = (following.call.tokens or 0) - (step.call.tokens or 0)
    return max(growth + following.changes.aged - following.changes.added, 0)


def _modelled_input(step: Step, last: Moment | None, tariff: Tariff, scale: float) -> Usage:
    """The reads and writes of the cache that the history's size and the clock predict."""
    total = round(scale * (step.call.tokens or 0))
    cached = 0
    if step.changes.broke_cache:
        cached = round(scale * step.changes.still_cached)
    elif last and not step.changes.rewrote_history and _idle_seconds(last, step) <= tariff.prices.ttl:
        cached = last.usage.input
    read = min(cached, total)
    return Usage(read=read, written=total - read)


def _idle_seconds(last: Step, step: Step) -> float:
    """The pause between two calls: as the caller gave it, or else by the ledger's clock."""
    return step.call.time - last.call.time if step.call.idle is None else step.call.idle
