"""What we know of the provider's prompt cache at one call, and what a change to the history would cost in it."""

from __future__ import annotations

import time
from dataclasses import dataclass

from tersely.messages.prices import Prices, prices_for
from tersely.session.ageing.timing import CostModel, forecast_for
from tersely.session.history.account import Account
from tersely.session.history.breakpoints import Breakpoints
from tersely.session.history.transcript import Transcript
from tersely.session.prepare.records import Options
from tersely.support.settings import Settings


@dataclass(frozen=True)
class CacheState:
    prices: Prices
    breakpoints: Breakpoints
    idle_seconds: float | None  # since the last request; None if unknown

    @property
    def is_expired(self) -> bool:
        """Whether the cache has expired, in which case changing old messages costs nothing extra."""
        return self.idle_seconds is not None and self.idle_seconds > self.prices.ttl


def cache_state(transcript: Transcript, account: Account, options: Options, settings: Settings) -> CacheState:
    """Work out the cache's prices, breakpoints and idle time. Values given in `options` override our own."""
    breakpoints = Breakpoints(transcript, own_prefix_hashes=account.marks)
    ttl_given = options.cache_ttl is not None
    ttl = options.cache_ttl if ttl_given else breakpoints.requested_ttl
    prices = prices_for(options.model, ttl, settings.cache_prices)
    breakpoints.configure(prices, offered=options.breakpoints, ttl_given=ttl_given)
    idle_seconds = options.idle
    if idle_seconds is None and account.sent_at is not None:
        idle_seconds = time.time() - account.sent_at
    return CacheState(prices, breakpoints, idle_seconds)


def cost_model(transcript: Transcript, account: Account, options: Options, cache: CacheState) -> CostModel:
    """Collect the figures that decide whether ageing pays at this call."""
    cached_hashes = account.cached_request_hashes
    expected = cache.breakpoints.cache_entries(cache.prices, cached_hashes, include_own=True)
    if options.breakpoints:  # a caller that offers us breakpoints promises that they reach the provider
        guaranteed = expected
    else:  # a gateway may strip them
        guaranteed = cache.breakpoints.cache_entries(cache.prices, cached_hashes, include_own=False)
    # The provider cached the last request, which is everything before the model's last reply.
    cached_tokens = transcript.tokens_before(transcript.first_unread_index) - transcript.last_reply_tokens
    return CostModel(
        transcript=transcript,
        prices=cache.prices,
        account=account,
        forecast=forecast_for(account, cache.prices, unattended=options.unattended),
        cache_expired=cache.is_expired,
        cached_tokens=cached_tokens,
        expected_entries=expected,
        guaranteed_entries=guaranteed,
    )
