"""The task as a history needs it: first sight of a result, and the index of what a pointer may aim at."""

from __future__ import annotations

from dataclasses import replace

from tersely.output.context import Entry, Role
from tersely.session import sight
from tersely.session.history.exchange import Exchange, Form, Revision
from tersely.session.observation import Observation, Sighting
from tersely.session.recall import request_in
from tersely.session.task import Task

_FRAME_CHARS = 300  # the most that a caller's own frame may add to a result of `observe`
_SHORTEST = 40  # a shorter text may stand inside another by chance


class Sight:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._calls: dict[str, str] = {}  # by the key of a result in the context: the key of its exchange
        self._observed: dict[Exchange, Entry] = {}
        self._noted: set[str] = set()
        task.unbound()

    def claim(self, exchanges: list[Exchange]) -> None:
        """Find the results that the caller has already put through `observe`, which may not have had a call id."""
        self._observed = {}
        if not exchanges:
            return
        keys = {exchange.key for exchange in exchanges}
        results = [entry for entry in self._task.context.entries if entry.role is Role.RESULT]
        by_call_id = {entry.key: entry for entry in results if entry.key in keys}
        unclaimed = [entry for entry in results if entry.key not in self._calls and entry.key not in keys]
        for exchange in exchanges:
            candidates = [by_call_id[exchange.key]] if exchange.key in by_call_id else unclaimed
            entry = next((entry for entry in candidates if _delivers(exchange, entry)), None)
            if entry:
                self._observed[exchange] = entry
                self._calls[entry.key] = exchange.key
                unclaimed = [other for other in unclaimed if other is not entry]
            else:
                self._calls[exchange.key] = exchange.key

    def see(self, exchange: Exchange, *, shorten: bool) -> Revision:
        """What first stands for a result. Unless we may `shorten` it, that is the text as it came."""
        if entry := self._observed.get(exchange):
            sources = self._exchanges_among({pointer.source for pointer in entry.pointers}, exchange)
            return Revision(Form.SHORTENED, exchange.result.text, entry.id or None, sources)
        return self._shortened(exchange) if shorten else self._as_it_came(exchange)

    def _shortened(self, exchange: Exchange) -> Revision:
        """Give a result its first sight, and return what the model is to read."""
        seen = self._see(exchange, exchange.result.text, untouched=False)
        sources = {self._calls.get(key, key) for key in seen.sources} - {exchange.key}
        shown = f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
        return Revision(Form.SHORTENED, shown, seen.id, tuple(sorted(sources)))

    def _as_it_came(self, exchange: Exchange) -> Revision:
        """Index a result that has to stay as it is, and return it unchanged."""
        text = exchange.result.text
        seen = self._see(exchange, text, untouched=True)
        if seen.text != text:  # its host never delivered what we had made of it
            self.drop({exchange.key})
            return Revision(Form.SHORTENED, text)
        return Revision(Form.SHORTENED, text, seen.id, self._exchanges_among(set(seen.sources), exchange))

    def index(self, exchange: Exchange) -> None:
        """Let new results point to one that an earlier process has settled."""
        if exchange not in self._observed and not exchange.current.sources:
            self._see(exchange, exchange.current.text, untouched=True)

    def index_instead(self, exchange: Exchange, sent: Revision) -> None:
        """Let new results point only to what is sent for a result, where that is not what first sight made of it."""
        self.drop({exchange.key})
        if not sent.sources:
            self._see(exchange, sent.text, untouched=True)

    def note(self, key: str, text: str) -> None:
        """Let new results point to a text that a person or the model wrote."""
        if key not in self._noted:
            self._noted.add(key)
            self._task.add(Entry.note(text, key))

    def keep_only(self, present: set[str]) -> None:
        """Take all texts out of the index but those with these keys."""
        keys = {self._calls.get(entry.key, entry.key) for entry in self._task.context.entries}
        self.drop(keys - present)
        self._noted = keys & present

    def drop(self, keys: set[str]) -> None:
        """Take these texts and exchanges out of the index, under whichever keys they were entered."""
        if keys:
            entered_as = {entry_key for entry_key, exchange_key in self._calls.items() if exchange_key in keys}
            self._task.drop(keys | entered_as)

    def recalled(self, exchanges: list[Exchange]) -> set[str]:
        """The ids that the agent has asked for, be it in a shell whose answer the session never saw."""
        ids = set(self._task.recalled)
        for exchange in exchanges:
            if exchange.command and "show" in exchange.tool.command:
                ids.update(request_in(exchange.command) or ())
        return ids

    def _see(self, exchange: Exchange, text: str, *, untouched: bool) -> Observation:
        """Show the task one result. An `untouched` one is only indexed, or found to have been decided before."""
        call = replace(exchange.call, id=exchange.key)
        failed = exchange.result.is_error
        return sight.see(self._task, Sighting.of(call, text, is_error=failed, untouched=untouched, inherits=untouched))

    def _exchanges_among(self, keys: set[str], exchange: Exchange) -> tuple[str, ...]:
        """The keys of the other exchanges that these entries belong to.

        A result of `observe` may also point to a note of the caller's, which we can't find in the messages.
        """
        exchange_keys = {self._calls[key] for key in keys if key in self._calls}
        return tuple(sorted(exchange_keys - {exchange.key}))


def _delivers(exchange: Exchange, entry: Entry) -> bool:
    """Whether an exchange's result is the text of this entry, perhaps in a small frame of the caller's."""
    body = exchange.wrapped.body
    shown = entry.text.strip()
    if len(body) > len(entry.text) + _FRAME_CHARS:
        return False
    stands_inside = len(shown) >= _SHORTEST and shown in body
    return stands_inside or shown == body.strip()
