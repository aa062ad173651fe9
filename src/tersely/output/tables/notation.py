"""How a table is written.

    [4 lines of the form: {09:00:00…09:00:04} GET /api/{} 200 {}ms]
    » cart 12; orders 9
    09:00:02 GET /api/ledger 500 14ms
    » search 11; tenants 13

Each row fills the `{}` in order, and a line with no `»` stands as it was printed. Where forms take turns, each has a
letter that starts its rows. A value never holds a space or a semicolon, since those end a field.
"""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_uppercase

SLOT = "{}"
RANGE = "…"
BAR = "{bar…}"
ROWS = "» "
LETTERS = ascii_uppercase

_ROW_BREAK = "; "
_WIDTH = 110


def format_range(first: str, last: str, step: str = "") -> str:
    """Write a timestamp or a counter as a range, such as `{1…9}` or `{0…40 by 5}`."""
    by = f" by {step}" if step else ""
    return f"{{{first}{RANGE}{last}{by}}}"


def format_repeated_line(count: int, line: str) -> str:
    """Write the table of a line that never varies, such as `[9 times: waiting]`."""
    return f"[{count} times: {line}]"


def format_heading(count: int, templates: Sequence[str], *, lettered: bool) -> list[str]:
    """Write the heading of a table of `count` lines. If `lettered`, each template gets a line and a letter."""
    if not lettered:
        return [f"[{count} lines of the form: {templates[0]}]"]
    forms = [f"[{letter}: {template}]" for letter, template in zip(LETTERS, templates, strict=False)]
    return [f"[{count} lines of these forms:]", *forms]


def pack_rows(rows: Sequence[str]) -> list[str]:
    """Join rows into lines of about `_WIDTH` characters, in order."""
    lines: list[str] = []
    for row in rows:
        if lines and len(lines[-1]) + len(row) < _WIDTH:
            lines[-1] += _ROW_BREAK + row
        else:
            lines.append(ROWS + row)
    return lines
