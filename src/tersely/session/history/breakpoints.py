"""Where the provider can resume from its cache, and the breakpoints that we keep at the aged part for that."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import takewhile

from tersely.messages.codecs.anthropic import Anthropic
from tersely.messages.codecs.chat import Chat
from tersely.messages.parts import Json
from tersely.messages.prices import Prices
from tersely.session.history.transcript import Transcript

_ALLOWED = 4  # in one request
_OUTSIDE = 2  # we can't see the marks on the system prompt and the tools, so this many are left for them
_HOUR = 3600


@dataclass(frozen=True)
class Entries:
    """The cache entries that the provider can find for a request."""

    transcript: Transcript
    places: Sequence[int]  # of the messages at which they end, in order

    def tokens_before(self, changed: int) -> int:
        """What is still read from the cache if the message at this place changes."""
        count = bisect_left(self.places, changed)
        return self.transcript.items[self.places[count - 1]].tokens if count else 0


class Breakpoints:
    """The marks of one request. `ours` are places in the transcript; all other marks are the caller's."""

    def __init__(self, transcript: Transcript, prefixes: list[int]) -> None:
        self._transcript = transcript
        items = transcript.items
        self.ours = (
            [at for at, item in enumerate(items) if item.request in prefixes and self._can_mark(at)] if prefixes else []
        )
        self._returned = [at for at in self.ours if items[at].marks]  # ours, which the caller has passed back
        self._theirs = [at for at, item in enumerate(items) if item.marks and at not in self.ours]
        self._marks = [mark for at in self._theirs for mark in items[at].marks]
        self._spare = 0
        self._mark: Json = {"type": "ephemeral"}

    @property
    def ttl(self) -> float | None:
        """The life of the cache, where the caller's marks ask for a longer one than usual."""
        return _HOUR if any(mark.get("ttl") == "1h" for mark in self._marks) else None

    def allow(self, prices: Prices, spare: int | None, *, ttl_given: bool) -> None:
        """Settle how many marks are ours. One too many, or a short life before a long one, gets a request refused."""
        if self._marks:
            self._mark = self._marks[0]
        elif prices.ttl >= _HOUR:
            self._mark["ttl"] = "1h"
        native = next((isinstance(item.codec, Anthropic) for item in self._transcript.items if item.exchanges), False)
        if not prices.marks or not (self._marks or (native and ttl_given)):
            self._spare = 0
        elif spare is None:
            self._spare = _ALLOWED - _OUTSIDE - max(len(self._marks), 1)
        else:
            self._spare = min(spare, _ALLOWED - len(self._marks))
        if len({mark.get("ttl", "5m") for mark in self._marks}) > 1:
            self._spare = 0
        self.ours = self.ours[-self._spare :] if self._spare > 0 else []

    def entries(self, prices: Prices, requests: Container[int], *, with_ours: bool = False) -> Entries:
        """`requests` holds the hashes of the earlier requests that are still cached."""
        items = self._transcript.items
        if not prices.look_back:
            return Entries(self._transcript, range(len(items)))
        within_reach = takewhile(
            lambda at: items[-1].blocks - items[at].blocks < prices.look_back, reversed(range(len(items)))
        )
        ends = [at for at in within_reach if items[at].request in requests]
        return Entries(self._transcript, sorted(ends + self._theirs + (self.ours if with_ours else [])))

    def move(self, first: int, last: int, *, cold: bool) -> None:
        """The messages from `first` to `last` were rewritten. A mark that this request resumes from has to stay."""
        if self._spare < 1:
            return
        self.ours = [] if cold else [at for at in self.ours if at < first][-1:]
        if len(self.ours) < self._spare and self._can_mark(last) and last not in self._theirs:
            self.ours.append(last)

    @property
    def prefixes(self) -> list[int]:
        return [self._transcript.items[at].request for at in self.ours]

    @property
    def changes(self) -> dict[int, Json | None]:
        """The mark to put on each message, or None to take ours off."""
        return dict.fromkeys(set(self._returned) - set(self.ours)) | {
            at: self._mark for at in self.ours if self._transcript.items[at].marks != [self._mark]
        }

    def _can_mark(self, at: int) -> bool:
        item = self._transcript.items[at]
        return isinstance(item.codec, Anthropic | Chat) and not item.message.from_model
