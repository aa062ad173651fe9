"""Running totals of what one conversation has cost and saved. The unit of cost is one uncached input token."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from tersely.messages.prices import Prices
from tersely.session.history.transcript import Transcript

_MAX_CACHED_REQUESTS = 12  # no provider looks further back for a cache entry


@dataclass
class Account:
    """The fields are stored by name. "Untouched" means as it would have been without compression."""

    sent_at: float | None = None  # the time of the last request
    request: int | None = None  # the hash of the last request
    tokens: int = 0  # the size of the last request
    untouched: int = 0  # the size that the last request would have had untouched
    calls: int = 0  # model calls so far
    attended: bool = False  # whether a person has taken part since the task was set
    thinks: bool = False  # whether the model has sent signed thinking
    removed: int = 0  # tokens by which the history is shorter than it would be untouched
    bill: float = 0  # what the calls would have cost untouched
    saved: float = 0  # how much less they did cost
    cached: list[tuple[int, float]] = field(default_factory=list)  # recent requests: hash, seconds left in the cache
    recalled: list[str] = field(default_factory=list)  # the recall ids of aged results that the agent asked for
    marks: list[int] = field(default_factory=list)  # the hashes of the prefixes that end at our cache breakpoints

    @property
    def cached_request_hashes(self) -> set[int]:
        """The hashes of the requests that the provider should still have in its cache."""
        return {request_hash for request_hash, _seconds_left in self.cached}

    def expire_cached(self, idle_seconds: float) -> None:
        """Subtract the idle time from each cached request's remaining life, and forget those that have expired."""
        still_cached = []
        for request_hash, seconds_left in self.cached[-_MAX_CACHED_REQUESTS:]:
            if seconds_left > idle_seconds:
                still_cached.append((request_hash, seconds_left - idle_seconds))
        self.cached = still_cached

    def record_call(self, prices: Prices, transcript: Transcript, *, cache_expired: bool) -> None:
        """Update the totals for the request that is about to be sent, and for the model's last reply."""
        self._add_costs(prices, transcript, cache_expired=cache_expired)
        follows_long_pause = cache_expired and self.calls > 0  # a sign that the agent was waiting for a person
        if transcript.has_user_follow_up or follows_long_pause:
            self.attended = True
        if transcript.last_reply_has_signed_thinking:
            self.thinks = True
        self._remember_request(transcript, prices.ttl)

    def _add_costs(self, prices: Prices, transcript: Transcript, *, cache_expired: bool) -> None:
        """Add this call's cost without compression to `bill`, and the cost of the removed tokens to `saved`."""
        full_size = transcript.total_tokens + self.removed
        previous_full_size = self.untouched
        read_from_cache = 0 if cache_expired else min(previous_full_size, full_size)
        written_to_cache = full_size - read_from_cache
        self.bill += prices.read * read_from_cache + prices.write * written_to_cache
        self.bill += prices.output * transcript.last_reply_tokens
        price_per_removed_token = prices.write if cache_expired else prices.read
        self.saved += price_per_removed_token * self.removed

    def _remember_request(self, transcript: Transcript, ttl: float) -> None:
        """Record the time, hash and size of the request that is about to be sent and cached for `ttl` seconds."""
        self.sent_at = time.time()
        self.request = transcript.request_hash
        self.tokens = transcript.total_tokens
        self.untouched = transcript.total_tokens + self.removed
        self.calls += 1
        self.cached.append((transcript.request_hash, ttl))
