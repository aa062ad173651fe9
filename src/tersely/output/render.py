"""From verdicts to the text that the agent reads."""

from __future__ import annotations

from tersely.output.sheet import Sheet

GAP = "…"


def render(sheet: Sheet, recall: str) -> str:
    """`recall` is the command that brings the original back. The first marker carries it."""
    parts = [
        "" if verdict else line + end for line, end, verdict in zip(sheet.lines, sheet.ends, sheet.gone, strict=True)
    ]
    for i, line in sheet.rewritten.items():
        if not sheet.gone[i]:
            parts[i] = line + sheet.ends[i]
    for i, marker in sorted(sheet.markers.items()):
        if marker != GAP:
            marker, recall = f"[{marker}; full output: {recall}]" if recall else f"[{marker}]", ""
        parts[i] = f"{marker}\n{parts[i]}"
    return "".join(parts)
