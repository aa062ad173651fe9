"""One session in the ledger, as model calls with what tersely did before each."""

from __future__ import annotations

import statistics
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from tersely.report.pricing import TELLING_TOKENS, Growth, Tariff, tariff_for, token_scale
from tersely.store.events import AGED, CACHE_BROKEN, COMPACTED, OUTPUT, RECALL, Usage
from tersely.store.ledger import BookedCall, Event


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

    def add(self, event: Event) -> None:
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
class Moment:
    call: BookedCall
    changes: Changes
    tariff: Tariff
    usage: Usage  # the host's, or else modelled


@dataclass(frozen=True)
class Timeline:
    moments: list[Moment]
    scale: float  # the provider's tokens for one of ours


def timeline_of(calls: list[BookedCall], events: list[Event], cache_prices: tuple[float, float] | None) -> Timeline:
    changes = _changes(calls, events)
    scale = token_scale(calls[0].model, _growths(calls, changes))
    moments: list[Moment] = []
    for n, call in enumerate(calls):
        tariff = tariff_for(call.model, call.cache_ttl, cache_prices)
        usage = call.usage
        if usage is None:
            reply = _reply_tokens(call, calls[n + 1], changes[n + 1]) if n + 1 < len(calls) else 0
            last = moments[-1] if moments else None
            usage = _modelled(call, changes[n], last, tariff, scale, round(scale * reply))
        moments.append(Moment(call, changes[n], tariff, usage))
    return Timeline(moments, scale)


def _changes(calls: list[BookedCall], events: list[Event]) -> list[Changes]:
    """For each call, the events since the one before. Those after the last call have cost and saved nothing yet."""
    times = [call.time for call in calls]
    changes = [Changes() for _ in calls]
    for event in events:
        following = bisect_left(times, event.time)
        if following < len(calls):
            changes[following].add(event)
    return changes


def _growths(calls: list[BookedCall], changes: list[Changes]) -> list[Growth]:
    growths = []
    for (last, call), change in zip(pairwise(calls), changes[1:], strict=True):
        if not (last.usage and call.usage) or change.aged or change.compacted:
            continue
        billed = call.usage.input - last.usage.input
        if last.tokens and call.tokens:
            growths.append(Growth(billed, call.tokens - last.tokens))
        else:
            growths.append(Growth(billed - last.usage.output, change.arrived.total() + change.recalled))
    return _counted_alone(growths)


def _counted_alone(growths: list[Growth]) -> list[Growth]:
    """Take out the text that we never counted: the usual framing, and the steps with the most besides."""
    small = [step.billed - step.counted for step in growths if step.counted < TELLING_TOKENS / 4]
    framing = max(round(statistics.median(small)), 0) if small else 0
    telling = [Growth(step.billed - framing, step.counted) for step in growths if step.counted >= TELLING_TOKENS]
    telling.sort(key=lambda step: step.billed / step.counted)
    return telling[: (len(telling) + 1) // 2]


def _reply_tokens(call: BookedCall, following: BookedCall, changes: Changes) -> int:
    """How much the history grew by other than results."""
    growth = (following.tokens or 0) - (call.tokens or 0) + changes.aged
    return max(growth - changes.arrived.total() - changes.recalled, 0)


def _modelled(
    call: BookedCall, changes: Changes, last: Moment | None, tariff: Tariff, scale: float, output: int
) -> Usage:
    """The usage that the history's size and the clock predict."""
    total = round(scale * (call.tokens or 0))
    read = 0
    if changes.broke_cache:
        read = min(round(scale * changes.still_cached), total)
    elif last and not (changes.aged or changes.compacted):
        idle = call.time - last.call.time if call.idle is None else call.idle
        if idle <= tariff.prices.ttl:
            read = min(last.usage.input, total)
    return Usage(0, read, total - read, output)
