"""Find the files under some paths, recognise each from its content, and read one run at a time."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path

from tersely.runs.builder import Transcript
from tersely.runs.formats import FORMATS, Format, Row
from tersely.runs.homes import credit_to_host
from tersely.runs.records import Run
from tersely.store import opencode
from tersely.support.errors import RunFormatError

MAX_ROW_CHARS = 256_000_000  # of a line, or of a file that is one JSON document
_ROWS_TO_RECOGNISE = 200
_MOST_NOTES = 10
# One of OpenHands' events, such as 12.json or event-00012-a1b2.json. The group is its number.
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
_KNOWN = ", ".join(dict.fromkeys(format.name for format in FORMATS))
_NOT_SEARCHED = {".git", "node_modules", "tool-results"}
# The first line of a JSON document that has more lines.
_OPENS_DOCUMENT = re.compile(
    r"""\s*+(?:
        \[ \s*+ (?:\{|\Z)       # a list, alone or with its first object
      | \{ \s*+ \Z              # an object's brace alone
      | \{ .* [,\[{] \s*+ \Z    # an object that breaks off after a comma or a bracket
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Row:
    """One JSON value of a record, and where it stands."""

    place: str
    value: object  # the JSON value, or a ValueError that says why there is none


@dataclass
class Skipped:
    """What could not be read. `notes` says where and why, for the first few."""

    rows: int = 0
    files: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, note: str, *, rows: int = 0, files: int = 0) -> None:
        """Count skipped rows or files, and keep the note unless there are enough."""
        self.rows += rows
        self.files += files
        if len(self.notes) < _MOST_NOTES and note not in self.notes:
            self.notes.append(note)


def read_runs(paths: Iterable[str | os.PathLike[str]], skipped: Skipped | None = None) -> Iterator[Run]:
    """Every run that has a model call, in the order of the paths and by name within a folder.

    Raises RunFormatError for a path that is no recorded run and holds none. Other files in a folder are skipped.
    """
    roots = [Path(path) for path in paths]
    for root in roots:
        if not root.exists():
            raise RunFormatError(f"{root}: no such file or folder")
    yield from _marking_copies(_read_roots(roots, skipped or Skipped()))


def read_transcripts(files: Iterable[Path], skipped: Skipped, since: float = 0.0) -> Iterator[Run]:
    """The runs in files that were found and not named, so that one which can't be read is only skipped."""

    def runs() -> Iterator[Run]:
        for file in files:
            try:
                yield from _read(file, skipped, since)
            except (RunFormatError, OSError) as error:
                skipped.add(_cause(file, error), files=1)

    return _marking_copies(runs())


def _read_roots(roots: list[Path], skipped: Skipped) -> Iterator[Run]:
    """The runs under each root. A file that several roots hold is read once."""
    already_read: set[Path] = set()
    for root in roots:
        yield from _read_root(root, already_read, skipped)


def _read_root(root: Path, already_read: set[Path], skipped: Skipped) -> Iterator[Run]:
    """The runs in one file or folder. Raises RunFormatError if nothing in it is a record of runs."""
    has_records = False
    first_fault = ""
    for source in _walk(root, skipped):
        try:
            if source.resolve() not in already_read:
                yield from _read(source, skipped)
                already_read.add(source.resolve())
            has_records = True
        except (RunFormatError, OSError) as error:
            note = _cause(source, error)
            if source == root:
                raise RunFormatError(note) from None
            first_fault = first_fault or f" ({note})"
            skipped.add(note, files=1)
    if not has_records:
        raise RunFormatError(f"{root}: no recorded runs in this folder{first_fault}")


def _cause(source: Path, error: Exception) -> str:
    """Say why a file can't be read. Of a system error only the reason is given, as the rest repeats the path."""
    reason = error.strerror if isinstance(error, OSError) else None
    return f"{source}: {reason or error}"


def _marking_copies(runs: Iterable[Run]) -> Iterator[Run]:
    """Mark the calls that a fork repeats, as they were paid for once. A run with no call of its own is left out."""
    seen: set[str] = set()
    for run in runs:
        for call in run.calls:
            if identity := call.identity():
                call.copied = identity in seen
                seen.add(identity)
        if not all(call.copied for call in run.calls):
            yield run


def _walk(root: Path, skipped: Skipped) -> Iterator[Path]:
    """Each file under the root, by name. A folder in which OpenHands keeps one run, a file an event, counts as one."""

    def skip_folder(error: OSError) -> None:
        skipped.add(f"{error.filename}: {error.strerror}", files=1)

    if not root.is_dir():
        yield root
        return
    for where, subfolders, names in os.walk(root, onerror=skip_folder):
        folder = Path(where)
        subfolders[:] = sorted(set(subfolders) - _NOT_SEARCHED)  # os.walk goes on with what this list then holds
        if folder.name == "events" and any(map(_EVENT_FILE.fullmatch, names)):
            yield folder
            continue
        if folder.name == "agent" and "trajectory.json" in names:  # Harbor keeps the agent's own log of it here too
            subfolders.clear()
            names = [name for name in names if name.startswith("trajectory")]
        paths = (folder / name for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _read(source: Path, skipped: Skipped, since: float = 0.0) -> Iterator[Run]:
    """The runs in one source, in whichever format its first rows show. Raises RunFormatError if they show none."""
    rows = _rows_of(source, since)
    head = _head(rows)
    if not head and source.suffix == ".db":  # a database with no recent session
        return
    format = _recognise(head)
    reader = _Reader(format, skipped)
    all_rows = chain(head, rows)
    runs = reader.run_a_row(all_rows) if format.whole else reader.run_a_thread(all_rows, source)
    for run in runs:
        yield credit_to_host(run, source, format.name, os.environ)


class _Reader:
    """Turns the rows of one source into runs, and notes each row that its format can't read."""

    def __init__(self, format: Format, skipped: Skipped) -> None:
        self._format = format
        self._skipped = skipped
        self._place = ""  # of the row that is being read

    def run_a_row(self, rows: Iterable[_Row]) -> Iterator[Run]:
        """Read a format in which each row is a whole run."""
        for row in self._objects(rows):
            transcript = Transcript(self._place, self._format.host, self._skip)
            transcript.parts(self._format.add, [row])
            yield transcript.run

    def run_a_thread(self, rows: Iterable[_Row], source: Path) -> Iterator[Run]:
        """Read a format in which each row is an event. The agent and each of its subagents get a run."""
        threads: dict[str, Transcript] = {}
        for row in self._objects(rows):
            thread = self._format.thread(row)
            if thread not in threads:
                name = f"{source}#{thread}" if thread else str(source)
                threads[thread] = Transcript(name, self._format.host, self._skip)
            threads[thread].parts(self._format.add, [row])
        for transcript in threads.values():
            transcript.run.project = transcript.run.project or _project_beside(source)
            yield transcript.run

    def _objects(self, rows: Iterable[_Row]) -> Iterator[Row]:
        """The rows that are JSON objects. The others are noted as skipped."""
        for row in rows:
            self._place = row.place
            if isinstance(row.value, dict):
                yield row.value
            else:
                cause = row.value if isinstance(row.value, Exception) else "not a JSON object"
                self._skipped.add(f"{row.place}: {cause}", rows=1)

    def _skip(self) -> None:
        self._skipped.add(f"{self._place}: not understood as part of a run of {self._format.name}", rows=1)


def _project_beside(source: Path) -> str:
    """The project that Gemini CLI names in a file beside its `chats` folder. Empty for any other source."""
    for folder in source.parents:
        if folder.name == "chats" and (note := folder.with_name(".project_root")).is_file():
            return note.read_text("utf-8", "replace").strip()
    return ""


def _format_of(row: _Row) -> Format | None:
    """The first format that recognises a row, if any does."""
    if not isinstance(row.value, dict):
        return None
    return next((format for format in FORMATS if format.recognises(row.value)), None)


def _head(rows: Iterator[_Row]) -> list[_Row]:
    """The rows up to the first one that shows the format."""
    head = []
    for row in islice(rows, _ROWS_TO_RECOGNISE):
        head.append(row)
        if _format_of(row):
            break
    return head


def _recognise(head: list[_Row]) -> Format:
    """The format that the last of these rows shows. Raises RunFormatError, with the cause, if it shows none."""
    if not head:
        cause = "empty"
    elif format := _format_of(head[-1]):
        return format
    elif isinstance(head[0].value, Exception):
        cause = str(head[0].value)
    else:
        cause = "no known format"
    raise RunFormatError(f"{cause}; tersely reads the runs of {_KNOWN}")


def _rows_of(source: Path, since: float) -> Iterator[_Row]:
    """The rows of a folder of events, of OpenCode's database, or of a JSON file. `since` narrows only the database."""
    if source.is_dir():
        return chain.from_iterable(map(_json_rows, _event_files(source)))
    if source.suffix == ".db":
        return (_Row(f"{source}#{session['info']['id']}", session) for session in opencode.sessions(source, since))
    return _json_rows(source)


def _event_files(folder: Path) -> list[Path]:
    """The files of OpenHands' events, in the order of their numbers."""
    by_number = {}
    for path in folder.iterdir():
        if name := _EVENT_FILE.fullmatch(path.name):
            by_number[int(name[1])] = path
    return [by_number[number] for number in sorted(by_number)]


def _json_rows(path: Path) -> Iterator[_Row]:
    """The JSON values in a file. A list gives a row for each of its items."""
    for row in _json_values(path):
        if isinstance(row.value, list):
            for number, item in enumerate(row.value, 1):
                yield _Row(f"{path} item {number}", item)
        else:
            yield row


def _json_values(path: Path) -> Iterator[_Row]:
    """Parse a file a line at a time. It is read whole only if its first line opens a longer document."""
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        is_first = True
        lines = iter(partial(file.readline, MAX_ROW_CHARS + 1), "")  # an overlong line is cut, and then refused
        for number, line in enumerate(lines, 1):
            line = line.removeprefix("\ufeff")  # joined files have a BOM each
            if not line or line.isspace():
                continue
            value = _parse(line)
            if is_first and isinstance(value, Exception) and _OPENS_DOCUMENT.match(line):
                yield _Row(str(path), _parse(line + file.read(MAX_ROW_CHARS)))
            else:
                yield _Row(f"{path}:{number}", value)
            is_first = False


def _parse(text: str) -> object:
    """The JSON value of a text, or else a ValueError, returned and not raised, that says why it has none."""
    if len(text) > MAX_ROW_CHARS:
        raise RunFormatError(f"a line or a JSON document is over the limit of {MAX_ROW_CHARS:,} characters")
    try:
        text.encode()  # fails where the file held bytes that are not UTF-8
        return json.loads(text, strict=False)
    except UnicodeError:
        return ValueError("cut off, or not UTF-8 text")
    except (ValueError, RecursionError) as error:
        return ValueError(f"cut off, or not JSON ({error})")
