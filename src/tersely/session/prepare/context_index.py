"""Keeps the task's index of texts in step with the message list, and compresses new results against that index.

The index has an entry for each text that the model can read. A new result that repeats lines of an entry gets a pointer
to them instead. An entry normally has its exchange's key, but one made by `Session.observe` may have a random key.
"""

from __future__ import annotations

from dataclasses import replace

from tersely.output.context import Entry, Role
from tersely.session import sight
from tersely.session.history.exchange import Exchange, Form, Revision
from tersely.session.observation import Observation, Sighting
from tersely.session.recall import show_arguments_in
from tersely.session.task import Task

_MAX_FRAME_CHARS = 300  # how much text a caller may put around what `Session.observe` returned
_MIN_SUBSTRING_CHARS = 40  # a shorter text may occur inside another by chance


class ContextIndex:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._exchange_keys: dict[str, str] = {}  # the key of a result's entry -> the key of its exchange
        self._observed: dict[Exchange, Entry] = {}  # the new results that `Session.observe` has already shortened
        self._indexed_text_keys: set[str] = set()
        task.lift_context_limit()  # we see the real history, so the index needn't be limited to recent texts

    def match_observed_results(self, exchanges: list[Exchange]) -> None:
        """Find which of these results the caller has already shortened with `Session.observe`.

        Such a result has an entry in the index. Its key is the call's id if one was given; if not, we match by text.
        """
        self._observed = {}
        if not exchanges:
            return
        keys = {exchange.key for exchange in exchanges}
        entries = [entry for entry in self._task.context.entries if entry.role is Role.RESULT]
        entry_by_key = {entry.key: entry for entry in entries if entry.key in keys}
        unmatched = [entry for entry in entries if entry.key not in keys and entry.key not in self._exchange_keys]
        for exchange in exchanges:
            candidates = [entry_by_key[exchange.key]] if exchange.key in entry_by_key else unmatched
            match = next((entry for entry in candidates if _has_same_text(exchange, entry)), None)
            if match:
                self._observed[exchange] = match
                self._exchange_keys[match.key] = exchange.key
                unmatched = [entry for entry in unmatched if entry is not match]
            else:
                self._exchange_keys[exchange.key] = exchange.key  # it will be indexed under its own key

    def remove_outdated(self, exchanges: list[Exchange], new_keys: set[str]) -> None:
        """Remove what was indexed for another call or result, under the keys that these exchanges have taken over."""
        by_key = {exchange.key: exchange for exchange in exchanges if exchange.key in new_keys}
        entries = [entry for entry in self._task.context.entries if entry.key in by_key]
        valid = []
        outdated_keys = set()
        for entry in entries:
            if self._belongs_to(entry, by_key[entry.key]):
                valid.append(entry)
            else:
                outdated_keys.add(entry.key)
        if not outdated_keys:
            return
        self._task.drop(outdated_keys)  # which takes the valid entries under these keys too
        for entry in valid:
            if entry.key in outdated_keys:
                self._task.add(entry)

    def _belongs_to(self, entry: Entry, exchange: Exchange) -> bool:
        """Return whether an entry is the exchange's result, its command, or a text that its call wrote."""
        if entry.role is Role.RESULT:
            return entry is self._observed.get(exchange)
        return entry.text in (exchange.tool.command, *exchange.tool.new_texts)

    def add_new_result(self, exchange: Exchange, *, shorten: bool) -> Revision:
        """Index a new tool result, compressing it if `shorten` is set, and return its first revision."""
        entry = self._observed.get(exchange)
        if entry:  # `Session.observe` has already compressed and indexed it
            pointer_targets = {pointer.source for pointer in entry.pointers}
            sources = self._other_exchange_keys(pointer_targets, exchange)
            return Revision(Form.SHORTENED, exchange.result.text, entry.id or None, sources)
        if shorten:
            return self._compress_and_add(exchange)
        return self._add_unchanged(exchange)

    def _compress_and_add(self, exchange: Exchange) -> Revision:
        """Compress and index a result, and return the revision that the model should read."""
        observation = self._pass_to_task(exchange, exchange.result.text, index_only=False)
        # The revision names what it points to by exchange key. Text blocks have no exchange, and keep their own keys.
        sources = {self._exchange_keys.get(key, key) for key in observation.sources}
        sources.discard(exchange.key)
        text = observation.text
        if observation.notice:
            text += f"\n{observation.notice}"
        return Revision(Form.SHORTENED, text, observation.id, tuple(sorted(sources)))

    def _add_unchanged(self, exchange: Exchange) -> Revision:
        """Index a result without compressing it, and return a revision with its text unchanged."""
        text = exchange.result.text
        observation = self._pass_to_task(exchange, text, index_only=True)
        if observation.text != text:
            # A hook shortened this result earlier, but the host sent the original. The index has the wrong text.
            self.remove({exchange.key})
            return Revision(Form.SHORTENED, text)
        sources = self._other_exchange_keys(set(observation.sources), exchange)
        return Revision(Form.SHORTENED, text, observation.id, sources)

    def add_earlier_result(self, exchange: Exchange) -> None:
        """Index a result whose text an earlier process chose, so that new results can point to it."""
        is_already_indexed = exchange in self._observed
        has_pointers = bool(exchange.current.sources)  # then the text lacks some of the result's lines
        if not is_already_indexed and not has_pointers:
            self._pass_to_task(exchange, exchange.current.text, index_only=True)

    def replace_result(self, exchange: Exchange, revision: Revision) -> None:
        """Index this revision of a result instead of the text that was indexed for it before."""
        self.remove({exchange.key})
        has_pointers = bool(revision.sources)  # then the text lacks some of the result's lines
        if not has_pointers:
            self._pass_to_task(exchange, revision.text, index_only=True)

    def add_text(self, key: str, text: str) -> None:
        """Index a text that a person or the model wrote, unless it is indexed already."""
        if key not in self._indexed_text_keys:
            self._indexed_text_keys.add(key)
            self._task.add(Entry.note(text, key))

    def keep_only(self, keys: set[str]) -> None:
        """Remove everything from the index except the text blocks and exchanges with these keys."""
        indexed = {self._exchange_keys.get(entry.key, entry.key) for entry in self._task.context.entries}
        self.remove(indexed - keys)
        self._indexed_text_keys = indexed & keys

    def remove(self, keys: set[str]) -> None:
        """Remove the text blocks and exchanges with these keys from the index."""
        if not keys:
            return
        # An exchange's entry may have a different key from the exchange itself.
        entry_keys = {entry_key for entry_key, exchange_key in self._exchange_keys.items() if exchange_key in keys}
        self._task.drop(keys | entry_keys)

    def recalled_ids(self, exchanges: list[Exchange]) -> set[str]:
        """Return the ids that the agent has recalled through this session, or with `tersely show` in these calls."""
        ids = set(self._task.recalled)
        for exchange in exchanges:
            if exchange.command and "show" in exchange.tool.command:
                show_arguments = show_arguments_in(exchange.command) or []
                ids.update(show_arguments)  # options are added too, but they match no id
        return ids

    def _pass_to_task(self, exchange: Exchange, text: str, *, index_only: bool) -> Observation:
        """Have the task compress and index a result's text, and return the outcome.

        With `index_only` nothing is compressed, but if a hook compressed this result earlier, that outcome is returned.
        """
        call = replace(exchange.call, id=exchange.key)
        is_error = exchange.result.is_error
        sighting = Sighting.of(call, text, is_error=is_error, untouched=index_only, inherits=index_only)
        return sight.see(self._task, sighting)

    def _other_exchange_keys(self, entry_keys: set[str], exchange: Exchange) -> tuple[str, ...]:
        """Return the sorted keys of the exchanges that these index entries belong to, leaving out `exchange` itself.

        Entries that belong to no exchange, such as texts given to `Session.note`, are skipped.
        """
        exchange_keys = {self._exchange_keys[key] for key in entry_keys if key in self._exchange_keys}
        return tuple(sorted(exchange_keys - {exchange.key}))


def _has_same_text(exchange: Exchange, entry: Entry) -> bool:
    """Return whether a result's output is the entry's text, possibly with a little text added around it."""
    output = exchange.wrapped.body
    if len(output) > len(entry.text) + _MAX_FRAME_CHARS:
        return False
    entry_text = entry.text.strip()
    contains_entry = len(entry_text) >= _MIN_SUBSTRING_CHARS and entry_text in output
    return contains_entry or entry_text == output.strip()
