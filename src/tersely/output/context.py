"""The recent part of one agent's context, indexed by line, so that a repeat can point to it."""

from __future__ import annotations

import re

from tersely.output.sheet import Sheet

WINDOW_CHARS = 400_000  # hosts clear old results without telling us, so only the recent past counts
WINDOW_ENTRIES = 300
_POINTED = "\x01"

# A path and a line number before the content, as grep, nl, cat -n and the hosts' file readers print them.
_PLACE = re.compile(r"^(?:[\w./@+-]*[./][\w@+-]*(?::\d+:|-\d+-)| *\d+\t|\d+:)", re.MULTILINE)


def keys_of(lines: list[str]) -> list[str]:
    """What makes two lines the same: their content and indentation, wherever they were found."""
    return list(map(str.rstrip, _PLACE.sub("", "\n".join(lines)).split("\n")))


def keys_after(sheet: Sheet) -> str | None:
    """The keys of a result that has pointers in it, so that the next repeat takes one pointer and not many."""
    if "repeat" not in sheet.steps() or "limit" in sheet.steps():
        return None
    numbers = [i for i, verdict in enumerate(sheet.gone) if not verdict or verdict.step in ("repeat", "fold")]
    keys = keys_of([sheet.lines[i] for i in numbers])
    unseen = [
        bool(sheet.gone[i]) or not sheet.rewritten.get(i, key).rstrip().endswith(key)
        for i, key in zip(numbers, keys, strict=True)
    ]
    return "\n".join([_POINTED * flag + key for flag, key in zip(unseen, keys, strict=True)])


def place_of(line: str) -> str:
    found = _PLACE.match(line)
    return found[0] if found else ""


class Entry:
    """One text in the context."""

    __slots__ = ("_index", "_keys", "_stored", "hidden", "id", "label", "text")

    def __init__(self, text: str, label: str = "", id: str = "", hidden: str = "", keys: str | None = None) -> None:
        self.text = text
        self.label = label  # the command that printed it; empty for any other text
        self.id = id
        self.hidden = hidden  # what rules removed from it
        self._stored = keys
        self._keys: list[str] | None = None
        self._index: dict[str, int] | None = None

    @property
    def stored(self) -> str:
        """The keys as one text, with a flag before each that the agent was shown only a pointer for."""
        if self._stored is None:
            self._stored = "\n".join(keys_of([self.text]))
        return self._stored

    @property
    def keys(self) -> list[str]:
        if self._keys is None:
            self._keys = self.stored.replace(_POINTED, "").split("\n")
        return self._keys

    @property
    def pointed(self) -> set[str]:
        return {key[1:] for key in self.stored.split("\n") if key[:1] == _POINTED} if _POINTED in self.stored else set()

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
