"""The dollar cost of model calls, and helpers to estimate what a call would have used with a different history.

"Local tokens" are counted by tersely, with o200k_base. "Provider tokens" are what the provider bills.
A "token scale" is the number of provider tokens per local token.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tersely.messages.prices import Prices, prices_for
from tersely.store.events import Usage

FALLBACK_MODEL = "claude-opus-5-5"  # its prices are used for an unnamed model, or one with no known price
HOUR = 3600.0
COMPACTION_RATIO = 0.7  # if input falls below this share of the previous call's, the host dropped history
_CLAUDE_SCALE = 1.3  # Claude's tokens per local token, measured on public Claude Code sessions
_MIN_SCALE = 0.5  # a measured scale outside these bounds is noise, not a different tokenizer
_MAX_SCALE = 2.0
MIN_SAMPLE_TOKENS = 400  # in smaller samples the host's per-message overhead distorts the scale


@dataclass(frozen=True)
class Tariff:
    """One model's prices in dollars. `prices` gives the others as multiples of the plain input price."""

    prices: Prices
    is_fallback: bool  # the model's own prices are unknown, so these are FALLBACK_MODEL's

    @property
    def input_token_price(self) -> float:
        """Return the dollars for one input token that is neither read from the cache nor written to it."""
        per_million = self.prices.dollars or 0.0
        return per_million / 1e6

    def cost(self, usage: Usage) -> float:
        """Return the dollars for a call's input and output."""
        return self.input_cost(usage) + self.output_cost(usage.output)

    def input_cost(self, usage: Usage) -> float:
        """Return the dollars for a call's input: uncached, read from the cache, and written to it."""
        weighted_tokens = usage.fresh + usage.read * self.prices.read + usage.written * self.prices.write
        return self.input_token_price * weighted_tokens

    def output_cost(self, tokens: int) -> float:
        """Return the dollars for this many output tokens."""
        return self.input_token_price * tokens * self.prices.output

    def cached_token_price(self) -> float:
        """Return the dollars for one token that is read from the cache."""
        return self.input_token_price * self.prices.read

    def uncached_token_price(self, usage: Usage) -> float:
        """Return the average dollars for one token that missed the cache in a call with this usage.

        Some such tokens are written to the cache, at the write price. The rest cost the plain input price.
        """
        written_share = _written_share(usage)
        plain_share = 1 - written_share
        return self.input_token_price * (written_share * self.prices.write + plain_share)


@lru_cache(maxsize=256)
def tariff_for(model: str, cache_ttl: float | None, cache_prices: tuple[float, float] | None) -> Tariff:
    """Return a model's tariff, or FALLBACK_MODEL's if its prices are unknown.

    `cache_ttl` overrides the cache's lifetime, and `cache_prices` its read and write prices.
    """
    prices = prices_for(model, cache_ttl, cache_prices)
    if prices.known:
        return Tariff(prices, is_fallback=False)
    return Tariff(prices_for(FALLBACK_MODEL, cache_ttl, cache_prices), is_fallback=True)


def cached_share(usage: Usage, prefix_tokens: int, previous_input: int) -> float:
    """Return the share of the earlier conversation that a call read from the cache, from 0 to 1.

    The earlier conversation is the previous call's input, minus the `prefix_tokens` that every call starts with.
    """
    conversation_tokens = previous_input - prefix_tokens
    if conversation_tokens <= 0:  # there is no conversation yet, so use the share of the prefix that was cached
        return min(usage.read / max(previous_input, 1), 1.0)
    cached_conversation_tokens = max(usage.read - prefix_tokens, 0)
    return min(cached_conversation_tokens / conversation_tokens, 1.0)


def with_input_size(usage: Usage, total: float, read: float) -> Usage:
    """Return a copy of `usage` with `total` input tokens, of which `read` came from the cache.

    The remaining input is split between cache writes and plain input in the same proportion as before.
    """
    total = max(round(total), 0)
    read = min(max(round(read), 0), total)
    missed = total - read
    written = round(missed * _written_share(usage))
    return Usage(fresh=missed - written, read=read, written=written, output=usage.output)


def _written_share(usage: Usage) -> float:
    """Return the share of the uncached input that was written to the cache, or 1 if all input was cached."""
    missed = usage.fresh + usage.written
    return usage.written / missed if missed else 1.0


@dataclass(frozen=True)
class InputGrowth:
    """How much the input grew from one model call to the next, counted both ways."""

    billed: int  # provider tokens
    counted: int  # local tokens

    @property
    def ratio(self) -> float:
        """Return the provider tokens per local token."""
        return self.billed / self.counted

    @property
    def is_good_sample(self) -> bool:
        """Return whether the growth is large enough, and its ratio plausible enough, to compare the tokenizers."""
        return self.counted >= MIN_SAMPLE_TOKENS and _MIN_SCALE <= self.ratio <= _MAX_SCALE


def measure_token_scale(model: str, growths: Iterable[InputGrowth]) -> float:
    """Return the provider tokens per local token in these samples, or the model's usual scale if none is good."""
    samples = [growth for growth in growths if growth.is_good_sample]
    if not samples:
        return usual_token_scale(model)
    return sum(sample.billed for sample in samples) / sum(sample.counted for sample in samples)


def usual_token_scale(model: str) -> float:
    """Return a model's typical number of provider tokens per local token, for use when none was measured."""
    is_claude = "claude" in (model or FALLBACK_MODEL).lower()
    return _CLAUDE_SCALE if is_claude else 1.0
