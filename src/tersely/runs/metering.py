"""Gives each model call of a run its token usage and its prices. Usage that the log lacks is estimated."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from tersely.report.pricing import (
    COMPACTION_RATIO,
    FALLBACK_MODEL,
    HOUR,
    InputGrowth,
    Tariff,
    cached_share,
    measure_token_scale,
    tariff_for,
)
from tersely.runs.records import ModelCall, Run
from tersely.store.events import Usage
from tersely.support import tokens

_BLOCK_OVERHEAD_TOKENS = 20  # around each block: its role, its id, its tool's name
_DEFAULT_PAUSE_SECONDS = 10.0  # between calls whose times weren't recorded
_LONG_PAUSE_SECONDS = 900.0  # well past the life of a five-minute cache entry
_COMPACTION_TOKENS = 170_000  # with no recorded usage, assume that the host compacts a history of this size
_WARM_CACHE_SHARE = 0.9  # a call that read more than this share of its history found the cache warm


@dataclass(frozen=True)
class Overrides:
    """The user's choices that replace a run's own host, model and cache settings. None keeps the run's own."""

    host: str | None = None
    model: str | None = None
    cache_ttl: float | None = None
    cache_prices: tuple[float, float] | None = None


@dataclass(frozen=True)
class MeteredCall:
    """A model call with its prices and its usage. All token counts are the provider's."""

    call: ModelCall
    model: str
    tariff: Tariff
    idle_seconds: float  # since the previous call
    input_texts: list[str]  # written by the user or the host since the previous call
    starts_new_history: bool  # the host dropped the earlier history before this call
    usage: Usage  # as billed: recorded if possible, and otherwise predicted
    predicted_usage: Usage  # the same input, split into cache reads and writes according to the idle time
    previous_input: int  # the previous call's input tokens; 0 for the first call
    prefix_tokens: int  # the start of the input that every call so far has shared, such as the system prompt


@dataclass(frozen=True)
class _Request:
    """The input of one model call."""

    tokens: int
    input_texts: list[str]  # written by the user or the host since the previous call
    starts_new_history: bool


