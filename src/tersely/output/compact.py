"""JSON without its indentation. Every value keeps its bytes, and a whole document still parses."""

from __future__ import annotations

import re

from tersely.output.sheet import Protection, Segment, Sheet, Step, Verdict

_STRING = r'"(?:[^"\\]|\\.)*+"'
_LINE = re.compile(
    rf"""[ \t]*+ (?: (?P<key>{_STRING}) [ ]?:[ ]? )?
         (?P<value> {_STRING} | -?\d[\d.eE+-]*+ | true | false | null | [\[{{]?[ ]?[\]}}] | \[?[ ]?[\[{{] )
         (?P<comma>,?) [ ]*+""",
    re.VERBOSE,
)
_JOINED = Verdict(Step.JSON, "joined to the line before, without its indentation")
_LEAST_LINES = 8
_ROW_CHARS = 400  # hosts cut very long lines
_STARTS = ("{", "[", '{"', "[{", '["', "[[")


def is_document(sheet: Sheet, segment: Segment) -> bool:
    """Whether the output is JSON, which a marker in its middle would stop from parsing."""
    shown = [sheet.lines[i] for i in sheet.left(segment) if sheet.lines[i].strip()]
    if not shown:
        return False
    if shown[0].strip()[:2] in _STARTS:
        return True
    return segment.command.fetches and shown[-1].rstrip().endswith(("}", "]"))


def compact(sheet: Sheet, segment: Segment) -> None:
    """Join the lines of each indented JSON value in the segment, be it whole or cut off."""
    if '  "' not in sheet.original and '\t"' not in sheet.original and "[\n " not in sheet.original:
        return
    for stretch in sheet.stretches(segment):
        run: dict[int, str] = {}
        for i in stretch:
            found = None if i in sheet.wrapped or i in sheet.quoted else _LINE.fullmatch(sheet.lines[i])
            if found:
                run[i] = _packed(found)
            elif run:
                _join(sheet, run)
                run = {}
        _join(sheet, run)


def _packed(line: re.Match[str]) -> str:
    """One line without its spacing. Text with spaces in it may be a message, and stays as it was printed."""
    if not line["key"] or " " in line["value"]:
        return line[0].strip()
    return f"{line['key']}:{line['value']}{line['comma']}"


def _join(sheet: Sheet, run: dict[int, str]) -> None:
    has_structure = any(text.endswith(("{", "[")) for text in run.values())
    if len(run) < _LEAST_LINES or not has_structure:
        return
    row: list[int] = []
    length = 0
    for i, text in run.items():
        is_error = sheet.protected[i] == Protection.ERROR
        if row and (is_error or not _goes_on(run[row[-1]], text, length)):
            sheet.join(row, "".join(run[n] for n in row), _JOINED)
            row = []
            length = 0
        if not is_error:
            row.append(i)
            length += len(text)
    if row:
        sheet.join(row, "".join(run[n] for n in row), _JOINED)


def _goes_on(before: str, text: str, length: int) -> bool:
    """Whether a line joins the row before it. Two values with no comma between them must not run together."""
    if text.startswith(("}", "]")) or before.endswith(("{", "[")):
        return True
    if before.endswith(("},", "],")):
        return length < _ROW_CHARS // 4
    return before.endswith(",") and length < _ROW_CHARS
