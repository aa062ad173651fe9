"""Decides which thinking blocks have to be dropped from a request.

Anthropic signs each thinking block and binds it to everything that was sent before it. If any of that changes, the
block is stale and the request is refused. So we record the hash of the request that each block was written in reply
to (its "binding"), and drop the block when the messages before it no longer have that hash.
"""

from __future__ import annotations

from tersely.messages.codecs import Drop
from tersely.messages.parts import Call, Thinking
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import stable_hash
from tersely.session.history.tracked import EMPTY_TEXT, TrackedMessage
from tersely.session.history.transcript import Transcript


class ThinkingBindings:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._request_by_block: dict[int, int] = {}  # a block's hash -> the hash of the request that it replied to
        self._unsaved: dict[int, int] = {}  # the entries above that aren't in the store yet

    def record_new_blocks(self, transcript: Transcript, start: int, last_request_hash: int | None) -> None:
        """Record which request each new thinking block replied to, in the messages from index `start` on.

        Call it before any results are aged, because ageing changes the hashes.
        """
        for index in range(start, len(transcript.messages)):
            for block_hash in _signed_block_hashes(transcript.messages[index]).values():
                if block_hash in self._request_by_block:
                    continue
                request_hash = self._archive.histories.load_binding(block_hash)
                if request_hash is None:
                    request_hash = _request_replied_to(transcript, index, last_request_hash)
                    self._unsaved[block_hash] = request_hash
                self._request_by_block[block_hash] = request_hash

    def save(self) -> None:
        """Store the bindings that were recorded since the last successful save."""
        if not self._unsaved:
            return
        with self._archive.store.db.transaction():
            for block_hash, request_hash in self._unsaved.items():
                self._archive.histories.save_binding(self._archive.session, block_hash, request_hash)
        self._unsaved = {}

    def drop_stale_blocks(self, transcript: Transcript, start: int) -> None:
        """Drop each signed thinking block, from message `start` on, whose preceding messages have changed."""
        for index, message in enumerate(transcript.messages[start:], start):
            for part_index, block_hash in _signed_block_hashes(message).items():
                hash_when_written = self._request_by_block.get(block_hash)
                if hash_when_written != transcript.hash_before(index):
                    message.edits[part_index] = Drop()


def _request_replied_to(transcript: Transcript, index: int, last_request_hash: int | None) -> int:
    """Return the hash of the request that the model's message at this index replied to.

    That is normally the hash of the messages before it, unless the caller has edited those since the model replied.
    """
    is_newest_reply = transcript.messages[index].reply_number == transcript.reply_count
    if is_newest_reply and last_request_hash:
        newest_first = reversed(transcript.messages)
        last_request_is_intact = any(message.prefix_hash == last_request_hash for message in newest_first)
        if not last_request_is_intact:
            return last_request_hash
    return transcript.hash_before(index)


def _signed_block_hashes(message: TrackedMessage) -> dict[int, int]:
    """Return an identifying hash for each signed thinking block of a message, by the block's index in it."""
    hashes = {}
    for part_index, part in enumerate(message.parts):
        if isinstance(part, Thinking) and part.signature:
            hashes[part_index] = stable_hash(part_index, *message.part_hashes)
    return hashes


def drop_thinking_of_dropped_calls(messages: list[TrackedMessage]) -> None:
    """Drop the thinking that belongs to tool calls which have been dropped.

    OpenAI refuses reasoning without the call that directly follows it, which may be in the next message. Anthropic's
    signed thinking belongs to every call in its own message.
    """
    # Walk backwards, so that each thinking block is reached just after the part that follows it.
    next_part_is_dropped_call = False
    for message in reversed(messages):
        has_dropped_call = any(isinstance(edit, Drop) for edit in message.edits.values())
        for part_index in reversed(range(len(message.parts))):
            part = message.parts[part_index]
            if isinstance(part, Thinking):
                if next_part_is_dropped_call or (has_dropped_call and part.signature):
                    message.edits[part_index] = Drop()
            elif part != EMPTY_TEXT:
                is_edited = part_index in message.edits  # a call's only possible edit is to be dropped
                next_part_is_dropped_call = isinstance(part, Call) and is_edited
