"""What one history has cost and saved so far. Prices are in plain input tokens."""

from __future__ import annotations

from dataclasses import dataclass, field

from tersely.messages.prices import Prices


@dataclass
class Account:
    sent_at: float | None = None
    request: int | None = None  # the hash of the last request
    tokens: int = 0  # its size
    calls: int = 0
    pauses: int = 0  # calls that found the cache cold
    removed: int = 0  # tokens by which the history is shorter than it would have been
    bill: float = 0  # what the calls would have cost untouched
    saved: float = 0  # how much less they did cost
    recalled: list[str] = field(default_factory=list)  # the ids of aged results that the agent asked for
    marks: list[int] = field(default_factory=list)  # the hashes of the prefixes at which we keep a breakpoint

    def charge(self, prices: Prices, tokens: int, removed_before: int, written: int, *, cold: bool) -> None:
        """Book a request, and the reply `written` since the last one, at which `removed` was `removed_before`."""
        untouched = tokens + self.removed
        cached = 0 if cold else min(self.tokens + removed_before, untouched)
        self.bill += prices.read * cached + prices.write * (untouched - cached) + prices.output * written
        self.saved += (prices.write if cold else prices.read) * self.removed
        self.tokens = tokens
        self.calls += 1
        if cold and self.calls > 1:
            self.pauses += 1
