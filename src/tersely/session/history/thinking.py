"""Which thinking blocks a request may still hold.

Anthropic binds each block to everything that was sent before it. So we note, for each one, the request that it was
written for, and drop it wherever that request no longer precedes it.
"""

from __future__ import annotations

from tersely.messages.codecs import Drop
from tersely.messages.parts import Call, Text, Thinking
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import stamp
from tersely.session.history.tracked import Item
from tersely.session.history.transcript import Transcript


class Bindings:
    """The hash of the request that each signed thinking block was written for, by the block's key."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._requests: dict[int, int] = {}
        self._unsaved: dict[int, int] = {}

    def learn(self, transcript: Transcript, start: int, last_request: int | None) -> None:
        """Note what the blocks from `start` on are bound to. It must come before any new change to their prefix."""
        for at in range(start, len(transcript.items)):
            for key in _signed_blocks(transcript.items[at]).values():
                if key in self._requests:
                    continue
                request = self._archive.rows.binding(key)
                if request is None:
                    request = _answered_request(transcript, at, last_request)
                    self._unsaved[key] = request
                self._requests[key] = request

    def save(self) -> None:
        """Store the bindings that were learned since the last save that succeeded."""
        if self._unsaved:
            with self._archive.store.db.transaction():
                for key, request in self._unsaved.items():
                    self._archive.rows.bind(self._archive.session, key, request)
            self._unsaved = {}

    def drop_stale(self, transcript: Transcript, start: int, *, bound: bool) -> None:
        """Drop the blocks from `start` on whose calls have gone. If blocks are `bound`, drop the stale ones too."""
        _drop_with_calls(transcript.items[start:])
        if not bound:
            return
        for at, item in enumerate(transcript.items[start:], start):
            for number, key in _signed_blocks(item).items():
                if self._requests.get(key) != transcript.request_before(at):
                    item.edits[number] = Drop()


def _answered_request(transcript: Transcript, at: int, last_request: int | None) -> int:
    """The hash of the request that the model's message at this place answers."""
    is_newest_reply = transcript.items[at].reply == transcript.replies
    if is_newest_reply and last_request:
        history_was_changed = all(item.request != last_request for item in reversed(transcript.items))
        if history_was_changed:  # by the caller, after the model had answered what we sent
            return last_request
    return transcript.request_before(at)


def _signed_blocks(item: Item) -> dict[int, int]:
    """The keys of a message's signed thinking, by the numbers of the parts."""
    parts = item.message.parts
    signed = [number for number, part in enumerate(parts) if isinstance(part, Thinking) and part.signature]
    return {number: stamp(number, *item.stamps) for number in signed}


def _drop_with_calls(items: list[Item]) -> None:
    """Drop the thinking that led to a folded call, as OpenAI refuses reasoning without the item that follows it.

    Signed thinking goes if any call of its message does.
    """
    next_is_folded_call = False
    for item in reversed(items):
        has_folded_call = any(isinstance(edit, Drop) for edit in item.edits.values())
        for number, part in reversed(list(enumerate(item.message.parts))):
            if isinstance(part, Thinking):
                if next_is_folded_call or (has_folded_call and part.signature):
                    item.edits[number] = Drop()
            elif part != Text(""):
                next_is_folded_call = isinstance(part, Call) and number in item.edits
