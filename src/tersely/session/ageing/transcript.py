"""The caller's messages as ageing sees them. Each is read once, however often it is passed."""

from __future__ import annotations

import sys
import zlib
from collections import Counter
from collections.abc import Container
from itertools import accumulate
from typing import Any

from tersely.output.patterns import utf8
from tersely.session.ageing import formats, pointers
from tersely.session.ageing.archive import Archive
from tersely.session.ageing.formats import Call, Slot
from tersely.session.ageing.names import words
from tersely.session.ageing.results import Result
from tersely.support.tokens import estimate


class Transcript:
    def __init__(self, archive: Archive, digests: dict[str, list[str]]) -> None:
        self.results: list[Result] = []
        self.edited = False  # whether the caller has changed or removed an earlier message
        self.cached = sys.maxsize  # tokens that the provider holds; until we know better, all
        self._archive, self._digests = archive, digests
        self._said: list[str] = []  # by message, results aside
        self._sizes: list[int] = []
        self.rewind(0)

    @property
    def turns(self) -> int:
        return self.results[-1].turn if self.results else 0

    @property
    def untouched(self) -> int:
        return sum(self._sizes) + sum([result.whole_size for result in self.results])

    def rewind(self, message: int) -> None:
        """The history differs from this message on. Read it all again, which the digests made so far survive."""
        if self._said:
            self.edited = True
            kept = sum(self._sizes[:message]) + sum(r.size for r in self.results if r.message < message)
            self.cached = min(self.cached, kept)
        self.results, self._said, self._sizes = [], [], []
        self._calls: dict[str, Call] = {}
        self._keys: Counter[str] = Counter()
        self._runs: dict[str, Result] = {}
        self._views: dict[str, list[Result]] = {}
        self._aims: dict[int, pointers.Aims] = {}
        self._requests: list[str] = []
        self._words: set[str] = set()
        self._worded = 0
        self._archive.rewind()

    def follow(self, messages: list[Any], slots: list[Slot]) -> bool:
        """Catch up with the caller's list. True if there was anything new in it."""
        for slot, result in zip(slots, self.results, strict=False):
            if slot.message != result.message or slot.text not in result.forms:
                self.rewind(min(slot.message, result.message))
                break
        if len(slots) < len(self.results):
            self.rewind(self.results[len(slots)].message)
        elif len(messages) < len(self._said):
            self.rewind(len(messages))
        new = slots[len(self.results) :]
        grew = bool(new) or len(messages) > len(self._said)
        if grew:
            self._archive.refresh()
        for slot in new:  # in order, as some providers use the same call ids at every turn
            self._read(messages, slot.message + 1)
            self._add(slot)
        self._read(messages, len(messages))
        return grew

    def _read(self, messages: list[Any], past: int) -> None:
        for message in messages[len(self._said) : past]:
            text, calls = formats.said(message)
            self._calls.update(calls)
            self._sizes.append(estimate(text) if text else 0)
            self._said.append(text)

    def _add(self, slot: Slot) -> None:
        call = self._calls.get(slot.call, Call())
        key = f"{slot.call} {len(slot.text)} {zlib.crc32(utf8(slot.text))}"
        self._keys[key] += 1
        turn = self.turns + (not self.results or slot.message > self.results[-1].message + (slot.block is None))
        result = Result(slot, call, self._archive.claim(slot.text, call.command), f"{key} {self._keys[key]}", turn)
        if result.digest:  # one that an earlier process returned, perhaps with lines that it need no longer quote
            made = next((key for key, (_, *texts) in self._digests.items() if slot.text == "".join(texts)), None)
            result.key = made or result.key
        if result.key in self._digests:
            result.age(*self._digests[result.key][1:])
        self.results.append(result)
        self._requests += result.requests
        if result.subject and (result.runs or not (result.is_error or result.exit_code)):
            if earlier := self._runs.get(result.subject):
                earlier.superseded = True
            self._runs[result.subject] = result
        if result.file and not result.failed and not result.exit_code:
            for earlier in self._views.pop(result.file, ()) if result.whole_file else ():
                earlier.superseded = True
            self._views.setdefault(result.file, []).append(result)

    def take_requests(self) -> list[str]:
        """What the agent has passed to `tersely show`, which may have run in a process that we never see."""
        requests, self._requests = self._requests, []
        return requests

    def starts(self) -> list[int]:
        """The tokens before each result, and lastly those of the whole history."""
        said = list(accumulate(self._sizes, initial=0))
        printed = accumulate([result.size for result in self.results], initial=0)
        places = [*(result.message for result in self.results), -1]
        return [said[place] + size for place, size in zip(places, printed, strict=True)]

    def aims(self, n: int) -> pointers.Aims:
        if n not in self._aims:
            self._aims[n] = pointers.aims(self.results[n], self.results[:n])
        return self._aims[n]

    def vocabulary(self, without: Container[int]) -> set[str]:
        """Every word that will still be in the history when those results have aged."""
        self._words.update(words("\n".join(self._said[self._worded :])))
        self._worded = len(self._said)
        staying = (result for n, result in enumerate(self.results) if n not in without or result.digest)
        return self._words.union(*(result.vocabulary for result in staying))
