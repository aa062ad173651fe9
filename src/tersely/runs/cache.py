"""What a provider's prompt cache still holds of a history that was rewritten."""

from __future__ import annotations

from tersely.messages.prices import Prices


class CacheEntries:
    """An entry is known by the number of blocks that it covers."""

    def __init__(self) -> None:
        self._expiries: dict[int, float] = {}

    def request(self, blocks: int, unchanged: int, marks: list[int], now: float, prices: Prices) -> int:
        """Send a request whose first `unchanged` blocks were sent before. Returns how many the cache had."""
        if not prices.look_back:
            return unchanged
        self._expiries = {end: until for end, until in self._expiries.items() if end <= unchanged and until >= now}
        breakpoints = [*marks, blocks]
        reached = (end for end in self._expiries if any(0 <= point - end < prices.look_back for point in breakpoints))
        found = max(reached, default=0)
        self._expiries.update(dict.fromkeys([found, *breakpoints], now + prices.ttl))
        return found
