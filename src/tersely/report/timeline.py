"""Turns one session of the ledger into a list of priced model calls, each with what tersely did before it.

See report/pricing.py for "local tokens", "provider tokens" and "token scale".
"""

from __future__ import annotations

import statistics
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest

from tersely.report.pricing import MIN_SAMPLE_TOKENS, InputGrowth, Tariff, tariff_for, usual_token_scale
from tersely.store.events import AGED, CACHE_BROKEN, COMPACTED, OUTPUT, RECALL, RECOUNTED, Usage
from tersely.store.ledger import Event, LedgerCall

_SMALL_GROWTH_TOKENS = 100  # input that grew by less than this shows the host's overhead per call


@dataclass
class HistoryChanges:
    """What happened to the history between two model calls. Sizes are in local tokens."""

    result_tokens: Counter[str] = field(default_factory=Counter)  # new tool results after compression, by program
    trimmed_tokens: Counter[str] = field(default_factory=Counter)  # what compression removed from them, by program
    recalled_tokens: int = 0  # originals that the agent asked to have back
    recall_count: int = 0
    aged_tokens: int = 0  # what ageing removed from old results
    broke_cache: bool = False  # ageing rewrote the history while the prompt cache was warm
    still_cached_tokens: int = 0  # the start of the history that stayed cached in that case
    compacted: bool = False  # the host dropped the history

    @property
    def added_tokens(self) -> int:
        """Return the tokens of the tool results and recalls that entered the history."""
        return self.result_tokens.total() + self.recalled_tokens

    @property
    def rewrote_history(self) -> bool:
        """Return whether ageing or the host's compaction changed text that had already been sent."""
        return bool(self.aged_tokens) or self.compacted

    def add_event(self, event: Event) -> None:
        """Add one ledger event to the counts. A compaction discards the results and recalls that came before it."""
        if event.kind == OUTPUT:
            self.result_tokens[event.program] += event.after
            self.trimmed_tokens[event.program] += event.before - event.after
        elif event.kind == RECALL:
            self.recalled_tokens += event.after - event.before
            self.recall_count += 1
        elif event.kind == AGED:
            self.aged_tokens += event.before - event.after
        elif event.kind == CACHE_BROKEN:
            self.broke_cache = True
            self.still_cached_tokens = event.after
        elif event.kind == COMPACTED:
            self.compacted = True
            self.result_tokens.clear()
            self.trimmed_tokens.clear()
            self.recalled_tokens = 0


@dataclass(frozen=True)
class _Step:
    """A model call, with the changes to the history since the previous call."""

    call: LedgerCall
    changes: HistoryChanges


@dataclass(frozen=True)
class PricedCall:
    """A model call with its prices, its usage, and the changes to the history since the previous call."""

    call: LedgerCall
    changes: HistoryChanges
    tariff: Tariff
    usage: Usage  # as the host recorded it, or else estimated


@dataclass(frozen=True)
class Timeline:
    """One session's model calls, in order."""

    calls: list[PricedCall]
    token_scale: float  # provider tokens per local token


def build_timeline(calls: list[LedgerCall], events: list[Event], cache_prices: tuple[float, float] | None) -> Timeline:
    """Pair a session's calls with its events, and give each call a tariff and a recorded or estimated usage."""
    correction = _estimate_correction(events)
    corrected_calls = [_corrected_call(call, correction) for call in calls]
    corrected_events = [_corrected_event(event, correction) for event in events]
    steps = _group_events_by_call(corrected_calls, corrected_events)
    token_scale = _measure_token_scale(steps) or usual_token_scale(calls[0].model)

    priced_calls: list[PricedCall] = []
    for step, next_step in zip_longest(steps, steps[1:]):  # `next_step` is None for the last call
        tariff = tariff_for(step.call.model, step.call.cache_ttl, cache_prices)
        usage = step.call.usage
        if usage is None:
            previous = priced_calls[-1] if priced_calls else None
            input_usage = _estimate_input_usage(step, previous, tariff, token_scale)
            usage = replace(input_usage, output=round(token_scale * _estimate_reply_tokens(step, next_step)))
        priced_calls.append(PricedCall(step.call, step.changes, tariff, usage))
    return Timeline(priced_calls, token_scale)


def _estimate_correction(events: list[Event]) -> float:
    """Return the factor that turns this session's estimated token counts into exact ones.

    It is measured on the texts that were both estimated and counted, and is 1 if there are too few of those.
    """
    recounts = [event for event in events if event.kind == RECOUNTED]
    estimated = sum(event.before for event in recounts)
    exact = sum(event.after for event in recounts)
    return exact / estimated if estimated >= MIN_SAMPLE_TOKENS else 1.0


