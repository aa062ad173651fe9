"""Model calls in dollars, and what a call would have used had its history been longer or shorter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tersely.messages.prices import Prices, prices_for
from tersely.store.events import Usage

STAND_IN = "claude-opus-5-5"  # prices a model that the record doesn't name, or that the table lacks
HOUR = 3600.0
CUT_SHARE = 0.7  # input that falls below this share of the last call's was compacted, cleared or rewound
_CLAUDE_SCALE = 1.3  # Claude's tokens for one of o200k_base, in public Claude Code sessions
_LEAST_SCALE = 0.5  # no tokenizer differs from ours by more than these
_MOST_SCALE = 2.0
TELLING_TOKENS = 400  # less growth than this says more about a host's framing than about a tokenizer


@dataclass(frozen=True)
class Tariff:
    """One model's prices, in dollars."""

    prices: Prices
    assumed: bool  # these are the stand-in's

    @property
    def token(self) -> float:
        """Dollars for one plain input token."""
        return (self.prices.dollars or 0.0) / 1e6

    def cost(self, usage: Usage) -> float:
        return self.input_cost(usage) + self.output_cost(usage.output)

    def input_cost(self, usage: Usage) -> float:
        return self.token * (usage.fresh + usage.read * self.prices.read + usage.written * self.prices.write)

    def output_cost(self, tokens: int) -> float:
        return self.token * tokens * self.prices.output

    def cached_token(self) -> float:
        """Dollars for a token that is read from the cache."""
        return self.token * self.prices.read

    def uncached_token(self, usage: Usage) -> float:
        """Dollars for a token of this call that missed the cache. Some are written to it, and the rest are plain."""
        written = _written_share(usage)
        return self.token * (written * self.prices.write + 1 - written)


@lru_cache(maxsize=256)
def tariff_for(model: str, cache_ttl: float | None, cache_prices: tuple[float, float] | None) -> Tariff:
    """The model's tariff, or the stand-in's if its prices are unknown."""
    prices = prices_for(model, cache_ttl, cache_prices)
    if prices.known:
        return Tariff(prices, assumed=False)
    return Tariff(prices_for(STAND_IN, cache_ttl, cache_prices), assumed=True)


def cached_share(usage: Usage, prefix: int, previous: int) -> float:
    """The share of the earlier history that a call found in the cache, from 0 to 1.

    `previous` is the input of the call before. Its first `prefix` tokens, the host's prompt, are not history.
    """
    history = previous - prefix
    if history <= 0:
        return min(usage.read / max(previous, 1), 1.0)
    found = max(usage.read - prefix, 0)
    return min(found / history, 1.0)


def resized(usage: Usage, total: float, read: float) -> Usage:
    """The same call with `total` tokens of input, of which `read` came from the cache."""
    total = max(round(total), 0)
    read = min(max(round(read), 0), total)
    written = round((total - read) * _written_share(usage))
    return Usage(fresh=total - read - written, read=read, written=written, output=usage.output)


def _written_share(usage: Usage) -> float:
    """Of the input that missed the cache, the share that was written to it."""
    missed = usage.fresh + usage.written
    return usage.written / missed if missed else 1.0


@dataclass(frozen=True)
class Growth:
    """What one step added to the input, by the provider's count and by ours."""

    billed: int
    counted: int

    @property
    def ratio(self) -> float:
        return self.billed / self.counted

    @property
    def is_telling(self) -> bool:
        """Whether the step is large enough, and its ratio plausible, to say how the two tokenizers differ."""
        return self.counted >= TELLING_TOKENS and _LEAST_SCALE <= self.ratio <= _MOST_SCALE


def token_scale(model: str, steps: Iterable[Growth]) -> float:
    """The provider's tokens for one of ours: measured where the steps allow it, and else usual for the model."""
    telling = [step for step in steps if step.is_telling]
    if not telling:
        return usual_token_scale(model)
    return sum(step.billed for step in telling) / sum(step.counted for step in telling)


def usual_token_scale(model: str) -> float:
    """The provider's tokens for one of ours, where nothing was measured."""
    is_claude = "claude" in (model or STAND_IN).lower()
    return _CLAUDE_SCALE if is_claude else 1.0
