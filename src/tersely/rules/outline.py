"""The structure of an output: which lines are under a heading, which steps ended, which updates are repeated."""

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
_COUNT_OR_TIME = re.compile(rb"\[?\d")  # at the start of a word


class Outline:
    """Answers questions about an output's structure. Lines are given by their index in `lines`."""

    def __init__(self, lines: Sequence[bytes], nonblank: list[int]) -> None:
        """Take all `lines` of the output, and the indexes of the `nonblank` ones, which alone are examined."""
        self._lines = lines
        self._nonblank = nonblank

    def indented_under(self, heading: int) -> list[int]:
        """Return the lines that are indented under the heading."""
        indents = self._indents
        position = self._position[heading]
        end = position + 1
        while end < len(indents) and indents[end] > indents[position]:
            end += 1
        return self._nonblank[position + 1 : end]

    def final_updates(self, updates: list[int]) -> set[int]:
        """Return those of the status lines `updates` that no later line repeats, ignoring numbers and status marks."""
        if not updates:
            return set()
        last_line_by_words = {_words_of_update(self._lines[i]): i for i in self._nonblank}  # later lines overwrite
        return set(last_line_by_words.values()).intersection(updates)

    def removable_headings(
        self, titles: Mapping[int, Rule], starts: Mapping[int, Rule], routine: set[int], staying: Container[int]
    ) -> list[int]:
        """Return the headings that can be removed because every line under them is removed.

        There are two kinds: `titles` head a section, and `starts` open a step, which also has to have ended. `routine`
        has the lines that count as removed so far. A heading in `staying` is never returned.
        """
        removed = set(routine)
        ended = self._ended_starts(starts)
        removable = []
        for i in sorted({*titles, *starts}, reverse=True):  # upwards, so that a title may head other titles
            if i in starts:
                is_removable = i in ended and self._is_step_output_removed(i, removed, starts)
            else:
                is_removable = self._is_section_removed(i, removed, titles)
            if is_removable and i not in staying:
                removed.add(i)
                removable.append(i)
        return removable

    def _ended_starts(self, starts: Mapping[int, Rule]) -> set[int]:
        """Return those of the lines `starts` whose step has ended.

        A step has ended if a later line names it, as `ok test_a` does after `RUN test_a`. A step with no name never
        prints an end, and counts as ended too.
        """
        if not starts:
            return set()
        ended = set()
        words_below: set[bytes] = set()
        for i in reversed(self._nonblank):
            line = self._lines[i]
            if i in starts:
                name = _step_name(starts[i], line)
                if not name or name in words_below:
                    ended.add(i)
            else:
                words_below.update(line.split(), _JSON_WORD.findall(line))
        return ended

    def _is_step_output_removed(self, start: int, removed: set[int], starts: Container[int]) -> bool:
        """Return whether a step has output and all of it is removed. Another step's start doesn't count as output."""
        output = self._lines_under(start)
        return bool(output) and all(i in removed or i in starts for i in output)

    @cached_property
    def _position(self) -> dict[int, int]:
        """Map the index of each non-blank line to its position in `_nonblank`."""
        return {i: n for n, i in enumerate(self._nonblank)}

    @cached_property
    def _indents(self) -> list[int]:
        """The indentation of each non-blank line, by its position in `_nonblank`."""
        lines = [self._lines[i] for i in self._nonblank]
        return [len(line) - len(line.lstrip()) for line in lines]

    def _section(self, title: int, titles: Container[int]) -> list[int]:
        """Return the lines below a title, up to the next title."""
        section = []
        for position in range(self._position[title] + 1, len(self._nonblank)):
            i = self._nonblank[position]
            if i in titles or i >= title + _SECTION_LINES:
                break
            section.append(i)
        return section

    def _follows_a_blank(self, i: int) -> bool:
        return i > 0 and not self._lines[i - 1]

    def _lines_under(self, heading: int) -> list[int]:
        """Return the lines indented under the heading, or if there are none, the next line."""
        position = self._position[heading]
        return self.indented_under(heading) or self._nonblank[position + 1 : position + 2]

    def _is_section_removed(self, title: int, removed: set[int], titles: Container[int]) -> bool:
        """Return whether every line that belongs to the title is removed.

        If lines are indented under the title, those belong to it. Otherwise the next line does, the rest of the
        paragraph if the title starts one, and any `file:line:` note before the next title.
        """
        if indented := self.indented_under(title):
            return removed.issuperset(indented)
        section = self._section(title, titles)
        belonging = self._lines_under(title)
        if self._follows_a_blank(title):
            rest_of_paragraph = takewhile(lambda i: not self._follows_a_blank(i), section)
            belonging += rest_of_paragraph
        belonging += [i for i in section if _FILE_NOTE.match(self._lines[i])]
        return removed.issuperset(belonging)


def _words_of_update(line: bytes) -> tuple[bytes, ...]:
    """Return a line's words without counts, times or a leading status mark: `✔ web Pulled 3s` gives `web Pulled`."""
    words = [word for word in line.split() if not _COUNT_OR_TIME.match(word)]
    has_mark = len(words) > 1 and len(words[0].decode(errors="replace")) == 1
    return tuple(words[1:] if has_mark else words)


def _step_name(rule: Rule, line: bytes) -> bytes:
    """Return the name of the step that a line starts: what the rule's pattern captures, or else the last word.

    A pattern captures an empty name for a step that prints no end.
    """
    for pattern in _patterns_with_groups(rule.starts):
        if found := pattern.search(line):
            return bytes(found[1] or b"")
    return line.split()[-1]


@lru_cache(maxsize=64)
def _patterns_with_groups(patterns: tuple[str, ...]) -> list[Any]:
    """Return those of the patterns that capture a group, compiled."""
    return [pattern for pattern in map(compiled, patterns) if pattern.groups]
