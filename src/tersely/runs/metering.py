"""Gives each model call of a run its usage and its price: copied from the record, or else modelled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from tersely.report.pricing import CUT_SHARE, HOUR, STAND_IN, Growth, Tariff, cached_share, tariff_for, token_scale
from tersely.runs.records import ModelCall, Run
from tersely.store.events import Usage
from tersely.support import tokens

_FRAME_TOKENS = 20  # around each block: its role, its id, its tool's name
_USUAL_PAUSE = 10.0  # seconds between calls whose times weren't recorded
_LONG_PAUSE = 900.0
_FULL_WINDOW = 170_000  # where a host would have compacted; assumed only for a record with no usage
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Terms:
    """What to assume in place of the record's own host, model and cache life."""

    host: str | None = None
    model: str | None = None
    cache_ttl: float | None = None
    cache_prices: tuple[float, float] | None = None


@dataclass(frozen=True)
class Metered:
    """A model call with its prices, its usage and its place in the history."""

    call: ModelCall
    model: str
    tariff: Tariff
    idle: float  # seconds since the call before
    told: list[str]  # by a person or by the host, since then
    restarts: bool  # the history before it is gone
    usage: Usage  # as it is billed
    by_clock: Usage  # the same input, split as the pauses predict
    previous: int  # the input of the call before
    prefix: int  # the part of the input that every call since the start or the last restart has had


@dataclass(frozen=True)
class _Request:
    """What one call sends."""

    tokens: int
    told: list[str]
    restarts: bool


class Meter:
    """Meters a whole run when it is made. The result is `calls`."""

    def __init__(self, run: Run, terms: Terms, unrecorded_tokens: int) -> None:
        self._run = run
        self._terms = terms
        self.count = cache(tokens.count)
        first = run.calls[0]
        self.scale = token_scale(self._model(first), self._growths())
        opening = self.size(first.input_texts)
        # The input of the first call that its record has no text for: the system prompt and the tools.
        self.hidden = max(first.usage.input - opening, 0) if first.usage else unrecorded_tokens
        self.prefix = self.hidden + opening
        # Hosts put a breakpoint behind the system prompt, which a first call often finds in the cache.
        found_at_first = first.usage.read if first.usage else 0
        self.system = min(found_at_first, self.hidden) if found_at_first else self.hidden
        self.calls = self._meter()

    def size(self, texts: list[str]) -> int:
        """The provider's tokens for these blocks."""
        return round(self.scale * self._counted(texts))

    def reply_size(self, call: ModelCall) -> int:
        """The provider's tokens for all that the model wrote in a call."""
        return self.size(_reply(call))

    def _counted(self, texts: list[str]) -> int:
        """Our tokens for these blocks."""
        return sum(_FRAME_TOKENS + self.count(text) for text in texts)

    def _model(self, call: ModelCall) -> str:
        return self._terms.model or call.model or STAND_IN

    def _growths(self) -> list[Growth]:
        """How the input grew from each call to the next, where both have a recorded usage."""
        growths = []
        for last, call in pairwise(self._run.calls):
            if last.usage and call.usage:
                billed = call.usage.input - last.usage.input
                growths.append(Growth(billed, self._counted(_added(last) + call.input_texts)))
        return growths

    def _meter(self) -> list[Metered]:
        """Meter the calls in order, as each depends on the one before."""
        metered: list[Metered] = []
        last = None
        for call, tariff in zip(self._run.calls, tariffs_of(self._run, self._terms), strict=True):
            last = self._meter_call(call, tariff, last)
            metered.append(last)
        return metered

    def _meter_call(self, call: ModelCall, tariff: Tariff, last: Metered | None) -> Metered:
        """Give a call its recorded usage. If it has none, or the user chose another cache life, model one."""
        request = self._request(call, last)
        output = self._output(call)
        read = self._cached_by_clock(call, request, tariff, last) if last else 0
        by_clock = Usage(read=read, written=request.tokens - read, output=output)
        usage = by_clock
        if call.usage and self._terms.cache_ttl is None:
            usage = replace(call.usage, output=output)
        return Metered(
            call=call,
            model=self._model(call),
            tariff=tariff,
            idle=_pause(last.call, call) if last else 0.0,
            told=request.told,
            restarts=request.restarts,
            usage=usage,
            by_clock=by_clock,
            previous=last.usage.input if last else 0,
            prefix=min(last.prefix, request.tokens) if last else request.tokens,
        )

    def _request(self, call: ModelCall, last: Metered | None) -> _Request:
        """What a call sent: by its recorded usage, or else as the last request with the texts added since."""
        if call.usage:
            input_fell = last is not None and call.usage.input < CUT_SHARE * last.usage.input
            return _Request(call.usage.input, call.input_texts, restarts=call.compacted_before or input_fell)
        if last is None:
            return _Request(self.prefix, call.input_texts, restarts=call.compacted_before)
        grown = last.usage.input + self.size(_added(last.call) + call.input_texts)
        overflows = not last.call.usage and grown > _FULL_WINDOW + self.prefix
        if call.compacted_before or overflows:  # a new history opens with the task again
            told = self._run.calls[0].input_texts + call.input_texts
            return _Request(self.hidden + self.size(told), told, restarts=True)
        return _Request(grown, call.input_texts, restarts=False)

    def _output(self, call: ModelCall) -> int:
        """The tokens that the model wrote: as recorded, or else by the size of its reply."""
        recorded = call.usage.output if call.usage else 0
        return recorded or self.reply_size(call)

    def _cached_by_clock(self, call: ModelCall, request: _Request, tariff: Tariff, last: Metered) -> int:
        """The tokens that the cache should hold for a request: the last one's, the system prompt's, or none."""
        is_warm = _pause(last.call, call) <= tariff.prices.ttl and last.model == self._model(call)
        if not is_warm:
            return 0
        # Some providers look only so many blocks back for the last entry.
        new_blocks = len(_added(last.call) + request.told)
        is_out_of_reach = 0 < tariff.prices.look_back <= new_blocks
        cached = self.system if request.restarts or is_out_of_reach else last.usage.input
        return min(cached, request.tokens)


