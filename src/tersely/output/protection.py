"""Errors and the lines that explain them, which no rule or pointer may remove."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tersely.output.diagnostics import Diagnostic, explained_lines, find_diagnostics
from tersely.output.sheet import Protection, Segment, Sheet

_SEPARATOR = re.compile(r"⎯{10,}(?:\[\d+/\d+\]⎯)?")


def protect(sheet: Sheet, earlier_lines: Sequence[str]) -> None:
    """Find the failures in each segment, and mark their lines in `sheet.protected`.

    `earlier_lines` is the end of the previous piece of this output, where a traceback may have begun.
    """
    for segment in sheet.segments:
        if segment.command.tool.quotes_files and not sheet.failed:
            continue  # what looks like an error there is a file's text
        lines_above = earlier_lines if segment.start == 0 else ()
        sheet.diagnostics += _diagnostics_in(sheet, segment, lines_above)
    _mark_protected(sheet)


def is_separator(line: str) -> bool:
    """Return whether this is vitest's line between failures, which explains nothing and costs many tokens."""
    return line.startswith("⎯") and bool(_SEPARATOR.fullmatch(line))


def _mark_protected(sheet: Sheet) -> None:
    """Set `sheet.protected` for the line of each diagnostic, and for the lines that explain it.

    A negative index is a line in an earlier piece of the output, and is skipped. The continuation of a wrapped line is
    protected like its start.
    """
    for i in explained_lines(sheet.diagnostics):
        if i >= 0 and not is_separator(sheet.lines[i]):
            sheet.protected[i] = Protection.EXPLANATION
    for found in sheet.diagnostics:
        if found.line >= 0:
            sheet.protected[found.line] = Protection.ERROR
    for i in sorted(sheet.wrapped):
        sheet.protected[i] = sheet.protected[i] or sheet.protected[i - 1]


def _diagnostics_in(sheet: Sheet, segment: Segment, earlier_lines: Sequence[str]) -> list[Diagnostic]:
    """Return the failures in a segment, with their indexes in the sheet.

    The search starts in `earlier_lines`, which came just before the segment. Those get negative indexes.
    """
    lines = [*earlier_lines, *sheet.lines[segment.start : segment.end]]
    found = find_diagnostics(lines, shows_source=segment.command.shows_files)
    return [shifted(diagnostic, segment.start - len(earlier_lines)) for diagnostic in found]


def shifted(diagnostic: Diagnostic, by: int) -> Diagnostic:
    """Return the diagnostic with `by` added to each of its line indexes."""
    if not by:
        return diagnostic
    return replace(diagnostic, line=diagnostic.line + by, start=diagnostic.start + by, end=diagnostic.end + by)
