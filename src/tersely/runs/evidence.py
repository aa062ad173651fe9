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
    """Follows one run: which names its results held, and which of them are still in the context."""

    def __init__(self) -> None:
        self._names = cache(names)
        self._sources: list[Source] = []
        self._latest: dict[str, Source] = {}  # by name: the last source that held it
        self._known: set[str] = set()  # names that a person or the agent itself wrote
        self._visible: Counter[str] = Counter()  # by name: how many texts in the context hold it

    def told(self, text: str) -> None:
        """Note what a person or the host said. The agent needs no result for those names."""
        self._known |= self._names(text)

    def recorded(self, source: Source) -> None:
        """Note a text as the record has it, whatever the agent is now shown."""
        self._sources.append(source)
        self._latest.update(dict.fromkeys(self._names(source.text), source))

    def changed(self, gone: list[str], new: list[str]) -> None:
        """Note that the texts in `gone` have left the context, and those in `new` have entered it."""
        for text in gone:
            self._visible.subtract(self._names(text))
        for text in new:
            self._visible.update(self._names(text))

    def restart(self) -> None:
        """Forget all results. The host has dropped the history, so nothing in it is our loss."""
        self._sources.clear()
        self._latest.clear()
        self._visible.clear()

    def needs(self, call: ModelCall, context: list[str]) -> Needs:
        """What the model took from earlier results to write this reply, and which of that the context lacks."""
        typed: set[str] = set()
        for text in (*call.thinking, *call.text, *(step.call.text for step in call.steps)):
            typed |= self._names(text)
        from_results = typed & self._latest.keys()
        used = len(from_results - self._known)
        self._known |= typed
        return Needs(used, self._lost_names(from_results, context) | self._lost_quotes(call, context))

    def _lost_names(self, names: set[str], context: list[str]) -> dict[str, Source]:
        """Those of the names that the context no longer has, each with the last source that did."""
        unlisted = [name for name in sorted(names) if self._visible[name] <= 0]
        return {name: self._latest[name] for name in unlisted if not _is_in(context, name)}

    def _lost_quotes(self, call: ModelCall, context: list[str]) -> dict[str, Source]:
        """The lines that the reply's edits quote and the context no longer has, each with the last source that did."""
        lost = {}
        for line in _quoted_lines(call):
            if _is_in(context, line):
                continue
            holders = (source for source in reversed(self._sources) if line in source.text)
            if holder := next(holders, None):
                lost[line] = holder
        return lost


def _is_in(context: list[str], text: str) -> bool:
    return any(text in block for block in reversed(context))


def _quoted_lines(call: ModelCall) -> list[str]:
    """The lines that a reply's edits had to find in a file."""
    lines: list[str] = []
    for step in call.steps:
        for quote in describe(step.call).quoted:
            lines += map(str.strip, quote.splitlines())
    return [line for line in lines if len(line) >= _SHORTEST_QUOTE]
