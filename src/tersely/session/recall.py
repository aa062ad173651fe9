"""Bring an original back, whole or in part, and say which rules had removed what was asked for."""

from __future__ import annotations

import os
import re

from tersely.output.command import Command
from tersely.output.patterns import compiled, utf8
from tersely.output.screen import without_escapes
from tersely.output.sheet import split_lines
from tersely.support.errors import RecallError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tersely.store.originals import Part

_TRACED_LINES = 5000


def project_of(folder: str | os.PathLike[str] | None = None) -> str:
    """The repository that the folder is in, or else the folder itself."""
    start = here = os.path.realpath(folder or os.getcwd())
    while not os.path.exists(os.path.join(here, ".git")):
        if (parent := os.path.dirname(here)) == here:
            return utf8(start).decode()
        here = parent
    return utf8(here).decode()


class Request:
    def __init__(self, id: str, lines: str | None = None, grep: str | None = None) -> None:
        self.id = id
        self.partial = lines is not None or grep is not None
        self._first, self._last = _line_range(lines or ":")
        try:
            self._search = compiled(grep).search if grep else None
        except ValueError as error:
            raise RecallError(f"--grep {grep!r} is not a valid pattern: {error}") from None
        self.removed: dict[str, list[str]] = {}  # by rule; complete once `read` has been exhausted
        self.wanted: dict[str, list[str]] = {}

    def read(self, parts: Iterator[Part]) -> Iterator[str]:
        """The text that was asked for, piece by piece. Search hits come with their line numbers."""
        before = 0
        for part in parts:
            lines, ends = split_lines(part.original)
            chosen = range(max(self._first - 1 - before, 0), min(self._last - before, len(lines)))
            if search := self._search:
                hits = [i for i in chosen if search(utf8(without_escapes(lines[i])).decode())]
                yield "".join(f"{before + i + 1}:{lines[i]}\n" for i in hits)
            else:
                yield "".join(lines[i] + ends[i] for i in chosen) if self.partial else part.original
            asked = set(hits) if search else chosen
            for start, end, _, _, rule in part.spans:
                if rule and len(removed := self.removed.setdefault(rule, [])) < _TRACED_LINES:
                    texts = {i: without_escapes(lines[i]) for i in range(start, end) if lines[i].strip()}
                    removed += texts.values()
                    if self.partial:
                        self.wanted.setdefault(rule, []).extend(text for i, text in texts.items() if i in asked)
            before += len(lines) - (ends[-1:] == [""])

    def blamed(self) -> list[tuple[str, list[str], list[str]]]:
        """Each rule at fault, what it removed, and which of that was asked for, where the request tells."""
        rules = [rule for rule, lines in self.removed.items() if lines and (self.wanted.get(rule) or not self.partial)]
        return [(rule, self.removed[rule], self.wanted.get(rule, [])) for rule in rules]


def _line_range(text: str) -> tuple[int, int]:
    first, separator, last = text.replace("-", ":").partition(":")
    last = last if separator else first
    if not all(part.isascii() and part.isdecimal() and len(part) < 15 and int(part) for part in (first, last) if part):
        raise RecallError(f"--lines takes A:B, counted from 1, not {text!r}")
    if first and last and int(first) > int(last):
        raise RecallError(f"--lines {text} ends before it starts")
    return int(first or 1), int(last or 10**15)


def request_in(command: Command) -> list[str] | None:
    """The arguments of the `tersely show` that the command runs, however it spells the program."""
    for simple in command.simples:
        if simple.program == "tersely" and simple.words[1:2] == ["show"]:
            return simple.words[2:]
    return None


def parse_request(arguments: list[str]) -> Request:
    options: dict[str, str] = {}
    ids = []
    words = iter(arguments)
    for word in words:
        name, assigned, value = word.partition("=")
        if name in ("--lines", "--grep"):
            options[name[2:]] = value if assigned else next(words, "")
        else:
            ids.append(word)
    if len(ids) != 1:
        raise RecallError("usage: tersely show ID [--lines A:B] [--grep RE]")
    return Request(ids[0], **options)


def ran(command: Command, output: str, exit_code: int | None) -> bool:
    """Whether the shell found our program, and it found the original."""
    missing = re.search(
        r"(?m)tersely.*(?:not found|No such file|not recognized)|not found: tersely|^tersely: ", output[:2000]
    )
    diverted = any(simple.piped or simple.silent for simple in command.simples)  # then no output is an answer too
    return not missing and (diverted or (bool(output.strip()) and not exit_code))


def removals(parts: Iterator[Part]) -> Iterator[tuple[int, str, str, str, str]]:
    """Each removed line: its number, the step, the reason, the rule and its text."""
    before = 0
    for part in parts:
        lines, ends = split_lines(part.original)
        for start, end, step, reason, rule in part.spans:
            yield from ((before + i + 1, step, reason, rule, without_escapes(lines[i])) for i in range(start, end))
        before += len(lines) - (ends[-1:] == [""])
