"""Find the files under some paths, recognise each from its content, and read one run at a time."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tersely.runs.formats import FORMATS, Format
from tersely.runs.records import Run
from tersely.runs.transcript import Transcript
from tersely.store import opencode
from tersely.support.errors import RunFormatError

MAX_ROW_CHARS = 256_000_000  # of a line, or of a file that is one JSON document
_ROWS_TO_RECOGNISE = 200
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
    place: str
    value: object  # the JSON value, or a ValueError that says why there is none


@dataclass
class Skipped:
    """What could not be read. `notes` says where and why, for the first few."""

    rows: int = 0
    files: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, note: str, *, rows: int = 0, files: int = 0) -> None:
        self.rows += rows
        self.files += files
        if len(self.notes) < 10 and note not in self.notes:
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
    seen: set[Path] = set()
    for root in roots:
        recognised = False
        fault = ""
        for source in _walk(root, skipped):
            try:
                if source.resolve() not in seen:
                    yield from _read(source, skipped)
                    seen.add(source.resolve())
                recognised = True
            except (RunFormatError, OSError) as error:
                note = _cause(source, error)
                if source == root:
                    raise RunFormatError(note) from None
                fault = fault or f" ({note})"
                skipped.add(note, files=1)
        if not recognised:
            raise RunFormatError(f"{root}: no recorded runs in this folder{fault}")


def _cause(source: Path, error: Exception) -> str:
    return f"{source}: {getattr(error, 'strerror', None) or error}"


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
    """Files, and the folders in which OpenHands keeps one run as a file an event."""
    if not root.is_dir():
        yield root
        return
    for where, folders, names in os.walk(root, onerror=lambda e: skipped.add(f"{e.filename}: {e.strerror}", files=1)):
        folder = Path(where)
        folders[:] = sorted(set(folders) - _NOT_SEARCHED)
        if folder.name == "events" and any(map(_EVENT_FILE.fullmatch, names)):
            yield folder
            continue
        if folder.name == "agent" and "trajectory.json" in names:  # Harbor keeps the agent's own log of it here too
            folders.clear()
            names = [name for name in names if name.startswith("trajectory")]
        paths = (folder / name for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _read(source: Path, skipped: Skipped, since: float = 0.0) -> Iterator[Run]:
    rows = _rows_of(source, since)
    head = _head(rows)
    if not head and source.suffix == ".db":
        return
    format = _recognise(head)
    threads: dict[str, Transcript] = {}

    def skip() -> None:
        skipped.add(f"{row.place}: not understood as part of a run of {format.name}", rows=1)

    for row in chain(head, rows):
        if not isinstance(row.value, dict):
            cause = row.value if isinstance(row.value, Exception) else "not a JSON object"
            skipped.add(f"{row.place}: {cause}", rows=1)
        elif format.whole:
            transcript = Transcript(row.place, format.host, skip)
            transcript.parts(format.add, [row.value])
            yield transcript.run
        else:
            thread = format.thread(row.value)
            if thread not in threads:
                threads[thread] = Transcript(f"{source}#{thread}" if thread else str(source), format.host, skip)
            threads[thread].parts(format.add, [row.value])
    for transcript in threads.values():
        transcript.run.project = transcript.run.project or _project_beside(source)
        yield transcript.run


def _project_beside(source: Path) -> str:
    """Gemini CLI names the project in a file beside its `chats` folder."""
    for folder in source.parents:
        if folder.name == "chats" and (note := folder.with_name(".project_root")).is_file():
            return note.read_text("utf-8", "replace").strip()
    return ""


def _format_of(row: _Row) -> Format | None:
    return next((format for format in FORMATS if isinstance(row.value, dict) and format.recognises(row.value)), None)


def _head(rows: Iterator[_Row]) -> list[_Row]:
    """The rows up to the first one that shows the format."""
    head = []
    for row in islice(rows, _ROWS_TO_RECOGNISE):
        head.append(row)
        if _format_of(row):
            break
    return head


def _recognise(head: list[_Row]) -> Format:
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
    if source.is_dir():
        numbered = {int(name[1]): path for path in source.iterdir() if (name := _EVENT_FILE.fullmatch(path.name))}
        return chain.from_iterable(_lines(numbered[number]) for number in sorted(numbered))
    if source.suffix == ".db":
        return (_Row(f"{source}#{session['info']['id']}", session) for session in opencode.sessions(source, since))
    return _lines(source)


def _lines(path: Path) -> Iterator[_Row]:
    """A line at a time. A file is read whole only if its first line opens a longer document."""
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        first = True
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS + 1), ""), 1):
            line = line.removeprefix("\ufeff")  # joined files have a BOM each
            if not line or line.isspace():
                continue
            row = _Row(f"{path}:{number}", _parse(line))
            if first and isinstance(row.value, Exception) and _OPENS_DOCUMENT.match(line):
                row = _Row(str(path), _parse(line + file.read(MAX_ROW_CHARS)))
            first = False
            if isinstance(row.value, list):
                yield from (_Row(f"{path} item {index}", item) for index, item in enumerate(row.value, 1))
            else:
                yield row


def _parse(text: str) -> object:
    if len(text) > MAX_ROW_CHARS:
        raise RunFormatError(f"a line or a JSON document is over the limit of {MAX_ROW_CHARS:,} characters")
    try:
        text.encode()  # fails where the file held bytes that are not UTF-8
        return json.loads(text, strict=False)
    except UnicodeError:
        return ValueError("cut off, or not UTF-8 text")
    except (ValueError, RecursionError) as error:
        return ValueError(f"cut off, or not JSON ({error})")