class RunMeter:
    """Works out the usage and prices of every call in a run, and lists them in `calls`."""

    def __init__(self, run: Run, overrides: Overrides, default_prompt_tokens: int) -> None:
        """Meter the run. `default_prompt_tokens` is the assumed size of the system prompt if no usage was recorded."""
        self._run = run
        self._overrides = overrides
        self.count_tokens = cache(tokens.count)
        first_call = run.calls[0]
        self._token_scale = measure_token_scale(self._model_name(first_call), self._input_growths())
        # Logs have no text for the system prompt and the tool definitions, though every call sends them.
        self.unlogged_tokens = self._estimate_unlogged_tokens(first_call, default_prompt_tokens)
        self.system_tokens = self._estimate_system_tokens(first_call)
        self.calls = self._meter_calls()

    def provider_tokens(self, texts: list[str]) -> int:
        """Estimate how many tokens the provider bills for these content blocks."""
        return round(self._token_scale * self._local_tokens(texts))

    def reply_tokens(self, call: ModelCall) -> int:
        """Estimate how many tokens the provider bills for everything that the model wrote in a call."""
        return self.provider_tokens(call.reply_texts())

    def _local_tokens(self, texts: list[str]) -> int:
        """Count the tokens of these content blocks with tersely's tokenizer, plus a fixed overhead for each."""
        return sum(_BLOCK_OVERHEAD_TOKENS + self.count_tokens(text) for text in texts)

    def _model_name(self, call: ModelCall) -> str:
        """Return the model to price a call as: the user's override, the recorded model, or the fallback."""
        return self._overrides.model or call.model or FALLBACK_MODEL

    def _estimate_unlogged_tokens(self, first_call: ModelCall, default: int) -> int:
        """Return how much of the first call's input the log has no text for, or `default` if it has no usage."""
        if not first_call.usage:
            return default
        logged_tokens = self.provider_tokens(first_call.input_texts)
        return max(first_call.usage.input - logged_tokens, 0)

    def _estimate_system_tokens(self, first_call: ModelCall) -> int:
        """Estimate the size of the system prompt, which stays in the cache even when the history changes.

        Earlier sessions often leave it cached, and then the first call's cache read shows its size.
        """
        if first_call.usage and first_call.usage.read:
            return min(first_call.usage.read, self.unlogged_tokens)
        return self.unlogged_tokens

    def _input_growths(self) -> list[InputGrowth]:
        """Return how much the input grew between each two consecutive calls that have recorded usage."""
        growths = []
        for previous, call in pairwise(self._run.calls):
            if previous.usage and call.usage:
                billed = call.usage.input - previous.usage.input
                counted = self._local_tokens(_reply_and_results(previous) + call.input_texts)
                growths.append(InputGrowth(billed, counted))
        return growths

    def _meter_calls(self) -> list[MeteredCall]:
        """Meter the run's calls in order, since each depends on the previous one."""
        metered_calls: list[MeteredCall] = []
        for call, tariff in zip(self._run.calls, tariffs_of(self._run, self._overrides), strict=True):
            previous = metered_calls[-1] if metered_calls else None
            metered_calls.append(self._meter_call(call, tariff, previous))
        return metered_calls

    def _meter_call(self, call: ModelCall, tariff: Tariff, previous: MeteredCall | None) -> MeteredCall:
        """Work out one call's usage. `previous` is None for the first call of the run."""
        request = self._request_of(call, previous)
        output = self._output_tokens(call)
        cache_read = self._predict_cache_read(call, request, tariff, previous) if previous else 0
        predicted_usage = Usage(read=cache_read, written=request.tokens - cache_read, output=output)
        usage = predicted_usage
        # Recorded cache hits no longer apply if the user has chosen another cache lifetime.
        if call.usage and self._overrides.cache_ttl is None:
            usage = replace(call.usage, output=output)
        return MeteredCall(
            call=call,
            model=self._model_name(call),
            tariff=tariff,
            idle_seconds=_seconds_between(previous.call, call) if previous else 0.0,
            input_texts=request.input_texts,
            starts_new_history=request.starts_new_history,
            usage=usage,
            predicted_usage=predicted_usage,
            previous_input=previous.usage.input if previous else 0,
            prefix_tokens=min(previous.prefix_tokens, request.tokens) if previous else request.tokens,
        )

    def _request_of(self, call: ModelCall, previous: MeteredCall | None) -> _Request:
        """Return a call's input: from its recorded usage if it has any, and otherwise estimated from its texts."""
        if not call.usage:
            return self._estimate_request(call, previous)
        input_shrank = previous is not None and call.usage.input < COMPACTION_RATIO * previous.usage.input
        return _Request(call.usage.input, call.input_texts, starts_new_history=call.compacted_before or input_shrank)

    def _estimate_request(self, call: ModelCall, previous: MeteredCall | None) -> _Request:
        """Estimate the input of a call with no recorded usage, as the previous input plus the texts added since."""
        task_texts = self._run.calls[0].input_texts
        first_input = self.unlogged_tokens + self.provider_tokens(task_texts)
        if previous is None:
            return _Request(first_input, task_texts, starts_new_history=call.compacted_before)

        new_texts = _reply_and_results(previous.call) + call.input_texts
        grown_input = previous.usage.input + self.provider_tokens(new_texts)
        would_be_compacted = not previous.call.usage and grown_input > first_input + _COMPACTION_TOKENS
        if call.compacted_before or would_be_compacted:
            texts = task_texts + call.input_texts  # a new history starts with the task again
            return _Request(self.unlogged_tokens + self.provider_tokens(texts), texts, starts_new_history=True)
        return _Request(grown_input, call.input_texts, starts_new_history=False)

    def _output_tokens(self, call: ModelCall) -> int:
        """Return a call's recorded output tokens, or an estimate from its reply if none were recorded."""
        if call.usage and call.usage.output:
            return call.usage.output
        return self.reply_tokens(call)

    def _predict_cache_read(self, call: ModelCall, request: _Request, tariff: Tariff, previous: MeteredCall) -> int:
        """Predict the tokens that a call reads from the cache: none, the system prompt, or the whole previous input."""
        has_expired = _seconds_between(previous.call, call) > tariff.prices.ttl
        if has_expired or previous.model != self._model_name(call):
            return 0
        # Some providers search only the last `look_back` blocks for a cache entry. 0 means no limit.
        look_back = tariff.prices.look_back
        new_blocks = len(_reply_and_results(previous.call) + request.input_texts)
        is_entry_too_far_back = look_back > 0 and new_blocks >= look_back
        if request.starts_new_history or is_entry_too_far_back:
            return min(self.system_tokens, request.tokens)
        return min(previous.usage.input, request.tokens)


def tariffs_of(run: Run, overrides: Overrides) -> list[Tariff]:
    """Return a tariff for each call of the run, according to its model and its cache lifetime (TTL)."""
    recorded_ttls = [call.cache_ttl for call in run.calls if call.cache_ttl]
    ttl = recorded_ttls[0] if recorded_ttls else _infer_ttl(run)
    tariffs = []
    for call in run.calls:
        ttl = call.cache_ttl or ttl  # a call with no recorded TTL keeps the previous call's
        model = overrides.model or call.model
        tariff = tariff_for(model, None, overrides.cache_prices)
        if tariff.prices.has_breakpoints:  # only such providers let the caller choose the TTL
            tariff = tariff_for(model, overrides.cache_ttl or ttl, overrides.cache_prices)
        tariffs.append(tariff)
    return tariffs


def _infer_ttl(run: Run) -> float | None:
    """Return one hour if the history was still cached after a pause too long for a five-minute cache, else None."""
    first_usage = run.calls[0].usage
    if not first_usage:
        return None
    for previous, call in pairwise(run.calls):
        if not previous.usage or not call.usage:
            continue
        paused_long = _seconds_between(previous, call) >= _LONG_PAUSE_SECONDS
        had_history = previous.usage.input > first_usage.input
        was_cached = cached_share(call.usage, first_usage.input, previous.usage.input) > _WARM_CACHE_SHARE
        if paused_long and had_history and was_cached:
            return HOUR
    return None


def _seconds_between(previous: ModelCall, call: ModelCall) -> float:
    """Return the seconds from one call to the next, or a default if either has no recorded time."""
    if previous.time is None or call.time is None:
        return _DEFAULT_PAUSE_SECONDS
    return max(call.time - previous.time, 0.0)


def _reply_and_results(call: ModelCall) -> list[str]:
    """Return the texts that a call adds to the history: the model's reply, and then the tool results."""
    return call.reply_texts() + [step.text for step in call.steps]
