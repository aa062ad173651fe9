"""The lines that report a failure, and the lines that explain them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tersely.output.diagnostics.shapes import Shape, bundled_shapes
from tersely.output.patterns import matcher, utf8
from tersely.output.prefixes import without_prefix

_BLOCK_LINES = 40
_REPORT_LINES = 2000
_BATCH_LINES = 64
# After any line number: a source excerpt, a mark under it, or a note in the words that compilers and tests use.
_NOTE = re.compile(r"[\s\d]*(?:[|^]|\.\.\.|-->|= |(?i:note|help|hint|expected|received|actual|got|want))|.*: note: ")
_PASSED = re.compile(r"\s*(?:[✓✔√] |--- PASS: |PASS )|\S+::\S+ PASSED\b")
_NODE_EXCERPT_LINES = 4  # the place, the source line, a caret and a blank line


@dataclass(frozen=True)
class Diagnostic:
    """`lines[line]` reports a failure, and `lines[start:end]` explain it."""

    line: int
    start: int
    end: int
    shape: Shape


def find_diagnostics(
    lines: Sequence[str], *, shows_source: bool = False, shapes: tuple[Shape, ...] = ()
) -> list[Diagnostic]:
    """Each line that has the shape of a failure, in order.

    With `shows_source`, an indented line is most likely code that speaks of errors, and has no explanation.
    `shapes` stands in for the bundled ones.
    """
    bare = [without_prefix(line).rstrip() for line in lines]
    found = []
    report_end = 0  # a report is scanned once, however many headings it holds
    for at, matched in _hits(lines, bare, shapes or bundled_shapes()):
        shape = matched[0]
        start = at
        if at < report_end or (shows_source and not shape.until and bare[at].startswith((" ", "\t", "+", "-"))):
            end = at + 1
        elif shape.until:
            end = report_end = _report_end(bare, at, shape)
        else:
            start = min(_block_start(bare, at, other) for other in matched)
            end = _block_end(bare, at, max(other.below for other in matched))
        found.append(Diagnostic(at, start, end, shape))
    return found


def _hits(lines: Sequence[str], bare: list[str], shapes: tuple[Shape, ...]) -> Iterator[tuple[int, list[Shape]]]:
    """Each line that matches, with its shapes. A call costs more than a line does, so batches are tried first."""
    find = matcher(tuple(shape.pattern for shape in shapes))
    # What looks like a prefix may be the failure itself, as in `ERROR | no stock`, so both forms are searched.
    texts = [own if line.startswith(own) and own else f"{own}\n{line}" for line, own in zip(lines, bare, strict=True)]
    for first in range(0, len(texts), _BATCH_LINES):
        batch = texts[first : first + _BATCH_LINES]
        if not find(utf8("\n".join(batch))):
            continue
        for at, text in enumerate(batch, first):
            if matched := find(utf8(text)):
                yield at, [shapes[which] for which in sorted(matched)]


def _report_end(lines: list[str], heading: int, shape: Shape) -> int:
    """Past the line that closes a report, and past the rest of an exception's message there."""
    closes = matcher((shape.until,))
    limit = min(len(lines), heading + _REPORT_LINES)
    for at in range(heading + 1, limit):
        if closes(utf8(lines[at])):
            return _block_end(lines, at, 0) if shape.traceback else at + 1
    return limit


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _block_end(lines: list[str], at: int, below: int) -> int:
    """Past the lines below a diagnostic that are indented under it, or that read as its notes."""
    depth = _indent(lines[at])
    end = min(at + 1 + below, len(lines))
    for number in range(end, min(len(lines), at + _BLOCK_LINES)):
        line = lines[number][:300]
        if not line:
            if number > end:
                break  # a second blank line
        elif not _PASSED.match(line) and (_indent(line) > depth or _NOTE.match(line)):
            end = number + 1
        else:
            break
    return end


def _block_start(lines: list[str], at: int, shape: Shape) -> int:
    """The first line above a diagnostic that explains it, such as the function that a compiler names."""
    limit = max(0, at - _BLOCK_LINES)
    first = at
    if shape.above == "indented":
        while first > limit and lines[first - 1][:1].isspace() and not _PASSED.match(lines[first - 1]):
            first -= 1
    elif shape.above == "lead-in" and at > 0:
        if at >= _NODE_EXCERPT_LINES and not lines[at - 1] and lines[at - 2].endswith("^"):
            return at - _NODE_EXCERPT_LINES
        if lines[at - 1] and not _PASSED.match(lines[at - 1]):
            first -= 1
            while first > limit and lines[first - 1].endswith((":", ",", "^")):
                first -= 1
    return first
