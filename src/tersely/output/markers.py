"""Every word that tersely puts into a result. Only `found_in` ever reads them back."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from tersely.output.context import LABEL_CHARS, Entry, Role
from tersely.output.sheet import Verdict

GAP = "…"
LESSON = "add --grep RE or --lines A:B for part"
UNNAMED = "shown earlier"
ABOVE = "above"

_LABEL_CHARS = 40
_COMMAND_CHARS = 400
_FOLDERS = re.compile(r"(?<!\S)/?(?:[\w.@-]+/){2,}(?=[\w.@-]+/)")  # all but the last one of a long path
_QUOTED_LINES = 3
_QUOTE_CHARS = 100
_OURS = re.compile(
    r"""^[ \t]*(?:\d+[\t:])?\[(?:
          [^\n]*\bshow[ ]\d{6,}                                      # any marker with a recall
        | (?:\+\d+[ ]lines?|lines[ ]\d+-\d+)[ ]
          (?:omitted|as[ ](?:above|there|in[ ][^\n]+|shown[ ]earlier))(?:[:,][^\n]*)?
        | \d+[ ]lines?[ ](?:removed|no[ ]longer)[ ]here:[^\n]+
        )\][ \t\r]*$""",
    re.MULTILINE | re.VERBOSE,
)


def found_in(text: str) -> bool:
    """Whether a line of this text is a marker that stands for other lines, so that it must not go into a file."""
    return "[" in text and bool(_OURS.search(text))


def recall(program: str, id: str) -> str:
    """The command that brings an original back."""
    return f"{program} show {id}"


def bracket(text: str, recall: str = "", *, teach: bool = False, lost: bool = True) -> str:
    """A marker as it is printed. With `teach`, it also says how to recall only a part.

    Unless lines are `lost`, the agent has all of them, so the marker doesn't invite it to ask for more.
    """
    if not recall:
        return text if text == GAP else f"[{text}]"
    if not lost:
        return f"[{text}; {recall}]"
    return f"[{text}; full output ({LESSON}): {recall}]" if teach else f"[{text}; full output: {recall}]"


def aged(about: str, program: str, id: str) -> str:
    """The heading of a digest, which stands for an old result or an old edit."""
    return f"[aged: {about}; {recall(program, id)}]"


def _lines(count: int) -> str:
    """A number of lines, in words."""
    return "1 line" if count == 1 else f"{count} lines"


def omitted(counts: Mapping[Verdict, int], *, gaps: int) -> str:
    """The marker for what rules removed, the commonest first. `counts` has the number of lines for each verdict."""
    kinds = _kinds_of_line(counts) or [_lines(sum(counts.values()))]
    *others, last = kinds
    what = f"{', '.join(others)} and {last}" if others else last
    return f"{what} omitted" if gaps == 1 else f"{what} omitted here and at each {GAP}"


def _kinds_of_line(counts: Mapping[Verdict, int]) -> list[str]:
    """A phrase for each reason, such as "12 passed tests". Lines with no reason belong to a counted one."""
    by_reason: Counter[str] = Counter()
    for verdict, count in counts.items():
        if verdict.reason:
            by_reason[verdict.reason] += count
    counted = {verdict.reason for verdict in counts if verdict.counted}
    return [
        f"{count} {reason}" if reason in counted else f"{_lines(count)} of {reason}"
        for reason, count in by_reason.most_common()
    ]


def cut(start: int, end: int) -> str:
    """The marker for lines that went for the host's limit, numbered as `show --lines` takes them."""
    return f"lines {start + 1}-{end} omitted"


def shortened() -> str:
    """The note that a table has lost detail."""
    return "clocks and meters are given as ranges"


def name_of(source: Entry, command: str = "") -> str:
    """The words by which a pointer in `command`'s output names its source.

    They give a file or a command, and never a position, as parallel calls have no order.
    """
    file = source.path.replace("\\", "/").rpartition("/")[2]
    if source.role == Role.WRITTEN:
        return f"in what you wrote to {file}" if _is_plain(file) else "in your earlier edit"
    if _is_plain(file):
        return f"in the earlier read of {file}"
    is_same_command = bool(command) and source.label == command[:LABEL_CHARS]
    if source.role == Role.RESULT and is_same_command:
        return "in this command's earlier run"
    label = _short(source.text if source.role == Role.COMMAND else source.label)
    if not _is_plain(label):
        return UNNAMED
    return f"in your command `{label}`" if source.role == Role.COMMAND else f"in earlier `{label}`"


def _short(command: str) -> str:
    """A command cut down to a label: the last step of its first line, less long folders and then its middle."""
    first_line = command.strip().partition("\n")[0]
    label = first_line.rpartition("&& ")[2]
    if len(label) > _LABEL_CHARS:
        label = _FOLDERS.sub("…/", label[:_COMMAND_CHARS])
    if len(label) <= _LABEL_CHARS:
        return label
    head = _LABEL_CHARS // 3
    tail = _LABEL_CHARS - head
    return f"{label[:head]}…{label[-tail:]}"


def _is_plain(name: str) -> bool:
    """Whether a name can be printed in a marker."""
    return bool(name) and name.isprintable()


def pointer(count: int, where: str, number: int | None, source_number: int | None, quote: str = "") -> str:
    """The marker for lines that are the same as those `where`. An empty `where` goes on in the last one's source.

    `number` is that of the first of them. If the source has it under another, the marker says so.
    """
    what = f"+{_lines(count)}" if number is None else f"lines {number}-{number + count - 1}"
    marker = f"{what} as {where or 'there'}"
    if number is not None and source_number not in (None, number):
        marker += f", from line {source_number}"
    return f"{marker}: {quote}…" if quote else marker


def same_as(where: str) -> str:
    """The reason that `why` gives for a pointer."""
    return f"the same as {where}"


def removed(lines: Sequence[str], *, from_file: bool) -> str:
    """The marker for lines that an earlier copy had here. Unless they went `from_file`, they may be out of view."""
    quotes = [_quote(line.strip()) for line in lines if line.strip()]
    shown = ", ".join(quotes) if len(quotes) <= _QUOTED_LINES else f"from {quotes[0]} to {quotes[-1]}"
    fate = "removed" if from_file else "no longer"
    return f"{_lines(len(lines))} {fate} here: {shown}"


def _quote(text: str) -> str:
    """A line in backticks, cut if it is long."""
    return f"`{text}`" if len(text) <= _QUOTE_CHARS else f"`{text[:_QUOTE_CHARS]}…`"


def places(count: int, where: str) -> str:
    """The note below a message that lists the other places which have it."""
    return f"  [the same at {count} more: {where}]"


def same_cause(count: int, name: str) -> str:
    """The marker for lines of a failure that are the same as in the failure of that name."""
    return f"+{_lines(count)} as in {name} above"


def cycle(period: int, times: int) -> str:
    """The marker for more turns of the `period` lines above it, as in a recursion's traceback."""
    turn = "line" if period == 1 else _lines(period)
    return f"the {turn} above, {times} more times"


def root(folder: str) -> str:
    """The heading of search hits whose paths have lost their common folder."""
    return f"[paths are under {folder}]"


def listing(columns: Sequence[str], usual: Sequence[str]) -> str:
    """The heading of a rewritten `ls -l`."""
    return f"[{', '.join(columns)}; unless noted: {', '.join(usual)}]"
