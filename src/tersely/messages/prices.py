"""What a model's tokens cost and how its provider caches them, from the dated table in prices.toml."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from importlib.resources import files
from typing import Any

_TABLE = tomllib.loads(files("tersely.messages").joinpath("prices.toml").read_text(encoding="utf-8"))
DATE: date = _TABLE["date"]

_HOUR = 3600
_USUAL_OUTPUT_PRICE = 5.0  # in plain input tokens
# What may follow a model's name without making it another model: a date, a revision or a channel.
_SUFFIXES = r"(?:-(?:\d{8}|\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|v\d+(?:-\d+)?|1m|latest|preview|codex|max|thinking))*"


@dataclass(frozen=True)
class Prices:
    """A model's token prices, as multiples of its price for an uncached input token, and its cache's rules."""

    read: float  # a token that is read from the cache
    write: float  # a token that is written to the cache
    output: float
    ttl: float  # seconds that a cache entry lives after its last use
    look_back: int  # blocks before a breakpoint in which an entry is found; 0 where any prefix is found
    has_breakpoints: bool  # whether a request may set cache breakpoints
    binds_thinking: bool  # a thinking block is refused once anything before it has changed
    dollars: float | None = None  # for a million plain input tokens; None for a model that the table lacks

    @property
    def known(self) -> bool:
        """Whether the model is listed in prices.toml."""
        return self.dollars is not None


@lru_cache(maxsize=256)
def prices_for(
    model: str | None, cache_ttl: float | None = None, cache_prices: tuple[float, float] | None = None
) -> Prices:
    """Return a model's prices and cache rules. An unknown model gets those that make rewriting the history costliest.

    `cache_ttl` overrides the cache's lifetime in seconds, and `cache_prices` overrides its read and write prices.
    """
    prices = _listed_prices(model or "", cache_ttl) or _worst_case_prices(cache_ttl)
    if cache_prices:
        read_price, write_price = cache_prices
        return replace(prices, read=read_price, write=write_price)
    return prices


def _listed_prices(model: str, cache_ttl: float | None) -> Prices | None:
    """Return a model's prices from prices.toml, relative to its input price, or None if it isn't listed."""
    row = _find_row(model)
    if row is None:
        return None
    cache = _TABLE["caches"][row["cache"]]
    ttl = cache["ttl"] if cache_ttl is None else cache_ttl
    return Prices(
        read=row["read"] / row["input"],
        write=_write_price(cache, ttl),
        output=row["output"] / row["input"],
        ttl=ttl,
        look_back=cache["look_back"],
        has_breakpoints=cache.get("marks", False),
        binds_thinking=row.get("binds", False),
        dollars=row["input"],
    )


def _find_row(model: str) -> dict[str, Any] | None:
    """Return a model's row of prices.toml, or None. Any prefix, and a suffix such as a date, is ignored.

    For example, "anthropic/claude-opus-4.6-latest" finds the row "claude-opus-4-6".
    """
    normalised = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")
    matches = [name for name in _TABLE["models"] if re.search(f"(?:^|-){name}{_SUFFIXES}$", normalised)]
    if not matches:
        return None
    most_specific = max(matches, key=len)
    row: dict[str, Any] = _TABLE["models"][most_specific]
    return row


def _worst_case_prices(cache_ttl: float | None) -> Prices:
    """Return cautious prices for an unknown model. Rewrites pay least with the cheapest reads and costly writes."""
    cache = _TABLE["caches"]["anthropic"]
    ttl = _HOUR if cache_ttl is None else cache_ttl
    return Prices(
        read=min(row["read"] / row["input"] for row in _TABLE["models"].values()),
        write=_write_price(cache, ttl),
        output=_USUAL_OUTPUT_PRICE,
        ttl=ttl,
        look_back=cache["look_back"],
        has_breakpoints=False,
        binds_thinking=True,
    )


def _write_price(cache: dict[str, Any], ttl: float) -> float:
    """Return the price of caching a token for `ttl` seconds. Some caches charge more beyond their default lifetime."""
    if ttl > cache["ttl"] and "long_write" in cache:
        return float(cache["long_write"])
    return float(cache["write"])
