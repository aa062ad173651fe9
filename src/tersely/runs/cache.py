"""What a provider's prompt cache still holds of a history that was rewritten."""

from __future__ import annotations

from tersely.messages.prices import Prices


class CacheEntries:
    """The provider's entries for one history. Each covers the history's start, and is known by the block it ends at."""

    def __init__(self) -> None:
        self._expiries: dict[int, float] = {}

    def request(self, blocks: int, unchanged: int, marks: list[int], now: float, prices: Prices) -> int:
        """Send a request whose first `unchanged` blocks were sent before. Returns how many the cache had.

        It has a breakpoint after each of `marks` blocks, and one at its end.
        """
        if not prices.look_back:  # this provider finds any start that it has seen
            return unchanged
        self._expiries = {end: expiry for end, expiry in self._expiries.items() if end <= unchanged and expiry >= now}
        breakpoints = [*marks, blocks]
        in_reach = [end for end in self._expiries if _is_in_reach(end, breakpoints, prices.look_back)]
        found = max(in_reach, default=0)
        for end in (found, *breakpoints):
            self._expiries[end] = now + prices.ttl
        return found


def _is_in_reach(end: int, breakpoints: list[int], look_back: int) -> bool:
    """Whether the provider finds an entry, as it looks only so many blocks back from each breakpoint."""
    return any(point - look_back < end <= point for point in breakpoints)
