"""Builds the outgoing message list by applying our edits to copies of the caller's messages."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tersely.messages import codecs
from tersely.messages.codecs import Drop
from tersely.messages.parts import Json, Result, Thinking
from tersely.session.history.tracked import TrackedMessage, snapshot
from tersely.session.history.transcript import Transcript
from tersely.session.prepare.records import Change, Prepared


class _EditedCopy:
    """A copy of one of the caller's messages with our edits applied, and a list of what they changed."""

    def __init__(self, original: Any, tracked: TrackedMessage) -> None:
        self.message = tracked.codec.encode(codecs.as_dict(original), tracked.edits)
        self.is_empty = self.message is None  # every part was dropped
        self._applied_edits = tracked.edits
        self._snapshot = snapshot(self.message)

        self.changed_results: list[Change] = []
        self.dropped_signatures: list[str] = []
        for part_index in tracked.edits:
            part = tracked.parts[part_index]
            if isinstance(part, Result):
                revision = tracked.exchanges[part_index].current
                self.changed_results.append(Change(part.call_id, revision.text, revision.form))
            elif isinstance(part, Thinking) and part.signature:
                self.dropped_signatures.append(part.signature)

    def is_up_to_date(self, tracked: TrackedMessage) -> bool:
        """Return whether this copy can be sent again."""
        has_same_edits = tracked.edits is self._applied_edits  # recomputing a message always makes a new dict
        return has_same_edits and self._snapshot == self.message  # the caller may have modified the copy in place


class Renderer:
    """Builds each request, reusing the edited copies from the last one.

    Copying them all at every call would keep the garbage collector busy, and its pauses grow with the history.
    """

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._copies: dict[int, _EditedCopy] = {}  # by message index

    def render(self, messages: list[Any], cache_breakpoints: Mapping[int, Json | None]) -> Prepared:
        """Return the messages with our edits applied. The caller's list and its messages are not modified.

        `cache_breakpoints` maps a message's index to the `cache_control` value to set on it, or to None to remove it.
        """
        self._refresh_copies(messages)
        outgoing = list(messages)
        changed_results: list[Change] = []
        dropped_signatures: list[str] = []
        for index, copy in self._copies.items():
            outgoing[index] = copy.message
            changed_results += copy.changed_results
            dropped_signatures += copy.dropped_signatures
        if not (changed_results or dropped_signatures or cache_breakpoints):
            return Prepared(messages)

        # Breakpoints go only on user and tool messages, and our edits never leave one of those empty.
        for index, cache_control in cache_breakpoints.items():
            outgoing[index] = codecs.with_cache_control(codecs.as_dict(outgoing[index]), cache_control)

        # A model message is left empty if all its calls and thinking were dropped. Remove those last, as indexes shift.
        empty_indexes = {index for index, copy in self._copies.items() if copy.is_empty}
        outgoing = [message for index, message in enumerate(outgoing) if index not in empty_indexes]
        return Prepared(outgoing, tuple(changed_results), tuple(dropped_signatures))

    def _refresh_copies(self, messages: list[Any]) -> None:
        """Make an edited copy of each message that has edits, reusing the last call's copy if it is up to date."""
        copies = {}
        for index, tracked in enumerate(self._transcript.messages):
            if not tracked.edits:
                continue
            copy = self._copies.get(index)
            if copy is None or not copy.is_up_to_date(tracked):
                copy = _EditedCopy(messages[index], tracked)
            copies[index] = copy
        self._copies = copies


def without_thinking(messages: list[Any], signatures: Container[str] | None = None) -> Prepared:
    """Return the messages without the thinking blocks that have these signatures. None means all signed blocks."""
    outgoing = []
    dropped_signatures: list[str] = []
    for message in messages:
        to_drop = _find_signatures(message, signatures)
        if not to_drop:
            outgoing.append(message)
            continue
        dropped_signatures += to_drop.values()
        edits = {part_index: Drop() for part_index in to_drop}
        remainder = codecs.codec_for(message).encode(codecs.as_dict(message), edits)
        if remainder:  # None if the message held nothing but thinking
            outgoing.append(remainder)
    if not dropped_signatures:
        return Prepared(messages)
    return Prepared(outgoing, dropped_thinking=tuple(dropped_signatures))


def _find_signatures(message: Any, wanted: Container[str] | None) -> dict[int, str]:
    """Return the signatures of a message's thinking blocks, by part index: all of them, or only the `wanted` ones."""
    signatures = {}
    for part_index, part in enumerate(codecs.decode(message).parts):
        if not isinstance(part, Thinking) or not part.signature:
            continue
        if wanted is None or part.signature in wanted:
            signatures[part_index] = part.signature
    return signatures
