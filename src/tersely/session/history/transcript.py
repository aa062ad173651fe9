"""The caller's messages, each read once however often it is passed, and the request that is made of them."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Codec, Drop, Edit, NewText, Note
from tersely.messages.parts import Call, Message, Opaque, Part, Result, Text, Thinking
from tersely.output.context import key_for
from tersely.session.history.exchange import BLOCK_TOKENS, Exchange, size_of, stamp

_MEDIA_TOKENS = 1500  # a guess, for a picture or any block that we don't read


@dataclass(eq=False)
class Item:
    """One message."""

    copy: Any  # to tell whether the caller has changed it, even in place
    codec: Codec
    message: Message
    marks: list[Any]  # its cache marks
    stamps: list[int]  # of each part
    said: int  # tokens, calls and results aside
    lineage: int
    reply: int  # how many replies the model has begun, this one included
    exchanges: dict[int, Exchange] = field(default_factory=dict)  # by the number of their call's or result's part
    # The rest describes the request that we make.
    edits: dict[int, Edit] = field(default_factory=dict)
    request: int = 0  # the hash of it up to here, thinking aside
    tokens: int = 0  # likewise
    blocks: int = 0

    @cached_property
    def texts(self) -> dict[str, str]:
        """What a person or the model wrote here, by the key that a pointer to it has."""
        return {key_for(part.text): part.text for part in self.message.parts if isinstance(part, Text) and part.text}


@dataclass(frozen=True)
class News:
    start: int  # the first message that was not there before
    exchanges: list[Exchange]  # those never met before
    lost: bool  # whether an earlier text or result has gone


@dataclass(frozen=True)
class _OpenCall:
    call: Call
    at: int
    part: int


class Transcript:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.exchanges: list[Exchange] = []

    def follow(self, messages: Sequence[Any]) -> News:
        """Catch up with the caller's list."""
        start = self._shared(messages)
        before = self._keys(start)
        earlier = {exchange.key: exchange for exchange in self.exchanges if exchange.result_at >= start}
        del self.items[start:]
        del self.exchanges[len(self.exchanges) - len(earlier) :]
        kept = len(self.exchanges)
        keys = {exchange.key for exchange in self.exchanges}
        waiting: dict[str, list[_OpenCall]] = defaultdict(list)
        for message in messages[start:]:
            self._read(message, waiting, keys, earlier)
        fresh = [exchange for exchange in self.exchanges[kept:] if earlier.get(exchange.key) is not exchange]
        replaced = any(exchange.key in earlier for exchange in fresh)
        return News(start, fresh, replaced or not before <= self._keys(start))

    def _shared(self, messages: Sequence[Any]) -> int:
        """How many messages are as they were. A reply and its results are read again together."""
        pairs = zip(self.items, messages, strict=False)
        same = next((n for n, (item, message) in enumerate(pairs) if item.copy != message), None)
        start = min(len(self.items), len(messages)) if same is None else same
        if start == len(self.items) == len(messages):
            return start
        return self.reply_start(start - 1) if start else 0

    def reply_start(self, at: int) -> int:
        """The first message of the model's reply that this message is part of, or follows."""
        while 0 < at < len(self.items) and self.items[at - 1].reply == self.items[at].reply:
            at -= 1
        return at

    def _keys(self, start: int) -> set[str]:
        items = self.items[start:]
        return {key for item in items for key in item.texts} | {
            e.key for item in items for e in item.exchanges.values()
        }

    def _read(
        self, raw: Any, waiting: dict[str, list[_OpenCall]], keys: set[str], earlier: dict[str, Exchange]
    ) -> None:
        item = self._item(raw)
        at = len(self.items)
        self.items.append(item)
        for n, part in enumerate(item.message.parts):
            if isinstance(part, Call):
                waiting[part.id].append(_OpenCall(part, at, n))
            elif isinstance(part, Result) and waiting[part.call_id]:
                opened = waiting[part.call_id].pop(0)
                key = _key(opened.call, keys)
                exchange = earlier.get(key)
                if not exchange or not exchange.is_same(opened.call, part):
                    exchange = Exchange(key, opened.call, part, stamp(item.lineage, n))
                exchange.given = part.text
                exchange.reply = self.items[opened.at].reply
                exchange.call_at = opened.at
                exchange.result_at = at
                item.exchanges[n] = self.items[opened.at].exchanges[opened.part] = exchange
                self.exchanges.append(exchange)

    def _item(self, raw: Any) -> Item:
        fields = codecs.plain(raw)
        codec = codecs.codec_for(fields)
        message = codec.decode(fields)
        stamps = [_stamp(part) for part in message.parts]
        last = self.items[-1] if self.items else None
        reply = last.reply if last else 0
        if message.from_model and not (last and last.message.from_model):
            reply += 1
        content = [mark for part, mark in zip(message.parts, stamps, strict=True) if not isinstance(part, Thinking)]
        lineage = stamp(last.lineage if last else 0, *content)
        said = sum(map(_said, message.parts))
        return Item(_copy(raw), codec, message, codecs.marks_in(fields), stamps, said, lineage, reply)

    def lay_out(self, start: int) -> None:
        """Work out what is sent for the messages from `start` on. Their thinking is judged apart."""
        for at in range(start, len(self.items)):
            self._lay_out(at)

    def _lay_out(self, at: int) -> None:
        item = self.items[at]
        last = self.items[at - 1] if at else None
        item.request, item.tokens, item.blocks = (last.request, last.tokens, last.blocks) if last else (0, 0, 0)
        item.edits = {}
        item.tokens += item.said
        for n, part in enumerate(item.message.parts):
            mark = item.stamps[n]
            exchange = item.exchanges.get(n)
            folded = exchange and exchange.folded
            if exchange and isinstance(part, Call):
                if folded:
                    item.edits[n] = Drop()
                    continue
                item.tokens += exchange.call_size
            elif exchange:
                text = exchange.current.text
                item.tokens += exchange.size
                mark = _stamp(Text(text)) if folded else exchange.stamp
                if folded or text != exchange.given:
                    item.edits[n] = Note(text) if folded else NewText(text)
            item.blocks += 1
            if not isinstance(part, Thinking) and part != Text(""):
                item.request = stamp(item.request, mark)

    def present(self) -> set[str]:
        """The keys of all that a pointer may aim at."""
        texts = {key for item in self.items for key in item.texts}
        return texts | {exchange.key for exchange in self.exchanges if exchange.whole}

    def holds(self, keys: Collection[str]) -> bool:
        """Whether a pointer may aim at each of these. Most aim at results, which are quick to check."""
        results = {exchange.key for exchange in self.exchanges if exchange.key in keys and exchange.whole}
        return results.issuperset(keys) or self.present().issuperset(keys)

    @property
    def request(self) -> int:
        return self.items[-1].request if self.items else 0

    def tokens_before(self, at: int) -> int:
        return self.items[at - 1].tokens if at else 0

    @property
    def tokens(self) -> int:
        return self.tokens_before(len(self.items))

    @property
    def replies(self) -> int:
        return self.items[-1].reply if self.items else 0

    @property
    def attended(self) -> bool:
        """Whether a person has spoken again after the model ended a reply without calling a tool."""
        return self.replies > len({exchange.reply for exchange in self.exchanges})

    @property
    def last_reply_tokens(self) -> int:
        end = self.answered
        return self.tokens_before(end) - self.tokens_before(self.reply_start(end - 1)) if end else 0

    @property
    def last_reply_is_signed(self) -> bool:
        end = self.answered
        parts = self.items[end - 1].message.parts if end else ()
        return any(isinstance(part, Thinking) and part.signature for part in parts)

    @property
    def answered(self) -> int:
        """How many messages the model has read or written. The rest are being sent for the first time."""
        return next((n + 1 for n in reversed(range(len(self.items))) if self.items[n].message.from_model), 0)


def _key(call: Call, taken: set[str]) -> str:
    """Take a key for a call. Gemini's may have no ids, and some providers use the same ones in every reply."""
    key = call.id
    if key in taken or key == call.name:
        alike = f"{call.id}#{_stamp(call):x}"
        key = next(f"{alike}#{n}" for n in itertools.count() if f"{alike}#{n}" not in taken)
    taken.add(key)
    return key


def _stamp(part: Part) -> int:
    match part:
        case Result():
            return stamp(part.call_id, part.text)
        case Call():
            return stamp(part.id, part.name, *sorted(part.text.split("\n")))  # the order of keys is no content
        case Thinking():
            return stamp(part.signature)
        case Opaque():
            return stamp(part.kind)
    return stamp(part.text)


def _said(part: Part) -> int:
    if isinstance(part, Text | Thinking):
        return size_of(part.text) if part.text else 0
    if isinstance(part, Opaque) or (isinstance(part, Result) and part.has_media):
        return BLOCK_TOKENS + _MEDIA_TOKENS
    return 0


def _copy(value: Any) -> Any:
    """A copy of the containers that shares the strings, so that comparing it costs next to nothing."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
