"""How the lines of an output hang together: what stands under a heading, which steps ended, what was said again."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from tersely.output.patterns import compiled
from tersely.rules.schema import Rule

_SECTION_LINES = 1000
_FILE_NOTE = re.compile(rb"\S+\.\w+:\d+:")
_JSON_WORD = re.compile(rb'[^\s"\\]+')
_READING = re.compile(rb"\[?\d")  # a word that begins so is a count or a time


class Outline:
    def __init__(self, lines: Sequence[bytes], shown: list[int]) -> None:
        """`shown` has the numbers of the lines that hold something."""
        self._lines = lines
        self._shown = shown

    def nested(self, heading: int) -> list[int]:
        """The lines that are indented under the heading."""
        depths = self._depths
        at = self._position[heading]
        end = at + 1
        while end < len(depths) and depths[end] > depths[at]:
            end += 1
        return self._shown[at + 1 : end]

    def latest(self, updates: list[int]) -> set[int]:
        """Those of the lines that no later line says again, numbers and marks aside."""
        if not updates:
            return set()
        last = {_gist(self._lines[i]): i for i in self._shown}
        return set(last.values()).intersection(updates)

    def idle_headings(
        self, titles: Mapping[int, Rule], starts: Mapping[int, Rule], going: set[int], staying: Container[int]
    ) -> list[int]:
        """The titles and starts that no line needs once `going` is gone. They are added to it."""
        idle = []
        named_below: set[bytes] = set()
        # Upwards, so that a title may head other titles. Only starts need a look at every line.
        for i in reversed(self._shown) if starts else sorted(titles, reverse=True):
            line = self._lines[i]
            if i in starts:
                # Steps may run side by side, so another's start below this one is no output of it.
                output = self._first_output(i)
                quiet = bool(output) and all(j in going or j in starts for j in output)
                name = _step_name(starts[i], line)
                is_idle = quiet and (not name or name in named_below)
            else:
                named_below.update(line.split() + _JSON_WORD.findall(line) if starts else ())
                is_idle = i in titles and self._heads_only(i, going, titles)
            if is_idle and i not in staying:
                going.add(i)
                idle.append(i)
        return idle

    @cached_property
    def _position(self) -> dict[int, int]:
        return {i: n for n, i in enumerate(self._shown)}

    @cached_property
    def _depths(self) -> list[int]:
        return [len(line) - len(line.lstrip()) for line in map(self._lines.__getitem__, self._shown)]

    def _below(self, line: int) -> Iterator[int]:
        return map(self._shown.__getitem__, range(self._position[line] + 1, len(self._shown)))

    def _first_output(self, heading: int) -> list[int]:
        """The lines indented under the heading, or else the next."""
        at = self._position[heading]
        return self.nested(heading) or self._shown[at + 1 : at + 2]

    def _heads_only(self, title: int, going: set[int], titles: Container[int]) -> bool:
        """Whether all goes that the title stands for: what is nested, or else its paragraph and any note on a file."""
        if nested := self.nested(title):
            return going.issuperset(nested)
        section = list(takewhile(lambda i: i not in titles and i < title + _SECTION_LINES, self._below(title)))
        opens_paragraph = title > 0 and not self._lines[title - 1]
        paragraph = takewhile(lambda i: bool(self._lines[i - 1]), section if opens_paragraph else ())
        notes = (i for i in section if _FILE_NOTE.match(self._lines[i]))
        return going.issuperset([*self._first_output(title), *paragraph, *notes])


def _gist(line: bytes) -> tuple[bytes, ...]:
    """A line's words, without its readings and without a status mark at its start."""
    words = [word for word in line.split() if not _READING.match(word)]
    has_mark = len(words) > 1 and len(words[0].decode(errors="replace")) == 1
    return tuple(words[1:] if has_mark else words)


def _step_name(rule: Rule, line: bytes) -> bytes:
    """What the start's pattern captures, or else the line's last word. Empty for a step that prints no end."""
    for pattern in _capturing(rule.starts):
        if found := pattern.search(line):
            return bytes(found[1] or b"")
    return line.split()[-1]


@lru_cache(maxsize=64)
def _capturing(patterns: tuple[str, ...]) -> list[Any]:
    return [pattern for pattern in map(compiled, patterns) if pattern.groups]
