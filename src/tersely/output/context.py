"""The texts in one agent's context, indexed by line, so that a repeat can point to them."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from tersely.output.patterns import utf8

# Hosts clear old results without telling us, so unless we see the history, only the recent past counts.
WINDOW_CHARS = 400_000
WINDOW_ENTRIES = 300
LABEL_CHARS = 200
UNSEEN = "\x01"  # in `Entry.content`, a line that the agent was not shown

_PLACE = re.compile(
    r"""^(?: (?P<path>[\w./@+-]*[./][\w@+-]*) (?: :(\d{1,9}): | -(\d{1,9})- )  # a search's path and line number
           | [ ]*(\d{1,9}) (?: [\t→:-] | \|[ ] )                       # the number alone, as nl or a reader prints it
           | [ ]{1,5}(\d{1,5})[ ]                                       # or in an outline of a long file
         )""",
    re.MULTILINE | re.ASCII | re.VERBOSE,
)
# `12<tab>`, `12→`, `12: ` or `12| `, or a padded number and a space.
READER_NUMBER = re.compile(r"^(?: *\d{1,9}(?:[\t→]|[:|](?: |$))| {1,5}\d{1,5} )", re.MULTILINE | re.ASCII)
_TABBED_NUMBER = re.compile(r"^ *\d{1,9}\t", re.MULTILINE | re.ASCII)


class Role(StrEnum):
    RESULT = "result"
    COMMAND = "command"
    WRITTEN = "written"  # what an edit or a write put into a file
    NOTE = "note"


@dataclass(frozen=True)
class Pointer:
    """Lines `start` to `end` of an original are those of another text's original from `source_start`."""

    source: str  # that text's key
    role: Role
    start: int
    end: int
    source_start: int

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Pointer:
        return cls(data["source"], Role(data["role"]), data["start"], data["end"], data["source_start"])


class NumberedRun(NamedTuple):
    """From line `start` on, lines count up from `number`, or have no numbers."""

    start: int
    number: int | None


