"""Whether the agent could still have read what it went on to use."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cache

from tersely.messages.tools import describe
from tersely.runs.records import ModelCall
from tersely.session.ageing.names import names

_SHORTEST_QUOTE = 10  # characters; an agent can guess a shorter line


@dataclass(frozen=True)
class Source:
    """A tool's result, or the arguments of its call, as they were recorded."""

    text: str
    label: str
    step: int


@dataclass(frozen=True)
class Needs:
    used: int  # names that the agent typed for the first time, and could only have read in a result
    lost: dict[str, Source]  # names and quoted lines that are no longer in the context


class Evidence:
    def __init__(self) -> None:
        self._names = cache(names)
        self._sources: list[Source] = []
        self._latest: dict[str, Source] = {}  # by name
        self._known: set[str] = set()  # names that a person or the agent itself wrote
        self._visible: Counter[str] = Counter()

    def told(self, text: str) -> None:
        self._known |= self._names(text)

    def recorded(self, source: Source) -> None:
        self._sources.append(source)
        self._latest.update(dict.fromkeys(self._names(source.text), source))

    def changed(self, gone: list[str], new: list[str]) -> None:
        """These texts left the context, and those entered it."""
        for text in gone:
            self._visible.subtract(self._names(text))
        for text in new:
            self._visible.update(self._names(text))

    def restart(self) -> None:
        """The host dropped the history, so nothing in it is our loss."""
        self._sources.clear()
        self._latest.clear()
        self._visible.clear()

    def needs(self, call: ModelCall, context: list[str]) -> Needs:
        """What writing this reply took."""
        written = [*call.thinking, *call.text, *(step.call.text for step in call.steps)]
        typed = {name for text in written for name in self._names(text)}
        read = typed & self._latest.keys()
        used = len(read - self._known)
        self._known |= typed

        def absent(text: str) -> bool:
            return not any(text in block for block in reversed(context))

        lost = {name: self._latest[name] for name in sorted(read) if self._visible[name] <= 0 and absent(name)}
        for line in filter(absent, _quoted_lines(call)):
            holders = (source for source in reversed(self._sources) if line in source.text)
            if holder := next(holders, None):
                lost[line] = holder
        return Needs(used, lost)


def _quoted_lines(call: ModelCall) -> list[str]:
    """The lines that its edits had to find in a file."""
    quotes = [quote for step in call.steps for quote in describe(step.call).quoted]
    lines = [line.strip() for quote in quotes for line in quote.splitlines()]
    return [line for line in lines if len(line) >= _SHORTEST_QUOTE]
