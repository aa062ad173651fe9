"""JSON without its indentation. Every value keeps its bytes, and a whole document still parses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tersely.output.sheet import Protection, Segment, Sheet, Step, Verdict

_STRING = r'"(?:[^"\\]|\\.)*+"'
# One line of indented JSON: perhaps a key, then a plain value or a bracket, and perhaps a comma.
_LINE = re.compile(
    rf"""[ \t]*+ (?: (?P<key>{_STRING}) [ ]?:[ ]? )?
         (?P<value> {_STRING} | -?\d[\d.eE+-]*+ | true | false | null | [\[{{]?[ ]?[\]}}] | \[?[ ]?[\[{{] )
         (?P<comma>,?) [ ]*+""",
    re.VERBOSE,
)
_JOINED = Verdict(Step.JSON, "joined to the line before, without its indentation")
_LEAST_LINES = 8
_ROW_CHARS = 400  # hosts cut very long lines
_RECORD_ROW_CHARS = 100  # a longer row ends where an object or a list does
_DOCUMENT_STARTS = ("{", "[", '{"', "[{", '["', "[[")
_SIGNS_OF_INDENTED_JSON = ('  "', '\t"', "[\n ")


def is_json_document(sheet: Sheet, segment: Segment) -> bool:
    """Return whether the whole segment is JSON. A marker in the middle of it would stop it from parsing."""
    indexes = range(segment.start, segment.end)
    if _first_nonblank_line(sheet, indexes)[:2] in _DOCUMENT_STARTS:
        return True
    # In the output of curl, a progress meter may come before the body, so look at the end.
    return segment.command.is_curl_body and _first_nonblank_line(sheet, reversed(indexes)).endswith(("}", "]"))


def _first_nonblank_line(sheet: Sheet, indexes: Iterable[int]) -> str:
    """Return the first of these lines that is neither removed nor blank, stripped. Return "" if there is none."""
    for i in indexes:
        if sheet.removed[i] is None and (text := sheet.lines[i].strip()):
            return text
    return ""


def compact_json(sheet: Sheet, segment: Segment) -> None:
    """Join the lines of indented JSON into a few long rows without the indentation. The JSON may be cut off."""
    if not any(sign in sheet.original for sign in _SIGNS_OF_INDENTED_JSON):
        return
    for stretch in sheet.stretches(segment):
        for run in _json_runs(sheet, stretch):
            has_structure = any(text.endswith(("{", "[")) for text in run.values())
            if len(run) >= _LEAST_LINES and has_structure:
                for row in _split_into_rows(sheet, run):
                    sheet.merge_lines(row, "".join(run[i] for i in row), _JOINED)


def _json_runs(sheet: Sheet, stretch: list[int]) -> Iterator[dict[int, str]]:
    """Yield each run of consecutive lines that look like JSON, as a dict from line number to text without spacing."""
    run: dict[int, str] = {}
    for i in stretch:
        stays_whole = i in sheet.wrapped or i in sheet.quoted
        found = None if stays_whole else _LINE.fullmatch(sheet.lines[i])
        if found:
            run[i] = _without_spacing(found)
        elif run:
            yield run
            run = {}
    yield run


def _without_spacing(line: re.Match[str]) -> str:
    """Return a line of JSON without its spacing: ` "id": 7,` gives `"id":7,`.

    A value with a space in it may be a message to search for, so its line only loses its margins.
    """
    if not line["key"] or " " in line["value"]:
        return line[0].strip()
    return f"{line['key']}:{line['value']}{line['comma']}"


def _split_into_rows(sheet: Sheet, run: dict[int, str]) -> Iterator[list[int]]:
    """Split a run of JSON lines into rows, and yield the line indexes of each. A row will be joined into one line.

    `run` maps each line's index to its text. A line that reports an error is in no row, so it stays as it is.
    """
    row: list[int] = []
    length = 0
    for i, text in run.items():
        is_error = sheet.protected[i] == Protection.ERROR
        if row and (is_error or not _continues_row(run[row[-1]], text, length)):
            yield row
            row = []
            length = 0
        if not is_error:
            row.append(i)
            length += len(text)
    if row:
        yield row


def _continues_row(previous: str, text: str, length: int) -> bool:
    """Return whether `text` joins the row that ends in `previous` and has `length` characters so far.

    Two values with no comma between them must not run together.
    """
    if text.startswith(("}", "]")) or previous.endswith(("{", "[")):
        return True
    if previous.endswith(("},", "],")):
        return length < _RECORD_ROW_CHARS
    return previous.endswith(",") and length < _ROW_CHARS