@dataclass(frozen=True, eq=False)
class Entry:
    """One text in the context."""

    text: str  # as the agent saw it
    label: str = ""  # the command or call that gave a result
    id: str = ""  # of its stored original
    hidden: str = ""  # what rules removed from it
    content: str | None = None  # the original's lines without their numbers; None if `text` is just that
    key: str = ""  # the id of the call
    role: Role = Role.RESULT
    path: str = ""  # the file that it shows or was written to
    whole: bool = False  # it is all that one command printed, and no range was asked for
    pointers: tuple[Pointer, ...] = ()  # the lines that it only points to
    numbering: tuple[NumberedRun, ...] = ()

    @classmethod
    def command(cls, key: str, text: str) -> Entry:
        """Return the entry for a command that the agent typed."""
        return cls(text, key=key or key_for(text), role=Role.COMMAND)

    @classmethod
    def written(cls, key: str, text: str, path: str = "") -> Entry:
        """Return the entry for a text that the agent wrote to the file at `path`."""
        return cls(text, key=key or key_for(text), role=Role.WRITTEN, path=path)

    @classmethod
    def note(cls, text: str, key: str = "", *, tool: bool = False) -> Entry:
        """Return the entry for any other text, such as the agent's reasoning.

        Code that the agent quotes in fences may be from memory, so it can be pointed to only if a `tool` gave the text.
        """
        content = text
        if not tool:
            outside_fences = text.split("```")[::2]
            content = f"\n{UNSEEN}\n".join(outside_fences)
        if "\t" in content:
            content = _TABBED_NUMBER.sub("", content)
        return cls(text, content=None if content == text else content, key=key or key_for(text), role=Role.NOTE)

    def as_dict(self) -> dict[str, Any]:
        """Return the entry as plain data for JSON."""
        return {**vars(self), "pointers": [dict(vars(pointer)) for pointer in self.pointers]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Entry:
        """Return the entry that `as_dict` gave."""
        typed: dict[str, Any] = {
            "role": Role(data["role"]),
            "pointers": tuple(map(Pointer.from_dict, data["pointers"])),
            "numbering": tuple(map(NumberedRun._make, data.get("numbering", ()))),
        }
        return cls(**(data | typed))


def key_for(text: str) -> str:
    """Return a key for a text that has no call id."""
    return hashlib.blake2b(utf8(text), digest_size=8).hexdigest()


def digest_of(text: str) -> str:
    """Return a short hash of the text, by which stored decisions refer to it."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def keys_of(lines: list[str]) -> list[str]:
    """Return the lines without the path and line number that a reader or a search put before each."""
    return _PLACE.sub("", "\n".join(lines)).split("\n") if lines else []


def numbered_runs(lines: list[str], start: int = 0) -> list[NumberedRun]:
    """Split lines into runs whose printed numbers count up by one, or that have no numbers.

    `start` is the index of the first of these lines in the whole output.
    """
    runs: list[NumberedRun] = []
    expected = None  # the file and the number with which the run would go on
    for i, found in enumerate(map(_PLACE.match, lines), start):
        if not found:
            if expected:
                runs.append(NumberedRun(i, None))
            expected = None
            continue
        file = (found["path"] or "").rpartition("/")[2]
        number = int(found[found.lastindex or 0])  # in each form, the number is the last group
        if (file, number) != expected:
            runs.append(NumberedRun(i, number))
        expected = (file, number + 1)
    return runs


def number_at(runs: Sequence[NumberedRun], i: int) -> int | None:
    """Return the number that line `i` was printed with, if any."""
    runs_begun = bisect_right(runs, i, key=lambda run: run.start)
    if not runs_begun:
        return None
    run = runs[runs_begun - 1]
    return None if run.number is None else run.number + i - run.start


class Copy:
    """The lines of an entry that the agent can still read, there or through its pointers."""

    def __init__(self, entry: Entry, broken: Iterable[Pointer] = ()) -> None:
        self.entry = entry
        self.lines = (entry.text if entry.content is None else entry.content).split("\n")
        for pointer in broken:
            self.lines[pointer.start : pointer.end] = [UNSEEN] * (pointer.end - pointer.start)
        self.distinct = set(self.lines)

    def line(self, n: int) -> str | None:
        """Return the line at index `n`, or None past the end."""
        return self.lines[n] if n < len(self.lines) else None

    @cached_property
    def places(self) -> dict[str, tuple[int, ...]]:
        """The indexes at which each line stands. They are tuples, as the garbage collector stops visiting those."""
        places = defaultdict(list)
        for n, line in enumerate(self.lines):
            places[line].append(n)
        return {line: tuple(indexes) for line, indexes in places.items()}

    @cached_property
    def digest(self) -> str:
        """The digest of the entry's text."""
        return digest_of(self.entry.text)


class Context:
    """One agent's texts, oldest first. It is `bounded` where we can't see what the host has cleared."""

    def __init__(self, entries: Iterable[Entry] = (), *, bounded: bool = True) -> None:
        self.entries: list[Entry] = []
        self.bounded = bounded
        self._chars = 0
        self._present: Counter[tuple[str, Role]] = Counter()
        self._copies: dict[Entry, Copy] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Index a new text. In a bounded context, the oldest make room for it."""
        self.entries.append(entry)
        self._chars += len(entry.text)
        self._present[entry.key, entry.role] += 1
        while self.bounded and (self._chars > WINDOW_CHARS or len(self.entries) > WINDOW_ENTRIES):
            self._unindex([self.entries.pop(0)])

    def drop(self, keys: Iterable[str]) -> None:
        """Forget the texts of these calls, and the lines of other texts that only point to them."""
        dropped = set(keys)
        leaving = [entry for entry in self.entries if entry.key in dropped]
        self.entries = [entry for entry in self.entries if entry.key not in dropped]
        self._unindex(leaving)

    def _unindex(self, leaving: list[Entry]) -> None:
        """Take entries that have left the context out of its counts.

        The cached copies of entries that point to them are discarded, as those lines can no longer be read.
        """
        for entry in leaving:
            self._chars -= len(entry.text)
            self._present[entry.key, entry.role] -= 1
            if not self._present[entry.key, entry.role]:
                del self._present[entry.key, entry.role]
            self._copies.pop(entry, None)
        keys = {entry.key for entry in leaving}
        for entry in self.entries:
            if entry.pointers and any(pointer.source in keys for pointer in entry.pointers):
                self._copies.pop(entry, None)

    def copy_of(self, entry: Entry) -> Copy:
        """Return an entry's lines, cached. Lines that it only points to in a text that has left are UNSEEN."""
        if entry not in self._copies:
            broken = [pointer for pointer in entry.pointers if (pointer.source, pointer.role) not in self._present]
            self._copies[entry] = Copy(entry, broken)
        return self._copies[entry]

    def holds(self, text: str) -> bool:
        """Return whether any entry has this text in it."""
        return any(text in entry.text for entry in reversed(self.entries))
