"""One of the caller's messages, as we read it and as we send it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Codec, Drop, Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Text, Thinking
from tersely.output.context import key_for
from tersely.session.history.exchange import BLOCK_TOKENS, Exchange, size_of, stamp

_MEDIA_TOKENS = 1500  # a guess, for a picture or any block that we don't read


@dataclass(eq=False)
class Item:
    """One message."""

    codec: Codec
    message: Message
    marks: list[Json]  # its cache marks
    stamps: list[int]  # the hash of each part
    own_tokens: int  # of all but its calls and results, which their exchanges count
    lineage: int  # the hash of the history up to here, as the caller passed it, thinking aside
    reply: int  # how many replies the model has begun, this one included
    exchanges: dict[int, Exchange] = field(default_factory=dict)  # by the number of their call's or result's part
    # The rest describes the request that we make.
    edits: dict[int, Edit] = field(default_factory=dict)  # by the number of the part
    request: int = 0  # the hash of the request up to here, thinking aside
    tokens: int = 0  # its tokens up to here
    blocks: int = 0  # and its blocks

    @classmethod
    def read(cls, raw: Any, previous: Item | None) -> Item:
        """Decode a message of any API, which follows `previous` in its history."""
        fields = codecs.plain(raw)
        codec = codecs.codec_for(fields)
        message = codec.decode(fields)
        stamps = [stamp_of(part) for part in message.parts]
        content = [stamps[n] for n, part in enumerate(message.parts) if not isinstance(part, Thinking)]
        return cls(
            codec,
            message,
            codecs.marks_in(fields),
            stamps,
            own_tokens=sum(map(_own_tokens, message.parts)),
            lineage=stamp(previous.lineage if previous else 0, *content),
            reply=_reply_number(message, previous),
        )

    @cached_property
    def texts(self) -> dict[str, str]:
        """What a person or the model wrote here, by the key that a pointer to it has."""
        return {key_for(part.text): part.text for part in self.message.parts if isinstance(part, Text) and part.text}

    def lay_out(self, previous: Item | None) -> None:
        """Work out this message's edits, and the request's hash and size up to its end."""
        self.request = previous.request if previous else 0
        self.tokens = previous.tokens if previous else 0
        self.blocks = previous.blocks if previous else 0
        self.tokens += self.own_tokens
        self.edits = {}
        for number, part in enumerate(self.message.parts):
            exchange = self.exchanges.get(number)
            if exchange and isinstance(part, Call):
                self._lay_out_call(number, exchange)
            elif exchange:
                self._lay_out_result(number, exchange)
            elif isinstance(part, Thinking) or part == Text(""):
                self.blocks += 1  # it is no part of what later thinking is bound to
            else:
                self._add_block(self.stamps[number])

    def _lay_out_call(self, number: int, exchange: Exchange) -> None:
        """Add a call to the request, unless a note stands for it."""
        if exchange.folded:
            self.edits[number] = Drop()
            return
        self.tokens += exchange.call_size
        self._add_block(self.stamps[number])

    def _lay_out_result(self, number: int, exchange: Exchange) -> None:
        """Add the text that stands for a result to the request."""
        text = exchange.current.text
        self.tokens += exchange.size
        if exchange.folded:
            self.edits[number] = Note(text)
            self._add_block(stamp_of(Text(text)))
            return
        if text != exchange.given:
            self.edits[number] = NewText(text)
        self._add_block(exchange.stamp)

    def _add_block(self, block_stamp: int) -> None:
        """Count one more block of the request, and fold it into the request's hash."""
        self.blocks += 1
        self.request = stamp(self.request, block_stamp)


def stamp_of(part: Part) -> int:
    """The hash of a part's content."""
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


def snapshot(value: Any) -> Any:
    """A copy of a message's dicts and lists. It shares the strings, so that comparing it costs next to nothing."""
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    return value


def _reply_number(message: Message, previous: Item | None) -> int:
    """How many replies the model has begun by this message. Its messages in a row are one reply."""
    replies = previous.reply if previous else 0
    follows_model = previous is not None and previous.message.from_model
    return replies + 1 if message.from_model and not follows_model else replies


def _own_tokens(part: Part) -> int:
    """The tokens of a part that no exchange counts: text, thinking, pictures and blocks that we don't read."""
    if isinstance(part, Text | Thinking):
        return size_of(part.text) if part.text else 0
    if isinstance(part, Opaque) or (isinstance(part, Result) and part.has_media):
        return BLOCK_TOKENS + _MEDIA_TOKENS
    return 0
