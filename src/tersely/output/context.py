"""The recent part of one agent's context, indexed by line, so that a repeat can point to it."""

from __future__ import annotations

import re

WINDOW_CHARS = 400_000  # hosts clear old results without telling us, so only the recent past counts
WINDOW_ENTRIES = 300

# A path and a line number before the content, as grep, nl, cat -n and the hosts' file readers print them.
_PLACE = re.compile(r"^(?:[\w./@+-]*[./][\w@+-]*(?::\d+:|-\d+-)| *\d+[\t→]|\d+:)", re.MULTILINE)


def keys_of(lines: list[str]) -> list[str]:
    """What makes two lines the same: their content and indentation, wherever they were found."""
    return list(map(str.rstrip, _PLACE.sub("", "\n".join(lines)).split("\n")))


def place_of(line: str) -> str:
    found = _PLACE.match(line)
    return found[0] if found else ""


class Entry:
    """One text in the context."""

    __slots__ = ("_index", "_keys", "hidden", "id", "label", "text")

    def __init__(self, text: str, label: str = "", id: str = "", hidden: str = "", keys: str | None = None) -> None:
        self.text = text
        self.label = label  # the command that printed it; empty for any other text
        self.id = id
        self.hidden = hidden  # what rules removed from it
        self._keys = None if keys is None else keys.split("\n")
        self._index: dict[str, int] | None = None

    @property
    def keys(self) -> list[str]:
        if self._keys is None:
            self._keys = keys_of([self.text])
        return self._keys

    @property
    def index(self) -> dict[str, int]:
        """Where each line first stands."""
        if self._index is None:
            self._index = dict(zip(reversed(self.keys), range(len(self.keys) - 1, -1, -1), strict=True))
        return self._index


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
