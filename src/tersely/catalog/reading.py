"""Reading a host's own files, which may be missing, damaged or still being written."""

import tomllib
from pathlib import Path

from tersely.messages.parts import Json
from tersely.support import jsontext


def read_text(path: Path) -> str:
    """Return the text of a file, or "" if it can't be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def read_settings(*paths: Path) -> Json:
    """Merge the top-level keys of JSON or TOML files. Later files win, and unreadable ones are skipped."""
    merged: Json = {}
    for path in paths:
        text = read_text(path)
        try:
            merged |= tomllib.loads(text) if path.suffix == ".toml" else jsontext.parse(text, comments=True)
        except ValueError:  # missing or invalid; the host reports that itself
            continue
    return merged


def last_rows(path: str, size: int) -> list[bytes]:
    """Return the whole lines in the last `size` bytes of a transcript, newest first."""
    start = max(0, Path(path).stat().st_size - size)
    with open(path, "rb") as file:
        file.seek(start)
        rows = file.read().split(b"\n")
    rows.pop()  # empty, or still being written
    if start > 0 and rows:
        rows.pop(0)  # may have begun before `start`
    return list(reversed(rows))
