"""How the `skill` commands print reviews, diffs, notes and summaries."""

from __future__ import annotations

import difflib
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tersely.report.words import counted, visible
from tersely.skills.page import MEANINGS
from tersely.skills.report import Change, Note, NoteKind, Quote, Report, Status, conflicts_among

_SHOWN_LINES = 12  # of one quoted code block
_SIDE_BY_SIDE = 100  # columns that the two-column review needs
_DIFF_STYLES = {"-": "red", "+": "green", "@": "cyan"}
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # with its ending; `splitlines` would also cut at characters that `patch` won't


def summary_line(path: str, report: Report) -> str:
    """Return one line on what compressing a file saved, or on why it saved nothing."""
    if report.after >= report.before:
        outcome = "no shorter version passed the audit" if report.calls else "no repeat that can safely go"
        return f"{path}: {report.before:,} tokens; {outcome}"
    counts = Counter(change.status for change in report.changes)
    done = ", ".join(f"{status} {number}" for status, number in counts.items())
    return f"{path}: {report.before:,} -> {report.after:,} tokens, {report.saved:.1f}% saved ({done})"


def describe_notes(notes: Sequence[Note], limit: int | None = None, *, with_quotes: bool = True) -> list[str]:
    """Return printable lines for every conflict, and for up to `limit` likely duplicates (all, if it is None)."""
    duplicates = [note for note in notes if note.kind is NoteKind.DUPLICATE]
    lines = []
    for note in conflicts_among(notes) + duplicates[:limit]:
        what = "conflict, both kept" if note.kind is NoteKind.CONFLICT else "likely duplicate, both kept"
        lines.append(f"{what} ({excerpt(note.detail)}): {_location(note.first)} and {_location(note.second)}")
        if with_quotes:
            lines += [f"    {excerpt(quote.text)}" for quote in (note.first, note.second)]
    if limit is not None and len(duplicates) > limit:
        unlisted = counted(len(duplicates) - limit, "more likely duplicate" if limit else "likely duplicate")
        lines.append(f"{unlisted}; --json lists all")
    return lines


def print_review(path: str, report: Report) -> None:
    """Print each requirement beside its new wording, doubtful ones first. What is kept word for word is left out."""
    console = Console(highlight=False)
    for status in Status:
        changes = [change for change in report.changes if change.status is status]
        if not changes:
            continue
        style = "bold yellow" if status is Status.DOUBTFUL else "bold"
        title = Text(f"{visible(path)}: {status} ({len(changes)}). ", style)
        console.print(title + Text(MEANINGS[status], "not bold dim"), soft_wrap=True)
        if console.is_terminal and console.width >= _SIDE_BY_SIDE:
            blank_line_below = (0, 0, 1, 0)
            console.print(Padding(_side_by_side_table(changes), blank_line_below))
        else:
            for change in changes:
                console.print(_stacked_layout(change), soft_wrap=True)


def print_diff(path: str, old: str, new: str) -> None:
    """Print a unified diff, in colour on a terminal."""
    console = Console(soft_wrap=True)
    for line in difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), path, path, n=1):
        if console.is_terminal:
            console.print(Text(visible(line.rstrip("\r\n")), _DIFF_STYLES.get(line[0], "")))
        else:
            print(line, end="" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def excerpt(text: str, width: int = 110) -> str:
    """Return the text as one printable line of at most `width` characters."""
    line = visible(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def print_json(data: object) -> None:
    print(json.dumps(data, ensure_ascii=False, indent=2))


def display_path(path: Path) -> str:
    """Return the path from the current folder, if it lies under it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _location(quote: Quote) -> str:
    """Return a quotation's line, and its file if it has one."""
    return f"{visible(display_path(Path(quote.path)))}:{quote.line}" if quote.path else f"line {quote.line}"


def _side_by_side_table(changes: list[Change]) -> Table:
    """Return a table with a row for each change: the old lines on the left, the new wording on the right."""
    table = Table(show_header=False, show_lines=True, show_edge=False, expand=True, border_style="dim")
    table.add_column(ratio=1)
    table.add_column(ratio=1, overflow="fold")
    for change in changes:
        quotes = Table.grid(Column(justify="right", width=4, style="dim"), Column(overflow="fold"), padding=(0, 2))
        for quote in change.before:
            quotes.add_row(str(quote.line), Text(_truncate_lines(quote.text)))
        table.add_row(quotes, _new_wording(change))
    return table


def _stacked_layout(change: Change) -> Text:
    """Return one change for a narrow screen: the old lines, and below them an arrow and the new wording."""
    arrow = "   ->  "
    line_break = "\n" + " " * len(arrow)
    lines = []
    for quote in change.before:
        source = _truncate_lines(quote.text).replace("\n", line_break)
        lines.append(Text.assemble((f"{quote.line:>5}  ", "dim"), source))
    wording_lines = _new_wording(change).split("\n")
    wording = Text(line_break).join(wording_lines)
    lines.append(Text.assemble((arrow, "dim"), wording))
    lines.append(Text())  # a blank line between changes
    return Text("\n").join(lines)


def _new_wording(change: Change) -> Text:
    """Return a change's new wording, followed by its location and its note if it has them."""
    text = Text()
    if change.after:
        text.append(_truncate_lines(change.after), "green")
    else:
        text.append("(nothing)", "dim")
    if change.place:
        text.append(f"\nin {excerpt(change.place, 80)}", "dim")
    if change.note:
        text.append(f"\n{excerpt(change.note, 400)}", "yellow")
    return text


def _truncate_lines(text: str) -> str:
    """Return the text made printable. A long one is cut, and ends in "... and 5 more lines"."""
    lines = [visible(line) for line in text.split("\n")]
    if len(lines) > _SHOWN_LINES + 1:
        lines = [*lines[:_SHOWN_LINES], f"... and {len(lines) - _SHOWN_LINES} more lines"]
    return "\n".join(lines)
