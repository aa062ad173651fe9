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
_EXAMINED_CHARS = 300  # of each line below a diagnostic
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
    """Return a diagnostic for each line that reports a failure, with the range of lines that explain it.

    A shape is a pattern for such lines; `shapes` replaces the bundled ones. `shows_source` says that the output is a
    file's text, where an indented match is most likely code that speaks of errors and so has no explaining lines.
    """
    unprefixed = [without_prefix(line).rstrip() for line in lines]
    diagnostics = []
    report_end = 0  # of the latest report of many lines, such as a traceback
    for index, matched_shapes in _matching_lines(lines, unprefixed, shapes or bundled_shapes()):
        shape = matched_shapes[0]
        opens_report = bool(shape.until)
        is_source_code = shows_source and not opens_report and unprefixed[index].startswith(_SOURCE_STARTS)
        is_inside_report = index < report_end  # then the report's range covers its explanation already
        start = index
        if is_inside_report or is_source_code:
            end = index + 1
        elif opens_report:
            report_end = _report_end(unprefixed, index, shape)
            end = report_end
        else:  # take the widest block that any matching shape asks for
            start = min(_block_start(unprefixed, index, other) for other in matched_shapes)
            end = _block_end(unprefixed, index, below=max(other.below for other in matched_shapes))
        diagnostics.append(Diagnostic(index, start, end, shape))
    return diagnostics


def explained_lines(diagnostics: Iterable[Diagnostic]) -> set[int]:
    """Return the lines that report or explain any of these failures."""
    lines: set[int] = set()
    for diagnostic in diagnostics:
        lines.update(range(diagnostic.start, diagnostic.end))
    return lines


def _matching_lines(
    lines: Sequence[str], unprefixed: list[str], shapes: tuple[Shape, ...]
) -> Iterator[tuple[int, list[Shape]]]:
    """Yield the index of each line that matches a shape, with the shapes that it matches.

    `unprefixed` has the lines without log prefixes. A search has a high fixed cost, so whole batches are tried first.
    """
    find_shapes = matcher(tuple([shape.pattern for shape in shapes]))
    texts = unprefixed if lines == unprefixed else list(map(_searched_text, lines, unprefixed))
    for batch_start in range(0, len(texts), _BATCH_LINES):
        batch = texts[batch_start : batch_start + _BATCH_LINES]
        if not find_shapes(utf8("\n".join(batch))):
            continue
        for index, text in enumerate(batch, batch_start):
            if matched := find_shapes(utf8(text)):
                yield index, [shapes[shape_index] for shape_index in sorted(matched)]


def _searched_text(line: str, unprefixed: str) -> str:
    """Return the text to search for one line: `unprefixed`, and below it the whole line if a prefix was taken off.

    What looks like a prefix may be the failure itself, as in `ERROR | no stock`.
    """
    has_no_prefix = unprefixed and line.startswith(unprefixed)
    return unprefixed if has_no_prefix else f"{unprefixed}\n{line}"


def _report_end(lines: list[str], heading: int, shape: Shape) -> int:
    """Return the index after the report that starts at `heading`, such as a traceback.

    The report ends with the first line that matches `shape.until`, and any further lines of an exception's message.
    """
    ends_report = matcher((shape.until,))
    limit = min(len(lines), heading + _REPORT_LINES)
    for index in range(heading + 1, limit):
        if ends_report(utf8(lines[index])):
            return _block_end(lines, index, below=0) if shape.traceback else index + 1
    return limit


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _block_end(lines: list[str], index: int, below: int) -> int:
    """Return the index after the lines that explain the diagnostic at line `index`.

    They are the next `below` lines, and then any that are indented under it or look like a compiler's notes. One blank
    line may lie between two of them.
    """
    error_indent = _indent(lines[index])
    end = min(index + 1 + below, len(lines))
    search_end = min(len(lines), index + _BLOCK_LINES)
    for i in range(end, search_end):
        line = lines[i][:_EXAMINED_CHARS]
        is_first_blank = not line and i == end
        if is_first_blank:
            continue
        explains = line and (_indent(line) > error_indent or _NOTE.match(line))
        if not explains or _PASSED.match(line):
            break
        end = i + 1
    return end


def _block_start(lines: list[str], index: int, shape: Shape) -> int:
    """Return the index of the first line that explains the diagnostic at `index`, or `index` if none is above it.

    A compiler, for example, names the function on the line before. `shape.above` says what to look for.
    """
    if shape.above == "indented":
        return _start_of_indented(lines, index)
    if shape.above == "lead-in" and index > 0:
        return _start_of_lead_in(lines, index)
    return index


def _start_of_indented(lines: list[str], index: int) -> int:
    """Return the first of the indented lines directly above line `index`. A passed test's line stops the search."""
    limit = max(0, index - _BLOCK_LINES)
    first = index
    while first > limit and lines[first - 1][:1].isspace() and not _PASSED.match(lines[first - 1]):
        first -= 1
    return first


def _start_of_lead_in(lines: list[str], index: int) -> int:
    """Return the index of the first line that introduces the error at `index`.

    The introduction is the line above, plus any before that which end in `:`, `,` or `^`. If the line above is blank,
    there is none, except in Node, which prints the place, the source line, a caret and a blank line.
    """
    above = lines[index - 1]
    if not above:
        is_node_excerpt = index >= _NODE_EXCERPT_LINES and lines[index - 2].endswith("^")
        return index - _NODE_EXCERPT_LINES if is_node_excerpt else index
    if _PASSED.match(above):
        return index
    limit = max(0, index - _BLOCK_LINES)
    first = index - 1
    while first > limit and lines[first - 1].endswith((":", ",", "^")):
        first -= 1
    return first
