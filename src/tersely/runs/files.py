"""Recognise each agent log's format from its content, and read one run at a time.

A source is a file, or a folder in which OpenHands keeps one run. A row is one JSON value in a source.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tersely.report.words import error_text
from tersely.runs.builder import RunBuilder
from tersely.runs.formats import FORMATS, Format, Row
from tersely.runs.homes import assign_host
from tersely.runs.records import Run
from tersely.runs.rows import ParsedRow, read_rows
from tersely.runs.sources import find_sources
from tersely.support.errors import RunFormatError

_ROWS_TO_RECOGNISE = 200
_MAX_NOTES = 10
_KNOWN_FORMATS = ", ".join(dict.fromkeys(format.name for format in FORMATS))


@dataclass
class Skipped:
    """Counts the rows and files that could not be read. `notes` says where and why for the first few."""

    rows: int = 0
    files: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, note: str, *, rows: int = 0, files: int = 0) -> None:
        """Count skipped rows or files. Keep the note too, if it is new and the list of notes is not full."""
        self.rows += rows
        self.files += files
        if len(self.notes) < _MAX_NOTES and note not in self.notes:
            self.notes.append(note)

    def add_folder(self, error: OSError) -> None:
        """Count a folder that can't be listed."""
        self.add(error_text(error), files=1)


def read_runs(paths: Iterable[str | os.PathLike[str]], skipped: Skipped | None = None) -> Iterator[Run]:
    """Yield every run that has a model call, from the given files and folders. Folders are read in name order.

    Raises RunFormatError if a path holds no agent log. Unreadable files inside a folder are counted in `skipped`.
    """
    roots = [Path(path) for path in paths]
    for root in roots:
        if not root.exists():
            raise RunFormatError(f"{root}: no such file or folder")
    yield from _mark_copied_calls(_read_roots(roots, skipped or Skipped()))


def read_transcripts(files: Iterable[Path], skipped: Skipped, since: float = 0.0) -> Iterator[Run]:
    """Yield the runs in transcripts that tersely found by itself. An unreadable one is counted in `skipped`.

    `since`, in seconds since 1970, leaves out the older sessions in OpenCode's database.
    """

    def readable_runs() -> Iterator[Run]:
        for file in files:
            try:
                yield from _read_source(file, skipped, since)
            except (RunFormatError, OSError) as error:
                skipped.add(_error_note(file, error), files=1)

    return _mark_copied_calls(readable_runs())


def _read_roots(roots: list[Path], skipped: Skipped) -> Iterator[Run]:
    """Yield the runs under each root. A file that is under several roots is read only once."""
    already_read: set[Path] = set()
    for root in roots:
        yield from _read_root(root, already_read, skipped)


def _read_root(root: Path, already_read: set[Path], skipped: Skipped) -> Iterator[Run]:
    """Yield the runs in one file or folder, and add each file that is read to `already_read`.

    Raises RunFormatError if the root holds no agent log.
    """
    found_a_log = False
    first_error = ""
    for source in find_sources(root, on_error=skipped.add_folder):
        try:
            if source.resolve() not in already_read:
                yield from _read_source(source, skipped)
                already_read.add(source.resolve())
            found_a_log = True
        except (RunFormatError, OSError) as error:
            note = _error_note(source, error)
            if source == root:  # the user named this very file, so it must not be skipped
                raise RunFormatError(note) from None
            skipped.add(note, files=1)
            first_error = first_error or note
    if not found_a_log:
        detail = f" ({first_error})" if first_error else ""
        raise RunFormatError(f"{root}: no recorded runs in this folder{detail}")


def _error_note(source: Path, error: Exception) -> str:
    """Return a line that says why a file can't be read, such as "run.json: Permission denied"."""
    if isinstance(error, OSError) and error.strerror:  # its full message would repeat the path
        return f"{source}: {error.strerror}"
    return f"{source}: {error}"


def _mark_copied_calls(runs: Iterable[Run]) -> Iterator[Run]:
    """Yield the runs, with `is_copy` set on each call that was seen before. A run of nothing but copies is dropped.

    A forked session repeats its parent's calls, which were paid for only once.
    """
    seen: set[str] = set()
    for run in runs:
        for call in run.calls:
            if call_hash := call.content_hash():
                call.is_copy = call_hash in seen
                seen.add(call_hash)
        if not all(call.is_copy for call in run.calls):
            yield run


