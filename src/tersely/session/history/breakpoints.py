"""Where the provider can resume from its cache, and the breakpoints that we keep at the aged part for that."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass

from tersely.messages.codecs.anthropic import Anthropic
from tersely.messages.codecs.chat import Chat
from tersely.messages.parts import Json
from tersely.messages.prices import Prices
from tersely.session.history.transcript import Transcript

_ALLOWED = 4  # marks in one request
_OUTSIDE = 2  # we can't see the marks on the system prompt and the tools, so this many are left for them
_HOUR = 3600


@dataclass(frozen=True)
class Entries:
    """The cache entries that the provider can find for a request."""

    transcript: Transcript
    places: Sequence[int]  # of the messages at which they end, in order

    def tokens_before(self, changed: int) -> int:
        """What is still read from the cache if the message at this place changes."""
        intact = bisect_left(self.places, changed)
        if not intact:
            return 0
        last_intact = self.places[intact - 1]
        return self.transcript.items[last_intact].tokens


class Breakpoints:
    """The marks of one request. `ours` are places in the transcript; all other marks are the caller's."""

    def __init__(self, transcript: Transcript, prefixes: list[int]) -> None:
        """`prefixes` are the hashes of the request up to each mark that we kept last time."""
        self._transcript = transcript
        self.ours = self._places_of(prefixes)
        self._passed_back = [at for at in transcript.marked if at in self.ours]
        self._theirs = [at for at in transcript.marked if at not in self.ours]
        self._their_marks: list[Json] = []
        for at in self._theirs:
            self._their_marks += transcript.items[at].marks
        self._spare = 0
        self._our_mark: Json = {"type": "ephemeral"}

    @property
    def ttl(self) -> float | None:
        """The life of the cache, where the caller's marks ask for a longer one than usual."""
        return _HOUR if any(mark.get("ttl") == "1h" for mark in self._their_marks) else None

    def allow(self, prices: Prices, offered: int | None, *, ttl_given: bool) -> None:
        """Settle how many marks are ours, and what they say. The caller may have `offered` us a number of them."""
        if self._their_marks:
            self._our_mark = self._their_marks[0]
        elif prices.ttl >= _HOUR:
            self._our_mark["ttl"] = "1h"
        self._spare = self._count_spare(offered) if self._may_mark(prices, ttl_given=ttl_given) else 0
        self.ours = self.ours[-self._spare :] if self._spare > 0 else []

    def _may_mark(self, prices: Prices, *, ttl_given: bool) -> bool:
        """Whether a mark of ours is safe. One with a short life before one with a long life gets a request refused."""
        lives = {mark.get("ttl", "5m") for mark in self._their_marks}
        if not prices.marks or len(lives) > 1:
            return False
        return bool(self._their_marks) or (ttl_given and self._is_in_anthropic_format())

    def _count_spare(self, offered: int | None) -> int:
        """How many marks we may add. One too many gets a request refused."""
        if offered is None:
            theirs = max(len(self._their_marks), 1)  # with none in sight, one may stand at the top of the request
            return _ALLOWED - _OUTSIDE - theirs
        return min(offered, _ALLOWED - len(self._their_marks))

    def _is_in_anthropic_format(self) -> bool:
        """Whether the history's first call is in Anthropic's own format. Plain messages look alike in every API."""
        first_call = next((item for item in self._transcript.items if item.exchanges), None)
        return first_call is not None and isinstance(first_call.codec, Anthropic)

    def entries(self, prices: Prices, requests: Container[int], *, with_ours: bool = False) -> Entries:
        """The entries that the provider can find. `requests` holds the hashes of the earlier ones that it still has."""
        items = self._transcript.items
        if not prices.look_back:  # it finds any prefix
            return Entries(self._transcript, range(len(items)))
        places = self._theirs + self.ours if with_ours else self._theirs.copy()
        for at in reversed(range(len(items))):
            blocks_from_end = items[-1].blocks - items[at].blocks
            if blocks_from_end >= prices.look_back:
                break
            if items[at].request in requests:
                places.append(at)
        return Entries(self._transcript, sorted(places))

    def move(self, first: int, last: int, *, cold: bool) -> None:
        """Move our marks after the messages from `first` to `last` were rewritten.

        The one that this request resumes from has to stay. If there is another to spare, it goes on `last`.
        """
        if self._spare < 1:
            return
        intact = [] if cold else [at for at in self.ours if at < first]
        self.ours = intact[-1:]
        if len(self.ours) < self._spare and self._can_mark(last) and last not in self._theirs:
            self.ours.append(last)

    @property
    def prefixes(self) -> list[int]:
        """The hash of the request up to each of our marks, by which the next call finds them again."""
        return [self._transcript.items[at].request for at in self.ours]

    @property
    def changes(self) -> dict[int, Json | None]:
        """The mark to put on each message, or None to take ours off."""
        changes: dict[int, Json | None] = {at: None for at in self._passed_back if at not in self.ours}
        for at in self.ours:
            if self._transcript.items[at].marks != [self._our_mark]:
                changes[at] = self._our_mark
        return changes

    def _places_of(self, prefixes: list[int]) -> list[int]:
        """The places of the messages at which these prefixes end."""
        if not prefixes:
            return []
        items = self._transcript.items
        return [at for at, item in enumerate(items) if item.request in prefixes and self._can_mark(at)]

    def _can_mark(self, at: int) -> bool:
        """Whether the message at this place is one of the user's side, in a format that has marks."""
        item = self._transcript.items[at]
        return isinstance(item.codec, Anthropic | Chat) and not item.message.from_model
