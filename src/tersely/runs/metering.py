"""Gives each model call of a run its usage and its price: copied from the record, or else modelled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from tersely.report.pricing import HOUR, STAND_IN, Growth, Tariff, cached_share, tariff_for, token_scale
from tersely.runs.records import ModelCall, Run
from tersely.store.events import Usage
from tersely.support import tokens

_FRAME_TOKENS = 20  # around each block: its role, its id, its tool's name
_USUAL_PAUSE = 10.0  # seconds between calls whose times weren't recorded
_LONG_PAUSE = 900.0
_FULL_WINDOW = 170_000  # where a host would have compacted; assumed only for a record with no usage
_CUT_SHARE = 0.7  # input that falls below this share of the last call's was compacted, cleared or rewound


@dataclass(frozen=True)
class Terms:
    """What to assume in place of the record's own host, model and cache life."""

    host: str | None = None
    model: str | None = None
    cache_ttl: float | None = None
    cache_prices: tuple[float, float] | None = None


@dataclass(frozen=True)
class Metered:
    call: ModelCall
    model: str
    tariff: Tariff
    idle: float
    told: list[str]
    restarts: bool  # the history before it is gone
    usage: Usage  # as it is billed
    by_clock: Usage  # the same input, split as the pauses predict
    previous: int  # the input of the call before
    prefix: int  # the part of the input that every call since the start or the last restart has had


class Meter:
    def __init__(self, run: Run, terms: Terms, unrecorded_tokens: int) -> None:
        self._run = run
        self._terms = terms
        self.count = cache(tokens.count)
        self.scale = token_scale(self._model(run.calls[0]), self._growths())
        opening = self.size(run.calls[0].told)
        first = run.calls[0].usage
        # The input of the first call that its record has no text for.
        self.hidden = max(first.input - opening, 0) if first else unrecorded_tokens
        self.prefix = self.hidden + opening
        # Hosts put a breakpoint behind the system prompt, which a first call often finds in the cache.
        self.system = min(first.read, self.hidden) if first and first.read else self.hidden
        self.calls = self._meter()

    def size(self, texts: list[str]) -> int:
        """The provider's tokens for these blocks."""
        return round(self.scale * self._counted(texts))

    def reply_size(self, call: ModelCall) -> int:
        return self.size(_reply(call))

    def _counted(self, texts: list[str]) -> int:
        return sum(_FRAME_TOKENS + self.count(text) for text in texts)

    def _model(self, call: ModelCall) -> str:
        return self._terms.model or call.model or STAND_IN

    def _growths(self) -> list[Growth]:
        return [
            Growth(call.usage.input - last.usage.input, self._counted(_added(last) + call.told))
            for last, call in pairwise(self._run.calls)
            if last.usage and call.usage
        ]

    def _meter(self) -> list[Metered]:
        metered: list[Metered] = []
        tariffs = tariffs_of(self._run, self._terms)
        for call, tariff in zip(self._run.calls, tariffs, strict=True):
            metered.append(self._next(call, tariff, metered[-1] if metered else None))
        return metered

    def _next(self, call: ModelCall, tariff: Tariff, last: Metered | None) -> Metered:
        previous = last.usage.input if last else 0
        idle = _pause(last.call, call) if last else 0.0
        told = call.told
        restarts = call.compacted_before
        if call.usage:
            total = call.usage.input
            restarts = restarts or total < _CUT_SHARE * previous
        elif last is None:
            total = self.prefix
        else:
            total = previous + self.size(_added(last.call) + told)
            restarts = restarts or (not last.call.usage and total > _FULL_WINDOW + self.prefix)
            if restarts:
                told = self._run.calls[0].told + told
                total = self.hidden + self.size(told)

        warm = last is not None and idle <= tariff.prices.ttl and last.model == self._model(call)
        # A provider looks only so many blocks back for the last entry.
        in_reach = last is not None and not 0 < tariff.prices.look_back <= len(_added(last.call) + told)
        read = min(previous if in_reach and not restarts else self.system, total) if warm else 0
        prefix = min(last.prefix, total) if last else total
        output = (call.usage and call.usage.output) or self.reply_size(call)
        by_clock = Usage(0, read, total - read, output)
        recorded = call.usage if self._terms.cache_ttl is None else None
        usage = replace(recorded, output=output) if recorded else by_clock
        return Metered(call, self._model(call), tariff, idle, told, restarts, usage, by_clock, previous, prefix)


def tariffs_of(run: Run, terms: Terms) -> list[Tariff]:
    """Each call's prices, which depend on its model and on how long its cache entry lives."""
    life = next((call.cache_ttl for call in run.calls if call.cache_ttl), None) or _observed_life(run)
    tariffs = []
    for call in run.calls:
        life = call.cache_ttl or life
        tariff = tariff_for(terms.model or call.model, None, terms.cache_prices)
        # Only providers that sell a longer life let the user choose it.
        if tariff.prices.marks:
            tariff = tariff_for(terms.model or call.model, terms.cache_ttl or life, terms.cache_prices)
        tariffs.append(tariff)
    return tariffs


def _observed_life(run: Run) -> float | None:
    """An hour, if the history outlasted a pause that no five-minute entry survives."""
    first = run.calls[0].usage
    for last, call in pairwise(run.calls):
        if not (first and last.usage and call.usage) or _pause(last, call) < _LONG_PAUSE:
            continue
        if last.usage.input > first.input and cached_share(call.usage, first.input, last.usage.input) > 0.9:
            return HOUR
    return None


def _pause(last: ModelCall, call: ModelCall) -> float:
    if last.time is None or call.time is None:
        return _USUAL_PAUSE
    return max(call.time - last.time, 0.0)


def _reply(call: ModelCall) -> list[str]:
    return [*call.thinking, *call.text, *(step.call.text for step in call.steps)]


def _added(call: ModelCall) -> list[str]:
    """The blocks that a call leaves in the history."""
    return _reply(call) + [step.text for step in call.steps]
