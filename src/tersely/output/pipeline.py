"""The pass as session/ called it before `compress`."""

from __future__ import annotations

from collections.abc import Callable

from tersely.output import screen
from tersely.output.command import Command
from tersely.output.compress import _condense
from tersely.output.context import Context
from tersely.output.echo import Terminal
from tersely.output.sheet import Segment, Sheet, Verdict


def read_screen(output: str, command: Command, terminal: Terminal, before: list[bytes] | None = None) -> Sheet:
    return screen.read_screen(output, command, terminal, [line.decode() for line in before or ()])


def condense(sheet: Sheet, explained: bool, context: Context, apply_rules: Callable[[Sheet, Segment], None]) -> None:
    def choose(sheet: Sheet, segment: Segment) -> dict[int, Verdict]:
        apply_rules(sheet, segment)
        return {}

    for segment in sheet.segments:
        _condense(sheet, segment, context, choose, explained=explained)