def _read_source(source: Path, skipped: Skipped, since: float = 0.0) -> Iterator[Run]:
    """Detect a source's format from its first rows, and yield its runs. Raises RunFormatError if it is unknown."""
    rows = read_rows(source, since)
    first_rows = _rows_until_recognised(rows)
    if not first_rows and source.suffix == ".db":  # a database with no recent session is not an error
        return
    format = _detect_format(first_rows)
    reader = _RunReader(format, skipped)
    all_rows = chain(first_rows, rows)
    runs = reader.read_whole_runs(all_rows) if format.row_is_run else reader.read_events(all_rows, source)
    for run in runs:
        assign_host(run, source, format.name, os.environ)
        yield run


class _RunReader:
    """Turns the rows of one source into runs, and counts in `skipped` each row that the format can't read."""

    def __init__(self, format: Format, skipped: Skipped) -> None:
        self._format = format
        self._skipped = skipped
        self._location = ""  # of the row that is being read

    def read_whole_runs(self, rows: Iterable[ParsedRow]) -> Iterator[Run]:
        """Yield a run for each row, named after the row's location."""
        for row in self._json_objects(rows):
            builder = self._new_builder(self._location)
            builder.add_rows(self._format.add_row, [row])
            yield builder.run

    def read_events(self, rows: Iterable[ParsedRow], source: Path) -> Iterator[Run]:
        """Read rows that are single events, and yield one run for the main agent and one for each subagent."""
        builders: dict[str, RunBuilder] = {}  # by subagent id, which is "" for the main agent
        for row in self._json_objects(rows):
            subagent = self._format.subagent_of(row)
            if subagent not in builders:
                run_id = f"{source}#{subagent}" if subagent else str(source)
                builders[subagent] = self._new_builder(run_id)
            builders[subagent].add_rows(self._format.add_row, [row])
        for builder in builders.values():
            if not builder.run.project:
                builder.run.project = _gemini_project(source)
            yield builder.run

    def _new_builder(self, run_id: str) -> RunBuilder:
        """Return a builder for a new run, whose malformed rows are counted as skipped."""
        return RunBuilder(run_id, self._format.host, on_bad_row=self._skip_current_row)

    def _json_objects(self, rows: Iterable[ParsedRow]) -> Iterator[Row]:
        """Yield the rows that are JSON objects, and count the others as skipped. Keeps `_location` up to date."""
        for row in rows:
            self._location = row.location
            if isinstance(row.value, dict):
                yield row.value
            else:
                reason = row.value if isinstance(row.value, Exception) else "not a JSON object"
                self._skipped.add(f"{row.location}: {reason}", rows=1)

    def _skip_current_row(self) -> None:
        """Count the row that is being read as skipped, with a note of its location."""
        self._skipped.add(f"{self._location}: not understood as part of a run of {self._format.name}", rows=1)


def _gemini_project(source: Path) -> str:
    """Return the project folder of a Gemini CLI chat, or "" for any other source.

    Gemini CLI writes the project's path to a `.project_root` file beside its `chats` folder.
    """
    for folder in source.parents:
        if folder.name != "chats":
            continue
        root_file = folder.with_name(".project_root")
        if root_file.is_file():
            return root_file.read_text("utf-8", "replace").strip()
    return ""


def _format_of(row: ParsedRow) -> Format | None:
    """Return the first format that recognises the row, or None."""
    if not isinstance(row.value, dict):
        return None
    return next((format for format in FORMATS if format.recognises(row.value)), None)


def _rows_until_recognised(rows: Iterator[ParsedRow]) -> list[ParsedRow]:
    """Take rows from the iterator until a format recognises one or the limit is reached, and return all those taken."""
    taken = []
    for row in islice(rows, _ROWS_TO_RECOGNISE):
        taken.append(row)
        if _format_of(row):
            break
    return taken


def _detect_format(first_rows: list[ParsedRow]) -> Format:
    """Return the format that recognises the last of these rows, or raise a RunFormatError that says why none does."""
    if not first_rows:
        reason = "empty"
    elif format := _format_of(first_rows[-1]):
        return format
    elif isinstance(first_rows[0].value, Exception):
        reason = str(first_rows[0].value)
    else:
        reason = "no known format"
    raise RunFormatError(f"{reason}; tersely reads the runs of {_KNOWN_FORMATS}")
