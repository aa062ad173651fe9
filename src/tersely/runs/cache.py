"""Simulates a provider's prompt cache, to tell how much of a rewritten history is still cached."""

from __future__ import annotations

from tersely.messages.prices import Prices


class SimulatedCache:
    """The provider's cache for one conversation. An entry is a prefix of it, identified by its length in blocks."""

    def __init__(self) -> None:
        self._expiry_by_length: dict[int, float] = {}

    def send_request(self, blocks: int, unchanged: int, breakpoints: list[int], now: float, prices: Prices) -> int:
        """Update the cache for a request of `blocks` blocks, and return how many of them were already cached.

        The first `unchanged` blocks are the same as in the previous request. `breakpoints` are the lengths of the
        prefixes that the request asks to cache.
        """
        if not prices.look_back:  # this provider needs no breakpoints: it finds any prefix that it has seen
            return unchanged
        self._drop_stale_entries(unchanged, now)
        breakpoints = [*breakpoints, blocks]  # the whole request is always cached too
        hits = [length for length in self._expiry_by_length if _is_findable(length, breakpoints, prices.look_back)]
        longest_hit = max(hits, default=0)
        # Reading an entry renews it, and each breakpoint writes one.
        for length in (longest_hit, *breakpoints):
            self._expiry_by_length[length] = now + prices.ttl
        return longest_hit

    def _drop_stale_entries(self, unchanged: int, now: float) -> None:
        """Remove the entries that have expired, or that extend past the first `unchanged` blocks."""
        for length, expiry in list(self._expiry_by_length.items()):
            if expiry < now or length > unchanged:
                del self._expiry_by_length[length]


def _is_findable(entry_length: int, breakpoints: list[int], look_back: int) -> bool:
    """Return whether the provider finds an entry. It searches only the `look_back` blocks up to each breakpoint."""
    return any(point - look_back < entry_length <= point for point in breakpoints)
