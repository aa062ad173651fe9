"""`ls -l` with the usual values stated once. A row is `size name`, then in brackets whatever is unusual."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tersely.output import markers
from tersely.output.sheet import Sheet

_ROW = re.compile(
    r"""(?P<mode>[-dlcbps][-rwxsStT]{9}[.+@]?) [ ]+ (?P<links>\d+) [ ]+ (?P<owner>\S+[ ]+\S+)
        [ ]+ (?P<size>\d[\d.,]*[BKMGT]?)
        [ ]+ (?P<date>(?:\w{3}[ ][ \d]\d | [ \d]?\d[ ]\w{3} | \d{4}-\d\d-\d\d) [ ]+ [\d:]{4,5})
        [ ] (?P<name>.+)""",
    re.VERBOSE,
)
_EZA_ROW = re.compile(  # as the `ls` of many developers prints it
    r"""(?P<mode>[.dl][-rwxsStT]{9}@?) (?P<links>) [ ]+ (?P<size>-|\d[\d.,]*[kMGT]?i?) [ ]+ (?P<owner>\S+)
        [ ]+ (?P<date>\d\d?[ ]\w{3} [ ]+ [\d:]{4,5})
        [ ]+ (?P<name>.+)""",
    re.VERBOSE,
)
_MIN_ROWS = 4


@dataclass(frozen=True)
class _Row:
    """The columns of one line of `ls -l`."""

    mode: str
    links: str
    owner: str
    size: str
    date: str
    name: str

    @property
    def is_folder(self) -> bool:
        """Return whether the row describes a folder."""
        return self.mode.startswith("d")


@dataclass(frozen=True)
class _Usual:
    """The commonest value of each column of a listing, which its heading states."""

    owner: str
    date: str  # empty if no date is common
    day: str  # rows of this day give only their time; empty if the commonest date has a year instead of a time
    file_mode: str
    folder_mode: str  # this and the next two are empty if no folder is listed
    folder_size: str
    folder_links: str

    @property
    def has_date_column(self) -> bool:
        """Return whether the dates differ so much that each row gives its own."""
        return not self.date


def shorten_rows(sheet: Sheet, candidates: list[int]) -> None:
    """Shorten each run of `ls -l` rows among the `candidates`, and add a heading that states their usual values."""
    rows = {}
    for i in candidates:
        if row := _parse_row(sheet.lines[i]):
            rows[i] = row
    all_in_one_group = dict.fromkeys(rows, "")
    for _, adjacent_lines in sheet.runs(candidates, all_in_one_group):
        if len(adjacent_lines) < _MIN_ROWS:
            continue
        usual = _usual_values([rows[i] for i in adjacent_lines])
        for i in adjacent_lines:
            sheet.rewritten[i] = _short_row(rows[i], usual)
        first_line = adjacent_lines[0]
        sheet.rewritten[first_line] = f"{_heading(usual)}\n{sheet.rewritten[first_line]}"


def _parse_row(line: str) -> _Row | None:
    """Split a line of `ls -l` or `eza -l` into its columns. Return None for any other line."""
    found = _ROW.fullmatch(line) or _EZA_ROW.fullmatch(line)
    if not found:
        return None
    owner = ":".join(found["owner"].split())
    date = " ".join(found["date"].split())
    return _Row(found["mode"], found["links"], owner, found["size"], date, found["name"])


def _commonest(values: Iterable[str]) -> str:
    """Return the value that occurs most often, or "" if there are none."""
    counts = Counter(values)
    return max(counts, key=lambda value: counts[value], default="")


def _usual_values(rows: list[_Row]) -> _Usual:
    """Return the commonest value of each column. A date counts only if a third of the rows share it."""
    dates = [row.date for row in rows]
    date = _commonest(dates)
    is_date_usual = dates.count(date) > 1 and dates.count(date) >= len(rows) / 3
    day, _, time_or_year = date.rpartition(" ")  # "Jan 4 19:37", or for an old file "Jan 4 2020"
    folders = [row for row in rows if row.is_folder]
    return _Usual(
        owner=_commonest(row.owner for row in rows),
        date=date if is_date_usual else "",
        day=day if ":" in time_or_year else "",
        file_mode=_commonest(row.mode for row in rows if not row.is_folder),
        folder_mode=_commonest(row.mode for row in folders),
        folder_size=_commonest(row.size for row in folders),
        folder_links=_commonest(row.links for row in folders),
    )


def _heading(usual: _Usual) -> str:
    """Return the line above the rows, like `[size, name; unless noted: me:staff, Jan 4 19:37, -rw-r--r--]`."""
    if usual.has_date_column:
        columns = ["size", "modified", "name"]
        values = [usual.owner, usual.day, usual.file_mode]
    else:
        columns = ["size", "name"]
        values = [usual.owner, usual.date, usual.file_mode]
    if usual.folder_mode:
        folder_values = ["folders/", usual.folder_mode, usual.folder_links, usual.folder_size]
        values.append(" ".join(value for value in folder_values if value))
    return markers.listing(columns, [value for value in values if value])


def _short_row(row: _Row, usual: _Usual) -> str:
    """Return a row as its size and name, with any unusual values in brackets: `120 run.sh (-rwxr-xr-x)`."""
    columns = []
    if not row.is_folder or row.size != usual.folder_size:
        columns.append(row.size)
    if usual.has_date_column:
        columns.append(_short_date(row, usual))
    columns.append(row.name.rstrip("/") + "/" if row.is_folder else row.name)
    if notes := _unusual_values(row, usual):
        columns.append(f"({', '.join(notes)})")
    return " ".join(columns)


def _unusual_values(row: _Row, usual: _Usual) -> list[str]:
    """Return the values of a row that differ from those in the heading."""
    usual_mode = usual.folder_mode if row.is_folder else usual.file_mode
    usual_links = usual.folder_links if row.is_folder else "1"
    notes = []
    if row.mode != usual_mode:
        notes.append(row.mode)
    if row.links and row.links != usual_links:
        notes.append(f"links {row.links}")
    if row.owner != usual.owner:
        notes.append(row.owner)
    if not usual.has_date_column and row.date != usual.date:
        notes.append(_short_date(row, usual))
    return notes


def _short_date(row: _Row, usual: _Usual) -> str:
    """Return a row's date, or only its time if it is of the usual day."""
    has_time = ":" in row.date
    return row.date.removeprefix(f"{usual.day} ") if usual.day and has_time else row.date
