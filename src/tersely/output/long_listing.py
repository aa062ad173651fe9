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
_LEAST_ROWS = 4


@dataclass(frozen=True)
class _Row:
    mode: str
    links: str
    owner: str
    size: str
    date: str
    name: str

    @property
    def is_folder(self) -> bool:
        """Whether the row's mode is a folder's."""
        return self.mode.startswith("d")


@dataclass(frozen=True)
class _Usual:
    owner: str
    date: str  # empty if the dates differ too much, and are a column
    day: str  # rows of this day give only their time
    file_mode: str
    folder_mode: str
    folder_size: str
    folder_links: str


def regroup(sheet: Sheet, left: list[int]) -> None:
    """Rewrite each run of `ls -l` rows as short rows, under a heading that states the usual values."""
    rows = {}
    for i in left:
        if row := _row(sheet.lines[i]):
            rows[i] = row
    for _, run in sheet.runs(left, dict.fromkeys(rows, "")):
        if len(run) >= _LEAST_ROWS:
            usual = _usual([rows[i] for i in run])
            sheet.rewritten.update({i: _short(rows[i], usual) for i in run})
            sheet.rewritten[run[0]] = f"{_heading(usual)}\n{sheet.rewritten[run[0]]}"


def _row(line: str) -> _Row | None:
    """The columns of a line, if it is a row of a long listing."""
    found = _ROW.fullmatch(line) or _EZA_ROW.fullmatch(line)
    if not found:
        return None
    owner = ":".join(found["owner"].split())
    date = " ".join(found["date"].split())
    return _Row(found["mode"], found["links"], owner, found["size"], date, found["name"])


def _commonest(values: Iterable[str]) -> str:
    """The value that occurs most often, or "" if there are none."""
    counts = Counter(values)
    return max(counts, key=lambda value: counts[value], default="")


def _usual(rows: list[_Row]) -> _Usual:
    """The commonest value of each column."""
    dates = [row.date for row in rows]
    date = _commonest(dates)
    is_date_usual = dates.count(date) > 1 and dates.count(date) >= len(rows) / 3
    day, _, time_or_year = date.rpartition(" ")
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
    """The line that names the columns and states the usual values."""
    values = [usual.owner, usual.date or usual.day, usual.file_mode]
    if usual.folder_mode:
        of_folders = ["folders/", usual.folder_mode, usual.folder_links, usual.folder_size]
        values.append(" ".join(filter(None, of_folders)))
    columns = ["size", "name"] if usual.date else ["size", "modified", "name"]
    return markers.listing(columns, list(filter(None, values)))


def _short(row: _Row, usual: _Usual) -> str:
    """A row as its size and name, then in brackets whatever is unusual."""
    columns = []
    if not row.is_folder or row.size != usual.folder_size:
        columns.append(row.size)
    if not usual.date:
        columns.append(_short_date(row, usual))
    columns.append(row.name.rstrip("/") + "/" if row.is_folder else row.name)
    if notes := _unusual(row, usual):
        columns.append(f"({', '.join(notes)})")
    return " ".join(columns)


def _unusual(row: _Row, usual: _Usual) -> list[str]:
    """The values of a row that differ from those in the heading."""
    usual_mode = usual.folder_mode if row.is_folder else usual.file_mode
    usual_links = usual.folder_links if row.is_folder else "1"
    notes = []
    if row.mode != usual_mode:
        notes.append(row.mode)
    if row.links and row.links != usual_links:
        notes.append(f"links {row.links}")
    if row.owner != usual.owner:
        notes.append(row.owner)
    if usual.date and row.date != usual.date:
        notes.append(_short_date(row, usual))
    return notes


def _short_date(row: _Row, usual: _Usual) -> str:
    """A row's date, or only its time if it is of the usual day."""
    has_time = ":" in row.date
    return row.date.removeprefix(f"{usual.day} ") if usual.day and has_time else row.date
