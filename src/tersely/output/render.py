"""From verdicts to the text that the agent reads."""

from __future__ import annotations

from tersely.output import markers
from tersely.output.sheet import Sheet, Step


def render(sheet: Sheet, recall_command: str, *, teach: bool = False) -> str:
    """Return the text that the agent reads: the remaining lines, with markers and notices between them.

    `recall_command` is the command that prints the original. With `teach`, the first marker also explains that command.
    """
    parts = _printed_lines(sheet)
    parts.append("")  # for what follows the last line
    for i, marker in _printed_markers(sheet, recall_command, teach=teach).items():
        parts[i] = f"{marker}\n{parts[i]}"
    for i, notice in sheet.notices.items():
        parts[i] = f"{markers.bracket(notice)}\n{parts[i]}"
    ending = parts.pop()
    text = "".join(parts)
    if ending and not text.endswith("\n"):
        text += "\n"
    return text + ending


def _printed_lines(sheet: Sheet) -> list[str]:
    """Return each line as it will be printed, with its line ending. A removed line is an empty string."""
    rows = zip(sheet.lines, sheet.ends, sheet.removed, strict=True)
    lines = ["" if verdict else line + end for line, end, verdict in rows]
    for i, rewritten in sheet.rewritten.items():
        if not sheet.removed[i]:
            lines[i] = rewritten + sheet.ends[i]
    return lines


def _printed_markers(sheet: Sheet, recall_command: str, *, teach: bool) -> dict[int, str]:
    """Return the text of each marker, keyed by the index of the line that it precedes.

    Only the first marker names `recall_command`, the command that prints the original. `teach` makes it explain that
    command.
    """
    texts = sheet.markers
    if sheet.shortened and not texts:  # a table has lost detail, so some marker must offer the original
        texts = {len(sheet.lines): markers.shortened()}
    lost = _has_lost_text(sheet)
    printed = {}
    for i, text in sorted(texts.items()):
        if text == markers.GAP:  # a bare sign of a gap gets no brackets
            printed[i] = text
        else:
            printed[i] = markers.bracket(text, recall_command, teach=teach, lost=lost)
            recall_command = ""
    return printed


def _has_lost_text(sheet: Sheet) -> bool:
    """Return whether any text was removed that the agent can't read elsewhere in its context."""
    verdicts_at_markers = filter(None, [sheet.removed[i] for i in sheet.markers if i < len(sheet.removed)])
    return sheet.shortened or any(verdict.step in (Step.RULE, Step.LIMIT) for verdict in verdicts_at_markers)
