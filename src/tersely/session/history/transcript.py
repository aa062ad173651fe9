"""The caller's messages, each read once however often it is passed, and the request that is made of them.

A message's place is its index in the list. Names that end in `at` hold one.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tersely.messages.parts import Call, Result, Thinking
from tersely.session.history.exchange import Exchange, stamp
from tersely.session.history.tracked import Item, snapshot, stamp_of


@dataclass(frozen=True)
class News:
    """How the caller's list differs from the one that it passed last."""

    start: int  # the first message that was read anew
    exchanges: list[Exchange]  # those never met before
    lost: bool  # whether an earlier text or result has gone


@dataclass(frozen=True)
class _OpenCall:
    """A call whose result has not been read yet."""

    call: Call
    at: int
    part_number: int


class Transcript:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.exchanges: list[Exchange] = []  # in the order of their results
        self._snapshots: list[Any] = []  # of the messages, to tell whether the caller has changed one, even in place
        # These are kept up to date, so that a call needn't go through a long history for them.
        self.marked: list[int] = []  # the places of the messages that have cache marks
        self.calls_in_reply: Counter[int] = Counter()  # by the number of each reply that has answered calls
        self._by_key: dict[str, Exchange] = {}

    def follow(self, messages: Sequence[Any]) -> News:
        """Catch up with the caller's list, reading only the messages that are new or changed."""
        start = self._first_to_read(messages)
        keys_before = self._keys_from(start)
        earlier = self._cut_off(start)
        kept = len(self.exchanges)
        self._read(messages[start:], earlier)
        fresh = [exchange for exchange in self.exchanges[kept:] if earlier.get(exchange.key) is not exchange]
        any_replaced = any(exchange.key in earlier for exchange in fresh)
        any_removed = not keys_before.issubset(self._keys_from(start))
        return News(start, fresh, lost=any_replaced or any_removed)

    def _first_to_read(self, messages: Sequence[Any]) -> int:
        """The place from which the list has to be read again. A reply and its results are read together."""
        unchanged = self._count_unchanged(messages)
        if unchanged == len(self.items) == len(messages):
            return unchanged
        return self.reply_start(unchanged - 1) if unchanged else 0

    def _count_unchanged(self, messages: Sequence[Any]) -> int:
        """How many messages at the start of the list are as they were."""
        for at, (before, now) in enumerate(zip(self._snapshots, messages, strict=False)):
            if before != now:
                return at
        return min(len(self._snapshots), len(messages))

    def reply_start(self, at: int) -> int:
        """The first message of the model's reply that this message is part of, or follows."""
        while 0 < at < len(self.items) and self.items[at - 1].reply == self.items[at].reply:
            at -= 1
        return at

    def _keys_from(self, start: int) -> set[str]:
        """The keys of the texts and exchanges in the messages from `start` on."""
        keys: set[str] = set()
        for item in self.items[start:]:
            keys.update(item.texts)
            keys.update(exchange.key for exchange in item.exchanges.values())
        return keys

    def _cut_off(self, start: int) -> dict[str, Exchange]:
        """Forget the messages from `start` on. Returns the exchanges that they held, by key."""
        del self.items[start:]
        del self._snapshots[start:]
        self.marked = [at for at in self.marked if at < start]
        removed = {}
        while self.exchanges and self.exchanges[-1].result_at >= start:
            exchange = self.exchanges.pop()
            removed[exchange.key] = self._by_key.pop(exchange.key)
            self.calls_in_reply[exchange.reply] -= 1
            if not self.calls_in_reply[exchange.reply]:
                del self.calls_in_reply[exchange.reply]
        return removed

    def _read(self, messages: Sequence[Any], earlier: Mapping[str, Exchange]) -> None:
        """Append messages, and pair each result with its call. An exchange that is among the `earlier` is reused."""
        waiting: dict[str, list[_OpenCall]] = defaultdict(list)
        for at, message in enumerate(messages, start=len(self.items)):
            item = Item.read(message, self._item_before(at))
            self.items.append(item)
            self._snapshots.append(snapshot(message))
            if item.marks:
                self.marked.append(at)
            for number, part in enumerate(item.message.parts):
                if isinstance(part, Call):
                    waiting[part.id].append(_OpenCall(part, at, number))
                elif isinstance(part, Result) and waiting[part.call_id]:
                    self._pair(waiting[part.call_id].pop(0), part, number, earlier)

    def _pair(self, opened: _OpenCall, result: Result, part_number: int, earlier: Mapping[str, Exchange]) -> None:
        """Record the exchange of a call and its result, which is a part of the last message."""
        call_item = self.items[opened.at]
        result_item = self.items[-1]
        key = self._free_key(opened.call)
        exchange = earlier.get(key)
        if not exchange or not exchange.is_same(opened.call, result):
            exchange = Exchange(key, opened.call, result, stamp(result_item.lineage, part_number))
        exchange.given = result.text
        exchange.reply = call_item.reply
        exchange.call_at = opened.at
        exchange.result_at = len(self.items) - 1
        call_item.exchanges[opened.part_number] = exchange
        result_item.exchanges[part_number] = exchange
        self.exchanges.append(exchange)
        self._by_key[key] = exchange
        self.calls_in_reply[exchange.reply] += 1

    def _free_key(self, call: Call) -> str:
        """A key that no other exchange has: the call's id, if that will do.

        Gemini's calls may have only their names for ids, and some providers use the same ids in every reply.
        """
        if call.id not in self._by_key and call.id != call.name:
            return call.id
        stem = f"{call.id}#{stamp_of(call):x}"
        candidates = (f"{stem}#{n}" for n in itertools.count())
        return next(key for key in candidates if key not in self._by_key)

    def _item_before(self, at: int) -> Item | None:
        """The message before this place, if there is one."""
        return self.items[at - 1] if at else None

    def lay_out(self, start: int) -> None:
        """Work out what is sent for the messages from `start` on. Their thinking is judged apart."""
        for at in range(start, len(self.items)):
            self.items[at].lay_out(self._item_before(at))

    def exchanges_from(self, start: int) -> list[Exchange]:
        """The exchanges whose results are in the messages from `start` on."""
        first = bisect_left(self.exchanges, start, key=lambda exchange: exchange.result_at)
        return self.exchanges[first:]

    def present(self) -> set[str]:
        """The keys of all that a pointer may aim at."""
        keys = {exchange.key for exchange in self.exchanges if exchange.whole}
        for item in self.items:
            keys.update(item.texts)
        return keys

    def holds(self, keys: Collection[str]) -> bool:
        """Whether a pointer may aim at each of these. Most aim at results, which are quick to check."""
        are_whole_results = all(key in self._by_key and self._by_key[key].whole for key in keys)
        return are_whole_results or self.present().issuperset(keys)

    def request_before(self, at: int) -> int:
        """The hash of the request up to the message at this place."""
        return self.items[at - 1].request if at else 0

    def tokens_before(self, at: int) -> int:
        """The tokens of the request up to the message at this place."""
        return self.items[at - 1].tokens if at else 0

    @property
    def request(self) -> int:
        """The hash of the whole request."""
        return self.request_before(len(self.items))

    @property
    def tokens(self) -> int:
        """The tokens of the whole request."""
        return self.tokens_before(len(self.items))

    @property
    def replies(self) -> int:
        """How many replies the model has made."""
        return self.items[-1].reply if self.items else 0

    @property
    def attended(self) -> bool:
        """Whether a person has spoken again after the model ended a reply without calling a tool."""
        return self.replies > len(self.calls_in_reply)

    @property
    def ends_in_results(self) -> bool:
        """Whether the last message answers a call, so that the agent is at work and nobody has just spoken."""
        return bool(self.items and self.items[-1].exchanges)

    @property
    def answered(self) -> int:
        """How many messages the model has read or written. The rest are being sent for the first time."""
        for at in reversed(range(len(self.items))):
            if self.items[at].message.from_model:
                return at + 1
        return 0

    @property
    def last_reply_tokens(self) -> int:
        """The tokens of the model's last reply."""
        end = self.answered
        if not end:
            return 0
        start = self.reply_start(end - 1)
        return self.tokens_before(end) - self.tokens_before(start)

    @property
    def last_reply_is_signed(self) -> bool:
        """Whether the model's last message holds signed thinking."""
        if not self.answered:
            return False
        last_message = self.items[self.answered - 1].message
        return any(isinstance(part, Thinking) and part.signature for part in last_message.parts)
