"""Parse an agent's log into rows of JSON, whatever its format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from tersely.store import opencode
from tersely.support.errors import RunFormatError

MAX_ROW_CHARS = 256_000_000  # of a line, or of a file that is one JSON document
# One of OpenHands' events, such as 12.json or event-00012-a1b2.json. The group is its number.
EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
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
class ParsedRow:
    """One JSON value from a log."""

    location: str  # for messages, such as "run.jsonl:12"
    value: object  # the parsed value, or a ValueError that says why parsing failed


def read_rows(source: Path, since: float) -> Iterator[ParsedRow]:
    """Yield the rows of a folder of OpenHands events, of OpenCode's database, or of a JSON file.

    Of the database, only the sessions that changed after `since` are read.
    """
    if source.is_dir():
        for file in _event_files(source):
            yield from _json_rows(file)
    elif source.suffix == ".db":
        for session in opencode.read_sessions(source, since):
            yield ParsedRow(f"{source}#{session['info']['id']}", session)
    else:
        yield from _json_rows(source)


def _event_files(folder: Path) -> list[Path]:
    """Return the OpenHands event files in a folder, sorted by event number."""
    paths_by_number = {}
    for path in folder.iterdir():
        if match := EVENT_FILE.fullmatch(path.name):
            paths_by_number[int(match[1])] = path
    return [paths_by_number[number] for number in sorted(paths_by_number)]


def _json_rows(path: Path) -> Iterator[ParsedRow]:
    """Yield the JSON values in a file as rows. Each item of a top-level list becomes a row of its own."""
    for row in _json_values(path):
        if isinstance(row.value, list):
            for number, item in enumerate(row.value, 1):
                yield ParsedRow(f"{path} item {number}", item)
        else:
            yield row


def _json_values(path: Path) -> Iterator[ParsedRow]:
    """Yield a value for each line of a JSONL file, or a single value if the file is one multi-line JSON document."""
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        is_first_value = True
        for number, line in enumerate(_bounded_lines(file), 1):
            if not line or line.isspace():
                continue
            value = _parse_json(line)
            is_invalid = isinstance(value, Exception)
            if is_first_value and is_invalid and _OPENS_DOCUMENT.match(line):
                whole_file = line + file.read(MAX_ROW_CHARS)
                yield ParsedRow(str(path), _parse_json(whole_file))
            else:
                yield ParsedRow(f"{path}:{number}", value)
            is_first_value = False


def _bounded_lines(file: TextIO) -> Iterator[str]:
    """Yield a file's lines without byte order marks. A line is cut just past the size limit, so it can be refused."""
    while line := file.readline(MAX_ROW_CHARS + 1):
        yield line.removeprefix("\ufeff")  # any line may have one, if files were concatenated


def _parse_json(text: str) -> object:
    """Parse text as JSON. For invalid text, return (not raise) a ValueError that says why, so reading can go on."""
    if len(text) > MAX_ROW_CHARS:
        raise RunFormatError(f"a line or a JSON document is over the limit of {MAX_ROW_CHARS:,} characters")
    try:
        text.encode()  # fails where the file held bytes that are not UTF-8
        return json.loads(text, strict=False)
    except UnicodeError:
        return ValueError("cut off, or not UTF-8 text")
    except (ValueError, RecursionError) as error:
        return ValueError(f"cut off, or not JSON ({error})")