def _corrected_call(call: LedgerCall, correction: float) -> LedgerCall:
    """Return the call with the estimated size of its history multiplied by `correction`."""
    return replace(call, tokens=round(correction * call.tokens)) if call.tokens else call


def _corrected_event(event: Event, correction: float) -> Event:
    """Return the event with its token counts multiplied by `correction`, if they are estimates."""
    # These events have no stored text to count exactly, so they always hold estimates.
    is_uncompressed_result = event.kind == OUTPUT and event.before == event.after
    is_ageing = event.kind in (AGED, CACHE_BROKEN)
    if is_uncompressed_result or is_ageing:
        return replace(event, before=round(correction * event.before), after=round(correction * event.after))
    return event


def _group_events_by_call(calls: list[LedgerCall], events: list[Event]) -> list[_Step]:
    """Add each event to the first model call that follows it. Events after the last call are left out."""
    steps = [_Step(call, HistoryChanges()) for call in calls]
    call_times = [call.time for call in calls]
    for event in events:
        next_call_index = bisect_left(call_times, event.time)
        if next_call_index < len(steps):
            steps[next_call_index].changes.add_event(event)
    return steps


def _measure_token_scale(steps: list[_Step]) -> float | None:
    """Return the provider tokens per local token, judged by how the input grew. None if no growth is large enough."""
    growths = _input_growths(steps)
    # The host adds some text to each call that tersely never sees. Subtract the usual amount of that.
    overhead = _usual_overhead(growths)
    net_growths = [InputGrowth(growth.billed - overhead, growth.counted) for growth in growths]
    return _weighted_median_ratio([growth for growth in net_growths if growth.is_good_sample])


def _input_growths(steps: list[_Step]) -> list[InputGrowth]:
    """Return how the input grew between consecutive calls that have recorded usage and no rewrite between them."""
    growths = []
    for previous, step in pairwise(steps):
        if not previous.call.usage or not step.call.usage or step.changes.rewrote_history:
            continue
        billed = step.call.usage.input - previous.call.usage.input
        if previous.call.tokens and step.call.tokens:  # tersely counted the whole history for both calls
            counted = step.call.tokens - previous.call.tokens
        else:  # tersely counted only the tool results, so leave the model's reply out of the billed growth too
            counted = step.changes.added_tokens
            billed -= previous.call.usage.output
        growths.append(InputGrowth(billed, counted))
    return growths


def _usual_overhead(growths: list[InputGrowth]) -> int:
    """Return the median number of tokens that a call adds beyond those that tersely counts, or 0 if that is unknown."""
    # Only where little text was added is the difference due to overhead, and not to the tokenizers.
    overheads = [growth.billed - growth.counted for growth in growths if growth.counted < _SMALL_GROWTH_TOKENS]
    if not overheads:
        return 0
    return max(round(statistics.median(overheads)), 0)


def _weighted_median_ratio(growths: list[InputGrowth]) -> float | None:
    """Return the median of the growths' ratios, weighted by their sizes, or None if the list is empty."""
    half_of_all_tokens = sum(growth.counted for growth in growths) / 2
    tokens_so_far = 0
    for growth in sorted(growths, key=lambda growth: growth.ratio):
        tokens_so_far += growth.counted
        if tokens_so_far >= half_of_all_tokens:
            return growth.ratio
    return None


def _estimate_reply_tokens(step: _Step, next_step: _Step | None) -> int:
    """Estimate the size of a call's reply from how the history grew by the next call. Return 0 for the last call."""
    if next_step is None:
        return 0
    history_growth = (next_step.call.tokens or 0) - (step.call.tokens or 0)
    growth_from_results = next_step.changes.added_tokens - next_step.changes.aged_tokens
    return max(history_growth - growth_from_results, 0)


def _estimate_input_usage(step: _Step, previous: PricedCall | None, tariff: Tariff, token_scale: float) -> Usage:
    """Estimate a call's input usage: what was still cached is read, and the rest of the history is written."""
    input_tokens = round(token_scale * (step.call.tokens or 0))
    cached_tokens = 0
    if step.changes.broke_cache:
        cached_tokens = round(token_scale * step.changes.still_cached_tokens)
    elif previous and not step.changes.rewrote_history:
        is_cache_warm = _idle_seconds(previous.call, step.call) <= tariff.prices.ttl
        cached_tokens = previous.usage.input if is_cache_warm else 0
    read = min(cached_tokens, input_tokens)
    return Usage(read=read, written=input_tokens - read)


def _idle_seconds(previous: LedgerCall, call: LedgerCall) -> float:
    """Return the pause before a call: as the agent reported it, or else the time since the previous call."""
    if call.idle is not None:
        return call.idle
    return call.time - previous.time
