"""The wording of every marker, the bracketed note that tersely puts into a result. Only `has_marker` detects one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from tersely.output.context import LABEL_CHARS, Entry, Role
from tersely.output.sheet import Verdict

GAP = "…"
PARTIAL_RECALL_HINT = "add --grep RE or --lines A:B for part"
UNNAMED = "shown earlier"
ABOVE = "above"

_LABEL_CHARS = 40
_COMMAND_CHARS = 400
_FOLDERS = re.compile(r"(?<!\S)/?(?:[\w.@-]+/){2,}(?=[\w.@-]+/)")  # all but the last one of a long path
_QUOTED_LINES = 3
_QUOTE_CHARS = 100
_MARKER_LINE = re.compile(
    r"""^[ \t]*(?:\d+[\t:])?\[(?:
          [^\n]*\bshow[ ]\d{6,}                                      # any marker with a recall
        | (?:\+\d+[ ]lines?|lines[ ]\d+-\d+)[ ]
          (?:omitted|as[ ](?:above|there|in[ ][^\n]+|shown[ ]earlier))(?:[:,][^\n]*)?
        | \d+[ ]lines?[ ](?:removed|no[ ]longer)[ ]here:[^\n]+
        )\][ \t\r]*$""",
    re.MULTILINE | re.VERBOSE,
)


def has_marker(text: str) -> bool:
    """Return whether the text has a marker that replaces other lines. Such a text must not be written to a file."""
    return "[" in text and bool(_MARKER_LINE.search(text))


def recall(program: str, id: str) -> str:
    """Return the command that prints a stored original, such as `tersely show 123456`."""
    return f"{program} show {id}"


def bracket(text: str, recall: str = "", *, teach: bool = False, lost: bool = True) -> str:
    """Return a finished marker, such as `[3 lines omitted; full output: tersely show 123456]`.

    `recall` is the command that prints the original, or "" to leave it out. `teach` adds how to print only a part.
    `lost=False` means that the agent still has every line, so the marker doesn't invite it to ask for more.
    """
    if not recall:
        return text if text == GAP else f"[{text}]"
    if not lost:
        return f"[{text}; {recall}]"
    if teach:
        return f"[{text}; full output ({PARTIAL_RECALL_HINT}): {recall}]"
    return f"[{text}; full output: {recall}]"


def aged(about: str, program: str, id: str) -> str:
    """Return the heading of the summary that replaces an old result: `[aged: Read a.py; tersely show 123456]`."""
    return f"[aged: {about}; {recall(program, id)}]"


def _count_lines(count: int) -> str:
    """Return "1 line", "2 lines" and so on."""
    return "1 line" if count == 1 else f"{count} lines"


def omitted(counts: Mapping[Verdict, int], *, gaps: int) -> str:
    """Describe what rules removed, such as "12 passed tests and 3 lines of progress omitted".

    `counts` has the number of lines for each verdict, and `gaps` is the number of places where they were removed.
    """
    phrases = _phrases_by_reason(counts)
    if not phrases:  # no verdict gives a reason
        phrases = [_count_lines(sum(counts.values()))]
    *others, last = phrases
    what = f"{', '.join(others)} and {last}" if others else last
    return f"{what} omitted" if gaps == 1 else f"{what} omitted here and at each {GAP}"


def _phrases_by_reason(counts: Mapping[Verdict, int]) -> list[str]:
    """Return a phrase for each reason why lines were removed, the commonest first."""
    lines_by_reason: Counter[str] = Counter()
    for verdict, count in counts.items():
        if verdict.reason:  # a line with no reason is a detail of an item that another verdict counts
            lines_by_reason[verdict.reason] += count
    countable_reasons = {verdict.reason for verdict in counts if verdict.counted}
    phrases = []
    for reason, count in lines_by_reason.most_common():
        if reason in countable_reasons:
            phrases.append(f"{count} {reason}")  # "12 passed tests"
        else:
            phrases.append(f"{_count_lines(count)} of {reason}")  # "3 lines of progress"
    return phrases


def cut(start: int, end: int) -> str:
    """Describe `lines[start:end]`, cut for the host's limit. They are numbered from 1, as `show --lines` takes them."""
    return f"lines {start + 1}-{end} omitted"


def shortened() -> str:
    """Return the note that a table has lost detail."""
    return "clocks and meters are given as ranges"


