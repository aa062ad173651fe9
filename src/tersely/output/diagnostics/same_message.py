"""Find one-line errors and warnings that have the same message at different places."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tersely.output.diagnostics.finding import Diagnostic
from tersely.output.diagnostics.log_lines import LogLine, tokens_saved

_AT_PLACE = re.compile(
    r"(?P<file>[^\s:(]{1,300}\.\w+)"
    r"(?::(?P<line>\d+(?::\d+)?)|(?P<line_in_brackets>\(\d+,\d+\))): "  # a.c:3:7 or a.ts(3,7)
    r"(?P<message>.+)"
)
_FAILED_TEST = re.compile(r"FAILED (?P<file>[^\s:]+)::(?P<test>\S+) - (?P<message>.+)")  # pytest's summary
_WARNING = re.compile(r"(?i)warning\b")


@dataclass(frozen=True)
class SameMessage:
    """Lines with the same message at different places. The first line stays; `places` lists those of the others."""

    lines: list[int]
    places: str


@dataclass(frozen=True)
class _LocatedMessage:
    """An error or warning of one line that names its place in a file, such as `a.c:3: unused variable`."""

    line: int
    file: str
    place: str  # what follows the file's name: `:3`, `(3,7)` or `::test_total`
    message: LogLine


def _parse_located_message(index: int, line: LogLine) -> _LocatedMessage | None:
    """Parse a line such as `a.c:3: message`, or one of pytest's summary. Return None for any other line."""
    if found := _AT_PLACE.fullmatch(line.content):
        place = found["line_in_brackets"] or f":{found['line']}"
    elif found := _FAILED_TEST.fullmatch(line.content):
        place = f"::{found['test']}"
    else:
        return None
    return _LocatedMessage(index, found["file"], place, LogLine(line.origin, found["message"]))


def find_same_messages(
    lines: list[LogLine], diagnostics: Sequence[Diagnostic], taken: set[int]
) -> Iterator[SameMessage]:
    """Yield each group of one-line errors or warnings with the same message, if listing their places is shorter.

    Lines in `taken` already belong to another group.
    """
    for block in _blocks_of_messages(lines, diagnostics):
        by_message = defaultdict(list)
        for located in block:
            if located.line not in taken:
                by_message[located.message].append(located)
        for group in by_message.values():
            repeats = group[1:]
            places = _format_places(repeats)
            if repeats and tokens_saved([lines[located.line] for located in repeats], places) > 0:
                yield SameMessage([located.line for located in group], places)


def _blocks_of_messages(lines: list[LogLine], diagnostics: Sequence[Diagnostic]) -> Iterator[list[_LocatedMessage]]:
    """Yield the output's one-line errors and warnings, as one list for each unbroken block of them.

    A message with a note or an indented line below it is left out, since it has to stay with that explanation. Any
    other non-blank line may be a heading, and so ends the block.
    """
    error_lines = {diagnostic.line for diagnostic in diagnostics}
    block: list[_LocatedMessage] = []
    follows_a_message = False
    for index, line in enumerate(lines):
        located = _parse_located_message(index, line)
        if located and (index in error_lines or _WARNING.match(located.message.content)):
            block.append(located)
            follows_a_message = True
            continue
        is_explanation = located is not None or line.content[:1].isspace()  # `a.c:3: note: ...`, or indented
        if is_explanation:
            if follows_a_message:
                block.pop()
        elif line.content and block:
            yield block
            block = []
        follows_a_message = False
    yield block


def _format_places(messages: list[_LocatedMessage]) -> str:
    """List the messages' places, naming each file once: `a.py:3, 17; b.py:5`."""
    texts = []
    for file, in_file in groupby(messages, key=lambda message: message.file):
        first, *others = [message.place for message in in_file]
        others_without_colon = [place.lstrip(":") for place in others]
        texts.append(", ".join([file + first, *others_without_colon]))
    return "; ".join(texts)
