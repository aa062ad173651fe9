"""Errors and the lines that explain them, which no rule or pointer may remove."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tersely.output.diagnostics import Diagnostic, find_diagnostics
from tersely.output.sheet import Protection, Segment, Sheet
from tersely.output.source import ToolKind

_SEPARATOR = re.compile(r"⎯{10,}(?:\[\d+/\d+\]⎯)?")  # between vitest's failures; it costs 3 tokens a character
_FILE_TOOLS = (ToolKind.READ, ToolKind.SEARCH, ToolKind.LIST, ToolKind.EDIT)


def protect(sheet: Sheet, before: Sequence[str]) -> None:
    """Fill `sheet.protected`. `before` is the end of the command's earlier output, where a report may have begun."""
    for segment in sheet.segments:
        if segment.command.tool in _FILE_TOOLS and not sheet.failed:
            continue  # what looks like an error there is a file's text
        sheet.diagnostics += _found(sheet, segment, before if segment.start == 0 else ())
    for found in sheet.diagnostics:
        start = max(found.start, 0)
        if found.end > start:
            sheet.protected[start : found.end] = bytes([Protection.EXPLANATION]) * (found.end - start)
    if "⎯" in sheet.original:
        for i, line in enumerate(sheet.lines):
            if _SEPARATOR.fullmatch(line):
                sheet.protected[i] = Protection.NONE
    for found in sheet.diagnostics:
        if found.line >= 0:
            sheet.protected[found.line] = Protection.ERROR
    for i in sorted(sheet.wrapped):
        sheet.protected[i] = sheet.protected[i] or sheet.protected[i - 1]


def _found(sheet: Sheet, segment: Segment, before: Sequence[str]) -> list[Diagnostic]:
    lines = [*before, *sheet.lines[segment.start : segment.end]]
    found = find_diagnostics(lines, shows_source=segment.command.shows_files)
    return [moved(diagnostic, segment.start - len(before)) for diagnostic in found]


def moved(diagnostic: Diagnostic, by: int) -> Diagnostic:
    """The same diagnostic, with its lines counted from another start."""
    if not by:
        return diagnostic
    return replace(diagnostic, line=diagnostic.line + by, start=diagnostic.start + by, end=diagnostic.end + by)
