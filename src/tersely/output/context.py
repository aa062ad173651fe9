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

_LINE_NUMBER_PREFIX = re.compile(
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
    """A record that some lines of a result were replaced by a reference to an earlier text.

    Lines `start` to `end` of the result equal the lines of the earlier text from `source_start` on.
    """

    source: str  # the key of the earlier text
    role: Role
    start: int
    end: int
    source_start: int

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Pointer:
        """Build a pointer from its fields as they are stored in JSON."""
        return cls(data["source"], Role(data["role"]), data["start"], data["end"], data["source_start"])


class NumberedRun(NamedTuple):
    """A run of lines from index `start` on, whose printed numbers count up from `number`. None means no numbers."""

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
        """Return the entry for text that is no tool call or result, such as the agent's reasoning.

        Pointers may not refer to code in Markdown fences, which the agent may have quoted wrongly from memory, unless
        `tool` says that a tool gave the text. Line numbers such as `12<tab>` are stripped for comparing.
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
        """Build an entry from the plain data that `as_dict` returned."""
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


def without_line_numbers(lines: list[str]) -> list[str]:
    """Strip the path and line number from the start of each line: `src/a.py:12:x = 1` gives `x = 1`."""
    return _LINE_NUMBER_PREFIX.sub("", "\n".join(lines)).split("\n") if lines else []


def numbered_runs(lines: list[str], start: int = 0) -> list[NumberedRun]:
    """Split lines into runs whose printed numbers count up by one, or that have no numbers.

    Lines numbered 7, 8, 20 and 21 give two runs, which begin at 7 and at 20. `start` is the index of the first of
    these lines in the whole output.
    """
    runs: list[NumberedRun] = []
    expected = None  # the file name and number that would continue the run; None outside a numbered run
    for i, prefix in enumerate(map(_LINE_NUMBER_PREFIX.match, lines), start):
        if not prefix:
            if expected is not None:
                runs.append(NumberedRun(i, None))
            expected = None
            continue
        file_name = (prefix["path"] or "").rpartition("/")[2]
        number = int(prefix[prefix.lastindex or 0])  # in each form of prefix, the number is the last group
        if (file_name, number) != expected:
            runs.append(NumberedRun(i, number))
        expected = (file_name, number + 1)
    return runs


def number_at(runs: Sequence[NumberedRun], i: int) -> int | None:
    """Return the line number that was printed before the line at index `i`, or None if it had no number."""
    runs_begun = bisect_right(runs, i, key=lambda run: run.start)
    if not runs_begun:
        return None
    run = runs[runs_begun - 1]
    return None if run.number is None else run.number + i - run.start


class SourceText:
    """An earlier text in the agent's context, split into lines, in which new results look for their repeats.

    Lines that the agent can't read are UNSEEN.
    """

    def __init__(self, entry: Entry, broken_pointers: Iterable[Pointer] = ()) -> None:
        """Split the entry into lines, and blank out those of `broken_pointers`, whose sources have left the context."""
        self.entry = entry
        self.lines = (entry.text if entry.content is None else entry.content).split("\n")
        for pointer in broken_pointers:
            self.lines[pointer.start : pointer.end] = [UNSEEN] * (pointer.end - pointer.start)
        self.distinct_lines = set(self.lines)

    def line(self, n: int) -> str | None:
        """Return the line at index `n`, or None past the end."""
        return self.lines[n] if n < len(self.lines) else None

    @cached_property
    def line_indexes(self) -> dict[str, tuple[int, ...]]:
        """Map each distinct line to the indexes at which it occurs.

        The indexes are tuples because the garbage collector stops visiting those, which saves time.
        """
        indexes_by_line = defaultdict(list)
        for n, line in enumerate(self.lines):
            indexes_by_line[line].append(n)
        return {line: tuple(indexes) for line, indexes in indexes_by_line.items()}

    @cached_property
    def digest(self) -> str:
        """The digest of the entry's text."""
        return digest_of(self.entry.text)


class Context:
    """The texts that one agent has read or written, oldest first.

    A `bounded` context keeps only the most recent, for hosts that clear old results without telling us.
    """

    def __init__(self, entries: Iterable[Entry] = (), *, bounded: bool = True) -> None:
        self.entries: list[Entry] = []
        self.bounded = bounded
        self._chars = 0
        self._entry_counts: Counter[tuple[str, Role]] = Counter()
        self._source_texts: dict[Entry, SourceText] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Add a text. If the context is bounded and now too large, drop its oldest texts."""
        self.entries.append(entry)
        self._chars += len(entry.text)
        self._entry_counts[entry.key, entry.role] += 1
        while self.bounded and (self._chars > WINDOW_CHARS or len(self.entries) > WINDOW_ENTRIES):
            oldest = self.entries.pop(0)
            self._unindex([oldest])

    def drop(self, keys: Iterable[str]) -> None:
        """Forget the texts of these calls, and the lines of other texts that only point to them."""
        dropped = set(keys)
        removed = [entry for entry in self.entries if entry.key in dropped]
        self.entries = [entry for entry in self.entries if entry.key not in dropped]
        self._unindex(removed)

    def _unindex(self, removed: list[Entry]) -> None:
        """Update the counts and the cache after the `removed` entries have left the context.

        Entries that point to a removed one lose their cached lines too, since the agent can no longer read those.
        """
        for entry in removed:
            self._chars -= len(entry.text)
            self._entry_counts[entry.key, entry.role] -= 1
            if not self._entry_counts[entry.key, entry.role]:
                del self._entry_counts[entry.key, entry.role]
            self._source_texts.pop(entry, None)
        removed_keys = {entry.key for entry in removed}
        for entry in self.entries:
            if entry.pointers and any(pointer.source in removed_keys for pointer in entry.pointers):
                self._source_texts.pop(entry, None)

    def source_text(self, entry: Entry) -> SourceText:
        """Return the entry split into lines, from the cache if possible.

        A pointer in the entry is broken if its source has left the context. The lines that it stood for are UNSEEN.
        """
        if entry not in self._source_texts:
            broken_pointers = [
                pointer for pointer in entry.pointers if (pointer.source, pointer.role) not in self._entry_counts
            ]
            self._source_texts[entry] = SourceText(entry, broken_pointers)
        return self._source_texts[entry]

    def contains_text(self, text: str) -> bool:
        """Return whether any entry has this text in it."""
        return any(text in entry.text for entry in reversed(self.entries))