def tariffs_of(run: Run, terms: Terms) -> list[Tariff]:
    """Each call's prices, which depend on its model and on how long its cache entry lives."""
    recorded_lives = [call.cache_ttl for call in run.calls if call.cache_ttl]
    life = recorded_lives[0] if recorded_lives else _observed_life(run)
    tariffs = []
    for call in run.calls:
        life = call.cache_ttl or life
        model = terms.model or call.model
        tariff = tariff_for(model, None, terms.cache_prices)
        if tariff.prices.marks:  # only providers that take cache marks let the user choose the life
            tariff = tariff_for(model, terms.cache_ttl or life, terms.cache_prices)
        tariffs.append(tariff)
    return tariffs


def _observed_life(run: Run) -> float | None:
    """An hour, if the cached history outlasted a pause that no five-minute entry survives. Otherwise None."""
    first = run.calls[0].usage
    if not first:
        return None
    for last, call in pairwise(run.calls):
        if not last.usage or not call.usage or _pause(last, call) < _LONG_PAUSE:
            continue
        had_history = last.usage.input > first.input
        if had_history and cached_share(call.usage, first.input, last.usage.input) > _NEARLY_ALL:
            return HOUR
    return None


def _pause(last: ModelCall, call: ModelCall) -> float:
    """The seconds between two calls."""
    if last.time is None or call.time is None:
        return _USUAL_PAUSE
    return max(call.time - last.time, 0.0)


def _reply(call: ModelCall) -> list[str]:
    """The blocks that the model wrote in a call."""
    return [*call.thinking, *call.text, *(step.call.text for step in call.steps)]


def _added(call: ModelCall) -> list[str]:
    """The blocks that a call leaves in the history."""
    return _reply(call) + [step.text for step in call.steps]
