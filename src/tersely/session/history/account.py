"""What one history has cost and saved so far. Prices are in plain input tokens."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from tersely.messages.prices import Prices
from tersely.session.history.transcript import Transcript

_REMEMBERED = 12  # requests; older ones are out of any provider's reach


@dataclass
class Account:
    sent_at: float | None = None
    request: int | None = None  # the hash of the last request
    tokens: int = 0  # its size
    untouched: int = 0  # the size that it would have had without us
    calls: int = 0
    attended: bool = False  # whether a person has taken part since the task was set
    thinks: bool = False  # whether the model has sent signed thinking
    removed: int = 0  # tokens by which the history is shorter than it would have been
    bill: float = 0  # what the calls would have cost untouched
    saved: float = 0  # how much less they did cost
    cached: list[tuple[int, float]] = field(default_factory=list)  # the latest requests: hash, and seconds left
    recalled: list[str] = field(default_factory=list)  # the ids of aged results that the agent asked for
    marks: list[int] = field(default_factory=list)  # the hashes of the prefixes at which we keep a breakpoint

    @property
    def cached_requests(self) -> set[int]:
        """The hashes of the requests that the provider should still have in its cache."""
        return {request for request, _ in self.cached}

    def wait(self, seconds: float) -> None:
        """Let time pass for the cached requests, and forget those that expire."""
        latest = self.cached[-_REMEMBERED:]
        self.cached = [(request, left - seconds) for request, left in latest if left > seconds]

    def charge(self, prices: Prices, transcript: Transcript, *, cold: bool) -> None:
        """Book the request that is about to be sent, and the reply to the last one."""
        self._add_prices(prices, transcript, cold=cold)
        follows_a_pause = cold and self.calls > 0
        self.attended = self.attended or transcript.attended or follows_a_pause
        self.thinks = self.thinks or transcript.last_reply_is_signed
        self._remember_request(transcript, prices.ttl)

    def _add_prices(self, prices: Prices, transcript: Transcript, *, cold: bool) -> None:
        """Add what the call would have cost untouched to `bill`, and what the removed tokens would to `saved`."""
        untouched = transcript.tokens + self.removed
        read = 0 if cold else min(self.untouched, untouched)
        written = untouched - read
        self.bill += prices.read * read + prices.write * written
        self.bill += prices.output * transcript.last_reply_tokens
        price_of_removed = prices.write if cold else prices.read
        self.saved += price_of_removed * self.removed

    def _remember_request(self, transcript: Transcript, ttl: float) -> None:
        """Make this the last request. The provider will cache it for `ttl` seconds."""
        self.sent_at = time.time()
        self.request = transcript.request
        self.tokens = transcript.tokens
        self.untouched = transcript.tokens + self.removed
        self.calls += 1
        self.cached.append((transcript.request, ttl))
