"""How the lines of an output hang together: what stands under a heading, which steps ended, what was said again."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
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
        """Return the lines that are indented under the heading."""
        depths = self._depths
        at = self._position[heading]
        end = at + 1
        while end < len(depths) and depths[end] > depths[at]:
            end += 1
        return self._shown[at + 1 : end]

    def latest(self, updates: list[int]) -> set[int]:
        """Return those `updates` that no later line repeats, ignoring numbers and status marks."""
        if not updates:
            return set()
        last = {_words_of_update(self._lines[i]): i for i in self._shown}
        return set(last.values()).intersection(updates)

    def idle_headings(
        self, titles: Mapping[int, Rule], starts: Mapping[int, Rule], routine: set[int], staying: Container[int]
    ) -> list[int]:
        """Return the headings that can be removed because every line under them is removed.

        A title heads a section. A start opens a step, which also has to have ended. `routine` has the lines that are
        removed already, and the lines in `staying` are never returned.
        """
        removed = set(routine)
        ended = self._ended_starts(starts)
        idle = []
        for i in sorted({*titles, *starts}, reverse=True):  # upwards, so that a title may head other titles
            if i in starts:
                is_idle = i in ended and self._is_step_output_removed(i, removed, starts)
            else:
                is_idle = self._is_section_removed(i, removed, titles)
            if is_idle and i not in staying:
                removed.add(i)
                idle.append(i)
        return idle

    def _ended_starts(self, starts: Mapping[int, Rule]) -> set[int]:
        """Return the start lines whose step has ended: a later line names the step, or it never prints an end."""
        if not starts:
            return set()
        ended = set()
        named_below: set[bytes] = set()
        for i in reversed(self._shown):
            line = self._lines[i]
            if i in starts:
                name = _step_name(starts[i], line)
                if not name or name in named_below:
                    ended.add(i)
            else:
                named_below.update(line.split(), _JSON_WORD.findall(line))
        return ended

    def _is_step_output_removed(self, start: int, removed: set[int], starts: Container[int]) -> bool:
        """Return whether a step has output and all of it is removed. Another step's start doesn't count as output."""
        output = self._first_output(start)
        return bool(output) and all(i in removed or i in starts for i in output)

    @cached_property
    def _position(self) -> dict[int, int]:
        """The index in `shown` of each shown line."""
        return {i: n for n, i in enumerate(self._shown)}

    @cached_property
    def _depths(self) -> list[int]:
        """The indentation of each shown line."""
        return [len(line) - len(line.lstrip()) for line in map(self._lines.__getitem__, self._shown)]

    def _section(self, title: int, titles: Container[int]) -> list[int]:
        """Return the lines below a title, up to the next title."""
        section = []
        for at in range(self._position[title] + 1, len(self._shown)):
            i = self._shown[at]
            if i in titles or i >= title + _SECTION_LINES:
                break
            section.append(i)
        return section

    def _follows_a_blank(self, i: int) -> bool:
        return i > 0 and not self._lines[i - 1]

    def _first_output(self, heading: int) -> list[int]:
        """Return the lines indented under the heading, or if there are none, the next line."""
        at = self._position[heading]
        return self.nested(heading) or self._shown[at + 1 : at + 2]

    def _is_section_removed(self, title: int, removed: set[int], titles: Container[int]) -> bool:
        """Return whether every line that belongs to the title is removed.

        Those are the lines indented under it. Failing that, they are the next line, the title's paragraph, and any
        `file:line:` note before the next title.
        """
        if nested := self.nested(title):
            return removed.issuperset(nested)
        section = self._section(title, titles)
        headed = self._first_output(title)
        if self._follows_a_blank(title):
            headed += takewhile(lambda i: not self._follows_a_blank(i), section)
        headed += [i for i in section if _FILE_NOTE.match(self._lines[i])]
        return removed.issuperset(headed)


def _words_of_update(line: bytes) -> tuple[bytes, ...]:
    """Return a line's words without counts, times or a leading status mark: `✔ web Pulled 3s` gives `web Pulled`."""
    words = [word for word in line.split() if not _READING.match(word)]
    has_mark = len(words) > 1 and len(words[0].decode(errors="replace")) == 1
    return tuple(words[1:] if has_mark else words)


def _step_name(rule: Rule, line: bytes) -> bytes:
    """Return the name of the step that a line starts: the group that its pattern captures, or else its last word.

    The name is empty for a step that prints no end.
    """
    for pattern in _capturing(rule.starts):
        if found := pattern.search(line):
            return bytes(found[1] or b"")
    return line.split()[-1]


@lru_cache(maxsize=64)
def _capturing(patterns: tuple[str, ...]) -> list[Any]:
    """Return those of the patterns that capture a group, compiled."""
    return [pattern for pattern in map(compiled, patterns) if pattern.groups]
