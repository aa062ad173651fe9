"""One of the caller's messages: its decoded parts, and the edits that are made to it before it is sent."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Codec, Drop, Edit, NewText, Note
from tersely.messages.parts import Call, Json, Message, Opaque, Part, Result, Text, Thinking
from tersely.output.context import key_for
from tersely.session.history.exchange import BLOCK_OVERHEAD_TOKENS, Exchange, block_tokens, stable_hash

_MEDIA_TOKENS = 1500  # a guess, for a picture or any block that we don't read
EMPTY_TEXT = Text("")  # what a reply that has only tool calls decodes to in some APIs


@dataclass(eq=False)
class TrackedMessage:
    codec: Codec
    from_model: bool
    parts: tuple[Part, ...]
    part_hashes: list[int]
    cache_controls: list[Json]  # the `cache_control` values on it
    fixed_tokens: int  # of the parts that never change size, which are all but tool calls and results
    history_hash: int  # of the caller's messages up to and including this one, without their thinking
    reply_number: int  # how many replies the model has begun, up to and including this message
    exchanges: dict[int, Exchange] = field(default_factory=dict)  # by the index of their call or result in `parts`

    # These describe the outgoing request. Its "prefix" is everything up to and including this message.
    edits: dict[int, Edit] = field(default_factory=dict)  # by index in `parts`
    prefix_hash: int = 0  # without thinking
    prefix_tokens: int = 0
    prefix_blocks: int = 0

    @classmethod
    def decode(cls, raw: Any, previous: TrackedMessage | None) -> TrackedMessage:
        """Decode a message of any API. `previous` is the message before it, or None for the first."""
        fields = codecs.as_dict(raw)
        codec = codecs.codec_for(fields)
        message = codec.decode(fields)
        part_hashes = [hash_of_part(part) for part in message.parts]
        hashes_without_thinking = []
        for part, part_hash in zip(message.parts, part_hashes, strict=True):
            if not isinstance(part, Thinking):
                hashes_without_thinking.append(part_hash)
        previous_hash = previous.history_hash if previous else 0
        return cls(
            codec=codec,
            from_model=message.from_model,
            parts=message.parts,
            part_hashes=part_hashes,
            cache_controls=codecs.find_cache_controls(fields),
            fixed_tokens=sum(_fixed_tokens(part) for part in message.parts),
            history_hash=stable_hash(previous_hash, *hashes_without_thinking),
            reply_number=_reply_number(message, previous),
        )

    @cached_property
    def texts_by_key(self) -> dict[str, str]:
        """The message's non-empty text blocks, each under the key by which later results can point to it."""
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        return {key_for(text): text for text in texts if text}

    def recompute(self, previous: TrackedMessage | None) -> None:
        """Recompute this message's edits, and the hash and size of the outgoing request up to its end."""
        self.prefix_hash = previous.prefix_hash if previous else 0
        self.prefix_tokens = previous.prefix_tokens if previous else 0
        self.prefix_blocks = previous.prefix_blocks if previous else 0
        self.prefix_tokens += self.fixed_tokens
        self.edits = {}
        for part_index, part in enumerate(self.parts):
            exchange = self.exchanges.get(part_index)
            if exchange and isinstance(part, Call):
                self._add_call(part_index, exchange)
            elif exchange:
                self._add_result(part_index, exchange)
            elif isinstance(part, Thinking) or part == EMPTY_TEXT:
                self.prefix_blocks += 1  # counted but not hashed: the provider's check of signatures ignores these
            else:
                self._add_block(self.part_hashes[part_index])

    def _add_call(self, part_index: int, exchange: Exchange) -> None:
        """Count a tool call in the outgoing request, or drop it if a note replaces both it and its result."""
        if exchange.is_folded:
            self.edits[part_index] = Drop()
            return
        self.prefix_tokens += exchange.call_tokens
        self._add_block(self.part_hashes[part_index])

    def _add_result(self, part_index: int, exchange: Exchange) -> None:
        """Count a tool result's current text in the outgoing request, with an edit if the caller's text differs."""
        text = exchange.current.text
        self.prefix_tokens += exchange.result_tokens
        if exchange.is_folded:  # its call is dropped, so it has to be sent as plain text
            self.edits[part_index] = Note(text)
            self._add_block(hash_of_part(Text(text)))
            return
        if text != exchange.caller_text:
            self.edits[part_index] = NewText(text)
        self._add_block(exchange.shown_hash)

    def _add_block(self, block_hash: int) -> None:
        """Count one more block of the outgoing request, and chain its hash onto the running hash."""
        self.prefix_blocks += 1
        self.prefix_hash = stable_hash(self.prefix_hash, block_hash)


def hash_of_part(part: Part) -> int:
    """Return a hash of the content of one part of a message."""
    match part:
        case Result():
            return stable_hash(part.call_id, part.text)
        case Call():
            argument_lines = sorted(part.text.split("\n"))  # sorted, so that the order of the keys doesn't matter
            return stable_hash(part.id, part.name, *argument_lines)
        case Thinking():
            return stable_hash(part.signature)
        case Opaque():
            return stable_hash(part.kind)
    return stable_hash(part.text)


class _ObjectSnapshot:
    """Equals an SDK's pydantic object whose fields are as they were when this was made."""

    def __init__(self, value: Any) -> None:
        self._fields = snapshot(_fields_of(value))

    def __eq__(self, other: object) -> bool:
        return bool(self._fields == _fields_of(other))


def _fields_of(value: object) -> Json | None:
    """Return an object's attributes, with those that pydantic keeps apart because its class doesn't declare them."""
    declared: Json | None = getattr(value, "__dict__", None)
    undeclared: Json | None = getattr(value, "__pydantic_extra__", None)
    return {**vars(value), **undeclared} if undeclared else declared


def snapshot(value: Any) -> Any:
    """Return something that equals a message until that is edited. The strings are shared, so comparing is fast."""
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if hasattr(value, "model_dump"):
        return _ObjectSnapshot(value)
    return value


def _reply_number(message: Message, previous: TrackedMessage | None) -> int:
    """Count the model's replies up to and including this message. Consecutive model messages are one reply."""
    earlier_replies = previous.reply_number if previous else 0
    follows_model = previous is not None and previous.from_model
    starts_reply = message.from_model and not follows_model
    return earlier_replies + 1 if starts_reply else earlier_replies


def _fixed_tokens(part: Part) -> int:
    """Estimate the tokens of text, thinking or media. The text of calls and results is counted by `Exchange`."""
    if isinstance(part, Text | Thinking):
        return block_tokens(part.text) if part.text else 0
    is_result_with_media = isinstance(part, Result) and part.has_media
    if is_result_with_media or isinstance(part, Opaque):
        return BLOCK_OVERHEAD_TOKENS + _MEDIA_TOKENS
    return 0
