"""From verdicts to the text that the agent reads."""

from __future__ import annotations

from tersely.output import markers
from tersely.output.sheet import Sheet, Step


def render(sheet: Sheet, recall: str, *, teach: bool = False) -> str:
    """Print the sheet. `recall` is the command that brings the original back; the first marker carries it."""
    rows = zip(sheet.lines, sheet.ends, sheet.gone, strict=True)
    parts = ["" if verdict else line + end for line, end, verdict in rows]
    for i, line in sheet.rewritten.items():
        if not sheet.gone[i]:
            parts[i] = line + sheet.ends[i]
    parts.append("")  # for what follows the last line
    notes = dict(sheet.markers)
    lost = sheet.shortened or any((gone := sheet.gone[i]) and gone.step in (Step.RULE, Step.LIMIT) for i in notes)
    if sheet.shortened and not notes:
        notes[len(sheet.lines)] = markers.shortened()
    for i, marker in sorted(notes.items()):
        if marker == markers.GAP:
            parts[i] = f"{marker}\n{parts[i]}"
        else:
            parts[i] = f"{markers.bracket(marker, recall, teach=teach, lost=lost)}\n{parts[i]}"
            recall = ""
    for i, notice in sheet.notices.items():
        parts[i] = f"{markers.bracket(notice)}\n{parts[i]}"
    ending = parts.pop()
    text = "".join(parts)
    return f"{text}\n{ending}" if ending and not text.endswith("\n") else text + ending
