"""Apply a transcript's edits to the caller's messages, which stay as they are."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Drop
from tersely.messages.parts import Json, Result, Thinking
from tersely.session.history.transcript import Transcript
from tersely.session.prepare.records import Change, Prepared


def render(messages: list[Any], transcript: Transcript, marks: Mapping[int, Json | None]) -> Prepared:
    """The request. It is the caller's own list if nothing changes, and shares every message that doesn't."""
    sent = []
    changes = []
    dropped = []
    for at, (message, item) in enumerate(zip(messages, transcript.items, strict=True)):
        if not item.edits and at not in marks:
            sent.append(message)
            continue
        if item.edits:
            message = item.codec.encode(codecs.plain(message), item.edits)
        if at in marks:
            message = codecs.with_mark(codecs.plain(message), marks[at])
        if message is not None:
            sent.append(message)
        for n in item.edits:
            part = item.message.parts[n]
            if isinstance(part, Result):
                current = item.exchanges[n].current
                changes.append(Change(part.call_id, current.text, current.form))
            elif isinstance(part, Thinking) and part.signature:
                dropped.append(part.signature)
    return Prepared(sent if changes or dropped or marks else messages, tuple(changes), tuple(dropped))


def without_thinking(messages: list[Any], signatures: Container[str] | None = None) -> Prepared:
    """The messages less the thinking with these signatures. With none left they are valid whatever was sent before."""
    sent = []
    dropped: list[str] = []
    for message in messages:
        parts = codecs.decode(message).parts
        signed = {n: part.signature for n, part in enumerate(parts) if isinstance(part, Thinking) and part.signature}
        going = [n for n in signed if signatures is None or signed[n] in signatures]
        dropped += (signed[n] for n in going)
        if not going:
            sent.append(message)
        elif rest := codecs.codec_for(message).encode(codecs.plain(message), dict.fromkeys(going, Drop())):
            sent.append(rest)
    return Prepared(sent if dropped else messages, dropped_thinking=tuple(dropped))
