"""From verdicts to the text that the agent reads."""

from __future__ import annotations

from tersely.output.sheet import Sheet

GAP = "…"


def render(sheet: Sheet, recall: str) -> str:
    """`recall` is the command that brings the original back. The first marker carries it."""
    lines, ends, gone, markers, rewritten = sheet.lines, sheet.ends, sheet.gone, sheet.markers, sheet.rewritten
    parts = []
    for i in sorted({*markers, *[i for i, verdict in enumerate(gone) if verdict is None]}):
        if i in markers:
            if markers[i] == GAP:
                parts.append(GAP + "\n")
            else:
                parts.append(f"[{markers[i]}; full output: {recall}]\n" if recall else f"[{markers[i]}]\n")
                recall = ""
        if gone[i] is None:
            parts.append(rewritten.get(i, lines[i]) + ends[i])
    return "".join(parts)
