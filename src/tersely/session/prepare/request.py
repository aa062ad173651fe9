"""Apply a transcript's edits to the caller's messages, which stay as they are."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Drop
from tersely.messages.parts import Json, Result, Thinking
from tersely.session.history.tracked import Item, snapshot
from tersely.session.history.transcript import Transcript
from tersely.session.prepare.records import Change, Prepared


class _Edited:
    """A copy of one message with its item's edits made, and the record of them."""

    def __init__(self, original: Any, item: Item) -> None:
        self.message = item.codec.encode(codecs.plain(original), item.edits)  # None if nothing is left of it
        self.changes: list[Change] = []
        self.dropped_thinking: list[str] = []
        self._edits = item.edits
        self._snapshot = snapshot(self.message)
        for number in item.edits:
            part = item.message.parts[number]
            if isinstance(part, Result):
                current = item.exchanges[number].current
                self.changes.append(Change(part.call_id, current.text, current.form))
            elif isinstance(part, Thinking) and part.signature:
                self.dropped_thinking.append(part.signature)

    def still_serves(self, item: Item) -> bool:
        """Whether the item has not been laid out anew since, and the caller has left this copy as it was."""
        return item.edits is self._edits and self.message == self._snapshot


class Renderer:
    """Makes each request, reusing the edited messages of the last one.

    To copy them all at every call would keep the garbage collector busy, and its pauses grow with the history.
    """

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._edited: dict[int, _Edited] = {}  # by place

    def render(self, messages: list[Any], marks: Mapping[int, Json | None]) -> Prepared:
        """The request. It is the caller's own list if nothing changes, and shares every message that doesn't."""
        self._edited = self._edit(messages)
        sent = list(messages)
        changes: list[Change] = []
        dropped: list[str] = []
        for at, edited in self._edited.items():
            sent[at] = edited.message
            changes += edited.changes
            dropped += edited.dropped_thinking
        if not (changes or dropped or marks):
            return Prepared(messages)
        for at, mark in marks.items():
            sent[at] = codecs.with_mark(codecs.plain(sent[at]), mark)
        emptied = {at for at in self._edited if sent[at] is None}
        sent = [message for at, message in enumerate(sent) if at not in emptied]
        return Prepared(sent, tuple(changes), tuple(dropped))

    def _edit(self, messages: list[Any]) -> dict[int, _Edited]:
        """The edited copy of each message that has edits, by place."""
        copies = {}
        for at, item in enumerate(self._transcript.items):
            if item.edits:
                last = self._edited.get(at)
                copies[at] = last if last and last.still_serves(item) else _Edited(messages[at], item)
        return copies


def without_thinking(messages: list[Any], signatures: Container[str] | None = None) -> Prepared:
    """The messages less the thinking with these signatures, or less all signed thinking.

    With none left they are valid whatever was sent before.
    """
    sent = []
    dropped: list[str] = []
    for message in messages:
        going = _signed_thinking(message, signatures)
        dropped += going.values()
        if not going:
            sent.append(message)
        elif rest := codecs.codec_for(message).encode(codecs.plain(message), dict.fromkeys(going, Drop())):
            sent.append(rest)
    return Prepared(sent if dropped else messages, dropped_thinking=tuple(dropped))


def _signed_thinking(message: Any, wanted: Container[str] | None) -> dict[int, str]:
    """The signatures of a message's thinking, by the numbers of the parts. With `wanted`, only those among them."""
    signatures = {}
    for number, part in enumerate(codecs.decode(message).parts):
        if isinstance(part, Thinking) and part.signature and (wanted is None or part.signature in wanted):
            signatures[number] = part.signature
    return signatures
