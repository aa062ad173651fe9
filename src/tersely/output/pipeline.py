"""The pass over one output, step by step."""

from __future__ import annotations

from tersely.output import diagnostics, layout, repeats, screen
from tersely.output.command import READ, Command
from tersely.output.context import Context
from tersely.output.echo import Terminal
from tersely.output.sheet import Segment, Sheet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def read_screen(output: str, command: Command, terminal: Terminal, before: list[bytes] | None = None) -> Sheet:
    """The steps that lose nothing and need no marker."""
    sheet = Sheet(output)
    screen.strip_escapes(sheet, command)
    terminal.divide(sheet, command)
    diagnostics.protect(sheet, before or [])
    for segment in sheet.segments:
        screen.tidy(sheet, segment)
    if terminal.prompt:
        screen.trim_end(sheet)
    return sheet


def condense(sheet: Sheet, explained: bool, context: Context, apply_rules: Callable[[Sheet, Segment], None]) -> None:
    """A failure that is not `explained` by a diagnostic may be in any line, so every line stays."""
    for segment in sheet.segments:
        reads = segment.command.kind == READ
        if explained:
            apply_rules(sheet, segment)
        if sheet.in_json or _is_json(sheet, segment):
            sheet.in_json = len(sheet.segments) == 1
            continue
        if not reads:
            repeats.fold_duplicates(sheet, segment)
        if reads or explained:
            repeats.point_back(sheet, segment, context)
        layout.regroup(sheet, segment)


def _is_json(sheet: Sheet, segment: Segment) -> bool:
    """A marker in the middle of a document would stop it parsing."""
    shown = (i for i in range(segment.start, segment.end) if not sheet.gone[i] and sheet.lines[i].strip())
    first = next(shown, None)
    if first is None:
        return False
    if sheet.lines[first].strip()[:2] in ("{", "[", '{"', "[{", '["', "[["):
        return True
    return segment.command.fetches and sheet.lines[max(shown, default=first)].rstrip().endswith(("}", "]"))
