"""How the `skill` commands print diffs, notes and summaries."""

from __future__ import annotations

import difflib
import json
import re
import sys

from rich.console import Console
from rich.text import Text

from tersely.report.words import visible
from tersely.skills import Report


def summary(path: str, report: Report) -> str:
    if not report.changes:
        return f"{path}: {report.before:,} tokens; nothing can be removed safely"
    done = ", ".join(f"{name} {total['count']}" for name, total in report.operations.items() if total["count"])
    refused = f"; {len(report.refused)} refused" if report.refused else ""
    return f"{path}: {report.before:,} -> {report.after:,} tokens, {report.saved:.1f}% saved ({done}{refused})"


def describe_notes(report: Report, limit: int | None = None) -> list[str]:
    """Every conflict, and up to `limit` likely duplicates."""
    conflicts = [note for note in report.notes if note.kind == "conflict"]
    duplicates = [note for note in report.notes if note.kind == "duplicate"]
    lines = []
    for note in conflicts + duplicates[:limit]:
        what = f"conflict, both kept ({excerpt(note.detail)})" if note.kind == "conflict" else "likely duplicate"
        lines += [f"{what}: lines {note.lines[0]} and {note.lines[1]} of the result"]
        lines += [f"    {excerpt(text)}" for text in note.texts]
    if limit is not None and len(duplicates) > limit:
        lines.append(f"{len(duplicates) - limit} more likely duplicates; `tersely skill inspect` lists all")
    return lines


def print_diff(path: str, old: str, new: str) -> None:
    """A unified diff. On a terminal it has colours, and the words that go or come stand out."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = list(difflib.unified_diff(before, after, path, path, n=1))
    if not sys.stdout.isatty():
        sys.stdout.writelines(line if line[-1] == "\n" else line + "\n\\ No newline at end of file\n" for line in lines)
        return
    console = Console(soft_wrap=True)
    for hunk in re.split(r"(?m)^(?=@@)", "".join(line.rstrip("\r\n") + "\n" for line in lines)):
        rows = [visible(row) for row in hunk.split("\n")[:-1]]
        other = {a: {word for row in rows if row[:1] == b for word in row[1:].split()} for a, b in ("-+", "+-")}
        for row in rows:
            shown = Text(row, {"-": "red", "+": "green", "@": "cyan"}.get(row[:1], ""))
            for word in re.finditer(r"\S+", row[1:]) if row[:1] in other and hunk[0] == "@" else ():
                if word[0] not in other[row[0]]:
                    shown.stylize("reverse", word.start() + 1, word.end() + 1)
            console.print(shown)


def excerpt(text: str, width: int = 110) -> str:
    line = visible(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def print_json(data: object) -> None:
    print(json.dumps(data, ensure_ascii=False, indent=2))
