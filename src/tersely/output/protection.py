"""Errors and the lines that explain them, which no rule or pointer may remove."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tersely.output.diagnostics import Diagnostic, explained_lines, find_diagnostics
from tersely.output.sheet import Protection, Segment, Sheet

_SEPARATOR = re.compile(r"⎯{10,}(?:\[\d+/\d+\]⎯)?")


def protect(sheet: Sheet, before: Sequence[str]) -> None:
    """Find the failures in each segment, and mark their lines in `sheet.protected`.

    `before` is the end of the command's earlier output, where a report may have begun.
    """
    for segment in sheet.segments:
        if segment.command.tool.quotes_files and not sheet.failed:
            continue  # what looks like an error there is a file's text
        sheet.diagnostics += _diagnostics_in(sheet, segment, before if segment.start == 0 else ())
    _mark_protected(sheet)


def is_separator(line: str) -> bool:
    """Return whether this is vitest's line between failures, which explains nothing and costs many tokens."""
    return line.startswith("⎯") and bool(_SEPARATOR.fullmatch(line))


def _mark_protected(sheet: Sheet) -> None:
    """Mark each diagnostic's line as an error, and its block as explanation. Wrapped ends share their line's mark."""
    for i in explained_lines(sheet.diagnostics):
        if i >= 0 and not is_separator(sheet.lines[i]):
            sheet.protected[i] = Protection.EXPLANATION
    for found in sheet.diagnostics:
        if found.line >= 0:  # or else it was in an earlier piece
            sheet.protected[found.line] = Protection.ERROR
    for i in sorted(sheet.wrapped):
        sheet.protected[i] = sheet.protected[i] or sheet.protected[i - 1]


def _diagnostics_in(sheet: Sheet, segment: Segment, before: Sequence[str]) -> list[Diagnostic]:
    """Return a segment's diagnostics, with the sheet's line numbers. Lines in `before` get negative numbers."""
    lines = [*before, *sheet.lines[segment.start : segment.end]]
    found = find_diagnostics(lines, shows_source=segment.command.shows_files)
    return [moved(diagnostic, segment.start - len(before)) for diagnostic in found]


def moved(diagnostic: Diagnostic, by: int) -> Diagnostic:
    """Return the diagnostic with its line numbers shifted `by` so many."""
    if not by:
        return diagnostic
    return replace(diagnostic, line=diagnostic.line + by, start=diagnostic.start + by, end=diagnostic.end + by)
