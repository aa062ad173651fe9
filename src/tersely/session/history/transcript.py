"""A decoded copy of the caller's message list. Each message is decoded once, however often the caller passes it."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tersely.messages.parts import Call, Result, Thinking
from tersely.session.history.exchange import Exchange, stable_hash
from tersely.session.history.tracked import TrackedMessage, hash_of_part, snapshot


@dataclass(frozen=True)
class Update:
    """How the caller's list differs from the one that it passed last time."""

    start: int  # the index of the first message that was decoded this time
    new_exchanges: list[Exchange]
    replaced_keys: set[str]  # those of the new exchanges that another exchange had last time
    has_removals: bool  # whether an earlier text or tool result was removed or replaced


@dataclass(frozen=True)
class _PendingCall:
    """A tool call whose result has not been reached yet."""

    call: Call
    message_index: int
    part_index: int


class Transcript:
    def __init__(self) -> None:
        self.messages: list[TrackedMessage] = []
        self.exchanges: list[Exchange] = []  # in the order of their results
        self._snapshots: list[Any] = []  # copies of the raw messages, to notice edits that the caller makes in place
        # These are derived from the above, and kept up to date so that no call has to scan a long history.
        self.breakpoint_indexes: list[int] = []  # of the messages that have a cache breakpoint
        self.calls_per_reply: Counter[int] = Counter()  # by reply number; only replies with answered calls are in it
        self._exchange_by_key: dict[str, Exchange] = {}

    def sync(self, raw_messages: Sequence[Any]) -> Update:
        """Bring the transcript up to date with the caller's list, decoding only from the first change on."""
        start = self._first_index_to_decode(raw_messages)
        old_keys = self._keys_from(start)
        old_exchanges = self._truncate(start)
        self._append_messages(raw_messages[start:], reusable=old_exchanges)

        new_exchanges = []
        for exchange in self.exchanges_from(start):
            was_reused = old_exchanges.get(exchange.key) is exchange
            if not was_reused:
                new_exchanges.append(exchange)
        replaced_keys = {exchange.key for exchange in new_exchanges if exchange.key in old_exchanges}
        any_removed = not old_keys.issubset(self._keys_from(start))
        return Update(start, new_exchanges, replaced_keys, has_removals=bool(replaced_keys) or any_removed)

    def _first_index_to_decode(self, raw_messages: Sequence[Any]) -> int:
        """Return the index from which the list has to be decoded again, or its length if nothing has changed."""
        unchanged_count = self._count_unchanged(raw_messages)
        is_identical = unchanged_count == len(self.messages) == len(raw_messages)
        if is_identical:
            return len(raw_messages)
        if unchanged_count == 0:
            return 0
        # New results may answer calls in the last unchanged reply, so decode that reply again to pair them.
        last_unchanged = unchanged_count - 1
        return self.start_of_reply(last_unchanged)

    def _count_unchanged(self, raw_messages: Sequence[Any]) -> int:
        """Count the messages at the start of the list that are the same as last time."""
        for index, (before, now) in enumerate(zip(self._snapshots, raw_messages, strict=False)):
            if before != now:
                return index
        return min(len(self._snapshots), len(raw_messages))

    def start_of_reply(self, index: int) -> int:
        """Return the index at which the model's latest reply began, as of the message at `index`."""
        if index >= len(self.messages):
            return index
        reply_number = self.messages[index].reply_number
        while index > 0 and self.messages[index - 1].reply_number == reply_number:
            index -= 1
        return index

    def _keys_from(self, start: int) -> set[str]:
        """Return the keys of the text blocks and exchanges in the messages from index `start` on."""
        keys: set[str] = set()
        for message in self.messages[start:]:
            keys.update(message.texts_by_key)
            keys.update(exchange.key for exchange in message.exchanges.values())
        return keys

    def _truncate(self, start: int) -> dict[str, Exchange]:
        """Remove the messages from index `start` on, and return the exchanges that they held, by key."""
        del self.messages[start:]
        del self._snapshots[start:]
        self.breakpoint_indexes = [index for index in self.breakpoint_indexes if index < start]
        removed = {}
        while self.exchanges and self.exchanges[-1].result_index >= start:
            exchange = self.exchanges.pop()
            removed[exchange.key] = exchange
            del self._exchange_by_key[exchange.key]
            self.calls_per_reply[exchange.reply_number] -= 1
            if self.calls_per_reply[exchange.reply_number] == 0:
                del self.calls_per_reply[exchange.reply_number]
        return removed

    def _append_messages(self, raw_messages: Sequence[Any], reusable: Mapping[str, Exchange]) -> None:
        """Decode and append messages, and pair each tool result with its call.

        `reusable` holds exchanges from before, by key. Those that appear again are kept, with their revisions.
        """
        pending_by_id: dict[str, list[_PendingCall]] = defaultdict(list)  # a list, since ids aren't always unique
        for index, raw in enumerate(raw_messages, start=len(self.messages)):
            message = TrackedMessage.decode(raw, self._message_before(index))
            self.messages.append(message)
            self._snapshots.append(snapshot(raw))
            if message.cache_controls:
                self.breakpoint_indexes.append(index)
            for part_index, part in enumerate(message.parts):
                if isinstance(part, Call):
                    pending_by_id[part.id].append(_PendingCall(part, index, part_index))
                elif isinstance(part, Result) and pending_by_id[part.call_id]:
                    oldest_call = pending_by_id[part.call_id].pop(0)
                    self._add_exchange(oldest_call, part, part_index, reusable)

    def _add_exchange(
        self, pending: _PendingCall, result: Result, result_part_index: int, reusable: Mapping[str, Exchange]
    ) -> None:
        """Pair a call with its result, which is in the last message. A matching exchange in `reusable` is reused."""
        call_message = self.messages[pending.message_index]
        result_message = self.messages[-1]
        key = self._unique_key(pending.call)
        exchange = reusable.get(key)
        if exchange is None or not exchange.matches(pending.call, result):
            history_hash = stable_hash(result_message.history_hash, result_part_index)
            exchange = Exchange(key, pending.call, result, history_hash)

        exchange.caller_text = result.text
        exchange.reply_number = call_message.reply_number
        exchange.call_index = pending.message_index
        exchange.result_index = len(self.messages) - 1

        call_message.exchanges[pending.part_index] = exchange
        result_message.exchanges[result_part_index] = exchange
        self.exchanges.append(exchange)
        self._exchange_by_key[key] = exchange
        self.calls_per_reply[exchange.reply_number] += 1

    def _unique_key(self, call: Call) -> str:
        """Return a key that no other exchange has: the call's id if possible, or else "ID#HASH#COUNTER".

        Some providers use the same ids in every reply, and Gemini's calls may have only the tool's name as their id.
        """
        has_real_id = call.id != call.name
        if has_real_id and call.id not in self._exchange_by_key:
            return call.id
        stem = f"{call.id}#{hash_of_part(call):x}"
        counter = 0
        while f"{stem}#{counter}" in self._exchange_by_key:
            counter += 1
        return f"{stem}#{counter}"

    def _message_before(self, index: int) -> TrackedMessage | None:
        """Return the previous message, or None for index 0."""
        return self.messages[index - 1] if index > 0 else None

    def recompute_from(self, start: int) -> None:
        """Recompute the edits, running hashes and running sizes of the messages from index `start` on."""
        for index in range(start, len(self.messages)):
            self.messages[index].recompute(self._message_before(index))

    def exchanges_from(self, start: int) -> list[Exchange]:
        """Return the exchanges whose results are in the messages from index `start` on."""
        first = bisect_left(self.exchanges, start, key=lambda exchange: exchange.result_index)
        return self.exchanges[first:]

    def readable_keys(self) -> set[str]:
        """Return the keys of all that the model can still read: text blocks, and results that haven't aged."""
        keys = {exchange.key for exchange in self.exchanges if not exchange.is_aged}
        for message in self.messages:
            keys.update(message.texts_by_key)
        return keys

    def are_all_readable(self, keys: Collection[str]) -> bool:
        """Return whether the model can still read the text block or tool result with each of these keys."""
        for key in keys:
            exchange = self._exchange_by_key.get(key)
            if exchange is None or exchange.is_aged:
                # Most keys are of unaged results. Only the others need this scan of the whole history.
                return self.readable_keys().issuperset(keys)
        return True

    def hash_before(self, index: int) -> int:
        """Return the hash of the outgoing request up to, but not including, the message at this index."""
        return self.messages[index - 1].prefix_hash if index > 0 else 0

    def tokens_before(self, index: int) -> int:
        """Return the tokens of the outgoing request up to, but not including, the message at this index."""
        return self.messages[index - 1].prefix_tokens if index > 0 else 0

    @property
    def request_hash(self) -> int:
        """The hash of the whole outgoing request."""
        return self.hash_before(len(self.messages))

    @property
    def total_tokens(self) -> int:
        """The tokens of the whole outgoing request."""
        return self.tokens_before(len(self.messages))

    @property
    def reply_count(self) -> int:
        """How many replies the model has made."""
        return self.messages[-1].reply_number if self.messages else 0

    @property
    def has_user_follow_up(self) -> bool:
        """Whether a person has continued the conversation, which must be so if any reply called no tool."""
        replies_with_calls = len(self.calls_per_reply)
        return self.reply_count > replies_with_calls

    @property
    def ends_with_tool_result(self) -> bool:
        """Whether the last message is a tool result, which means that the agent is in the middle of its turn."""
        return bool(self.messages and self.messages[-1].exchanges)

    @property
    def first_unread_index(self) -> int:
        """The index just after the model's last message. The model has not seen the messages from there on."""
        for index in reversed(range(len(self.messages))):
            if self.messages[index].from_model:
                return index + 1
        return 0

    @property
    def last_reply_tokens(self) -> int:
        """The tokens of the model's last reply, or 0 if it hasn't replied yet."""
        end = self.first_unread_index
        if end == 0:
            return 0
        start = self.start_of_reply(end - 1)
        return self.tokens_before(end) - self.tokens_before(start)

    @property
    def last_reply_has_signed_thinking(self) -> bool:
        """Whether the model's last message holds a thinking block with a signature."""
        for message in reversed(self.messages):
            if message.from_model:
                return any(isinstance(part, Thinking) and part.signature for part in message.parts)
        return False
