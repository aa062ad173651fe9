"""The recent part of one agent's context, indexed by line, so that a repeat can point to it."""

from __future__ import annotations

import re
from functools import cached_property

from tersely.output.command import READ
from tersely.output.sheet import Segment, Sheet

WINDOW_CHARS = 400_000  # hosts clear old results without telling us, so only the recent past counts
WINDOW_ENTRIES = 300
_POINTED = "\x01"

# A path and a line number before the content, as grep, nl, cat -n and the hosts' file readers print them.
_PLACE = re.compile(r"^(?:[\w./@+-]*[./][\w@+-]*(?::\d+:|-\d+-)| *\d+\t|\d+:)", re.MULTILINE | re.ASCII)


def keys_of(lines: list[str]) -> list[str]:
    """What makes two lines the same: their content and spacing, wherever they were found."""
    return _PLACE.sub("", "\n".join(lines)).split("\n")


def keys_in(sheet: Sheet, segment: Segment, numbers: list[int]) -> list[str]:
    """In a file, spacing and line ends count. A number is part of a line unless the command put it there."""
    if segment.command.kind != READ:
        return [sheet.lines[i].rstrip() for i in numbers]
    lines = [sheet.lines[i] + sheet.ends[i].rstrip("\n") for i in numbers]
    return keys_of(lines) if lines and segment.command.numbers else lines


def keys_after(sheet: Sheet, changed: bool) -> str:
    """The keys of a result, with the lines that its pointers stand for, so that the next repeat takes one pointer."""
    keys: list[str] = []
    for segment in sheet.segments:
        numbers = list(range(segment.start, segment.end))
        if not changed:
            keys += keys_in(sheet, segment, numbers)
            continue
        gone, rewritten, searches = sheet.gone, sheet.rewritten, segment.command.searches
        numbers = [i for i in numbers if not (verdict := gone[i]) or verdict.step in ("repeat", "fold", "layout")]
        for i, key in zip(numbers, keys_in(sheet, segment, numbers), strict=True):
            if verdict := gone[i]:
                shown = verdict.step == "layout" and not searches
            else:
                shown = not searches or i not in rewritten or keys_of([rewritten[i].rstrip("\n")])[-1] == key
            keys.append(key if shown else _POINTED + key)
    return "\n".join(keys)


def keys_of_note(text: str) -> str:
    """A fenced quote in the agent's reasoning may be from memory, and hosts often drop reasoning, so it is no copy."""
    return "\n".join(keys_of(text.split("```")[::2]))


def place_of(line: str) -> str:
    found = _PLACE.match(line)
    return found[0] if found else ""


class Entry:
    """One text in the context."""

    def __init__(self, text: str, label: str = "", id: str = "", hidden: str = "", keys: str | None = None) -> None:
        self.text = text
        self.label = label  # the command that printed it; empty for any other text
        self.id = id
        self.hidden = hidden  # what rules removed from it
        self._stored = keys

    @property
    def stored(self) -> str:
        """The keys as one text, with a flag before each that the agent was shown only a pointer for."""
        return _PLACE.sub("", self.text) if self._stored is None else self._stored

    @cached_property
    def keys(self) -> list[str]:
        return self.stored.replace(_POINTED, "").split("\n")

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.keys)

    @cached_property
    def shown(self) -> set[str]:
        return set(self._stored.split("\n")) if self._stored and _POINTED in self._stored else self.distinct

    def positions(self, key: str, most: int) -> list[int]:
        """The last places of a line, last first."""
        latest, earlier = self._chain
        places = [latest[key]]
        while len(places) < most and places[-1] in earlier:
            places.append(earlier[places[-1]])
        return places

    @cached_property
    def _chain(self) -> tuple[dict[str, int], dict[int, int]]:
        latest: dict[str, int] = {}
        earlier: dict[int, int] = {}
        for n, key in enumerate(self.keys):
            if key in latest:
                earlier[n] = latest[key]
            latest[key] = n
        return latest, earlier


class Context:
    def __init__(self, entries: list[Entry] | None = None) -> None:
        self.entries: list[Entry] = []
        self._chars = 0
        for entry in entries or ():
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._chars += len(entry.text)
        while self._chars > WINDOW_CHARS or len(self.entries) > WINDOW_ENTRIES:
            self._chars -= len(self.entries.pop(0).text)

    def holds(self, name: str) -> bool:
        return any(name in entry.text for entry in reversed(self.entries))
