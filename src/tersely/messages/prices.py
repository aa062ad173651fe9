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
    """`read`, `write` and `output` are in plain input tokens."""

    read: float
    write: float
    output: float
    ttl: float  # seconds that a cache entry lives after its last use
    look_back: int  # blocks before a breakpoint in which an entry is found; 0 where any prefix is found
    marks: bool  # a request may place breakpoints
    binds_thinking: bool  # a thinking block is refused once anything before it has changed
    dollars: float | None = None  # for a million plain input tokens; None for a model that the table lacks

    @property
    def known(self) -> bool:
        """Whether the table has the model."""
        return self.dollars is not None


@lru_cache(maxsize=256)
def prices_for(
    model: str | None, cache_ttl: float | None = None, cache_prices: tuple[float, float] | None = None
) -> Prices:
    """The prices of a model, however a host spells its name. `cache_prices` is the user's own read and write price.

    An unknown model gets the rules under which a rewrite is dearest.
    """
    prices = _listed(model or "", cache_ttl) or _dearest(cache_ttl)
    if cache_prices:
        return replace(prices, read=cache_prices[0], write=cache_prices[1])
    return prices


def _listed(model: str, cache_ttl: float | None) -> Prices | None:
    """The prices in the table's row for a model. None if it has no row."""
    row = _row_of(model)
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
        marks=cache.get("marks", False),
        binds_thinking=row.get("binds", False),
        dollars=row["input"],
    )


def _row_of(model: str) -> dict[str, Any] | None:
    """The row with the longest name that the model's own ends in, dates and other suffixes aside."""
    spelled = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")
    names = [name for name in _TABLE["models"] if re.search(f"(?:^|-){name}{_SUFFIXES}$", spelled)]
    return _TABLE["models"][max(names, key=len)] if names else None


def _dearest(cache_ttl: float | None) -> Prices:
    """The prices under which a rewrite pays least: the cheapest reads, and Anthropic's dear writes."""
    cache = _TABLE["caches"]["anthropic"]
    ttl = _HOUR if cache_ttl is None else cache_ttl
    return Prices(
        read=min(row["read"] / row["input"] for row in _TABLE["models"].values()),
        write=_write_price(cache, ttl),
        output=_USUAL_OUTPUT_PRICE,
        ttl=ttl,
        look_back=cache["look_back"],
        marks=False,
        binds_thinking=True,
    )


def _write_price(cache: dict[str, Any], ttl: float) -> float:
    """The price of writing a token to this cache, which may be higher for an entry that outlives the usual."""
    is_long_lived = ttl > cache["ttl"]
    return float(cache.get("long_write", cache["write"]) if is_long_lived else cache["write"])
