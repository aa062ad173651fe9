"""Anthropic's cache breakpoints (`cache_control` marks), and the cache entries that a request can reuse.

The provider caches a request up to each breakpoint. We add one after the aged results, so that the next rewrite, which
starts later in the conversation, can still read everything before it from the cache.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass

from tersely.messages.codecs.anthropic import Anthropic
from tersely.messages.codecs.chat import Chat
from tersely.messages.parts import Json
from tersely.messages.prices import Prices
from tersely.session.history.transcript import Transcript

_MAX_PER_REQUEST = 4  # a request with more breakpoints is refused
_RESERVED = 2  # for the system prompt and the tools, whose breakpoints we can't see
_HOUR = 3600


@dataclass(frozen=True)
class CacheEntries:
    """The prefixes of a request that the provider can find in its cache."""

    transcript: Transcript
    end_indexes: Sequence[int]  # the index of each prefix's last message, in ascending order

    def tokens_still_cached(self, changed_index: int) -> int:
        """Return how many tokens can still be read from the cache if the message at this index changes."""
        entries_before_change = bisect_left(self.end_indexes, changed_index)
        if entries_before_change == 0:
            return 0
        end_of_longest = self.end_indexes[entries_before_change - 1]
        return self.transcript.messages[end_of_longest].prefix_tokens


class Breakpoints:
    """The cache breakpoints of one request: those that the caller set, and our own."""

    def __init__(self, transcript: Transcript, own_prefix_hashes: list[int]) -> None:
        """Sort the request's breakpoints into the caller's and our own.

        `own_prefix_hashes` says where we put breakpoints in the last request. The caller may have passed those back.
        """
        self._transcript = transcript
        self._own_indexes = self._find_prefix_ends(own_prefix_hashes)
        marked = transcript.breakpoint_indexes
        self._passed_back_indexes = [index for index in marked if index in self._own_indexes]
        self._caller_indexes = [index for index in marked if index not in self._own_indexes]
        self._caller_controls: list[Json] = []  # the `cache_control` values of the caller's breakpoints
        for index in self._caller_indexes:
            self._caller_controls += transcript.messages[index].cache_controls
        self._own_limit = 0  # how many breakpoints we may set
        self._own_control: Json = {"type": "ephemeral"}

    @property
    def requested_ttl(self) -> float | None:
        """The cache lifetime in seconds if the caller's breakpoints ask for one hour, and otherwise None."""
        asks_for_hour = any(control.get("ttl") == "1h" for control in self._caller_controls)
        return _HOUR if asks_for_hour else None

    def configure(self, prices: Prices, offered: int | None, *, ttl_given: bool) -> None:
        """Choose the `cache_control` value of our breakpoints and how many we may set, and drop any beyond that.

        `offered` is how many the caller allows us, if it said. `ttl_given` says that it stated the cache's lifetime.
        """
        if self._caller_controls:
            self._own_control = self._caller_controls[0]
        elif prices.ttl >= _HOUR:
            self._own_control["ttl"] = "1h"
        is_safe = self._can_add_safely(prices, ttl_given=ttl_given)
        self._own_limit = self._count_available(offered) if is_safe else 0
        if self._own_limit > 0:
            self._own_indexes = self._own_indexes[-self._own_limit :]  # the latest ones cache the most
        else:
            self._own_indexes = []

    def _can_add_safely(self, prices: Prices, *, ttl_given: bool) -> bool:
        """Return whether we can add a breakpoint without getting the request refused.

        The provider refuses a short-lived breakpoint before a long-lived one, so we must know which lifetime to use.
        """
        if not prices.has_breakpoints:
            return False
        if self._caller_controls:
            lifetimes = {control.get("ttl", "5m") for control in self._caller_controls}
            return len(lifetimes) == 1
        return ttl_given and self._is_in_anthropic_format()

    def _count_available(self, offered: int | None) -> int:
        """Return how many breakpoints we can add within the provider's limit, and within any number `offered`."""
        used_by_caller = len(self._caller_controls)
        if offered is not None:
            return min(offered, _MAX_PER_REQUEST - used_by_caller)
        # With no breakpoint on any message, the caller may have one at the top level of the request.
        return _MAX_PER_REQUEST - _RESERVED - max(used_by_caller, 1)

    def _is_in_anthropic_format(self) -> bool:
        """Return whether the first tool call is in Anthropic's format. Plain messages look alike in every API."""
        for message in self._transcript.messages:
            if message.exchanges:
                return isinstance(message.codec, Anthropic)
        return False

    def cache_entries(self, prices: Prices, cached_hashes: Container[int], *, include_own: bool) -> CacheEntries:
        """Return the prefixes of this request that the provider can find in its cache.

        Those end at a breakpoint, or at a recent request's end. `cached_hashes` holds the unexpired requests' hashes.
        """
        messages = self._transcript.messages
        finds_any_prefix = prices.look_back == 0
        if finds_any_prefix:
            return CacheEntries(self._transcript, range(len(messages)))
        end_indexes = list(self._caller_indexes)
        if include_own:
            end_indexes += self._own_indexes
        # The provider searches for earlier requests only in the last `look_back` blocks.
        for index in reversed(range(len(messages))):
            blocks_from_end = messages[-1].prefix_blocks - messages[index].prefix_blocks
            if blocks_from_end >= prices.look_back:
                break
            if messages[index].prefix_hash in cached_hashes:
                end_indexes.append(index)
        return CacheEntries(self._transcript, sorted(end_indexes))

    def move_after_rewrite(self, first_changed: int, last_changed: int, *, cache_expired: bool) -> None:
        """Move our breakpoints after the messages in this range of indexes were rewritten."""
        if self._own_limit < 1:
            return
        # Keep the last breakpoint before the rewrite, since this request reads the cache up to there.
        before_rewrite = [index for index in self._own_indexes if index < first_changed]
        if before_rewrite and not cache_expired:
            self._own_indexes = [before_rewrite[-1]]
        else:
            self._own_indexes = []
        # Add one at the end of the rewrite, for the next rewrite to read from.
        has_one_left = len(self._own_indexes) < self._own_limit
        if has_one_left and self._can_hold_breakpoint(last_changed) and last_changed not in self._caller_indexes:
            self._own_indexes.append(last_changed)

    @property
    def own_prefix_hashes(self) -> list[int]:
        """The hash of the request up to each of our breakpoints. The next call uses these to find them again."""
        return [self._transcript.messages[index].prefix_hash for index in self._own_indexes]

    def edits(self) -> dict[int, Json | None]:
        """Return the `cache_control` value to set on each message, by index. None means to remove our old one."""
        edits: dict[int, Json | None] = {}
        for index in self._passed_back_indexes:
            if index not in self._own_indexes:
                edits[index] = None
        for index in self._own_indexes:
            is_already_set = self._transcript.messages[index].cache_controls == [self._own_control]
            if not is_already_set:
                edits[index] = self._own_control
        return edits

    def _find_prefix_ends(self, prefix_hashes: list[int]) -> list[int]:
        """Return the indexes of the messages that end the prefixes with these hashes and can hold a breakpoint."""
        if not prefix_hashes:  # the usual case, which needs no scan
            return []
        indexes = []
        for index, message in enumerate(self._transcript.messages):
            if message.prefix_hash in prefix_hashes and self._can_hold_breakpoint(index):
                indexes.append(index)
        return indexes

    def _can_hold_breakpoint(self, index: int) -> bool:
        """Return whether the message is a user or tool message, in a format that supports breakpoints."""
        message = self._transcript.messages[index]
        return isinstance(message.codec, Anthropic | Chat) and not message.from_model
