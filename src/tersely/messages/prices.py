"""What a model's tokens cost and how its provider caches them, from the dated table in prices.toml."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from importlib.resources import files

_TABLE = tomllib.loads(files("tersely.messages").joinpath("prices.toml").read_text(encoding="utf-8"))
DATE: date = _TABLE["date"]

_HOUR = 3600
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
    spelled = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")
    names = [name for name in _TABLE["models"] if re.search(f"(?:^|-){name}{_SUFFIXES}$", spelled)]
    if not names:
        return None
    row = _TABLE["models"][max(names, key=len)]
    cache = _TABLE["caches"][row["cache"]]
    ttl = cache["ttl"] if cache_ttl is None else cache_ttl
    return Prices(
        read=row["read"] / row["input"],
        write=cache.get("long_write", cache["write"]) if ttl > cache["ttl"] else cache["write"],
        output=row["output"] / row["input"],
        ttl=ttl,
        look_back=cache["look_back"],
        marks=cache.get("marks", False),
        binds_thinking=row.get("binds", False),
        dollars=row["input"],
    )


def _dearest(cache_ttl: float | None) -> Prices:
    cache = _TABLE["caches"]["anthropic"]
    ttl = _HOUR if cache_ttl is None else cache_ttl
    return Prices(
        read=min(row["read"] / row["input"] for row in _TABLE["models"].values()),
        write=cache["long_write"] if ttl > cache["ttl"] else cache["write"],
        output=5.0,
        ttl=ttl,
        look_back=cache["look_back"],
        marks=False,
        binds_thinking=True,
    )
