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
        entries = [entry for entry in self._task.context.entries if entry.role is Role.RESULT]
        keys = {exchange.key for exchange in exchanges}
        free = [entry for entry in entries if entry.key not in self._calls and entry.key not in keys]
        by_key = {entry.key: entry for entry in entries}
        self._observed = {}
        for exchange in exchanges:
            candidates = [by_key[exchange.key]] if exchange.key in by_key else free
            entry = next((entry for entry in candidates if _delivers(exchange, entry)), None)
            if entry:
                self._observed[exchange] = entry
                free = [other for other in free if other is not entry]
            self._calls[entry.key if entry else exchange.key] = exchange.key

    def see(self, exchange: Exchange, *, shorten: bool) -> Revision:
        """What first stands for a result. Unless we may `shorten` it, that is the text as it came."""
        text = exchange.result.text
        if entry := self._observed.get(exchange):
            sources = {pointer.source for pointer in entry.pointers}
            return Revision(Form.SHORTENED, text, entry.id or None, self._exchanges_among(sources, exchange))
        seen = self._see(exchange, text, untouched=not shorten)
        if shorten:
            sources = {self._calls.get(key, key) for key in seen.sources} - {exchange.key}
            shown = f"{seen.text}\n{seen.notice}" if seen.notice else seen.text
            return Revision(Form.SHORTENED, shown, seen.id, tuple(sorted(sources)))
        if seen.text != text:  # its host never delivered what we had made of it
            self.drop({exchange.key})
            return Revision(Form.SHORTENED, text)
        return Revision(Form.SHORTENED, text, seen.id, self._exchanges_among(set(seen.sources), exchange))

    def index(self, exchange: Exchange) -> None:
        """Let new results point to one that an earlier process has settled."""
        if exchange not in self._observed and not exchange.current.sources:
            self._see(exchange, exchange.current.text, untouched=True)

    def note(self, key: str, text: str) -> None:
        if key not in self._noted:
            self._noted.add(key)
            self._task.add(Entry.note(text, key))

    def keep_only(self, present: set[str]) -> None:
        keys = {self._calls.get(entry.key, entry.key) for entry in self._task.context.entries}
        self.drop(keys - present)
        self._noted = keys & present

    def drop(self, keys: set[str]) -> None:
        if keys:
            self._task.drop(keys | {key for key, call in self._calls.items() if call in keys})

    def recalled(self, exchanges: list[Exchange]) -> set[str]:
        """The ids that the agent has asked for, be it in a shell whose answer the session never saw."""
        commands = (exchange.command for exchange in exchanges if exchange.command and "show" in exchange.tool.command)
        return {word for command in commands for word in request_in(command) or ()} | set(self._task.recalled)

    def _see(self, exchange: Exchange, text: str, *, untouched: bool) -> Observation:
        call = replace(exchange.call, id=exchange.key)
        failed = exchange.result.is_error
        return sight.see(self._task, Sighting.of(call, text, is_error=failed, untouched=untouched, inherits=untouched))

    def _exchanges_among(self, keys: set[str], exchange: Exchange) -> tuple[str, ...]:
        """A result of `observe` may also point to a note of the caller's, which we can't find in the messages."""
        return tuple(sorted({self._calls[key] for key in keys if key in self._calls} - {exchange.key}))


def _delivers(exchange: Exchange, entry: Entry) -> bool:
    body = exchange.wrapped.body
    shown = entry.text.strip()
    if len(body) > len(entry.text) + _FRAME_CHARS:
        return False
    return shown == body.strip() or (len(shown) >= _SHORTEST and shown in body)
