"""The lines that report a failure, and the lines that explain them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tersely.output.diagnostics.shapes import Shape, bundled_shapes
from tersely.output.patterns import matcher, utf8
from tersely.output.prefixes import without_prefix

_BLOCK_LINES = 40
_REPORT_LINES = 2000
_BATCH_LINES = 64
_LINE_CHARS = 300  # that are read of a line below a diagnostic
_SOURCE_STARTS = (" ", "\t", "+", "-")  # of indented code, or of a diff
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
    """Return each line that has the shape of a failure, in order.

    With `shows_source`, an indented line is most likely code that speaks of errors, and has no explanation. `shapes`
    stands in for the bundled ones.
    """
    bare = [without_prefix(line).rstrip() for line in lines]
    found = []
    report_end = 0  # a report is scanned once, however many headings it holds
    for at, matched in _matching_lines(lines, bare, shapes or bundled_shapes()):
        shape = matched[0]
        start = at
        is_source = shows_source and not shape.until and bare[at].startswith(_SOURCE_STARTS)
        if at < report_end or is_source:
            end = at + 1
        elif shape.until:
            end = _report_end(bare, at, shape)
            report_end = end
        else:
            start = min(_block_start(bare, at, other) for other in matched)
            end = _block_end(bare, at, max(other.below for other in matched))
        found.append(Diagnostic(at, start, end, shape))
    return found


def explained_lines(diagnostics: Iterable[Diagnostic]) -> set[int]:
    """Return the lines that report or explain any of these failures."""
    lines: set[int] = set()
    for diagnostic in diagnostics:
        lines.update(range(diagnostic.start, diagnostic.end))
    return lines


def _matching_lines(
    lines: Sequence[str], bare: list[str], shapes: tuple[Shape, ...]
) -> Iterator[tuple[int, list[Shape]]]:
    """Yield the index of each line that matches a shape, with the shapes that it matches.

    `bare` has the lines without log prefixes. A search has a high fixed cost, so whole batches are tried first.
    """
    find = matcher(tuple([shape.pattern for shape in shapes]))
    texts = bare if lines == bare else list(map(_searched_text, lines, bare))
    for first in range(0, len(texts), _BATCH_LINES):
        batch = texts[first : first + _BATCH_LINES]
        if not find(utf8("\n".join(batch))):
            continue
        for at, text in enumerate(batch, first):
            if matched := find(utf8(text)):
                yield at, [shapes[which] for which in sorted(matched)]


def _searched_text(line: str, bare: str) -> str:
    """Return the text to search for one line: `bare`, and below it the whole line if a prefix was taken off.

    What looks like a prefix may be the failure itself, as in `ERROR | no stock`.
    """
    has_no_prefix = bare and line.startswith(bare)
    return bare if has_no_prefix else f"{bare}\n{line}"


def _report_end(lines: list[str], heading: int, shape: Shape) -> int:
    """Return the index after the report that starts at `heading`, such as a traceback.

    The report ends with the first line that matches `shape.until`, and any further lines of an exception's message.
    """
    closes = matcher((shape.until,))
    limit = min(len(lines), heading + _REPORT_LINES)
    for at in range(heading + 1, limit):
        if closes(utf8(lines[at])):
            return _block_end(lines, at, 0) if shape.traceback else at + 1
    return limit


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _block_end(lines: list[str], at: int, below: int) -> int:
    """Return the index after the lines that explain the diagnostic at line `at`.

    They are the next `below` lines, and then any that are indented under it or read as its notes.
    """
    depth = _indent(lines[at])
    end = min(at + 1 + below, len(lines))
    for number in range(end, min(len(lines), at + _BLOCK_LINES)):
        line = lines[number][:_LINE_CHARS]
        is_first_blank = not line and number == end
        if is_first_blank:
            continue
        explains = line and (_indent(line) > depth or _NOTE.match(line))
        if not explains or _PASSED.match(line):
            break
        end = number + 1
    return end


def _block_start(lines: list[str], at: int, shape: Shape) -> int:
    """Return the first line above a diagnostic that explains it, such as the function that a compiler names."""
    if shape.above == "indented":
        return _start_of_indented(lines, at)
    if shape.above == "lead-in" and at > 0:
        return _start_of_lead_in(lines, at)
    return at


def _start_of_indented(lines: list[str], at: int) -> int:
    """Return the first of the indented lines directly above line `at`. The line of a passed test stops the search."""
    limit = max(0, at - _BLOCK_LINES)
    first = at
    while first > limit and lines[first - 1][:1].isspace() and not _PASSED.match(lines[first - 1]):
        first -= 1
    return first


def _start_of_lead_in(lines: list[str], at: int) -> int:
    """Return the first of the lines that introduce the error at line `at`.

    They are the line above, and those before it that end in `:`, `,` or `^`; or else the source excerpt that Node
    prints.
    """
    above = lines[at - 1]
    if not above:
        is_node_excerpt = at >= _NODE_EXCERPT_LINES and lines[at - 2].endswith("^")
        return at - _NODE_EXCERPT_LINES if is_node_excerpt else at
    if _PASSED.match(above):
        return at
    limit = max(0, at - _BLOCK_LINES)
    first = at - 1
    while first > limit and lines[first - 1].endswith((":", ",", "^")):
        first -= 1
    return first
