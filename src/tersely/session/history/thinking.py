"""Which thinking blocks a request may still hold.

Anthropic binds each block to everything that was sent before it. So we note, for each one, the request that it was
written for, and drop it wherever that request no longer precedes it.
"""

from __future__ import annotations

from tersely.messages.codecs import Drop
from tersely.messages.parts import Call, Text, Thinking
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import stamp
from tersely.session.history.transcript import Item, Transcript


class Bindings:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._requests: dict[int, int] = {}
        self._unsaved: dict[int, int] = {}

    def learn(self, transcript: Transcript, start: int, last_request: int | None) -> None:
        """Note what the blocks from `start` on are bound to. It must come before any new change to their prefix."""
        items = transcript.items
        # If the caller has changed the history, the newest reply still answers the request that we last made.
        changed = last_request is not None and all(item.request != last_request for item in reversed(items))
        for at in range(start, len(items)):
            for key in _signed(items[at]).values():
                if key in self._requests:
                    continue
                request = self._archive.rows.binding(key)
                if request is None:
                    newest = changed and items[at].reply == transcript.replies
                    request = last_request if newest and last_request else _request_before(transcript, at)
                    self._unsaved[key] = request
                self._requests[key] = request

    def save(self) -> None:
        if self._unsaved:
            with self._archive.store.db.transaction():
                for key, request in self._unsaved.items():
                    self._archive.rows.bind(self._archive.session, key, request)
            self._unsaved = {}

    def drop_stale(self, transcript: Transcript, start: int, *, bound: bool) -> None:
        """Drop the blocks from `start` on that the provider would refuse, and those whose calls have gone."""
        _drop_with_calls(transcript.items[start:])
        for at, item in enumerate(transcript.items[start:] if bound else (), start):
            request = _request_before(transcript, at)
            item.edits |= {n: Drop() for n, key in _signed(item).items() if self._requests.get(key) != request}


def _request_before(transcript: Transcript, at: int) -> int:
    return transcript.items[at - 1].request if at else 0


def _signed(item: Item) -> dict[int, int]:
    """The keys of a message's signed thinking, by the numbers of the parts."""
    parts = item.message.parts
    signed = [n for n, part in enumerate(parts) if isinstance(part, Thinking) and part.signature]
    return {n: stamp(n, *item.stamps) for n in signed}


def _drop_with_calls(items: list[Item]) -> None:
    """Thinking that led to a folded call goes with it. OpenAI refuses reasoning without the item that follows it."""
    leads_to_fold = False
    for item in reversed(items):
        parts = item.message.parts
        folded = any(isinstance(edit, Drop) for edit in item.edits.values())
        for n, part in reversed(list(enumerate(parts))):
            if isinstance(part, Thinking):
                if leads_to_fold or (folded and part.signature):
                    item.edits[n] = Drop()
            elif part != Text(""):
                leads_to_fold = isinstance(part, Call) and n in item.edits