def name_of(source: Entry, command: str = "") -> str:
    """Say where the agent has seen `source`, such as "in the earlier read of a.py".

    `command` is the one whose output repeats it. We name a file or a command, and never a position such as "the last
    output", because parallel calls have no order.
    """
    file_name = source.path.replace("\\", "/").rpartition("/")[2]
    if source.role == Role.WRITTEN:
        return f"in what you wrote to {file_name}" if _is_printable(file_name) else "in your earlier edit"
    if _is_printable(file_name):
        return f"in the earlier read of {file_name}"
    if source.role == Role.COMMAND:  # the text was part of a command line, as a heredoc is
        label = _command_label(source.text)
        return f"in your command `{label}`" if _is_printable(label) else UNNAMED

    is_same_command = bool(command) and source.label == command[:LABEL_CHARS]
    if source.role == Role.RESULT and is_same_command:
        return "in this command's earlier run"
    label = _command_label(source.label)
    return f"in earlier `{label}`" if _is_printable(label) else UNNAMED


def _command_label(command: str) -> str:
    """Shorten a command line to a label: `cd app && pytest tests` gives `pytest tests`."""
    first_line, _, _ = command.strip().partition("\n")
    _, _, label = first_line.rpartition("&& ")
    if len(label) > _LABEL_CHARS:  # first drop the outer folders of long paths
        label = _FOLDERS.sub("…/", label[:_COMMAND_CHARS])
    if len(label) > _LABEL_CHARS:  # then drop the middle
        head_chars = _LABEL_CHARS // 3
        tail_chars = _LABEL_CHARS - head_chars
        label = f"{label[:head_chars]}…{label[-tail_chars:]}"
    return label


def _is_printable(name: str) -> bool:
    """Return whether a name can go into a marker: it is not empty, and has no control characters."""
    return bool(name) and name.isprintable()


def pointer(count: int, where: str, number: int | None, source_number: int | None, quote: str = "") -> str:
    """Describe `count` lines that the agent has seen before, such as "lines 5-9 as in the earlier read of a.py".

    `where` names the earlier text, or is "" for the same one as in the previous pointer. `number` and `source_number`
    are the first line's number here and in the earlier text, or None where lines have no numbers. `quote` is text by
    which the agent can find the place.
    """
    lines = f"+{_count_lines(count)}" if number is None else f"lines {number}-{number + count - 1}"
    marker = f"{lines} as {where or 'there'}"
    has_moved = number is not None and source_number is not None and number != source_number
    if has_moved:
        marker += f", from line {source_number}"
    if quote:
        marker += f": {quote}…"
    return marker


def same_as(where: str) -> str:
    """Return the reason that `tersely why` gives for a line that repeats the text named by `where`."""
    return f"the same as {where}"


def removed(lines: Sequence[str], *, from_file: bool) -> str:
    """Describe lines that an earlier copy of the text had at this place, such as "1 line removed here: `x = 1`".

    `from_file` says that they were deleted from the file. Otherwise they may only be out of view.
    """
    quotes = [_quote(line.strip()) for line in lines if line.strip()]
    shown = ", ".join(quotes) if len(quotes) <= _QUOTED_LINES else f"from {quotes[0]} to {quotes[-1]}"
    wording = "removed" if from_file else "no longer"
    return f"{_count_lines(len(lines))} {wording} here: {shown}"


def _quote(text: str) -> str:
    """Return the text in backticks, cut if it is long."""
    return f"`{text}`" if len(text) <= _QUOTE_CHARS else f"`{text[:_QUOTE_CHARS]}…`"


def places(count: int, where: str) -> str:
    """Return the note that goes below a message which occurs `count` more times, at the places listed in `where`."""
    return f"  [the same at {count} more: {where}]"


def same_cause(count: int, name: str) -> str:
    """Describe `count` lines of a failure that are the same as in the earlier failure called `name`."""
    return f"+{_count_lines(count)} as in {name} above"


def cycle(period: int, times: int) -> str:
    """Say that the `period` lines above repeat `times` more times, as they do in a recursion's traceback."""
    turn = "line" if period == 1 else _count_lines(period)
    return f"the {turn} above, {times} more times"


def root(folder: str) -> str:
    """Return the heading for search hits whose paths are printed without their common `folder`."""
    return f"[paths are under {folder}]"


def listing(columns: Sequence[str], usual: Sequence[str]) -> str:
    """Return the heading of a shortened `ls -l`: its columns, and the values that hold unless a row notes others."""
    return f"[{', '.join(columns)}; unless noted: {', '.join(usual)}]"
