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
from tersely.runs.records import Run, Transcript
from tersely.support.errors import RunFormatError

MAX_ROW_CHARS = 256_000_000  # of a line, or of a file that is one JSON document
_ROWS_TO_RECOGNISE = 200
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
_KNOWN = ", ".join(dict.fromkeys(format.name for format in FORMATS))

Rows = Iterator[tuple[str, object]]  # where each row is, and its JSON value or the reason why it has none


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
    """Every run that has a step, in the order of the paths and by name within a folder.

    Raises RunFormatError for a path that is no recorded run and holds none. Other files in a folder are skipped.
    """
    skipped = Skipped() if skipped is None else skipped
    roots = [Path(path) for path in paths]
    for root in roots:
        if not root.exists():
            raise RunFormatError(f"{root}: no such file or folder")
    seen: set[Path] = set()
    for root in roots:
        recognised, fault = False, ""
        for source in _walk(root, skipped):
            try:
                if (real := source.resolve()) not in seen:
                    yield from (run for run in _read(source, skipped) if run.steps)
                    seen.add(real)
                recognised = True
            except (RunFormatError, OSError) as error:
                note = f"{source}: {getattr(error, 'strerror', None) or error}"
                if source == root:
                    raise RunFormatError(note) from None
                fault = fault or f" ({note})"
                skipped.add(note, files=1)
        if not recognised:
            raise RunFormatError(f"{root}: no recorded runs in this folder{fault}")


def _walk(root: Path, skipped: Skipped) -> Iterator[Path]:
    """Files, and the folders in which OpenHands keeps one run as a file an event."""
    if not root.is_dir():
        yield root
        return
    for where, folders, names in os.walk(root, onerror=lambda e: skipped.add(f"{e.filename}: {e.strerror}", files=1)):
        folder = Path(where)
        folders[:] = sorted(set(folders) - {".git", "node_modules", "tool-results"})
        if folder.name == "events" and any(map(_EVENT_FILE.fullmatch, names)):
            yield folder
            continue
        if folder.name == "agent" and "trajectory.json" in names:  # Harbor keeps the agent's own log of it here too
            folders[:], names = [], [name for name in names if name.startswith("trajectory")]
        yield from (path for name in sorted(names) if not name.startswith(".") and (path := folder / name).is_file())


def _read(source: Path, skipped: Skipped) -> Iterator[Run]:
    format, rows = _recognise(_events(source) if source.is_dir() else _rows(source))
    threads: dict[str, Transcript] = {}

    def skip() -> None:
        skipped.add(f"{place}: not understood as part of a run of {format.name}", rows=1)

    for place, row in rows:
        if not isinstance(row, dict):
            skipped.add(f"{place}: {row if isinstance(row, Exception) else 'not a JSON object'}", rows=1)
        elif format.whole:
            run = Transcript(place, skip)
            run.parts(format.add, [row])
            yield run.run()
        else:
            if (thread := format.thread(row)) not in threads:
                threads[thread] = Transcript(f"{source}#{thread}" if thread else str(source), skip)
            threads[thread].parts(format.add, [row])
    yield from (run.run() for run in threads.values())


def _recognise(rows: Rows) -> tuple[Format, Rows]:
    head = []
    for place, row in islice(rows, _ROWS_TO_RECOGNISE):
        head.append((place, row))
        for format in FORMATS:
            if isinstance(row, dict) and format.recognises(row):
                return format, chain(head, rows)
    cause = "empty" if not head else head[0][1] if isinstance(head[0][1], Exception) else "no known format"
    raise RunFormatError(f"{cause}; tersely reads the runs of {_KNOWN}")


def _rows(path: Path) -> Rows:
    """A line at a time. A file is read whole only if its first line opens a longer document."""
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        first = True
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS + 1), ""), 1):
            if not (line := line.removeprefix("\ufeff")).strip():  # joined files have a BOM each
                continue
            place, row = f"{path}:{number}", _parse(line)
            if first and isinstance(row, Exception) and _opens_document(line):
                place, row = str(path), _parse(line + file.read(MAX_ROW_CHARS))
            first = False
            if isinstance(row, list):
                yield from ((f"{path} item {index}", item) for index, item in enumerate(row, 1))
            else:
                yield place, row


def _opens_document(line: str) -> bool:
    return bool(re.match(r"\s*+(?:\[\s*+(?:\{|\Z)|\{\s*+\Z|\{.*[,\[{]\s*+\Z)", line))


def _events(folder: Path) -> Rows:
    numbered = sorted((int(name[1]), path) for path in folder.iterdir() if (name := _EVENT_FILE.fullmatch(path.name)))
    return chain.from_iterable(_rows(path) for _, path in numbered)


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
